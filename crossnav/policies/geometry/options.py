"""Each promising primitive's geometry: its clearance and cost, alone and with some fixed continuations.

The continuations are 28 of the teacher's 256, so this is a look-ahead of fixed size, not a search.
"""

import numpy as np

from crossnav.kernels.geometry import FAR, least_index
from crossnav.kernels.jit import inline, kernel
from crossnav.kernels.lanes import (
    LANE_INDICES,
    LANES,
    Lanes,
    lane,
    load,
    lowest,
    minimum,
    splat,
    store,
    where,
)
from crossnav.kernels.records import Record, floats
from crossnav.perception.points import Points
from crossnav.policies.features import OPTION_CHANNELS
from crossnav.robot.body import Body
from crossnav.robot.motion import Twist
from crossnav.robot.primitives import PADDED, normalized_lanes, normalized_primitive
from crossnav.teachers.planner.cost import (
    Problem,
    action_mask_lanes,
    charged,
    extend,
    first_braking_slack,
    first_stage,
    total_cost,
)
from crossnav.teachers.planner.manoeuvres import (
    HALT,
    HOLD,
    PURSUE,
    PURSUE_SLOWLY,
    SHIFT_LEFT,
    SHIFT_RIGHT,
    STRAIGHT,
    VEER_LEFT,
    VEER_RIGHT,
    one_manoeuvre,
)
from crossnav.teachers.planner.weights import Weights

_CONTINUATIONS = {
    PURSUE: (PURSUE, PURSUE_SLOWLY, VEER_LEFT, VEER_RIGHT, SHIFT_LEFT, SHIFT_RIGHT),
    PURSUE_SLOWLY: (PURSUE, HALT, HOLD),
    VEER_LEFT: (PURSUE, VEER_LEFT, VEER_RIGHT, SHIFT_LEFT),
    VEER_RIGHT: (PURSUE, VEER_RIGHT, VEER_LEFT, SHIFT_RIGHT),
    SHIFT_LEFT: (PURSUE, PURSUE_SLOWLY, VEER_LEFT),
    SHIFT_RIGHT: (PURSUE, PURSUE_SLOWLY, VEER_RIGHT),
    HOLD: (PURSUE, VEER_LEFT, VEER_RIGHT),
    STRAIGHT: (PURSUE,),
    HALT: (HALT,),
}
PROBES = np.array([(second, third) for second, thirds in _CONTINUATIONS.items() for third in thirds])
"""The continuations: a second and a third manoeuvre."""
_PROBE_COUNT = len(PROBES)
_BLOCKED_COST, _DROPPED_COST = 1.0, 100.0
_INDEX, _CHEAPEST, _FIRST_COST, _FIRST_SLACK, _BRAKING_SLACK, _IS_PREVIOUS, _OVER_PREVIOUS, _PROBE_COSTS = (
    range(8)
)
_PROBE_SLACKS = _PROBE_COSTS + _PROBE_COUNT
assert _PROBE_SLACKS + _PROBE_COUNT == OPTION_CHANNELS


class OptionWork(Record):
    promise, twists, channels = floats(PADDED), floats(3, LANES), floats(OPTION_CHANNELS, LANES)


@inline
def _shortlist(
    w: Weights,
    body: Body,
    problem: Problem,
    points: Points,
    twist: np.ndarray,
    previous: int,
    work: OptionWork,
) -> Twist:
    """The previous primitive, and the fifteen others that do best if the body then heads for its goal."""
    for first in range(0, PADDED, LANES):
        start = first_stage(w, body, problem, points, twist, previous, normalized_lanes(first))
        onward = extend(
            w, body, problem, points, start, one_manoeuvre(w, body, problem, start.command, PURSUE), False
        )
        cost = total_cost(w, onward) + where(start.slack < 0, _DROPPED_COST, 0)
        store(work.promise, first, where(action_mask_lanes(body, first), minimum(cost, FAR / 2), FAR))
    index = previous
    for slot in range(LANES):
        work.channels[_INDEX, slot], work.promise[index] = index, np.inf
        work.twists[0, slot], work.twists[1, slot], work.twists[2, slot] = normalized_primitive(index)
        index = least_index(work.promise, PADDED)
    return Twist(load(work.twists[0], 0), load(work.twists[1], 0), load(work.twists[2], 0))


@inline
def _squash(value: Lanes, scale: float) -> Lanes:
    return value / (abs(value) + scale)


@inline
def _encode_slack(slack: Lanes) -> Lanes:
    """In [-1, 1], with a step where the sweep begins to touch the scan."""
    return 0.7 * _squash(slack, 0.05) + where(slack < 0, -0.3, 0.3)


@kernel
def describe_options(
    w: Weights,
    body: Body,
    problem: Problem,
    points: Points,
    twist: np.ndarray,
    previous: int,
    work: OptionWork,
    options: np.ndarray,
) -> None:
    """Fill `options`, (LANES, OPTION_CHANNELS). Costs are relative to the cheapest, and squashed."""
    channels, primitives = work.channels, _shortlist(w, body, problem, points, twist, previous, work)
    start = first_stage(w, body, problem, points, twist, previous, primitives)
    braking = first_braking_slack(body, problem, points, twist, primitives)
    start = charged(start, where(braking < 0, w.unsafe, 0) + where(start.slack < 0, _DROPPED_COST, 0))
    second, cheapest = start, splat(FAR)
    for probe in range(_PROBE_COUNT):
        is_new = probe == 0 or PROBES[probe, 0] != PROBES[probe - 1, 0]
        branch = start if is_new else second
        for stage in range(0 if is_new else 1, 2):
            second = branch
            manoeuvre = one_manoeuvre(w, body, problem, branch.command, PROBES[probe, stage])
            branch = extend(w, body, problem, points, branch, manoeuvre, False)
        cheapest = minimum(cheapest, total_cost(w, branch) + where(branch.slack < 0, _BLOCKED_COST, 0))
        store(channels[_PROBE_COSTS + probe], 0, total_cost(w, branch))
        store(channels[_PROBE_SLACKS + probe], 0, _encode_slack(branch.slack))

    for channel in range(_PROBE_COSTS, _PROBE_SLACKS):
        store(channels[channel], 0, _squash(load(channels[channel], 0) - lowest(cheapest), 0.2))
    store(channels[_CHEAPEST], 0, _squash(cheapest - lowest(cheapest), 0.2))
    store(channels[_OVER_PREVIOUS], 0, _squash(cheapest - lane(cheapest, 0), 0.05))
    store(channels[_FIRST_COST], 0, _squash(total_cost(w, start) - lowest(total_cost(w, start)), 0.3))
    store(channels[_FIRST_SLACK], 0, _encode_slack(start.slack))
    store(channels[_BRAKING_SLACK], 0, _encode_slack(braking))
    store(channels[_IS_PREVIOUS], 0, where(load(LANE_INDICES, 0) == 0, 1, 0))
    for slot in range(LANES):
        for channel in range(OPTION_CHANNELS):
            options[slot, channel] = channels[channel, slot]
