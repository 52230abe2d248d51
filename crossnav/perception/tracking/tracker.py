"""The tracker: which track each piece of a scan belongs to, and which tracks move."""

import math

import numpy as np

from crossnav.kernels.geometry import FAR
from crossnav.kernels.jit import inline, kernel
from crossnav.kernels.lanes import LANES, bits, first_bit, load, scratch, splat, store
from crossnav.kernels.records import Record
from crossnav.perception.sectors import around
from crossnav.perception.tracking.legs import pair_legs
from crossnav.perception.tracking.proof import HISTORY, has_stood, judge_motion, remember_view
from crossnav.perception.tracking.segments import MAX_SEGMENTS, Segment, drop_walls, find_segments
from crossnav.perception.tracking.touching import part_touching
from crossnav.perception.tracking.tracks import ObjectTrack, begin_track, centre_of, predict, update_track
from crossnav.perception.tracking.views import MAX_BINS, View, locate, shows_free

MAX_TRACKS = 127
STANDING = -1
_LONGEST_PAUSE = 1.0
_UNSEEN_STANDING, _UNSEEN_MOVING = 0.25, 2.2
"""For how many seconds a track outlasts its last segment."""
_GATE, _MISFIT = 12.0, 0.1
"""A segment is a track's within this squared number of deviations, to each of which the second is added."""
_NEAR, _ROOM = 1.8, MAX_TRACKS + LANES
_FRINGE = 0.12
"""A leftover piece this near a moving thing's outline is a part of it."""


class Tracker(Record):
    """Its user fills `latest`, of `bins` bins, and calls `track`. `labels` has each bin's moving track."""

    latest, history, newest = View(), View.array(HISTORY), 0
    tracks, segments = ObjectTrack.array(MAX_TRACKS), Segment.array(MAX_SEGMENTS)
    bins = count = moving = 0
    time = 0.0
    labels, is_beside = np.zeros(MAX_BINS, np.int8), np.zeros(MAX_BINS, np.uint8)


@inline
def begin_tracker(tracker: Tracker, bins: int) -> None:
    tracker.bins, tracker.count, tracker.moving, tracker.time = min(bins, MAX_BINS), 0, 0, -math.inf
    tracker.labels[:] = STANDING
    for view in tracker.history:
        view.time = -math.inf


@inline
def _leads(segment: Segment, index: int) -> bool:
    return not 0 <= segment.partner < index


@inline
def _mismatch(track: ObjectTrack, segment: Segment, view: View, bins: int) -> float:
    x, y = centre_of(segment, view, bins, track.radius, track.has_legs)
    slack = _MISFIT + 0.25 * abs(track.radius - segment.radius) + 0.1 * track.has_legs
    variance = max(track.radial.position, track.lateral.position) + slack * slack
    squared = ((track.x - x) ** 2 + (track.y - y) ** 2) / variance
    # Of two tracks that fit, the surer one is the likelier.
    return squared + 2 * math.log(variance) if squared < _GATE and squared * variance < 1.5 else FAR


@inline
def _associate(tracker: Tracker, count: int) -> None:
    """Each segment claims its best free track, and each track keeps its best claim; twice."""
    tracks, segments, xs, ys = tracker.tracks, tracker.segments, scratch(_ROOM), scratch(_ROOM)
    view = tracker.latest
    for _ in range(2):
        for other in range(tracker.count):
            # Measured from the lidar, since odometry may be too large for float32.
            xs[other] = tracks[other].x - view.x if tracks[other].cost > -FAR else FAR
            ys[other] = tracks[other].y - view.y
        store(xs, tracker.count, splat(FAR))
        for index in range(count):
            segment, best, least = segments[index], -1, FAR
            for first in range(
                0, tracker.count if segment.track < 0 and _leads(segment, index) else 0, LANES
            ):
                near = bits(
                    abs(load(xs, first) - (segment.x - view.x)) + abs(load(ys, first) - (segment.y - view.y))
                    < _NEAR
                )
                while near:
                    other, near = first + first_bit(near), near & near - 1
                    cost = _mismatch(tracks[other], segment, view, tracker.bins)
                    best, least = (other, cost) if cost < least else (best, least)
            if best >= 0 and least < tracks[best].cost:
                tracks[best].cost, tracks[best].segment = least, index
        for other in range(tracker.count):
            if tracks[other].segment >= 0:
                segments[tracks[other].segment].track, tracks[other].cost = other, -FAR


@inline
def _is_lost(tracker: Tracker, track: ObjectTrack) -> bool:
    view, unseen = tracker.latest, tracker.latest.time - track.seen_at
    if unseen > (_UNSEEN_MOVING if track.is_moving else _UNSEEN_STANDING):
        return True
    return unseen > _UNSEEN_STANDING and shows_free(
        view, tracker.bins, locate(view, tracker.bins, track.x, track.y), (0.0, 0.0)
    )


@inline
def _advance_tracks(tracker: Tracker, elapsed: float) -> None:
    kept = 0
    for index in range(tracker.count):
        track = tracker.tracks[index]
        predict(track, elapsed)
        track.segment, track.cost = -1, FAR
        if not _is_lost(tracker, track):
            if kept != index:
                tracker.tracks[kept] = track
            kept += 1
    tracker.count = kept


@inline
def _owner(tracker: Tracker, segment: Segment) -> int:
    """The moving track that a piece is the fringe of."""
    fringe = _FRINGE + segment.near * math.pi / tracker.bins
    for index in range(tracker.count):
        track = tracker.tracks[index]
        if track.is_moving and track.segment >= 0:
            reach = track.radius + fringe + 0.25 * track.has_legs - segment.radius / 2
            if reach > 0 and (track.x - segment.x) ** 2 + (track.y - segment.y) ** 2 < reach * reach:
                return index
    return STANDING


@inline
def _label(tracker: Tracker, count: int, noise: float) -> None:
    view, bins = tracker.latest, tracker.bins
    for index in range(count):
        segment = tracker.segments[index]
        label = segment.track if _leads(segment, index) else tracker.segments[segment.partner].track
        if label < 0 or not tracker.tracks[label].is_moving:
            label = _owner(tracker, segment) if tracker.moving else STANDING
            if label >= 0 and has_stood(view, tracker.history, bins, segment, noise):
                label = STANDING
        for at in range(segment.first, segment.last + 1 if label >= 0 else segment.first):
            tracker.labels[around(at, bins)] = label if view.ranges[around(at, bins)] < FAR else STANDING
        if segment.track < 0 and label < 0 and _leads(segment, index) and tracker.count < MAX_TRACKS:
            begin_track(tracker.tracks[tracker.count], segment, view, bins, noise)
            tracker.tracks[tracker.count].segment = index
            judge_motion(tracker.tracks[tracker.count], segment, view, tracker.history, bins, noise, 0.0)
            tracker.count += 1


@kernel
def track(tracker: Tracker, noise: float) -> None:
    """Take in `tracker.latest`. `noise` is a range's standard deviation."""
    view, bins, elapsed = tracker.latest, tracker.bins, tracker.latest.time - tracker.time
    if not 0 <= elapsed <= _LONGEST_PAUSE:
        begin_tracker(tracker, bins)
    tracker.time, tracker.moving, tracker.labels[:bins] = view.time, 0, STANDING
    count = find_segments(view, bins, noise, tracker.segments)
    _advance_tracks(tracker, elapsed)
    tracks = tracker.tracks[: tracker.count]
    count = part_touching(view, bins, noise, tracker.segments, count, tracks, tracker.is_beside)
    count = drop_walls(tracker.segments, count)
    pair_legs(view, tracker.history, bins, noise, tracker.segments[:count], tracks)
    _associate(tracker, count)
    for index in range(tracker.count):
        own = tracker.tracks[index]
        if own.segment >= 0:
            update_track(own, tracker.segments[own.segment], view, bins, noise)
            judge_motion(own, tracker.segments[own.segment], view, tracker.history, bins, noise, elapsed)
        tracker.moving += own.is_moving
    _label(tracker, count, noise)
    tracker.newest = remember_view(view, tracker.history, tracker.newest, bins)


@inline
def is_under_way(tracker: Tracker, index: int) -> bool:
    """Whether a bin shows something that no map should keep."""
    return tracker.labels[index] != STANDING and tracker.tracks[tracker.labels[index]].is_under_way


@inline
def is_blind_at(tracker: Tracker, x: float, y: float) -> bool:
    return tracker.latest.free[locate(tracker.latest, tracker.bins, x, y)[0]] == 0
