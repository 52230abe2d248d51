"""How often the tracker gives a wall a speed, on real scans: python benchmarks/recordings.py --help

A wall is a 10 cm cell, or one beside it, that holds a return in over half of the scans. So a recording from a
robot that drives has none, and all of its returns are others.
"""

from pathlib import Path

import numpy as np
import tyro
from scipy.ndimage import binary_dilation

import crossnav
from crossnav.deploy.replay.bags import open_bag
from crossnav.deploy.replay.playback import Playback
from crossnav.perception.sectors import directions

CELL, CELLS = 0.1, 200
UNSEEN = 0.35
"""Nearer ranges are the edge of the space behind the lidar."""


def observations(bag, robot):
    navigator = crossnav.Navigator(robot)
    with open_bag(bag) as recording:
        for scan, _, twist, now, pose, fault in Playback(recording, navigator.descriptor):
            if not fault:
                navigator.step(scan, (2, 0), twist, now, pose)
                yield navigator.observation


def walls_among(ranges, is_return):
    cells = np.where(is_return, ranges, 0) * directions(128)[:, None] / CELL + CELLS / 2
    (rows, columns), counts = cells.astype(int), np.zeros((CELLS, CELLS))
    for row, column in zip(rows, columns, strict=True):
        counts[row, column] += 1
    return is_return & binary_dilation(counts > len(ranges) / 2)[rows, columns]


def main(scans: Path = Path("../shared/data/scans"), robot: str = "turtlebot4") -> None:
    """Print each recording's share of wall sectors, and of other sectors, that have a velocity."""
    for bag in sorted(path for path in scans.glob("*/*") if path.suffix in (".bag", ".db3", ".mcap")):
        seen = list(observations(bag, robot))
        ranges = np.array([one["ranges"] for one in seen])
        has_speed = np.array([one["velocities"].any(1) for one in seen])
        is_return = (ranges > UNSEEN) & (ranges < 0.4 * CELL * CELLS)
        is_wall = walls_among(ranges, is_return)
        print(f"{bag.parent.name:22}{len(seen):5} scans", end="")
        for name, among in (("walls", is_wall), ("others", is_return & ~is_wall)):
            print(f"; {name} {has_speed[among].sum() / max(among.sum(), 1):.2%} of {among.sum()}", end="")
        print()


if __name__ == "__main__":
    tyro.cli(main)
