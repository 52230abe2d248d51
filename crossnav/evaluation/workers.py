"""One `map` for this process, local processes and a Ray cluster."""

import itertools
import logging
import os
import pickle
import socket
import time
import uuid
import warnings
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from functools import partial
from queue import SimpleQueue
from typing import Any, TypeVar

import cloudpickle
import loky

from crossnav.errors import CrossnavError, missing_extra, require_integer
from crossnav.watchdog import end_with

Job = TypeVar("Job")
Result = TypeVar("Result")

START_SECONDS = 2.5
"""About how long a process takes to import crossnav and load its kernels."""
RETRIES = 3
_JOBS_AHEAD = 4
_NICENESS = 5
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
_unpacked: dict[str, Callable[[Any], Any]] = {}


@contextmanager
def open_workers(ray_address: str | None = None, count: int | None = None) -> Iterator["Workers"]:
    """Workers that last until the block ends.

    Args:
        ray_address: A running Ray cluster: "HOST:PORT", or "auto" for the one on this machine.
        count: How many local processes; 1 stays in this one. By default there is one a core, and they
            start only once the jobs prove long enough to pay for that.
    """
    count = count if count is None else require_integer("workers", count, 1, 4096)
    workers = Workers(count) if ray_address is None else RayWorkers(ray_address)
    try:
        yield workers
    finally:
        workers.close()


class _NotPortable(Exception):
    """A function does not unpickle in another process."""


def _portably(convert: Callable[[Any], Any], value: Any) -> Any:
    try:
        return convert(value)
    except Exception as error:
        raise _NotPortable(repr(error)) from error


def _run(token: str, packed: bytes, job: Any) -> Any:
    """Run a job in a worker. The function is unpacked once, so what it caches serves its later jobs."""
    if token not in _unpacked:
        _unpacked.clear()
        _unpacked[token] = _portably(pickle.loads, packed)
    return _unpacked[token](job)


def give_way_to(parent: int) -> None:
    """In a local worker, take only the processor time that its parent leaves. Elsewhere, do nothing."""
    if os.name == "posix" and os.getppid() == parent:
        os.setpriority(os.PRIO_PROCESS, 0, min(os.getpriority(os.PRIO_PROCESS, parent) + _NICENESS, 19))


class Workers:
    """Local processes.

    Attributes:
        count: How many jobs can run at once.
    """

    _LEAST_AHEAD = 0

    def __init__(self, count: int | None = None) -> None:
        self.count, self._eager = count or loky.cpu_count(), count is not None
        self._pool: Any = None
        self._spent, self._done = 0.0, 0

    def map(self, function: Callable[[Job], Result], jobs: Iterable[Job]) -> Iterator[Result]:
        """`function` of each job, in order.

        A job whose worker dies is run again. A function that cannot be pickled runs in this process.
        """
        early, turn = {}, 0
        for index, result in self.as_completed(function, jobs):
            early[index] = result
            while turn in early:
                yield early.pop(turn)
                turn += 1

    def as_completed(
        self, function: Callable[[Job], Result], jobs: Iterable[Job]
    ) -> Iterator[tuple[int, Result]]:
        """As `map`, but each job's index and result as soon as it is in."""
        waiting = OrderedDict(enumerate(jobs))
        while waiting and not self._pays_to_spread(len(waiting)):
            (index, job), began = waiting.popitem(last=False), time.perf_counter()
            result = function(job)
            self._spent, self._done = self._spent + time.perf_counter() - began, self._done + 1
            yield index, result
        try:
            if waiting:
                yield from self._spread(_portably(cloudpickle.dumps, function), waiting)
        except _NotPortable as error:
            # Staying costs only time, which matters to those who asked for a cluster.
            if isinstance(self, RayWorkers):
                warnings.warn(f"the job cannot be sent to Ray ({error}), so it runs here.", stacklevel=2)
            yield from ((index, function(job)) for index, job in waiting.items())

    def close(self) -> None:
        if self._pool is not None:
            self._pool.shutdown(kill_workers=True)
            self._pool = None

    def _pays_to_spread(self, jobs: int) -> bool:
        if self.count == 1 or jobs == 1:
            return False
        if self._eager or self._pool is not None:
            return True
        # The time spent so far includes this process's own start.
        left = (self._spent - START_SECONDS / 2) / max(self._done, 1) * jobs
        return left * (1 - 1 / min(self.count, jobs)) > START_SECONDS

    def _spread(self, packed: bytes, waiting: dict[int, Any]) -> Iterator[tuple[int, Any]]:
        """Yield the results of `waiting`, taking a job off it only once its result is in."""
        token, deaths = uuid.uuid4().hex, 0
        while waiting:
            finished: SimpleQueue[tuple[int, Future]] = SimpleQueue()
            submit, unsent = self._submitter(token, packed), iter(list(waiting))
            free = max(_JOBS_AHEAD * self.count, self._LEAST_AHEAD)
            try:
                while waiting:
                    for index in itertools.islice(unsent, free):
                        submit(waiting[index]).add_done_callback(partial(_announce, finished, index))
                    (index, future), free = finished.get(), 1
                    result, deaths = self._result(future), 0
                    del waiting[index]
                    yield index, result
            except loky.BrokenProcessPool as error:
                self.close()
                if (deaths := deaths + 1) > RETRIES:
                    raise CrossnavError("worker processes keep dying; use one worker to see why.") from error

    def _submitter(self, token: str, packed: bytes) -> Callable[[Any], Future]:
        self._pool = self._pool or loky.ProcessPoolExecutor(
            self.count, env=_ONE_THREAD, initializer=end_with, initargs=(os.getpid(),)
        )
        return partial(self._pool.submit, _run, token, packed)

    def _result(self, future: Future) -> Any:
        return future.result()


class RayWorkers(Workers):
    """Every CPU of a Ray cluster."""

    _LEAST_AHEAD = 10_000
    """So many jobs are sent at once, so that an autoscaler sees the demand."""

    def __init__(self, address: str) -> None:
        os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
        try:
            import ray
        except ImportError as error:
            raise missing_extra("a Ray address needs Ray", "ray") from error
        self._ray, self._owns_connection = ray, not ray.is_initialized()
        if self._owns_connection:
            try:
                _knock(address)
                ray.init(address, logging_level=logging.ERROR)
            except (OSError, ValueError) as error:
                raise CrossnavError(
                    f"no Ray cluster answers at '{address}'; run `ray start --head`, and give its HOST:PORT."
                ) from error
        super().__init__(max(int(ray.cluster_resources().get("CPU", 1)), 1))
        self._task = ray.remote(max_retries=RETRIES)(_run)

    def close(self) -> None:
        if self._owns_connection:
            self._ray.shutdown()

    def _pays_to_spread(self, jobs: int) -> bool:
        return True

    def _submitter(self, token: str, packed: bytes) -> Callable[[Any], Future]:
        shared = self._ray.put(packed)
        return lambda job: self._task.remote(token, shared, job).future()

    def _result(self, future: Future) -> Any:
        try:
            return future.result()
        except self._ray.exceptions.RayTaskError as error:
            raise error.cause from error
        except self._ray.exceptions.RayError as error:
            raise CrossnavError(f"Ray lost a job ({type(error).__name__}); check its nodes.") from error


def _announce(finished: SimpleQueue, index: int, future: Future) -> None:
    finished.put((index, future))


def _knock(address: str) -> None:
    """Fail at once where `ray.init` would retry for minutes."""
    if address != "auto":
        host, _, port = address.split("://")[-1].rpartition(":")
        if not (host and port.isdecimal() and int(port) < 1 << 16):
            raise ValueError(address)
        socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
