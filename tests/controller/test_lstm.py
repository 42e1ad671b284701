"""What the LSTM controller learns."""

import math

import numpy as np
import pytest

from controller.toy_spaces import OPERATIONS, flat_space, layered_space, search
from general_controller.decisions import DecisionSpace
from general_controller.strategies import LstmOptions, make_strategy

PUBLISHED = LstmOptions(learning_rate=1e-3, baseline_decay=0.99, normalise=False)


def genes_of_kind(space, genes, kind):
    return np.hstack([genes[..., space.slices[each.name]] for each in space.decisions if each.kind == kind])


def learn_from_draws(strategy, reward, rounds):
    """Unlike proposals, draws may repeat, so the policy can settle in a small space."""
    for _ in range(rounds):
        for genes in strategy.sample(100):
            strategy._learn(genes, reward(genes), 0)


def test_it_finds_a_planted_operation_input_and_skip_through_noise_and_drift():
    space, noise = layered_space(5), np.random.default_rng(0)
    strategy = make_strategy("lstm", space, 0)

    def planted(genes):
        choices = space.choices(genes)
        skips = choices["layer_4/skips"]
        return [choices["layer_2/op"] == "gru", choices["layer_4/input"] == "back_2", "layer_1" in skips]

    assert not any(planted(strategy.favourite()))
    for level in np.linspace(0.4, 0.5, 50):
        strategy.renew()
        search(strategy, lambda genes, level=level: noise.normal(level + 0.01 * sum(planted(genes)), 0.01), 1, 100)
    assert all(planted(strategy.favourite()))
    # Unrewarded, they would be drawn at 1/8, 1/4 and 4/13.
    assert (np.mean([planted(genes) for genes in strategy.sample(300)], axis=0) > 0.5).all()


@pytest.mark.parametrize("options", [LstmOptions(), PUBLISHED], ids=["default", "published"])
def test_a_rewarded_operation_becomes_likelier(options):
    space = layered_space(2)
    strategy = make_strategy("lstm", space, 0, options)

    def attention_rate(genes):
        return (genes_of_kind(space, genes, "layer") == OPERATIONS.index("attention")).mean()

    assert attention_rate(strategy.sample(1000)) < 0.15
    learn_from_draws(strategy, attention_rate, 60)
    assert attention_rate(strategy.sample(1000)) > 0.4


def test_every_layer_draws_all_eight_operations():
    space = layered_space(24)
    operations = genes_of_kind(space, make_strategy("lstm", space, 0).sample(1000), "layer")
    assert [set(layer) for layer in operations.T] == [set(range(8))] * 24


def test_every_result_is_in_exactly_one_update(monkeypatch):
    strategy = make_strategy("lstm", layered_space(3), 0, LstmOptions(batch=10))
    batches, follow = [], strategy.policy.follow
    monkeypatch.setattr(strategy.policy, "follow", lambda genes: batches.append(genes.tolist()) or follow(genes))
    told = search(strategy, lambda genes: 0.5, 2, 25)
    assert batches == [told[start : start + 10] for start in range(0, 50, 10)]


@pytest.mark.parametrize(("decay", "normalise"), [(0.99, False), (0.0, True)])
def test_advantages_include_entropy_and_use_the_updated_baseline(decay, normalise, monkeypatch):
    options = LstmOptions(batch=3, baseline_decay=decay, normalise=normalise)
    strategy = make_strategy("lstm", layered_space(3), 0, options)
    calls, gradients = [], strategy.policy.gradients
    monkeypatch.setattr(strategy.policy, "gradients", lambda *given: calls.append(given) or gradients(*given))
    baseline = 0
    for rewards in np.array([[0.4, 0.5, 0.7], [0.6, 0.3, 0.5]]):
        for proposal, reward in zip(strategy.ask(3), rewards, strict=True):
            strategy.tell(proposal.ticket, reward)
        trace, advantages, *_ = calls.pop()
        rewards += 1e-4 * trace.entropy()
        baseline = decay * baseline + (1 - decay) * rewards.mean()
        np.testing.assert_allclose(advantages, (rewards - baseline) / (rewards.std() if normalise else 1))


def test_the_penalty_alone_settles_the_skip_rate_at_four_in_thirteen():
    space = layered_space(5)
    strategy = make_strategy("lstm", space, 0, LstmOptions(entropy_weight=0, learning_rate=0.005))
    learn_from_draws(strategy, lambda genes: 0.45, 40)
    assert genes_of_kind(space, strategy.sample(2000), "skip").mean() == pytest.approx(4 / 13, abs=0.015)


def test_a_batch_never_mixes_rounds(monkeypatch):
    strategy, batches = make_strategy("lstm", layered_space(3), 0, LstmOptions(batch=4)), []
    monkeypatch.setattr(strategy, "_update", lambda _, rewards: batches.append(rewards.tolist()))
    for level, count in enumerate([6, 1, 4]):
        strategy.renew()
        search(strategy, lambda _, level=level: level, 1, count)
    assert batches == [[0] * 4, [0] * 2, [2] * 4]


def test_it_learns_to_keep_within_a_budget_that_its_reward_says_nothing_of():
    space, noise = flat_space(12, "abcd").within(lambda rows: rows.sum(axis=1) - 6.0), np.random.default_rng(0)
    strategy = make_strategy("lstm", space, 0)

    def share_within():
        return (space.excess(strategy.policy.draw(500, noise)) <= 0).mean()

    assert share_within() < 0.01
    search(strategy, lambda _: noise.normal(), 8, 100)
    assert share_within() > 0.3


def test_the_favourite_is_found_without_pricing_what_breaks_the_rule():
    plain = flat_space(4, "abc")
    likeliest = plain.choices(make_strategy("lstm", plain, 0).favourite())

    def excess(rows):
        assert likeliest not in map(plain.choices, rows), "It makes no network, so it has no cost."
        return rows.sum(axis=1) - 4.0

    space = flat_space(4, "abc", valid=lambda choices: choices != likeliest).within(excess)
    assert space.is_valid(make_strategy("lstm", space, 0).favourite())


def test_a_small_budget_shrinks_the_batch_unless_options_are_given():
    def options(**given):
        return make_strategy("lstm", layered_space(2), 0, **given).options

    assert options() == options(budget=4000) == LstmOptions()
    assert options(budget=200).batch < LstmOptions().batch
    assert options(budget=200).bias_rate > LstmOptions().bias_rate
    assert options(budget=200, lstm=PUBLISHED) == PUBLISHED


def test_an_invalid_greedy_answer_gives_way_to_the_likeliest_valid_one():
    free = DecisionSpace(layered_space(1).decisions)
    strategy = make_strategy("lstm", free, 0)
    likeliest = np.argsort(-strategy.policy.follow(np.array([[0, op] for op in range(8)])).log_probability())
    assert strategy.favourite()[1] == likeliest[0]
    strict = DecisionSpace(free.decisions, valid=lambda choices: choices["layer_0/op"] != OPERATIONS[likeliest[0]])
    assert make_strategy("lstm", strict, 0).favourite()[1] == likeliest[1]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("batch", 0),
        ("batch", 1),
        ("learning_rate", 0),
        ("learning_rate", math.nan),
        ("baseline_decay", 1),
        ("entropy_weight", -1),
        ("skip_target", 0),
        ("skip_weight", math.inf),
        ("logit_limit", 0),
    ],
)
def test_a_bad_option_is_refused_by_name(name, value):
    with pytest.raises(ValueError, match=name):
        LstmOptions(**{name: value})
