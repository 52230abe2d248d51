"""Who drives at this step, and where to: the policy along a route, or the Navigator's own steering."""

import math

import numpy as np

from crossnav.deploy.control.arrival import (
    NO_APPROACH,
    aim_of,
    approach,
    choose_approach,
    find_fit,
    has_arrived,
)
from crossnav.deploy.control.centring import keep_to_middle
from crossnav.deploy.control.following import POLITE, is_at_closure, pursue, rejoining_place, update_progress
from crossnav.deploy.control.manoeuvring import (
    ENTERING,
    IDLE,
    MOVING,
    PLANNING,
    allow_for_sectors,
    drive_manoeuvre,
    plan_docking,
    waypoint,
)
from crossnav.deploy.control.recovery import continue_planning, is_stalled, recover, restart_watch
from crossnav.deploy.control.ride import as_twist
from crossnav.deploy.control.surroundings import Triple, survey
from crossnav.deploy.control.waiting import end_return, stop_waiting, update_waiting
from crossnav.deploy.state import ARRIVED, DRIVING, GOAL_OCCUPIED, NO_WAY, PATH_CLOSED, STUCK, NavigatorState
from crossnav.kernels.geometry import FAR, wrap
from crossnav.kernels.jit import inline, kernel
from crossnav.perception.observation import FARTHEST_GOAL
from crossnav.perception.odometry import relative, set_stamped
from crossnav.robot.envelope import envelope_of
from crossnav.robot.motion import Pose, Twist, from_local, is_stop, pose_at, to_local
from crossnav.routing.explorer import Explorer, ObstacleMap, explore
from crossnav.routing.manoeuvres import has_room_to_turn
from crossnav.routing.paths import join, length_of, look_ahead, point_at
from crossnav.routing.routes import LOOKAHEAD

_NEW_GOAL, _NEW_GOAL_SHARE, _NEW_HEADING, _NEW_PATH = 0.2, 0.1, 0.2, 1.0
_PATH_END, _APPROACH, _JUDGING = 0.4, 1.0, 2.0
"""Metres from the goal at which a path ends, the approach begins, and the body's fit is judged."""
_UNDER_WAY, _FACED = 0.6, 0.15
_OCCUPIED_TIME, _AFTER_MOVERS = 0.3, 1.0
_COARSEST, _ENTRY_PRECISION, _ENTRY_HEADING = 0.05, 0.012, 0.015


@kernel
def begin_mission(state: NavigatorState, known: ObstacleMap) -> None:
    restart_watch(state)
    stop_waiting(state)
    arrival, known.barred, known.squeeze = state.arrival, 0, 0.0
    arrival.shift_x = arrival.shift_y = arrival.shift_yaw = arrival.occupied_for = 0.0


@inline
def _steer(state: NavigatorState, twist: Twist) -> None:
    state.steers = True
    state.steering[0], state.steering[1], state.steering[2] = twist


@inline
def _note_goal(state: NavigatorState, known: ObstacleMap, pose: Pose, goal: Triple) -> None:
    """A goal that has moved, by more than localization moves one, gets a fresh start."""
    (x, y), old, yaw = from_local(pose, goal[0], goal[1]), state.goal, pose.yaw + goal[2]
    jump = _NEW_GOAL + _NEW_GOAL_SHARE * math.hypot(goal[0], goal[1])
    is_turned = abs(wrap(yaw - old.yaw)) > _NEW_HEADING or math.isnan(yaw) != math.isnan(old.yaw)
    if is_turned or not math.hypot(x - old.x, y - old.y) < jump:
        begin_mission(state, known)
        set_stamped(old, 0.0, pose_at(x, y, yaw))


@kernel
def take_path(state: NavigatorState, known: ObstacleMap, pose: Pose) -> None:
    path, detour = state.path, state.detour
    before, is_replaced = path.position, path.resumes
    if not join(path, pose):
        detour.begin, detour.skipped = FAR, 0.0
        # A planner's next try at the same way is no fresh start.
        if not is_replaced or abs(length_of(path) - path.position - path.left) > _NEW_PATH:
            begin_mission(state, known)
    elif detour.begin < FAR:
        detour.begin += path.position - before
        detour.end += path.position - before
        detour.skipped += path.position - before


@kernel
def _follow_path(
    state: NavigatorState, known: ObstacleMap, pose: Pose, goal: Triple
) -> tuple[float, float, float]:
    """The place to head for, in the body's frame, and the way that is left beyond it."""
    path, detour = state.path, state.detour
    update_progress(state, known, pose)
    end_x, end_y = to_local(pose, *point_at(path, length_of(path)))
    beyond = math.hypot(goal[0] - end_x, goal[1] - end_y)
    is_closed_to_end = detour.begin < FAR and detour.end >= length_of(path) - _PATH_END
    is_due = detour.is_final or (path.left < LOOKAHEAD + 1 and is_at_closure(state))
    detour.is_final = is_closed_to_end and is_due
    if path.left < _PATH_END or detour.is_final:
        detour.is_on_path = False
        return goal[0], goal[1], 0.0
    state.goal_distance = max(state.goal_distance, path.left + beyond)
    place = rejoining_place(state) if detour.begin < FAR else look_ahead(path, path.position, LOOKAHEAD)
    x, y = to_local(pose, *point_at(path, place))
    return x, y, length_of(path) - place + beyond


@kernel
def _keep_to_path(state: NavigatorState, known: ObstacleMap, pose: Pose, now: float) -> None:
    detour, path = state.detour, state.path
    has_way_round = known.progress.count and not known.blocked and not state.waiting.is_walled
    stop = FAR if detour.begin == FAR or has_way_round else detour.begin - POLITE
    if has_way_round and is_at_closure(state):
        return
    if stop < path.position + 0.1:
        state.hold = PATH_CLOSED if state.waiting.is_walled else DRIVING
        _steer(state, Twist(0.0, 0.0, 0.0))
        return
    twist, has_room = pursue(state, pose, stop)
    if has_room and now >= state.policy_until:
        state.hold = DRIVING
        _steer(state, twist)


@inline
def _keep_to_route(state: NavigatorState, explorer: Explorer, pose: Pose, now: float) -> bool:
    known = explorer.obstacle_map[0]
    if state.steers or state.recovery.phase != IDLE or now < state.policy_until:
        return False
    if known.blocked or not known.progress.count or known.progress.remaining <= LOOKAHEAD:
        return False
    twist, is_needed = keep_to_middle(state, explorer, pose)
    if is_needed:
        _steer(state, twist)
    return is_needed


@kernel
def _arrive(state: NavigatorState, pose: Pose, aim: Triple, to_go: float, now: float) -> None:
    """Take over from the policy or the path where a simple approach is free, or else dock."""
    has_yaw, distance = not math.isnan(aim[2]), math.hypot(aim[0], aim[1])
    spare = state.goal_tolerance - math.hypot(state.arrival.shift_x, state.arrival.shift_y)
    precision = min(0.4 * spare, _COARSEST)
    way = choose_approach(state, aim, precision, 0.0 if has_yaw else 0.5 * spare)
    if way != NO_APPROACH:
        is_due = distance < _PATH_END or (
            not state.steers and now >= state.policy_until and not state.detour.is_on_path
        )
        # The approach would stop to face the goal, where the policy drives on in an arc.
        is_curving = distance > _APPROACH and state.sent[0] > _UNDER_WAY and abs(aim[1]) > _FACED * aim[0]
        if is_due and not is_curving and to_go < _APPROACH + distance / 2:
            state.hold = DRIVING
            _steer(state, approach(state, way, aim, precision))
    elif (
        has_yaw
        and state.recovery.attempts == 0
        and to_go < _APPROACH + state.body.front
        and not (state.steers and distance > _PATH_END)
        and not has_room_to_turn(state.body, state.around.standing, aim[0], aim[1])
    ):
        state.recovery.attempts, state.recovery.attempted_at = 1, 0.0
        plan_docking(state, pose, aim)


@kernel
def _manoeuvre(state: NavigatorState, pose: Pose) -> None:
    recovery = state.recovery
    if recovery.phase == ENTERING:
        entry = relative(pose, waypoint(state, 0))
        aim = entry.x, entry.y, entry.yaw
        way = choose_approach(state, aim, _ENTRY_PRECISION, 0.0)
        if state.arrival.is_placed and abs(entry.yaw) < _ENTRY_HEADING:
            recovery.phase, recovery.stalled_for = MOVING, 0.0
        elif way != NO_APPROACH:
            _steer(state, approach(state, way, aim, _ENTRY_PRECISION))
    if recovery.phase == MOVING:
        allow_for_sectors(state)
        _steer(state, drive_manoeuvre(state, pose))
    elif recovery.phase == PLANNING:
        _steer(state, Twist(0.0, 0.0, 0.0))


@kernel
def guide(
    state: NavigatorState, explorer: Explorer, ranges: np.ndarray, pose: Pose, goal: Triple, now: float
) -> tuple[float, float]:
    """Set the state's `hold` and `steering`, and return the policy's local goal."""
    known, recovery, waiting = explorer.obstacle_map[0], state.recovery, state.waiting
    state.goal_distance = math.hypot(goal[0], goal[1])
    share = min(FARTHEST_GOAL / max(state.goal_distance, 1.0), 1.0)
    goal = goal[0] * share, goal[1] * share, wrap(goal[2])
    survey(state, pose, ranges)
    state.shield.hazards.leeway = 0.0
    _note_goal(state, known, pose, goal)
    aim = aim_of(state, pose, goal)
    x, y, beyond = aim[0], aim[1], 0.0
    if state.path.count:
        x, y, beyond = _follow_path(state, known, pose, aim)
    else:
        state.detour.begin, state.detour.is_on_path, state.detour.is_final = FAR, False, False
    if waiting.is_returning:
        x, y = to_local(pose, waiting.x, waiting.y)
    elif recovery.phase == ENTERING:
        entry = waypoint(state, 0)
        x, y = to_local(pose, entry.x, entry.y)
    around, seen, known.is_clumsy = state.around, state.sectors.seen, state.traction.has_slid
    local_goal = explore(explorer, state.body, pose, (x, y), around.directions, seen, around.ranges, now)
    to_go = beyond + math.hypot(x, y)
    if state.detour.is_on_path and not is_at_closure(state):
        to_go = state.goal_distance
    elif known.progress.count:
        to_go = max(to_go, beyond + known.progress.remaining)
    state.steers, state.hold = False, DRIVING
    if has_arrived(state, goal[2]):
        state.hold = ARRIVED
        begin_mission(state, known)
        return local_goal
    if state.shield.outlook.movers.count:
        state.policy_until = now + _AFTER_MOVERS

    radius = envelope_of(state.body).turning_radius
    is_near = max(to_go, state.goal_distance) < _JUDGING + radius and not waiting.is_returning
    is_occupied = False
    if state.goal_distance < _JUDGING + radius and recovery.phase == IDLE:
        # A path that ends just inside something is not worth a search of the building for its far side.
        is_far_round = to_go > 2 * (_JUDGING + radius)
        is_occupied = state.detour.is_final if is_far_round else not find_fit(state, ranges, pose, goal)
    state.arrival.occupied_for = (state.arrival.occupied_for + state.elapsed) * is_occupied
    update_waiting(state, known, ranges, pose, now)
    if waiting.is_walled and not waiting.is_returning:
        state.hold = PATH_CLOSED if state.detour.begin < FAR else NO_WAY
    if recovery.phase == IDLE and not waiting.is_returning:
        if state.detour.is_on_path:
            _keep_to_path(state, known, pose, now)
        if is_near and not is_occupied:
            _arrive(state, pose, aim, to_go, now)
    state.band.is_followed = state.traction.has_slid and _keep_to_route(state, explorer, pose, now)
    if recovery.phase != IDLE:
        # A manoeuvre goes on whatever the map says, so its progress must be watched.
        state.hold = DRIVING
    elif state.arrival.occupied_for > _OCCUPIED_TIME:
        state.hold = GOAL_OCCUPIED
    elif now < recovery.resting_until:
        state.hold = STUCK
        if waiting.is_returning:
            end_return(state, known)
    if is_stalled(state, known, to_go, now):
        if not is_stop(as_twist(state.sent)):
            _steer(state, Twist(0.0, 0.0, 0.0))
            return local_goal
        recover(state, explorer, pose, aim if is_near else (x, y, math.nan), to_go, is_near, now)
    if recovery.phase == PLANNING:
        continue_planning(state, explorer, is_near, now)
    if recovery.phase != IDLE:
        state.steers, state.hold = False, DRIVING
        _manoeuvre(state, pose)
    return local_goal
