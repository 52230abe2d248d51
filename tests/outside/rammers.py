"""Policies that only the shield keeps from a collision."""

import math

import gymnasium as gym
import numpy as np

from tests.outside.bodies import pick
from tests.outside.drives import seen_from
from tests.outside.faults import stream

_HELD = (
    (1, 0, 0),
    (1, 0, 1),
    (1, 0, 0.3),
    (0, 0, 1),
    (-1, 0, 0),
    (-1, 0, 1),
    (0, 1, 0),
    (1, 1, 0),
    (1, 1, -1),
)


class Holder:
    """Always asks for one twist, in shares of the limits."""

    action_space = gym.spaces.Box(-1, 1, (3,), np.float32)

    def __init__(self, *twist):
        self.twist = np.array(twist, np.float32)

    def predict(self, observation, state=None, episode_start=None, deterministic=True):
        return self.twist, None


class Rammer(Holder):
    """Every 1 to 3 s, picks a full-speed twist or a solid to charge at, whether the lidar shows it or not."""

    def __init__(self, drive):
        super().__init__(0, 0, 0)
        self._rng, self._ends = stream(drive.seed, "rammer"), (drive.start[:2], drive.goal)
        inner = drive.solids[4:]
        self._targets = inner[inner["bottom"] < drive.body.height][["x", "y"]].tolist()
        self._until, self._target = 0.0, None

    def watch(self, now, pose):
        rng = self._rng
        if now >= self._until:
            self._until, self._target, side = now + rng.uniform(1, 3), None, pick(rng, -1, 1)
            self.twist = np.array(pick(rng, *_HELD), np.float32) * np.float32([1, side, side])
            if rng.random() < 0.6 and self._targets:
                self._target = pick(rng, *sorted(self._targets, key=lambda at: math.dist(at, pose[:2]))[:3])
        if self._target:
            x, y = seen_from(pose, self._target)
            bearing = math.atan2(y, x)
            self.twist = np.float32([abs(bearing) < 0.8, 0, min(max(2 * bearing, -1), 1)])
        # Near its goal the Navigator would slow down and stop.
        if math.dist(pose[:2], self._ends[1]) < 2:
            self._ends = self._ends[::-1]
        return self._ends[1]
