"""Walk a robot on an empty floor, to learn how it follows commands and what its gait sweeps."""

import dataclasses
import math
from collections.abc import Callable
from contextlib import closing
from typing import NamedTuple

import mujoco
import numpy as np

from crossnav.envs.physics.engine import LONGEST_STEP, open_engine
from crossnav.envs.physics.locomotion import Locomotion, has_fallen, planar_motion
from crossnav.envs.physics.quadrupeds import Quadruped, quadruped_for, read_spec
from crossnav.envs.physics.solids import Solid
from crossnav.envs.physics.trot import Trot
from crossnav.errors import CrossnavError, require_integer, require_number
from crossnav.robot.descriptor import Descriptor
from crossnav.robot.fitting import Recording
from crossnav.robot.primitives import PRIMITIVES, scale_twists

ROBOTS = 12
SAMPLE_TIME = 0.02
HOLDS = (0.1, 0.2, 0.3, 0.5, 0.8, 1.2)
"""Seconds for which a command lasts."""


class Walk(NamedTuple):
    """Robots that walk side by side: (samples, robots) `LeggedState`, and the twist asked from each on."""

    states: np.ndarray
    commands: np.ndarray

    def recording(self) -> Recording:
        """One robot after another, a minute apart."""
        samples, robots = self.states.shape
        starts = np.arange(robots)[:, None] * (samples * SAMPLE_TIME + 60)
        times = (np.arange(samples) * SAMPLE_TIME + starts).ravel()
        twists = planar_motion(self.states.T.ravel())[1]
        return Recording(times, self.commands.swapaxes(0, 1).reshape(-1, 3), times, twists)


def random_commands(
    robot: Descriptor, seconds: float, seed: int, choices: np.ndarray = PRIMITIVES
) -> np.ndarray:
    """(samples, ROBOTS, 3) twists that jump between normalized `choices`, and last `seconds` in all."""
    samples = round(require_number("seconds", seconds, 24, 3600) / ROBOTS / SAMPLE_TIME)
    rng = np.random.default_rng(require_integer("seed", seed))
    lengths = np.round(rng.choice(HOLDS, (ROBOTS, samples)) / SAMPLE_TIME).astype(int)
    picks = [np.repeat(rng.integers(len(choices), size=samples), row)[:samples] for row in lengths]
    return scale_twists(robot.to_vector(), choices[np.transpose(picks)])


def walk(
    robot: Descriptor,
    commands: np.ndarray,
    backend: str = "mujoco",
    make_locomotion: Callable[[Quadruped, int], Locomotion] = Trot,
) -> Walk:
    """Give each robot its (samples, robots, 3) commands. A fall is an error.

    Returns:
        What the robots did, for `with_swept_envelope` and, by its `recording()`, for `fit_dynamics`.

    Raises:
        CrossnavError: The robot fell, or is not one that the back end has.
    """
    quadruped, count, nothing = quadruped_for(robot), commands.shape[1], Solid.array(0)
    locomotion, everyone, states = make_locomotion(quadruped, count), list(range(count)), []
    if isinstance(locomotion, Trot):
        locomotion.require_speeds(robot)
    with closing(open_engine(backend, quadruped, count, LONGEST_STEP)) as engine:
        for index in everyone:
            engine.set_obstacles(index, nothing, nothing)
            engine.place(index, quadruped.standing_at(0, 0, 0))
            locomotion.reset(index)
        for twists in commands:
            states.append(engine.states.copy())
            for _ in range(round(SAMPLE_TIME / LONGEST_STEP)):
                engine.step(locomotion.torques(engine.states, twists, LONGEST_STEP), everyone)
            if any(has_fallen(engine.states, index, quadruped.build.height) for index in everyone):
                raise CrossnavError(f"{quadruped.name} fell on an empty floor; lower its speed limits.")
    return Walk(np.array(states), commands)


def swept_extents(quadruped: Quadruped, states: np.ndarray) -> np.ndarray:
    """(n, 5): how far the model's collision shapes reach ahead, behind, left, right and up in each state."""
    model, yaws = read_spec(quadruped.name).compile(), planar_motion(states)[0]
    data, centres, axes = mujoco.MjData(model), [], []
    for state in states:
        data.qpos = np.r_[0, 0, state["position"][2], state["orientation"], state["joint_angles"]]
        mujoco.mj_kinematics(model, data)
        centres.append(data.geom_xpos.copy())
        axes.append(data.geom_xmat.reshape(-1, 3, 3).copy())
    cos, sin, zero = np.cos(yaws), np.sin(yaws), np.zeros(len(yaws))
    ways = np.array(
        [(cos, sin, zero), (-cos, -sin, zero), (-sin, cos, zero), (sin, -cos, zero), (zero, zero, zero + 1)]
    )
    local = np.abs(np.einsum("win,ngij->nwgj", ways, axes))
    radius, half_length, kind = model.geom_size[:, 0], model.geom_size[:, 1], mujoco.mjtGeom
    by_shape = {
        kind.mjGEOM_BOX: (local * model.geom_size).sum(-1),
        kind.mjGEOM_CAPSULE: radius + half_length * local[..., 2],
        kind.mjGEOM_CYLINDER: radius * np.hypot(local[..., 0], local[..., 1]) + half_length * local[..., 2],
    }
    reach = np.select([model.geom_type == int(shape) for shape in by_shape], list(by_shape.values()), radius)
    return (np.einsum("win,ngi->nwg", ways, centres) + reach).max(-1)


def with_swept_envelope(robot: Descriptor, walked: Walk) -> Descriptor:
    """`robot`, its envelope grown to hold all of a walk, to the next 5 mm."""
    front, rear, left, right, top = swept_extents(quadruped_for(robot), walked.states.ravel()).max(0)
    swept = {"front": front, "rear": rear, "half_width": max(left, right), "height": top}
    grown = {name: max(math.ceil(size * 200) / 200, getattr(robot, name)) for name, size in swept.items()}
    return dataclasses.replace(robot, **grown)
