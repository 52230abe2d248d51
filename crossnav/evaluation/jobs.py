"""A batch of an evaluation's episodes, as a job for any worker."""

import dataclasses
import os
import pickle
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from crossnav.errors import CrossnavError
from crossnav.evaluation.conditions import Condition, is_typed, names_file
from crossnav.evaluation.episodes import Measures, run_episodes
from crossnav.evaluation.rollout import takes_batches, unshielded
from crossnav.policies.labeller import Labeller
from crossnav.policies.loading import BUILT_IN, action_mode_of, is_built_in, load_policy
from crossnav.policies.views.wrappers import Wrapper
from crossnav.user_code import pickled_with_code
from crossnav.watchdog import watched

_OWN_MODULES = {home.partition(":")[0] for home in BUILT_IN.values()}

Done = tuple[list[Measures], np.ndarray]
"""A job's measures, and the seconds that single decisions took."""


class Job(NamedTuple):
    condition: int
    run: str
    seeds: Sequence[int]


class JobRunner:
    """Runs jobs, loading each policy once in each process. `references` get no shield.

    Args:
        teachers: By run, what its parity is measured against, if anything.
        wrappers: The sensor model of every run.
    """

    def __init__(
        self,
        runs: dict[str, Any],
        conditions: list[Condition],
        shield: bool,
        teachers: dict[str, Any],
        deterministic: bool,
        references: Collection[str] = (),
        wrappers: Sequence[Wrapper] = (),
    ) -> None:
        self._references, self._wrappers = references, wrappers
        self._runs, self._shield, self._deterministic = runs, shield, deterministic
        self._settings = [condition.settings for condition in conditions]
        self._loaded: dict[str, Any] = {}
        distinct = {id(one): one for one in teachers.values() if one is not None}
        labellers = {
            key: one if isinstance(one, Labeller) else Labeller(one) for key, one in distinct.items()
        }
        self._teachers = {run: labellers.get(id(one)) for run, one in teachers.items()}

    def policy(self, run: str) -> Any:
        if run not in self._loaded:
            self._loaded[run] = load_policy(self._runs[run])
        return self._loaded[run]

    def is_own(self, run: str) -> bool:
        """Whether a run is one of crossnav's own policies. No user's code is run to find out."""
        source = self._runs[run]
        if is_typed(source) and not names_file(source):
            return is_built_in(os.fspath(source))
        return type(unshielded(self.policy(run) if is_typed(source) else source)).__module__ in _OWN_MODULES

    def load(self, run: str) -> bool:
        """Load a run's policy, and say whether it drives several episodes at once."""
        with watched:
            action_mode_of(policy := self.policy(run))
        return takes_batches(policy, self._deterministic, self._wrappers)

    def drive(self, job: Job, policy: Any = None) -> Done:
        policy = self.policy(job.run) if policy is None else policy
        settings = dataclasses.replace(self._settings[job.condition], action_mode=action_mode_of(policy))
        if job.run in self._references:
            return run_episodes(policy, settings, job.seeds, wrappers=self._wrappers)
        teacher = self._teachers.get(job.run)
        return run_episodes(
            policy, settings, job.seeds, teacher, self._shield, self._deterministic, self._wrappers
        )

    def fail(self, job: Job, message: str) -> Done:
        """The job's episodes as errors, but for those that count for no policy."""

        def failing(_: Any) -> None:
            raise CrossnavError(message)

        return self.drive(job, load_policy(failing))

    def __getstate__(self) -> tuple[dict[str, Any], Path]:
        # A file's policy travels loaded, so that a cluster's nodes need no copy of the file.
        files = {run: self.policy(run) for run, source in self._runs.items() if names_file(source)}
        # Scenes travel without their terrains, which are large and quick to make again.
        scenes: Any = [one.scene for one in self._settings]
        bare = {scene: scene.bare() for scene in scenes}
        settings = [dataclasses.replace(one, scene=bare[one.scene]) for one in self._settings]
        return vars(self) | {
            "_loaded": files,
            "_settings": settings,
            "_runs": pickled_with_code(self._runs, self._runs.values()),
            "_wrappers": pickled_with_code(self._wrappers, self._wrappers),
        }, Path.cwd()

    def __setstate__(self, state: tuple[dict[str, Any], Path]) -> None:
        vars(self).update(state[0], **{name: pickle.loads(state[0][name]) for name in ("_runs", "_wrappers")})
        # Relative paths then mean to a worker what they meant to the user.
        with suppress(OSError):
            os.chdir(state[1])
