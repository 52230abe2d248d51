"""Whether a thing has been seen to move, by the scans of the last second."""

import math

import numpy as np

from crossnav.kernels.geometry import FAR, rotate
from crossnav.kernels.jit import inline, kernel
from crossnav.kernels.lanes import LANES, lane, load, scratch, sqrt
from crossnav.perception.sectors import around, sector_position, sectors_at
from crossnav.perception.tracking.segments import Segment
from crossnav.perception.tracking.tracks import ObjectTrack
from crossnav.perception.tracking.views import (
    View,
    copy_view,
    drift_between,
    locate,
    point_at,
    shows_free,
    shows_surface,
)

HISTORY, _INTERVAL = 5, 0.19
_SAMPLES = 5
_SETS_OFF, STOPS = 0.16, 0.1
"""A thing is under way from the first of these speeds on, and until the second."""
_LONGEST_PAUSE = 3.5
"""One that has stopped keeps its estimate for this many seconds, since it may well go on."""
_PROOF, _RENEWAL = 0.075, 0.3
"""Seconds for which it must be seen to move, and after which that is checked again."""
_FIRST_STEPS, _WALKED = 0.1, 0.5
"""It must have come this far to count as moving, and this far to count so through a pause."""
_MARK_INTERVAL = 0.6
_STOOD = 0.7
"""A swinging leg rests for fewer seconds than this."""


@inline
def remember_view(view: View, history: np.ndarray, newest: int, bins: int) -> int:
    """Keep a view if it is time to. Returns where the newest one is."""
    if view.time - history[newest].time >= _INTERVAL:
        newest = (newest + 1) % HISTORY
        copy_view(view, history[newest], bins)
    return newest


@inline
def point_in(view: View, bins: int, index: int) -> tuple[float, float]:
    """A bin's return, by odometry."""
    return point_at(view, index * 2 * math.pi / bins, view.ranges[around(index, bins)])


@kernel
def has_stood(view: View, history: np.ndarray, bins: int, segment: Segment, noise: float) -> bool:
    """Whether a segment's nearest point was there in the oldest view, and has never been seen free since."""
    (x, y), was_there = point_in(view, bins, segment.nearest), False
    for past in history:
        if past.time > -math.inf:
            (travel, turn), place = drift_between(view, past), locate(past, bins, x, y)
            if shows_free(past, bins, place, (travel + 3 * noise, turn)):
                return False
            was_there |= view.time - past.time >= _STOOD and shows_surface(
                past, bins, place, travel + 3 * noise
            )
    return was_there


@inline
def _compare_with_past(
    segment: Segment, view: View, history: np.ndarray, bins: int, noise: float, speed: float
) -> tuple[bool, bool]:
    """Whether a segment lies in space that was free, and whether it lies where it could not at its speed."""
    span = segment.last - segment.first
    samples, count, xs, ys = min(span + 1, _SAMPLES), 0, scratch(LANES), scratch(LANES)
    for sample in range(samples):
        index = segment.first + (sample * span + (samples - 1) // 2) // max(samples - 1, 1)
        x, y = point_in(view, bins, index)
        xs[count], ys[count] = x - view.x, y - view.y
        count += view.ranges[around(index, bins)] < FAR
    were_free = were_there = 0
    for past in history:
        if past.time > -math.inf:
            (travel, turn), is_old = drift_between(view, past), speed * (view.time - past.time) > _FIRST_STEPS
            seen_x, seen_y = rotate(
                load(xs, 0) + (view.x - past.x), load(ys, 0) + (view.y - past.y), past.cos, -past.sin
            )
            indices, distances = (
                sectors_at(sector_position(seen_x, seen_y, bins), bins),
                sqrt(seen_x * seen_x + seen_y * seen_y),
            )
            for sample in range(count):
                place = int(lane(indices, sample)), np.float64(lane(distances, sample))
                if not were_free >> sample & 1:
                    were_free |= int(shows_free(past, bins, place, (travel + 3 * noise, turn))) << sample
                were_there |= int(is_old and shows_surface(past, bins, place, 2 * noise)) << sample
    entered = stayed = 0
    for sample in range(count):
        entered, stayed = entered + (were_free >> sample & 1), stayed + (were_there >> sample & 1)
    # One return at an edge may be a mixed pixel.
    return entered >= (1 if span < 2 * _SAMPLES else 2), stayed > max(entered, samples / 2)


@inline
def _has_left_its_place(track: ObjectTrack, view: View, history: np.ndarray, bins: int, noise: float) -> bool:
    travel = turn = 0.0
    for past in history:
        if past.time > -math.inf:
            drift = drift_between(view, past)
            travel, turn = max(travel, drift[0]), max(turn, drift[1])
    for mark in track.marks:
        if mark[0] > -math.inf and shows_free(
            view, bins, locate(view, bins, mark[1], mark[2]), (travel + 3 * noise, turn)
        ):
            return True
    return False


@kernel
def judge_motion(
    track: ObjectTrack,
    segment: Segment,
    view: View,
    history: np.ndarray,
    bins: int,
    noise: float,
    elapsed: float,
) -> None:
    """Decide whether a track that has just been updated moves."""
    speed, marks = math.sqrt(track.vx**2 + track.vy**2), track.marks
    is_fast = track.is_under_way = speed > (STOPS if track.is_moving else _SETS_OFF)
    gone = math.sqrt((track.x - track.rest_x) ** 2 + (track.y - track.rest_y) ** 2)
    if is_fast and (view.time - track.proven_at > _RENEWAL or not track.is_moving):
        has_entered, has_stayed = _compare_with_past(segment, view, history, bins, noise, speed)
        if not has_stayed and (has_entered or _has_left_its_place(track, view, history, bins, noise)):
            track.proof, track.proven_at = min(track.proof + elapsed, _PROOF), view.time
            track.has_walked |= gone > _WALKED and track.is_moving
        else:
            track.proof = max(track.proof - elapsed / 2, 0)
    is_proven = track.is_moving or (track.proof >= _PROOF and gone > _FIRST_STEPS)
    lasts = _LONGEST_PAUSE if track.has_walked else 2 * _RENEWAL
    track.is_moving = is_proven and view.time - track.proven_at < lasts
    if not is_fast:
        track.rest_x, track.rest_y, track.has_trail, track.proof = track.x, track.y, True, 0
    if view.time - marks[1, 0] >= _MARK_INTERVAL:
        marks[0, 0], marks[0, 1], marks[0, 2] = marks[1, 0], marks[1, 1], marks[1, 2]
        marks[1, 0] = view.time
        marks[1, 1], marks[1, 2] = point_in(view, bins, segment.nearest)
