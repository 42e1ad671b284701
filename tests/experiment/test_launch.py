"""Our own command under NNI, through the entry point of run_search_arc_multi_path.sh."""

import json
import signal
import socket

import pytest

from archscout.experiment.launch import choose_port


def test_a_search_on_texts_outlives_a_killed_worker_delivers_a_model_and_leaves_no_process(lab):
    later_stages = {"retrain": {"shortlist": 1, "random": 0, "passes": 1, "joint": 1}}
    later_stages["grid"] = {"rate": 0.01, "dropout": 1}
    flags = "--num_epochs=2", "--child_out_filters", "4", "--child_num_layers=1", "--json"
    search = lab.launch(*flags, time=None, until="test", **later_stages)
    lab.wait_until(lambda: lab.processes("experiment.worker"))[0].kill()
    out, err = search.communicate(timeout=300)
    assert search.returncode == 0, err
    assert f"http://127.0.0.1:{lab.port}" in err
    assert "Round 2" in err
    result = json.loads(out)
    assert (result["evaluated"], result["ended_by"]) == (2 * 8, "rounds")  # One layer allows only 8 architectures.
    assert result["test_accuracy"] > 2 / 6
    assert lab.processes() == []


def test_a_failure_in_training_exits_1_with_its_cause(lab):
    search = lab.launch(
        "--child_lr_max=1e30", "--child_optim_algo=momentum", images=True, network={"layers": 1, "width": 8}
    )
    out, err = search.communicate(timeout=300)
    assert (search.returncode, out) == (1, "")
    assert "Training diverged" in err
    assert "Training diverged" in (lab.run / "report.html").read_text()
    assert "Traceback" not in err
    assert lab.processes() == []


def test_no_process_outlives_ctrl_c_and_the_port_is_free_again(lab):
    """test_workers.py kills a launcher outright."""
    search = lab.launch()
    lab.wait_until(lambda: lab.processes("experiment.worker"))
    search.send_signal(signal.SIGINT)
    err = search.communicate(timeout=60)[1]
    assert search.returncode == 130
    assert "archscout resume" in err
    assert "unfinished" in (lab.run / "report.html").read_text()
    assert lab.processes() == []
    assert choose_port(lab.port) == lab.port


@pytest.mark.parametrize("flag", ["--no_such_flag=1", "--pool_step=4"])
def test_an_unknown_flag_exits_2_by_name(lab, flag):
    search = lab.launch(flag)
    assert flag.partition("=")[0] in search.communicate(timeout=60)[1]
    assert search.returncode == 2


def test_a_port_in_use_is_named(lab):
    with socket.create_server(("127.0.0.1", lab.port)):
        search = lab.launch()
        assert f"Port {lab.port} is in use" in search.communicate(timeout=60)[1]
    assert search.returncode == 2
    assert not lab.run.exists()
