"""`evaluate`: policies side by side on the same episodes."""

import itertools
import json
import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing, nullcontext
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from crossnav.errors import CrossnavError, require_number
from crossnav.evaluation import metrics
from crossnav.evaluation.conditions import (
    MAX_EPISODES,
    Condition,
    as_list,
    is_suite,
    is_typed,
    list_conditions,
    named,
    open_scenes,
)
from crossnav.evaluation.jobs import Job, JobRunner
from crossnav.evaluation.parity import OWN_TEACHER, choose_parity
from crossnav.evaluation.recovery.guard import POLICY_TIMEOUT, GuardedRunner
from crossnav.evaluation.recovery.journal import JOURNAL_FILE, Journal, memory_journal, open_journal
from crossnav.evaluation.recovery.plan import describe_plan, require_plan
from crossnav.evaluation.results import FILES, Results, read_results
from crossnav.evaluation.summaries import Summary
from crossnav.evaluation.workers import Workers, open_workers
from crossnav.outputs import write_atomically
from crossnav.policies.loading import load_policy, policy_name, recorded_name
from crossnav.policies.views.trained import is_sb3_model
from crossnav.policies.views.wrappers import WrapperSource, load_wrappers
from crossnav.robot.descriptor import Descriptor
from crossnav.worlds.scenes import load_scene

BATCH = 30
"""Episodes in a job of a policy that takes batches. The others' jobs are single episodes."""
REFERENCES = {"oracle (ceiling)": "oracle", "gap (floor)": "gap"}


def evaluate(
    policies: Any,
    robot: Any = None,
    scene: Any = "standard",
    episodes: int | None = None,
    *,
    seed: int | Iterable[int] = 0,
    shield: bool = False,
    teacher: Any = OWN_TEACHER,
    wrappers: WrapperSource | Sequence[WrapperSource] = (),
    deterministic: bool = True,
    references: bool = False,
    out: str | os.PathLike | None = None,
    resume: bool = False,
    policy_timeout: float | None = POLICY_TIMEOUT,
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
        scene: One or a list. A list in that list is mixed into one scene.
        episodes: Default: five for each scene of a suite, one for each BARN world, and otherwise 90.
        seed: The first episode's seed, or every episode's.
        shield: Put the shield around each policy. Parity is then not measured.
        teacher: What parity is measured against: an expert or any policy. None skips it. Default: the
            built-in one that each policy learned from, and "teacher" for a policy that records none.
        wrappers: Gymnasium observation wrappers that model your sensor, innermost first. Every policy, and
            its shield, sees through them; the teacher of parity does not.
        deterministic: Passed to each policy's `predict`.
        references: In each fixed suite, drive its ceiling and its floor too, for `Results.references`.
        out: A folder for results.json, episodes.csv and report.html. Episodes are kept there as they finish.
        resume: Drive only the episodes that `out` lacks. The other arguments must be as they were.
        policy_timeout: Seconds after which a policy of your own has hung, in loading or in one decision.
            None runs it unguarded in the calling process, as a debugger needs.
        workers: A number of local processes, or workers that are open already.
        ray: The address of a Ray cluster to run on.
        settings: The environment's, such as `dropout=0.1`; a list gives several levels.

    Returns:
        A summary for each policy and condition. An episode in which a policy raised, crashed or hung counts
        as an error there, and is not raised.

    Raises:
        CrossnavError: An argument is not valid, `out` holds other results, or the scene has no episode that
            the body fits.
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
    if resume and out is None:
        raise CrossnavError("resume has no folder; give --out that of the unfinished evaluation.")
    if policy_timeout is not None:
        require_number("policy_timeout", policy_timeout, 1)
    teacher, folder = None if shield else teacher, None if out is None else Path(out).expanduser()
    suites = [index for index, one in enumerate(conditions) if references and is_suite(one)]
    bounds = _references(groups, runs) if suites else {}
    total += len(bounds) * sum(len(conditions[index].seeds) for index in suites)
    parities = {name: choose_parity(group, teacher) for name, group in groups.items()}
    teachers = {run: parities[name].source for name, group in groups.items() for run in group}
    wrappers = as_list(wrappers)
    # A model's vector wrappers do not survive pickling, so it is adapted before it travels.
    adapted = {run: load_policy(source) for run, source in runs.items() if is_sb3_model(source)}
    unguarded = JobRunner(
        runs | adapted | bounds,
        conditions,
        shield,
        teachers,
        deterministic,
        list(bounds),
        load_wrappers(wrappers),
    )
    runner = GuardedRunner(unguarded, runs, policy_timeout)
    plan = describe_plan(
        groups, conditions, list(teachers.values()), wrappers, shield=shield, deterministic=deterministic
    )
    is_finished = folder and (folder / FILES[0]).exists() and not (folder / JOURNAL_FILE).exists()
    if resume and folder and is_finished and (results := read_results(folder)).plan:
        require_plan(folder, results.plan, plan)
        return results

    # Those who lend their workers, as distill does, resume in their own way.
    kept = (
        open_journal(folder, plan, resume)
        if folder
        else memory_journal(plan, not isinstance(workers, Workers))
    )
    with kept as journal, closing(runner):
        jobs = _jobs_left(
            conditions, range(len(conditions)), {run: runner.load(run) for run in runs}, journal
        )
        jobs += _jobs_left(conditions, suites, {run: runner.load(run) for run in bounds}, journal)
        hidden = None if progress else True
        with (
            nullcontext(workers) if isinstance(workers, Workers) else open_workers(ray, workers) as pool,
            tqdm(total=total, initial=len(journal), unit=" episodes", disable=hidden, leave=False) as bar,
        ):
            for index, done in pool.as_completed(runner, jobs):
                journal.add(jobs[index], done)
                bar.update(len(jobs[index].seeds))
        summaries = [one for pair in enumerate(conditions) for one in _summarize(*pair, groups, journal)]
        for summary in summaries:
            _, summary.teacher, summary.learned_from = parities[summary.policy]
        described, arguments = _describe(runs, robots, scene, conditions)
        sources = {one[:2]: (one.settings.scene, one.settings.descriptor) for one in conditions}
        results = Results(summaries, described, arguments, shield, deterministic, plan, sources)
        results.wrappers = [_as_argument(one) or recorded_name(one) for one in wrappers]
        for index, name in itertools.product(suites, bounds):
            results.references += _summarize(index, conditions[index], {name: [name]}, journal)
        is_empty = not any(summary.metrics for summary in summaries)
        if folder and not is_empty:
            for name, content in zip(FILES, results.contents(), strict=True):
                write_atomically(folder / name, content)
    if is_empty:
        raise CrossnavError(next(summaries[0].episodes())[1].message)
    return results


def _references(groups: dict[str, Any], runs: dict[str, Any]) -> dict[str, str]:
    """Those that are not among the policies already."""
    typed = {source.lower() for source in runs.values() if isinstance(source, str)}
    return {
        name: source
        for name, source in REFERENCES.items()
        if source not in typed and name not in groups | runs
    }


def _jobs_left(
    conditions: list[Condition], indices: Iterable[int], batched: dict[str, bool], journal: Journal
) -> list[Job]:
    jobs = []
    for index in indices:
        condition = conditions[index]
        for first, run in itertools.product(range(0, len(condition.seeds), BATCH), batched):
            seeds = [
                one
                for one in condition.seeds[first : first + BATCH]
                if one not in journal.episodes[index, run]
            ]
            # Isaac Lab builds a scene for each job, which takes longer than an episode.
            size = BATCH if batched[run] or condition.settings.backend == "isaaclab" else 1
            jobs += [Job(index, run, seeds[start : start + size]) for start in range(0, len(seeds), size)]
    return jobs


def _describe(
    runs: dict[str, Any], robots: dict[str, Any], scene: Any, conditions: list[Condition]
) -> tuple[dict[str, Any], dict[str, dict[str, str]]]:
    """The `robots` and the `arguments` of Results."""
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
    return described, arguments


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
    """How `crossnav show` can find a policy or a wrapper again."""
    if is_typed(source):
        return os.fspath(source)
    module, name = getattr(source, "__module__", ""), getattr(source, "__name__", "")
    is_importable = module != "__main__" and getattr(sys.modules.get(module), name, None) is source
    return f"{module}:{name}" if is_importable else None


def _summarize(index: int, condition: Condition, groups: dict[str, Any], journal: Journal) -> list[Summary]:
    summaries: list[Summary] = []
    tables: dict[str, np.ndarray] = {}
    size = load_scene(condition.settings.scene).size
    for policy, group in groups.items():
        runs = {run: [journal.episodes[index, run][seed] for seed in condition.seeds] for run in group}
        seconds = np.concatenate([part for run in group for part in journal.latencies[index, run]])
        scenes = metrics.scene_numbers(runs, size)
        summary = Summary(policy, *condition[:3], {}, metrics.latency_percentiles(seconds), {}, runs)
        if len(scenes):
            parts = metrics.tabulate(runs.values())
            summary.metrics = metrics.summarize(parts, scenes)
            summary.versus = {name: metrics.compare(parts, other, scenes) for name, other in tables.items()}
            summary.families = metrics.by_family(runs, size)
            summary.privileged = any(one.privileged for _, one in summary.episodes())
            tables[policy] = parts
        summaries.append(summary)
    return summaries
