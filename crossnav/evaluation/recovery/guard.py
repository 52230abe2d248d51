"""Jobs that survive a policy's crash or hang."""

from collections import Counter, defaultdict
from collections.abc import Iterable

import numpy as np

from crossnav.evaluation.jobs import Done, Job, JobRunner
from crossnav.watchdog import ProcessLost, Watchdog

POLICY_TIMEOUT = 60.0
"""Seconds that a policy may take to load, or over one decision."""
_LEAST_TIMEOUT = 2.0


class GuardedRunner:
    """Runs users' policies in a child process, where a crash or a hang costs only its episode.

    Args:
        timeout: Seconds to load, or for one decision; None runs every policy in this process.
    """

    def __init__(self, runner: JobRunner, runs: Iterable[str], timeout: float | None) -> None:
        self._runner, self._timeout, self._child = runner, timeout or 0.0, Watchdog(runner)
        self._guarded = {run for run in runs if timeout and not runner.is_own(run)}
        self._unloadable: dict[str, str] = {}
        self._hangs: Counter[str] = Counter()
        self._longest: dict[str, float] = defaultdict(float)

    def load(self, run: str, retry: bool = True) -> bool:
        """As `JobRunner.load`. A policy that crashes or hangs over it fails in every episode."""
        if run not in self._guarded:
            return self._runner.load(run)
        if run not in self._unloadable:
            try:
                return self._child.call("load", run, self._timeout)
            except ProcessLost as lost:
                if lost.was_killed and retry:
                    return self.load(run, retry=False)
                self._unloadable[run] = f"{lost} while loading"
        return True

    def __call__(self, job: Job, retry: bool = True) -> Done:
        if job.run not in self._guarded:
            return self._runner.drive(job)
        self.load(job.run)
        if job.run in self._unloadable:
            return self._runner.fail(job, self._unloadable[job.run])
        try:
            done = self._child.call("drive", job, self._limit(job.run))
            self._longest[job.run] = max(self._longest[job.run], self._child.longest)
            return done
        except ProcessLost as lost:
            self._hangs[job.run] += lost.hung
            if len(job.seeds) > 1:
                parts = [self(job._replace(seeds=[seed])) for seed in job.seeds]
                return [measures[0] for measures, _ in parts], np.concatenate([part for _, part in parts])
            # A kill may come from outside, as when memory runs short.
            return self(job, retry=False) if lost.was_killed and retry else self._runner.fail(job, str(lost))

    def close(self) -> None:
        self._child.close()

    def _limit(self, run: str) -> float:
        """Less after each hang, so that a policy that hangs often does not take hours to fail."""
        shortened = self._timeout * 0.25 ** self._hangs[run]
        return min(max(shortened, 3 * self._longest[run], _LEAST_TIMEOUT), self._timeout)
