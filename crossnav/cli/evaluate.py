"""`crossnav evaluate`: policies side by side on the same episodes."""
# ruff: noqa: B006 (tyro appends to copies of the empty lists)

import os
from pathlib import Path

import tyro

from crossnav.cli.options import Several, SeveralOfEach, flattened, given
from crossnav.errors import CrossnavError
from crossnav.evaluation.comparison import evaluate
from crossnav.evaluation.conditions import names_file
from crossnav.evaluation.parity import OWN_TEACHER
from crossnav.evaluation.recovery.guard import POLICY_TIMEOUT
from crossnav.evaluation.results import FILES


def run(
    policies: tyro.conf.Positional[list[str]],
    settings: SeveralOfEach,
    out: Path | None = None,
    resume: bool = False,
    robot: Several[str] = [],
    scene: Several[str] = [],
    episodes: int | None = None,
    seed: int | None = None,
    seeds: Several[int] = [],
    wrappers: Several[str] = [],
    shield: bool = False,
    parity: bool = True,
    teacher: str | None = None,
    references: bool = True,
    stochastic: bool = False,
    policy_timeout: float | None = POLICY_TIMEOUT,
    workers: int | None = None,
    ray: str | None = None,
) -> None:
    """Drive every policy through the same episodes, for every combination of the values given.

    Args:
        policies: student, teacher, teacher:N, oracle, gap, dwa, mppi, random, a run's folder, an ONNX file or
            module:attribute. NAME=POLICY names one, and several under one name count as its training seeds.
        settings: The environment's.
        out: A folder for results.json, episodes.csv and report.html. Without it, only the table is printed.
        resume: Drive only the episodes that --out lacks, after Ctrl-C or a kill. Give the same arguments.
        robot: Presets, files, or random. Default: go2, or BARN's jackal.
        scene: Suites, families, random, maps' YAML files, suite files, barn:DIR or file.py:function.
            A+B mixes several into one. Default: standard.
        episodes: Default: five for each scene of a suite, one for each BARN world, and otherwise 90.
        seed: The first episode's seed. Default: 0.
        seeds: Every episode's seed, in place of --seed and --episodes.
        wrappers: Observation wrappers that model your sensor, as module:attribute, innermost first.
        shield: Put the safety shield around each policy, and count how often it steps in.
        parity: Measure how often each policy chooses as its teacher does.
        teacher: What parity is measured against: any policy. Default: the built-in one that each policy
            learned from, and the sampling planner for a policy that records none.
        references: In a fixed suite, show the oracle as its ceiling and the gap rule as its floor.
        stochastic: Call each policy with deterministic=False.
        policy_timeout: Seconds after which a policy of your own has hung, in loading or in one decision.
            None runs it unguarded in this process, as a debugger needs.
        workers: Local processes. Default: one a core, if the job is long enough to gain by them.
        ray: The address of a Ray cluster to run on: HOST:PORT, or auto.
    """
    if not policies:
        raise CrossnavError("no policy is given; name one or more first, such as student teacher.")
    if seeds and seed is not None:
        raise CrossnavError("--seeds lists every episode; leave --seed out.")
    if teacher and (shield or not parity):
        raise CrossnavError(
            "--teacher is for parity, which --shield and --no-parity turn off; leave one out."
        )
    results = evaluate(
        _by_name(policies),
        flattened(robot),
        flattened(scene) or "standard",
        episodes,
        seed=flattened(seeds) if seeds else seed or 0,
        shield=shield,
        teacher=(teacher or OWN_TEACHER) if parity else None,
        wrappers=flattened(wrappers),
        deterministic=not stochastic,
        references=references,
        out=out,
        resume=resume,
        policy_timeout=policy_timeout,
        workers=workers,
        ray=ray,
        progress=True,
        **given(settings),
    )
    print(results)
    if out is not None:
        print(f"\nWrote {', '.join(FILES)} in {out}.")
    if errors := results.errors():
        raise CrossnavError("\n".join(errors))


def _by_name(policies: list[str]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for typed in policies:
        name, equals, source = typed.partition("=")
        if not (name and equals) or names_file(typed) or os.sep in name:
            name = source = typed
        groups.setdefault(name, []).append(source)
    return groups
