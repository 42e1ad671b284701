"""Everything that decides a run. docs/settings.md describes each setting."""

import difflib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import (
    BeforeValidator,
    Field,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from archscout.data.datasets import NO_TEST, ImageRequest, Kind, Source
from archscout.data.readers import Columns
from archscout.errors import UserError
from archscout.runs.settings.presets import preset_for
from archscout.runs.settings.quantities import parse_count, parse_duration, parse_latency, parse_size
from archscout.runs.settings.sections import (
    CorpusSettings,
    CostSettings,
    GridSettings,
    ImageSettings,
    Keyword,
    RetrainSettings,
    RoundSettings,
    Section,
    Several,
    ShareSettings,
)
from archscout.spaces.own import is_own
from archscout.spaces.settings import IMAGE_SPACES, NetworkSettings
from archscout.spaces.usage import unused_settings
from archscout.training.recipe import Recipe
from general_controller.strategies import STRATEGIES, LstmOptions

DEFAULT_TIME = "10m"
PATIENCE_SECONDS = 3600  # stands in for a time limit where there is none

Stage = Literal["search", "shortlist", "grid", "refit", "test"]
STAGES: tuple[Stage, ...] = get_args(Stage)

_HIGHEST_DROP_RATE = 0.95
_PIXELS_PER_SECOND = 20_000  # of all the images together, for each second of the time limit
_UNUSED_BY_KIND = {
    "text": {"images", "retrain.equal_cost"},
    "images": {"corpus", "vectors", "training.vector_rate", "retrain.ngrams", "retrain.ngram_buckets"},
}
# A user's function sets its own sizes and drop rates, and its networks are trained in one piece.
_UNUSED_BY_OWN_FUNCTIONS = {
    *("preset", "grid.width", "grid.dropout", "retrain.equal_cost", "training.lanes", "training.precision"),
    *("corpus.window", "corpus.stride"),
}
_QUANTITIES: dict[str, Callable[[str], float]] = {
    "time": parse_duration,
    "max_size": parse_size,
    "max_latency": parse_latency,
    "max_parameters": parse_count,
    "max_multiply_adds": parse_count,
}
_DEFAULT_STRATEGIES = {"shared": "lstm", "stand-alone": "bayes"}

# A path, or a column's number, is as good as its spelling.
Name = Annotated[str, BeforeValidator(lambda value: str(value) if isinstance(value, Path | int) else value)]


class Settings(Section):
    """Each modality replaces the defaults of some settings with what suits the data and the budgets."""

    format_version: Literal[1] = 1
    data: Name
    text: Annotated[tuple[Name, ...], Several] | None = None
    label: Name | None = None
    group: Name | None = None
    encoding: str | None = None
    valid: Name | None = None
    test: Name | None = None
    vectors: Name | None = None
    metric: Annotated[Literal["accuracy", "macro-f1"], Keyword] = "accuracy"
    preset: Annotated[Literal["published"], Keyword] | None = None
    space: str = "text"  # `with_space` puts the data's own default here
    data_kind: Annotated[Kind, Keyword] | None = None  # for a user's function, whose name does not tell
    strategy: str | None = None  # None leaves it to the evaluator
    evaluator: Annotated[Literal["shared", "stand-alone"], Keyword] = "shared"
    architectures: Annotated[tuple[Name, ...], Several] | None = None  # to train, in place of a search
    time: str | None = None
    trials: int | None = Field(None, ge=1)
    rounds: int | None = Field(None, ge=1)
    max_size: str | None = None
    max_latency: str | None = None
    max_parameters: Name | None = None
    max_multiply_adds: Name | None = None
    until: Annotated[Stage, Keyword] = "test"
    runs: int = Field(1, ge=1, le=100)
    seed: int = Field(0, ge=0, lt=2**31)
    backend: Annotated[Literal["tensorflow", "jax"], Keyword] = "tensorflow"
    workers: int = Field(1, ge=1, le=256)  # trainings that run at once
    corpus: CorpusSettings = CorpusSettings()
    images: ImageSettings = ImageSettings()
    network: NetworkSettings = NetworkSettings()
    training: Recipe = Recipe()
    cost: CostSettings = CostSettings()
    round: RoundSettings = RoundSettings()
    controller: LstmOptions = LstmOptions()
    retrain: RetrainSettings = RetrainSettings()
    grid: GridSettings = GridSettings()
    shares: ShareSettings = ShareSettings()

    @field_validator("space")
    @classmethod
    def _known_space(cls, name: str) -> str:
        if is_own(name):
            return name
        if name.lower() not in (spaces := ("text", *IMAGE_SPACES)):
            raise ValueError(f"there is no space {name!r}; choose from {', '.join(spaces)}, or FILE.py:FUNCTION")
        return name.lower()

    @field_validator("strategy")
    @classmethod
    def _known_strategy(cls, name: str | None) -> str | None:
        if name is not None and name.lower() not in STRATEGIES:
            raise ValueError(f"there is no strategy {name!r}; choose from {', '.join(STRATEGIES)}")
        return name and name.lower()

    @field_validator("test")
    @classmethod
    def _none_in_any_case(cls, test: str | None) -> str | None:
        return NO_TEST if test and test.lower() == NO_TEST else test

    @field_validator(*_QUANTITIES, mode="before")
    @classmethod
    def _readable_quantity(cls, quantity: Any, field: ValidationInfo) -> Any:
        if quantity is not None and _QUANTITIES[str(field.field_name)](str(quantity)) <= 0:
            raise ValueError("it must be more than zero")
        return quantity

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.rounds and self.rounds < self.round.warm_up:
            raise ValueError(f"{self.rounds} rounds end before round.warm_up ({self.round.warm_up}) lets any be scored")
        highest = self.network.highest_drop_rate
        if max(self.grid.dropout) > 1 and highest * max(self.grid.dropout) > _HIGHEST_DROP_RATE:
            raise ValueError(f"grid.dropout multiplies a drop rate of {highest} to more than {_HIGHEST_DROP_RATE}")
        if self.architectures and self.until == "search":
            raise ValueError("given architectures need no search, so `until` must be a later stage")
        return self

    @property
    def named_space(self) -> str | None:
        return self.space if "space" in self.model_fields_set else None

    @property
    def strategy_name(self) -> str:
        return self.strategy or _DEFAULT_STRATEGIES[self.evaluator]

    @property
    def kind(self) -> Kind:
        if is_own(self.space):
            return self.data_kind or "text"
        return "text" if self.space == "text" else "images"

    @property
    def unused(self) -> set[str]:
        """The settings and sections that mean nothing in this space."""
        by_space = _UNUSED_BY_OWN_FUNCTIONS if is_own(self.space) else {"data_kind"}
        unused = _UNUSED_BY_KIND[self.kind] | by_space | {f"network.{name}" for name in unused_settings(self.space)}
        return {each for each in unused if each.rpartition(".")[0] not in unused}

    def in_use(self) -> dict[str, Any]:
        """As plain data, without the unused."""
        values: dict[str, Any] = self.model_dump(mode="json") | {"strategy": self.strategy_name}
        for section, _, name in (each.partition(".") for each in self.unused):
            del (values[section] if name else values)[name or section]
        return values

    def without_unused(self, figures: Mapping[str, Any]) -> dict[str, Any]:
        """Less the values of a grid point that mean nothing in this space."""
        return {name: value for name, value in figures.items() if f"grid.{name}" not in self.unused}

    @property
    def search_network(self) -> NetworkSettings:
        """Weights can be shared only in a space's shareable form."""
        one_form = "network.form" in self.unused or self.evaluator != "shared"
        return self.network if one_form else self.network.model_copy(update={"form": "shareable"})

    @property
    def retraining_recipe(self) -> Recipe:
        own = self.retrain.model_dump(include={"batch_size", "optimizer", "min_rate"}, exclude_none=True)
        return self.training.model_copy(update=own)

    @property
    def seconds(self) -> float | None:
        """The time limit. A search that is given no limit of any kind gets the default time."""
        if self.time is None and (self.trials or self.rounds or self.architectures):
            return None
        return parse_duration(self.time or DEFAULT_TIME)

    @property
    def max_bytes(self) -> int | None:
        return parse_size(self.max_size) if self.max_size else None

    @property
    def latency_limit(self) -> float | None:
        return parse_latency(self.max_latency) if self.max_latency else None

    @property
    def count_limits(self) -> dict[str, float]:
        """Those that are given, of all the model's networks together."""
        given = {"parameters": self.max_parameters, "multiply_adds": self.max_multiply_adds}
        return {name: parse_count(most) for name, most in given.items() if most}

    @property
    def stages(self) -> tuple[Stage, ...]:
        wanted = STAGES[: STAGES.index(self.until) + 1]
        return wanted[1:] if self.architectures else wanted

    @property
    def balanced(self) -> bool:
        return self.metric == "macro-f1" if self.training.balance is None else self.training.balance

    @property
    def source(self) -> Source:
        columns = Columns(self.text, self.label, self.group, self.encoding)
        pixels = _PIXELS_PER_SECOND * (self.seconds or PATIENCE_SECONDS)
        images = ImageRequest(self.images.size, self.images.channels, pixels)
        kind = self.kind if self.named_space and not is_own(self.space) else self.data_kind
        return Source(self.data, columns, self.valid, self.test, images, kind)


def make_settings(*layers: Mapping[str, Any]) -> Settings:
    """Later layers override earlier ones. A key may be dotted, as in `network.width`."""
    try:
        return Settings.model_validate(_merged(*layers))
    except ValidationError as error:
        raise UserError(" ".join(map(_describe, error.errors()))) from error


def with_space(given: Settings, space: str) -> Settings:
    """The settings once the space is known: over its preset, and holding nothing that it would ignore."""
    own = given.model_dump(exclude_unset=True)
    preset = preset_for(space, given.data, given.corpus.window) if given.preset and not is_own(space) else {}
    settings = make_settings(preset, own, {"space": space})
    for unused in sorted(settings.unused):
        section, _, name = unused.partition(".")
        if (name in own.get(section, {})) if name else own.get(section):
            raise UserError(f"The space {space} has no use for the setting {unused}. Leave it out.")
    if space not in IMAGE_SPACES and "muon" in (settings.training.optimizer, settings.retrain.optimizer):
        raise UserError("Muon is for the built-in image spaces. Choose adam or momentum.")
    return settings


def _merged(*layers: Mapping[str, Any]) -> dict[str, Any]:
    merged: dict[str, Any] = {}
    for layer in layers:
        for key, value in layer.items():
            section, _, name = str(key).partition(".")
            value = {name: value} if name else value
            both_sections = isinstance(value, Mapping) and isinstance(merged.get(section), Mapping)
            merged[section] = {**merged[section], **value} if both_sections else value
    return merged


def setting_names() -> list[str]:
    names = []
    for name, value in Settings(data="").model_dump().items():
        names += [f"{name}.{inner}" for inner in value] if isinstance(value, dict) else [name]
    return names


def _describe(error: Any) -> str:
    name = ".".join(map(str, error["loc"])) or "settings"
    if error["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
        names = setting_names()
        similar = [full for full in names if full.endswith(f".{name}")] or difflib.get_close_matches(name, names, 1)
        return f"There is no setting {name!r}." + (f" Did you mean {similar[0]}?" if similar else "")
    if error["type"] == "missing":
        return f"The setting {name} is needed."
    if error["type"] == "value_error":
        return f"Bad {name}: {str(error['ctx']['error']).rstrip('.')}."
    return f"Bad {name}: {error['msg'].replace('Input should', 'it should')}, but is {str(error['input'])[:80]!r}."
