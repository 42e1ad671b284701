"""The stacked loop: one program that runs any architecture of a stack, given as data.

Everything here is a pure function of the weights that one architecture uses, so it compiles once.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from keras import ops

from archscout.networks.annotations import Tensor
from archscout.networks.blocks import Block, Context, Layout, Noise
from archscout.networks.gradients import pull_back
from archscout.networks.stack import Stack, Wiring
from archscout.networks.tables import Tables, cut, unflatten

_MOST_KEPT = 2  # tensors that one operation may `keep`


class _Trace(NamedTuple):
    """What the forward pass leaves behind, a row for each layer. The compiler drops the parts that nobody reads."""

    states: Tensor  # the stem's output, then each layer's
    totals: Tensor  # the operation's output plus the skips
    moments: Tensor  # (layers, 2, 2, width): the operation's and the join's mean and variance
    kept: tuple[Tensor, ...]


class Loop:
    """`noise` has `seed_count` seeds, one for each block.

    There are no moving averages, as none would suit every architecture. Normalisation uses the batch's own moments,
    or those that the same architecture gave on another batch.
    """

    def __init__(self, stack: Stack) -> None:
        self._stack, self._depth = stack, len(stack.layers)
        # Every layer has the same candidates, so the last layer's blocks supply the mathematics for all.
        self._operations, self._join = stack.layers[-1].operations, stack.layers[-1].join
        self.seed_count = self._depth + len(stack.stem) + 1

    def layout(self, segments: Tensor) -> Layout:
        return Layout(segments, max(block.reach for block in (*self._stack.stem, *self._operations)))

    def stem(
        self, vectors: Tensor, row: Tensor, ids: Tensor, layout: Layout, noise: Noise | None = None, moments: Any = None
    ) -> tuple[Tensor, list[Tensor]]:
        """The stem's output and moments. They are the same for all architectures, so scoring finds them once."""
        x, blocks, used = ops.take(vectors, ids, axis=0), self._stack.stem, []
        for index, (block, piece) in enumerate(zip(blocks, cut(row[0], [b.size for b in blocks]), strict=True)):
            context = _Recording(layout, _noise_at(noise, self._depth + index), moments[index] if moments else None)
            x = block.apply(unflatten(block, piece), x, context)
            used.append(context.moments_used(x))
        return x, used

    def moments(self, weights: Tables, stem: Tensor, layout: Layout, wiring: Wiring) -> Tensor:
        return self._forward(weights, stem, layout, wiring).moments

    def logits(self, weights: Tables, stem: Tensor, layout: Layout, wiring: Wiring, moments: Tensor) -> Tensor:
        return self._head(self._forward(weights, stem, layout, wiring, moments=moments).states, weights.head, layout)

    def gradients(
        self,
        weights: Tables,
        ids: Tensor,
        layout: Layout,
        wiring: Wiring,
        noise: Noise,
        loss: Callable[[Tensor], Tensor],
    ) -> tuple[Tensor, Tables]:
        """The logits, and the gradients of their loss.

        Differentiating through the loop would store what every candidate needs at every layer. So this walks back in
        a second loop, and differentiates only the chosen operation.
        """

        def stem(vectors: Tensor, row: Tensor) -> Tensor:
            return self.stem(vectors, row, ids, layout, noise)[0]

        def join(total: Tensor, row: Tensor) -> Tensor:
            return self._joined(total, row, Context(layout))

        head = partial(self._head, layout=layout, noise=noise)
        trace = self._forward(weights, stem(weights.vectors, weights.stem), layout, wiring, noise)
        logits = head(trace.states, weights.head)
        d_states, d_head = pull_back(head, (trace.states, weights.head), ops.grad(loss)(logits))

        def back(step: Tensor, carried: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
            d_states, d_operations, d_joins = carried
            layer = self._depth - 1 - step
            source, operation, skip_count, skips = (_at(part, layer) for part in wiring)
            x, row, own_noise = _at(trace.states, source), _at(weights.operations, layer), _noise_at(noise, layer)
            total, join_row, d_state = _at(trace.totals, layer), _at(weights.joins, layer), _at(d_states, layer + 1)
            stored = [_at(stack, layer) for stack in trace.kept]

            def through(block: Block) -> tuple[Tensor, ...]:
                def run(x: Tensor, row: Tensor) -> Tensor:
                    return block.apply(unflatten(block, row), x, _Replaying(layout, own_noise, stored))

                return pull_back(run, (x, row), d_total)

            d_total, d_join = ops.cond(
                skip_count > 0,
                lambda: pull_back(join, (total, join_row), d_state),
                lambda: (d_state, ops.zeros_like(join_row)),
            )
            d_x, d_row = ops.switch(operation, [partial(through, block) for block in self._operations])
            d_states = _add_at(d_states, source, d_x)
            d_states = ops.fori_loop(0, skip_count, lambda n, d: _add_at(d, _at(skips, n), d_total), d_states)
            return d_states, _put(d_operations, layer, d_row), _put(d_joins, layer, d_join)

        start = d_states, ops.zeros_like(weights.operations), ops.zeros_like(weights.joins)
        d_states, d_operations, d_joins = ops.fori_loop(0, self._depth, back, start)
        d_vectors, d_stem = pull_back(stem, (weights.vectors, weights.stem), d_states[0])
        # The sum makes TensorFlow's sparse gradient of a look-up dense.
        return logits, Tables(ops.zeros_like(weights.vectors) + d_vectors, d_stem, d_operations, d_joins, d_head)

    def _forward(
        self,
        weights: Tables,
        stem: Tensor,
        layout: Layout,
        wiring: Wiring,
        noise: Noise | None = None,
        moments: Tensor = None,
    ) -> _Trace:
        def forth(layer: Tensor, trace: _Trace) -> _Trace:
            # Looked up out here, because a look-up fused into a branch's arithmetic stops it being vectorised.
            source, operation, skip_count, skips = (_at(part, layer) for part in wiring)
            x, row, own_noise = _at(trace.states, source), _at(weights.operations, layer), _noise_at(noise, layer)
            join_row = _at(weights.joins, layer)
            for_operation, for_join = (_at(_at(moments, layer), n) for n in (0, 1))

            def operate(block: Block) -> tuple[Tensor, ...]:
                context = _Recording(layout, own_noise, for_operation)
                y = block.apply(unflatten(block, row), x, context)
                return y, context.moments_used(y), *context.kept, *[y] * (_MOST_KEPT - len(context.kept))

            def finish(joins: bool) -> tuple[Tensor, Tensor]:
                context = _Recording(layout, None, for_join)
                state = self._joined(total, join_row, context) if joins else total
                return state, context.moments_used(state)

            y, operation_moments, *kept = ops.switch(operation, [partial(operate, block) for block in self._operations])
            total = ops.fori_loop(0, skip_count, lambda n, so_far: so_far + _at(trace.states, _at(skips, n)), y)
            state, join_moments = ops.cond(skip_count > 0, partial(finish, True), partial(finish, False))
            return _Trace(
                _put(trace.states, layer + 1, state),
                _put(trace.totals, layer, total),
                _put(trace.moments, layer, ops.stack([operation_moments, join_moments])),
                tuple(_put(stack, layer, new) for stack, new in zip(trace.kept, kept, strict=True)),
            )

        blank, no_moments = ops.zeros((self._depth, *stem.shape)), ops.zeros((self._depth, 2, 2, stem.shape[-1]))
        start = _Trace(ops.concatenate([stem[None], blank]), blank, no_moments, (blank,) * _MOST_KEPT)
        return ops.fori_loop(0, self._depth, forth, start)

    def _joined(self, total: Tensor, row: Tensor, context: Context) -> Tensor:
        return self._join.apply(unflatten(self._join, row), total, context) if self._join else total

    def _head(self, states: Tensor, row: Tensor, layout: Layout, noise: Noise | None = None) -> Tensor:
        head = self._stack.head
        return head.apply(unflatten(head, row[0]), states, Context(layout, _noise_at(noise, self.seed_count - 1)))


class _Recording(Context):
    """Notes what a block keeps and how it normalises. Given `moments`, the block uses those."""

    def __init__(self, layout: Layout, noise: Noise | None, moments: Tensor) -> None:
        super().__init__(layout, noise)
        self.kept: list[Tensor] = []
        self._moments = None if moments is None else (moments[0], moments[1])

    def keep(self, x: Tensor) -> Tensor:
        self.kept.append(x)
        return x

    def moments(self, x: Tensor) -> tuple[Tensor, Tensor]:
        self._moments = self._moments or super().moments(x)
        return self._moments

    def moments_used(self, output: Tensor) -> Tensor:
        return ops.stack(self._moments) if self._moments else ops.zeros((2, output.shape[-1]))


class _Replaying(Context):
    """Puts the stored value in place of a kept one. The compiler then drops the work that made it."""

    def __init__(self, layout: Layout, noise: Noise | None, stored: list[Tensor]) -> None:
        super().__init__(layout, noise)
        self._stored = iter(stored)

    def keep(self, x: Tensor) -> Tensor:
        stored = next(self._stored)
        return ops.custom_gradient(lambda _: (stored, lambda upstream: upstream))(x)


def _at(stack: Tensor, index: Any) -> Tensor:
    """Not `stack[index]`: XLA takes a slice's bounds as constants, and would compile again for each architecture."""
    return None if stack is None else ops.take(stack, index, axis=0)


def _noise_at(noise: Noise | None, index: Any) -> Noise | None:
    return noise and noise._replace(seed=_at(noise.seed, index))


def _put(stack: Tensor, index: Any, value: Tensor) -> Tensor:
    updated = ops.slice_update(stack, ops.stack([index] + [0] * len(value.shape)), ops.expand_dims(value, 0))
    return ops.reshape(updated, stack.shape)  # TensorFlow forgets the shape otherwise


def _add_at(stack: Tensor, index: Any, value: Tensor) -> Tensor:
    return _put(stack, index, _at(stack, index) + value)
