"""The whole model as Keras operations: its members, and their mixture."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, Generic, NamedTuple, TypeVar

import keras
from keras import ops
from numpy.typing import NDArray

from archscout.models.parts import Parts
from archscout.networks.annotations import Tensor

OfOneKind = TypeVar("OfOneKind", bound=Parts)


class Input(NamedTuple):
    name: str
    shape: tuple[int | str, ...]  # a name stands for a size that is left open
    dtype: str

    @property
    def open_shape(self) -> tuple[int | None, ...]:
        return tuple(None if isinstance(size, str) else size for size in self.shape)


class JointGraph(ABC, Generic[OfOneKind]):
    """Maps a batch to `probabilities` and `member_logits`. Its arguments are named as in the ONNX file.

    The tables of `parts` are arguments too. So an export is traced once, without their bulk, and then serves any cut of
    the vocabulary.
    """

    def __init__(self, parts: OfOneKind, input: Input) -> None:
        self.parts, self.input = parts, input

    def __call__(self, **arguments: Tensor) -> dict[str, Tensor]:
        members = self._member_logits(arguments[self.input.name], [arguments[name] for name in self.parts.tables])
        logits = sum(weight * member for weight, member in zip(self.parts.mixture.weights, members, strict=True))
        return {"probabilities": ops.softmax(logits), "member_logits": ops.stack(members, axis=1)}

    def outputs(self, batch: NDArray[Any], tables: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
        """As Keras computes them, which converted files are held to."""
        with keras.device("cpu"):  # A GPU multiplies at lower precision.
            outputs = self(**{self.input.name: ops.convert_to_tensor(batch)}, **tables)
        return {name: ops.convert_to_numpy(values) for name, values in outputs.items()}

    @abstractmethod
    def probe(self, kept: OfOneKind) -> NDArray[Any]:
        """A small batch to check an export with. `kept` is as much of `parts` as the export holds."""

    @abstractmethod
    def _member_logits(self, batch: Tensor, tables: list[Tensor]) -> list[Tensor]: ...
