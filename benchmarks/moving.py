"""Navigator among walkers who never yield, from raw scans: python benchmarks/moving.py --help

The simulator, in tests/outside, shares no geometry with crossnav.
"""

import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import cache, partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any, Literal

import numpy as np
import tyro

import crossnav

sys.path.append(str(Path(__file__).resolve().parents[1]))

from tests.outside import crowd_drives
from tests.outside.drives import Drive, run

load_policy = cache(crossnav.load_policy)


@dataclass(frozen=True)
class Options:
    """Drive each policy through the same seeded drives."""

    scene: tyro.conf.Positional[Literal["dynabarn", "people", "arena", "plaza"]]
    """The last two are generated. Tune on no others."""
    data: Path = Path("../shared/data")
    """The folder that holds dynabarn/keyframes.json and people/*/obsmat.txt."""
    drives: int = 600
    seed: int = 0
    policies: tuple[str, ...] = ("teacher",)
    """Each is "default" for the Navigator's own choice, or whatever `load_policy` takes."""
    shield: bool = True
    legs: bool = False
    """The lidar sees each person as two swinging legs."""
    workers: int = 1


def draw(options: Options, seed: int) -> Drive:
    if options.scene == "dynabarn":
        return crowd_drives.dynabarn(options.data / "dynabarn/keyframes.json", seed)
    if options.scene == "people":
        return crowd_drives.among_recorded(
            sorted(options.data.glob("people/*/obsmat.txt")), seed, options.legs
        )
    return (
        crowd_drives.random_arena(seed)
        if options.scene == "arena"
        else crowd_drives.random_plaza(seed, options.legs)
    )


def measure(options: Options, policy: str, seed: int) -> dict[str, Any]:
    drive = draw(options, seed)
    outcome = run(drive, None if policy == "default" else load_policy(policy), shield=options.shield)
    return {"seed": seed, "label": drive.labels[0], "end": outcome.end, "time": outcome.time}


def summary(rows: list[dict[str, Any]]) -> str:
    ends = ", ".join(
        f"{end} {count / len(rows):.1%}" for end, count in Counter(r["end"] for r in rows).most_common()
    )
    times = [row["time"] for row in rows if row["end"] == "arrived"] or [np.nan]
    return f"{len(rows):4} drives: {ends}; median {np.median(times):.1f} s"


def main(options: Options) -> None:
    seeds = range(options.seed, options.seed + options.drives)
    with ProcessPoolExecutor(options.workers, get_context("spawn")) as pool:
        for policy in options.policies:
            rows = list(pool.map(partial(measure, options, policy), seeds, chunksize=5))
            print(f"{policy:24}{summary(rows)}")
            for label in sorted({row["label"] for row in rows}):
                print(f"  {label:22}{summary([row for row in rows if row['label'] == label])}")
            print(
                "seeds that failed:",
                *[row["seed"] for row in rows if row["end"] != "arrived"][:60],
                flush=True,
            )


if __name__ == "__main__":
    main(tyro.cli(Options))
