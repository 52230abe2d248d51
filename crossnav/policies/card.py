"""What a stored policy says about itself, and the check that a body is one it was trained for."""

import json
import shlex
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from crossnav.envs.settings import ACTION_MODES
from crossnav.errors import CrossnavError
from crossnav.policies.features import FEATURES_VERSION, Encoder, first_encoder, load_encoder
from crossnav.robot.body import FIELDS, as_bodies
from crossnav.robot.coverage import RAMP_RANGE, TRAINED_RANGE
from crossnav.robot.primitives import PRIMITIVES

FORMAT_VERSION = 3
METADATA_KEY = "crossnav"
"""Where an ONNX file's metadata holds the card."""
SHIPPED = Path(__file__).with_name("shipped")
ONNX_FILE, WEIGHTS_FILE, CARD_FILE = "policy.onnx", "policy.safetensors", "policy.json"
MAX_POLICY_BYTES = 256 << 20

BodyRange = dict[str, tuple[float, float]]
"""The least and greatest value of each of `quantities`."""

_RAMPS = {
    "max_vx / max_ax": ("max_vx", "max_ax"),
    "max_vy / max_ay": ("max_vy", "max_ay"),
    "max_yaw_rate / max_yaw_accel": ("max_yaw_rate", "max_yaw_accel"),
}
_ROUNDING = 1e-3
"""Relative. It covers float32, and pi typed as 3.14."""


def quantities(vectors: np.ndarray) -> dict[str, np.ndarray]:
    """What bears on a decision, for descriptor vectors. Height and the lidar's pose only shape the ranges."""
    bodies = as_bodies(vectors)
    values = {name: bodies[name] for name in TRAINED_RANGE}
    # The planner keeps the least margin anyway, and the briefest ramp is as good as none.
    values["margin"] = np.maximum(bodies["margin"], TRAINED_RANGE["margin"][0])
    for name, (speed, acceleration) in _RAMPS.items():
        values[name] = np.maximum(bodies[speed] / np.maximum(bodies[acceleration], 1e-9), RAMP_RANGE[0])
    return values


def whole_range() -> BodyRange:
    """The range of `sample_training_body`."""
    return {**TRAINED_RANGE, **dict.fromkeys(_RAMPS, RAMP_RANGE)}


@dataclass(frozen=True)
class Card:
    """What is needed to rebuild a network and to use it rightly.

    Attributes:
        architecture: The fields of its `Architecture`; none for a user's own module.
        action_mode: The environment's, for this policy.
        trained_range: The bodies that it accepts.
        encoder: What makes its inputs, with the settings that it was trained with.
        teacher: What it learnt from: a name for `load_policy`, or "<Name>" for an object. None if unknown.
        needs_checksum: Whether the files that it was read with must have one. Those of format 1 have none.
    """

    architecture: dict[str, Any]
    action_mode: str = "primitive"
    trained_range: BodyRange = field(default_factory=whole_range)
    encoder: Encoder = field(default_factory=load_encoder)
    teacher: str | None = None
    needs_checksum: bool = field(default=True, compare=False)

    def to_json(self) -> str:
        versions = {"format": FORMAT_VERSION, "features_version": FEATURES_VERSION}
        encoder = {"name": self.encoder.name, "settings": self.encoder.settings}
        fields = {
            name: getattr(self, name) for name in ("architecture", "action_mode", "trained_range", "teacher")
        }
        return json.dumps({**versions, **fields, "encoder": encoder, "primitives": _primitives()}) + "\n"

    @classmethod
    def from_json(cls, text: str | bytes, source: object) -> "Card":
        """Read a card that this release can serve. Errors name `source`."""
        try:
            values = json.loads(text)
            if values["format"] > FORMAT_VERSION or values["features_version"] > FEATURES_VERSION:
                raise CrossnavError(f"{source} comes from a newer crossnav; upgrade crossnav.")
            if values["features_version"] < FEATURES_VERSION or values["primitives"] != _primitives():
                raise CrossnavError(
                    f"{source} reads other features or primitives than this crossnav's; "
                    "train it again with `crossnav distill`."
                )
            spans = {name: values["trained_range"][name] for name in whole_range()}
            return cls(
                dict(values["architecture"]),
                ACTION_MODES[ACTION_MODES.index(values["action_mode"])],
                {name: (float(low), float(high)) for name, (low, high) in spans.items()},
                load_encoder(**values["encoder"])
                if values["format"] > 1
                else first_encoder(values["architecture"]["form"]),
                str(values["teacher"]) if values.get("teacher") else None,
                needs_checksum=values["format"] > 1,
            )
        except CrossnavError:
            raise
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
            raise CrossnavError(f"{source} has damaged metadata; copy or export it again.") from error

    def check(self, vectors: np.ndarray, robot: str | None = None) -> None:
        """Refuse descriptor vectors outside the trained range. `robot` is the name to train one by."""
        for name, values in quantities(vectors).items():
            low, high = self.trained_range[name]
            inside = (values >= low * (1 - _ROUNDING)) & (values <= high * (1 + _ROUNDING))
            if not inside.all():
                row = int(inside.argmin())
                robot = robot or _as_json(np.reshape(vectors, (-1, len(FIELDS)))[row])
                command = f"crossnav distill --out my-policy --robot {shlex.quote(robot)}"
                raise CrossnavError(
                    f"{name} is {values[row]:.4g}, outside this policy's range of {low:.4g} to {high:.4g}; "
                    f"train one for this body with: {command}"
                )


def _primitives() -> list[list[float]]:
    return PRIMITIVES.astype(float).round(4).tolist()


def _as_json(vector: np.ndarray) -> str:
    fields = {name: float(str(np.float32(value))) for name, value in zip(FIELDS, vector, strict=True)}
    # These default to 0, and the rest of the line is long enough.
    needless = {"lag", "corner_radius", *FIELDS[FIELDS.index("sensor_x") : FIELDS.index("fov")]}
    return json.dumps({name: value for name, value in fields.items() if value or name not in needless})
