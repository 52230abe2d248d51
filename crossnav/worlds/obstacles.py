"""A world's obstacles as kernels read them: edges and discs, packed by place in lanes of sixteen."""

import numpy as np

from crossnav.kernels.geometry import FAR, rotate
from crossnav.kernels.jit import allocating_kernel, inline, kernel
from crossnav.kernels.lanes import LANES, Lanes, bits, first_bit, load, lowest, maximum, minimum, splat, sqrt
from crossnav.kernels.records import FLOAT32, Record, floats
from crossnav.robot.envelope import Envelope, capsule_clearance
from crossnav.robot.motion import Pose, to_local
from crossnav.worlds.world import Floorplan


class Capsule(Record):
    """An edge (radius 0) with the solid on its left, or a disc (both ends at its centre)."""

    x0 = y0 = x1 = y1 = radius = FLOAT32


class Bundle(Record):
    """Sixteen capsules, in lanes."""

    x0 = y0 = x1 = y1 = radius = floats(LANES)


class Group(Bundle):
    """Sixteen bundles of neighbouring capsules, with a circle around each bundle.

    The first of every sixteen groups holds a box around each of them.
    """

    x0 = y0 = x1 = y1 = radius = floats(LANES * LANES)
    left = bottom = right = top = floats(LANES)
    bundle_x = bundle_y = bundle_radius = floats(LANES)


_CAPSULE = Capsule.dtype
_CURVE_STEP, _LONG = 0.125, 2.0
CLEARANCE_CAP = 1.0
"""Clearances are measured up to this distance."""


@inline
def _set_capsule(capsule: Capsule, x0: float, y0: float, x1: float, y1: float, radius: float) -> None:
    capsule.x0, capsule.y0, capsule.x1, capsule.y1, capsule.radius = x0, y0, x1, y1, radius


@allocating_kernel
def outline_solids(boxes: np.ndarray, posts: np.ndarray, left: float, bottom: float) -> np.ndarray:
    """Boxes and posts as capsules, measured from (left, bottom)."""
    capsules = np.empty(4 * len(boxes) + len(posts), _CAPSULE)
    for index in range(len(boxes)):
        box = boxes[index]
        x, y, cos, sin = box.x - left, box.y - bottom, np.cos(box.yaw), np.sin(box.yaw)
        along, across = box.half_length, box.half_width
        corners = ((along, across), (-along, across), (-along, -across), (along, -across))
        for side in range(4):
            x0, y0 = rotate(corners[side][0], corners[side][1], cos, sin)
            x1, y1 = rotate(corners[(side + 1) % 4][0], corners[(side + 1) % 4][1], cos, sin)
            _set_capsule(capsules[4 * index + side], x + x0, y + y0, x + x1, y + y1, 0.0)
    for index in range(len(posts)):
        x, y = posts[index].x - left, posts[index].y - bottom
        _set_capsule(capsules[4 * len(boxes) + index], x, y, x, y, posts[index].radius)
    return capsules


def outline_floorplan(plan: Floorplan, left: float, bottom: float) -> np.ndarray:
    """The straight runs of cell sides that part blocked from free, measured from (left, bottom)."""
    blocked = np.pad(plan.blocked, 1, constant_values=True)
    runs = []
    for grid, along, across, flip in ((blocked, 1, 1j, False), (blocked.T, 1j, 1, True)):
        for solid_first in (True, False):
            sides = grid[:-1] > grid[1:] if solid_first else grid[:-1] < grid[1:]
            line, offset = np.nonzero(sides[:, 1:] != sides[:, :-1])
            ends = (offset * along + line * across).reshape(-1, 2)
            runs.append(ends if solid_first == flip else ends[:, ::-1])
    x, y, yaw = plan.origin
    ends = np.concatenate(runs) * plan.resolution * np.exp(1j * yaw) + complex(x - left, y - bottom)
    capsules = np.zeros(len(ends), Capsule.dtype)
    capsules["x0"], capsules["x1"] = ends.real.T
    capsules["y0"], capsules["y1"] = ends.imag.T
    return capsules


@allocating_kernel
def _place_codes(capsules: np.ndarray) -> np.ndarray:
    """Each capsule's rank along a Hilbert curve, which keeps neighbours together. Long ones come last."""
    codes = np.zeros(len(capsules), np.int64)
    for index in range(len(capsules)):
        capsule = capsules[index]
        column = int(max(capsule.x0 + capsule.x1, 0) / (2 * _CURVE_STEP))
        row = int(max(capsule.y0 + capsule.y1, 0) / (2 * _CURVE_STEP))
        code = int(abs(capsule.x1 - capsule.x0) + abs(capsule.y1 - capsule.y0) > _LONG)
        for bit in range(15, -1, -1):
            right, up = (column >> bit) & 1, (row >> bit) & 1
            code = 4 * code + ((3 * right) ^ up)
            column, row = (column, row) if up else (row ^ -right, column ^ -right)
        codes[index] = code
    return codes


@kernel
def _fill_groups(capsules: np.ndarray, groups: np.ndarray) -> None:
    for bundle in range(len(groups) * LANES):
        group, slot = groups[bundle // LANES], bundle % LANES
        left, bottom, right, top = FAR, FAR, -FAR, -FAR
        for index in range(bundle * LANES, min((bundle + 1) * LANES, len(capsules))):
            capsule, at = capsules[index], index % (LANES * LANES)
            x0, y0, x1, y1, radius = capsule.x0, capsule.y0, capsule.x1, capsule.y1, capsule.radius
            group.x0[at], group.y0[at], group.x1[at], group.y1[at], group.radius[at] = x0, y0, x1, y1, radius
            left, right = min(left, min(x0, x1) - radius), max(right, max(x0, x1) + radius)
            bottom, top = min(bottom, min(y0, y1) - radius), max(top, max(y0, y1) + radius)
        if left < FAR:
            boxes, at = groups[bundle // LANES & -LANES], bundle // LANES % LANES
            boxes.left[at], boxes.bottom[at] = min(boxes.left[at], left), min(boxes.bottom[at], bottom)
            boxes.right[at], boxes.top[at] = max(boxes.right[at], right), max(boxes.top[at], top)
            group.bundle_x[slot], group.bundle_y[slot] = (left + right) / 2, (bottom + top) / 2
            group.bundle_radius[slot] = np.hypot(right - left, top - bottom) / 2


EMPTY_GROUP = np.full(1, FAR, Group.dtype)
EMPTY_GROUP[["bundle_radius", "radius"]] = 0
EMPTY_GROUP[["right", "top"]] = -FAR


def pack(capsules: np.ndarray) -> np.ndarray:
    """Capsules as Group records."""
    groups = np.repeat(EMPTY_GROUP, max(-(-len(capsules) // (LANES * LANES)), 1))
    _fill_groups(capsules[np.argsort(_place_codes(capsules), kind="stable")], groups)
    return groups


@inline
def groups_within(boxes: Group, x: float, y: float, reach: float) -> int:
    """A bit for each of the sixteen groups from `boxes` on that may come within `reach` of (x, y)."""
    across = maximum(maximum(load(boxes.left, 0) - x, x - load(boxes.right, 0)), 0)
    along = maximum(maximum(load(boxes.bottom, 0) - y, y - load(boxes.top, 0)), 0)
    return bits(across * across + along * along <= reach * reach)


@inline
def is_within(groups: np.ndarray, index: int, x: float, y: float, reach: float) -> bool:
    return bool(groups_within(groups[index & -LANES], x, y, reach) >> index % LANES & 1)


@inline
def bundle_distances(group: Group, x: float, y: float) -> Lanes:
    """A lower bound on the distance from (x, y) to each bundle."""
    dx, dy = load(group.bundle_x, 0) - x, load(group.bundle_y, 0) - y
    return sqrt(dx * dx + dy * dy) - load(group.bundle_radius, 0)


@inline
def bundle_in_frame(capsules: Bundle, first: int, pose: Pose) -> tuple[Lanes, Lanes, Lanes, Lanes, Lanes]:
    """Sixteen capsules as seen from `pose`."""
    x0, y0 = to_local(pose, load(capsules.x0, first), load(capsules.y0, first))
    x1, y1 = to_local(pose, load(capsules.x1, first), load(capsules.y1, first))
    return x0, y0, x1, y1, load(capsules.radius, first)


@kernel
def clearance_at(groups: np.ndarray, envelope: Envelope, pose: Pose) -> float:
    """The envelope's distance from the nearest obstacle, up to CLEARANCE_CAP; 0 or less in contact."""
    least, reach = splat(CLEARANCE_CAP), envelope.turning_radius + CLEARANCE_CAP
    for first in range(0, len(groups), LANES):
        within = groups_within(groups[first], pose.x, pose.y, reach)
        while within:
            group, within = groups[first + first_bit(within)], within & within - 1
            near = bits(bundle_distances(group, pose.x, pose.y) < reach)
            while near:
                x0, y0, x1, y1, radius = bundle_in_frame(group, first_bit(near) * LANES, pose)
                near &= near - 1
                least = minimum(least, capsule_clearance(envelope, x0, y0, x1, y1, radius))
    return np.float64(lowest(least))
