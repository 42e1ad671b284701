"""The tuner by itself, in an experiment that has nothing else of archscout."""

import json
import math
import subprocess
import sys
from types import SimpleNamespace

import pytest

nni = pytest.importorskip("nni", reason="NNI exists for x86-64 only")

from nni.algorithms.hpo.random_tuner import RandomTuner  # noqa: E402
from nni.mutable import MutableDict  # noqa: E402

from general_controller.nni_manager import ManagerClient  # noqa: E402
from general_controller.strategies import STRATEGIES  # noqa: E402
from general_controller.tuner import StrategyTuner  # noqa: E402


def choice(*options):
    return {"_type": "choice", "_value": list(options)}


def text(parameters):
    return json.dumps(parameters, sort_keys=True)


NESTED = {
    "block/op": choice(
        {"_name": "none"},
        {"_name": "conv", "size": choice(3, 5), "norm": choice("batch", "group")},
        {"_name": "pool", "size": choice([2, 2], None)},
    ),
    "odd": choice(1, True, "1", {"a": [1]}),
}
SLOPE = {name: choice(*range(6)) for name in "abcd"}


def tuner_for(space, **arguments):
    tuner = StrategyTuner(**arguments)
    tuner.update_search_space(space)
    return tuner


def drive(tuner, metric=lambda parameters: len(text(parameters)), trials=1000, first_id=0):
    """Three trials at a time, which end in the opposite order, until the tuner has no more."""
    tried = []
    while len(tried) < trials:
        ids = [first_id + len(tried) + place for place in range(3)]
        if not (batch := tuner.generate_multiple_parameters(ids)):
            break
        for number, parameters in reversed(list(zip(ids, batch, strict=False))):
            tuner.receive_trial_result(number, parameters, metric(parameters))
            tuner.trial_end(number, True)
        tried += batch
    return tried


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_it_gives_once_each_what_nnis_own_tuner_gives_and_then_ends(strategy):
    theirs = RandomTuner(seed=0)
    theirs.update_search_space(NESTED)
    ours = tuner_for(NESTED, strategy=strategy)
    assert sorted(map(text, drive(ours))) == sorted(map(text, drive(theirs)))
    with pytest.raises(nni.NoMoreTrialError):
        ours.generate_parameters(99)


def test_choices_nest_to_any_depth_and_beside_plain_options():
    inner = choice("none", {"_name": "group", "count": choice(2, 4, 2), "affine": True})
    tried = drive(tuner_for({"op": choice(None, {"_name": "conv", "norm": inner})}))
    norms = ["none", *({"_name": "group", "count": count, "affine": True} for count in (2, 4))]
    expected = [{"op": None}, *({"op": {"_name": "conv", "norm": norm}} for norm in norms)]
    assert sorted(map(text, tried)) == sorted(map(text, expected))


def test_mutables_freeze_with_its_parameters():
    with nni.mutable.label_scope("cell"):
        size = nni.mutable.Categorical([3, 5])
    model = MutableDict({"size": size, "channels": 2 * nni.choice("width", [8, 16])})
    space = {label: each.as_legacy_dict() for label, each in model.simplify().items()}
    frozen = [model.freeze(parameters) for parameters in drive(tuner_for(space))]
    assert sorted(map(text, frozen)) == sorted(map(text, model.grid()))


@pytest.mark.parametrize(("mode", "best"), [("maximize", 20), ("minimize", 0)])
def test_it_optimises_the_default_metric_past_failures(mode, best):
    def metric(parameters):
        return {"default": math.nan if parameters["a"] == 2 else sum(parameters.values()), "note": "text"}

    tried = drive(tuner_for(SLOPE, optimize_mode=mode), metric, trials=45)
    assert best in [sum(parameters.values()) for parameters in tried]  # one of 1,296


def test_a_result_counts_once_also_when_it_is_late_or_its_id_is_unknown():
    def next_after(mischief):
        tuner = tuner_for(SLOPE)
        for number, parameters in enumerate(tuner.generate_multiple_parameters(list(range(30)))):
            tuner.trial_end(number, True)
            tuner.receive_trial_result(number, "", sum(parameters.values()))  # as NNI does, to a part of a request
            mischief(tuner, number, parameters)
        return tuner.generate_multiple_parameters([30, 31])

    def repeats_and_strangers(tuner, number, parameters):
        tuner.receive_trial_result(number, parameters, -100)
        tuner.import_data([{"parameter": parameters, "value": -100}])
        tuner.trial_end(number, False)
        tuner.trial_end(999, False)

    undisturbed = next_after(lambda *_: None)
    assert next_after(repeats_and_strangers) == undisturbed
    assert sum(undisturbed[0].values()) >= 16


def test_imported_results_steer_it_and_are_not_tried_again():
    earlier = drive(tuner_for(SLOPE, strategy="random"), trials=30)
    tuner = tuner_for(SLOPE)
    strangers = [{"a": 1}, dict.fromkeys("abcd", 9), None]
    tuner.import_data([{"parameter": each, "value": sum(each.values())} for each in earlier])
    tuner.import_data([{"parameter": each, "value": 100} for each in strangers])
    assert sum(tuner.generate_parameters(0).values()) >= 16


def test_a_wider_space_answers_the_requests_that_had_to_wait_with_what_is_new():
    tuner, sent = tuner_for({"x": choice(1, 2)}), {}
    first, second = tuner.generate_multiple_parameters([0, 1, 2, 3, 4], st_callback=sent.__setitem__)
    tuner.receive_trial_result(0, first, 1.0)
    tuner.update_search_space({"x": choice(4, 3, 2, 1)})
    assert {first["x"], second["x"]} == {1, 2}
    assert (list(sent), {each["x"] for each in sent.values()}) == ([2, 3], {3, 4})


def test_failures_end_it_only_while_nothing_has_succeeded_and_nothing_still_can():
    def fail(tuner):
        for number in range(1, 31):
            if tuner.generate_multiple_parameters([number]):
                tuner.trial_end(number, False)

    with pytest.raises(ValueError, match="None of 20 trials gave a result"):
        fail(tuner_for(SLOPE))
    tuner = tuner_for(SLOPE)
    slow = tuner.generate_parameters(0)
    fail(tuner)
    tuner.receive_trial_result(0, slow, 1.0)
    assert len(drive(tuner, lambda _: "out of memory", trials=30, first_id=50)) == 30


@pytest.mark.parametrize(
    ("space", "arguments", "words"),
    [
        ({"rate": {"_type": "loguniform", "_value": [1, 2]}}, {}, "'rate' has the _type 'loguniform'"),
        ({"a": choice({"_name": "b", "c": {"_type": "randint", "_value": [2]}})}, {}, "'a.b.c' has the _type"),
        ({"rate": [1, 2]}, {}, "'rate' must have the form"),
        ({"rate": choice()}, {}, "'rate' must be a list of options"),
        ({"rate": choice(*range(1001))}, {}, "'rate .* has 1,001 options, .* search with evolution"),
        (SLOPE, {"strategy": "tpe"}, "strategy must be one of lstm"),
        (SLOPE, {"optimize_mode": "max"}, "maximize, minimize, but is 'max'"),
        (SLOPE, {"seed": "x"}, "seed must be"),
        (SLOPE, {"population_size": 3}, "but not population_size"),
        (SLOPE, {}, "a dict with one as 'default', but one gave {'accuracy': 1}"),
    ],
)
def test_mistakes_are_refused_by_name(space, arguments, words):
    with pytest.raises(ValueError, match=words):
        drive(tuner_for(space, **arguments), lambda _: {"accuracy": 1})


def test_a_metric_that_nni_lists_under_another_trial_goes_to_its_own_parameters():
    def job(start, parameter_id, reported_for=None):
        form = json.dumps({"parameter_id": parameter_id, "parameters": start})
        finals = [] if reported_for is None else [{"parameterId": str(reported_for), "data": f'"by {start}"'}]
        return {
            "trialJobId": start,
            "startTime": start,
            "status": "",
            "hyperParameters": [form],
            "finalMetricData": finals,
        }

    jobs = [job(1, 1, 1), job(2, 2, 2), job(50, 1, 2), job(51, 2)]  # A resume, and then a swap.
    trials = ManagerClient.trials(SimpleNamespace(get=lambda _: jobs))
    assert {trial.parameters: trial.metric for trial in trials} == {1: "by 1", 2: "by 2", 50: None, 51: "by 50"}


def test_it_imports_nothing_of_the_trials_side():
    code = "import sys, general_controller.tuner; sys.exit(bool({'archscout', 'keras'} & sys.modules.keys()))"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_example_outlives_a_failure_and_a_resume_and_ends_when_all_is_tried(lab):
    models = choice({"_name": "svm", "C": choice(0.1, 10)}, {"_name": "neighbours", "n_neighbors": choice(1, 3, 9)})
    # The first trial fails before it asks for its parameters, which NNI would then give to the second.
    command = "test $NNI_TRIAL_SEQ_ID != 0 && exec python strategy_tuner.py"
    lab.create_example(
        "strategy_tuner.yml", searchSpace={"components": choice(16), "model": models}, trialCommand=command
    )
    lab.wait_until(lambda: lab.manager.get("export-data"))
    experiment = lab.manager.get("experiment")["id"]
    lab.processes("--experiment-id")[0].terminate()  # as `nnictl stop` does, but before the last trials start
    lab.wait_until(lambda: not lab.processes(), seconds=60)

    lab.nnictl("resume", experiment, "--port", lab.port)
    assert lab.wait_for_end() == {"status": "DONE", "errors": []}
    trials = lab.manager.trials()
    assert [trial.status for trial in trials] == ["FAILED"] + ["SUCCEEDED"] * 4
    assert len({text(trial.parameters) for trial in trials}) == 5
    exported = {text(each["parameter"]): each["value"] for each in lab.manager.get("export-data")}
    assert exported == {text(trial.parameters): trial.metric for trial in trials[1:]}
    best = max(trials[1:], key=lambda trial: float(trial.metric))
    log = (lab.folder / "nni-experiments" / experiment / "log/dispatcher.log").read_text()
    assert "Every configuration of the search space has been tried" in log
    assert f"The best metric is {best.metric}" in log

    lab.manager.change("SEARCH_SPACE", searchSpace={"rate": {"_type": "uniform", "_value": [0, 1]}})
    (error,) = lab.wait_until(lambda: lab.manager.get("check-status")["errors"][:1], seconds=20)
    assert "'rate' has the _type 'uniform'" in error
