"""The families of worlds. Each draws on a WorldBuilder; changing one changes the fixed suites."""

import itertools
import math
from collections.abc import Callable, Iterator

import numpy as np

from crossnav.worlds.builder import FLOOR_LENGTH, FLOOR_WIDTH, TAPER, Point, WorldBuilder, between
from crossnav.worlds.world import World

Cell = tuple[int, int]


def posts(builder: WorldBuilder) -> None:
    """A forest of thin and thick posts."""
    builder.scatter(700, gaps=(0.62, 1.8), lengths=(0, 0), widths=(0.06, 0.9), round_share=1)


def clutter(builder: WorldBuilder) -> None:
    """Planks, crates and bins at all angles."""
    builder.scatter(30, gaps=(0.7, 1.9), lengths=(1.2, 3.0), widths=(0.05, 0.3))
    builder.scatter(500, gaps=(0.62, 1.9), lengths=(0.2, 1.2), widths=(0.1, 0.7), round_share=0.25)


def corridors(builder: WorldBuilder) -> None:
    """A maze with a few loops."""
    columns = _cuts(builder, FLOOR_LENGTH, 1.15, 3.3)
    rows = [row * FLOOR_WIDTH / FLOOR_LENGTH for row in _cuts(builder, FLOOR_LENGTH, 1.9, 5.0)]
    for start, end, is_open in _partitions(builder, columns, rows, loops=0.15):
        if not is_open:
            builder.wall(start, end)


def doors(builder: WorldBuilder) -> None:
    """Empty rooms joined by doors."""
    _walled_rooms(builder, 2.2, 3.8)


def rooms(builder: WorldBuilder) -> None:
    """Rooms with tables, which low bodies pass under between the legs, and other furniture."""
    rng = builder.rng
    columns, rows = _walled_rooms(builder, 3.6, 5.2)
    for (left, right), (bottom, top) in itertools.product(
        itertools.pairwise(columns[:-1]), itertools.pairwise(rows)
    ):
        length, width, yaw = rng.uniform(0.9, 1.6), rng.uniform(0.6, 0.9), rng.uniform(0, math.pi)
        centre = complex(left + right + rng.uniform(-1, 1), bottom + top + rng.uniform(-1, 1)) / 2
        builder.box((centre.real, centre.imag), (length, width), yaw, span=(0.68, 0.74))
        for along, across in itertools.product((-1, 1), repeat=2):
            leg = centre + complex(along * (length / 2 - 0.04), across * (width / 2 - 0.04)) * np.exp(
                1j * yaw
            )
            builder.post((leg.real, leg.imag), 0.025, top=0.68)
    builder.scatter(300, gaps=(0.55, 1.7), lengths=(0.3, 1.1), widths=(0.25, 0.6), round_share=0.3)


def aisles(builder: WorldBuilder) -> None:
    """Rows of racks with cross-aisles, and pallets left against them."""
    rng, x = builder.rng, 0.0
    while True:
        aisle, depth = builder.graded(x + 1, 1.15, 3.1) * rng.uniform(1, 1.15), rng.uniform(0.4, 0.9)
        for y in rng.uniform(1, FLOOR_WIDTH - 1, rng.integers(1, 4)) if x < 0.6 * FLOOR_LENGTH else ():
            jut = aisle * rng.uniform(0.2, 0.4)
            builder.box(
                (x + rng.choice([jut / 2, aisle - jut / 2]), y), (jut, rng.uniform(0.4, 1.2)), span=(0, 0.6)
            )
        if (x := x + aisle + depth) > FLOOR_LENGTH - 2.8:
            return
        gaps = _gaps(builder, x, int(rng.integers(2, 4)), 0.85, 2.6)
        builder.wall_with_gaps((x - depth / 2, 0), (x - depth / 2, FLOOR_WIDTH), gaps, depth)


def overhangs(builder: WorldBuilder) -> None:
    """Barriers with open gaps and with benches, which only low bodies pass under."""
    rng = builder.rng
    for x in _cuts(builder, FLOOR_LENGTH, 2.3, 4.0)[1:-1]:
        gaps = _gaps(builder, x, 3, 0.85, 2.0)
        builder.wall_with_gaps((x, 0), (x, FLOOR_WIDTH), gaps, 0.15)
        for offset, width in rng.permutation(gaps)[:2]:
            bottom = rng.uniform(0.42, 0.58)
            builder.wall(
                (x, offset), (x, offset + width), rng.uniform(0.3, 0.5), span=(bottom, bottom + 0.06)
            )
    builder.scatter(200, gaps=(0.75, 2.0), lengths=(0.2, 0.8), widths=(0.1, 0.5), round_share=0.5)


def gaps(builder: WorldBuilder) -> None:
    """Walls with slots of many widths, so that every body's best way is barely wider than it is."""
    rng = builder.rng
    for index, x in enumerate(np.arange(2.8, FLOOR_LENGTH - 3.5, 2.8)):
        # The wide slots are at alternate ends, which makes them a long way round.
        widths = np.array([0.46, 0.52, 0.58, 0.65, 0.74, 0.86, 1.0, 1.2])[:: (-1) ** index] + rng.uniform(
            0, 0.03, 8
        )
        pier = (FLOOR_WIDTH - widths.sum()) / 9
        offsets = pier * np.arange(1, 9) + np.cumsum(widths) - widths
        builder.wall_with_gaps(
            (x, 0), (x, FLOOR_WIDTH), list(zip(offsets, widths, strict=True)), rng.uniform(0.1, 0.6)
        )


def dead_ends(builder: WorldBuilder) -> None:
    """Pockets that the map does not show."""
    rng = builder.rng
    for x, y in [(2.8 + 3.3 * i, y + 0.8 * (-1) ** i) for i in range(4) for y in (2.1, 6.0, 9.9)]:
        width, depth = rng.uniform(1.5, 2.6), rng.uniform(1.0, 2.3)
        turn = np.exp(1j * (rng.integers(2) * math.pi + rng.normal(0, 0.5)))
        shape = [
            complex(along * depth, across * width) / 2
            for along, across in ((-1, 1), (1, 1), (1, -1), (-1, -1))
        ]
        centre = complex(x + rng.uniform(-0.3, 0.3), y + rng.uniform(-0.3, 0.3))
        for start, end in itertools.pairwise(centre + corner * turn for corner in shape):
            builder.wall((start.real, start.imag), (end.real, end.imag), mapped=False)


def unmapped(builder: WorldBuilder) -> None:
    """Rooms whose furniture the map does not show."""
    _walled_rooms(builder, 4.0, 5.2)
    builder.scatter(
        500, gaps=(0.62, 1.7), lengths=(0.3, 1.8), widths=(0.1, 0.7), round_share=0.25, mapped=False
    )


def people(builder: WorldBuilder) -> None:
    """People walking among loose clutter."""
    builder.scatter(120, gaps=(1.1, 2.0), lengths=(0.3, 2.0), widths=(0.1, 0.7), round_share=0.3)
    builder.people = 14


Generator = Callable[[WorldBuilder], None]
FAMILIES: dict[str, Generator] = {
    family.__name__: family for family in (posts, clutter, corridors, doors, rooms, aisles, overhangs)
}
HARD_FAMILIES: dict[str, Generator] = {
    family.__name__: family for family in (gaps, dead_ends, unmapped, people)
}


def generate(family: str, rng: np.random.Generator, name: str | None = None, taper: float = TAPER) -> World:
    builder = WorldBuilder(rng, taper)
    (FAMILIES | HARD_FAMILIES)[family](builder)
    return builder.finish(name or family, family)


def open_ground(family: str, rng: np.random.Generator, name: str) -> World:
    """A floor with no walls, and from none to a few dozen things on it."""
    builder = WorldBuilder(rng, walled=False)
    count = max(int(rng.uniform(-0.2, 1) ** 3 * 40), 0)
    builder.scatter(count, gaps=(1.0, 2.0), lengths=(0.2, 6.0), widths=(0.06, 1.5), round_share=0.4)
    return builder.finish(name, family)


def _cuts(builder: WorldBuilder, length: float, tight: float, loose: float) -> list[float]:
    """Positions from 0 to `length` whose spacing is graded, laid from the loose end so that it is whole."""
    cuts = [length]
    while (step := builder.graded(cuts[-1], tight, loose) * builder.rng.uniform(0.95, 1.2)) < cuts[
        -1
    ] - tight:
        cuts.append(cuts[-1] - step)
    return [0.0, *reversed(cuts)]


def _gaps(builder: WorldBuilder, x: float, count: int, tight: float, loose: float) -> list[Point]:
    """One graded gap in each of `count` equal parts of a wall across the floor."""
    part = FLOOR_WIDTH / count
    widths = builder.graded(x, tight, loose) * builder.rng.uniform(1, 1.25, count)
    return [
        (index * part + builder.rng.uniform(0, part - width), width) for index, width in enumerate(widths)
    ]


def _partitions(
    builder: WorldBuilder, columns: list[float], rows: list[float], loops: float
) -> Iterator[tuple[Point, Point, bool]]:
    """The walls between a grid's cells, and which to open: a random spanning tree, and a share more."""
    cells = list(itertools.product(range(len(columns) - 1), range(len(rows) - 1)))
    leader = {cell: cell for cell in cells}

    def find(cell: Cell) -> Cell:
        while leader[cell] != cell:
            cell = leader[cell]
        return cell

    pairs = [((i, j), other) for i, j in cells for other in ((i + 1, j), (i, j + 1)) if other in leader]
    for index, chance in zip(
        builder.rng.permutation(len(pairs)), builder.rng.random(len(pairs)), strict=True
    ):
        cell, other = pairs[index]
        joins = find(cell) != find(other)
        leader[find(cell)] = find(other)
        yield (
            (columns[other[0]], rows[other[1]]),
            (columns[cell[0] + 1], rows[cell[1] + 1]),
            joins or chance < loops,
        )


def _walled_rooms(builder: WorldBuilder, tight: float, loose: float) -> tuple[list[float], list[float]]:
    rng = builder.rng
    columns = _cuts(builder, FLOOR_LENGTH, tight, loose)
    rows = [
        0.0,
        FLOOR_WIDTH / 3 + rng.uniform(-0.5, 0.5),
        2 * FLOOR_WIDTH / 3 + rng.uniform(-0.5, 0.5),
        FLOOR_WIDTH,
    ]
    for start, end, is_open in _partitions(builder, columns, rows, loops=0.4):
        length = math.dist(start, end)
        width = min(
            builder.graded(between(start, end, 0.5)[0], 0.72, 1.7) * rng.uniform(1, 1.25), length - 0.3
        )
        builder.wall_with_gaps(
            start, end, [(rng.uniform(0.15, length - width - 0.15), width)] if is_open else []
        )
    return columns, rows
