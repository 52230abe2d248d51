"""Calls in a process of their own, so that a crash or a hang costs only the call."""

import ctypes
import multiprocessing.util
import os
import pickle
import signal
import sys
import tempfile
import threading
import time
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

import cloudpickle
import loky.backend
import numpy as np
from numba.core import event

TICK = 0.1
"""Hangs are timed in ticks of this many seconds, so that a suspended machine counts for nothing."""
_CALLS, _DEPTH, _COMPILING = range(3)
_KILL = getattr(signal, "SIGKILL", signal.SIGTERM)
_PR_SET_PDEATHSIG = 1


class _Pulse(event.Listener):
    """Counts that the watching process can read even while this one is stuck in C code."""

    counts: Any = [0, 0, 0]

    def __enter__(self) -> None:
        self.counts[_CALLS] += 1
        self.counts[_DEPTH] += 1

    def __exit__(self, *_: object) -> None:
        self.counts[_DEPTH] -= 1

    def on_start(self, _: object) -> None:
        self.counts[_COMPILING] += 1

    def on_end(self, _: object) -> None:
        self.counts[_COMPILING] -= 1


watched = _Pulse()
"""`with watched:` marks code that may hang. Only that is timed, less what numba spends compiling in it."""


class ProcessLost(Exception):
    """A call's process ended with `code`, or hung if that is None."""

    def __init__(self, code: int | None) -> None:
        self.hung, self.was_killed = code is None, code in (-_KILL, -signal.SIGTERM)
        if code is None:
            super().__init__("it hung")
        elif code < 0:
            super().__init__(f"its process crashed ({signal.strsignal(-code)})")
        else:
            super().__init__(f"its process exited with status {code}")


class Watchdog:
    """Calls the methods of `target` in a child process, which starts again after each loss.

    A target that can be neither forked safely nor pickled is called in this process, with a warning.

    Attributes:
        longest: The longest that watched code took in the last call, in seconds.
    """

    def __init__(self, target: Any) -> None:
        self._target, self._stays, self.longest = target, False, 0.0
        self._end: Any = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Watchdog, (self._target,)

    def call(self, method: str, argument: Any, limit: float) -> Any:
        """The method's result or its exception; ProcessLost if watched code takes over `limit` seconds."""
        if not (self._end or self._stays or self._fork() or self._spawn()):
            self._stays = True
            warnings.warn(
                "a policy cannot move to another process, so its crash would end this one.", stacklevel=2
            )
        if self._stays:
            return getattr(self._target, method)(argument)
        with suppress(OSError):  # A child that has died is found just below.
            self._pipe.send((method, argument))
        return self._answer(limit)

    def close(self) -> None:
        if self._end:
            self._end()
            self._end = None

    def _fork(self) -> bool:
        """A fork starts at once and keeps all state, but would lack any thread that the target needs."""
        if sys.platform != "linux" or not self._start(multiprocessing.get_context("fork"), self._target):
            return False
        # Counted afterwards, because BLAS ends its threads for a fork.
        idle = sum(
            isinstance(one, _ParentWatch) or "tqdm" in type(one).__module__ for one in threading.enumerate()
        )
        if len(list(Path("/proc/self/task").iterdir())) > 1 + idle:
            self.close()
        return bool(self._end)

    def _spawn(self) -> bool:
        try:
            packed = cloudpickle.dumps(self._target)
        except Exception:  # Pickling runs the target's own code.
            return False
        return self._start(loky.backend.get_context("loky"), packed)

    def _start(self, context: Any, target: Any) -> bool:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder, warnings.catch_warnings():
            warnings.simplefilter(
                "ignore", DeprecationWarning
            )  # Of forks with threads, which `_fork` undoes.
            self._counts = np.memmap(path := Path(folder, "pulse"), np.int64, "w+", shape=3)
            self._pipe, theirs = context.Pipe()
            self._process = context.Process(target=_serve, args=(theirs, path, os.getpid(), target))
            try:
                self._process.start()
                theirs.close()
                self._end = multiprocessing.util.Finalize(self, _kill, (self._process,), exitpriority=0)
                return self._answer(np.inf)
            except (ProcessLost, AssertionError):  # It does not unpickle, or a daemon may have no children.
                return False

    def _answer(self, limit: float) -> Any:
        calls, stalled, self.longest = -1, 0.0, 0.0
        while not self._pipe.poll(TICK) and self._process.is_alive():
            if calls != self._counts[_CALLS] or not self._counts[_DEPTH]:
                calls, stalled = self._counts[_CALLS], 0.0
            elif not self._counts[_COMPILING] and (stalled := stalled + TICK) >= limit:
                self.close()
                raise ProcessLost(None)
            self.longest = max(self.longest, stalled)
        try:
            answer = self._pipe.recv_bytes() if self._pipe.poll() else None
        except (EOFError, OSError):
            answer = None
        if answer is None:
            self._process.join(1)
            self.close()
            raise ProcessLost(self._process.exitcode)
        result, error = pickle.loads(answer)
        if error is not None:
            raise error
        return result


def _kill(process: Any) -> None:
    if process.is_alive():
        os.kill(process.pid, _KILL)
    process.join()


def _serve(pipe: Any, pulse: Path, parent: int, target: Any) -> None:
    if sys.platform == "linux":  # No thread could end a process that hangs while it holds the GIL.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, _KILL)
    else:
        end_with(parent)
    watched.counts = np.memmap(pulse, np.int64).data
    event.register("numba:compiler_lock", watched)
    with suppress(EOFError, OSError, KeyboardInterrupt):
        try:
            target = pickle.loads(target) if isinstance(target, bytes) else target
        except Exception:
            return
        answer: tuple[Any, BaseException | None] = True, None
        while True:
            pipe.send_bytes(cloudpickle.dumps(answer))
            method, argument = pipe.recv()
            try:
                answer = getattr(target, method)(argument), None
            except (Exception, KeyboardInterrupt) as error:
                answer = None, error
            for stream in filter(None, (sys.stdout, sys.stderr)):
                stream.flush()


class _ParentWatch(threading.Thread):
    """Ends this process once its parent has gone."""

    def __init__(self, parent: int) -> None:
        super().__init__(daemon=True)
        self._parent = parent

    def run(self) -> None:
        while os.getppid() == self._parent:
            time.sleep(2 * TICK)
        os._exit(1)


def end_with(parent: int) -> None:
    """Exit when the parent is killed, so that nothing holds on to memory or to a run's folder."""
    # A launcher may stand between the two, as on Windows.
    if os.getppid() == parent:
        _ParentWatch(parent).start()
