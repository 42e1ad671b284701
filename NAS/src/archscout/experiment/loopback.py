"""The environment that NNI's manager starts in. `archscout_nnictl.pth` applies it to every `nnictl` command."""

import json
import os
import sys
from collections.abc import MutableMapping
from pathlib import Path

from archscout.data.paths import expanded

PUBLIC = "ARCHSCOUT_NNI_PUBLIC"
LISTEN = "ARCHSCOUT_NNI_LISTEN"  # the one address at which remote machines may report in


def prepare_environment(environment: MutableMapping[str, str]) -> None:
    environment["ARCHSCOUT_UNDER_NNI"] = "1"  # for old_typeguard.py
    # Trials run the `python` that is on the PATH, which must be this one even if its environment is not activated.
    environment["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), environment.get("PATH", os.defpath)])
    # The tuner and the trials run in other folders.
    for name in "ARCHSCOUT_DATA", "ARCHSCOUT_CACHE":
        if environment.get(name):
            environment[name] = str(expanded(environment[name]).absolute())
    # By default glibc gives each of TensorFlow's many threads a heap of its own, which wastes 0.7 GB over a search.
    environment.setdefault("MALLOC_ARENA_MAX", "2")
    # The manager runs any command it is sent, has no password, and has no option for the address it listens on.
    option = f"--require {json.dumps(str(Path(__file__).with_name('manager.cjs')), ensure_ascii=False)}"
    if option not in environment.get("NODE_OPTIONS", ""):
        environment["NODE_OPTIONS"] = f"{environment.get('NODE_OPTIONS', '')} {option}".strip()
