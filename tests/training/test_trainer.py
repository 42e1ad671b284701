import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from archscout.errors import SearchError
from archscout.networks.stack import Stack
from archscout.networks.tables import read_tables
from archscout.spaces.pyramid import read_pyramid
from archscout.training.recipe import Recipe
from archscout.training.steps import TrainingStep
from archscout.training.trainer import StackTrainer
from text_networks import EVERY_OPERATION, NO_DROPOUT, scramble, small_space
from texts import one_batch, random_texts

RNG = np.random.default_rng(0)


@pytest.fixture(scope="module")
def stack():
    space = small_space(layers=3, texts_per_row=4)
    stack = Stack.find(space.graph)
    stack.embedding.embeddings.assign(stack.embedding.embeddings * (np.arange(30) > 0)[:, None].astype("float32"))
    return space, stack


@pytest.fixture(scope="module")
def compiled(stack):
    space, stack = stack
    trainer = StackTrainer(stack, Recipe())
    trainer.hold(read_tables(stack))

    def step(pyramid, words, rate=0.01, seed=0, dropout=1.0):
        batch = one_batch([words, words[::-1]], [0, 1])
        wiring = stack.wire(space.decisions, read_pyramid(pyramid).genes)
        return TrainingStep(batch, wiring, rate, [seed], l2=0.01, dropout=dropout)

    return trainer, step, trainer.state()


@pytest.fixture
def fresh(compiled):
    trainer, step, start = compiled
    trainer.restore(start)
    return trainer, step


def test_a_step_changes_only_the_rows_it_used(fresh):
    trainer, step = fresh
    list(trainer.train([step("0 0  0 3 1  0 7 1 0", [7, 8, 9])]))  # gives other rows momentum
    before = trainer.state()
    list(trainer.train([step("0 1  0 4 0  1 6 0 1", [4, 5, 5, 6])]))
    after = trainer.state()

    def changed(table):
        parts = (after[f"{table}/{part}"] != before[f"{table}/{part}"] for part in ("values", "momentum", "squares"))
        return np.flatnonzero(np.any(list(parts), axis=(0, 2))).tolist()

    assert changed("vectors") == [4, 5, 6]
    assert changed("operations") == [1, 2 * 8 + 6]  # a pool has no weights
    assert changed("joins") == [2]
    assert changed("stem") == changed("head") == [0]


def test_dropout_is_on_and_follows_the_seed(fresh):
    trainer, step = fresh
    results = trainer.train(step("0 1  0 6 1  1 7 0 1", [4, 5, 6], rate=0, seed=seed) for seed in (1, 2, 1))
    first, second, third = (result.loss for result in results)
    assert first == third != second


def test_a_steps_dropout_factor_of_zero_turns_all_dropout_off(fresh):
    trainer, step = fresh
    steps = (step("0 1  0 6 1  1 7 0 1", [4, 5, 6], rate=0, seed=seed, dropout=0) for seed in (1, 2))
    first, second = (result.loss for result in trainer.train(steps))
    assert first == second


def test_divergence_is_an_error(fresh):
    trainer, step = fresh
    with pytest.raises(SearchError, match=r"diverged.*max_rate"):
        list(trainer.train([step("0 1  0 6 1  1 7 0 1", [4, 5, 6], rate=1e30)] * 6))


@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 1e-4), ("bfloat16", 0.05)])
def test_many_steps_in_a_call_as_on_a_gpu_equal_single_steps(fresh, stack, precision, tolerance):
    single, step = fresh
    pyramids = ["0 1  0 6 1  1 7 0 1", "0 0  0 3 1  0 5 1 0", "0 2  0 4 0  1 6 0 1"]
    steps = [step(pyramids[n % 3], [4 + n, 5, 6], rate=0.001, seed=n) for n in range(19)]  # a call and a part
    many = StackTrainer(stack[1], Recipe(precision=precision), in_long_calls=True)
    many.hold(read_tables(stack[1]))

    expected = [result.loss for each in steps for result in single.train([each])]
    losses = [result.loss for result in many.train(steps)]
    np.testing.assert_allclose(losses, expected, rtol=tolerance)
    assert precision == "float32" or not np.allclose(losses, expected, rtol=1e-5)
    for name, array in many.state().items():
        if name.endswith(("values", "updates")):
            np.testing.assert_allclose(array, single.state()[name], atol=tolerance, err_msg=name)


def test_scoring_equals_the_fixed_network_with_its_own_statistics_of_the_sample():
    space = small_space(texts_per_row=4, **NO_DROPOUT)
    shared, fixed = scramble(space.shared_network(EVERY_OPERATION)), space.fixed_network(EVERY_OPERATION)
    fixed.set_weights(shared.get_weights())
    sample, batch = one_batch(random_texts(RNG, 16)), one_batch(random_texts(RNG, 9))
    # From zero, one training call leaves a tenth of the batch's moments in the moving averages.
    for average in fixed.non_trainable_weights:
        average.assign(np.zeros(average.shape))
    fixed([sample.ids, sample.segments], training=True)
    for average in fixed.non_trainable_weights:
        average.assign(10 * average)

    stack = Stack.find(space.graph)
    trainer, wiring = StackTrainer(stack, Recipe()), stack.wire(space.decisions, EVERY_OPERATION)
    trainer.hold(read_tables(stack))
    ((logits,),) = trainer.logits([wiring], [batch], sample)
    np.testing.assert_allclose(logits, fixed([batch.ids, batch.segments]), atol=1e-4)


COUNT_COMPILATIONS = """
import sys
from pathlib import Path
import numpy as np
from archscout.data.text.packing import Windows
from archscout.evaluators.text_bench import TextBench
from archscout.evaluators.shared_weights import SharedWeights
from archscout.spaces.settings import TextSpaceSettings
from archscout.training.recipe import Recipe
from texts import keyword_corpus

bench = TextBench(keyword_corpus(), TextSpaceSettings(layers=4, width=8), Recipe(batch_size=32), Windows(4, 3))
evaluator = SharedWeights(bench, 0)
for count in 1, 60:
    architectures = bench.space.decisions.uniform(count, np.random.default_rng(count))
    list(evaluator.train(architectures)), list(evaluator.score(architectures))
    print(len(list(Path(sys.argv[1]).glob("*before_optimizations.txt"))))
"""


def test_new_architectures_and_batches_compile_nothing(tmp_path):
    """Counts the programs that XLA itself was given, as it can compile again without any new tracing."""
    environment = {**os.environ, "XLA_FLAGS": f"--xla_dump_to={tmp_path}", "PYTHONPATH": str(Path(__file__).parents[1])}
    command = [sys.executable, "-c", COUNT_COMPILATIONS, tmp_path]
    first, later = map(int, subprocess.check_output(command, env=environment).split())
    assert 0 < first == later
