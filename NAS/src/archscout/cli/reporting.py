"""The `report` command."""

import json
from pathlib import Path

import archscout
from archscout.cli.options import AsJson


def report(run: Path, /, *, as_json: AsJson = False) -> None:
    """Write the run's report.html anew, from what the run has found so far.

    Parameters
    ----------
    run
        The run folder. The run may be finished, stopped, failed or still going.
    """
    path = str(archscout.report(run))
    print(json.dumps({"report": path}) if as_json else path)
