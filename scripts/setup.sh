#!/bin/sh
# Makes .venv and installs a requirements file into it, unless that is done already. PYTHON picks the interpreter.
set -eu
cd "$(dirname "$0")/.."
requirements=$1
python=${PYTHON:-python3}

if [ ! -x .venv/bin/pip ]; then
    if ! "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then
        echo "archscout needs Python 3.11 or later. Name one with PYTHON=/path/to/python." >&2
        exit 2
    fi
    "$python" -m venv .venv >&2
fi

wanted=$(cat pyproject.toml requirements*.txt | cksum)
if [ "$(cat ".venv/$requirements.installed" 2>/dev/null)" != "$wanted" ]; then
    echo "Installing $requirements into .venv. This takes a few minutes, once." >&2
    .venv/bin/python -m pip install --quiet --disable-pip-version-check --no-compile -r "$requirements" >&2
    # pip would compile on one core, and the packages' own tests too. Like pip, pass over a file that does not compile.
    .venv/bin/python -W ignore -m compileall -qq -j 0 -x 'site-packages/.*/tests/' .venv/lib || true
    # Every requirements file includes requirements.txt.
    echo "$wanted" | tee ".venv/$requirements.installed" >.venv/requirements.txt.installed
fi
