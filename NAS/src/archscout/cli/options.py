"""The options that several commands share."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from archscout.data.documents import parse_yaml
from archscout.data.limits import LimitError
from archscout.errors import UserError

AsJson = Annotated[bool, Parameter(name="--json", help="Print only JSON to stdout.")]


@Parameter(name="*")
@dataclass(kw_only=True)
class RunOptions:
    """
    Parameters
    ----------
    time
        Time limit for the whole command, such as 90s or 1h30m. A search with no limit of any kind gets 10m.
    max_size
        Size limit of the model folder, such as 5MB.
    max_latency
        Limit on the model's time for one text or image, such as 2ms.
    max_parameters
        Limit on the networks' trainable weights, without word vectors, such as 50k.
    max_multiply_adds
        Limit on the networks' multiply-adds for one image or one text of mean length, such as 2M.
    cost_weight
        The points of accuracy that halving the multiply-adds is worth to you, such as 0.5.
    text
        The text column's name, or its number from 1. Repeat it to join several.
    label
        The label column's name or number.
    group
        A column whose rows of one value must stay in one split.
    encoding
        The encoding of text files (UTF-8).
    valid
        Validation data, in place of a part of the training data.
    test
        Test data, in place of a fifth of the data, or none to keep it all for training.
    metric
        accuracy (the default), or macro-f1, which also weighs rare classes up.
    vectors
        auto, glove, none, a Hugging Face model's name or folder, or a GloVe text file.
    space
        text, or for images nasbench (the default), nasnet, genetic, flat, hierarchical, macro or micro.
        FILE.py:FUNCTION is a Keras function of your own.
    size
        The size that images are scaled to, such as 64 or 48x64 (height by width). The default suits the data.
    layers
        Depth of the networks. The default suits the data and the time.
    form
        Of an image space: full, or shareable (also called projected).
    width
        Channels in each layer. The default suits the data and the time.
    preset
        published, for the sizes and the recipe of the space's original work.
    runs
        Train the final model this many times, and report the mean and the spread.
    until
        The last stage to run: search, shortlist, grid, refit or test (the default).
    seed
        Seed of every random draw (0).
    backend
        tensorflow (the default) or jax.
    workers
        Train this many architectures at once, as an NNI experiment. Each gets a GPU or a share of the cores.
    out
        The run folder. The default is a new one under runs/.
    config
        A settings file, such as a run's settings.yml.
    assignments
        Any setting, as in --set training.batch_size=64. Can be repeated.
    """

    time: str | None = None
    max_size: str | None = None
    max_latency: str | None = None
    max_parameters: str | None = None
    max_multiply_adds: str | None = None
    cost_weight: float | None = None
    text: list[str] | None = None
    label: str | None = None
    group: str | None = None
    encoding: str | None = None
    valid: str | None = None
    test: str | None = None
    metric: str | None = None
    vectors: str | None = None
    space: str | None = None
    size: str | None = None
    layers: int | None = None
    form: str | None = None
    width: int | None = None
    preset: str | None = None
    runs: int | None = None
    until: str | None = None
    seed: int | None = None
    backend: str | None = None
    workers: int | None = None
    out: Path | None = None
    config: Path | None = None
    assignments: Annotated[list[str] | None, Parameter(name="--set")] = None


def as_keywords(options: RunOptions | None) -> dict[str, Any]:
    """For the Python API."""
    keywords = asdict(options or RunOptions())
    return {"settings": dict(map(split_assignment, keywords.pop("assignments") or [])), **keywords}


def split_assignment(assignment: str) -> tuple[str, Any]:
    name, equals, value = assignment.partition("=")
    try:
        if equals:
            return name.strip(), parse_yaml(value)
    except LimitError as error:
        raise UserError(f"Cannot read --set {name[:80]}. {error}") from error
    except ValueError:
        pass
    raise UserError(f"--set takes NAME=VALUE, as in --set network.window=3, but got {assignment[:200]!r}.")
