"""A world's obstacles as kernels read them: edges and discs, packed by place in lanes of sixteen."""

import numpy as np

from crossnav.kernels.geometry import FAR, rotate
from crossnav.kernels.jit import allocating_kernel, inline, kernel
from crossnav.kernels.lanes import LANES, Lanes, bits, first_bit, load, lowest, minimum, splat, sqrt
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
    """Sixteen bundles of neighbouring capsules, with a circle around each bundle and a box around all."""

    x0 = y0 = x1 = y1 = radius = floats(LANES * LANES)
    left = bottom = right = top = FLOAT32
    bundle_x = bundle_y = bundle_radius = floats(LANES)


_CAPSULE = Capsule.dtype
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
    """Each capsule's rank along a Z-order curve, which keeps neighbours together."""
    codes = np.zeros(len(capsules), np.int64)
    for index in range(len(capsules)):
        capsule = capsules[index]
        column, row = int(max(capsule.x0 + capsule.x1, 0)), int(max(capsule.y0 + capsule.y1, 0))
        for bit in range(14):
            codes[index] |= ((column >> bit) & 1) << (2 * bit) | ((row >> bit) & 1) << (2 * bit + 1)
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
            group.left, group.bottom = min(group.left, left), min(group.bottom, bottom)
            group.right, group.top = max(group.right, right), max(group.top, top)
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
def is_within(group: Group, x: float, y: float, reach: float) -> bool:
    """False only if all of a group is farther than `reach` from (x, y)."""
    return max(group.left - x, x - group.right, group.bottom - y, y - group.top) <= reach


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
    for index in range(len(groups)):
        if not is_within(groups[index], pose.x, pose.y, reach):
            continue
        near = bits(bundle_distances(groups[index], pose.x, pose.y) < reach)
        while near:
            x0, y0, x1, y1, radius = bundle_in_frame(groups[index], first_bit(near) * LANES, pose)
            near &= near - 1
            least = minimum(least, capsule_clearance(envelope, x0, y0, x1, y1, radius))
    return np.float64(lowest(least))
