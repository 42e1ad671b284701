import gc
import os
from pathlib import Path

import pytest
from hypothesis import settings
from threadpoolctl import threadpool_limits

# Test processes fill the cores, where the libraries' own threads would only spin.
os.environ.setdefault("TF_NUM_INTRAOP_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
threadpool_limits(1, "blas")

# Test networks are tiny, so optimising their machine code takes far longer than it saves. Benchmarks run it optimised.
os.environ.setdefault("XLA_FLAGS", "--xla_backend_optimization_level=0")
gc.set_threshold(50_000)  # Tracing makes many objects, and little garbage.

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")

REAL_DATA = Path(os.environ.get("ARCHSCOUT_DATA") or Path(__file__).parents[2] / "shared" / "data").resolve()


@pytest.fixture(autouse=True, scope="session")
def own_folders(tmp_path_factory):
    """No test or fixture sees the user's data or cache unless it asks to. Each test process has its own cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("ARCHSCOUT_DATA", raising=False)
        patch.setenv("ARCHSCOUT_CACHE", str(tmp_path_factory.getbasetemp() / "cache"))
        # An address without a scheme fails before any connection, so no test can reach the real servers.
        patch.setenv("ARCHSCOUT_MIRROR", "no-mirror")
        yield


@pytest.fixture
def real_data(own_folders, monkeypatch):
    if not (REAL_DATA / "sst").is_dir():
        pytest.skip("needs SST and GloVe: set ARCHSCOUT_DATA to a folder that holds them")
    monkeypatch.setenv("ARCHSCOUT_DATA", str(REAL_DATA))
    return REAL_DATA
