"""What a base shows of itself as it drives: that it turns more than it is told, or slides in turns."""

import math

import numpy as np

from crossnav.deploy.control.ride import no_faster
from crossnav.deploy.state import NavigatorState, Traction
from crossnav.kernels.geometry import clip
from crossnav.kernels.jit import inline, kernel
from crossnav.robot.motion import Twist, is_stop, scaled

_TRUSTED_GAIN, _HIGHEST_GAIN = 1.1, 2.0
_PRIOR, _MEMORY = 0.05, 20.0
"""A gain of 1 weighs as much as this many seconds of turning at 1 rad/s, and evidence fades over these."""
_STEADY = 0.25
_SLIPPING = 0.05
"""From this sideways speed in a turn on, a base counts as one that slides."""
_SLIDING, _GRIP_SHARE, _LEAST_GRIP = 0.08, 0.7, 0.8
"""A base that slides sideways at the first speed is held to this share of that turn's acceleration."""
_SLOWED_BY_SLIDING = 2.0
"""Metres a second of speed that are given up for each of sideslip."""
_RECOVERY = 0.02
"""The grip is taken to grow again by this share a second, since the floor may change."""


@inline
def begin_traction(traction: Traction, yaw_rate: float) -> None:
    traction.expected, traction.sent, traction.told, traction.turned = yaw_rate, yaw_rate, 0, 0
    traction.pivot = traction.spun = traction.slid = 0
    traction.gain, traction.grip, traction.has_slid = 1, math.inf, False


@kernel
def watch_traction(state: NavigatorState) -> None:
    traction, twist, elapsed = state.traction, state.track.twist, state.elapsed
    lag = state.body.lag + state.shield.delay / 2 + 0.01
    traction.expected += (traction.sent - traction.expected) * (1 - math.exp(-elapsed / lag))
    fading, sideslip = math.exp(-elapsed / _MEMORY), state.track.skid[1]
    if abs(traction.sent - traction.expected) < _STEADY * abs(traction.sent):
        traction.told = fading * traction.told + elapsed * traction.expected**2
        traction.turned = fading * traction.turned + elapsed * traction.expected * twist[2]
    gain = (traction.turned + _PRIOR) / (traction.told + _PRIOR)
    # Only less is ever sent. A base that turns too little is safe, and steering makes up for it.
    traction.gain = min(gain, _HIGHEST_GAIN) if gain > _TRUSTED_GAIN else 1.0
    traction.grip *= 1 + _RECOVERY * elapsed
    traction.spun = fading * traction.spun + elapsed * twist[2] ** 2
    traction.slid = fading * traction.slid - elapsed * twist[2] * sideslip
    traction.pivot = clip(traction.slid / (traction.spun + _PRIOR), 0.0, np.float64(state.body.front))
    outwards = abs(sideslip) if sideslip * twist[0] * twist[2] < 0 else 0.0
    traction.has_slid |= outwards > _SLIPPING
    if outwards > _SLIDING:
        traction.grip = min(traction.grip, max(_GRIP_SHARE * abs(twist[0] * twist[2]), _LEAST_GRIP))


@inline
def within_grip(state: NavigatorState, command: Twist) -> Twist:
    """The same arc, slowly enough not to slide."""
    traction, sideways = state.traction, abs(command.vx * command.yaw_rate)
    if traction.grip == math.inf:
        return command
    command = scaled(command, math.sqrt(traction.grip / sideways) if sideways > traction.grip else 1.0)
    return no_faster(command, max(state.body.max_vx - _SLOWED_BY_SLIDING * abs(state.track.skid[1]), 0.3))


@inline
def as_the_base_needs(state: NavigatorState, command: Twist) -> Twist:
    """A change of the gain makes no jump in what goes out."""
    traction, most = state.traction, state.body.max_yaw_accel * state.elapsed
    turn = command.yaw_rate / traction.gain
    traction.sent = 0.0 if is_stop(command) else clip(turn, traction.sent - most, traction.sent + most)
    return Twist(command.vx, command.vy, traction.sent)
