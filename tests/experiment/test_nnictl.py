"""The bundle under a bare `nnictl`: real data, stops and failures."""

import socket

import pytest

from archscout.runs.record.folder import Run


def test_the_sst_config_runs_to_succeeded_trials(lab, real_data):
    lab.create(source="NAS/config.yml", small={"round": {"steps": 20, "candidates": 5}}, rounds=2)
    assert lab.wait_for_end()["status"] == "DONE"
    assert [trial["status"] for trial in lab.manager.get("trial-jobs")] == ["SUCCEEDED"] * 2
    assert len(lab.manager.get("metric-data?type=PERIODICAL")) == 2 * 10
    assert len((lab.run / "architecture.txt").read_text().splitlines()) == 24
    assert "glove.840B" in " ".join(Run(lab.run).start["notes"])


def test_a_stop_during_a_download_leaves_no_process(lab, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as server:
        monkeypatch.setenv("ARCHSCOUT_MIRROR", f"http://127.0.0.1:{server.getsockname()[1]}")
        lab.create(source="NAS/config.yml")
        server.settimeout(60)
        with server.accept()[0] as download:
            download.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 999999\r\n\r\nand then nothing")
            lab.nnictl("stop", lab.manager.get("experiment")["id"])
            lab.wait_until(lambda: not lab.processes(), seconds=10)
    # Left alone, the download would have timed out, and that would be in the log.
    assert "Could not download" not in (lab.folder / "nni-experiments/_latest/log/dispatcher.log").read_text()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"source": "NAS/config.yml"}, ["no-mirror/trainDevTestTrees_PTB.zip", "put it at", "cache/sst/"]),
        ({"netwrok": {}}, ["no setting 'netwrok'"]),
        ({"top": {"trialCommand": "echo out of luck >&2; false"}}, ["3 trials in a row failed", "out of luck"]),
        ({"top": {"assessor": {"name": "Medianstop"}}}, ["evaluator: stand-alone", "remove the assessor"]),
    ],
    ids=["download", "setting", "trials", "assessor"],
)
def test_a_failure_ends_the_experiment_with_its_cause(lab, options, words):
    lab.create(**options)
    state = lab.wait_for_end()
    assert state["status"] == "ERROR"
    assert [word for word in words if word not in state["errors"][0]] == []
