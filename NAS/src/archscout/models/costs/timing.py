"""How long ONNX Runtime takes for a model, or for a part of one, on a machine that may be busy."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import onnx
from numpy.typing import NDArray

from archscout.models.runtime import open_session

# The passes spread each model's calls over the whole measurement, so that a burst of other work spoils only some.
_PASSES, _SECONDS_PER_PASS = 4, 0.0005
_LEAST_MS = 1e-4  # A difference of two times may come out below nothing.


class Probe(NamedTuple):
    """Its time is that of `model`, less that of `baseline`, times `factor`. Both models take `inputs`."""

    model: onnx.ModelProto
    inputs: Mapping[str, NDArray[Any]]
    baseline: onnx.ModelProto | None = None
    factor: float = 1.0


def time_probes(probes: Sequence[Probe]) -> list[float]:
    """Milliseconds for each, from the fastest of many calls."""
    calls = [[_call(model, probe.inputs) for model in (probe.model, probe.baseline) if model] for probe in probes]
    fastest = {call: math.inf for own in calls for call in own}
    for _ in range(_PASSES):
        for call in fastest:
            fastest[call] = min(fastest[call], _fastest_seconds(call))
    return [
        max(1000 * probe.factor * (fastest[whole] - sum(fastest[call] for call in baseline)), _LEAST_MS)
        for probe, (whole, *baseline) in zip(probes, calls, strict=True)
    ]


def _call(model: onnx.ModelProto, inputs: Mapping[str, NDArray[Any]]) -> Callable[[], object]:
    return partial(open_session(model.SerializeToString(), keep_repeats=True).run, None, inputs)


def _fastest_seconds(call: Callable[[], object]) -> float:
    """The first call only fills the processor's caches."""
    call()
    seconds: list[float] = []
    while sum(seconds) < _SECONDS_PER_PASS:
        worked, started = time.thread_time(), time.perf_counter()
        call()
        elapsed, worked = time.perf_counter() - started, time.thread_time() - worked
        # Other work interrupts every long call. The thread's clock leaves that out, but a coarse one reads 0.
        seconds.append(min(elapsed, worked or elapsed))
    return min(seconds)
