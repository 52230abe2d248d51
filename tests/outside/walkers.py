"""Walkers who follow fixed tracks and never yield: recorded, read from key frames, or generated."""

import json
import math
from dataclasses import dataclass

import numpy as np
from numba import njit
from scipy.interpolate import CubicHermiteSpline

from tests.outside.base import TICK
from tests.outside.world import SOLID, WALL_HEIGHT, Envelope

SAMPLE = 0.02
DRIVING_SPEED = 0.1
"""A body whose point of contact moves towards the other faster than this drove into it."""
_LEG, _HIPS, _STEP = 0.06, 0.09, 0.65


@dataclass(frozen=True)
class Walkers:
    """`tracks` is (times, people, 2), SAMPLE seconds apart, and NaN while one is absent.

    With `legs`, a lidar sees two swinging legs of each. Contacts are with the whole disc all the same.
    One who would appear within `entry_gap` of the robot is left out until that far from it.
    """

    tracks: np.ndarray
    radius: float
    legs: bool = False
    entry_gap: float = 0.0

    def at(self, time):
        """The centres and velocities of those who are present."""
        index = min(round(time / SAMPLE), len(self.tracks) - 2)
        centres, later = self.tracks[index : index + 2]
        present = np.isfinite(centres[:, 0] + later[:, 0])
        return centres[present], (later - centres)[present] / SAMPLE

    def admit(self, time, period, place):
        """Apply `entry_gap` to the coming period. It changes `tracks`."""
        first = round(time / SAMPLE)
        for index in range(first + 1, first + math.ceil(period / SAMPLE) + 2 if self.entry_gap else 0):
            is_near = np.hypot(*(self.tracks[index] - place).T) < self.entry_gap
            self.tracks[index, is_near & np.isnan(self.tracks[index - 1, :, 0])] = np.nan

    def solids(self, time):
        centres, velocities = self.at(time)
        if self.legs:
            speeds = np.hypot(*velocities.T)[:, None]
            ahead = np.where(speeds > 0.05, velocities / (speeds + 1e-9), (1.0, 0.0))
            swing = np.minimum(speeds, 1) * _STEP / 3 * math.sin(math.pi * time / 0.55)
            offsets = ahead * swing + ahead[:, ::-1] * (-_HIPS, _HIPS)
            centres = np.concatenate([centres + offsets, centres - offsets])
        rows = np.zeros(len(centres), SOLID)
        rows["x"], rows["y"], rows["cos"], rows["top"] = *centres.T, 1, WALL_HEIGHT
        rows["radius"] = _LEG if self.legs else self.radius
        return rows

    def meet(self, track, shape, first, last):
        """Between two ticks of a base: "" or "drove into" or "was struck", and the least clearance."""
        speed, least = _meet(self.tracks, self.radius, track, Envelope(*shape), first, last)
        return "" if least > 0 else "drove into" if speed > DRIVING_SPEED else "was struck", least


@njit(cache=True)
def _meet(tracks, radius, track, shape, first, last):
    least = np.inf
    for tick in range(first + 5, last + 1, 5):
        x, y, cos, sin = track[tick]
        centres = tracks[min(round(tick * TICK / SAMPLE), len(tracks) - 1)]
        for person in range(len(centres)):
            dx, dy = centres[person, 0] - x, centres[person, 1] - y
            along, across = dx * cos + dy * sin, dy * cos - dx * sin
            near_x = min(max(along, shape.ahead - shape.half_length), shape.ahead + shape.half_length)
            near_y = min(max(across, -shape.half_width), shape.half_width)
            distance = math.hypot(along - near_x, across - near_y)
            if distance - shape.radius - radius < least:
                least = distance - shape.radius - radius
            if least <= 0:
                x0, y0, cos0, sin0 = track[tick - 5]
                moved_x = x - x0 + near_x * (cos - cos0) - near_y * (sin - sin0)
                moved_y = y - y0 + near_x * (sin - sin0) + near_y * (cos - cos0)
                out_x, out_y = dx - near_x * cos + near_y * sin, dy - near_x * sin - near_y * cos
                return (moved_x * out_x + moved_y * out_y) / (5 * TICK * distance + 1e-12), 0.0
    return 0.0, least


def times_of(begin, seconds):
    return begin + np.arange(0, seconds + 4, SAMPLE)


def looping(keys, times):
    """As Gazebo animates (time, x, y) keys: a Catmull-Rom spline, and a jump back after each period."""
    numbers, places = np.arange(len(keys)), keys[:, 1:]
    tangents = np.gradient(places, axis=0)
    tangents[[0, -1]] /= 2
    return CubicHermiteSpline(numbers, places, tangents)(np.interp(times % keys[-1, 0], keys[:, 0], numbers))


def dynabarn_keys(path):
    """For each world, each cylinder's keys."""
    stored = json.loads(path.read_text())
    return [[np.array(stored["plugins"][name]["keys"]) for name in world] for world in stored["worlds"]]


def random_keys(rng, speeds):
    """A curve across a 20 m arena, at a speed that changes from key to key."""
    along = np.linspace(-10, 10, rng.integers(5, 12))
    across = np.polyval(np.polyfit(np.linspace(-10, 10, 4), rng.uniform(-9, 9, 4), rng.integers(1, 4)), along)
    places = np.stack([along * rng.choice([-1, 1]), across.clip(-10, 10)], 1)[:, :: rng.choice([-1, 1])]
    seconds = np.hypot(*np.diff(places, axis=0).T) / rng.uniform(*speeds, len(along) - 1)
    return np.c_[np.r_[0, seconds.cumsum()], places]


def recorded(path):
    """Each person's (time, x, y) rows, which are 0.4 s apart."""
    table = np.loadtxt(path)
    people = [table[table[:, 1] == person][:, [0, 2, 4]] for person in np.unique(table[:, 1])]
    frames = np.median(np.concatenate([np.diff(rows[:, 0]) for rows in people]))
    return [rows * (0.4 / frames, 1, 1) for rows in people if len(rows) > 1]


def sampled(people, times):
    present = [rows for rows in people if rows[0, 0] < times[-1] and rows[-1, 0] > times[0]]
    tracks = np.empty((len(times), len(present), 2))
    for index, rows in enumerate(present):
        for axis in range(2):
            tracks[:, index, axis] = np.interp(times, rows[:, 0], rows[:, axis + 1], np.nan, np.nan)
    return tracks


def random_people(rng, seconds, rate):
    """Like `recorded`, for a plaza of 18 by 10 m that `rate` groups enter a second. They wander and pause."""
    people = []
    for begin in rng.uniform(-15, seconds, rng.poisson(rate * (seconds + 15))):
        is_lengthwise, side = rng.random() < 0.7, rng.choice([-1, 1])
        start = (-10 * side, rng.normal(0, 1.8)) if is_lengthwise else (rng.uniform(-7, 7), -6 * side)
        heading = (0 if is_lengthwise else math.pi / 2) + math.pi * (side < 0) + rng.normal(0, 0.15)
        steps = np.arange(50)
        headings = heading + np.cumsum(rng.normal(0, 0.05, 50)) + rng.normal(0, 0.06, 50)
        speeds = np.clip(rng.normal(1.3, 0.35), 0.3, 2) * (1 + rng.normal(0, 0.08, 50))
        if rng.random() < 0.15:
            speeds *= np.clip((abs(steps - rng.uniform(10, 30)) - rng.uniform(2, 8)) / 3, 0, 1)
        places = start + 0.4 * np.cumsum(speeds[:, None] * np.c_[np.cos(headings), np.sin(headings)], 0)
        for member in range(rng.choice([1, 1, 2, 2, 3])):
            aside = member * 0.7 * np.array([-math.sin(heading), math.cos(heading)]) + rng.normal(0, 0.1, 2)
            rows = np.c_[begin + 0.4 * steps, places + aside + rng.normal(0, 0.02, (50, 2))]
            people.append(rows[: max(np.argmax(np.r_[(abs(places) > (10.5, 6.5)).any(1), True]), 2)])
    return people


def straight_walkers(walks, seconds=30):
    """Each (x, y, vx, vy) walks on at that velocity."""
    walks = np.array(walks, float)
    return Walkers(walks[:, :2] + times_of(0, seconds)[:, None, None] * walks[:, 2:], 0.25)
