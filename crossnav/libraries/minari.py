"""Labelled episodes as a Minari data set."""

import json
from collections.abc import Iterator, Mapping
from contextlib import closing
from itertools import islice
from typing import Any

import gymnasium as gym
import numpy as np

from crossnav.envs.truth import observations_for
from crossnav.errors import CrossnavError, missing_extra, require_integer
from crossnav.evaluation.rollout import Rollout, kept_random_state
from crossnav.policies.labeller import Labeller
from crossnav.policies.loading import action_mode_of, load_policy, policy_name

try:
    import minari
    from minari.data_collector import EpisodeBuffer
    from minari.dataset.minari_dataset import parse_dataset_id
    from minari.storage import get_dataset_path
except ModuleNotFoundError as error:
    raise missing_extra(f"{error.name} is not installed", "minari") from error

_EPISODES_PER_WRITE = 100


def export_episodes(
    dataset_id: str,
    episodes: int = 100,
    *,
    teacher: Any = "teacher",
    policy: Any = None,
    seed: int = 0,
    metadata: Mapping[str, Any] | None = None,
    **settings: Any,
) -> minari.MinariDataset:
    """Drive episodes, label every observation, and store them in Minari's local folder.

    Beside the environment's own keys, `infos` has the teacher's `label` and each primitive's `discrepancy`.

    Args:
        dataset_id: A new one, such as "crossnav/go2-v0".
        teacher: An expert, or whatever `load_policy` takes. It sees the observations without range faults.
        policy: What drives. Default: the teacher.
        seed: The first episode's.
        metadata: For `minari.create_dataset_from_buffers`, such as `author`.
        settings: The environment's. The action mode is the policy's.

    Returns:
        The stored data set.

    Raises:
        CrossnavError: The id is malformed or taken, a setting is not valid, or the policy failed.
    """
    first = require_integer("seed", seed)
    seeds = range(first, first + require_integer("episodes", episodes, 1))
    _require_new(dataset_id)
    driver = teacher if policy is None else policy
    loaded, labeller = load_policy(driver), Labeller(teacher)
    if settings.setdefault("action_mode", action_mode_of(loaded)) != action_mode_of(loaded):
        raise CrossnavError(f"action_mode is the policy's, '{action_mode_of(loaded)}'; leave it out.")
    about = {
        "algorithm_name": policy_name(driver),
        "description": f"Driven by {policy_name(driver)}, labelled by {policy_name(teacher)}.",
    }
    with closing(gym.make("CrossEmbodimentNav-v0", **settings)) as env, kept_random_state():
        simulator = env.unwrapped.simulator  # type: ignore[attr-defined]
        recorded: Iterator[Any] = (_record(Rollout(simulator, loaded, [one]), labeller, one) for one in seeds)
        spec = env if _is_json(settings) else None
        dataset = minari.create_dataset_from_buffers(
            dataset_id,
            list(islice(recorded, _EPISODES_PER_WRITE)),
            spec,
            spec,
            action_space=env.action_space,
            observation_space=env.observation_space,
            **about | dict(metadata or {}),
        )
        while more := list(islice(recorded, _EPISODES_PER_WRITE)):
            dataset.update_dataset_from_buffer(more)
    return dataset


def _require_new(dataset_id: str) -> None:
    try:
        parse_dataset_id(dataset_id)
    except (ValueError, TypeError) as error:
        raise CrossnavError(f"dataset_id is {dataset_id!r}; write it as 'crossnav/go2-v0'.") from error
    if (path := get_dataset_path(dataset_id)).exists():
        raise CrossnavError(f"{path} exists already; give a new dataset_id.")


def _is_json(settings: dict[str, Any]) -> bool:
    """Minari can store how to make the environment again only as JSON."""
    try:
        json.dumps(settings)
    except TypeError:
        return False
    return True


def _record(rollout: Rollout, labeller: Labeller, seed: int) -> EpisodeBuffer:
    simulator, row = rollout.simulator, np.zeros(1, int)
    observations, infos, actions, reports = [], [], [], []
    labeller.begin(seed)
    while not (faults := rollout.unfit | rollout.errors):
        labels = labeller.label(observations_for(labeller, simulator, row, clean=True), row)
        observations.append(simulator.observations())
        infos.append(simulator.infos() | {"label": labels.best, "discrepancy": labels.discrepancy})
        if not len(rollout.rows):
            break
        rollout.step()
        actions.append(rollout.actions[0].copy())
        reports.append(simulator.batch.reports[["reward", "terminated", "truncated"]].item())
    if faults:
        raise CrossnavError(f"the episode of seed {seed} failed: {faults[0].rstrip('.')}.")
    rewards, terminations, truncations = map(list, zip(*reports, strict=True))
    return EpisodeBuffer(
        None, seed, None, _joined(observations), actions, rewards, terminations, truncations, _joined(infos)
    )


def _joined(steps: list[dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
    return {key: np.concatenate([step[key] for step in steps]) for key in steps[0]}
