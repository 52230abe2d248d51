"""What `scene=` names: a generator, a family, a suite, a map, a recording or a user's own."""

import copy
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from crossnav.errors import CrossnavError
from crossnav.files import read_mapping
from crossnav.user_code import import_attribute, names_attribute
from crossnav.worlds.crowds import dynabarn, recordings
from crossnav.worlds.crowds.halls import hall
from crossnav.worlds.crowds.traffic import Traffic
from crossnav.worlds.custom import WorldGenerator
from crossnav.worlds.frontier import FRONTIER_FAMILIES, frontier_world
from crossnav.worlds.generators import FAMILIES, HARD_FAMILIES, generate, open_ground
from crossnav.worlds.ros_map import read_map
from crossnav.worlds.suite_file import is_suite_file, read_suite
from crossnav.worlds.terrain import Terrain
from crossnav.worlds.world import World

Maker = Callable[[str, np.random.Generator, str], World]
"""Makes a world of a family, with a name."""
CROWD_FAMILIES = (*FAMILIES, *HARD_FAMILIES)
_CROWD_TAPER = 0.3
"""Most passages have room for a walker beside the robot."""
_tight: Maker = partial(generate, taper=5)


def _crowded(family: str, rng: np.random.Generator, name: str) -> World:
    return replace(generate(family, rng, name, _CROWD_TAPER), people=0, traffic=Traffic())


class Suite(NamedTuple):
    """`size` worlds, which take the families in turn."""

    families: tuple[str, ...]
    size: int
    make: Maker
    moves: bool = False


SUITES = {
    "standard": Suite(tuple(FAMILIES), 18, _tight),
    "validation": Suite(tuple(FAMILIES), 18, _tight),
    "hard": Suite(tuple(HARD_FAMILIES), 20, generate),
    "crowds": Suite(CROWD_FAMILIES, 22, _crowded, moves=True),
    "crowds-validation": Suite(CROWD_FAMILIES, 22, _crowded, moves=True),
    "frontier": Suite(tuple(FRONTIER_FAMILIES), 20, frontier_world, moves=True),
    "frontier-validation": Suite(tuple(FRONTIER_FAMILIES), 20, frontier_world, moves=True),
}
ENDLESS = {
    "random": tuple(FAMILIES),
    "random-tight": tuple(FAMILIES),
    "random-hard": tuple(HARD_FAMILIES),
    "random-crowds": CROWD_FAMILIES,
    "random-traffic": ("hall",),
    "random-open": ("open_ground",),
    **{family: (family,) for family in FAMILIES | HARD_FAMILIES},
}
_MOVING: dict[str, Maker] = {"random-crowds": _crowded, "random-traffic": hall}
_MAKERS: dict[str, Maker] = {**_MOVING, "random-tight": _tight, "random-open": open_ground}
RUNS_PER_SUITE_WORLD = 5
_KEPT_TERRAINS = 64


@dataclass(eq=False)
class Scene:
    """A fixed list of `worlds`, each made when asked for, or an endless supply of them.

    An endless one draws from its `families`, its `generator` or its `parts`.

    Attributes:
        moves: Whether it is one of the scenes that are about walkers.
        runs: How many episodes in each world its benchmark asks for, if it says.
        parts: The scenes that it mixes, or the episodes of a suite file.
        suites: The names of the evaluation suites among its worlds, on which nothing may be trained.
    """

    name: str
    families: tuple[str, ...] = ()
    worlds: Sequence[Callable[[], World]] = ()
    moves: bool = False
    runs: int | None = None
    generator: WorldGenerator | None = None
    parts: tuple["Scene", ...] = ()
    suites: tuple[str, ...] = ()
    _made: dict[int, World] = field(default_factory=dict, repr=False)
    _terrains: dict[tuple[int, ...], Terrain] = field(default_factory=dict, repr=False)

    @property
    def size(self) -> int | None:
        """How many worlds a fixed scene has; None for an endless one."""
        return len(self.worlds) or None

    def bare(self) -> "Scene":
        """A copy that has made nothing yet."""
        return replace(self, parts=tuple(part.bare() for part in self.parts), _made={}, _terrains={})

    def world(self, index: int) -> World:
        """A world of a fixed scene."""
        if index not in self._made:
            self._made[index] = self.worlds[index]()
        return self._made[index]

    def terrain(self, seed: int, rng: np.random.Generator, height: float) -> Terrain:
        """World `seed` mod `size` or a new one from `rng`, for a body of this height."""
        if self.generator:
            return Terrain(self.generator(rng), height)
        if self.parts and not self.worlds:
            part = self.parts[rng.integers(len(self.parts))]
            return part.terrain(int(rng.integers(part.size or 1)), rng, height)
        if not self.worlds:
            family = self.families[rng.integers(len(self.families))]
            return Terrain(_MAKERS.get(self.name, generate)(family, rng, family), height)
        world = self.world(index := seed % len(self.worlds))
        key = index, int((world.boxes["bottom"] < height).sum()), int((world.posts["bottom"] < height).sum())
        if key not in self._terrains:
            if len(self._terrains) >= _KEPT_TERRAINS:
                del self._terrains[next(iter(self._terrains))]
            self._terrains[key] = self._new_terrain(world, height)
        return self._terrains[key]

    def _new_terrain(self, world: World, height: float) -> Terrain:
        """Episodes on one map share its distance fields, which are large and slow to make."""
        for kept in self._terrains.values():
            solids = sum(len(one.boxes) + len(one.posts) for one in (world, kept.world))
            if world.floorplan is not None and kept.world.floorplan is world.floorplan and not solids:
                shared = copy.copy(kept)
                shared.world = world
                return shared
        return Terrain(world, height)


SceneSource = (
    str | os.PathLike | World | Scene | Callable[[np.random.Generator], World] | Sequence["SceneSource"]
)


def _suite_world(suite: str, index: int) -> World:
    families = SUITES[suite].families
    family = families[index % len(families)]
    # No `reset(seed=...)` has a spawn key, so the endless generator never makes these worlds.
    seed = np.random.SeedSequence(index, spawn_key=tuple(suite.encode()))
    return SUITES[suite].make(family, np.random.default_rng(seed), f"{suite}-{index}-{family}")


@cache
def _suite(name: str) -> Scene:
    worlds = [partial(_suite_world, name, index) for index in range(SUITES[name].size)]
    return Scene(name, worlds=worlds, moves=SUITES[name].moves, runs=RUNS_PER_SUITE_WORLD, suites=(name,))


def _given(world: World) -> World:
    return world


def _path(text: str) -> Path:
    return Path(os.path.expanduser(text))  # noqa: PTH111 (Path's own raises on an unknown user)


def load_scene(source: SceneSource, may_import: bool = True) -> Scene:
    """Whatever `scene=` takes. Without `may_import`, text that names a user's code is refused."""
    if isinstance(source, Scene):
        return source
    if isinstance(source, World):
        return Scene(source.name, worlds=[partial(_given, source)], moves=source.traffic is not None)
    if isinstance(source, list | tuple):
        return _mix([load_scene(part, may_import) for part in source])
    if callable(source):
        name = getattr(source, "__name__", type(source).__name__)
        return Scene(name, generator=WorldGenerator(source, name))
    return _named(str(source), may_import)


def _mix(parts: list[Scene]) -> Scene:
    """All the worlds of fixed scenes in turn; with an endless one among them, a draw for each world."""
    if not parts:
        raise CrossnavError("scene is an empty list; give one or more scenes in it.")
    is_fixed = all(part.size for part in parts)
    return Scene(
        "+".join(part.name for part in parts),
        worlds=[world for part in parts for world in part.worlds] if is_fixed else (),
        moves=any(part.moves for part in parts),
        runs=max(part.runs or 0 for part in parts) if all(part.runs for part in parts) else None,
        parts=tuple(parts),
        suites=tuple(dict.fromkeys(name for part in parts for name in part.suites)),
    )


def _named(name: str, may_import: bool) -> Scene:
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

        paths = list_worlds(name[len("barn:") :])
        return Scene(name, worlds=[partial(read_world, path) for path in paths], runs=1)
    if name and os.path.exists(path := _path(name)):  # noqa: PTH110 (Path's own raises on a long name)
        if is_suite_file(content := read_mapping(path)):
            return replace(
                _mix([load_scene(world) for world in read_suite(path, content)]), name=name, runs=1
            )
        return Scene(name, worlds=[partial(_given, read_map(path))])
    is_code = may_import and names_attribute(name)
    if "+" in name and not (is_code and os.path.isfile(_path(name.rpartition(":")[0]))):  # noqa: PTH113
        return _mix([_named(part.strip(), may_import) for part in name.split("+")])
    if is_code:
        if callable(found := import_attribute(name, "scene")):
            return Scene(name, generator=WorldGenerator(found, name))
        return replace(load_scene(found), name=name)
    names = ", ".join(["barn:DIR", "dynabarn:PATH", "people:FILE", *SUITES, *ENDLESS])
    raise CrossnavError(
        f"scene '{name}' is not a file or a name; use a map's YAML, a suite file, file.py:function, {names}."
    )
