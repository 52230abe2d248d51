"""Recorded pedestrians, in the columns of the ETH and UCY data sets, replayed round the robot."""

import math
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from crossnav.errors import CrossnavError
from crossnav.files import parse_number, read_bytes
from crossnav.kernels.geometry import FAR
from crossnav.worlds.crowds.walkers import Walker, Walkers, Waypoint
from crossnav.worlds.people import MAX_DISCS
from crossnav.worlds.tasks import Task
from crossnav.worlds.world import Protocol, World

ROW_INTERVAL = 0.4
"""Seconds between a person's rows."""
RADIUS = 0.25
ENTRY_GAP = 1.5
"""A person who would appear nearer than this to the robot is left out until they are this far from it."""
WALKS = 30
MAX_BYTES = 32 * 1024 * 1024
_COLUMNS = {4: [0, 1, 2, 3], 8: [0, 1, 2, 4]}
_SAMPLING = 0.2
_SHIFT = 4.0
"""Each seed starts its walk up to this many seconds later."""
_SURROUNDINGS = 3.0


class Recording(NamedTuple):
    """Each person's (n, 3) times and positions, in order of appearance, and the time of a walk's start."""

    tracks: list[np.ndarray]
    start: float

    def walkers(self, task: Task, duration: float, rng: np.random.Generator) -> Walkers:
        times = self.start + rng.uniform(0, _SHIFT) + np.arange(0, duration + 10, _SAMPLING)
        places, free_from = np.full((MAX_DISCS, len(times), 2), FAR), np.zeros(MAX_DISCS, int)
        for track in self.tracks:
            first, end = np.searchsorted(times, track[[0, -1], 0])
            if end - first < 2:
                continue
            # One disc stands for several people in turn.
            if free_from[disc := np.argmax(free_from <= first)] > first:
                raise CrossnavError(f"scene has over {MAX_DISCS} people at once; use a thinner recording.")
            for axis, corner in enumerate(task.destination.terrain.corner):
                places[disc, first:end, axis] = np.interp(times[first:end], *track.T[[0, axis + 1]]) - corner
            free_from[disc] = end + 1
        count = np.count_nonzero(free_from)
        return replayed(list(places[:count]), _SAMPLING, RADIUS, ENTRY_GAP)


def replayed(
    tracks: list[np.ndarray], spacing: np.ndarray | float, radius: float, entry_gap: float
) -> Walkers:
    """Walkers that go through (n, 2) places each, `spacing` seconds apart."""
    walkers, places = Walker.array(len(tracks)), np.concatenate([np.empty((0, 2)), *tracks])
    walkers["count"] = [len(track) for track in tracks]
    walkers["first"] = np.cumsum(walkers["count"]) - walkers["count"]
    walkers["spacing"], walkers["radius"], walkers["entry_gap"] = spacing, radius, entry_gap
    waypoints = Waypoint.array(len(places))
    waypoints["x"], waypoints["y"] = places.T
    return Walkers(walkers, waypoints)


def read_tracks(path: Path) -> list[np.ndarray]:
    """Each person's (n, 3) times and positions, in order of appearance."""
    rows = _read_rows(path)
    rows = rows[np.unique(rows[:, [1, 0]], axis=0, return_index=True)[1]]
    steps = np.diff(rows[:, 0])[np.diff(rows[:, 1]) == 0]
    if not len(steps):
        raise CrossnavError(
            f"{path} follows nobody through two frames; give frame, person, x, y in each row."
        )
    rows[:, 0] = (rows[:, 0] - rows[:, 0].min()) * ROW_INTERVAL / np.median(steps)
    tracks = np.split(rows[:, [0, 2, 3]], np.flatnonzero(np.diff(rows[:, 1])) + 1)
    return sorted(tracks, key=lambda track: track[0, 0])


def list_walks(path: Path) -> list[partial[World]]:
    """Walks along the scene's long axis, each way in turn, from moments spread over all its rows."""
    tracks = read_tracks(path)
    times, places = np.split(np.concatenate(tracks), [1], axis=1)
    centre = np.median(places, axis=0)
    axis = np.linalg.eigh(np.cov(places.T))[1][:, -1]
    axis *= np.sign(axis[np.abs(axis).argmax()])
    ends = centre + np.outer(np.percentile((places - centre) @ axis, [2, 98]), axis)
    if not 2 <= (length := math.dist(*ends)) <= 200:
        raise CrossnavError(f"{path} spans {length:.3g} m; give positions in metres, over 2 to 200 m.")
    bounds = (*(places.min(0) - _SURROUNDINGS).tolist(), *(places.max(0) + _SURROUNDINGS).tolist())
    walks = []
    for index, moment in enumerate(np.quantile(times, np.arange(WALKS) / WALKS, method="lower")):
        (x, y), goal = ends[:: (-1) ** index].tolist()
        protocol = Protocol((x, y, math.atan2(goal[1] - y, goal[0] - x)), tuple(goal))
        recording = Recording(tracks, float(moment) - _SHIFT)
        walks.append(
            partial(World, f"walk-{index}", bounds, protocol=protocol, traffic=recording, family="recorded")
        )
    return walks


def _read_rows(path: Path) -> np.ndarray:
    """(n, 4): frame, person, x, y."""
    text = read_bytes(path, MAX_BYTES).decode("utf-8-sig", "replace")
    rows: list[list[float]] = []
    for number, line in enumerate(text.splitlines(), 1):
        line = line.partition("#")[0].replace('"', "").replace(";", " ")
        cells = line.split() if len(line.split()) > 1 and ", " not in line else line.replace(",", " ").split()
        if not cells or (not rows and cells[0][0].isalpha()):
            continue
        if len(cells) not in _COLUMNS or (rows and len(cells) != len(rows[0])):
            raise CrossnavError(
                f"{path}, line {number} has {len(cells)} columns; give every row as frame, person, x, y, "
                "or as frame, person, x, z, y, vx, vz, vy."
            )
        rows.append([parse_number(f"{path}, line {number}", cell) for cell in cells])
    if not rows:
        raise CrossnavError(f"{path} holds no rows; give frame, person, x, y in each.")
    return np.array(rows)[:, _COLUMNS[len(rows[0])]]
