"""What a locomotion policy is given, what it returns, and the floor that it walks on."""

import math
from typing import Protocol

import numpy as np

from crossnav.kernels.jit import kernel
from crossnav.kernels.records import Record

FLOOR_FRICTION = 1.0
CONTACT_TIME = 0.01
CONTACT_IMPEDANCE = (0.95, 0.99, 0.001, 0.5, 2.0)
"""With CONTACT_TIME, MuJoCo's `solimp` and `solref`. At its defaults, a B2's feet sink 2 cm."""
FALLEN_TILT = math.radians(45)
FALLEN_HEIGHT = 0.6
"""A base below this share of its standing height has fallen."""


class LeggedState(Record):
    """The base's position, (w, x, y, z) quaternion and velocity are in the world's frame, and its angular
    velocity in its own. Joints are in the order of `quadrupeds.JOINTS`."""

    position = np.zeros(3)
    orientation = np.zeros(4)
    joint_angles = np.zeros(12)
    velocity = angular_velocity = np.zeros(3)
    joint_speeds = np.zeros(12)


class Locomotion(Protocol):
    """Turns twists into joint torques, for a batch of robots of one model."""

    def reset(self, index: int) -> None:
        """Forget one robot's past: it now stands still, in its model's stance."""

    def torques(self, states: np.ndarray, twists: np.ndarray, dt: float) -> np.ndarray:
        """The (n, 12) torques to hold for `dt`, at most 5 ms, given (n,) `LeggedState` and (n, 3) twists."""


@kernel
def has_fallen(states: np.ndarray, index: int, standing_height: float) -> bool:
    _, x, y, _ = states[index].orientation
    upright = 1 - 2 * (x * x + y * y) > math.cos(FALLEN_TILT)
    return not (upright and states[index].position[2] > FALLEN_HEIGHT * standing_height)


def planar_motion(states: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The (n,) yaws and (n, 3) twists of the bases, seen from above."""
    w, x, y, z = states["orientation"].T
    yaws = np.arctan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z))
    velocity = (states["velocity"][:, 0] + 1j * states["velocity"][:, 1]) * np.exp(-1j * yaws)
    return yaws, np.column_stack([velocity.real, velocity.imag, states["angular_velocity"][:, 2]])
