"""What `scene=` names: the endless generator, a family, a fixed suite, a map, BARN or a recording."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple, Union

import numpy as np

from crossnav.errors import CrossnavError
from crossnav.worlds.crowds import dynabarn, recordings
from crossnav.worlds.crowds.halls import hall
from crossnav.worlds.crowds.traffic import Traffic
from crossnav.worlds.frontier import FRONTIER_FAMILIES, frontier_world
from crossnav.worlds.generators import FAMILIES, HARD_FAMILIES, generate
from crossnav.worlds.terrain import Terrain
from crossnav.worlds.world import World

Maker = Callable[[str, np.random.Generator, str], World]
"""Makes a world of a family, with a name."""
CROWD_FAMILIES = (*FAMILIES, *HARD_FAMILIES)
_CROWD_TAPER = 0.3
"""Most passages have room for a walker beside the robot."""


def _crowded(family: str, rng: np.random.Generator, name: str) -> World:
    return replace(generate(family, rng, name, _CROWD_TAPER), people=0, traffic=Traffic())


class Suite(NamedTuple):
    """`size` worlds, which take the families in turn."""

    families: tuple[str, ...]
    size: int
    make: Maker
    moves: bool = False


SUITES = {
    "standard": Suite(tuple(FAMILIES), 18, partial(generate, taper=5)),
    "validation": Suite(tuple(FAMILIES), 18, partial(generate, taper=5)),
    "hard": Suite(tuple(HARD_FAMILIES), 20, generate),
    "crowds": Suite(CROWD_FAMILIES, 22, _crowded, moves=True),
    "crowds-validation": Suite(CROWD_FAMILIES, 22, _crowded, moves=True),
    "frontier": Suite(tuple(FRONTIER_FAMILIES), 20, frontier_world, moves=True),
    "frontier-validation": Suite(tuple(FRONTIER_FAMILIES), 20, frontier_world, moves=True),
}
ENDLESS = {
    "random": tuple(FAMILIES),
    "random-hard": tuple(HARD_FAMILIES),
    "random-crowds": CROWD_FAMILIES,
    "random-traffic": ("hall",),
    **{family: (family,) for family in FAMILIES | HARD_FAMILIES},
}
_MOVING: dict[str, Maker] = {"random-crowds": _crowded, "random-traffic": hall}
_KEPT_TERRAINS = 64


@dataclass(eq=False)
class Scene:
    """An endless supply of worlds from `families`, or a fixed list of `worlds`, each made when asked for.

    Attributes:
        moves: Whether it is one of the scenes that are about walkers.
        runs: How many episodes in each world its benchmark asks for, if it says.
    """

    name: str
    families: tuple[str, ...] = ()
    worlds: Sequence[Callable[[], World]] = ()
    moves: bool = False
    runs: int | None = None
    _made: dict[int, World] = field(default_factory=dict, repr=False)
    _terrains: dict[tuple[int, ...], Terrain] = field(default_factory=dict, repr=False)

    @property
    def size(self) -> int | None:
        """How many worlds a fixed scene has; None for an endless one."""
        return len(self.worlds) or None

    def bare(self) -> "Scene":
        """A copy that has made nothing yet."""
        return replace(self, _made={}, _terrains={})

    def world(self, index: int) -> World:
        """A world of a fixed scene."""
        if index not in self._made:
            self._made[index] = self.worlds[index]()
        return self._made[index]

    def terrain(self, seed: int, rng: np.random.Generator, height: float) -> Terrain:
        """World `seed` mod `size` or a new one from `rng`, for a body of this height."""
        if not self.worlds:
            family = self.families[rng.integers(len(self.families))]
            return Terrain(_MOVING.get(self.name, generate)(family, rng, family), height)
        world = self.world(index := seed % len(self.worlds))
        key = index, int((world.boxes["bottom"] < height).sum()), int((world.posts["bottom"] < height).sum())
        if key not in self._terrains:
            if len(self._terrains) >= _KEPT_TERRAINS:
                del self._terrains[next(iter(self._terrains))]
            self._terrains[key] = Terrain(world, height)
        return self._terrains[key]


SceneSource = Union[str, os.PathLike, World, Scene]  # noqa: UP007


def _suite_world(suite: str, index: int) -> World:
    families = SUITES[suite].families
    family = families[index % len(families)]
    # No `reset(seed=...)` has a spawn key, so the endless generator never makes these worlds.
    seed = np.random.SeedSequence(index, spawn_key=tuple(suite.encode()))
    return SUITES[suite].make(family, np.random.default_rng(seed), f"{suite}-{index}-{family}")


@cache
def _suite(name: str) -> Scene:
    worlds = [partial(_suite_world, name, index) for index in range(SUITES[name].size)]
    return Scene(name, worlds=worlds, moves=SUITES[name].moves)


def _given(world: World) -> World:
    return world


def _path(text: str) -> Path:
    return Path(os.path.expanduser(text))  # noqa: PTH111 (Path's own raises on an unknown user)


def load_scene(source: SceneSource) -> Scene:
    if isinstance(source, Scene):
        return source
    if isinstance(source, World):
        return Scene(source.name, worlds=[partial(_given, source)], moves=source.traffic is not None)
    name = str(source)
    if name.lower() in SUITES:
        return _suite(name.lower())
    if name.lower() in ENDLESS:
        return Scene(name.lower(), families=ENDLESS[name.lower()], moves=name.lower() in _MOVING)
    kind, colon, place = name.partition(":")
    if colon and kind.lower() == "dynabarn":
        return Scene(name, worlds=dynabarn.list_worlds(_path(place)), moves=True, runs=dynabarn.RUNS)
    if colon and kind.lower() == "people":
        return Scene(name, worlds=recordings.list_walks(_path(place)), moves=True, runs=1)
    if name.lower().startswith("barn:"):
        from crossnav.worlds.barn import list_worlds, read_world

        return Scene(name, worlds=[partial(read_world, path) for path in list_worlds(name[len("barn:") :])])
    path = Path(name).expanduser()
    if not path.exists():
        names = ", ".join(["dynabarn:PATH", "people:FILE", *SUITES, *ENDLESS])
        raise CrossnavError(f"scene '{name}' is not a file or a name; use a map's YAML, barn:DIR, {names}.")
    from crossnav.worlds.ros_map import read_map

    return Scene(name, worlds=[partial(_given, read_map(path))])
