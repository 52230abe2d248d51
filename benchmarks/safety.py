"""Contacts and arrivals of Navigator with faulty lidars: python benchmarks/safety.py --help

The simulator, in tests/outside, shares no geometry with crossnav. Its `draws` lists the unfair cases.
"""

import contextlib
import json
import sys
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import cache, partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import tyro

import crossnav

sys.path.append(str(Path(__file__).resolve().parents[1]))

from tests.outside.draws import draw, made_ideal
from tests.outside.drives import Drive, Outcome, run
from tests.outside.faults import CHANCES
from tests.outside.rammers import Rammer

RAMMING_TIME = 10.0
Fault = tyro.extras.literal_type_from_choices(CHANCES)
load_policy = cache(crossnav.load_policy)


@dataclass(frozen=True)
class Options:
    """Drive each policy through the same seeded drives."""

    drives: int = 300
    seed: int = 0
    """The first drive's. Each next drive has the next seed."""
    workers: int = 1
    policies: tuple[str, ...] = ("student", "rammer")
    """Each is "rammer", or whatever `load_policy` takes."""
    shield: bool = True
    ideal: bool = False
    """Drive the same floor plans with a lidar that has no fault."""
    only: tuple[Fault, ...] = tuple(CHANCES)
    """Draw no other faults."""
    without: tuple[Fault, ...] = ()
    out: Path | None = None
    """A file for one line of JSON per drive."""
    show: int | None = None
    """Print this seed's drive, and save a picture of it in the current folder."""


def drive_seed(options: Options, policy: str, seed: int) -> tuple[Drive, Outcome]:
    drive = draw(seed, set(options.only) - set(options.without))
    drive = made_ideal(drive) if options.ideal else drive
    if policy == "rammer":
        return drive, run(replace(drive, seconds=RAMMING_TIME), Rammer(drive), shield=options.shield)
    return drive, run(drive, load_policy(policy), shield=options.shield)


def measure(options: Options, policy: str, seed: int) -> dict[str, Any]:
    began = time.process_time()
    try:
        drive, outcome = drive_seed(options, policy, seed)
    except Exception as error:
        raise RuntimeError(f"the {policy}'s drive with seed {seed} raised an error") from error
    figures = {name: getattr(outcome, name) for name in ("end", "time", "clearance", "distance")}
    statuses = Counter(step.command.status for step in outcome.steps)
    drawn = {"policy": policy, "seed": seed, "labels": drive.labels, "no_way": drive.no_way}
    return drawn | figures | {"statuses": statuses, "cpu": time.process_time() - began}


def summary(rows: list[dict[str, Any]]) -> str:
    contacts, with_way = sum(row["end"] == "contact" for row in rows), [r for r in rows if not r["no_way"]]
    text = f"{len(rows):5} drives, {contacts:4} contacts; {len(with_way):5} with a way"
    if not with_way:
        return text
    if rows[0]["policy"] == "rammer":
        distances = np.array([row["distance"] for row in with_way])
        return f"{text}: {distances.mean():.2f} m a drive, {np.mean(distances < 0.3):.1%} under 0.3 m"
    times = [row["time"] for row in with_way if row["end"] == "arrived"]
    median = f", in a median of {np.median(times):.1f} s" if times else ""
    return f"{text}: {len(times) / len(with_way):7.2%} arrived{median}"


def report(rows: list[dict[str, Any]]) -> None:
    policy, clearances = rows[0]["policy"], [row["clearance"] for row in rows]
    print(f"\n{policy:30}{summary(rows)}")
    print(
        "least clearance {:.3f} m, 1% {:.3f} m, median {:.3f} m".format(
            *np.percentile(clearances, (0, 1, 50))
        )
    )
    print(f"{sum(row['distance'] for row in rows) / 1000:.1f} km driven,", end=" ")
    print(f"{1000 * np.mean([row['cpu'] for row in rows]):.0f} ms of CPU a drive")
    for label in sorted({label for row in rows for label in row["labels"]}):
        print(f"  {label:28}{summary([row for row in rows if label in row['labels']])}")
    for reason, count in Counter(row["no_way"] for row in rows if row["no_way"]).most_common():
        print(f"no way in {count}: {reason}")
    print("seeds with contact:", *[row["seed"] for row in rows if row["end"] == "contact"][:100])
    if policy != "rammer":
        late = [row["seed"] for row in rows if row["end"] == "timeout" and not row["no_way"]]
        print("seeds that timed out with a way:", *late[:100], flush=True)


def show(options: Options, policy: str, seed: int) -> None:
    from tests.outside.pictures import save_picture

    drive, outcome = drive_seed(options, policy, seed)
    for name, value in vars(drive).items():
        if not isinstance(value, np.ndarray):
            print(f"{name}: {value}")
    for step in outcome.steps[-15:]:
        pose, twist, command = (np.round(values, 2) for values in (step.pose, step.twist, step.command.twist))
        shield = ", by the shield" * step.command.intervened
        print(
            f"{step.time:6.2f} s at {pose}, twist {twist}, command {command}, {step.command.status}{shield}"
        )
    save_picture(drive, outcome, path := Path(f"safety-{seed}-{Path(policy).stem}.png"))
    print(
        f"{policy}: {outcome.end} at {outcome.time:.2f} s, least clearance {outcome.clearance:.3f} m; {path}"
    )


def main(options: Options) -> None:
    if options.show is not None:
        for policy in options.policies:
            show(options, policy, options.show)
        return
    with contextlib.ExitStack() as stack:
        out = options.out and stack.enter_context(options.out.open("w", buffering=1))
        each: Any = map
        if options.workers > 1:
            pool = stack.enter_context(ProcessPoolExecutor(options.workers, get_context("spawn")))
            each = partial(pool.map, chunksize=10)
        for policy in options.policies:
            rows = []
            for row in each(
                partial(measure, options, policy), range(options.seed, options.seed + options.drives)
            ):
                rows.append(row)
                if out:
                    print(json.dumps(row), file=out)
            report(rows)


if __name__ == "__main__":
    main(tyro.cli(Options))
