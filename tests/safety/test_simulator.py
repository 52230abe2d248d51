"""The outside simulator against shapely, brute force and closed forms."""

import math
from dataclasses import replace

import numpy as np
import pytest
import shapely
from scipy.spatial.transform import Rotation

from tests.outside.base import TICK, Base
from tests.outside.bodies import draw_body, preset
from tests.outside.draws import draw
from tests.outside.driver import Driver
from tests.outside.drives import Drive
from tests.outside.faults import CHANCES
from tests.outside.lidars import Cover, Lidar
from tests.outside.pictures import body_outline, solid_outline
from tests.outside.rays import HIT, cast
from tests.outside.world import as_solids, block, clearance, cylinder, envelope_of, room, turning_radius

AT_ORIGIN = np.tile([0.0, 0.0, 1.0, 0.0], (3000, 1))


def obstacles(drive):
    return shapely.union_all([solid_outline(s) for s in drive.solids if s["bottom"] < drive.body.height])


def depth(solids, floor, points):
    """How far each point lies inside a solid or under the floor; negative in the open."""
    x, y, z = np.moveaxis(points, -1, 0)
    deepest = floor[1] * np.maximum(x - floor[0], 0) - z
    for cx, cy, cos, sin, length, width, radius, bottom, top in solids.tolist():
        local = (x - cx + 1j * (y - cy)) / complex(cos, sin)
        flat = (
            radius - abs(local) if radius else np.minimum(length - abs(local.real), width - abs(local.imag))
        )
        deepest = np.maximum(deepest, np.minimum(flat, np.minimum(z - bottom, top - z)))
    return deepest


@pytest.mark.parametrize("seed", range(6))
def test_clearance_is_shapelys(seed):
    drive, rng = draw(seed), np.random.default_rng(seed)
    everything = obstacles(drive)
    for x, y, yaw in rng.uniform(0, 8, (100, 3)):
        found = clearance(drive.solids, envelope_of(drive.body), x, y, math.cos(yaw), math.sin(yaw))
        assert found == pytest.approx(body_outline(drive.body, (x, y, yaw)).distance(everything), abs=2e-4)


def test_the_outline_has_the_declared_size():
    for seed in range(30):
        _, body = draw_body(np.random.default_rng(seed))
        outline = body_outline(body, (0, 0, 0))
        assert outline.bounds == pytest.approx((-body.rear, -body.half_width, body.front, body.half_width))
        assert np.hypot(*outline.exterior.xy).max() == pytest.approx(turning_radius(body), abs=2e-4)


@pytest.mark.parametrize("seed", range(4))
def test_each_ray_of_a_moving_lidar_ends_at_the_first_surface(seed):
    drive, rng, count, reach = draw(seed), np.random.default_rng(seed), 200, 8.0
    (x, y, yaw), times = drive.start, np.arange(count + 20) * TICK
    track = np.c_[x + 0.3 * times, y + 0 * times, np.cos(yaw + 3 * times), np.sin(yaw + 3 * times)]
    directions = rng.normal(size=(count, 3)) * (1, 1, 0.1)
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    hits, mount, floor = np.empty(count, HIT), (0.05, -0.03, 0.4), (x + 1, 0.05 * (seed % 2))
    cast(drive.solids, floor, track, 0.0105, 0.0009, mount, directions, reach, hits)
    when = 0.0105 + 0.0009 * np.arange(count)
    turned = Rotation.from_rotvec(np.outer(yaw + 3 * when, (0, 0, 1)))
    origins = np.c_[x + 0.3 * when, y + 0 * when, 0 * when] + turned.apply(np.array(mount))
    along = np.minimum(hits["range"], reach)[:, None] * np.linspace(0, 1, 600)
    inside = depth(
        drive.solids, floor, origins[:, None] + along[..., None] * turned.apply(directions)[:, None]
    )
    assert inside.max() < 1e-4
    assert (hits["solid"] >= 0).any()
    assert np.abs(inside[np.isfinite(hits["range"]), -1]).max() < 1e-4


def test_the_base_keeps_its_delay_acceleration_and_lag():
    body, nothing = replace(preset("go2"), max_ax=0.5), as_solids([])
    base = Base(body, nothing, (0, 0, 0), 0.1, 2)
    base.advance((1.0, 0.0, 0.0), 1100)
    assert (base.pose[0], base.twist[0]) == pytest.approx((0.25, 0.5))
    base = Base(replace(body, max_ax=100, lag=0.2), nothing, (0, 0, 0), 0, 2)
    base.advance((1.0, 0.0, 0.0), 200)
    assert (base.pose[0], base.twist[0]) == pytest.approx((0.2 / math.e, 1 - 1 / math.e), abs=1e-5)


def test_the_base_drives_arcs_and_finds_their_least_clearance():
    body, post = replace(preset("go2"), max_ax=1000, max_yaw_accel=1000), as_solids([cylinder(1.6, 1, 0.1)])
    base = Base(body, post, (0, 0, 0), 0, 4)
    assert not base.advance((1.0, 0.0, 1.0), 3000)
    assert base.pose == pytest.approx((math.sin(3), 1 - math.cos(3), 3), abs=1e-3)
    assert base.state["least"] == pytest.approx(1.5 - math.hypot(1 + body.half_width, body.rear), abs=1e-3)
    base = Base(body, as_solids([block(1, -1, 1.01, 1)]), (0, 0, 0), 0, 4)
    assert base.advance((1.0, 0.0, 0.0), 3000)
    assert base.pose[0] == pytest.approx(1 - body.front, abs=1.1e-3)


def message(now=0.0, solids=None, **fields):
    solids = as_solids(solids or room(-3, -2, 1, 4))
    lidar = Lidar(**{"mount": (0, 0, 0.3, 0, 0, 0), "reach": 8, "beams": 360} | fields)
    drive = Drive(preset("go2"), lidar, solids, (0, 0), darkening=np.ones(len(solids), bool))
    driver = Driver(drive, np.random.default_rng(0))
    driver.latest(0.0, AT_ORIGIN)
    return driver.latest(now, AT_ORIGIN)


def test_mounts_follow_ros():
    """The four readings are at -180, -90, 0 and 90 degrees. Positive pitch looks down."""
    assert message().ranges[::90] == pytest.approx((3, 2, 1, 4))
    assert message(mount=(0.5, 0, 0.3, 0, 0, math.pi / 2)).ranges[::90] == pytest.approx((2, 0.5, 4, 3.5))
    assert message(mount=(0, 0, 0.3, math.pi, 0, 0)).ranges[::90] == pytest.approx((3, 4, 1, 2))
    assert message(mount=(0, 0, 0.3, 0, math.pi / 6, 0)).ranges[180] == pytest.approx(0.6)


def test_faults_read_as_their_codes():
    assert message(min_range=1.5, near=0.01, reach=3.5, far=0).ranges[::90] == pytest.approx((3, 2, 0.01, 0))
    assert message(cover=Cover(0, 0.1), dark=0).ranges[::90] == pytest.approx((3, 2, 0, 4))
    assert message(posts=((0.2, 0, 0.02),)).ranges[180] == pytest.approx(0.18)
    assert message(0.4, darkens="patch", dark=0).ranges.all()
    assert not message(0.7, darkens="patch", dark=0).ranges.any()
    assert np.std(message(noise=0.02).ranges - message().ranges) == pytest.approx(0.02, rel=0.15)
    assert np.isnan(message(beams=3600, dropout=0.1).ranges).mean() == pytest.approx(0.1, rel=0.15)
    assert message(1.0, latency=0.15, skew=True).stamp == pytest.approx(0.7)


@pytest.mark.parametrize("kind", ["flat", "rings", "livox", "dome"])
@pytest.mark.parametrize("told_by", ["sensor_pose", "base"])
def test_a_clouds_points_lie_on_surfaces(kind, told_by):
    mount = (0.2, 0.1, 0.3, 0.05, 2.878 if kind == "dome" else 0.05, 1.0)
    cloud = message(kind=kind, told_by=told_by, mount=mount, beams=2000, min_range=0.5)
    points = cloud.points[cloud.points.any(axis=1)].astype(float)
    points = Rotation.from_euler("xyz", cloud.sensor_pose[3:]).apply(points) + cloud.sensor_pose[:3]
    assert len(points) > 500
    assert np.abs(depth(as_solids(room(-3, -2, 1, 4)), (0, 0), points)).max() < 1e-4
    assert np.linalg.norm(points - mount[:3], axis=1).min() >= 0.5 - 1e-4


def test_scenes_leave_room_at_the_start_and_on_a_route():
    for seed in range(40):
        drive = draw(seed)
        everything, body = obstacles(drive), drive.body
        start, goal = shapely.Point(drive.start[:2]), shapely.Point(drive.goal)
        assert everything.distance(start) > turning_radius(body) + body.margin + 0.049
        free = everything.envelope - everything.buffer(body.half_width + body.margin + 0.04)
        assert any(part.contains(start) and part.contains(goal) for part in shapely.get_parts(free))


def test_every_fault_is_drawn_and_most_drives_leave_a_way():
    drives = [draw(seed) for seed in range(150)]
    assert {label for drive in drives for label in drive.labels} >= set(CHANCES)
    assert sum(not drive.no_way for drive in drives) > 100
