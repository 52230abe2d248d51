"""What the legged simulator asks of a physics engine."""

from typing import Protocol

import numpy as np

from crossnav.envs.physics.quadrupeds import Quadruped

LONGEST_STEP = 0.005
FLOOR_FRICTION = 1.0
CONTACT_TIME = 0.01
CONTACT_IMPEDANCE = (0.95, 0.99, 0.001, 0.5, 2.0)
"""With CONTACT_TIME, MuJoCo's `solimp` and `solref`. At its defaults, a B2's feet sink 2 cm."""


class Engine(Protocol):
    """A batch of robots of one model, each on a floor of its own among SOLID obstacles."""

    @property
    def states(self) -> np.ndarray:
        """(n,) LEGGED_STATE, kept up to date."""

    def furnish(self, index: int, solids: np.ndarray, people: np.ndarray) -> None:
        """Replace the obstacles around one robot."""

    def place(self, index: int, state: np.ndarray) -> None:
        """Put one robot in a state, (37,) in the order of LEGGED_STATE."""

    def move_people(self, index: int, people: np.ndarray) -> None:
        """Move the people that `furnish` was given."""

    def step(self, torques: np.ndarray, active: list[int]) -> list[int]:
        """Advance at least the `active` robots by one step, and return those that touch an obstacle."""

    def cast(self, index: int, origins: np.ndarray, directions: np.ndarray, reach: float) -> np.ndarray:
        """The (origins, directions) distances to obstacles, negative for no hit. Rays ignore the robot."""

    def close(self) -> None:
        """Release the engine."""


def open_engine(backend: str, quadruped: Quadruped, count: int, dt: float) -> Engine:
    """`count` robots in "mujoco" or "isaaclab", stepping by `dt`."""
    if backend == "isaaclab":
        from crossnav.envs.physics.isaaclab_engine import IsaacLabEngine

        return IsaacLabEngine(quadruped, count, dt)
    from crossnav.envs.physics.mujoco_engine import MujocoEngine

    return MujocoEngine(quadruped, count, dt)
