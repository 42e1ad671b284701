"""What `archscout show` says about an architecture. Mistakes are reported before TensorFlow loads."""

from pathlib import Path
from typing import Any, NamedTuple

from archscout.console import load_keras_quietly
from archscout.data.paths import expanded, is_folder
from archscout.data.text.packing import Windows
from archscout.errors import UserError
from archscout.models.costs import Pricing
from archscout.runs.front import origin_of
from archscout.runs.modalities import modality_of, search_space
from archscout.runs.opening import with_its_function
from archscout.runs.record.folder import Run
from archscout.runs.settings import CorpusSettings, make_settings
from archscout.spaces.architecture import Architecture
from archscout.spaces.architectures import from_genes, is_published, read_architecture
from archscout.spaces.notations.nasbench import cell_of
from archscout.spaces.own import is_own
from archscout.spaces.own.function import SpaceOrFunction, space_name
from archscout.spaces.settings import PUBLISHED_SIZES, NetworkSettings
from archscout.spaces.usage import unused_settings
from general_controller.decisions import DecisionSpace

_MOST_CLASSES = 100_000
_LARGEST_SIDE = 4096
_USUAL_LENGTH = 20


class _Sizes(NamedTuple):
    network: NetworkSettings
    classes: int
    shape: tuple[int, ...]  # of an image, or of a word's vector
    length: int = _USUAL_LENGTH  # the tokens of the text that costs are given for
    windows: Windows = CorpusSettings().windows


def show(
    architecture: str | Path,
    *,
    space: SpaceOrFunction | None = None,
    width: int | None = None,
    classes: int | None = None,
    window: int | None = None,
    layers: int | None = None,
    form: str | None = None,
    size: int | None = None,
    channels: int | None = None,
) -> dict[str, Any]:
    """Describe a built-in architecture, one in a file or a run folder, or one typed in its notation.

    A run folder's is measured at the run's own sizes, and a point of its front at that point's width. Otherwise a text
    has 20 tokens, 300-wide word vectors, width 32 and 5 classes, and images are 32x32x3 in 10 classes, with the
    published depth and width. `size` is an image's side. A run over a function of your own needs it again, as `space`.
    """
    name, named = str(architecture), space_name(space) if space else None
    if named and is_own(named):
        if any(option is not None for option in (width, classes, window, layers, form, size, channels)):
            raise UserError("Your function and the run's data set every size. Leave out all options but --space.")
        return _own_description(name, named)
    if window is not None:
        _checked({"window": window})
    found = read_architecture(name, window, named and named.lower())
    usual = _usual_sizes(name, found.space)
    given = _checked({"width": width, "layers": layers, "form": form and form.lower()})
    if unused := given.keys() & unused_settings(found.space):
        raise UserError(f"--{min(unused)} has no meaning in the {found.space} space. Leave it out.")
    network = found.within(usual.network.model_copy(update=given))
    if layers not in (None, network.layers):
        raise UserError(f"The architecture has {network.layers} layers of its own. Leave out --layers.")
    classes = _within("classes", usual.classes if classes is None else classes, 2, _MOST_CLASSES)
    if found.space == "text":
        if size is not None or channels is not None:
            raise UserError("--size and --channels are for images, and this is a text architecture. Leave them out.")
        return _text_description(found, usual._replace(network=network, classes=classes))
    if channels not in (None, 1, 3):
        raise UserError(f"--channels must be 1 or 3, but is {channels}.")
    sides = usual.shape[:2] if size is None else (_within("size", size, 1, _LARGEST_SIDE),) * 2
    return _image_description(found, _Sizes(network, classes, (*sides, channels or usual.shape[2])))


def stored_choices(name: str) -> dict[str, Any] | None:
    """If `name` is the folder of a run over a user's function, what is known without running that function."""
    if (origin := _origin(name)) and is_own(space := origin[0].settings.space):
        return {"space": space, "architecture": read_architecture(name, space=space).text()}
    return None


def _origin(name: str) -> tuple[Run, int | None] | None:
    """The run, if `name` is its folder or a point of its front, and that point's width."""
    if is_published(name) or not is_folder(name):
        return None
    run, width = origin_of(expanded(name))
    return (run, width) if run.exists() else None


def _usual_sizes(name: str, space: str) -> _Sizes:
    if origin := _origin(name):
        return _sizes_of_run(*origin, space)
    return _Sizes(NetworkSettings(), 5, (300,)) if space == "text" else _Sizes(PUBLISHED_SIZES[space], 10, (32, 32, 3))


def _sizes_of_run(run: Run, width: int | None, space: str) -> _Sizes:
    width = width or run.findings().get("hyperparameters", {}).get("width") or run.settings.grid.width[0]
    network, classes = run.settings.network.model_copy(update={"width": width}), len(run.start["labels"])
    if space != "text":
        return _Sizes(network, classes, tuple(run.start["image_shape"]))
    length, windows = run.start["typical_length"], run.settings.corpus.windows
    return _Sizes(network, classes, (run.start["vector_width"],), length, windows)


def _checked(options: dict[str, Any]) -> dict[str, Any]:
    """The network settings among `options` that were given, as a run would read them."""
    given = {name: value for name, value in options.items() if value is not None}
    return make_settings({"data": "", "network": given}).network.model_dump(include=set(given))


def _within(option: str, value: int, least: int, most: int) -> int:
    if not least <= value <= most:
        raise UserError(f"--{option} must be from {least} to {most:,}, but is {value}.")
    return value


def _text_description(architecture: Architecture, sizes: _Sizes) -> dict[str, Any]:
    load_keras_quietly()
    from archscout.models.costs.text import TextPricing
    from archscout.spaces.text import text_decisions

    decisions = text_decisions(sizes.network.layers, sizes.network.window)
    pricing = TextPricing(sizes.network, sizes.classes, sizes.shape[0], sizes.length, sizes.windows)
    return _description(architecture, sizes, decisions, pricing) | {"tokens": sizes.length}


def _image_description(architecture: Architecture, sizes: _Sizes) -> dict[str, Any]:
    load_keras_quietly()
    from archscout.models.costs.images import ImagePricing
    from archscout.spaces.images import image_space

    height, width, channels = sizes.shape
    decisions = image_space(architecture.space, sizes.network).decisions
    pricing = ImagePricing(architecture.space, sizes.network, (height, width, channels), sizes.classes)
    return _description(architecture, sizes, decisions, pricing) | {
        "image_shape": list(sizes.shape),
        **({"hash": cell_of(architecture.genes.tolist()).hash()} if architecture.space == "nasbench" else {}),
    }


def _own_description(folder: str, space: str) -> dict[str, Any]:
    stored, _ = origin_of(expanded(folder))
    if not stored.exists():
        raise UserError(
            f"What your function builds depends on the data, and {folder} does not say which. "
            "Give a run folder or a point of its front."
        )
    run = with_its_function(stored, space)
    architecture, settings = read_architecture(folder, space=run.settings.space), run.settings
    load_keras_quietly()
    sizes = _Sizes(settings.network, len(run.start["labels"]), tuple(run.start["input_shape"]))
    decisions, pricing = search_space(run).decisions, modality_of(settings).pricing(run, settings.network)
    example = {"tokens": sizes.shape[0]} if settings.kind == "text" else {"image_shape": list(sizes.shape)}
    return _description(architecture, sizes, decisions, pricing) | example


def _description(
    architecture: Architecture, sizes: _Sizes, decisions: DecisionSpace, pricing: Pricing
) -> dict[str, Any]:
    genes, space = architecture.genes, architecture.space
    return {
        "space": space,
        "architecture_id": decisions.architecture_id(genes),
        **pricing.cost(genes)._asdict(),
        **sizes.network.model_dump(include={"width", "layers", "form"} - unused_settings(space)),
        "classes": sizes.classes,
        "choices": decisions.choices(genes),
        "architecture": from_genes(space, genes, sizes.network).text(),
    }
