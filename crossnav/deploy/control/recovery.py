"""What happens when the goal stops getting nearer: a manoeuvre, then another route, then a wait."""

import math

import numpy as np

from crossnav.deploy.control.manoeuvring import ENTERING, IDLE, MOVING, PLANNING, plan_docking, plan_escape
from crossnav.deploy.control.surroundings import Triple
from crossnav.deploy.state import DRIVING, NavigatorState
from crossnav.kernels.geometry import FAR, clip
from crossnav.kernels.jit import inline, kernel
from crossnav.robot.envelope import envelope_of
from crossnav.robot.motion import Pose, to_local
from crossnav.routing.barriers import bar_route
from crossnav.routing.explorer import Explorer, ObstacleMap, route_ahead
from crossnav.routing.manoeuvres import FAILED, FOUND, continue_manoeuvre, has_room_to_turn

_HEADWAY, _REAL_PROGRESS, _NEW_POINTS = 0.15, 1.0, 8
_IDLE_TIME, _REFUSED_TIME, _STILL = 0.7, 0.6, 0.05
_AMONG_MOVERS = 0.2
"""Time spent near moving things counts this much, since waiting for them is often right."""
_TRIES_PER_ROUTE, _MOST_TRIES, _FEW_POSES = 3, 9, 30
_FIRST_REST, _LONGEST_SEARCH, _REST_AFTER_SEARCH = 15.0, 200.0, 600.0
_NODES_PER_SECOND, _BUDGETS = 6000, (60, 400)
_ESCAPE = 1.0
"""A manoeuvre ends this far along the route, plus the body's length."""


@inline
def restart_watch(state: NavigatorState) -> None:
    recovery = state.recovery
    recovery.phase, recovery.attempts, recovery.mapped = IDLE, 0, 0
    recovery.best = recovery.attempted_at = recovery.nearest = FAR
    recovery.stalled_for = recovery.refused_for = recovery.wandered = 0.0
    recovery.resting_until, recovery.rest = -math.inf, _FIRST_REST


@inline
def patience(state: NavigatorState) -> float:
    """Seconds in which the body can stop, turn round and set out again."""
    body = state.body
    turning = math.pi / min(body.max_yaw_rate, 1.5) + body.max_yaw_rate / body.max_yaw_accel
    speed = max(min(body.max_vx, state.speed_limit), 1e-6)
    return 1 + turning + 2 * speed / body.max_ax + 2 * _HEADWAY / speed + 4 * body.lag


@inline
def note_refusal(state: NavigatorState, is_refused: bool) -> None:
    """A body that the shield lets twitch now and then is held as much as one that stands."""
    recovery, twist = state.recovery, state.track.twist
    is_held = is_refused and abs(twist[0]) + abs(twist[1]) + abs(twist[2]) / 3 < _STILL
    change = state.elapsed if is_held else -state.elapsed / 2
    recovery.refused_for = clip(recovery.refused_for + change, 0.0, 2 * _IDLE_TIME)


@kernel
def is_stalled(state: NavigatorState, known: ObstacleMap, to_go: float, now: float) -> bool:
    """The way to go may grow, but only by what the map has learned, and not between two old routes."""
    recovery = state.recovery
    recovery.mapped = min(recovery.mapped, known.count)
    if to_go > recovery.best + _REAL_PROGRESS and known.count > recovery.mapped + _NEW_POINTS:
        recovery.best, recovery.mapped = FAR, known.count
        recovery.attempted_at = max(recovery.attempted_at, to_go)
    is_measured = known.progress.count > 0 or state.steers
    if is_measured and to_go < recovery.best - _HEADWAY:
        recovery.best, recovery.stalled_for = to_go, 0.0
    if to_go < recovery.attempted_at - _REAL_PROGRESS and recovery.phase == IDLE:
        recovery.attempts, recovery.attempted_at, recovery.rest = 0, to_go, _FIRST_REST
    if state.hold != DRIVING:
        recovery.best = FAR
    if state.hold != DRIVING or now < state.looking_until or state.speed_limit == 0:
        return False
    recovery.wandered += math.hypot(state.sent[0], state.sent[1]) * state.elapsed
    if state.goal_distance < recovery.nearest - _HEADWAY:
        recovery.nearest, recovery.wandered = state.goal_distance, 0.0
    elif recovery.wandered > _LONGEST_SEARCH:
        # The map forgets what is far away, so a large building could be searched for ever.
        recovery.resting_until, recovery.wandered = now + _REST_AFTER_SEARCH, 0.0
    has_movers = state.shield.outlook.movers.count > 0
    recovery.stalled_for += state.elapsed * (_AMONG_MOVERS if has_movers else 1.0)
    if recovery.phase == PLANNING:
        return False
    if recovery.phase:
        is_held = recovery.refused_for > _REFUSED_TIME
    else:
        is_held = max(recovery.refused_for, now - state.idle_since) > _IDLE_TIME
    return recovery.stalled_for > patience(state) * (2 if state.steers else 1) or (is_held and not has_movers)


@inline
def _along_route(state: NavigatorState, explorer: Explorer, pose: Pose, aim: Triple) -> tuple[float, float]:
    known, reach = explorer.obstacle_map[0], _ESCAPE + state.body.front + state.body.rear
    if not known.progress.count:
        share = min(reach / max(math.hypot(aim[0], aim[1]), 1e-6), 1.0)
        return aim[0] * share, aim[1] * share
    return to_local(pose, *route_ahead(explorer, reach))


@inline
def _give_up_route(state: NavigatorState, explorer: Explorer, is_near: bool, now: float) -> None:
    """Bar the route at its tightest place. With no route left to try, rest, for longer each time."""
    recovery, reach = state.recovery, _ESCAPE + envelope_of(state.body).turning_radius
    recovery.phase, recovery.best, recovery.stalled_for = IDLE, FAR, 0.0
    recovery.attempts += -recovery.attempts % (_TRIES_PER_ROUTE + 1)
    is_wedged = 0 < recovery.plan.count < _FEW_POSES and not recovery.plan.length
    if is_near or is_wedged or recovery.attempts >= _MOST_TRIES or not bar_route(explorer, reach):
        recovery.resting_until, recovery.rest, recovery.attempts = now + recovery.rest, 4 * recovery.rest, 0


@kernel
def recover(
    state: NavigatorState,
    explorer: Explorer,
    pose: Pose,
    aim: Triple,
    to_go: float,
    is_near: bool,
    now: float,
) -> None:
    """Take the next measure. `aim` is the goal if it `is_near`, and otherwise where the route leads."""
    recovery, points = state.recovery, state.around.bounds
    was_entering, tried = recovery.phase == ENTERING, recovery.attempts % (_TRIES_PER_ROUTE + 1)
    recovery.attempted_at = min(recovery.attempted_at, to_go)
    recovery.attempts, recovery.stalled_for, recovery.refused_for = recovery.attempts + 1, 0.0, 0.0
    if recovery.attempts >= _MOST_TRIES or (tried == _TRIES_PER_ROUTE and not is_near):
        _give_up_route(state, explorer, is_near, now)
    elif is_near and not was_entering and not has_room_to_turn(state.body, points, aim[0], aim[1]):
        plan_docking(state, pose, aim)
    else:
        plan_escape(state, pose, _along_route(state, explorer, pose, aim), tried == 0 or is_near)


@kernel
def continue_planning(state: NavigatorState, explorer: Explorer, is_near: bool, now: float) -> None:
    recovery = state.recovery
    budget = int(clip(state.elapsed * _NODES_PER_SECOND, np.float64(_BUDGETS[0]), np.float64(_BUDGETS[1])))
    outcome = continue_manoeuvre(recovery.plan, state.body, budget)
    if outcome == FOUND:
        recovery.phase, recovery.leg = ENTERING if recovery.plan.backwards else MOVING, 0
        recovery.best, recovery.stalled_for, recovery.refused_for = FAR, 0.0, 0.0
    elif outcome == FAILED:
        _give_up_route(state, explorer, is_near, now)
