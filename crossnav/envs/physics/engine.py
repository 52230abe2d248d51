"""What the legged simulator asks of a physics engine."""

from typing import Protocol

import numpy as np

from crossnav.envs.physics.mujoco_engine import MujocoEngine
from crossnav.envs.physics.quadrupeds import Quadruped

LONGEST_STEP = 0.005


class Engine(Protocol):
    """A batch of robots of one model, each on a floor of its own among `Solid` obstacles."""

    @property
    def states(self) -> np.ndarray:
        """(n,) `LeggedState`, kept up to date."""

    def set_obstacles(self, index: int, solids: np.ndarray, people: np.ndarray) -> None:
        """Replace the obstacles around one robot."""

    def place(self, index: int, state: np.ndarray) -> None:
        """Put one robot in a state, (37,) in the order of `LeggedState`."""

    def move_people(self, index: int, people: np.ndarray) -> None:
        """Move the people that `set_obstacles` was given."""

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
    return MujocoEngine(quadruped, count, dt)
