import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest
import yaml

from archscout.experiment.mailbox import Mailbox
from archscout.experiment.manager import Manager
from archscout.experiment.processes import is_alive

ROOT, BIN = Path(__file__).parents[2], Path(sys.executable).parent
SMALL = {"network": {"layers": 3, "width": 8}, "round": {"steps": 20, "candidates": 20}}
# Where either would do, a test searches on images, which have next to nothing to compile.
IMAGES = {"data": "demo-images", "space": "macro"}
# Half of an experiment's cost is the imports of its many processes, which make many objects and little garbage.
QUICK_IMPORTS = "import gc; gc.set_threshold(100_000)"


class Lab:
    """A home folder and a port of its own, so that a test meets no other NNI experiment."""

    def __init__(self, folder):
        self.folder, self.run = folder, folder / "my run"
        with socket.create_server(("127.0.0.1", 0)) as server:
            self.port = server.getsockname()[1]
        self.manager = Manager(self.port)

    def write_config(self, source="config.yml", small=SMALL, top=None, images=False, **settings):
        config = yaml.safe_load((ROOT / source).read_text()) | (top or {})
        config["tuner"]["classArgs"] |= {
            **small,
            **(IMAGES if images else {}),
            "until": "search",
            "out": self.run.name,
            **settings,
        }
        (self.folder / "config.yml").write_text(yaml.safe_dump(config))

    def nnictl(self, *arguments):
        subprocess.run([BIN / "nnictl", *map(str, arguments)], check=True, timeout=120)

    def create(self, **options):
        self.write_config(**options)
        self.nnictl("create", "--config", self.folder / "config.yml", "--port", self.port)

    def create_example(self, name, **changes):
        """From a copy of examples/, with `changes` to the config."""
        path = shutil.copytree(ROOT / "examples", self.folder / "examples") / name
        path.write_text(yaml.safe_dump(yaml.safe_load(path.read_text()) | changes))
        self.nnictl("create", "--config", path, "--port", self.port)

    def launch(self, *arguments, **settings):
        self.write_config(**settings)
        command = [sys.executable, "-m", "archscout.cli.original", "--config=config.yml", f"--port={self.port}"]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        # A shell's background job ignores Ctrl-C, and so would its children. `preexec_fn` can deadlock among threads.
        return subprocess.Popen(["env", "--default-signal=INT", *command, *arguments], cwd=self.folder, **pipes)

    @property
    def mailbox(self):
        return Mailbox.of_experiment(Path(self.manager.get("experiment")["logDir"]))

    @contextmanager
    def worker_paused(self, once):
        """From when that condition holds, so that a short training cannot end before the test has had its turn."""
        worker = self.wait_until(lambda: self.processes("experiment.worker"))[0]
        self.wait_until(lambda: once() or not is_alive(worker))
        assert is_alive(worker), self.mailbox.log_of("worker").read_text()
        worker.suspend()
        yield
        with suppress(psutil.NoSuchProcess):
            worker.resume()

    def kill_all(self):
        """As when the power fails: none of them sees another die."""
        managers = self.processes("--experiment-id")
        while processes := self.processes():
            for stop in psutil.Process.suspend, psutil.Process.kill:
                for process in processes:
                    with suppress(psutil.NoSuchProcess):
                        stop(process)
        psutil.wait_procs(managers, timeout=30)  # nnictl takes one that has yet to be reaped for a running experiment.

    def wait_until(self, condition, seconds=240):
        give_up_at = time.monotonic() + seconds
        while not (found := condition()):
            assert time.monotonic() < give_up_at, "waited in vain"
            time.sleep(0.2)
        return found

    def wait_for_end(self):
        self.wait_until(lambda: self.manager.get("check-status")["status"] in ("DONE", "ERROR"))
        return self.manager.get("check-status")

    def processes(self, holding=""):
        """Those that this test started, known by the home folder they inherited."""
        every = psutil.process_iter(["environ", "cmdline"])
        ours = (p for p in every if (p.info["environ"] or {}).get("HOME") == str(self.folder) and is_alive(p))
        return [process for process in ours if holding in " ".join(process.info["cmdline"] or [])]


@contextmanager
def lab_in(folder):
    pytest.importorskip("nni", reason="NNI exists for x86-64 only")
    (folder := folder / """Zoë's "дом" 家""").mkdir()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", str(folder))
        (start_up := folder / "start_up").mkdir()
        (start_up / "sitecustomize.py").write_text(QUICK_IMPORTS)
        patch.setenv("PYTHONPATH", str(start_up), prepend=os.pathsep)
        lab = Lab(folder)
        yield lab
        lab.kill_all()


@pytest.fixture
def lab(tmp_path):
    with lab_in(tmp_path) as lab:
        yield lab


@pytest.fixture(scope="module")
def shared_lab(tmp_path_factory):
    """For an experiment that all the tests of a file look at."""
    with lab_in(tmp_path_factory.mktemp("lab")) as lab:
        yield lab
