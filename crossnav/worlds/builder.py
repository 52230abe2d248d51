"""What generators draw with."""

import itertools
import math

import numpy as np

from crossnav.kernels.geometry import squared_distance_to_segment
from crossnav.kernels.jit import allocating_kernel, inline
from crossnav.worlds.world import BOX, FULL_HEIGHT, POST, World

FLOOR_LENGTH, FLOOR_WIDTH = 18.0, 12.0
WALL = 0.1
TAPER = 3
"""The power by which passages widen. A higher one keeps more of the floor tight."""
Point = tuple[float, float]


class WorldBuilder:
    """A walled floor of FLOOR_LENGTH x FLOOR_WIDTH, to which a generator adds obstacles.

    Passages widen from x = 0 to x = FLOOR_LENGTH, so one geometry is tight somewhere for every body.
    """

    def __init__(self, rng: np.random.Generator, taper: float = TAPER, walled: bool = True) -> None:
        self.rng, self._taper = rng, taper
        self.people = 0
        self._boxes: list[tuple] = []
        self._posts: list[tuple] = []
        self._scattered = np.empty(0, BOX)
        corners = [(0.0, 0.0), (FLOOR_LENGTH, 0.0), (FLOOR_LENGTH, FLOOR_WIDTH), (0.0, FLOOR_WIDTH)]
        for start, end in itertools.pairwise([*corners, corners[0]] if walled else []):
            self.wall(start, end)

    def graded(self, x: float | np.ndarray, tight: float, loose: float) -> float:
        """A size that grows from `tight` to `loose` along the floor."""
        return tight + (loose - tight) * np.minimum(x / (0.85 * FLOOR_LENGTH), 1) ** self._taper

    def box(
        self,
        centre: Point,
        size: Point,
        yaw: float = 0.0,
        span: Point = (0.0, FULL_HEIGHT),
        mapped: bool = True,
    ) -> None:
        self._boxes.append((*centre, *span, mapped, size[0] / 2, size[1] / 2, yaw))

    def post(self, centre: Point, radius: float, top: float = FULL_HEIGHT, mapped: bool = True) -> None:
        self._posts.append((*centre, 0.0, top, mapped, radius))

    def wall(
        self,
        start: Point,
        end: Point,
        thickness: float = WALL,
        span: Point = (0.0, FULL_HEIGHT),
        mapped: bool = True,
    ) -> None:
        """A box from `start` to `end`, which ends flush with both."""
        dx, dy = end[0] - start[0], end[1] - start[1]
        if (length := math.hypot(dx, dy)) > 0.01:
            self.box(
                (start[0] + dx / 2, start[1] + dy / 2), (length, thickness), math.atan2(dy, dx), span, mapped
            )

    def wall_with_gaps(self, start: Point, end: Point, gaps: list[Point], thickness: float = WALL) -> None:
        """A wall with gaps, each a (distance from `start`, width), in order."""
        length = math.dist(start, end)
        marks = [0.0, *(mark for offset, width in gaps for mark in (offset, offset + width)), length]
        points = [between(start, end, min(mark / length, 1)) for mark in marks]
        for first, second in zip(points[::2], points[1::2], strict=True):
            self.wall(first, second, thickness)

    def scatter(
        self,
        count: int,
        gaps: Point,
        lengths: Point,
        widths: Point,
        round_share: float = 0.0,
        mapped: bool = True,
    ) -> None:
        """Try `count` random boxes and posts, keeping those that leave a graded gap to all else."""
        rng, drawn = self.rng, np.zeros(count, BOX)
        drawn["x"], drawn["y"] = rng.uniform(0, FLOOR_LENGTH, count), rng.uniform(0, FLOOR_WIDTH, count)
        drawn["top"], drawn["mapped"], drawn["yaw"] = (
            rng.uniform(0.5, 2.0, count),
            mapped,
            rng.uniform(0, math.pi, count),
        )
        drawn["half_width"] = widths[0] / 2 * (widths[1] / widths[0]) ** rng.random(count)
        # A box of no length stands for a post.
        drawn["half_length"] = rng.uniform(*lengths, count) / 2 * (rng.random(count) >= round_share)
        wanted = self.graded(drawn["x"], *gaps) * rng.uniform(0.9, 1.2, count)
        standing = np.concatenate([np.array(self._boxes, BOX), self._scattered])
        self._scattered = np.concatenate([self._scattered, drawn[_keep_apart(standing, drawn, wanted)]])

    def finish(self, name: str, family: str) -> World:
        is_post = self._scattered["half_length"] == 0
        posts = np.empty(is_post.sum(), POST)
        posts[:] = self._scattered[is_post][["x", "y", "bottom", "top", "mapped", "half_width"]]
        return World(
            name,
            (0.0, 0.0, FLOOR_LENGTH, FLOOR_WIDTH),
            np.concatenate([np.array(self._boxes, BOX), self._scattered[~is_post]]),
            np.concatenate([np.array(self._posts, POST), posts]),
            people=self.people,
            family=family,
        )


def between(start: Point, end: Point, share: float) -> Point:
    return start[0] + share * (end[0] - start[0]), start[1] + share * (end[1] - start[1])


@inline
def _end_gap(spine: np.ndarray, other: np.ndarray) -> float:
    """The squared distance from the nearer end of one spine to another spine."""
    x0, y0, x1, y1 = other[0], other[1], other[2], other[3]
    first = squared_distance_to_segment(spine[0], spine[1], x0, y0, x1, y1)
    return min(first, squared_distance_to_segment(spine[2], spine[3], x0, y0, x1, y1))


@allocating_kernel
def _keep_apart(standing: np.ndarray, drawn: np.ndarray, gaps: np.ndarray) -> np.ndarray:
    """Which of `drawn` keep their gap from all before them. Long ones may cross, and so form pockets."""
    spines, radii = np.empty((len(standing) + len(drawn), 4)), np.empty(len(standing) + len(drawn))
    kept, count = np.zeros(len(drawn), np.bool_), 0
    for index in range(len(spines)):
        box = standing[index] if index < len(standing) else drawn[index - len(standing)]
        dx, dy = box.half_length * math.cos(box.yaw), box.half_length * math.sin(box.yaw)
        spines[count, 0], spines[count, 1] = box.x - dx, box.y - dy
        spines[count, 2], spines[count, 3], radii[count] = box.x + dx, box.y + dy, box.half_width
        if index < len(standing):
            count += 1
            continue
        for other in range(count):
            apart = gaps[index - len(standing)] + radii[count] + radii[other]
            if min(_end_gap(spines[count], spines[other]), _end_gap(spines[other], spines[count])) < apart**2:
                break
        else:
            kept[index - len(standing)], count = True, count + 1
    return kept
