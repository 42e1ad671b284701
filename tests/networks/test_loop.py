"""The stacked loop against the plain Keras network of the same architecture."""

from functools import cache, partial

import numpy as np
import pytest
import tensorflow as tf
from keras import ops

from archscout.networks.backend import compile_function
from archscout.networks.blocks import Context, Noise
from archscout.networks.gradients import pull_back
from archscout.networks.loop import Loop
from archscout.networks.stack import Stack
from archscout.networks.tables import Tables, read_tables, rows_in_use, unflatten
from archscout.training.loss import mean_cross_entropy
from text_networks import EVERY_OPERATION, NO_DROPOUT, scramble, small_space
from texts import one_batch, random_texts

RNG = np.random.default_rng(0)
BATCH = one_batch(random_texts(RNG, 16), RNG.integers(3, size=16))
LOSS = partial(mean_cross_entropy, labels=BATCH.labels)


@cache
def compiled(dropout):
    space = small_space(texts_per_row=4, **({"head_dropout": 0.3} if dropout else NO_DROPOUT))
    stack = Stack.find(space.graph)
    loop = Loop(stack)
    seeds = np.arange(loop.seed_count, dtype=np.int32) * 1_000_003

    def step(weights, wiring):
        return loop.gradients(weights, BATCH.ids, loop.layout(BATCH.segments), wiring, Noise(seeds), LOSS)

    return space, stack, loop, seeds, compile_function(step)


def used_weights(space, stack, genes):
    wiring = stack.wire(space.decisions, genes)
    rows = rows_in_use(stack, wiring, np.arange(30))
    return Tables(*(table[used] for table, used in zip(read_tables(stack), rows, strict=True))), wiring


@pytest.mark.parametrize("draw", range(4))
def test_logits_and_hand_written_gradients_equal_the_fixed_networks(draw):
    space, stack, _, _, step = compiled(dropout=False)
    genes = space.decisions.uniform(1, np.random.default_rng(draw))[0] if draw else EVERY_OPERATION
    shared, fixed = scramble(space.shared_network(genes), draw), space.fixed_network(genes)
    fixed.set_weights(shared.get_weights())
    weights, wiring = used_weights(space, stack, genes)
    logits, gradients = step(weights, wiring)

    with tf.GradientTape() as tape:
        expected_logits = fixed([BATCH.ids, BATCH.segments], training=True)
        loss = LOSS(expected_logits)
    np.testing.assert_allclose(logits, expected_logits, atol=1e-4)
    # Stored in the shared layers, Keras's gradients come out in the same tables as the loop's.
    for weight, gradient in zip(shared.trainable_weights, tape.gradient(loss, fixed.trainable_weights), strict=True):
        weight.assign(tf.convert_to_tensor(gradient))
    for name, ours, expected in zip(Tables._fields, gradients, used_weights(space, stack, genes)[0], strict=True):
        assert np.abs(expected).max() > 1e-4
        np.testing.assert_allclose(ours, expected, atol=2e-5, rtol=1e-3, err_msg=name)


def test_the_backward_pass_drops_what_the_forward_pass_dropped():
    space, stack, loop, seeds, step = compiled(dropout=True)
    scramble(space.shared_network(EVERY_OPERATION))
    weights, wiring = used_weights(space, stack, EVERY_OPERATION)
    layout = loop.layout(ops.convert_to_tensor(BATCH.segments))

    def unrolled(weights, seeds):
        states = [loop.stem(weights.vectors, weights.stem, BATCH.ids, layout, Noise(seeds))[0]]
        for index, layer in enumerate(stack.layers):
            block, source = layer.operations[wiring.operations[index]], states[wiring.sources[index]]
            y = block.apply(unflatten(block, weights.operations[index]), source, Context(layout, Noise(seeds[index])))
            if skips := [states[state] for state in wiring.skips[index, : wiring.skip_counts[index]]]:
                y = layer.join.apply(unflatten(layer.join, weights.joins[index]), y + sum(skips), Context(layout))
            states.append(y)
        head = unflatten(stack.head, weights.head[0])
        return LOSS(stack.head.apply(head, ops.stack(states[1:]), Context(layout, Noise(seeds[-1]))))

    logits, gradients = step(weights, wiring)
    assert float(LOSS(logits)) == pytest.approx(float(unrolled(weights, seeds)), abs=1e-5)
    assert float(LOSS(logits)) != pytest.approx(float(unrolled(weights, seeds + 99_991)), abs=1e-3)
    for ours, expected in zip(gradients, pull_back(partial(unrolled, seeds=seeds), (weights,), 1.0)[0], strict=True):
        np.testing.assert_allclose(ours, tf.convert_to_tensor(expected), atol=2e-5, rtol=1e-3)
