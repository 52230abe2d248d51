"""A point cloud as a ring of beams: at each fine bearing, the nearest point that the body could hit."""

import math

import numpy as np

from crossnav.kernels.geometry import FAR, rotate
from crossnav.kernels.jit import inline, kernel
from crossnav.kernels.lanes import (
    LANES,
    bits,
    first_bit,
    highest,
    lane,
    load,
    lowest,
    maximum,
    minimum,
    splat,
    sqrt,
    where,
)
from crossnav.kernels.records import Record, floats
from crossnav.perception.memory import LidarView, in_view
from crossnav.perception.returns import (
    FREE,
    HIT,
    OWN_BODY,
    UNUSABLE,
    Mounting,
    Returns,
    floor_height,
    mount,
    set_plane,
    turn_view,
)
from crossnav.perception.sectors import directions, sector_at, sector_position
from crossnav.robot.body import Body
from crossnav.robot.envelope import envelope_of, point_clearance

_BINS = 512
_BLOCK = 256
_WIDEST_GAP = 10
"""Up to this many empty bins between two points are a gap between beams, not an opening."""
_SAME_OBJECT = 0.1
_SLOPE_MARGIN = 0.02
# Bins begin where the observation's sectors do, so that none lies in two.
_COS, _SIN = directions(2 * _BINS)[:, 1::2].copy()


class CloudBins(Record):
    """Work space, and the `lowest` and `highest` slope at which the lidar has yet returned a point."""

    frame = LidarView()
    lowest = highest = 0.0
    x = y = z = floats(_BLOCK)
    distance = near_x = near_y = near_z = floats(_BINS)


@inline
def _place(view: LidarView, mounting: Mounting, roll: float, pitch: float) -> None:
    """Place a view on a base that is rolled and pitched about the point of the ground below it."""
    y, z = rotate(mounting.y, mounting.z, math.cos(roll), math.sin(roll))
    z, x = rotate(z, mounting.x, math.cos(pitch), math.sin(pitch))
    mount(view, Mounting(x, y, z, mounting.roll, mounting.pitch, mounting.yaw), 0.0)
    turn_view(view, 0, roll)
    turn_view(view, 1, pitch)


@inline
def _viewpoint(body: Body, frame: Mounting) -> Mounting:
    """The cloud's frame if that can be the lidar's; the declared lidar if it is a base's or a map's."""
    is_on_body = frame.z > 0.05 and point_clearance(envelope_of(body), frame.x, frame.y) < 0.5
    if is_on_body and abs(math.cos(frame.roll) * math.cos(frame.pitch)) > 0.5:
        return frame
    return _declared_mounting(body)


@inline
def _declared_mounting(body: Body) -> Mounting:
    x, y, z = np.float64(body.sensor_x), np.float64(body.sensor_y), np.float64(body.sensor_height)
    return Mounting(
        x, y, z, np.float64(body.sensor_roll), np.float64(body.sensor_pitch), np.float64(body.sensor_yaw)
    )


@inline
def _keep_nearest(
    cloud: CloudBins, level: float, index: int, distance: float, x: float, y: float, z: float
) -> None:
    """Of an object's points, the height kept is that nearest the lidar's level: it leaves the view last."""
    if distance < cloud.distance[index] + _SAME_OBJECT:
        if distance < cloud.distance[index] - _SAME_OBJECT or abs(z - level) < abs(
            cloud.near_z[index] - level
        ):
            cloud.near_z[index] = z
        if distance < cloud.distance[index]:
            cloud.distance[index], cloud.near_x[index], cloud.near_y[index] = distance, x, y


@kernel
def _bin_block(body: Body, view: LidarView, cloud: CloudBins, count: int) -> bool:
    """Bin the first `count` points of the work space. False if none is a valid return."""
    envelope, axes, origin, eye = envelope_of(body), cloud.frame.rotation, cloud.frame.position, view.position
    least, greatest, valid = splat(cloud.lowest), splat(cloud.highest), 0
    # The plane of a flat scan from above the body still shows its walls.
    is_flat = cloud.highest - cloud.lowest < _SLOPE_MARGIN
    ceiling = max(body.height, eye[2] + 0.01) if is_flat else np.float64(body.height)
    for first in range(0, count, LANES):
        a, b, c = load(cloud.x, first), load(cloud.y, first), load(cloud.z, first)
        x = origin[0] + axes[0, 0] * a + axes[0, 1] * b + axes[0, 2] * c
        y = origin[1] + axes[1, 0] * a + axes[1, 1] * b + axes[1, 2] * c
        z = origin[2] + axes[2, 0] * a + axes[2, 1] * b + axes[2, 2] * c
        dx, dy, dz = x - eye[0], y - eye[1], z - eye[2]
        squared = dx * dx + dy * dy + dz * dz
        usable = (abs(a) + abs(b) + abs(c) > 0) & (squared < FAR) & (squared > 1e-4)
        usable = usable & (point_clearance(envelope, x, y) > OWN_BODY)
        up = view.rotation[0, 2] * dx + view.rotation[1, 2] * dy + view.rotation[2, 2] * dz
        slope = where(usable, up / sqrt(maximum(squared - up * up, 1e-6)), 0)
        least, greatest, valid = minimum(least, slope), maximum(greatest, slope), valid | bits(usable)
        distance = sqrt(x * x + y * y)
        hits = bits(
            usable & (z >= floor_height(view, distance)) & (z <= ceiling) & (distance < body.max_range)
        )
        position = sector_position(x, y, _BINS) - 0.5
        while hits:
            at = first_bit(hits)
            hits &= hits - 1
            index = sector_at(lane(position, at), _BINS)
            _keep_nearest(cloud, eye[2], index, lane(distance, at), lane(x, at), lane(y, at), lane(z, at))
    cloud.lowest, cloud.highest = lowest(least), highest(greatest)
    return valid != 0


@inline
def _is_between_beams(cloud: CloudBins, index: int) -> bool:
    before = after = 1
    while before <= _WIDEST_GAP and cloud.distance[(index - before) % _BINS] == FAR:
        before += 1
    while before + after <= _WIDEST_GAP + 1 and cloud.distance[(index + after) % _BINS] == FAR:
        after += 1
    return before + after <= _WIDEST_GAP + 1


@inline
def _write_ring(body: Body, cloud: CloudBins, returns: Returns) -> None:
    count = 0
    for index in range(_BINS):
        if cloud.distance[index] < FAR:
            x, y, kind = cloud.near_x[index], cloud.near_y[index], HIT
        elif _is_between_beams(cloud, index):
            continue
        else:
            x, y = body.max_range * _COS[index], body.max_range * _SIN[index]
            kind = FREE if in_view(returns.lidar, x, y, math.nan) else UNUSABLE
        returns.x[count], returns.y[count], returns.z[count], returns.kind[count] = (
            x,
            y,
            cloud.near_z[index],
            kind,
        )
        count += 1
    returns.count, returns.closed, returns.reach = count, True, body.max_range


@inline
def _bin_points(body: Body, view: LidarView, points: np.ndarray, cloud: CloudBins) -> bool:
    cloud.distance[:] = FAR
    valid = False
    for first in range(0, len(points), _BLOCK):
        count = min(len(points) - first, _BLOCK)
        for index in range(count):
            row = np.uint64(first + index)
            cloud.x[index], cloud.y[index], cloud.z[index] = points[row, 0], points[row, 1], points[row, 2]
        for index in range(count, count + -count % LANES):
            cloud.x[index] = math.nan
        valid |= _bin_block(body, view, cloud, count)
    return valid


@kernel
def read_cloud(
    body: Body,
    frame: Mounting,
    tilt: tuple[float, float],
    points: np.ndarray,
    cloud: CloudBins,
    returns: Returns,
) -> bool:
    """Fill `returns` from points in `frame`, on a base at this roll and pitch. False if none is valid."""
    view = returns.lidar
    _place(cloud.frame, frame, tilt[0], tilt[1])
    _place(view, _viewpoint(body, frame), tilt[0], tilt[1])
    view.cos_half_fov, view.range_min, view.tilted = math.cos(body.fov / 2) - 1e-6, 0, False
    was_flat = cloud.highest - cloud.lowest < _SLOPE_MARGIN
    valid = _bin_points(body, view, points, cloud)
    if cloud.highest - cloud.lowest < _SLOPE_MARGIN:
        set_plane(view)
    else:
        if was_flat:
            _bin_points(body, view, points, cloud)
        view.min_slope = min(cloud.lowest + _SLOPE_MARGIN, -_SLOPE_MARGIN)
        view.max_slope = max(cloud.highest - _SLOPE_MARGIN, _SLOPE_MARGIN)
    _write_ring(body, cloud, returns)
    return valid
