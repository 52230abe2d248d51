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
import torch
from tqdm import tqdm

from crossnav.algorithms.config import Config, migrated
from crossnav.algorithms.distill import choose_device, distill, read_metrics, stored_config, try_teacher
from crossnav.algorithms.study_report import THROTTLED, Condition, Findings, report_files
from crossnav.errors import CrossnavError, require_choice, require_integer
from crossnav.evaluation.comparison import evaluate
from crossnav.evaluation.results import read_results
from crossnav.evaluation.workers import Workers, open_workers
from crossnav.files import read_stored
from crossnav.outputs import claimed, require_same, write_atomically
from crossnav.worlds.scenes import SUITES

FORMAT_VERSION = 2
STUDY_FILE = "study.json"
CONDITIONS = [
    *(Condition("go2", level) for level in (0.0, 0.01, 0.02, 0.05, 0.1)),
    Condition("b2"),
    *(Condition(robot, level, 100) for robot, level in (("go2", 0.0), ("go2", 0.1), ("b2", 0.0))),
    Condition("go2", scene="crowds"),
]

_PAPER = {
    "form": "paper",
    "width": 192,
    "fills_gaps": False,
    "perturbed_share": 0.2,
    "expected_regret_weight": 0.0,
    "learning_rate": 0.01,
    "softness": 1.0,
    "regret_weight": 0.0,
    "perturbed_weight": 0.0,
    "max_range_noise": 0.0,
    "max_spurious": 0.0,
}
_UNTRAINED = {"rounds": 1, "episodes": 1, "steps": 1, "learning_rate": 0.0, "validation_episodes": 0}
VARIANTS: dict[str, dict[str, Any]] = {
    "paper": _PAPER,
    # The default form's geometry carries the body too, so the ablations are of the paper's form.
    "no-conditioning": _PAPER | {"conditioned": False},
    "no-consistency": _PAPER | {"consistency_weight": 0.0},
    "twist-head": _PAPER | {"head": "twist"},
    "default": {},
    "b2-held-out": {"hold_out": "b2"},
    "paper-untrained": _PAPER | _UNTRAINED,
    "default-untrained": _UNTRAINED,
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
    paper_steps: int = 4,
    workers: int | None = None,
    device: str = "auto",
    progress: bool = True,
) -> str:
    """Run the study in the folder `out`, or whatever of it is left, and return its tables as Markdown.

    Args:
        config: The budget and the settings that all variants share. Default: those in `out`, or `quick`.
        seeds: Trainings of each variant.
        episodes: On `standard`, for each training and each of CONDITIONS.
        throttle: The throttled teacher's budget.
        paper_steps: How many times as many gradient steps the paper's smaller network takes.
        workers: Trainings at once. Default: one a core, as far as memory allows.
    """
    folder = Path(out).expanduser()
    config = config or config_of_study(folder) or Config()
    for name in variants:
        require_choice("variant", name, VARIANTS)
    for name in ("robot", "hold_out", "init"):
        if getattr(config, name):
            raise CrossnavError(f"{name} would make the variants unequal; leave it out of a study.")
    counts = {"seeds": seeds, "test_episodes": episodes, "throttle": throttle, "paper_steps": paper_steps}
    plan: dict[str, Any] = {name: require_integer(name, count, 1, 100_000) for name, count in counts.items()}
    plan = {"version": FORMAT_VERSION, **plan, "variants": list(dict.fromkeys(variants)), **config.to_dict()}
    policies: dict[str, list[Any]] = {name: [] for name in variants}
    jobs = []
    for seed, name in itertools.product(range(config.seed, config.seed + seeds), policies):
        policies[name].append(path := folder / "runs" / f"{name}-{seed}")
        steps = config.steps * (paper_steps if VARIANTS[name].get("form") == "paper" else 1)
        changes = {"steps": steps, "final_episodes": 0, "seed": seed} | VARIANTS[name]
        # A training that has begun keeps its settings, whichever release began it.
        jobs.append((path, stored_config(path) or config.updated(changes)))
    with claimed(folder, STUDY_FILE, resume=True) as begun:
        require_same(folder, _stored_plan(folder) | {"version": FORMAT_VERSION} if begun else plan, plan)
        try_teacher(config, config.teacher)
        write_atomically(folder / STUDY_FILE, json.dumps(plan, indent=2).encode() + b"\n")
        with open_workers(count=_runs_at_once(config, device) if workers is None else workers) as pool:
            train = partial(distill, resume=True, workers=1, device=device, progress=False)
            done = pool.map(lambda job: train(*job), jobs)
            for _ in tqdm(done, "trainings", len(jobs), disable=None if progress else True, smoothing=0):
                pass
        policies[THROTTLED] = [f"teacher:{throttle}"]
        with open_workers(count=workers) as pool:
            findings = _evaluate(folder / "evaluation", policies, episodes, pool, progress)
        files = report_files(
            findings, {name: read_metrics(policies[name][0])["rounds"] for name in variants}, plan
        )
        for name, content in files.items():
            write_atomically(folder / name, content)
    return files["study.md"].decode()


def config_of_study(folder: Path) -> Config | None:
    """The shared settings of the study in a folder."""
    if not (folder / STUDY_FILE).exists():
        return None
    known = Config().to_dict()
    return Config().updated(
        {name: value for name, value in migrated(_stored_plan(folder)).items() if name in known}
    )


def _stored_plan(folder: Path) -> dict[str, Any]:
    return read_stored(folder / STUDY_FILE, FORMAT_VERSION, "study")


def _runs_at_once(config: Config, device: str) -> int:
    free = psutil.virtual_memory().available
    if choose_device(device).type == "cuda":
        free = min(free, torch.cuda.mem_get_info()[0])
    fitting = free / 1e9 / (config.memory + _GIGABYTES_BESIDE_BUFFER)
    return max(min(loky.cpu_count(), int(fitting)), 1)


def _evaluate(folder: Path, policies: Any, episodes: int, pool: Workers, progress: bool) -> Findings:
    findings: Findings = {}
    for condition in CONDITIONS:
        robot, dropout, rate, scene = condition
        unusual = f"-{rate}-hz" * (rate != 10) + f"-{scene}" * (scene != "standard")
        if not (path := folder / f"{robot}-dropout-{dropout:g}{unusual}.json").exists():
            count = max(episodes * 10 // rate, min(episodes, SUITES[scene].size))
            results = evaluate(
                policies,
                robot,
                scene,
                count,
                dropout=dropout,
                control_hz=rate,
                workers=pool,
                progress=progress,
            )
            write_atomically(path, json.dumps(results.to_dict()).encode())
        findings[condition] = {one.policy: one for one in read_results(path).summaries}
    return findings
