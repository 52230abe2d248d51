"""An observation's velocities beside the true ones."""

import numpy as np

from tests.outside.drives import run

_NEAR = 5.0


def compare(observation, pose, centres, velocities, radius):
    """For the sectors that end within 5 m: (n, 2) estimates and truths, which are NaN where unclear."""
    ranges, (cos, sin) = observation["ranges"], (np.cos(pose[2]), np.sin(pose[2]))
    bearings = pose[2] + np.linspace(-np.pi, np.pi, len(ranges), endpoint=False)
    points = pose[:2] + ranges[:, None] * np.c_[np.cos(bearings), np.sin(bearings)]
    estimates, truths = observation["velocities"] @ [[cos, sin], [-sin, cos]], np.zeros_like(points)
    if len(centres):
        gaps = np.linalg.norm(points[:, None] - centres, axis=2) - radius
        truths[gaps.min(1) < 0.5] = np.nan
        is_on = gaps.min(1) < 0.1
        truths[is_on] = velocities[gaps.argmin(1)][is_on]
    return estimates[ranges < _NEAR], truths[ranges < _NEAR]


class Witness:
    """Drives by a policy, and collects each step's estimates and truths from `settled` seconds on."""

    def __init__(self, drive, policy, settled=0.6):
        self.action_space, self._drive, self._policy, self._settled = (
            policy.action_space,
            drive,
            policy,
            settled,
        )
        self._pairs = [(np.empty((0, 2)),) * 2]

    def watch(self, now, pose):
        self._now, self._pose = now, np.array(pose)
        return self._drive.goal

    def predict(self, observation, state=None, episode_start=None, deterministic=True):
        if getattr(self, "_now", -1) >= self._settled:
            walkers = self._drive.walkers
            truth = (*walkers.at(self._now), walkers.radius) if walkers else ((), (), 0)
            self._pairs.append(compare(observation, self._pose, *truth))
        return self._policy.predict(observation)

    def pairs(self):
        run(self._drive, self)
        return tuple(map(np.concatenate, zip(*self._pairs, strict=True)))


def scores(estimates, truths):
    """On what moves, the median and 90% error and the share missed; and the share of all else that moves."""
    speeds, has_speed = np.hypot(*truths.T), estimates.any(1)
    errors = np.hypot(*(estimates - truths)[speeds > 0.3].T)
    moving = (
        (*np.percentile(errors, (50, 90)), 1 - has_speed[speeds > 0.3].mean())
        if len(errors)
        else (np.nan,) * 3
    )
    return *moving, has_speed[speeds == 0].mean() if (speeds == 0).any() else np.nan
