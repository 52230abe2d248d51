"""The paper's study: each variant trained from several seeds on one budget, then compared."""

import itertools
import json
import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import loky
import psutil
from tqdm import tqdm

from crossnav.algorithms.config import Config
from crossnav.algorithms.distill import distill, try_teacher
from crossnav.algorithms.study_report import THROTTLED, Findings, report_files
from crossnav.errors import CrossnavError, require_choice, require_integer
from crossnav.evaluation.comparison import evaluate
from crossnav.evaluation.results import read_results
from crossnav.evaluation.workers import Workers, open_workers
from crossnav.files import read_stored
from crossnav.outputs import claimed, require_same, write_atomically

FORMAT_VERSION = 1
STUDY_FILE = "study.json"
CONDITIONS = [*(("go2", level) for level in (0.0, 0.01, 0.02, 0.05, 0.1)), ("b2", 0.0)]
"""The robot and the dropout of each evaluation."""

_PAPER = {
    "form": "paper",
    "width": 192,
    "learning_rate": 0.01,
    "softness": 1.0,
    "regret_weight": 0.0,
    "perturbed_weight": 0.0,
    "max_range_noise": 0.0,
    "max_spurious": 0.0,
}
VARIANTS: dict[str, dict[str, Any]] = {
    "paper": _PAPER,
    # The geometry features carry the body too, so the ablations are of the paper's form.
    "no-conditioning": _PAPER | {"conditioned": False},
    "no-consistency": _PAPER | {"consistency_weight": 0.0},
    "twist-head": _PAPER | {"head": "twist"},
    "default": {},
    "b2-held-out": {"hold_out": "b2"},
}
"""What each variant changes in the study's configuration."""
_GIGABYTES_BESIDE_BUFFER = 1.0


def study(
    out: str | os.PathLike,
    config: Config | None = None,
    *,
    seeds: int = 3,
    variants: Sequence[str] = tuple(VARIANTS),
    episodes: int = 180,
    throttle: int = 256,
    workers: int | None = None,
    device: str = "auto",
    progress: bool = True,
) -> str:
    """Run the study in the folder `out`, or whatever of it is left, and return its tables as Markdown.

    Args:
        config: The budget and the settings that all variants share. Default: the `quick` preset.
        seeds: Trainings of each variant.
        episodes: On `standard`, for each training and each of CONDITIONS.
        throttle: The throttled teacher's budget.
        workers: Trainings at once. Default: one a core, as far as memory allows.
    """
    folder, config = Path(out).expanduser(), config or Config()
    for name in variants:
        require_choice("variant", name, VARIANTS)
    for name in ("robot", "hold_out", "init"):
        if getattr(config, name):
            raise CrossnavError(f"{name} would make the variants unequal; leave it out of a study.")
    counts = {"seeds": seeds, "test_episodes": episodes, "throttle": throttle}
    plan: dict[str, Any] = {name: require_integer(name, count, 1, 100_000) for name, count in counts.items()}
    plan = {"version": FORMAT_VERSION, **plan, "variants": list(dict.fromkeys(variants)), **config.to_dict()}
    shared = {"validation_episodes": 0, "final_episodes": 0}
    policies: dict[str, list[Any]] = {name: [] for name in variants}
    jobs = []
    for seed, name in itertools.product(range(config.seed, config.seed + seeds), policies):
        policies[name].append(path := folder / "runs" / f"{name}-{seed}")
        jobs.append((path, config.updated(shared | VARIANTS[name] | {"seed": seed})))
    with claimed(folder, STUDY_FILE, resume=True) as begun:
        require_same(
            folder, read_stored(folder / STUDY_FILE, FORMAT_VERSION, "study") if begun else plan, plan
        )
        try_teacher(config, config.teacher)
        write_atomically(folder / STUDY_FILE, json.dumps(plan, indent=2).encode() + b"\n")
        with open_workers(count=_runs_at_once(config) if workers is None else workers) as pool:
            train = partial(distill, resume=True, workers=1, device=device, progress=False)
            done = pool.map(lambda job: train(*job), jobs)
            for _ in tqdm(done, "trainings", len(jobs), disable=None if progress else True, smoothing=0):
                pass
        policies[THROTTLED] = [f"teacher:{throttle}"]
        with open_workers(count=workers) as pool:
            findings = _evaluate(folder / "evaluation", policies, episodes, pool, progress)
        files = report_files(findings, plan)
        for name, content in files.items():
            write_atomically(folder / name, content)
    return files["study.md"].decode()


def _runs_at_once(config: Config) -> int:
    fitting = psutil.virtual_memory().available / 1e9 / (config.memory + _GIGABYTES_BESIDE_BUFFER)
    return max(min(loky.cpu_count(), int(fitting)), 1)


def _evaluate(folder: Path, policies: Any, episodes: int, pool: Workers, progress: bool) -> Findings:
    findings: Findings = {}
    for robot, dropout in CONDITIONS:
        path = folder / f"{robot}-dropout-{dropout:g}.json"
        if not path.exists():
            results = evaluate(
                policies, robot, "standard", episodes, dropout=dropout, workers=pool, progress=progress
            )
            write_atomically(path, json.dumps(results.to_dict()).encode())
        findings[robot, dropout] = {one.policy: one for one in read_results(path).summaries}
    return findings
