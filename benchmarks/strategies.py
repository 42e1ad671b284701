"""The strategies on the benchmark tables, against Optuna's TPE and random search, and the time of a proposal."""

import math
import time
from collections.abc import Iterator
from functools import cache, partial

import numpy as np

from archscout.console import load_keras_quietly
from archscout.errors import UserError
from archscout.evaluators.tables import Table, load_table
from archscout.runs.comparing import CLEAR_LEAD, Curve, over_seeds, strategy_curve
from cases import Case
from general_controller.strategies import STRATEGIES, make_strategy

TABLES = "nas-bench-201", "nas-bench-macro", "channel-bench-resnet", "channel-bench-mobilenet"
FEW_QUERIES, MANY_QUERIES = 50, 200
RESULTS, TIMED_PROPOSALS, PROPOSAL_LIMIT = 1000, 20, 0.2
# Regret can be 0. For a finite ratio, less than this counts as this: one test image in one seed of a hundred.
LEAST_REGRET = 1e-4

table_named = cache(load_table)


class RegretCase(Case):
    @property
    def ratio(self) -> float:
        return max(self.reference, LEAST_REGRET) / max(self.ours, LEAST_REGRET)


def run(seeds: int, parts: list[str] | None) -> Iterator[Case]:
    known = {"tpe": exact_scores, "noisy": noisy_scores, "random": against_random, "speed": proposal_times}
    if unknown := [part for part in parts or [] if part not in known]:
        raise UserError(f"There is no part named {unknown[0]!r}. Choose from {', '.join(known)}.")
    if seeds < 2:
        raise UserError("A standard error needs --seeds 2 or more.")
    for part in parts or known:
        yield from known[part](range(seeds))


def exact_scores(seeds: range) -> Iterator[Case]:
    return against_tpe("tpe", {name: (table_named(name), "test") for name in TABLES}, seeds)


def noisy_scores(seeds: range) -> Iterator[Case]:
    """NAS-Bench-201 has no single runs, and validation scores only at 12 epochs."""
    settings = {
        f"nas-bench-201 {dataset}": (table_named("nas-bench-201", dataset, 12), "validation")
        for dataset in ("cifar10", "cifar100", "imagenet16-120")
    }
    return against_tpe("noisy", settings | {name: (table_named(name), "run") for name in TABLES[1:]}, seeds)


def against_tpe(part: str, settings: dict[str, tuple[Table, str]], seeds: range) -> Iterator[Case]:
    cases = []
    for name, (table, sees) in settings.items():
        bayes = strategy_curve(table, "bayes", sees, [FEW_QUERIES], seeds)
        tpe = over_seeds(partial(tpe_regret, table, sees), [FEW_QUERIES], seeds)
        cases.append(regret_case(f"{part}: {name}", bayes, tpe, f"bayes against TPE, seeing {sees}"))
        yield cases[-1]
    ours, reference = np.mean([(case.ours, case.reference) for case in cases], axis=0).tolist()
    yield RegretCase(f"{part}: mean", ours, reference, "points of regret", f"bayes against TPE, {len(cases)} tables")


def tpe_regret(table: Table, sees: str, seed: int) -> list[float]:
    """Optuna's default sampler. A repeated query counts and gives the same score, and its answer is its best trial."""
    import optuna

    space, rewards = table.space, table.rewards(sees, seed)

    def query(trial: optuna.Trial) -> float:
        choices = {each.name: trial.suggest_categorical(each.name, each.options) for each in space.decisions}
        return float(rewards[table.entry(space.genes(choices))])

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=seed))
    study.optimize(query, n_trials=FEW_QUERIES)
    return [table.regret(space.genes(study.best_params))]


def against_random(seeds: range) -> Iterator[Case]:
    for name in TABLES:
        curve_of = partial(strategy_curve, table_named(name), sees="test", queries=[MANY_QUERIES], seeds=seeds)
        random = curve_of("random")
        for strategy in STRATEGIES:
            if strategy != "random":
                yield regret_case(f"random: {strategy}, {name}", curve_of(strategy), random, "against random")


def regret_case(name: str, ours: Curve, reference: Curve, about: str) -> Case:
    lead, error = ours.lead_over(reference)
    margin = lead / error if error else math.copysign(math.inf, lead) if lead else 0
    errors = f"± {ours.regret_se[-1]:.3f} and ± {reference.regret_se[-1]:.3f}"
    verdict = f"leads by {margin:.1f} standard errors{'' if ours.beats(reference) else f', not over {CLEAR_LEAD}'}"
    note = f"{about}, {ours.queries[-1]} queries; {errors}; {verdict}"
    return RegretCase(name, ours.regret[-1], reference.regret[-1], "points of regret", note)


def proposal_times(seeds: range) -> Iterator[Case]:
    """Each step is an ask and its tell, after results on a made-up objective with an effect for every option."""
    load_keras_quietly()
    from archscout.spaces.text import text_decisions

    space = text_decisions(24, 5)
    effects = np.random.default_rng(seeds[0]).normal(0, 0.002, (space.size, space.option_counts.max()))
    for name in STRATEGIES:
        strategy = make_strategy(name, space, seeds[0], budget=RESULTS + TIMED_PROPOSALS)
        steps = []
        for count in [50] * (RESULTS // 50) + [1] * TIMED_PROPOSALS:
            started = time.perf_counter(), time.process_time()
            for proposal in strategy.ask(count):
                strategy.tell(proposal.ticket, 0.5 + effects[np.arange(space.size), proposal.genes].sum())
            steps.append((time.perf_counter() - started[0], time.process_time() - started[1]))
        wall, cpu = np.transpose(steps[-TIMED_PROPOSALS:])
        note = f"mean of {TIMED_PROPOSALS}, against the limit; slowest {wall.max():.3f} s; mean CPU {cpu.mean():.3f} s"
        yield Case(f"speed: {name}", float(wall.mean()), PROPOSAL_LIMIT, "s", note, lower_is_better=True)
