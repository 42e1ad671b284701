"""NNI for a process that only passes on plain numbers, and so can do without pandas and NNI's mutables.

`import nni` would load those, and SciPy with them. That takes a second of a worker's core, for every trial.
"""

import sys
from types import ModuleType


def import_nni() -> ModuleType:
    sys.modules["pandas"] = None  # type: ignore[assignment]  # json_tricks then takes it for not installed.
    sys.modules["nni.mutable.shortcut"] = ModuleType("nni.mutable.shortcut")
    import nni

    return nni
