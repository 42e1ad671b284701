"""Reports of made-up runs. Those of real ones are opened by the tests in runs/ and experiment/ that make them."""

import json
import re
import shlex
import shutil
import subprocess
import sys
import time

import numpy as np
import pytest
from sklearn.metrics import confusion_matrix, precision_recall_fscore_support

import archscout
from archscout.cli.main import main
from archscout.cli.printing import print_result
from archscout.data.examples import Examples
from archscout.errors import SearchError
from archscout.reports.report import with_report
from archscout.reports.report.preferences import preferences_of
from archscout.runs.record.decisions import load_decisions, save_decisions
from archscout.runs.record.folder import Run
from archscout.runs.record.mistakes import save_mistakes
from archscout.runs.settings import make_settings
from general_controller.decisions import Decision, DecisionSpace
from report_pages import cells, opened_report, words
from small_runs import keyword_run, search_without_training

MARKUP = '<script>alert(1)</script><img src="picture.png">"$x$ {{ 7 * 7 }}'
OPERATION = 1  # the gene of the first layer's


@pytest.fixture(scope="module")
def searched(tmp_path_factory):
    """Its search is over, and rewarded attention in the first layer. Nothing later has begun."""
    settings = {"rounds": 8, "network.layers": 2, "round": {"steps": 1, "candidates": 100}}
    run = keyword_run(tmp_path_factory.mktemp("reports") / "it's a run", settings)
    search_without_training(run, lambda genes: 0.75 if genes[OPERATION] == 7 else 0.25)
    return run


@pytest.fixture
def run(searched, tmp_path):
    return Run(shutil.copytree(searched.path, tmp_path / searched.path.name))


def empty_run(folder, labels=("a", "b"), notes=(), **settings):
    about_data = {"labels": list(labels), "notes": list(notes), "architectures": []}
    return Run.create(make_settings({"data": "demo"}, settings), folder, "demo", **about_data)


def test_an_unfinished_run_says_so_and_calls_no_score_accuracy(run):
    with opened_report(archscout.report(run.path)) as page:
        assert "unfinished" in words(page, "#status")
        assert shlex.split(words(page, "#status pre")) == ["archscout", "resume", str(run.path)]
        assert words(page, "#accuracy").startswith("Best shared-weight score 0.750")
        assert page.locator(".architecture svg").count() == 1
        assert "Shared-weight score" in page.locator("#progress svg text").all_text_contents()
        assert [row[0] for row in cells(page, "#search-front")] == [each["id"] for each in run.findings()["front"]]
        chosen = [each["genes"][OPERATION] == 7 for entry in run.entries("round") for each in entry["candidates"]]
        first, *_, last = map(np.mean, np.array_split(chosen, 12))
        assert f"attention {first:.0%} → {last:.0%}" in words(page, "#preferences figure:has-text('layer_0/op')")
        assert shlex.split(words(page, "#repeat pre"))[1:] == ["search", "--config", str(run.path / "settings.yml")]


def test_a_search_that_is_still_going_is_reported_without_tensorflow(run):
    journal = run.journal().path
    lines = journal.read_text().splitlines(keepends=True)
    journal.write_text("".join(lines[:3]) + lines[3][:50])
    check = "assert not {'tensorflow', 'keras', 'nni'} & sys.modules.keys()"
    code = f"import sys; from archscout.cli.main import main; main(); {check}"
    done = subprocess.run([sys.executable, "-c", code, "report", run.path], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == (f"{run.path / 'report.html'}\n", "")
    page = (run.path / "report.html").read_text()
    assert all(part in page for part in ("200 candidates", "best architecture so far", 'id="search-front"'))


def test_users_words_stay_text_and_a_function_is_not_run(tmp_path):
    function = tmp_path / "<b>.py"
    function.write_text(f"open({str(tmp_path / 'mark')!r}, 'w').close()")
    run = empty_run(tmp_path / "<i>", [MARKUP, "$x$"], [MARKUP], space=f"{function}:build", data=f"/{MARKUP}")
    save_decisions(run, DecisionSpace([Decision(MARKUP, "layer", (MARKUP, "$x$"))]))
    costs = {"parameters": 1, "multiply_adds": 1, "latency_ms": 1}
    scored = [{"id": "x", "score": 0.5, "reward": 0.5, "genes": [n % 2], **costs} for n in range(8)]
    figures = {"round": 1, "evaluated": 8, "seconds": 1, "loss": 1, "examples_per_second": 1}
    run.journal().add("round", **figures, candidates=scored, best=scored[0], favourite=scored[0])
    (run.path / "architecture.txt").write_text("<script>: $x$\n")
    save_mistakes(run, Examples.of([MARKUP, "long " * 1000], [0, 1]), np.array([1, 0]), np.array([0.9, 0.6]))
    run.record_failure(SearchError(MARKUP))
    with opened_report(archscout.report(run.path)) as page:
        for place in "#status", "#notes", "#preferences h3", "#class-scores", "#confusion":
            assert MARKUP in words(page, place)
        assert "This run failed" in words(page, "#status")
        assert all(each in words(page, ".architecture svg") for each in ("<script>", "$x$"))
        assert page.locator("blockquote").all_text_contents() == [MARKUP, "long " * 59 + "long…"]
        assert shlex.split(words(page, "#repeat pre"))[-2:] == ["--space", f"{function}:build"]
        assert page.locator("img").count() == 0
    assert not (tmp_path / "mark").exists()


@pytest.mark.parametrize("classes", [2, 1000])
def test_the_matrix_and_the_scores_of_each_class_are_scikit_learns(classes, tmp_path):
    rng, names = np.random.default_rng(0), [f"class {n}" for n in range(classes)]
    labels, confidences = np.arange(5000) % classes, rng.random(5000)
    predicted = np.where(rng.random(5000) < 0.7, labels, rng.integers(classes, size=5000))
    predicted[labels == classes - 1] = 1  # With many classes, this is the commonest mistake.
    run = empty_run(tmp_path / "run", names)
    save_mistakes(run, Examples.of(list(map(str, range(5000))), labels), predicted, confidences)
    with opened_report(archscout.report(run.path)) as page:
        matrix, scores = cells(page, "#confusion"), cells(page, "#class-scores")
        quoted = page.locator("blockquote").all_text_contents()
        commonest = cells(page, "#commonest")[:1]
    assert commonest == ([["class 999 taken for class 1", "5"]] if classes > 2 else [])
    shown, whole = [names.index(row[0]) for row in matrix], confusion_matrix(labels, predicted)
    counts = np.array([[int(cell.replace(",", "")) for cell in row[1:]] for row in matrix])
    assert len(shown) == min(classes, 20)
    assert {1, classes - 1} <= set(shown)
    np.testing.assert_equal(counts[:, : len(shown)], whole[np.ix_(shown, shown)])
    np.testing.assert_equal(counts.sum(axis=1), whole[shown].sum(axis=1))
    expected = zip(names, *precision_recall_fscore_support(labels, predicted, zero_division=0), strict=True)
    assert sorted(scores) == sorted([n, f"{p:.1%}", f"{r:.1%}", f"{f:.3f}", f"{k:,}"] for n, p, r, f, k in expected)
    assert quoted == [str(row) for row in np.argsort(-confidences) if labels[row] != predicted[row]][:12]


def test_a_large_colour_image_is_shown_as_a_thumbnail(tmp_path):
    run, one = empty_run(tmp_path / "run", space="macro"), np.array([1])
    images = Examples(lambda: [np.zeros((2, 256, 512, 3), np.uint8)], one, one, one)
    save_mistakes(run, images, np.array([0]), np.array([0.9]))
    with opened_report(archscout.report(run.path)) as page:
        assert page.locator("img").evaluate("image => [image.naturalWidth, image.naturalHeight]") == [128, 64]


def test_without_a_test_split_the_answer_is_named_as_validation(run):
    figures = {"validation_accuracy": 0.5, "validation_macro_f1": 0.4}
    run.finish_stage("refit", figures | {"members": [], "model_bytes": 1000, "latency_ms": 123})
    run.finish_stage("test", {"baseline": figures | {"name": "linear", "test_accuracy": None}, "test_examples": 0})
    page = " ".join(re.sub("<.*?>", " ", archscout.report(run.path).read_text()).split())
    parts = "Validation accuracy 50.0%", "has no test split", "120 ms", "Linear baseline 50.0% Validation accuracy."
    assert [part for part in parts if part not in page] == []


@pytest.mark.parametrize("weights", ["float", "int8"])
def test_the_page_and_the_printed_result_say_if_the_weights_were_rounded(run, weights, capsys):
    figures = {"validation_accuracy": 0.5, "validation_macro_f1": 0.4, "members": [], "latency_ms": 1}
    run.finish_stage("refit", figures | {"model_bytes": 1000, "model_weights": weights})
    result = with_report(run, run.conclude(time.time()))
    print_result(result, as_json=False)
    assert ("with int8 weights" in capsys.readouterr().out) == (weights == "int8")
    assert ("rounded to int8" in (run.path / "report.html").read_text()) == (weights == "int8")


def test_a_conditional_decision_counts_only_where_it_was_faced(tmp_path):
    run, size = empty_run(tmp_path / "run"), Decision("size", "value", ("3", "5"), when=(("op", 1),))
    save_decisions(run, DecisionSpace([Decision("op", "layer", ("pool", "conv")), size]))
    space, candidates = load_decisions(run), [[0, 0]] * 4 + [[0, 0], [1, 1]] * 2 + [[1, 1]] * 4
    assert [(each.name, each.shares.tolist()) for each in preferences_of(space, candidates).trends] == [
        ("op", [[1, 0], [0.5, 0.5], [0, 1]]),
        ("size", [[0, 0], [0, 1], [0, 1]]),
    ]
    assert preferences_of(space, candidates[:7]) is None


def test_a_damaged_architecture_is_named(tmp_path):
    (empty_run(tmp_path / "run").path / "architecture.txt").write_text("junk")
    with pytest.raises(archscout.UserError, match=r"architecture\.txt is damaged"):
        archscout.report(tmp_path / "run")


def test_a_failure_in_the_report_keeps_the_result(run, capsys):
    (run.path / "report.html").mkdir()
    result = with_report(run, run.conclude(time.time()))
    assert (result["report"], result["shared_weight_score"]) == (None, 0.75)
    assert json.loads(run.result_path.read_text()) == result
    assert "the report could not be written" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        ("journal.jsonl", None, "is not a run folder"),
        ("journal.jsonl", '{"event": "start", "format_version": 2}\n', "needs a later release"),
        ("mistakes.json", '{"format_version": 2}', "needs a later release"),
        ("decisions.json", "{", "decisions.json is damaged"),
    ],
)
def test_a_folder_that_cannot_be_read_exits_2_with_the_cause(run, file, content, cause, capsys):
    (run.path / file).write_text(content) if content else (run.path / file).unlink()
    with pytest.raises(SystemExit, match="2"):
        main(["report", str(run.path)])
    assert cause in capsys.readouterr().err
    assert not (run.path / "report.html").exists()
