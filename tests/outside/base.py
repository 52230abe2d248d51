"""A base that follows delayed commands with lag, within acceleration limits, a millisecond at a time."""

import math

import numpy as np
from numba import njit

from tests.outside.world import Envelope, clearance, envelope_of, turning_radius

TICK = 0.001
STATE = np.dtype(
    [("pose", float, 3), ("twist", float, 3), ("accelerations", float, 3), ("shape", float, 5)]
    + [(name, float) for name in ("response", "turning_radius", "least", "bound", "distance")]
    + [("tick", int), ("delay", int), ("grip", float), ("turn_gain", float), ("wheels", float, 3)]
)
"""`least` is the least clearance so far, and `bound` is known to be under the present one."""


def speed_limits(body):
    return np.array([body.max_vx, body.max_vy, body.max_yaw_rate])


def accelerations(body):
    """As declared, or from rest to each limit in 0.4 s."""
    declared = (body.max_ax, body.max_ay, body.max_yaw_accel)
    return np.array([a or speed / 0.4 for a, speed in zip(declared, speed_limits(body), strict=True)])


class Base:
    """Its `track` holds (x, y, cos, sin) at every tick so far."""

    def __init__(self, body, solids, start, delay, seconds, skid=None):
        self._states, self._solids, ticks = np.zeros(1, STATE), solids, round(seconds / TICK) + 200
        state = self.state = self._states[0]
        state["pose"], state["shape"], state["delay"] = start, envelope_of(body), round(delay / TICK)
        state["accelerations"], state["turning_radius"] = accelerations(body), turning_radius(body)
        state["response"], state["least"] = -math.expm1(-TICK / body.lag) if body.lag else 1, np.inf
        state["grip"], state["turn_gain"] = skid or (0, 1)
        state["wheels"][:2] = start[:2]
        self.pose, self.twist = state["pose"], state["twist"]
        self.track, self._commands = np.empty((ticks, 4)), np.zeros((1024, 3))
        self.track[0] = *start[:2], math.cos(start[2]), math.sin(start[2])

    def odometry(self):
        """The pose and the twist that it reports. One that skids has its wheels' speed and a true heading."""
        if not self.state["grip"]:
            return self.pose.tolist(), self.twist.tolist()
        x, y, speed = self.state["wheels"].tolist()
        return [x, y, self.pose[2]], [speed, 0.0, self.twist[2]]

    def advance(self, command, ticks):
        """Send a command and let time pass. Returns whether the body touched something."""
        return _advance(self._states, self._solids, self.track, self._commands, *command, ticks)


@njit(cache=True)
def _skid(state, command, mean):
    """The wheels follow at once, and friction pulls the body after them: less well sideways."""
    twist, wheels = state.twist, state.wheels
    along, across = command[0] - twist[0], -twist[1]
    pull = state.grip * TICK / max(math.hypot(along, across), 0.1)
    twist[0], twist[1] = (
        twist[0] + pull * along + twist[2] * twist[1] * TICK,
        twist[1] + 0.6 * pull * across - twist[2] * twist[0] * TICK,
    )
    turning = 3 * state.grip * TICK
    twist[2] += min(max((state.turn_gain * command[2] - twist[2]) * TICK / 0.08, -turning), turning)
    mean[:] = twist * TICK
    wheels[2] += (command[0] - wheels[2]) * TICK / 0.06
    wheels[0] += wheels[2] * TICK * math.cos(state.pose[2])
    wheels[1] += wheels[2] * TICK * math.sin(state.pose[2])


@njit(cache=True)
def _advance(states, solids, track, commands, vx, vy, yaw_rate, ticks):
    state = states[0]
    pose, twist, sizes = state.pose, state.twist, state.shape
    shape, mean = Envelope(sizes[0], sizes[1], sizes[2], sizes[3], sizes[4]), np.empty(3)
    for _ in range(ticks):
        sent = commands[(state.tick + state.delay) % len(commands)]
        sent[0], sent[1], sent[2] = vx, vy, yaw_rate
        if state.grip:
            _skid(state, commands[state.tick % len(commands)], mean)
        for axis in range(0 if state.grip else 3):
            most = state.accelerations[axis] * TICK
            wanted = (commands[state.tick % len(commands), axis] - twist[axis]) * state.response
            change = min(max(wanted, -most), most)
            mean[axis] = (twist[axis] + change / 2) * TICK
            twist[axis] += change
        pose[2] += mean[2]
        cos, sin = math.cos(pose[2]), math.sin(pose[2])
        mid_cos, mid_sin = (cos + track[state.tick, 2]) / 2, (sin + track[state.tick, 3]) / 2
        pose[0] += mean[0] * mid_cos - mean[1] * mid_sin
        pose[1] += mean[0] * mid_sin + mean[1] * mid_cos
        state.tick += 1
        row = track[state.tick]
        row[0], row[1], row[2], row[3] = pose[0], pose[1], cos, sin
        moved = math.sqrt(mean[0] ** 2 + mean[1] ** 2)
        state.distance += moved
        state.bound -= moved + abs(mean[2]) * state.turning_radius
        if state.bound < state.least:
            state.bound = clearance(solids, shape, pose[0], pose[1], cos, sin)
            state.least = min(state.least, state.bound)
            if state.least <= 0:
                return True
    return False
