import json

import archscout
from archscout.cli.main import main
from archscout.runs.front import keep_point
from archscout.spaces.pyramid import read_pyramid
from archscout.spaces.text import text_decisions
from small_runs import keyword_run


def test_a_text_is_priced_at_twenty_tokens(capsys):
    main(["show", "0 1", "--json"])
    shown = json.loads(capsys.readouterr().out)
    convolution, head = 20 * 3 * 32 * 32, 2 * 20 * 32 + 32 * 5
    assert (shown["tokens"], shown["multiply_adds"]) == (20, convolution + head)
    assert shown["latency_ms"] > 0
    main(["show", "0 1"])
    assert f"One text of 20 tokens takes {convolution + head:,} multiply-adds, and about " in capsys.readouterr().out


def test_a_point_of_the_front_is_shown_at_its_own_width_and_its_runs_sizes(tmp_path):
    run = keyword_run(tmp_path / "run", {"network": {"layers": 1, "width": 8}})
    point = keep_point(run, read_pyramid("0 1"), text_decisions(1, 5), width=32)
    shown = archscout.show(run.path / point["folder"])
    assert (shown["architecture_id"], shown["width"], shown["tokens"]) == (point["id"], 32, 6)
    assert shown["classes"] == len(run.start["labels"])
    assert shown["multiply_adds"] == 6 * 3 * 32 * 32 + 2 * 6 * 32 + 32 * shown["classes"]
