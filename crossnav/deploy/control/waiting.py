"""With no way on: go back to where the way was closed, stand there, and watch for it to open."""

import math

import numpy as np

from crossnav.deploy.control.following import POLITE, skip_enclosure
from crossnav.deploy.state import NavigatorState
from crossnav.kernels.geometry import FAR
from crossnav.kernels.jit import inline, kernel
from crossnav.robot.motion import Pose, pose_at
from crossnav.routing.barriers import forget_hidden, lift_opened_barriers
from crossnav.routing.explorer import ObstacleMap, plan_afresh
from crossnav.routing.manoeuvres import clearance_at
from crossnav.routing.paths import point_at

_WALLED_TIME = 0.6
_FIRST_RETRY = 15.0
_DOUBTED, _DOUBT_PER_SECOND, _IN_SIGHT = 1.5, 1 / 60, 3.0
"""A retry doubts the map this much farther from the goal than the body is, and more after a longer wait."""
_THERE = 0.7


@inline
def stop_waiting(state: NavigatorState) -> None:
    waiting = state.waiting
    waiting.is_walled = waiting.is_returning = waiting.has_returned = False
    waiting.since, waiting.nearest, waiting.patience = math.inf, FAR, _FIRST_RETRY


@inline
def _note_waiting_place(state: NavigatorState, pose: Pose, distance: float) -> None:
    """Before the path's closure or, with no path, the nearest that the body has politely been to the goal."""
    waiting = state.waiting
    if state.detour.begin < FAR:
        waiting.x, waiting.y = point_at(state.path, state.detour.begin - POLITE)
    elif distance < waiting.nearest - 0.1 and (
        waiting.nearest == FAR
        or state.path.count
        or clearance_at(state.body, state.around.standing, pose_at(0, 0, 0), POLITE) > POLITE / 2
    ):
        waiting.x, waiting.y, waiting.nearest, waiting.has_returned = pose.x, pose.y, distance, False


@kernel
def update_waiting(
    state: NavigatorState, known: ObstacleMap, ranges: np.ndarray, pose: Pose, now: float
) -> None:
    waiting, is_closed = state.waiting, state.detour.begin < FAR
    _note_waiting_place(state, pose, state.goal_distance)
    away = math.hypot(waiting.x - pose.x, waiting.y - pose.y)
    is_watching = is_closed and (state.detour.is_on_path or away < 2 * _THERE)
    lift_opened_barriers(known, now)
    if waiting.is_returning:
        if away < _THERE or known.blocked or (state.path.count and not is_closed):
            end_return(state, known)
    elif known.blocked and known.squeeze == 0:
        # A last search takes every gap that the shield might allow, whichever way the cells fall.
        known.squeeze = state.body.margin / 2 + 0.01
        plan_afresh(known)
    elif known.blocked and is_closed and skip_enclosure(state, known):
        plan_afresh(known)
    elif known.blocked:
        waiting.since = min(waiting.since, now)
        if not waiting.is_walled and now - waiting.since >= _WALLED_TIME:
            waiting.is_walled, waiting.retry_at = True, now + waiting.patience
            waiting.is_returning = away > 2 * _THERE and not is_watching
            waiting.is_returning &= is_closed or not waiting.has_returned
            if waiting.is_returning:
                state.recovery.best = FAR
                plan_afresh(known)
        elif waiting.is_walled and now >= waiting.retry_at and (known.barred or not is_watching):
            # What closed the way may have left while it was out of sight.
            reach = state.goal_distance + _DOUBTED + _DOUBT_PER_SECOND * waiting.patience
            if known.barred or state.goal_distance > _IN_SIGHT or reach > 2 * _IN_SIGHT:
                forget_hidden(known, pose, ranges, reach)
            waiting.patience, waiting.has_returned = 4 * waiting.patience, False
            waiting.retry_at = now + waiting.patience
    elif known.progress.count:
        waiting.is_walled, waiting.since = False, math.inf


@inline
def end_return(state: NavigatorState, known: ObstacleMap) -> None:
    state.waiting.is_returning, state.waiting.has_returned, state.recovery.best = False, True, FAR
    plan_afresh(known)
