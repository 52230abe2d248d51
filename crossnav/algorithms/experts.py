"""Any policy as a source of labels."""

from typing import Any

import numpy as np

from crossnav.envs.truth import is_privileged
from crossnav.errors import CrossnavError
from crossnav.perception.observation import Observation, ObservationArrays
from crossnav.policies.adapters import take_rows
from crossnav.policies.loading import action_mode_of, load_policy, policy_name
from crossnav.robot.primitives import PRIMITIVES
from crossnav.teachers.expert import Labels
from crossnav.teachers.targets import discrepancies, distinct_primitives
from crossnav.user_code import describe_error

_TIE_BREAK = 1e-6
"""Among primitives that trace the same poses, k* is the one whose twist is nearest to the command."""


def labels_from_commands(observations: Observation, commands: np.ndarray) -> Labels:
    """D and k* for normalized twists, (n, 3)."""
    rows, commands = ObservationArrays.of(observations), np.clip(commands, -1, 1).astype(np.float32)
    discrepancy = discrepancies(rows.bodies, rows.twists, commands)
    order = discrepancy + _TIE_BREAK * np.square(PRIMITIVES - commands[:, None]).sum(2, dtype=float)
    return Labels(np.where(distinct_primitives(rows.bodies), order, np.inf).argmin(1), discrepancy)


class Labeller:
    """Labels the steps of episodes with whatever `load_policy` takes.

    Attributes:
        needs_every_step: False for an `Expert`, which has no memory. Other policies may have one.
        batched: Whether it can follow several episodes at once.
        symmetric: Whether it says that its choice in a mirror is the mirror image of its choice.
    """

    def __init__(self, teacher: Any) -> None:
        self._teacher = teacher
        self._policy: Any = load_policy(teacher)
        self._name, source = policy_name(teacher), getattr(self._policy, "source", self._policy)
        self._expert: Any = source if callable(getattr(source, "label", None)) else None
        self.privileged, self.symmetric = is_privileged(source), getattr(source, "symmetric", False) is True
        self.needs_every_step = self._expert is None
        self.batched = not self.needs_every_step or getattr(self._policy, "batched", True)
        # Found before any episode, since it may take a trial call.
        self._gives_primitives = self.needs_every_step and action_mode_of(self._policy) == "primitive"
        self._state: Any = None
        self._episodes = np.empty(0, int)

    def __reduce__(self) -> tuple[Any, ...]:
        return Labeller, (self._teacher,)

    def begin(self, seed: int) -> None:
        """Before new episodes."""
        self._state, self._episodes = None, np.empty(0, int)
        if hasattr(self._policy, "reset"):
            self._policy.reset(seed)

    def label(self, observations: Observation, episodes: np.ndarray | None = None) -> Labels:
        """`episodes` are the rows' indices, in rising order. Without them, each row begins an episode."""
        if episodes is None:
            self._state, self._episodes = None, np.empty(0, int)
            episodes = np.arange(len(observations["goal"]))
        try:
            if self._expert is not None:
                return self._expert.label(observations)
            state = take_rows(self._state, np.searchsorted(self._episodes, episodes))
            starts = np.full(len(episodes), not len(self._episodes))
            # A copy, since a policy may write on what it is given.
            given = {key: value.copy() for key, value in observations.items()}
            actions, self._state = self._policy.predict(given, state, starts, deterministic=True)
        except Exception as error:
            raise CrossnavError(f"teacher '{self._name}' failed: {describe_error(error)}") from error
        self._episodes = episodes
        commands = PRIMITIVES[actions] if self._gives_primitives else actions
        return labels_from_commands(observations, commands)
