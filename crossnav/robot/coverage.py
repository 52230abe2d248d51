"""The range of bodies that one network is trained for, and random bodies from it."""

import dataclasses
import math
from typing import Any

import numpy as np

from crossnav.robot.body import FIELDS
from crossnav.robot.descriptor import Descriptor
from crossnav.robot.fields import DEFAULT_MARGIN

_USUAL = {
    "front": (0.1, 1.2),
    "rear": (0.1, 1.2),
    "half_width": (0.1, 0.5),
    "max_vx": (0.2, 2.0),
    "max_vy": (0.0, 1.0),
    "max_yaw_rate": (0.5, 4.0),
    "max_range": (3.0, 30.0),
    "fov": (math.pi, 2 * math.pi),
    "lag": (0.0, 0.3),
    "margin": (0.02, 0.2),
}
_USUAL_RAMPS = (0.05, 2.0)
_RARE = {
    "front": (0.03, 0.1),
    "rear": (0.03, 0.1),
    "half_width": (0.5, 0.7),
    "max_vx": (0.15, 0.2),
    "max_yaw_rate": (0.3, 0.5),
}
_RARE_SHARE = 0.035
_SQUAT_SHARE = 0.12
TRAINED_RANGE = _USUAL | {
    name: (min(*span, *_USUAL[name]), max(*span, *_USUAL[name])) for name, span in _RARE.items()
}
"""The least and greatest value of each field that bears on a decision, after capping."""
RAMP_RANGE = (0.05, 6.0)
"""Seconds from rest to each speed limit, among the bodies with declared accelerations."""


def sample_descriptor(rng: np.random.Generator) -> Descriptor:
    """A usual body. Sizes and speeds are log-uniform, with extra weight on the limits."""

    def draw(low: float, high: float) -> float:
        return low * (high / low) ** min(max(rng.uniform(-0.05, 1.05), 0), 1)

    def sometimes(chance: float, value: float, otherwise: float) -> float:
        return value if rng.random() < chance else otherwise

    values = {name: draw(*_USUAL[name]) for name in ("half_width", "max_yaw_rate", "max_range")}
    values["front"] = sometimes(0.5, draw(0.2, 0.7), draw(*_USUAL["front"]))
    alike = float(np.clip(values["front"] * draw(0.6, 1.7), *_USUAL["rear"]))
    values["rear"] = sometimes(0.6, alike, draw(*_USUAL["rear"]))
    if rng.random() < 0.1:
        values.update(dict.fromkeys(("front", "rear", "corner_radius"), values["half_width"]))
    elif rng.random() < 0.1:
        values["corner_radius"] = rng.random() * min(values["half_width"], values["front"], values["rear"])
    values["height"] = draw(0.15, 1.2)
    values["sensor_height"] = 0.9 * values["height"]
    values["max_vx"] = sometimes(0.6, draw(0.7, 2.0), draw(*_USUAL["max_vx"]))
    values["max_vy"] = sometimes(0.55, draw(0.15, 1.0), 0.0)
    values["max_reverse"] = values["max_vx"] * sometimes(0.65, 1.0, sometimes(0.5, 0.0, draw(0.15, 1.0)))
    values["margin"] = sometimes(0.75, DEFAULT_MARGIN, draw(*_USUAL["margin"]))
    if rng.random() < 0.35:
        for name, speed in (("max_ax", "max_vx"), ("max_ay", "max_vy"), ("max_yaw_accel", "max_yaw_rate")):
            values[name] = values[speed] / sometimes(0.7, draw(0.25, 1.2), draw(*_USUAL_RAMPS))
        values["lag"] = sometimes(0.5, rng.uniform(*_USUAL["lag"]), 0.0)
    if rng.random() < 0.35:
        values["fov"] = draw(*_USUAL["fov"])
        values["sensor_x"] = sometimes(0.5, rng.random() * values["front"], 0.0)
    return Descriptor(**values, footprint=None)


def _squat_envelope(rng: np.random.Generator) -> dict[str, float]:
    """A wide body that is round, or no longer than wide. Usual bodies have too few of these to learn from."""
    radius = rng.uniform(0.3, 0.6)
    if rng.random() < 0.5:
        return dict.fromkeys(("front", "rear", "half_width", "corner_radius"), radius)
    return {"front": rng.uniform(0.1, radius), "rear": rng.uniform(0.1, radius), "half_width": radius}


def sample_training_body(rng: np.random.Generator) -> Descriptor:
    """A body from the whole range: a usual one, of which each field may take a rare value."""
    usual = sample_descriptor(rng)
    values: dict[str, Any] = {
        name: rng.uniform(*span) for name, span in _RARE.items() if rng.random() < _RARE_SHARE
    }
    if rng.random() < _SQUAT_SHARE:
        values |= _squat_envelope(rng)
    body = usual.to_body()
    fields = {name: float(body[name]) for name in FIELDS} | values
    values["corner_radius"] = min(
        fields["corner_radius"], fields["half_width"], (fields["front"] + fields["rear"]) / 2
    )
    values["sensor_x"] = min(fields["sensor_x"], fields["front"])
    values["max_reverse"] = fields["max_reverse"] * fields["max_vx"] / float(body["max_vx"])
    is_sluggish = rng.random() < 1.5 * _RARE_SHARE
    for name, speed in (("max_ax", "max_vx"), ("max_ay", "max_vy"), ("max_yaw_accel", "max_yaw_rate")):
        if fields[speed]:
            ramp = rng.uniform(1, RAMP_RANGE[1]) if is_sluggish else float(body[speed] / body[name])
            values[name] = fields[speed] / ramp
    return dataclasses.replace(usual, **values)
