"""Random missions with paths, blockages and final poses: python benchmarks/missions.py --help

Each must end "arrived" within its tolerances or, where it cannot be finished, "blocked". The simulator, in
tests/outside, shares no geometry with crossnav.
"""

import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import cache, partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import tyro

import crossnav

sys.path.append(str(Path(__file__).resolve().parents[1]))

from tests.outside.missions import draw_free_path, draw_mission, drive_mission, jumps, strayed

load_policy = cache(crossnav.load_policy)


@dataclass(frozen=True)
class Options:
    """Drive each policy through the same seeded missions."""

    missions: int = 1000
    paths: int = 200
    """How many free paths to drive, for the distance from them."""
    seed: int = 0
    policies: tuple[str, ...] = ("teacher", "student")
    workers: int = 1


def measure(policy: str, seed: int) -> dict[str, Any]:
    mission = draw_mission(seed)
    result = drive_mission(mission, load_policy(policy))
    sudden = jumps(mission, result)
    return {
        "seed": seed,
        "labels": mission.drive.labels,
        "end": result.end,
        "expected": mission.expected,
        "stops": sum(not any(step.command.twist) for step in sudden),
        "jumps": sum(any(step.command.twist) for step in sudden),
        "distance": result.distance,
    }


def path_error(policy: str, seed: int) -> float:
    mission = draw_free_path(seed)
    result = drive_mission(mission, load_policy(policy))
    return float(strayed(mission.path, result).max()) if result.end == "arrived" else np.inf


def main(options: Options) -> None:
    seeds = range(options.seed, options.seed + options.missions)
    with ProcessPoolExecutor(options.workers, get_context("spawn")) as pool:
        for policy in options.policies:
            if options.paths:
                paths = range(options.seed, options.seed + options.paths)
                errors = list(pool.map(partial(path_error, policy), paths))
                print(f"{policy}: at most {max(errors):.3f} m off a free path", end=" ")
                print(f"(seed {paths[np.argmax(errors)]}), and {np.median(errors):.3f} m in the median drive")
            rows = list(pool.map(partial(measure, policy), seeds, chunksize=5))
            wrong = [row for row in rows if row["end"] != row["expected"]]
            print(f"{policy}: {len(rows) - len(wrong)} of {len(rows)} end rightly")
            for (expected, end), count in sorted(Counter((r["expected"], r["end"]) for r in rows).items()):
                print(f"  should be {expected}, is {end}: {count}")
            stops, others, metres = (sum(row[key] for row in rows) for key in ("stops", "jumps", "distance"))
            print(f"  in {metres / 1000:.1f} km: {stops} emergency stops, {others} other jumps")
            for row in wrong[:40]:
                print(f"  seed {row['seed']}: {row['end']};", ", ".join(row["labels"]), flush=True)


if __name__ == "__main__":
    main(tyro.cli(Options))
