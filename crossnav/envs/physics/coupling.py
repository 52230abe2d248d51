"""Kernels that pass commands from environments to their walking robots, and motion back."""

import math

import numpy as np

from crossnav.envs.movement import command_in_force, is_at_fault, measure_clearance, pose_of, record_motion
from crossnav.envs.physics.legs import rotation, turned, vector
from crossnav.envs.physics.locomotion import has_fallen
from crossnav.envs.state import Batch
from crossnav.kernels.jit import kernel
from crossnav.robot.envelope import envelope_of
from crossnav.robot.motion import Twist, pose_at


@kernel
def read_commands(rules: np.ndarray, states: np.ndarray, elapsed: float, twists: np.ndarray) -> None:
    for index in range(len(states)):
        state = states[index]
        twists[index, 0], twists[index, 1], twists[index, 2] = command_in_force(rules[0], state, elapsed)
        if state.paused or state.collided:
            twists[index] = 0


@kernel
def follow_legs(batch: Batch, index: int, legged: np.ndarray, height: float, touching: bool) -> bool:
    """Take an environment's pose and twist from its robot. Returns whether that has fallen."""
    state, base = batch.states[index], legged[index]
    axes = rotation(base.orientation)
    pose = pose_at(base.position[0], base.position[1], math.atan2(axes[0][1], axes[0][0]))
    vx, vy, _ = turned(vector(base.velocity), -pose.yaw)
    fallen = has_fallen(legged, index, height)
    state.collided = touching or fallen
    groups, envelope = batch.groups[state.slot], envelope_of(batch.observed.bodies[index])
    before = Twist(state.twist.vx, state.twist.vy, state.twist.yaw_rate)
    state.drove_into = is_at_fault(groups, state, envelope, pose, before) if touching else fallen
    twist = Twist(0.0, 0.0, 0.0) if state.collided else Twist(vx, vy, base.angular_velocity[2])
    if math.isfinite(pose.x + pose.y + pose.yaw):
        record_motion(batch.rules[0], state, pose, twist)
    gap = measure_clearance(groups, state, envelope, pose_of(state.pose))
    state.clearance = 0.0 if touching else max(gap, 0.0)
    return fallen
