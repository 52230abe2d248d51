"""What a lidar is, and what is wrong with it."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

ELEVATIONS = {"scan": (0, 0), "flat": (0, 0), "rings": (-15, 15), "livox": (-7, 52), "dome": (0, 90)}
"""Each kind's view, in degrees. All but the first send clouds, and the last two aim at random."""


class Cover(NamedTuple):
    """A wedge of the window that returns nothing for a time. Its angles are in the lidar's frame."""

    middle: float
    width: float
    begin: float = 0.0
    end: float = math.inf


@dataclass(frozen=True)
class Lidar:
    """By default it has no fault.

    Attributes:
        mount: (x, y, z, roll, pitch, yaw) on the body.
        told_by: What gives the mount: "descriptor", "sensor_pose", or "base" for a cloud in the base's frame.
        near, far, dark, dropped: What a scan reads under `min_range`, beyond `reach`, where a surface or
            the window is dark, and for dropout. A cloud lacks those points, or has (0, 0, 0) for them.
        skew: Whether the beams of a scan are spread over its period.
        posts: The robot's own, as (x, y, radius) on the body.
        darkens: Half a second after it was first seen, each 4 cm "patch" of the solids that can darken
            returns no more, or the "whole" solid.
        sparse: From when to when only 30 neighbouring beams return.
    """

    mount: tuple
    reach: float
    kind: str = "scan"
    told_by: str = "descriptor"
    beams: int = 720
    fov: float = math.tau
    clockwise: bool = False
    hz: float = 10.0
    latency: float = 0.0
    skew: bool = False
    min_range: float = 0.02
    near: float = -math.inf
    far: float = math.inf
    dark: float = math.nan
    dropped: float = math.nan
    dropout: float = 0.0
    noise: float = 0.0
    posts: tuple = ()
    darkens: str = ""
    cover: Cover = Cover(0.0, 0.0, 0.0, 0.0)
    sparse: tuple = (0.0, 0.0)

    @cached_property
    def rotation(self):
        return Rotation.from_euler("xyz", self.mount[3:]).as_matrix()

    @property
    def tilt(self):
        return math.acos(min(abs(self.rotation[2, 2]), 1))

    @property
    def is_planar(self):
        return self.kind in ("scan", "flat")

    @property
    def is_silent(self):
        """Whether "nothing in range" looks like a failed reading."""
        return self.kind != "scan" or not self.far > 0

    @property
    def hides_near(self):
        """Whether what is too near looks like open space."""
        return self.kind != "scan" or self.near == math.inf or (self.is_silent and self.near != -math.inf)

    @property
    def sure_elevations(self):
        """The lowest and highest elevation above the horizon that it sees in every direction."""
        low, high = np.radians((-90, 0) if self.kind == "dome" else ELEVATIONS[self.kind])
        return low + self.tilt, high - self.tilt

    @property
    def columns(self):
        """How many bearings it has near the horizon."""
        return self.beams if self.is_planar else self.beams // 16

    def azimuths(self):
        """Of its columns, in the order sent."""
        angles = np.linspace(-self.fov / 2, self.fov / 2, self.columns, endpoint=self.fov < math.tau)
        return -angles if self.clockwise else angles

    def azimuth_of(self, x, y):
        """Of a level direction in the body's frame."""
        along, across, _ = np.array([x, y, 0]) @ self.rotation
        return math.atan2(across, along)


def angle_between(first, second):
    return abs((first - second + math.pi) % math.tau - math.pi)
