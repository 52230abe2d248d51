"""A lidar's driver: true rays in, and the scans or clouds that a Navigator would be sent out."""

import math

import numpy as np
from numba import njit

import crossnav
from tests.outside.lidars import ELEVATIONS, angle_between
from tests.outside.rays import HIT, LEVEL, cast
from tests.outside.world import as_solids, cylinder

_POOL = 1 << 16
_NORMAL, _UNIFORM = (
    np.random.default_rng(0).normal(size=2 * _POOL),
    np.random.default_rng(1).random(2 * _POOL),
)
"""Each frame takes a slice of these at random, which is cheaper than drawing."""
_PATCH, _PATCHES, _DARK_AFTER = 0.04, 512, 0.5


class Driver:
    def __init__(self, drive, rng):
        lidar = self.lidar = drive.lidar
        self._drive, self._rng, self._frame, self._message = drive, rng, -1, None
        azimuths, elevations = _aims(lidar, rng)
        level = np.cos(elevations)
        self._aims = np.stack([level * np.cos(azimuths), level * np.sin(azimuths), np.sin(elevations)], 1)
        self._directions, self._azimuths = self._aims @ lidar.rotation.T, azimuths
        self._count = min(lidar.beams, len(azimuths))
        self._hits, self._mount = np.empty(self._count, HIT), tuple(map(float, lidar.mount[:3]))
        self._own = self._own_ranges()
        self._covered = angle_between(azimuths, lidar.cover.middle) < lidar.cover.width / 2
        self._first_seen = np.full(_PATCHES**2 if lidar.darkens else 0, np.inf, np.float32)
        self._sweep = lidar.skew * lidar.fov / math.tau / lidar.hz
        fields = ("min_range", "reach", "near", "far", "dark", "dropped", "dropout", "noise")
        self._settings = tuple(float(getattr(lidar, name)) for name in fields)
        if lidar.kind != "scan":
            self._settings = (*self._settings[:2], 0.0, 0.0, 0.0, 0.0, *self._settings[6:])

    def latest(self, now, track):
        """The last message that has come by `now`, if any."""
        frame = math.floor((now - self.lidar.latency - self._sweep) * self.lidar.hz + 1e-9)
        if frame > self._frame:
            stamp = min(frame / self.lidar.hz, now)
            self._frame, self._message = frame, self._send(stamp, *self.read(stamp, track))
        return self._message

    def read(self, stamp, track):
        """A frame's readings, and which of the lidar's aims they belong to."""
        lidar, drive, hits = self.lidar, self._drive, self._hits
        offset, pick = divmod(int(self._rng.random() * _POOL**2), _POOL)
        first = pick % (len(self._aims) - self._count + 1)
        beams, increment = slice(first, first + self._count), self._sweep / self._count
        directions, reach = self._directions[beams], float(lidar.reach)
        solids = (
            np.concatenate([drive.solids, drive.walkers.solids(stamp)]) if drive.walkers else drive.solids
        )
        cast(solids, drive.floor, track, stamp, increment, self._mount, directions, reach, hits)
        ranges = _readings(hits, self._own[beams], self._settings, _NORMAL[offset:], _UNIFORM[pick:])
        dark = self._settings[4]
        if lidar.darkens:
            band = (0.0, math.inf) if lidar.is_planar else (0.1, drive.body.height)
            whole, limits = lidar.darkens == "whole", (lidar.min_range, reach, *band)
            _darken(ranges, hits, drive.darkening, whole, self._first_seen, stamp, limits, dark)
        if lidar.cover.begin <= stamp < lidar.cover.end:
            ranges[self._covered[beams]] = dark
        if lidar.sparse[0] <= stamp < lidar.sparse[1]:
            ranges[30:] = dark
        return ranges, beams

    def _send(self, stamp, ranges, beams):
        lidar, stamp = self.lidar, stamp + self._drive.epoch
        pose = lidar.mount if lidar.told_by == "sensor_pose" else None
        if lidar.kind == "scan":
            first, second = self._azimuths[:2]
            limits = lidar.min_range, lidar.reach
            return crossnav.Scan(
                ranges,
                first,
                second - first,
                *limits,
                stamp=stamp,
                sensor_pose=pose,
                time_increment=self._sweep / self._count,
            )
        if lidar.told_by == "base":
            points = _points(ranges, self._directions[beams], self._mount, False)
            return crossnav.Cloud(points, stamp, sensor_pose=(0, 0, 0, 0, 0, 0))
        points = _points(ranges, self._aims[beams], (0.0, 0.0, 0.0), lidar.kind == "livox")
        return crossnav.Cloud(points, stamp, sensor_pose=pose)

    def _own_ranges(self):
        if not self.lidar.posts:
            return np.full(len(self._aims), np.inf)
        posts = as_solids([cylinder(*post, top=self._drive.body.height) for post in self.lidar.posts])
        hits, origin = np.empty(len(self._aims), HIT), np.array([[0.0, 0.0, 1.0, 0.0]])
        cast(posts, LEVEL, origin, 0.0, 0.0, self._mount, self._directions, 5.0, hits)
        return np.where(hits["solid"] >= 0, hits["range"], np.inf)


def _aims(lidar, rng):
    """Azimuths and elevations. A lidar that aims at random has more than a frame takes."""
    low, high = np.radians(ELEVATIONS[lidar.kind])
    if lidar.kind in ("livox", "dome"):
        count = 4 * lidar.beams
        return rng.uniform(-lidar.fov / 2, lidar.fov / 2, count), rng.uniform(low, high, count)
    rings = np.linspace(low, high, 1 if lidar.is_planar else 16)
    return np.repeat(lidar.azimuths(), len(rings)), np.tile(rings, lidar.columns)


@njit(cache=True)
def _readings(hits, own, settings, normal, uniform):
    min_range, reach, near, far, _, dropped, dropout, noise = settings
    ranges = np.empty(len(hits), np.float32)
    for i in range(len(hits)):
        if own[i] < hits[i].range:
            hits[i].range, hits[i].solid = own[i], -1
        measured = hits[i].range + noise * normal[i]
        reading = near if measured < min_range else far if measured > reach else measured
        ranges[i] = dropped if uniform[i] < dropout else reading
    return ranges


@njit(cache=True)
def _darken(ranges, hits, darkening, whole, first_seen, now, limits, code):
    min_range, reach, lowest, highest = limits
    for i, hit in enumerate(hits):
        if hit.solid >= 0 and darkening[hit.solid]:
            patch = math.floor(hit.x / _PATCH) % _PATCHES * _PATCHES + math.floor(hit.y / _PATCH) % _PATCHES
            key = hit.solid if whole else patch
            if now > first_seen[key] + _DARK_AFTER:
                ranges[i] = code
            elif min_range < ranges[i] < 0.99 * reach and lowest <= hit.z <= highest:
                first_seen[key] = min(first_seen[key], now)


@njit(cache=True)
def _points(ranges, aims, origin, keeps_zeros):
    points, count = np.empty((len(ranges), 3), np.float32), 0
    for i in range(len(ranges)):
        for axis in range(3):
            points[count, axis] = origin[axis] + ranges[i] * aims[i, axis]
        count += keeps_zeros or ranges[i] > 0
    return points[:count]
