"""A model-based trot: stance feet push the base along the command, and swing feet step for balance."""

import math
from typing import NamedTuple

import numpy as np

from crossnav.envs.physics.gaits import GAITS, Gait
from crossnav.envs.physics.legs import (
    Axes,
    Vector,
    add,
    cross,
    foot_and_jacobian,
    rotation,
    scaled,
    share_load,
    store,
    times,
    transposed_times,
    turned,
    vector,
    weighted,
)
from crossnav.envs.physics.locomotion import LeggedState
from crossnav.envs.physics.quadrupeds import Build, Quadruped
from crossnav.errors import CrossnavError
from crossnav.kernels.geometry import clip
from crossnav.kernels.jit import Precompiled, kernel
from crossnav.kernels.records import Record
from crossnav.robot.descriptor import Descriptor

GRAVITY = 9.81
DRIFT_MEMORY = 0.5
"""Seconds over which the base makes up the ground that it has lost."""
RESTING_SPEED = 0.05
SWING_DAMPING = 0.8


class _GaitState(Record):
    """`twist` is the reference. `lift_offs` are in the world's frame, and all else in the level frame that
    turns with the base."""

    cycle = rested = 0.0
    limits = np.zeros(4)
    twist = acceleration = drift = np.zeros(3)
    lift_offs = arms = forces = pulls = np.zeros((4, 3))


class _Base(NamedTuple):
    axes: Axes
    yaw: float
    velocity: Vector
    """In the level frame."""


class Trot:
    """The built-in `Locomotion`, for `count` robots."""

    def __init__(self, quadruped: Quadruped, count: int) -> None:
        self.name, self.build, self.gait = quadruped.name, quadruped.build, GAITS[quadruped.name]
        self._memories = _GaitState.array(count)

    def require_speeds(self, robot: Descriptor) -> None:
        """Refuse a robot that would command more than the gait can do."""
        names = ("max_vx", "max_vy", "max_yaw_rate", "max_reverse")
        for name, top in zip(names, (*self.gait.top_speeds, self.gait.top_speeds[0]), strict=True):
            if (getattr(robot, name) or 0) > top + 1e-6:
                raise CrossnavError(
                    f"{name} is over the {top:g} at which {self.name} can trot; lower it, or use a "
                    "locomotion policy of your own."
                )

    def reset(self, index: int) -> None:
        self._memories[index] = 0
        self._memories["rested"][index] = self.gait.period

    def torques(self, states: np.ndarray, twists: np.ndarray, dt: float) -> np.ndarray:
        torques = np.empty((count := len(self._memories), 12))
        states, twists = np.ascontiguousarray(states), np.ascontiguousarray(twists, float)
        if (states.dtype, states.shape, twists.shape) != (LeggedState.dtype, (count,), (count, 3)):
            raise CrossnavError(f"this trot is for {count} robots; give each a state and a twist.")
        _trot_all(self.build, self.gait, self._memories, states, twists, float(dt), torques)
        return torques


@kernel
def _swing_progress(gait: Gait, memory: _GaitState, leg: int) -> float:
    """From 0 to 1 through a leg's swing; negative while it stands. Diagonal legs move together."""
    phase = (memory.cycle + (0.5 if leg in (0, 3) else 0.0)) % 1.0
    return (phase - gait.duty) / (1 - gait.duty)


@kernel
def _ramped(gait: Gait, twist: Vector, command: Vector, time: float) -> Vector:
    """The reference twist after `time` more seconds of a command."""
    (x, y, yaw), (most_x, most_y, most_yaw) = add(command, twist, -1.0), scaled(gait.ramp, time)
    return add(twist, (clip(x, -most_x, most_x), clip(y, -most_y, most_y), clip(yaw, -most_yaw, most_yaw)))


@kernel
def _follow_command(gait: Gait, memory: _GaitState, base: _Base, command: Vector, dt: float) -> None:
    """Ramp the reference twist, and advance the gait unless the robot has come to rest on four feet."""
    before = vector(memory.twist)
    vx, vy, yaw_rate = twist = _ramped(gait, before, command, dt)
    store(memory.twist, twist)
    store(memory.acceleration, add((-yaw_rate * vy, yaw_rate * vx, 0.0), add(twist, before, -1.0), 1 / dt))
    slow = math.hypot(base.velocity[0], base.velocity[1]) < RESTING_SPEED
    memory.rested = memory.rested + dt if slow and abs(vx) + abs(vy) + abs(yaw_rate) < 1e-6 else 0.0
    if memory.rested < gait.period or memory.cycle % 0.5 >= gait.duty - 0.5:
        memory.cycle = (memory.cycle + dt / gait.period) % 1.0


@kernel
def _wanted_wrench(
    build: Build, gait: Gait, memory: _GaitState, state: LeggedState, base: _Base, dt: float
) -> tuple[Vector, Vector]:
    """The force and moment that keep the base level, at its height and on the reference twist."""
    spin, drift, most = vector(state.angular_velocity), vector(memory.drift), gait.max_correction
    error = add(vector(memory.twist), (base.velocity[0], base.velocity[1], spin[2]), -1.0)
    drift = add(turned(drift, -spin[2] * dt), add(error, drift, -1 / DRIFT_MEMORY), dt)
    store(memory.drift, drift)
    x, y, yaw = add(weighted(gait.speed_gains, error), drift, gait.drift_gain)
    x, y, yaw = add(vector(memory.acceleration), (clip(x, -most, most), clip(y, -most, most), yaw))
    stiffness, damping = gait.level_frequency**2, 2 * gait.level_damping * gait.level_frequency
    z = GRAVITY + stiffness * (build.height - state.position[2]) - damping * base.velocity[2]
    roll = -stiffness * base.axes[1][2] - damping * spin[0]
    pitch = stiffness * base.axes[0][2] - damping * spin[1]
    return scaled((x, y, z), build.mass), weighted(vector(build.inertia), (roll, pitch, yaw))


@kernel
def _plan_stance(
    build: Build, gait: Gait, memory: _GaitState, state: LeggedState, base: _Base, dt: float
) -> None:
    """Choose the ground's forces on the feet."""
    force, moment = _wanted_wrench(build, gait, memory, state, base, dt)
    for leg in range(4):
        foot, _ = foot_and_jacobian(build, leg, state.joint_angles)
        arm = turned(times(base.axes, add(foot, vector(build.centre_of_mass), -1.0)), -base.yaw)
        arm, pull = add(arm, (0.0, 0.0, -build.foot_radius)), vector(memory.pulls[leg])
        force, moment = add(force, pull, gait.recoil), add(moment, cross(arm, pull), gait.recoil)
        store(memory.arms[leg], arm)
        memory.limits[leg] = build.mass * GRAVITY if _swing_progress(gait, memory, leg) < 0 else 0.0
    share_load(memory.arms, memory.limits, force, moment, gait.moment_prices, memory.forces)


@kernel
def _foothold(
    build: Build, gait: Gait, memory: _GaitState, base: _Base, command: Vector, leg: int, wait: float
) -> Vector:
    """Where a foot should land in `wait` seconds, from the base: Raibert's rule, on the coming reference."""
    now, stance = vector(memory.twist), gait.duty * gait.period
    ahead = wait + gait.stride * stance
    mean = _ramped(gait, now, command, ahead / 2)
    home = (build.hips[leg, 0] + gait.home[0], math.copysign(gait.home[1], build.hips[leg, 1]), 0.0)
    x, y, _ = add(turned(home, mean[2] * ahead), turned(mean, mean[2] * ahead / 2), ahead)
    first = turned(_ramped(gait, now, command, wait), mean[2] * wait)
    last = turned(_ramped(gait, now, command, wait + stance), mean[2] * (wait + stance))
    balance = scaled(add(first, last, -1.0), build.height / (GRAVITY * stance))
    slip, lost = add(base.velocity, now, -1.0), memory.drift
    x += slip[0] * (wait + gait.catch[0]) + balance[0] * gait.lean[0] - lost[0] * gait.recover[0]
    y += slip[1] * (wait + gait.catch[1]) + balance[1] * gait.lean[1] - lost[1] * gait.recover[1]
    return turned((x, y, 0.0), base.yaw)


@kernel
def _swing_pull(
    gait: Gait, start: Vector, end: Vector, progress: float, foot: Vector, velocity: Vector
) -> Vector:
    """The force that keeps a foot on a smooth arch from `start` to `end`."""
    pace = math.pi / ((1 - gait.duty) * gait.period)
    cos, sin = math.cos(math.pi * progress), math.sin(math.pi * progress)
    stride, arch = add(end, start, -1.0), (0.0, 0.0, gait.step_height)
    place = add(add(start, stride, (1 - cos) / 2), arch, sin * sin)
    speed = add(scaled(stride, pace * sin / 2), arch, 2 * pace * sin * cos)
    pull = add(scaled(stride, pace**2 * cos / 2), arch, 2 * pace**2 * (cos * cos - sin * sin))
    pull = add(pull, add(place, foot, -1.0), gait.swing_frequency**2)
    pull = add(pull, add(speed, velocity, -1.0), 2 * SWING_DAMPING * gait.swing_frequency)
    return scaled(pull, gait.foot_mass)


@kernel
def _leg_torques(
    build: Build, gait: Gait, memory: _GaitState, state: LeggedState, base: _Base, command: Vector, leg: int
) -> Vector:
    offset, jacobian = foot_and_jacobian(build, leg, state.joint_angles)
    relative = add(
        times(jacobian, vector(state.joint_speeds[3 * leg :])), cross(vector(state.angular_velocity), offset)
    )
    foot = add(vector(state.position), times(base.axes, offset))
    velocity = add(vector(state.velocity), times(base.axes, relative))
    progress = _swing_progress(gait, memory, leg)
    if progress < 0:
        ground = turned(vector(memory.forces[leg]), base.yaw)
        force = add(scaled(velocity, -gait.grip * gait.foot_mass), ground, -1.0)
        store(memory.lift_offs[leg], foot)
        memory.pulls[leg] = 0
    else:
        wait = (1 - progress) * (1 - gait.duty) * gait.period
        x, y, _ = _foothold(build, gait, memory, base, command, leg, wait)
        end = (state.position[0] + x, state.position[1] + y, build.foot_radius - gait.press)
        force = _swing_pull(gait, vector(memory.lift_offs[leg]), end, progress, foot, velocity)
        store(memory.pulls[leg], turned(force, -base.yaw))
    return transposed_times(jacobian, transposed_times(base.axes, force))


@kernel
def _trot(
    build: Build,
    gait: Gait,
    memories: np.ndarray,
    states: np.ndarray,
    twists: np.ndarray,
    dt: float,
    torques: np.ndarray,
) -> None:
    for index in range(len(states)):
        memory, state, command = memories[index], states[index], vector(twists[index])
        axes = rotation(state.orientation)
        yaw = math.atan2(axes[0][1], axes[0][0])
        base = _Base(axes, yaw, turned(vector(state.velocity), -yaw))
        _follow_command(gait, memory, base, command, dt)
        _plan_stance(build, gait, memory, state, base, dt)
        for leg in range(4):
            store(torques[index, 3 * leg :], _leg_torques(build, gait, memory, state, base, command, leg))
        for joint in range(12):
            speed = state.joint_speeds[joint]
            torques[index, joint] += (build.damping[joint] + build.friction[joint] / (abs(speed) + 1)) * speed


_trot_all = Precompiled(_trot)
