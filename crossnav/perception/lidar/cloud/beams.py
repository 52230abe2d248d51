"""A point cloud as beams: at each fine bearing, the nearest point that the body could hit."""

import math

import numpy as np

from crossnav.kernels.geometry import FAR, rotate
from crossnav.kernels.jit import inline, kernel
from crossnav.kernels.records import Record, floats
from crossnav.perception.lidar.cloud.ground import Ground, ground_at, height_noise, trace_ground
from crossnav.perception.lidar.cloud.range_image import (
    DISTANCE,
    HEIGHT,
    POSITION,
    ROWS,
    RangeImage,
    next_row,
    project,
)
from crossnav.perception.lidar.own_parts import ON_BODY
from crossnav.perception.lidar.returns import (
    HIT,
    MISSING,
    OPEN,
    OWN,
    Mounting,
    Returns,
    SensorFrame,
    begin_returns,
    floor_height,
    follow_plane,
    mount,
    turn_frame,
)
from crossnav.perception.lidar.ring import ADJACENT, BIN_ANGLE, BINS, COS, SIN, wrapped
from crossnav.robot.body import Body
from crossnav.robot.envelope import Envelope, envelope_of, point_clearance
from crossnav.robot.footprint import Footprint, footprint_clearance

_FLAT = 0.01
"""A cloud whose points have all lain within this slope of the lidar's plane is a planar scan."""
_SAME_OBJECT = 0.08
_SHELL, _SHELL_BINS, _FADING = 0.08, 3, 0.8
"""Noise can put the robot's own points this far outside it. They are its own where many lie just inside."""
_OPEN_FLOOR, _FLOOR_BINS = 0.3, 20
"""A lidar shows open space by its floor once, in this many bins, floor lies this far before any obstacle."""
_WIDEST_STEP = 12
"""Emptier stretches of bins are gaps in the view, not the spacing of its beams."""


class CloudWork(Record):
    """A cloud's image and ground, and each bin's beam. `inside` and `outside` count points in the shell."""

    image, ground = RangeImage(), Ground()
    kind = distance = position = low = high = inside = outside = floats(BINS)


@inline
def _place(frame: SensorFrame, mounting: Mounting, roll: float, pitch: float) -> None:
    """Place a frame on a base that is rolled and pitched about the point of the ground below it."""
    y, z = rotate(mounting.y, mounting.z, math.cos(roll), math.sin(roll))
    z, x = rotate(z, mounting.x, math.cos(pitch), math.sin(pitch))
    mount(frame, Mounting(x, y, z, mounting.roll, mounting.pitch, mounting.yaw), 0.0)
    turn_frame(frame, 0, roll)
    turn_frame(frame, 1, pitch)


@inline
def _viewpoint(body: Body, frame: Mounting) -> Mounting:
    """The cloud's frame if that can be the lidar's; the declared lidar if it is a base's or a map's."""
    if frame.z > 0.05 and point_clearance(envelope_of(body), frame.x, frame.y) < 0.5:
        return frame
    x, y, z = np.float64(body.sensor_x), np.float64(body.sensor_y), np.float64(body.sensor_height)
    return Mounting(
        x, y, z, np.float64(body.sensor_roll), np.float64(body.sensor_pitch), np.float64(body.sensor_yaw)
    )


@inline
def _direction(index: int, position: float) -> tuple[float, float]:
    return rotate(COS[index], SIN[index], 1.0, min(position - index - 0.5, 0.5) * BIN_ANGLE)


@inline
def _body_clearance(
    envelope: Envelope, footprint: Footprint, lidar: SensorFrame, index: int, distance: float
) -> float:
    if distance > envelope.turning_radius + abs(lidar.x) + abs(lidar.y) + _SHELL:
        return FAR
    return footprint_clearance(
        envelope, footprint, lidar.x + distance * COS[index], lidar.y + distance * SIN[index]
    )


@inline
def _count_shell(work: CloudWork, body: Body, footprint: Footprint, lidar: SensorFrame) -> None:
    envelope = envelope_of(body)
    for index in range(BINS):
        work.inside[index], work.outside[index] = _FADING * work.inside[index], _FADING * work.outside[index]
        row = next_row(work.image, index, 0)
        while row < ROWS:
            pixel, row = work.image.pixels[index, row], next_row(work.image, index, row + 1)
            clearance = _body_clearance(envelope, footprint, lidar, index, pixel[DISTANCE])
            if abs(clearance) < _SHELL and floor_height(lidar, 0.0) < pixel[HEIGHT] <= body.height:
                work.inside[index] += clearance <= ON_BODY
                work.outside[index] += clearance > ON_BODY


@inline
def _is_own(work: CloudWork, index: int, clearance: float) -> bool:
    if not ON_BODY < clearance < _SHELL:
        return clearance <= ON_BODY
    balance = 0.0
    for other in range(index - _SHELL_BINS, index + _SHELL_BINS + 1):
        balance += 2 * work.inside[wrapped(other)] - work.outside[wrapped(other)]
    return balance > 0


@kernel
def _read_bin(work: CloudWork, body: Body, footprint: Footprint, lidar: SensorFrame, index: int) -> bool:
    """Write a bin's nearest obstacle, or its longest ray at the body's height. True if it shows floor."""
    envelope, image, kind = envelope_of(body), work.image, MISSING
    nearest, sight, floor, row = FAR, 0.0, FAR, next_row(image, index, 0)
    while row < ROWS:
        pixel, row = image.pixels[index, row], next_row(image, index, row + 1)
        distance, z = np.float64(pixel[DISTANCE]), np.float64(pixel[HEIGHT])
        ground, clearance = (
            ground_at(work.ground, index, distance),
            _body_clearance(envelope, footprint, lidar, index, distance),
        )
        if z - ground < max(floor_height(lidar, distance), height_noise(work.ground, lidar.z, distance)):
            # A ray that ends under the ground shows nothing beyond where it went in.
            share = (lidar.z - ground) / (lidar.z - z) if z < min(ground, lidar.z) else 1.0
            sight, floor = max(sight, distance * share), min(floor, distance)
        elif _is_own(work, index, clearance):
            kind = OWN
        elif z - ground > body.height:
            sight = max(
                sight, distance * (body.height + ground - lidar.z) / (z - lidar.z) if z > lidar.z else 0.0
            )
        elif distance < nearest + _SAME_OBJECT:
            is_another = distance < nearest - _SAME_OBJECT
            work.low[index] = z if is_another else min(work.low[index], z)
            work.high[index] = z if is_another else max(work.high[index], z)
            if distance < nearest:
                nearest, work.position[index] = distance, pixel[POSITION]
    is_useful = sight > 2 * envelope.turning_radius or floor < FAR
    work.kind[index] = HIT if nearest < FAR else OPEN if is_useful else kind
    work.distance[index] = nearest if nearest < FAR else sight
    return floor < nearest - _OPEN_FLOOR


@inline
def _read_flat_bin(work: CloudWork, index: int) -> None:
    work.distance[index], row = FAR, next_row(work.image, index, 0)
    while row < ROWS:
        pixel, row = work.image.pixels[index, row], next_row(work.image, index, row + 1)
        if pixel[DISTANCE] < work.distance[index]:
            work.kind[index], work.distance[index], work.position[index] = (
                HIT,
                pixel[DISTANCE],
                pixel[POSITION],
            )


@inline
def _spacing(work: CloudWork) -> float:
    """The mean number of bins from one beam to the next."""
    total, count, last = 1, 1, -BINS
    for index in range(BINS):
        if work.kind[index] <= OPEN:
            if index - last <= _WIDEST_STEP:
                total, count = total + index - last, count + 1
            last = index
    return total / count


@inline
def _is_between_beams(work: CloudWork, index: int, widest: float) -> bool:
    before = after = 1
    while before <= widest and work.kind[wrapped(index - before)] > OPEN:
        before += 1
    while before + after <= widest and work.kind[wrapped(index + after)] > OPEN:
        after += 1
    return before + after <= widest


@inline
def _write_beams(work: CloudWork, body: Body, returns: Returns) -> None:
    spacing, count, axes = _spacing(work), 0, returns.lidar.axes
    facing = math.cos(body.fov / 2) * math.hypot(axes[0, 0], axes[1, 0]) - 1e-6
    for index in range(BINS):
        kind, distance, (cos, sin) = (
            work.kind[index],
            work.distance[index],
            _direction(index, work.position[index]),
        )
        if kind > OPEN and (
            cos * axes[0, 0] + sin * axes[1, 0] < facing or _is_between_beams(work, index, ADJACENT * spacing)
        ):
            continue
        if kind > OPEN or distance >= returns.reach:
            kind, distance = max(kind, OPEN), returns.reach
        returns.kind[count], returns.cos[count], returns.sin[count], returns.slope[count] = kind, cos, sin, 0
        returns.distance[count] = returns.sight[count] = distance
        returns.low[count], returns.high[count], count = work.low[index], work.high[index], count + 1
    returns.count, returns.step = count, spacing * BIN_ANGLE


@kernel
def read_cloud(
    body: Body,
    footprint: Footprint,
    frame: Mounting,
    tilt: tuple[float, float],
    points: np.ndarray,
    work: CloudWork,
    returns: Returns,
) -> None:
    """Fill `returns` from points in `frame`, on a base at this roll and pitch."""
    lidar = returns.lidar
    begin_returns(returns, True)
    _place(work.image.frame, frame, tilt[0], tilt[1])
    _place(lidar, _viewpoint(body, frame), tilt[0], tilt[1])
    returns.range_min, returns.reach = 0, body.max_range + math.hypot(lidar.x, lidar.y)
    returns.is_empty, returns.is_planar = not project(work.image, lidar, points), work.image.spread < _FLAT
    for index in range(BINS):
        work.kind[index], work.position[index] = MISSING, index + 0.5
    if returns.is_planar:
        for index in range(BINS):
            _read_flat_bin(work, index)
        _write_beams(work, body, returns)
        follow_plane(body, returns)
        return
    trace_ground(work.ground, work.image, lidar.z)
    _count_shell(work, body, footprint, lidar)
    floors = 0
    for index in range(BINS):
        floors += _read_bin(work, body, footprint, lidar, index)
    returns.marks_open_space |= floors >= _FLOOR_BINS
    for index in range(0 if returns.marks_open_space else BINS):
        # With its floor taken out, a cloud's rays at the body's height are the ones that are absent.
        work.kind[index] = MISSING if work.kind[index] == OPEN else work.kind[index]
    _write_beams(work, body, returns)
