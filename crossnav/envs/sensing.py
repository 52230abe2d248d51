"""From an environment's true ranges to its observation's ranges and velocities."""

import numpy as np

from crossnav.envs.faults import corrupt, hide_unseen
from crossnav.envs.movement import pose_of
from crossnav.envs.state import Batch
from crossnav.kernels.jit import inline, kernel
from crossnav.perception.memory import update_memory
from crossnav.perception.outline import BLIND, PASSING, outline_of, set_vertex
from crossnav.perception.tracking.velocities import draw_unseen_movers, is_passing, moves, track_sectors
from crossnav.robot.envelope import envelope_of


@kernel
def _observe_motion(batch: Batch, index: int) -> None:
    """The tracker gets the faulty ranges, and the memory gets nothing that moves."""
    rules, state, body = batch.rules[index], batch.states[index], batch.observed.bodies[index]
    seen, clean, ranges = batch.seen[index], batch.clean_ranges[index], batch.observed.ranges[index]
    tracker, velocities, odometry = (
        batch.trackers[index],
        batch.observed.velocities[index],
        pose_of(state.odometry),
    )
    for sector in range(len(seen)):
        ranges[sector] = clean[sector] = seen[sector]
    corrupt(rules, state, body, ranges)
    for sector in range(0 if state.sees_all else len(seen)):
        ranges[sector] = BLIND if seen[sector] == BLIND else ranges[sector]
    track_sectors(
        tracker, odometry, state.steps * rules.period, ranges, body.max_range, rules.range_noise, velocities
    )
    for sector in range(len(seen) if tracker.moving else 0):
        seen[sector] = PASSING if is_passing(velocities, sector) else seen[sector]
    if state.sees_all:
        return
    recalled = batch.nearness[index, : len(seen)]
    update_memory(body, state.sight, odometry, batch.directions, seen, batch.outlines[index], recalled)
    for sector in range(len(seen)):
        if seen[sector] == PASSING and recalled[sector] < clean[sector]:
            # The way to a mover has been seen to be free.
            outline = outline_of(batch.outlines[index, 0])
            set_vertex(outline, odometry, batch.directions, sector, np.float64(clean[sector]), 0.0)
            outline.solid[sector] = outline.recalled[sector] = 0
        if ranges[sector] == BLIND or (recalled[sector] < clean[sector] and not moves(velocities, sector)):
            ranges[sector] = clean[sector] = recalled[sector]
    draw_unseen_movers(tracker, envelope_of(body), odometry, 0.0, clean, velocities)
    for sector in range(len(seen)):
        is_drawn = moves(velocities, sector) and clean[sector] < recalled[sector] == ranges[sector]
        ranges[sector] = clean[sector] if is_drawn else ranges[sector]


@inline
def observe_ranges(batch: Batch, index: int) -> None:
    rules, state, body = batch.rules[index], batch.states[index], batch.observed.bodies[index]
    seen, clean, ranges = batch.seen[index], batch.clean_ranges[index], batch.observed.ranges[index]
    if not state.sees_all:
        hide_unseen(rules, state, body, batch.directions, seen)
    if len(batch.trackers):
        _observe_motion(batch, index)
        return
    if state.sees_all:
        for sector in range(len(seen)):
            clean[sector] = seen[sector]
    else:
        update_memory(
            body, state.sight, pose_of(state.odometry), batch.directions, seen, batch.outlines[index], clean
        )
    for sector in range(len(seen)):
        ranges[sector] = clean[sector]
    corrupt(rules, state, body, ranges)
