"""The worlds of `frontier`: one family for each kind of difficulty that local planners have yet to master."""

import itertools
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from crossnav.worlds.builder import FLOOR_WIDTH, WorldBuilder
from crossnav.worlds.crowds.traffic import Traffic
from crossnav.worlds.generators import generate
from crossnav.worlds.world import World

POOR_SENSING = {"dropout": 0.4, "range_noise": 0.05, "spurious": 0.03, "blocked_sector": 1.5}
_HALL = 13.5
"""The bays' aisles open into a hall from this x on."""


def doorways(rng: np.random.Generator) -> World:
    """A dense flow both ways through the doors between rooms."""
    flow = Traffic(parties=0.9, unyielding=0.4, kinds=(0.1, 0.25, 0.3, 0.2, 0.15, 0), careful=False)
    return replace(generate("doors", rng, taper=0.5), traffic=flow)


def blind_corners(rng: np.random.Generator) -> World:
    """A maze whose walkers neither yield nor slow down for its corners."""
    hurried = Traffic(parties=0.35, unyielding=1, grouped=0, kinds=(0.3, 0.2, 0.5, 0, 0, 0), careful=False)
    return replace(generate("corridors", rng, taper=1), traffic=hurried)


def bays(rng: np.random.Generator) -> World:
    """Narrow bays off narrow aisles. The body starts nose in, where it cannot turn round."""
    builder = WorldBuilder(rng, taper=1)
    for bottom, top in itertools.pairwise(np.linspace(0, FLOOR_WIDTH, 4)):
        depth = (top - bottom - rng.uniform(0.95, 1.2)) / 2
        builder.wall((0, bottom), (_HALL, bottom))
        for back, mouth in ((bottom, bottom + depth), (top, top - depth)):
            x = 0.0
            while (x := x + 0.1 + builder.graded(x, 0.55, 1.0) * rng.uniform(1, 1.15)) < _HALL:
                builder.wall((x, back), (x, mouth))
    return replace(builder.finish("", ""), parked=True)


def traps(rng: np.random.Generator) -> World:
    """A maze that the robot's map knows nothing of."""
    world = generate("corridors", rng, taper=0.7)
    # The first four are the outer walls.
    world.boxes["mapped"][4:] = False
    return world


def poor_sensing(rng: np.random.Generator) -> World:
    """Walkers among posts, seen by a lidar that drops, blurs and invents returns, and has a blind wedge."""
    return replace(generate("posts", rng, taper=0.7), traffic=Traffic(parties=0.5), faults=POOR_SENSING)


FRONTIER_FAMILIES: dict[str, Callable[[np.random.Generator], World]] = {
    family.__name__: family for family in (doorways, blind_corners, bays, traps, poor_sensing)
}


def frontier_world(family: str, rng: np.random.Generator, name: str) -> World:
    return replace(FRONTIER_FAMILIES[family](rng), name=name, family=family)
