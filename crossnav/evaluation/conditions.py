"""What an evaluation is asked for, checked and named: robots, scenes, settings and seeds."""

import itertools
import json
import math
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from crossnav.envs.settings import Settings
from crossnav.errors import CrossnavError, require_choice, require_integer
from crossnav.robot.descriptor import Descriptor
from crossnav.worlds.scenes import Scene, load_scene

DEFAULT_EPISODES = 90
MAX_EPISODES = 1_000_000
MAX_COMBINATIONS = 1000
MAX_SEED = 2**53
VARIABLE = [
    name for name in Settings.__dataclass_fields__ if name not in ("descriptor", "scene", "action_mode")
]
"""The settings that can be chosen or varied. Each policy brings its own action mode."""


class Condition(NamedTuple):
    """The episodes that every policy drives. `chosen` is the part of `settings` that reports name."""

    robot: str
    scene: str
    chosen: dict[str, Any]
    settings: Settings
    seeds: Sequence[int]


def as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple | range | np.ndarray) else [value]


def is_typed(source: Any) -> bool:
    """Whether the command line could have named it."""
    return isinstance(source, str | os.PathLike)


def names_file(source: Any) -> bool:
    return is_typed(source) and os.path.exists(source)  # noqa: PTH110 (Path's own raises on a long name)


def named(sources: Iterable[Any], name_of: Callable[[Any], str]) -> dict[str, Any]:
    """Sources by name. One typed twice counts once, and objects of one name are numbered."""
    by_name: dict[str, Any] = {}
    for source in sources:
        name = base = os.fspath(source) if is_typed(source) else name_of(source)
        numbers = itertools.count(2)
        while name in by_name and not (is_typed(source) and is_typed(by_name[name])):
            name = f"{base} {next(numbers)}"
        by_name[name] = source
    return by_name


def load_robot(source: Any) -> Any:
    """A Descriptor, or what draws one for each episode. A descriptor's fields may come as JSON text."""
    if isinstance(source, str) and source.lstrip().startswith("{"):
        try:
            source = json.loads(source)
        except (ValueError, RecursionError) as error:
            raise CrossnavError(f"robot {source!r:.60} is not JSON; give a preset or a file.") from error
    is_drawn = callable(source) or (isinstance(source, str) and source.lower() == "random")
    return source if is_drawn else Descriptor.load(source)


def _is_barn(scene: Scene) -> bool:
    return scene.name.lower().startswith("barn:")


def is_suite(condition: Condition) -> bool:
    return load_scene(condition.settings.scene).suites == (condition.scene.lower(),)


def open_scenes(sources: Any) -> dict[str, Scene]:
    by_name = named(as_list(sources), lambda one: load_scene(one).name)
    return {name: load_scene(one) for name, one in by_name.items()}


def list_conditions(
    robots: Mapping[str, Any],
    scenes: Mapping[str, Scene],
    levels: Mapping[str, Any],
    episodes: int | None,
    seeds: Any,
) -> list[Condition]:
    """Every combination of scene, robot and settings. With no robots, each scene has its default one."""
    listed = {name: _levels(name, values) for name, values in levels.items()}
    if math.prod(map(len, listed.values())) > MAX_COMBINATIONS:
        raise CrossnavError(f"the settings make over {MAX_COMBINATIONS:,} combinations; vary fewer at once.")
    conditions = []
    for scene_name, scene in scenes.items():
        own_seeds = _seeds(scene, episodes, seeds)
        usual, protocol = ("jackal", {"guidance": "scans"}) if _is_barn(scene) else ("go2", {})
        for robot_name, robot in (robots or {usual: usual}).items():
            body = load_robot(robot)
            for values in itertools.product(*listed.values()):
                chosen: dict[str, Any] = protocol | dict(zip(listed, values, strict=True))
                settings = Settings(descriptor=body, scene=scene, **chosen)
                conditions.append(Condition(robot_name, scene_name, chosen, settings, own_seeds))
    return conditions


def _levels(name: str, values: Any) -> list[Any]:
    """A setting's values as plain Python ones, each once."""
    require_choice("setting", name, VARIABLE)
    plain = [value.item() if isinstance(value, np.generic) else value for value in as_list(values)]
    if not plain:
        raise CrossnavError(f"{name} has no value; give it one or more.")
    return [value for index, value in enumerate(plain) if value not in plain[:index]]


def _seeds(scene: Scene, episodes: int | None, seeds: Any) -> Sequence[int]:
    if isinstance(seeds, Iterable):
        listed = itertools.islice(seeds, MAX_EPISODES + 1)
        given = [require_integer("seed", seed, 0, MAX_SEED) for seed in listed]
        if episodes is not None or not given:
            raise CrossnavError("seeds lists the episodes; give at least one, and leave episodes out.")
        return list(dict.fromkeys(given))
    if episodes is None:
        episodes = (scene.runs or 0) * (scene.size or 0) or DEFAULT_EPISODES
    first = require_integer("seed", seeds, 0, MAX_SEED)
    return range(first, first + require_integer("episodes", episodes, 1, MAX_EPISODES))
