"""Jobs that run side by side, with results that do not depend on which ends first."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Result = TypeVar("Result")


def side_by_side(jobs: Iterable[Callable[[], Result]], lanes: int, waiting: int = 0) -> Iterator[Result]:
    """Results in order. A job is drawn only after the result `lanes + waiting` places before it has been used.

    Jobs that are `waiting` keep a lane busy while a slower job before them holds up the results.
    """
    running: deque[Future[Result]] = deque()
    pool = ThreadPoolExecutor(lanes)
    try:
        for job in jobs:
            running.append(pool.submit(job))
            if len(running) == lanes + waiting:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
