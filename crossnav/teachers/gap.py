"""The simple rule that every planner should beat: steer for the free lane that ends nearest the goal."""

from typing import Any

import numpy as np

from crossnav.envs.spaces import action_space
from crossnav.perception.observation import Observation, ObservationArrays, like
from crossnav.perception.sectors import bearings
from crossnav.robot.body import Body

_HEADINGS = np.linspace(-np.pi, np.pi, 120, endpoint=False)
_SLACK = 0.05
"""A lane is this much wider than the body, on each side."""


def _steer(body: Body, ranges: np.ndarray, goal: complex) -> tuple[float, float, float]:
    """A normalized twist. It takes everything as standing still, and knows nothing of dynamics."""
    points = (ranges * np.exp(1j * bearings(len(ranges))))[ranges < min(body["max_range"], 4)]
    in_lanes = points * np.exp(-1j * _HEADINGS)[:, None]
    blocks = (in_lanes.real > 0) & (np.abs(in_lanes.imag) < body["half_width"] + _SLACK)
    free = np.where(blocks, in_lanes.real - body["front"], np.inf).min(axis=1, initial=4)
    ends = np.clip(free, 0, abs(goal)) * np.exp(1j * _HEADINGS)
    cramped = np.maximum(body["half_width"] + 0.3 - np.abs(in_lanes - 0.5).min(axis=1, initial=4), 0)
    short = np.maximum(min(abs(goal) - body["front"], 1.2) - free, 0)
    heading = _HEADINGS[np.argmin(np.abs(ends - goal) + 3 * cramped + 2 * short + 0.4 * np.abs(_HEADINGS))]
    ahead = free[len(free) // 2] - _SLACK
    speed = min(1, ahead / (0.7 * body["max_vx"])) * max(1 - abs(heading) / 0.9, 0)
    return max(speed, 0), 0, np.clip(3 * heading / body["max_yaw_rate"], -1, 1)


class Gap:
    """Turns towards the straight lane of the body's width whose free part ends nearest the goal.

    It shuns lanes that are short, that begin beside an obstacle, or that need much turning.
    """

    def __init__(self) -> None:
        self.action_space = action_space("twist")

    def predict(
        self,
        observation: Observation,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = True,
    ) -> tuple[Any, None]:
        rows = ObservationArrays.of(observation)
        goals = rows.goals[:, 0] * np.exp(1j * rows.goals[:, 1])
        return like(
            observation, np.array(list(map(_steer, rows.bodies, rows.ranges, goals)), np.float32)
        ), None
