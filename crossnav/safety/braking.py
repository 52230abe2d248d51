"""Whether a body that is sent one more command can still brake to rest inside a boundary."""

import math
from typing import NamedTuple

import numpy as np

from crossnav.kernels.geometry import FAR, clip
from crossnav.kernels.jit import inline, kernel
from crossnav.kernels.lanes import LANES, bits, first_bit, lane, load, lowest, minimum, splat, where
from crossnav.kernels.records import Record, floats
from crossnav.perception.points import Points
from crossnav.robot.body import Body
from crossnav.robot.envelope import Envelope, capsule_clearance, envelope_of, point_clearance, swing_speed
from crossnav.robot.footprint import Footprint, footprint_clearance
from crossnav.robot.motion import Pose, Twist, advance, tick_of, to_local
from crossnav.safety.boundary import CAPACITY, Boundary

LEAST_GAP = 0.01
"""What is kept from the worst case that the scan allows. Half the margin is kept from the likely case."""
_DRIFT = 0.02
"""How far a predicted path may be off, per metre of it."""
_SLIDE, _MAX_SLIDE = 0.03, 0.01
"""A body inside its margin may lose this much clearance per metre, and in all: no path is quite parallel."""
_RETREAT = 0.1
"""A body that touches a segment must gain this much clearance per metre."""
_FINEST_SWING, _FINEST_STRIDE = 0.005, 0.04
"""Metres between checked poses: sideways, under LEAST_GAP; ahead, under the shortest body's length."""
_LONGEST_TICK = 0.05
"""The motion model's arcs stay exact enough for this many seconds."""
_SAME = 1e-5
"""The rounding error of a float32 clearance."""
_TOUCHING = 1e-3

Point = tuple[float, float]


class Hazards(Record):
    """The segments within reach. A body may come as near to each as `gap`, or as it is `now`.

    Where `gap` is FAR, it must draw away. `exempt` is FAR for those that need no margin, and `nearest` is the
    clearance from the middles of the others. `strictness` scales the gaps until the body has once been clear.
    `intruders` lie inside the envelope, so the `footprint` itself is kept off them. `leeway` is taken off
    each `now`, by a caller that knows from the exact returns that a sector's arc overstates them.
    """

    x0 = y0 = x1 = y1 = gap = now = exempt = floats(CAPACITY)
    count = 0
    nearest = strictness = leeway = 0.0
    footprint, intruders = Footprint(), Points()


class Sweep(NamedTuple):
    """A predicted motion so far: `spare` is negative once it has come too near."""

    pose: Pose
    twist: Twist
    travel: float
    spare: float


@inline
def _run_out(speed: float, acceleration: float, lag: float) -> float:
    return abs(speed) * (abs(speed) / (2 * max(acceleration, 1e-3)) + lag)


@inline
def fastest(a: Twist, b: Twist) -> Twist:
    return Twist(max(abs(a.vx), abs(b.vx)), max(abs(a.vy), abs(b.vy)), max(abs(a.yaw_rate), abs(b.yaw_rate)))


@inline
def stopping_reach(body: Body, twist: Twist, reaction: float) -> float:
    """A bound on how far any point of the body moves, if it brakes after `reaction` seconds."""
    envelope = envelope_of(body)
    turn = _run_out(twist.yaw_rate, body.max_yaw_accel, body.lag + reaction)
    sideways = _run_out(twist.vy, body.max_ay if body.max_vy > 0 else body.max_ax, body.lag + reaction)
    ahead = _run_out(twist.vx, body.max_ax, body.lag + reaction)
    return ahead + sideways + min(turn, 2.0) * (envelope.turning_radius - envelope.rounding)


@inline
def _add(hazards: Hazards, start: Point, end: Point, gap: float, now: float, exempt: float) -> None:
    index = hazards.count
    hazards.x0[index], hazards.y0[index] = start
    hazards.x1[index], hazards.y1[index] = end
    hazards.gap[index], hazards.now[index], hazards.exempt[index] = gap, now - _SAME, exempt
    hazards.count = min(index + 1, CAPACITY - LANES)


@kernel
def _add_outside(envelope: Envelope, hazards: Hazards, outer: Point, other: Point) -> None:
    """Of a segment that touches the body, add the part from one end up to it: no obstacle is on the body."""
    if point_clearance(envelope, *outer) <= _TOUCHING:
        return
    inner, share, step = outer, 0.0, 0.5
    for _ in range(10):
        x, y = (
            outer[0] + (share + step) * (other[0] - outer[0]),
            outer[1] + (share + step) * (other[1] - outer[1]),
        )
        if capsule_clearance(envelope, outer[0], outer[1], x, y, 0) > _TOUCHING:
            inner, share = (x, y), share + step
        step /= 2
    _add(hazards, outer, inner, FAR, capsule_clearance(envelope, *outer, *inner, 0), FAR)


@kernel
def select_hazards(body: Body, boundary: Boundary, reach: float, hazards: Hazards) -> None:
    """Keep the segments that matter if no point of the body moves farther than `reach`."""
    envelope, hazards.count, hazards.nearest = envelope_of(body), 0, FAR
    reach = reach * (1 + _DRIFT) + body.margin / 2 + LEAST_GAP
    for first in range(0, boundary.count, LANES):
        x0, y0 = load(boundary.x0, first), load(boundary.y0, first)
        x1, y1 = load(boundary.x1, first), load(boundary.y1, first)
        clearances = capsule_clearance(envelope, x0, y0, x1, y1, 0)
        middles = point_clearance(envelope, (x0 + x1) * 0.5, (y0 + y1) * 0.5)
        near = bits(clearances < reach + load(boundary.doubt, first))
        near &= (1 << min(boundary.count - first, LANES)) - 1
        while near:
            offset = first_bit(near)
            near &= near - 1
            index, now = first + offset, np.float64(lane(clearances, offset))
            start = np.float64(boundary.x0[index]), np.float64(boundary.y0[index])
            end = np.float64(boundary.x1[index]), np.float64(boundary.y1[index])
            if now <= _TOUCHING:
                _add_outside(envelope, hazards, start, end)
                _add_outside(envelope, hazards, end, start)
            else:
                exempt = 0.0 if boundary.remembered <= index < boundary.arcs else FAR
                eased = max(now - hazards.leeway, _TOUCHING)
                _add(hazards, start, end, LEAST_GAP + boundary.doubt[index], eased, exempt)
                hazards.nearest = min(hazards.nearest, lane(middles, offset) + exempt)
    hazards.strictness = clip(hazards.nearest / (2 * LEAST_GAP), hazards.strictness, 1)
    count = hazards.count
    for index in range(count, count + -count % LANES):
        hazards.x0[index] = hazards.y0[index] = hazards.x1[index] = hazards.y1[index] = 1e3
        hazards.gap[index] = hazards.now[index] = hazards.exempt[index] = 0


@inline
def _spare(body: Body, envelope: Envelope, hazards: Hazards, pose: Pose, travel: float) -> float:
    """The clearance at a pose, less what is required there."""
    # A body within its margin may leave, or slide along what it is near.
    keep = min(body.margin / 2, hazards.nearest - min(_SLIDE * travel, _MAX_SLIDE) - _SAME)
    spare = splat(FAR)
    for first in range(0, hazards.count, LANES):
        x0, y0 = to_local(pose, load(hazards.x0, first), load(hazards.y0, first))
        x1, y1 = to_local(pose, load(hazards.x1, first), load(hazards.y1, first))
        gap, now = load(hazards.gap, first), load(hazards.now, first)
        required = where(
            gap < FAR,
            minimum((gap + _DRIFT * travel) * hazards.strictness, now),
            now + min(_RETREAT * travel, LEAST_GAP),
        )
        likely = point_clearance(envelope, (x0 + x1) * 0.5, (y0 + y1) * 0.5) + load(hazards.exempt, first)
        spare = minimum(spare, minimum(capsule_clearance(envelope, x0, y0, x1, y1, required), likely - keep))
    least: float = np.float64(lowest(spare))
    intruders = hazards.intruders
    for index in range(intruders.count):
        x, y = np.float64(intruders.x[index]), np.float64(intruders.y[index])
        required = min(
            body.margin / 2 + LEAST_GAP, footprint_clearance(envelope, hazards.footprint, x, y) - _SAME
        )
        least = min(least, footprint_clearance(envelope, hazards.footprint, *to_local(pose, x, y)) - required)
    return least


@inline
def begin_sweep(twist: Twist) -> Sweep:
    return Sweep(Pose(0.0, 0.0, 0.0, 1.0, 0.0), twist, 0.0, 0.0)


@kernel
def hold(body: Body, hazards: Hazards, sight: float, sweep: Sweep, command: Twist, duration: float) -> Sweep:
    """Extend a sweep by `duration` of a command. An infinite one, of a zero twist, ends at rest."""
    envelope = envelope_of(body)
    pose, twist, travel, spare = sweep
    if body.max_vy == 0:
        # Wheels have no sideways motion to follow; what odometry reports there is noise.
        twist = Twist(twist.vx, 0.0, twist.yaw_rate)
    while duration > 1e-9 and spare >= 0:
        if duration == math.inf and stopping_reach(body, twist, 0.0) * (1 + _DRIFT) < max(spare, 1e-3):
            break
        # No point of the body moves farther in a tick than the spare clearance, or than is safe to skip.
        bound = fastest(twist, command)
        swing = swing_speed(envelope, bound) + 1e-9
        finest = min(_FINEST_SWING / swing, _FINEST_STRIDE / (bound.vx + 1e-9))
        step = min(max(spare / (swing + bound.vx), finest), _LONGEST_TICK, duration)
        before = twist
        pose, twist = advance(pose, twist, command, tick_of(body, step))
        bound = fastest(before, twist)
        travel, duration = travel + (bound.vx + swing_speed(envelope, bound)) * step, duration - step
        unseen = sight - envelope.turning_radius - math.sqrt(pose.x * pose.x + pose.y * pose.y)
        spare = min(_spare(body, envelope, hazards, pose, travel), unseen)
    return Sweep(pose, twist, travel, spare)
