"""What a locomotion policy is given, and what it returns."""

import math
from typing import Protocol

import numpy as np

from crossnav.kernels.jit import kernel

FALLEN_TILT = math.radians(45)
FALLEN_HEIGHT = 0.6
"""A base below this share of its standing height has fallen."""

LEGGED_STATE = np.dtype(
    [
        ("position", float, 3),
        ("orientation", float, 4),
        ("joint_angles", float, 12),
        ("velocity", float, 3),
        ("angular_velocity", float, 3),
        ("joint_speeds", float, 12),
    ]
)
"""The base's position, (w, x, y, z) quaternion and velocity are in the world's frame, and its angular
velocity in its own. Joints are in the order of `quadrupeds.JOINTS`."""


class Locomotion(Protocol):
    """Turns twists into joint torques, for a batch of robots of one model."""

    def reset(self, index: int) -> None:
        """Forget one robot's past: it now stands still, in its model's stance."""

    def torques(self, states: np.ndarray, twists: np.ndarray, dt: float) -> np.ndarray:
        """The (n, 12) torques to hold for `dt`, at most 5 ms, given (n,) LEGGED_STATE and (n, 3) twists."""


@kernel
def has_fallen(states: np.ndarray, index: int, standing_height: float) -> bool:
    _, x, y, _ = states[index].orientation
    upright = 1 - 2 * (x * x + y * y) > math.cos(FALLEN_TILT)
    return not (upright and states[index].position[2] > FALLEN_HEIGHT * standing_height)


def planar_motion(states: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The (n, 3) poses and twists of the bases, seen from above."""
    poses, twists = np.empty((2, len(states), 3))
    w, x, y, z = states["orientation"].T
    poses[:, :2], poses[:, 2] = (
        states["position"][:, :2],
        np.arctan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z)),
    )
    velocity = (states["velocity"][:, 0] + 1j * states["velocity"][:, 1]) * np.exp(-1j * poses[:, 2])
    twists[:, 0], twists[:, 1], twists[:, 2] = velocity.real, velocity.imag, states["angular_velocity"][:, 2]
    return poses, twists
