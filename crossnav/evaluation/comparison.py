"""`evaluate`: policies side by side on the same episodes."""

import json
import os
import sys
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from crossnav.errors import CrossnavError
from crossnav.evaluation import metrics
from crossnav.evaluation.conditions import (
    MAX_EPISODES,
    Condition,
    as_list,
    is_typed,
    list_conditions,
    named,
    open_scenes,
)
from crossnav.evaluation.episodes import Measures
from crossnav.evaluation.jobs import Job, JobRunner
from crossnav.evaluation.results import FILES, Results
from crossnav.evaluation.summaries import Summary
from crossnav.evaluation.workers import Workers, open_workers
from crossnav.outputs import require_new
from crossnav.policies.loading import policy_name
from crossnav.robot.descriptor import Descriptor

BATCH = 30
"""Episodes in a job. It is the same for any number of workers, and so are the results."""
_Found = dict[tuple[int, str], list[tuple[list[Measures], np.ndarray]]]


def evaluate(
    policies: Any,
    robot: Any = None,
    scene: Any = "standard",
    episodes: int | None = None,
    *,
    seed: int | Iterable[int] = 0,
    shield: bool = False,
    teacher: Any = "teacher",
    deterministic: bool = True,
    out: str | os.PathLike | None = None,
    workers: int | Workers | None = None,
    ray: str | None = None,
    progress: bool = False,
    **settings: Any,
) -> Results:
    """Drive every policy through the same episodes, for every robot, scene and combination of settings.

    Args:
        policies: Whatever `load_policy` takes, a list of those, or a dict of them by name. A list in a
            dict is one policy trained from several seeds.
        robot: One or a list. Default: go2, or BARN's jackal.
        scene: One or a list.
        episodes: Default: five for each scene of a suite, one for each BARN world, and otherwise 90.
        seed: The first episode's seed, or every episode's.
        shield: Put the shield around each policy. Parity is then not measured.
        teacher: What parity is measured against; None skips it.
        deterministic: Passed to each policy's `predict`.
        out: A folder for results.json, episodes.csv and report.html.
        workers: A number of local processes, or workers that are open already.
        ray: The address of a Ray cluster to run on.
        settings: The environment's, such as `dropout=0.1`; a list gives several levels.
    """
    groups = _group_runs(policies)
    runs = {name: source for group in groups.values() for name, source in group.items()}
    robots, scenes = named([] if robot is None else as_list(robot), lambda _: "robot"), open_scenes(scene)
    conditions = list_conditions(robots, scenes, settings, episodes, seed)
    total = len(runs) * sum(len(condition.seeds) for condition in conditions)
    if not 0 < total <= MAX_EPISODES:
        raise CrossnavError(
            f"that makes {total:,} episodes; give policies and scenes for 1 to {MAX_EPISODES:,}."
        )
    runner = JobRunner(runs, conditions, shield, None if shield else teacher, deterministic)
    for run in runs:
        runner.policy(run)
    if out is not None:
        require_new(*(Path(out).expanduser() / name for name in FILES))

    jobs = [
        Job(index, run, condition.seeds[first : first + BATCH])
        for index, condition in enumerate(conditions)
        for first in range(0, len(condition.seeds), BATCH)
        for run in runs
    ]
    found: _Found = defaultdict(list)
    with (
        nullcontext(workers) if isinstance(workers, Workers) else open_workers(ray, workers) as pool,
        tqdm(total=total, unit=" episodes", disable=None if progress else True, leave=False) as bar,
    ):
        for job, done in zip(jobs, pool.map(runner, jobs), strict=True):
            found[job[:2]].append(done)
            bar.update(len(job.seeds))

    summaries = [
        one for index in range(len(conditions)) for one in _summarize(conditions, index, groups, found)
    ]
    if not any(summary.metrics for summary in summaries):
        raise CrossnavError(next(summaries[0].episodes())[1].message)
    bodies = {condition.robot: condition.settings.descriptor for condition in conditions}
    described = {
        name: body.to_dict() if isinstance(body, Descriptor) else "random" for name, body in bodies.items()
    }
    arguments = {
        "runs": {name: typed for name, source in runs.items() if (typed := _as_argument(source))},
        "robots": {
            name: name if is_typed(robots.get(name, name)) else json.dumps(described[name])
            for name, body in bodies.items()
            if not callable(body)
        },
        "scenes": {os.fspath(one): os.fspath(one) for one in as_list(scene) if is_typed(one)},
    }
    sources = {one[:2]: (one.settings.scene, one.settings.descriptor) for one in conditions}
    results = Results(summaries, described, arguments, shield, deterministic, sources)
    if out is not None:
        results.save(out)
    return results


def _group_runs(policies: Any) -> dict[str, dict[str, Any]]:
    """By policy, the sources of its runs, under names that no two different ones share."""
    if not isinstance(policies, Mapping):
        return {name: {name: source} for name, source in named(as_list(policies), policy_name).items()}
    groups: dict[str, dict[str, Any]] = {}
    runs: dict[str, Any] = {}
    for name, sources in policies.items():
        if not (listed := as_list(sources)):
            raise CrossnavError(f"policy '{name}' has no source; give it one or more.")
        for number, source in enumerate(listed, 1):
            run = os.fspath(source) if is_typed(source) else f"{name}{f' {number}' * (len(listed) > 1)}"
            if runs.setdefault(run, source) is not source and not (is_typed(source) and is_typed(runs[run])):
                raise CrossnavError(f"'{run}' names two different policies; rename one.")
            groups.setdefault(str(name), {})[run] = source
    return groups


def _as_argument(source: Any) -> str | None:
    """How `crossnav show` can find a policy again."""
    if is_typed(source):
        return os.fspath(source)
    module, name = getattr(source, "__module__", ""), getattr(source, "__name__", "")
    is_importable = module != "__main__" and getattr(sys.modules.get(module), name, None) is source
    return f"{module}:{name}" if is_importable else None


def _summarize(
    conditions: list[Condition], index: int, groups: dict[str, Any], found: _Found
) -> list[Summary]:
    condition, summaries = conditions[index], []
    tables: dict[str, np.ndarray] = {}
    for policy, group in groups.items():
        runs = {run: [one for measures, _ in found[index, run] for one in measures] for run in group}
        seconds = np.concatenate([part for run in group for _, part in found[index, run]])
        scenes = metrics.scene_numbers(runs, condition.settings.scene.size)  # type: ignore[union-attr]
        summary = Summary(policy, *condition[:3], {}, metrics.latency_percentiles(seconds), {}, runs)
        if len(scenes):
            parts = metrics.tabulate(runs.values())
            summary.metrics = metrics.summarize(parts, scenes)
            summary.versus = {name: metrics.compare(parts, other, scenes) for name, other in tables.items()}
            tables[policy] = parts
        summaries.append(summary)
    return summaries
