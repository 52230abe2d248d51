"""What `scene=` names: the endless generator, a family, a fixed suite, a map or BARN."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import Union

import numpy as np

from crossnav.errors import CrossnavError
from crossnav.worlds.builder import TAPER
from crossnav.worlds.generators import FAMILIES, HARD_FAMILIES, generate
from crossnav.worlds.terrain import Terrain
from crossnav.worlds.world import World

SUITES = {"standard": (FAMILIES, 18, 5), "validation": (FAMILIES, 18, 5), "hard": (HARD_FAMILIES, 20, TAPER)}
"""Each suite's families, taken in turn, its size, and its taper."""
ENDLESS = {
    "random": tuple(FAMILIES),
    "random-hard": tuple(HARD_FAMILIES),
    **{family: (family,) for family in FAMILIES | HARD_FAMILIES},
}
_KEPT_TERRAINS = 64


@dataclass(eq=False)
class Scene:
    """An endless supply of worlds from `families`, or a fixed list of `worlds`, each made when asked for."""

    name: str
    families: tuple[str, ...] = ()
    worlds: Sequence[Callable[[], World]] = ()
    _made: dict[int, World] = field(default_factory=dict, repr=False)
    _terrains: dict[tuple[int, ...], Terrain] = field(default_factory=dict, repr=False)

    @property
    def size(self) -> int | None:
        """How many worlds a fixed scene has; None for an endless one."""
        return len(self.worlds) or None

    def world(self, index: int) -> World:
        """A world of a fixed scene."""
        if index not in self._made:
            self._made[index] = self.worlds[index]()
        return self._made[index]

    def terrain(self, seed: int, rng: np.random.Generator, height: float) -> Terrain:
        """World `seed` mod `size` or a new one from `rng`, for a body of this height."""
        if not self.worlds:
            return Terrain(generate(self.families[rng.integers(len(self.families))], rng), height)
        world = self.world(index := seed % len(self.worlds))
        key = index, int((world.boxes["bottom"] < height).sum()), int((world.posts["bottom"] < height).sum())
        if key not in self._terrains:
            if len(self._terrains) >= _KEPT_TERRAINS:
                del self._terrains[next(iter(self._terrains))]
            self._terrains[key] = Terrain(world, height)
        return self._terrains[key]


SceneSource = Union[str, os.PathLike, World, Scene]  # noqa: UP007


def _suite_world(suite: str, index: int) -> World:
    families = list(SUITES[suite][0])
    family = families[index % len(families)]
    # No `reset(seed=...)` has a spawn key, so the endless generator never makes these worlds.
    seed = np.random.SeedSequence(index, spawn_key=tuple(suite.encode()))
    return generate(family, np.random.default_rng(seed), f"{suite}-{index}-{family}", SUITES[suite][2])


@cache
def _suite(name: str) -> Scene:
    return Scene(name, worlds=[partial(_suite_world, name, index) for index in range(SUITES[name][1])])


def _given(world: World) -> World:
    return world


def load_scene(source: SceneSource) -> Scene:
    if isinstance(source, Scene):
        return source
    if isinstance(source, World):
        return Scene(source.name, worlds=[partial(_given, source)])
    name = str(source)
    if name.lower() in SUITES:
        return _suite(name.lower())
    if name.lower() in ENDLESS:
        return Scene(name.lower(), families=ENDLESS[name.lower()])
    if name.lower().startswith("barn:"):
        from crossnav.worlds.barn import list_worlds, read_world

        return Scene(name, worlds=[partial(read_world, path) for path in list_worlds(name[len("barn:") :])])
    path = Path(name).expanduser()
    if not path.exists():
        names = ", ".join([*SUITES, *ENDLESS])
        raise CrossnavError(f"scene '{name}' is not a file or a name; use a map's YAML, barn:DIR, {names}.")
    from crossnav.worlds.ros_map import read_map

    return Scene(name, worlds=[partial(_given, read_map(path))])
