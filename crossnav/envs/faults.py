"""Faults of the sensors and the base. Each environment has its own random numbers, whatever the batch."""

import math

import numpy as np

from crossnav.envs.state import EnvState, RandomStream, RangeFaults, Rules
from crossnav.kernels.geometry import wrap
from crossnav.kernels.jit import inline, kernel
from crossnav.kernels.lanes import LANE_INDICES, LANES, load, store, where
from crossnav.perception.memory import in_view
from crossnav.perception.outline import BLIND
from crossnav.perception.sectors import block_at
from crossnav.robot.body import Body
from crossnav.robot.envelope import envelope_of
from crossnav.robot.motion import Twist


@inline
def _random_bits(state: RandomStream) -> np.uint64:
    """SplitMix64."""
    state.random += np.uint64(0x9E3779B97F4A7C15)
    mixed = (state.random ^ (state.random >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return mixed ^ (mixed >> np.uint64(31))


@inline
def _uniform(state: RandomStream) -> float:
    return np.int64(_random_bits(state) >> np.uint64(11)) * 2.0**-53


@inline
def _normal(state: RandomStream) -> float:
    return math.sqrt(-2 * math.log(1 - _uniform(state))) * math.cos(2 * math.pi * _uniform(state))


@kernel
def draw_episode_faults(rules: Rules, state: EnvState) -> None:
    state.speed_bias = rules.odometry_drift * (2 * _uniform(state) - 1)
    state.turn_bias = rules.odometry_drift * (2 * _uniform(state) - 1)
    state.veer = rules.odometry_drift * (2 * _uniform(state) - 1)
    state.blocked_bearing = math.pi * (2 * _uniform(state) - 1)
    state.turn_gain = 1 + (rules.turn_error * (2 * _uniform(state) - 1) if rules.turn_error else 0)
    state.grip = 1 - (rules.weak_brakes * _uniform(state) if rules.weak_brakes else 0)
    state.sideslip = state.wheels.vx = state.wheels.vy = 0


@inline
def as_odometry_reads(state: EnvState, twist: Twist) -> Twist:
    """A twist, or a displacement, with this episode's errors of scale and its veer per metre."""
    scale = 1 + state.speed_bias
    return Twist(
        twist.vx * scale, twist.vy * scale, twist.yaw_rate * (1 + state.turn_bias) + twist.vx * state.veer
    )


@kernel
def hide_unseen(rules: Rules, state: EnvState, body: Body, directions: np.ndarray, seen: np.ndarray) -> None:
    """Mark BLIND the sectors whose return lies outside the field of view, or in the blocked wedge."""
    count = len(seen)
    for block in range(0, count, LANES):
        first = block_at(block, count)[0]
        ranges, angles = load(seen, first), (load(LANE_INDICES, 0) + first) * (2 * math.pi / count)
        x, y = ranges * load(directions, first), ranges * load(directions, count + first)
        is_blocked = abs(wrap(angles - (math.pi + state.blocked_bearing))) < rules.blocked_sector / 2
        store(seen, first, where(is_blocked | ~in_view(state.sight, x, y), BLIND, ranges))


@kernel
def corrupt(rules: RangeFaults, state: RandomStream, body: Body, ranges: np.ndarray) -> None:
    """Add noise, then spurious returns, then dropout."""
    if rules.range_noise > 0:
        for sector in range(len(ranges)):
            if ranges[sector] < body.max_range:
                ranges[sector] = min(
                    max(ranges[sector] + rules.range_noise * _normal(state), 0), body.max_range
                )
    if rules.spurious > 0:
        nearest = envelope_of(body).turning_radius
        for sector in range(len(ranges)):
            if _uniform(state) < rules.spurious and ranges[sector] > nearest:
                ranges[sector] = nearest + _uniform(state) * (ranges[sector] - nearest)
    if rules.dropout > 0:
        for sector in range(len(ranges)):
            ranges[sector] = body.max_range if _uniform(state) < rules.dropout else ranges[sector]
