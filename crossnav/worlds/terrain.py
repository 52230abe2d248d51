"""A world as a body of one height meets it."""

import math
from functools import cached_property

import numpy as np

from crossnav.errors import CrossnavError
from crossnav.kernels.jit import kernel
from crossnav.kernels.lanes import LANES
from crossnav.robot.envelope import Envelope
from crossnav.robot.motion import pose_at, to_local
from crossnav.routing.fields import CELL, Field, keep_best_of_four, stamp, stamp_disc
from crossnav.worlds.obstacles import outline_floorplan, outline_solids, pack
from crossnav.worlds.world import Floorplan, World

MAX_AREA, MAX_SIDE = 250_000.0, 5000.0
PERSON_HEIGHT = 1.7
FIELD_REACH = 1.5
"""Fields hold distances up to this."""


def solids_met(solids: np.ndarray, height: float) -> np.ndarray:
    """The boxes or posts that overlap a body's height."""
    return solids[(solids["bottom"] < height) & (solids["top"] > 0)]


class Terrain:
    """The obstacles that overlap a body's height, and their distance fields.

    Positions are measured from `corner`, so that float32 keeps its precision in any map's frame.

    Attributes:
        groups: The obstacles, as Group records.
        fine, coarse: The distance to them at half of CELL, and the best of each four of those.
    """

    def __init__(self, world: World, height: float, mapped_only: bool = False) -> None:
        self.world, self.height = world, height
        left, bottom, right, top = map(float, world.bounds)
        if (right - left) * (top - bottom) > MAX_AREA or max(right - left, top - bottom) > MAX_SIDE:
            raise CrossnavError(
                f"scene '{world.name}' spans {right - left:.0f} x {top - bottom:.0f} m, over the limit of "
                f"{MAX_AREA:,.0f} square metres or {MAX_SIDE:,.0f} m a side; crop it or fix its resolution."
            )
        self.corner = (left, bottom)
        boxes, posts = solids_met(world.boxes, height), solids_met(world.posts, height)
        if mapped_only:
            boxes, posts = boxes[boxes["mapped"]], posts[posts["mapped"]]
        self._is_mapped = boxes["mapped"].all() and posts["mapped"].all()

        # Two spare cells on each side give the route search a border.
        rows, columns = math.ceil((top - bottom) / CELL) + 4, math.ceil((right - left) / CELL) + 4
        self.fine = _open_field(2 * rows, 2 * columns, CELL / 2)
        self.coarse = _open_field(rows, columns, CELL)
        capsules = outline_solids(boxes, posts, left, bottom)
        _stamp_solids(self.fine, boxes, posts, left, bottom, FIELD_REACH)
        if world.floorplan is not None:
            edges = outline_floorplan(world.floorplan, left, bottom)
            _stamp_floorplan(self.fine, world.floorplan, edges, left, bottom, FIELD_REACH)
            capsules = np.concatenate([capsules, edges])
        keep_best_of_four(self.fine, self.coarse)
        self.groups = pack(capsules)
        self._cells_with_clearance: tuple[float, np.ndarray] | None = None

    @cached_property
    def _without_unmapped(self) -> "Terrain":
        return Terrain(self.world, self.height, mapped_only=True)

    @property
    def as_mapped(self) -> "Terrain":
        """The terrain that the robot's map shows."""
        return self if self._is_mapped else self._without_unmapped

    @cached_property
    def _at_person_height(self) -> "Terrain | None":
        bottoms = np.r_[self.world.boxes["bottom"], self.world.posts["bottom"]]
        is_same = ((bottoms < self.height) == (bottoms < PERSON_HEIGHT)).all()
        return None if is_same else Terrain(self.world, PERSON_HEIGHT)

    @property
    def as_walked(self) -> "Terrain":
        """The terrain that people meet, who pass under no table."""
        return self._at_person_height or self

    def cells_with_clearance(self, radius: float) -> np.ndarray:
        """The coarse cells within the world's bounds that are at least `radius` from every obstacle."""
        if self._cells_with_clearance is None or self._cells_with_clearance[0] != radius:
            roomy = self.coarse.values[:-LANES].reshape(self.coarse.rows, -1) >= min(radius, FIELD_REACH)
            roomy[:3] = roomy[-3:] = roomy[:, :3] = roomy[:, -3:] = False
            self._cells_with_clearance = radius, np.flatnonzero(roomy).astype(np.int32)
        return self._cells_with_clearance[1]


def _open_field(rows: int, columns: int, cell: float) -> Field:
    values = np.full(rows * columns + LANES, FIELD_REACH, np.float32)
    return Field(values, rows, columns, cell, -2 * CELL, -2 * CELL)


@kernel
def _stamp_solids(
    field: Field, boxes: np.ndarray, posts: np.ndarray, left: float, bottom: float, reach: float
) -> None:
    for index in range(len(boxes)):
        box = boxes[index]
        shape = Envelope(0.0, box.half_length, box.half_width, 0.0, 0.0)
        stamp(field, pose_at(box.x - left, box.y - bottom, box.yaw), shape, reach)
    for index in range(len(posts)):
        stamp_disc(field, posts[index].x - left, posts[index].y - bottom, posts[index].radius, reach)


@kernel
def _stamp_floorplan(
    field: Field, plan: Floorplan, edges: np.ndarray, left: float, bottom: float, reach: float
) -> None:
    """Stamp a floorplan's outline, and zero what it encloses."""
    for index in range(len(edges)):
        edge = edges[index]
        dx, dy = edge.x1 - edge.x0, edge.y1 - edge.y0
        pose = pose_at(edge.x0 + dx / 2, edge.y0 + dy / 2, math.atan2(dy, dx))
        stamp(field, pose, Envelope(0.0, math.hypot(dx, dy) / 2, 0.0, 0.0, 0.0), reach)
    frame = pose_at(plan.origin[0] - left, plan.origin[1] - bottom, plan.origin[2])
    rows, columns = plan.blocked.shape
    for row in range(field.rows):
        for column in range(field.columns):
            x, y = to_local(
                frame, field.left + (column + 0.5) * field.cell, field.bottom + (row + 0.5) * field.cell
            )
            x, y = x / plan.resolution, y / plan.resolution
            if not (0 <= x < columns and 0 <= y < rows) or plan.blocked[int(y), int(x)]:
                field.values[row * field.columns + column] = 0
