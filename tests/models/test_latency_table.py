import json
import random
from functools import partial

import pytest

from archscout.models.costs import table, timing
from archscout.models.costs.table import LatencyTable, latency_table
from archscout.models.costs.timing import Probe, time_probes
from archscout.models.costs.unit_probes import call_probe


@pytest.fixture(autouse=True)
def probes_are_their_own_times(monkeypatch):
    monkeypatch.setattr(table, "time_probes", list)


def taking(**times):
    return {name: partial(float, milliseconds) for name, milliseconds in times.items()}


def test_a_time_is_measured_once_for_all_processes(tmp_path):
    path = tmp_path / "new" / "table"
    first, second = LatencyTable(path), LatencyTable(path)
    assert first.milliseconds(taking(a=1)) == {"a": 1}
    assert second.milliseconds(taking(b=2) | {"a": pytest.fail}) == {"b": 2, "a": 1}
    assert first.milliseconds({"b": pytest.fail}) == {"b": 2}


def test_two_that_measure_at_once_agree(tmp_path):
    slow, quick = LatencyTable(tmp_path / "table"), LatencyTable(tmp_path / "table")

    def overtaken():
        quick.milliseconds(taking(a=1))
        return 2.0

    assert slow.milliseconds({"a": overtaken}) == LatencyTable(tmp_path / "table").milliseconds(taking(a=3)) == {"a": 1}


@pytest.mark.parametrize("damage", [b'{"b": 0.', b"\xff\x00\xfe", b"[1]", b'{"b": "1"}', b'{"b": NaN}', b'{"b": -1.0}'])
def test_only_what_is_damaged_is_measured_again(damage, tmp_path):
    (path := tmp_path / "table").write_bytes(json.dumps({"a": 1.0}).encode() + b"\n" + damage)
    for probes in taking(a=7, b=2), taking(a=8, b=9):
        assert LatencyTable(path).milliseconds(probes) == {"a": 1, "b": 2}


def test_a_table_that_cannot_be_written_lasts_for_the_process(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("ARCHSCOUT_CACHE", str(tmp_path / "file"))
    assert latency_table().milliseconds(taking(a=1)) == latency_table().milliseconds(taking(a=2)) == {"a": 1}


@pytest.mark.parametrize(("name", "other"), [("RUNTIME_VERSION", "0.1"), ("platform.node", lambda: "another")])
def test_another_runtime_or_machine_measures_for_itself(name, other, tmp_path, monkeypatch):
    monkeypatch.setenv("ARCHSCOUT_CACHE", str(tmp_path))
    latency_table().milliseconds(taking(a=1))
    monkeypatch.setattr(f"{table.__name__}.{name}", other)
    assert latency_table().milliseconds(taking(a=2)) == {"a": 2}


def test_measuring_leaves_seeded_numbers_alone(tmp_path):
    state = random.getstate()
    LatencyTable(tmp_path / "table").milliseconds({"a": random.random})
    assert random.getstate() == state


def test_a_probe_takes_its_fastest_pass_less_that_of_its_baseline(monkeypatch):
    model, inputs, *_ = call_probe()
    # Each pass times a model alone, a model and its baseline, and a model that seems faster than its baseline.
    spoilt, clean = [9, 9, 9, 9, 9], [0.001, 0.005, 0.002, 0.001, 0.002]
    seconds = iter(spoilt + clean + spoilt * (timing._PASSES - 2))
    monkeypatch.setattr(timing, "_fastest_seconds", lambda call: next(seconds))
    probes = [Probe(model, inputs), Probe(model, inputs, model, factor=2), Probe(model, inputs, model)]
    assert time_probes(probes) == pytest.approx([1, 6, 0.0001])
