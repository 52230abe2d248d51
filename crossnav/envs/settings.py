"""The environment's arguments."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from crossnav.errors import CrossnavError, require_choice, require_integer, require_number
from crossnav.robot.descriptor import Descriptor, DescriptorSource
from crossnav.worlds.people import MAX_PEOPLE
from crossnav.worlds.scenes import SceneSource

GUIDANCES = ("map", "scans", "none")
ACTION_MODES = ("primitive", "twist")
BACKENDS = ("kinematic", "mujoco", "isaaclab")
FAULT_LIMITS = {
    "dropout": 1.0,
    "range_noise": 1.0,
    "spurious": 1.0,
    "blocked_sector": math.pi,
    "odometry_drift": 0.5,
    "delay": 1.0,
    "turn_error": 0.9,
    "weak_brakes": 0.9,
    "skid": 1.0,
}
"""The settings that degrade sensing or control, each from 0 to its limit."""
BASE_FAULTS = ("turn_error", "weak_brakes", "skid")
MAX_BEAMS = 4096
MAX_DELAY_STEPS = 126

BodySampler = Callable[[np.random.Generator], Descriptor]


@dataclass(frozen=True)
class Settings:
    """What `gym.make` takes. `NavigationEnv` describes each."""

    descriptor: DescriptorSource | BodySampler = "go2"
    scene: SceneSource = "random"
    beams: int = 128
    dropout: float = 0.0
    control_hz: float = 10
    guidance: str = "map"
    action_mode: str = "primitive"
    backend: str = "kinematic"
    range_noise: float = 0.0
    spurious: float = 0.0
    blocked_sector: float = 0.0
    odometry_drift: float = 0.0
    delay: float = 0.0
    people: int | None = None
    motion: bool | None = None
    turn_error: float = 0.0
    weak_brakes: float = 0.0
    skid: float = 0.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "beams", require_integer("beams", self.beams, 16, MAX_BEAMS))
        require_number("control_hz", self.control_hz, 1, 1000)
        require_choice("guidance", self.guidance, GUIDANCES)
        require_choice("action_mode", self.action_mode, ACTION_MODES)
        require_choice("backend", self.backend, BACKENDS)
        for name, limit in FAULT_LIMITS.items():
            require_number(name, getattr(self, name), 0, limit)
        for name in BASE_FAULTS:
            if getattr(self, name) and self.backend != "kinematic":
                raise CrossnavError(f"{name} has no effect on a body with physics of its own; leave it at 0.")
        if self.motion not in (None, False, True):
            raise CrossnavError(f"motion is {self.motion!r}; give True, False or None.")
        if self.people is not None:
            object.__setattr__(self, "people", require_integer("people", self.people, 0, MAX_PEOPLE))
        if self.delay * self.control_hz > MAX_DELAY_STEPS:
            raise CrossnavError(f"delay spans over {MAX_DELAY_STEPS} steps; lower it or control_hz.")

    @classmethod
    def from_keywords(cls, keywords: dict[str, object]) -> "Settings":
        for name in keywords:
            require_choice("setting", name, cls.__dataclass_fields__)
        return cls(**keywords)  # type: ignore[arg-type]
