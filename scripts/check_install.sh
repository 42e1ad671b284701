#!/bin/sh
# Installs the last commit outside the checkout, and searches and predicts with it. It takes about five minutes.
# Usage: check_install.sh wheel|git [PYTHON]
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"
"${2:-python3}" -m venv venv

source="git+file://$root"
if [ "$1" = wheel ]; then
    venv/bin/pip wheel --quiet --no-deps "$source"
    source=$(ls archscout-*.whl)
fi
venv/bin/pip install --quiet "$source"

venv/bin/archscout search demo --nni --time 2m --out run
test -s run/report.html
echo "Open a file and return a stream." | venv/bin/archscout predict run --json
