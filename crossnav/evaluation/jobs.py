"""A batch of an evaluation's episodes, as a job for any worker."""

import dataclasses
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from crossnav.errors import CrossnavError
from crossnav.evaluation.conditions import Condition, names_file
from crossnav.evaluation.episodes import Measures, run_episodes
from crossnav.policies.loading import action_mode_of, load_policy
from crossnav.worlds.scenes import Scene


class Job(NamedTuple):
    condition: int
    run: str
    seeds: Sequence[int]


class JobRunner:
    """Runs jobs, loading each policy once in each process."""

    def __init__(
        self,
        runs: dict[str, Any],
        conditions: list[Condition],
        shield: bool,
        teacher: Any,
        deterministic: bool,
    ) -> None:
        self._runs, self._shield, self._deterministic = runs, shield, deterministic
        self._settings = [condition.settings for condition in conditions]
        self._loaded: dict[str, Any] = {}
        self._teacher = teacher if teacher is None or hasattr(teacher, "label") else load_policy(teacher)
        if (
            not (teacher is None or hasattr(self._teacher, "label"))
            and action_mode_of(self._teacher) == "twist"
        ):
            raise CrossnavError("teacher returns twists; for parity, give one that chooses primitives.")

    def policy(self, run: str) -> Any:
        if run not in self._loaded:
            self._loaded[run] = load_policy(self._runs[run])
        return self._loaded[run]

    def __call__(self, job: Job) -> tuple[list[Measures], np.ndarray]:
        policy = self.policy(job.run)
        settings = dataclasses.replace(self._settings[job.condition], action_mode=action_mode_of(policy))
        return run_episodes(policy, settings, job.seeds, self._teacher, self._shield, self._deterministic)

    def __getstate__(self) -> tuple[dict[str, Any], Path]:
        # A file's policy travels loaded, so that a cluster's nodes need no copy of the file.
        files = {run: self.policy(run) for run, source in self._runs.items() if names_file(source)}
        # Scenes travel without their terrains, which are large and quick to make again.
        scenes: Any = [one.scene for one in self._settings]
        bare = {scene: Scene(scene.name, scene.families, scene.worlds) for scene in scenes}
        settings = [dataclasses.replace(one, scene=bare[one.scene]) for one in self._settings]
        return vars(self) | {"_loaded": files, "_settings": settings}, Path.cwd()

    def __setstate__(self, state: tuple[dict[str, Any], Path]) -> None:
        vars(self).update(state[0])
        # Relative paths then mean to a worker what they meant to the user.
        with suppress(OSError):
            os.chdir(state[1])
