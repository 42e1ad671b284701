"""Cells of five blocks: the space of NASNet (Zoph et al. 2018), and ENAS's micro space, which has fewer operations."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial

from archscout.networks.annotations import input_choice, layer_choice, merge_unused
from archscout.networks.symbols import Symbol, scope
from archscout.networks.units import Conv, Dense, Drop, Flatten, Pool, Relu, WithAuxiliary
from archscout.spaces.images.building import (
    NORM,
    NORM_RELU,
    STACKS,
    add,
    concatenate,
    conv,
    factorized_reduction,
    pool,
    pooled_classifier,
    separable,
    share_of_projection,
    stem,
)
from archscout.spaces.notations.blocks import BLOCKS, OPERATIONS, SIDES
from archscout.spaces.settings import ImageSpaceSettings
from general_controller.decisions import Choices

_SEPARABLE_SIZES = {"sep3": 3, "sep5": 5, "sep7": 7}
_AUXILIARY_POOL = 5


def network(space: str, images: Symbol, settings: ImageSpaceSettings, classes: int) -> Symbol:
    kinds = (["reduction", *["normal"] * settings.layers] * STACKS)[1:]
    relu = cache(Relu())  # Several operations may read one state.
    width, shareable = settings.width, settings.form == "shareable"
    outputs = [stem(images, 3 * width, settings, NORM)] * 2
    for index, kind in enumerate(kinds):
        width *= 2 if kind == "reduction" else 1
        drop_rate = settings.drop_path * (index + 1) / len(kinds)
        with scope(f"cell_{index}"):
            cell = _Cell(kind, OPERATIONS[space][kind], width, shareable, drop_rate, relu)
            outputs.append(cell.of(outputs[-1], outputs[-2]))
    with scope("end"):
        features = relu(outputs[-1])
    logits = pooled_classifier(features, settings, classes)
    before_last_reduction = outputs[-2 - settings.layers]
    if not settings.auxiliary_weight or min(before_last_reduction.shape[:2]) < _AUXILIARY_POOL:
        return logits
    with scope("auxiliary"):
        auxiliary = _auxiliary_head(relu(before_last_reduction), settings.width, classes)
        return WithAuxiliary(settings.auxiliary_weight)(logits, auxiliary)


def canonical(choices: Choices) -> Choices:
    """A block adds its two sides, so their order has no effect."""
    blocks = {name.rsplit("/", 2)[0] for name in choices}
    return {
        block: sorted(f"{choices[f'{block}/{side}/op']}({choices[f'{block}/{side}/input']})" for side in SIDES)
        for block in blocks
    }


@dataclass(frozen=True)
class _Cell:
    """A shareable cell reduces its inputs first, so that no operation strides, and its output has a fixed width."""

    kind: str
    operations: tuple[str, ...]
    width: int
    shareable: bool
    drop_rate: float
    relu: Callable[[Symbol], Symbol]

    @property
    def _strides(self) -> bool:
        return self.kind == "reduction" and not self.shareable

    def of(self, last: Symbol, before: Symbol) -> Symbol:
        states = self._inputs(last, before)
        for block in range(BLOCKS):
            with scope(f"block_{block}"):
                states.append(add([self._side(states, block, side) for side in SIDES]))
        through = [partial(self._for_output, index) for index in range(len(states))]
        with scope("output"):
            joined = merge_unused(states, add if self.shareable else concatenate, through)
            return NORM(joined) if self.shareable else joined

    def _inputs(self, last: Symbol, before: Symbol) -> list[Symbol]:
        with scope("state_0"):
            first = self._fitted(last, halve=self.kind == "reduction" and self.shareable)
        with scope("state_1"):
            second = (
                before if before.shape == first.shape else self._fitted(before, before.shape[:2] != first.shape[:2])
            )
        return [first, second]

    def _fitted(self, x: Symbol, halve: bool) -> Symbol:
        return factorized_reduction(self.relu(x), self.width) if halve else conv(self.relu(x), self.width, norm=NORM)

    def _side(self, states: list[Symbol], block: int, side: str) -> Symbol:
        name = f"{self.kind}/block_{block}/{side}"
        x = input_choice(f"{name}/input", states)
        source = states.index(x) if x in states else 0  # While the space is recorded, x stands for any of them.
        stride = 2 if self._strides and source < 2 else 1
        with scope(f"{side}_from_{source}"):
            return layer_choice(f"{name}/op", {op: partial(self._term, op, stride) for op in self.operations}, x)

    def _term(self, operation: str, stride: int, x: Symbol) -> Symbol:
        with scope(operation):
            if operation == "id":
                return conv(self.relu(x), self.width, 1, stride, NORM) if stride > 1 else x
            result = self._operation(operation, stride, x)
            return Drop(self.drop_rate, path=True)(result) if self.drop_rate else result

    def _operation(self, name: str, stride: int, x: Symbol) -> Symbol:
        if name in ("avg", "max"):
            return pool(x, name, stride)
        if size := _SEPARABLE_SIZES.get(name):
            return separable(separable(self.relu(x), self.width, size, stride), self.width, size, norm=NORM)
        narrow = self.width // 4
        x = conv(self.relu(x), narrow)
        if name == "dil3":
            x = Conv(narrow, (3, 3), dilation=2)(x)
        else:
            x = Conv(narrow, (7, 1), (stride, 1))(NORM_RELU(Conv(narrow, (1, 7), (1, stride))(x)))
        return conv(NORM_RELU(x), self.width, norm=NORM)

    def _for_output(self, index: int, state: Symbol) -> Symbol:
        if self.shareable:
            return share_of_projection(self.relu(state), self.width, f"state_{index}")
        with scope(f"state_{index}"):
            return factorized_reduction(state, self.width) if self._strides and index < 2 else state


def _auxiliary_head(x: Symbol, width: int, classes: int) -> Symbol:
    """128 and 768 wide at NASNet-A's width. On larger maps the pool grows, as one kernel spans all that it leaves."""
    stride = max(3, min(x.shape[:2]) // _AUXILIARY_POOL)
    x = conv(Pool("average", max(_AUXILIARY_POOL, stride), stride, "valid")(x), 4 * width)
    x = NORM_RELU(Conv(24 * width, (x.shape[0], x.shape[1]), padding="valid")(x))
    return Dense(classes)(Flatten()(x))
