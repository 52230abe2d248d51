"""The protocol of anything that labels observations for distillation."""

import math
from typing import Any, NamedTuple, Protocol

import numpy as np

from crossnav.envs.spaces import Observation
from crossnav.errors import CrossnavError
from crossnav.kernels.jit import Precompiled, kernel
from crossnav.robot.body import FIELDS, as_bodies
from crossnav.robot.primitives import COUNT


class Labels(NamedTuple):
    """An expert's verdict on n observations.

    Attributes:
        best: (n,) k*.
        discrepancy: (n, K) D.
        regret: (n, K) how much more the best plan behind each primitive costs, up to REGRET_WINDOW;
            None from an expert that has no costs.
    """

    best: np.ndarray
    discrepancy: np.ndarray
    regret: np.ndarray | None = None


REGRET_WINDOW = 0.3
_FOREIGN = (
    "observation is not one of the environment's; give ranges, a finite goal (2) and twist (3), "
    f"previous (under {COUNT}) and descriptor ({len(FIELDS)})."
)


class Expert(Protocol):
    def label(self, observations: Observation) -> Labels:
        """Label a batch of observations."""


class Rows(NamedTuple):
    """Observations as kernels take them: contiguous, with a leading axis, and with BODY records."""

    ranges: np.ndarray
    goals: np.ndarray
    twists: np.ndarray
    previous: np.ndarray
    bodies: np.ndarray


@kernel
def _is_sound(rows: Rows) -> bool:
    for row in range(len(rows.bodies)):
        goal, twist, body = rows.goals[row], rows.twists[row], rows.bodies[row]
        if not (
            math.isfinite(goal[0] + goal[1] + twist[0] + twist[1] + twist[2])
            and 0 <= rows.previous[row] < COUNT
        ):
            return False
        if not (body.max_vx > 0 and body.max_yaw_rate > 0 and body.max_ax > 0 and body.max_yaw_accel > 0):
            return False
    return rows.ranges.shape[1] > 0


_check = Precompiled(_is_sound)


def as_rows(observation: Observation) -> Rows:
    """One observation or a batch, checked so that kernels can trust it. A NaN range reads as no return."""
    try:
        goals = np.ascontiguousarray(observation["goal"], np.float32).reshape(-1, 2)
        count = len(goals)
        rows = Rows(
            np.ascontiguousarray(observation["ranges"], np.float32).reshape(count, -1),
            goals,
            np.ascontiguousarray(observation["twist"], np.float32).reshape(count, 3),
            np.ascontiguousarray(observation["previous"], np.int64).reshape(count),
            as_bodies(observation["descriptor"]).reshape(count),
        )
    except (KeyError, TypeError, ValueError, IndexError) as error:
        raise CrossnavError(_FOREIGN) from error
    if not _check(rows):
        raise CrossnavError(_FOREIGN)
    return rows


def like(observation: Observation, actions: np.ndarray) -> Any:
    """`actions` without their leading axis if `observation` has none, as SB3's `predict` returns them."""
    return actions if np.ndim(observation["goal"]) > 1 else actions[0]
