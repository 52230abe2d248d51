"""The declared body of a robot."""

import dataclasses
import json
import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Union

import numpy as np

from crossnav.errors import CrossnavError
from crossnav.robot.body import FIELDS, Body, as_bodies
from crossnav.robot.fields import (
    ASSUMED,
    DEFAULT_MARGIN,
    FORMAT_VERSION,
    AssumedYaw,
    Readings,
    parse_field,
    parse_fields,
)
from crossnav.robot.polygon import Polygon, area
from crossnav.robot.readers.robot_files import read_files

RAMP_TIME = 0.4
"""Seconds from rest to each speed limit, where no acceleration is declared."""
CAPS = {"max_vx": 2.0, "max_reverse": 2.0, "max_vy": 1.0, "max_yaw_rate": 4.0, "max_range": 30.0}
"""The most that is made of each field, however much is declared."""
PRESETS = {path.stem: path for path in sorted(Path(__file__).with_name("presets").glob("*.yaml"))}
_SAME_AREA = 0.002
"""A polygon of 64 corners comes this near to its circle."""

DescriptorSource = Union["Descriptor", str, os.PathLike, Mapping[str, Any]]


@dataclass(frozen=True)
class Descriptor:
    """A robot's envelope, limits and lidar, in metres, seconds and radians.

    x points forward, y left, and yaw is counter-clockwise.

    Args:
        front, rear, half_width: The envelope, [-rear, front] x [-half_width, half_width].
        height: Obstacles wholly above it are ignored.
        max_vx, max_vy, max_yaw_rate: Speed limits. `max_vy = 0` is a differential drive.
        sensor_height, max_range: The lidar's height above the ground, and its reach.
        max_reverse: The reverse limit; 0 for forward-only. Default: `max_vx`.
        max_ax, max_ay, max_yaw_accel: Acceleration limits. Default: rest to each limit in 0.4 s.
        lag: The time constant with which the twist follows a command.
        margin: The clearance to keep on every side.
        corner_radius: Rounds the envelope's corners; the radius, for a round robot.
        sensor_x, sensor_y, sensor_roll, sensor_pitch, sensor_yaw: The lidar's pose on the body.
            A `sensor_yaw` of "assumed" says that it is unknown: see `lidar_pose_assumed`.
        fov: The lidar's field of view, centred on its own x axis.
        footprint: The true outline's corners, within the envelope. Only returns on it are the robot's own
            parts. None if it fills the envelope.

    Raises:
        CrossnavError: A field is not a number within its range.
    """

    front: float
    rear: float
    half_width: float
    height: float
    max_vx: float
    max_vy: float
    max_yaw_rate: float
    sensor_height: float
    max_range: float
    max_reverse: float | None = None
    max_ax: float | None = None
    max_ay: float | None = None
    max_yaw_accel: float | None = None
    lag: float = 0.0
    margin: float = DEFAULT_MARGIN
    corner_radius: float = 0.0
    sensor_x: float = 0.0
    sensor_y: float = 0.0
    sensor_roll: float = 0.0
    sensor_pitch: float = 0.0
    sensor_yaw: float = 0.0
    fov: float = math.tau
    footprint: Polygon | None = None

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if value is not None or field.default is not None:
                object.__setattr__(self, field.name, parse_field(field.name, value))
        if self.corner_radius > min(self.half_width, (self.front + self.rear) / 2) + 1e-6:
            raise CrossnavError("corner_radius is larger than the envelope; make it at most half_width.")
        if self.max_range <= self.turning_radius:
            raise CrossnavError(f"max_range ends on the body; make it over {self.turning_radius:.2f} m.")
        if self.max_vy > 0 and self.max_ay == 0:
            raise CrossnavError("max_ay is 0 on a body that sidesteps; raise it, or set max_vy to 0.")
        if self.footprint is not None:
            (rear, right), (front, left) = np.min(self.footprint, axis=0), np.max(self.footprint, axis=0)
            if max(front - self.front, -rear - self.rear, max(left, -right) - self.half_width) > 1e-6:
                raise CrossnavError(
                    "footprint reaches outside the envelope; enlarge front, rear or half_width, or remove it."
                )
            box = (self.front + self.rear) * 2 * self.half_width
            shapes = box, box - (4 - math.pi) * self.corner_radius**2
            if any(math.isclose(area(self.footprint), shape, rel_tol=_SAME_AREA) for shape in shapes):
                object.__setattr__(self, "footprint", None)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Descriptor) and self.to_dict() == other.to_dict()

    @property
    def lidar_pose_assumed(self) -> bool:
        """Whether the robot's files left the lidar's pose unsaid. Any number for `sensor_yaw` ends it."""
        return isinstance(self.sensor_yaw, AssumedYaw)

    @property
    def turning_radius(self) -> float:
        """The radius of the circle that the envelope sweeps when it turns on the spot."""
        rounding = self.corner_radius
        return math.hypot(max(self.front, self.rear) - rounding, self.half_width - rounding) + rounding

    @classmethod
    def load(cls, source: DescriptorSource) -> "Descriptor":
        """A descriptor from a preset's name, a file, a dict or a Descriptor.

        The file is a descriptor in YAML or JSON, Nav2 or move_base parameters (or their folder), or a URDF.
        `crossnav robot` prints what is assumed where those are silent.

        Returns:
            The checked descriptor.

        Raises:
            CrossnavError: There is no such preset or file, or a field is missing, unknown or out of range.
        """
        if isinstance(source, Descriptor):
            return source
        if isinstance(source, Mapping):
            return cls.from_dict(source)
        if not isinstance(source, str | os.PathLike):
            raise CrossnavError(f"descriptor is {source!r}; give a preset, a file, a dict or a Descriptor.")
        return read_robot([locate(source)])[0]

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> "Descriptor":
        """The inverse of `to_dict`."""
        values = parse_fields(values)
        required = [field.name for field in dataclasses.fields(cls) if field.default is dataclasses.MISSING]
        if missing := [name for name in required if name not in values]:
            raise CrossnavError(f"the descriptor lacks {', '.join(missing)}; give each a value.")
        return cls(**values)

    def to_dict(self) -> dict[str, Any]:
        """The format's version, and the fields that differ from their defaults."""
        defaults = {field.name: field.default for field in dataclasses.fields(self)}
        declared = {name: value for name, value in vars(self).items() if value != defaults[name]}
        newer: dict[str, Any] = {"sensor_yaw": ASSUMED} if self.lidar_pose_assumed else {}
        if self.footprint is not None:
            newer["footprint"] = [list(corner) for corner in self.footprint]
        return {"version": FORMAT_VERSION if newer else 1, **declared, **newer}

    def save(self, path: str | os.PathLike) -> None:
        """Write a file that `load` reads: JSON if the name ends in .json, otherwise YAML."""
        path, values = Path(path), self.to_dict()
        as_yaml = "\n".join(f"{name}: {value}" for name, value in values.items())
        path.write_text((json.dumps(values, indent=2) if path.suffix.lower() == ".json" else as_yaml) + "\n")

    def to_vector(self) -> np.ndarray:
        """The body as everything drives it, in the order of FIELDS: capped, then defaults filled."""
        values = dict(vars(self))
        if self.max_reverse is None:
            values["max_reverse"] = self.max_vx
        for name, cap in CAPS.items():
            values[name] = min(values[name], cap)
        for name, speed in (("max_ax", "max_vx"), ("max_ay", "max_vy"), ("max_yaw_accel", "max_yaw_rate")):
            if values[name] is None:
                values[name] = values[speed] / RAMP_TIME
        # 6.28 and 6.3 are how people type a full turn.
        values["fov"] = math.tau if self.fov > math.tau - 0.02 else self.fov
        return np.array([values[name] for name in FIELDS], np.float32)

    def to_body(self) -> Body:
        """`to_vector` as the record that kernels take."""
        return as_bodies(self.to_vector())[0]


def read_robot(
    paths: Sequence[Path], lidar: str | None = None, joints: Mapping[str, float] | None = None
) -> tuple[Descriptor, Readings]:
    """The descriptor in a robot's files, and its values' sources. See `read_files`."""
    readings = read_files(paths, lidar, joints or {})
    try:
        return Descriptor.from_dict({field: reading.value for field, reading in readings.items()}), readings
    except CrossnavError as error:
        raise CrossnavError(f"{', '.join(map(str, paths))}: {error}") from error


def locate(source: str | os.PathLike) -> Path:
    """The file of a preset, or the file or folder that a path names."""
    name = os.fspath(source)
    path = Path(os.path.expanduser(name))  # noqa: PTH111 (Path's own raises on an unknown user)
    exists = bool(name) and os.path.exists(path)  # noqa: PTH110 (Path's own raises on a long name)
    if name.lower() in PRESETS and (isinstance(source, str) or not exists):
        return PRESETS[name.lower()]
    if not exists:
        raise CrossnavError(f"robot '{name}' is not a file or a preset; use one of {', '.join(PRESETS)}.")
    return path
