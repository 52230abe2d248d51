import os
import signal
import threading

import pytest

from crossnav import CrossnavError
from crossnav.evaluation import workers as module
from crossnav.evaluation.workers import open_workers


def test_small_jobs_stay_in_this_process():
    with open_workers() as workers:
        assert set(workers.map(lambda _: os.getpid(), range(50))) == {os.getpid()}


def test_long_jobs_move_to_processes(monkeypatch):
    monkeypatch.setattr(module, "START_SECONDS", 0)
    monkeypatch.setattr(module.loky, "cpu_count", lambda: 2)
    with open_workers() as workers:
        first, *later = workers.map(lambda _: os.getpid(), range(5))
    assert first == os.getpid() not in later


class OnlyHere:
    def __call__(self, job):
        return -job

    def __reduce__(self):
        return int, ("does not unpickle",)


def test_processes_keep_the_order_through_a_death_and_leave_what_cannot_travel(tmp_path):
    def square(job):
        if job == 7 and not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return job * job

    lock = threading.Lock()
    with open_workers(count=2) as workers:
        assert list(workers.map(square, range(30))) == [job * job for job in range(30)]
        assert list(workers.map(lambda job: job + lock.locked(), range(3))) == [0, 1, 2]
        assert list(workers.map(OnlyHere(), range(3))) == [0, -1, -2]
        with pytest.raises(ZeroDivisionError):
            list(workers.map(lambda job: 1 / job, [1, 0]))
    assert (tmp_path / "killed").exists()


@pytest.mark.parametrize("arguments", [{"count": 0}, {"ray_address": "no port"}])
def test_bad_arguments_are_refused(arguments):
    with pytest.raises(CrossnavError), open_workers(**arguments):
        pass
