"""Runs archscout commands, each in a process of its own under caps on memory and CPU time, and without TensorFlow.

The processes are forks of one that has done the imports, which would otherwise take most of the time.
"""

import gc
import json
import os
import resource
import subprocess
import sys
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

MEMORY_BYTES = 2 << 30
CPU_SECONDS = 20
_MODULES = "cli.main", "api", "serving", "runs.opening", "runs.showing", "models.file_prediction"
# Each thread reserves address space, so the cap would otherwise depend on the number of cores.
_THREAD_COUNTS = "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS", "MALLOC_ARENA_MAX"


@contextmanager
def capped_commands():
    """Gives `run(folder, *arguments)`, which gives the exit status and all that was printed."""
    one_thread = dict.fromkeys(_THREAD_COUNTS, "1")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, __file__], env=os.environ | one_thread, **pipes) as parent:

        def run(folder, *arguments, file_bytes=None):
            request = {"folder": str(folder), "arguments": list(map(str, arguments)), "file_bytes": file_bytes}
            print(json.dumps(request), file=parent.stdin, flush=True)
            return tuple(json.loads(parent.stdout.readline()))

        yield run


def _run(folder, arguments, file_bytes):
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))
    if file_bytes:  # A write beyond it fails, as it does on a full disk.
        resource.setrlimit(resource.RLIMIT_FSIZE, (file_bytes, file_bytes))
    os.chdir(folder)
    os.environ["ARCHSCOUT_CACHE"] = str(Path(folder, "cache"))
    try:
        import_module("archscout.cli.main").main(arguments)
    except SystemExit as end:  # Taking the interpreter apart would cost more than most commands.
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(end.code)


def _serve():
    sys.modules.update(dict.fromkeys(("tensorflow", "keras", "jax")))
    for module in _MODULES:
        import_module(f"archscout.{module}")
    gc.freeze()  # A collection in a fork would copy every page.
    for line in sys.stdin:
        reading, writing = os.pipe()
        if (child := os.fork()) == 0:
            os.dup2(writing, 1)
            os.dup2(writing, 2)
            return _run(**json.loads(line))
        os.close(writing)
        with os.fdopen(reading, errors="replace") as output:
            printed = output.read()
        print(json.dumps([os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), printed]), flush=True)


if __name__ == "__main__":
    _serve()
