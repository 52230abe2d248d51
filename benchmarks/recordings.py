"""How often the tracker gives a wall a speed, on real scans: python benchmarks/recordings.py --help

A wall is a 10 cm cell, or one beside it, that holds a return in over half of the scans from a standing lidar.
A recording with odometry has no people in it, so there every return counts.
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


def observations(bag, robot):
    navigator = crossnav.Navigator(robot)
    with open_bag(bag) as recording:
        playback = Playback(recording, navigator.descriptor)
        for scan, _, twist, now, pose, fault in playback:
            if not fault:
                navigator.step(scan, (2, 0), twist, now, pose)
                yield navigator.observation, pose is not None


def main(scans: Path = Path("../shared/data/scans"), robot: str = "turtlebot4") -> None:
    """Print each recording's share of wall sectors, and of other sectors, that have a velocity."""
    for bag in sorted(path for path in scans.glob("*/*") if path.suffix in (".bag", ".db3", ".mcap")):
        seen, moves = zip(*observations(bag, robot), strict=True)
        ranges = np.array([one["ranges"] for one in seen])
        has_speed = np.array([one["velocities"].any(1) for one in seen])
        is_wall = is_return = ranges < 0.4 * CELL * CELLS
        if not any(moves):
            rows, columns = (
                np.where(is_return, ranges, 0) * directions(128)[:, None] / CELL + CELLS / 2
            ).astype(int)
            counts = np.zeros((CELLS, CELLS))
            for row, column in zip(rows, columns, strict=True):
                counts[row, column] += 1
            is_wall = is_return & binary_dilation(counts > len(seen) / 2)[rows, columns]
        others = has_speed[is_return & ~is_wall]
        print(
            f"{bag.parent.name:22}{len(seen):5} scans; walls {has_speed[is_wall].mean():.3%} of {is_wall.sum()};",
            f"others {others.sum() / max(len(others), 1):.1%} of {len(others)}",
        )


if __name__ == "__main__":
    tyro.cli(main)
