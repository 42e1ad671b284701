"""The limits on what is read. docs/limits.md lists them, and tests/test_limits.py tries each."""

MOST_TEXT_CHARACTERS = 10_000_000
MOST_LINE_CHARACTERS = 20_000_000  # room for the longest text, with its quotes and the other cells
MOST_LABEL_CHARACTERS = 1_000
MOST_COLUMNS = 20_000
MOST_CLASSES = 10_000
MOST_LABELS = 100_000  # in a file to evaluate on, which may hold labels that the model lacks
MOST_JSON_ARRAY_CHARACTERS = 500_000_000  # an array is read whole
MOST_IMAGE_PIXELS = 178_000_000  # just below the number at which Pillow refuses
MOST_JPEG_PIXELS = 250_000_000  # decoded at a reduced size. Phones take 200 million.
LARGEST_SIDE = 512  # of the images that a network takes
MOST_VECTOR_WIDTH = 8_192

# Real text packs 3 to 10 times and mostly blank images some 50 times. Deflate can reach 1,000.
MOST_PACKING_RATIO = 200
FREELY_UNPACKED_BYTES = 500_000_000  # up to this size, the ratio does not matter
MOST_DOWNLOAD_BYTES = 5_000_000_000  # GloVe, the largest, has 2.2 GB

MOST_NESTING = 50
MOST_YAML_VALUES = 100_000  # with each alias counted as all that it stands for
MOST_SETTINGS_BYTES = 1_000_000
MOST_ARCHITECTURE_BYTES = 10_000_000
MOST_DESCRIPTION_BYTES = 100_000_000  # of model.json, which lists every label
MOST_TABLE_BYTES = 200_000_000  # of a benchmark table in JSON or CSV


class LimitError(ValueError):
    """Says what is over which limit. Whoever knows the file adds its name and makes it a `UserError`."""
