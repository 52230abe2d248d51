"""Bad inputs for Navigator, with bounds checks on: python benchmarks/fuzz.py --help

Only CrossnavError may be raised, the twist must be finite and within the limits, the observation finite, and
no call may hang or end the process.
"""

import faulthandler
import json
import os
import subprocess
import sys
import traceback
import warnings
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tyro

import crossnav

sys.path.append(str(Path(__file__).resolve().parents[1]))

from tests.outside.bad_inputs import Sequence, load_policy
from tests.outside.rammers import Holder

STEPS = 60
HANG = 20
"""Seconds after which a sequence has hung. One takes some milliseconds."""


class Finding(NamedTuple):
    what: str
    seed: int
    last_inputs: list[str]


def tell(kind: str, value: Any) -> None:
    print(json.dumps([kind, value]), flush=True)


def check(navigator: Any, command: Any) -> None:
    body = navigator.descriptor
    reverse = body.max_vx if body.max_reverse is None else body.max_reverse
    lowest, highest = np.array([(-reverse, body.max_vx), (-1, 1), (-1, 1)]).T * (
        1,
        body.max_vy,
        body.max_yaw_rate,
    )
    if not ((1.0001 * lowest - 1e-9 <= command.twist) & (command.twist <= 1.0001 * highest + 1e-9)).all():
        tell("finding", "the twist is not finite and within the limits")
    if command.status != "driving" and any(command.twist):
        tell("finding", f"the twist is not zero while {command.status}")
    for name, values in navigator.observation.items():
        if not np.isfinite(values).all():
            tell("finding", f"the observation's {name} is not finite")


def attempt(call: Callable[[], Any]) -> tuple[bool, Any]:
    """Whether the call returned, and what."""
    try:
        return True, call()
    except crossnav.CrossnavError:
        pass
    except Exception as error:
        places = traceback.extract_tb(error.__traceback__)[-2:]
        tell("finding", f"{type(error).__name__} in {' < '.join(place.name for place in places[::-1])}")
    return False, None


def work(seeds: range) -> None:
    """Run sequences, telling the parent of each bad value before it can end this process."""
    warnings.simplefilter("ignore")
    faulthandler.enable()
    for policy in (load_policy("student"), load_policy("teacher"), Holder(1, 0, 0)):  # Compiling is no hang.
        crossnav.Navigator("go2", policy)
    for seed in seeds:
        faulthandler.dump_traceback_later(HANG, exit=True)
        tell("seed", seed)
        sequence, driven = Sequence(seed, lambda text: tell("input", text)), 0
        for _ in range(STEPS * attempt(sequence.begin)[0]):
            returned, command = attempt(sequence.step)
            if returned:
                check(sequence.navigator, command)
                driven += command.status == "driving"
        tell("driven", driven)
        del sequence  # A write out of bounds often shows only when its memory is freed.
    faulthandler.cancel_dump_traceback_later()


def fuzz(seeds: range) -> tuple[list[Finding], int]:
    """What went wrong, and how many steps drove. After a crash or a hang, a new process goes on."""
    environment = os.environ | {"NUMBA_BOUNDSCHECK": "1"}
    findings, driven = [], 0
    while seeds:
        arguments = [__file__, "--worker", "--seed", str(seeds.start), "--sequences", str(len(seeds))]
        child = subprocess.run([sys.executable, *arguments], env=environment, capture_output=True, text=True)
        if not child.stdout:
            raise RuntimeError(f"the worker did not start:\n{child.stderr}")
        for kind, value in map(json.loads, child.stdout.splitlines()):
            if kind == "seed":
                seed, inputs = value, []
            elif kind == "input":
                inputs.append(value)
            elif kind == "driven":
                driven += value
            else:
                findings.append(Finding(value, seed, inputs[-3:]))
        if child.returncode:
            what = "a hang" if "Timeout (" in child.stderr else f"an exit with code {child.returncode}"
            places = [
                line.split(" in ")[-1] for line in child.stderr.splitlines() if line.startswith("  File")
            ]
            findings.append(Finding(f"{what} in {' < '.join(places[:2])}", seed, inputs[-3:]))
        seeds = range(seed + 1, seeds.stop)
    return findings, driven


def main(sequences: int = 5000, seed: int = 0, examples: int = 3, worker: bool = False) -> None:
    """Print each kind of finding, with the seeds and last bad inputs of some examples.

    Args:
        worker: Run in this process, and print every bad input as JSON.
    """
    seeds = range(seed, seed + sequences)
    if worker:
        work(seeds)
        return
    findings, driven = fuzz(seeds)
    kinds: dict[str, dict[int, list[str]]] = defaultdict(dict)
    for finding in findings:
        kinds[finding.what].setdefault(finding.seed, finding.last_inputs)
    for what, cases in kinds.items():
        print(f"{what}: {len(cases)} sequences")
        for case, inputs in list(cases.items())[:examples]:
            print(f"  seed {case}: {'; '.join(inputs)}")
    print(f"{sequences} sequences, {driven} steps that drove, {len(kinds)} kinds of finding")
    sys.exit(bool(findings))


if __name__ == "__main__":
    tyro.cli(main)
