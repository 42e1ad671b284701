import threading
from functools import partial

import pytest

from archscout.training.lanes import side_by_side


@pytest.mark.parametrize("waiting", [0, 2])
def test_results_come_in_order_and_jobs_are_drawn_a_fixed_way_ahead(waiting):
    drawn = []
    jobs = (drawn.append(number) or partial(int, number) for number in range(9))
    seen = [(result, len(drawn)) for result in side_by_side(jobs, 2, waiting)]
    assert seen == [(number, min(9, number + 2 + waiting)) for number in range(9)]


def test_a_waiting_job_does_not_start_after_a_failure():
    started = []

    def slow():
        started.append(True)
        threading.Event().wait(0.3)

    with pytest.raises(ZeroDivisionError):
        list(side_by_side([lambda: 1 / 0, slow, slow, slow], 1, waiting=3))
    assert len(started) <= 1
