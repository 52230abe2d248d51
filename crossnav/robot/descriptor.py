"""The declared body of a robot."""

import dataclasses
import difflib
import json
import math
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Union

import numpy as np

from crossnav.errors import CrossnavError, require_choice
from crossnav.files import fold_key, parse_number
from crossnav.robot.body import FIELDS, Body, as_bodies

FORMAT_VERSION = 1
DEFAULT_MARGIN = 0.04
RAMP_TIME = 0.4
"""Seconds from rest to each speed limit, where no acceleration is declared."""
SPEED_CAPS = {"max_vx": 2.0, "max_reverse": 2.0, "max_vy": 1.0, "max_yaw_rate": 4.0}
PRESETS = {path.stem: path for path in sorted(Path(__file__).with_name("presets").glob("*.yaml"))}

_TURN = 2 * math.pi
BOUNDS = {
    **dict.fromkeys(("front", "rear", "half_width", "height"), (0.01, 5.0)),
    **dict.fromkeys(("max_vy", "max_reverse"), (0.0, 50.0)),
    **dict.fromkeys(("max_ax", "max_yaw_accel"), (0.01, 1000.0)),
    **dict.fromkeys(("sensor_x", "sensor_y"), (-5.0, 5.0)),
    **dict.fromkeys(("sensor_roll", "sensor_pitch", "sensor_yaw"), (-_TURN - 0.01, _TURN + 0.01)),
    "max_vx": (0.01, 50.0),
    "max_yaw_rate": (0.01, 20.0),
    "max_ay": (0.0, 1000.0),
    "sensor_height": (0.0, 5.0),
    "max_range": (0.5, 300.0),
    "lag": (0.0, 2.0),
    "margin": (0.0, 1.0),
    "corner_radius": (0.0, 5.0),
    "fov": (0.5, _TURN + 0.02),
}
"""What each field can physically be."""
_ANGLES = ("fov", "max_yaw_rate", "sensor_roll", "sensor_pitch", "sensor_yaw")

DescriptorSource = Union["Descriptor", str, os.PathLike, Mapping[str, Any]]


@dataclass(frozen=True)
class Descriptor:
    """A robot's envelope, limits and lidar, in metres, seconds and radians.

    x points forward, y left, and yaw is counter-clockwise.

    Attributes:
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
        fov: The lidar's field of view, centred on its own x axis.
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
    fov: float = _TURN

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if value is not None or field.default is not None:
                object.__setattr__(self, field.name, _parse_field(field.name, value))
        if self.corner_radius > min(self.half_width, (self.front + self.rear) / 2) + 1e-6:
            raise CrossnavError("corner_radius is larger than the envelope; make it at most half_width.")
        if self.max_range <= self.turning_radius:
            raise CrossnavError(f"max_range ends on the body; make it over {self.turning_radius:.2f} m.")
        if self.max_vy > 0 and self.max_ay == 0:
            raise CrossnavError("max_ay is 0 on a body that sidesteps; raise it, or set max_vy to 0.")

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
        """
        if isinstance(source, Descriptor):
            return source
        if isinstance(source, Mapping):
            return cls.from_dict(source)
        if not isinstance(source, str | os.PathLike):
            raise CrossnavError(f"descriptor is {source!r}; give a preset, a file, a dict or a Descriptor.")
        from crossnav.robot.readers.robot_files import read_robot  # It builds on this module.

        return read_robot([locate(source)])[0]

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> "Descriptor":
        """The inverse of `to_dict`."""
        values = parse_fields(values)
        required = [field.name for field in dataclasses.fields(cls) if field.default is dataclasses.MISSING]
        if missing := [name for name in required if name not in values]:
            raise CrossnavError(f"the descriptor lacks {', '.join(missing)}; give each a value.")
        return cls(**values)

    def to_dict(self) -> dict[str, float]:
        """The format's version, and the fields that differ from their defaults."""
        declared = {
            field.name: getattr(self, field.name)
            for field in dataclasses.fields(self)
            if getattr(self, field.name) != field.default
        }
        return {"version": FORMAT_VERSION, **declared}

    def save(self, path: str | os.PathLike) -> None:
        """Write a file that `load` reads: JSON if the name ends in .json, otherwise YAML."""
        path, values = Path(path), self.to_dict()
        as_yaml = "\n".join(f"{name}: {value}" for name, value in values.items())
        path.write_text((json.dumps(values, indent=2) if path.suffix.lower() == ".json" else as_yaml) + "\n")

    def to_vector(self) -> np.ndarray:
        """The body as everything drives it, in the order of FIELDS: speeds capped, then defaults filled."""
        values = dataclasses.asdict(self)
        if self.max_reverse is None:
            values["max_reverse"] = self.max_vx
        for name, cap in SPEED_CAPS.items():
            values[name] = min(values[name], cap)
        for name, speed in (("max_ax", "max_vx"), ("max_ay", "max_vy"), ("max_yaw_accel", "max_yaw_rate")):
            if values[name] is None:
                values[name] = values[speed] / RAMP_TIME
        # 6.28 and 6.3 are how people type a full turn.
        values["fov"] = _TURN if self.fov > _TURN - 0.02 else self.fov
        return np.array([values[name] for name in FIELDS], np.float32)

    def to_body(self) -> Body:
        """`to_vector` as the record that kernels take."""
        return as_bodies(self.to_vector())[0]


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


def parse_fields(typed: Mapping[str, Any], place: str = "") -> dict[str, float]:
    """Some or all of a descriptor's fields, as typed, as numbers. An empty field is left out.

    Args:
        place: What messages begin with.
    """
    values = {fold_key(name): value for name, value in typed.items()}
    if len(values) < len(typed):
        raise CrossnavError(f"{place}a descriptor field is given in two spellings; keep only one.")
    if parse_number(f"{place}version", values.pop("version", FORMAT_VERSION)) != FORMAT_VERSION:
        raise CrossnavError(f"{place}the descriptor's version is not {FORMAT_VERSION}; upgrade crossnav.")
    for name in values:
        if name not in FIELDS:
            similar = difflib.get_close_matches(name, FIELDS, cutoff=0.7)
            require_choice(f"{place}descriptor field", name, similar or FIELDS)
    return {name: _parse_field(name, value, place) for name, value in values.items() if value is not None}


def _parse_field(name: str, typed: object, place: str = "") -> float:
    value = parse_number(place + name, typed)
    low, high = BOUNDS[name]
    if name in _ANGLES and high < abs(value) <= 360:
        raise CrossnavError(
            f"{place}{name} is {value:g}; give radians, not degrees: {math.radians(value):.4f}."
        )
    return parse_number(place + name, value, low, high)
