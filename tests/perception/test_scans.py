"""What the Navigator makes of real scans and clouds."""

import math
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from crossnav import Cloud, CrossnavError, Descriptor, Navigator, Scan
from tests.deploy.bench import REST, Drive, box, cast, post, range_at, scan_of

GO2 = Descriptor.load("go2")
ROOM = box(-3, -2.5, 2, 4)
ANGLES = np.radians(np.arange(720) / 2 - 180)
BEARINGS = np.arange(128) * (2 * math.pi / 128) - math.pi


def looking_at(scan, robot=GO2):
    navigator = Navigator(robot, "teacher")
    assert navigator.step(scan, (5, 0), REST, scan.stamp).status in ("driving", "braking")
    return navigator


def all_round(ranges, stamp=0.0, range_min=0.02, **options):
    return Scan(ranges, -math.pi, 2 * math.pi / len(ranges), range_min, 30.0, stamp=stamp, **options)


def across_sectors(walls):
    angles = BEARINGS[:, None] + np.linspace(-1, 1, 41) * math.pi / 128
    return cast(walls, 0, 0, angles.ravel()).reshape(128, -1)


def nearest_in_sectors(walls):
    return across_sectors(walls).min(axis=1)


def obstacles(navigator):
    ranges = navigator.observation["ranges"]
    return ranges[ranges < navigator.descriptor.max_range]


def test_invalid_beams_are_no_obstacles():
    navigator = looking_at(all_round(np.tile([math.nan, math.inf, 0.0, 0.005, math.inf], 144)))
    assert len(obstacles(navigator)) == 0
    navigator = looking_at(Scan([math.nan, math.inf, 0.0, 0.005, 2.0], -0.2, 0.1, 0.02, 30, stamp=0))
    assert [range_at(navigator, math.degrees(angle)) for angle in (-0.1, 0, 0.1, 0.2)] == pytest.approx(
        [8, 8, 8, 2]
    )
    assert obstacles(looking_at(all_round([math.nan, math.inf, 0.0, 0.005, 2.0]))) == pytest.approx([2])


@pytest.mark.parametrize(("range_min", "expected"), [(0.6, [0.6]), (0.1, [])])
def test_too_close_is_an_obstacle_at_range_min_unless_on_the_body(range_min, expected):
    ranges = np.where(ANGLES == 0, -math.inf, math.inf)
    assert obstacles(looking_at(all_round(ranges, range_min=range_min))) == pytest.approx(expected)


def test_legs_and_a_mast_are_no_obstacles():
    ranges = np.full(720, math.inf)
    for degrees in (-150, -30, 30, 150, 180):
        ranges[np.abs(ANGLES - math.radians(degrees)) < 0.1] = 0.25
    assert len(obstacles(looking_at(all_round(ranges)))) == 0


def test_a_post_that_goes_behind_the_mast_is_remembered():
    navigator = looking_at(scan_of(post(-1.5, 0, 0.05), GO2))
    navigator.step(all_round(np.where(np.abs(ANGLES) > 3, 0.2, math.inf), 0.1), (5, 0), REST, 0.1)
    assert range_at(navigator, 180) == pytest.approx(1.45, abs=0.05)


def test_a_wide_stretch_of_errors_is_not_free():
    navigator = looking_at(all_round(np.where(np.abs(ANGLES) > 2, math.nan, math.inf)))
    assert range_at(navigator, 0) == 8
    assert range_at(navigator, 180) < 0.6


def test_the_floor_and_the_ceiling_under_a_pitched_lidar_are_no_obstacles():
    slope = np.cos(ANGLES) * math.sin(0.2)
    ranges = np.where(slope > 0, GO2.sensor_height, -1.0) / slope
    assert len(obstacles(looking_at(all_round(ranges), replace(GO2, sensor_pitch=0.2)))) == 0


def test_a_level_lidar_above_the_body_sees_walls():
    assert range_at(looking_at(scan_of(ROOM, GO2), replace(GO2, sensor_height=0.6)), 0) == pytest.approx(2)


def test_an_upside_down_lidar_swaps_left_and_right():
    ranges = np.where(np.isclose(ANGLES, math.pi / 4), 2.0, math.inf)
    navigator = looking_at(all_round(ranges), replace(GO2, sensor_roll=math.pi))
    assert (range_at(navigator, -45), len(obstacles(navigator))) == (pytest.approx(2), 1)


def test_ranges_are_measured_from_the_origin():
    robot = replace(GO2, sensor_x=0.3)
    scan = scan_of(ROOM, robot)
    assert scan.ranges[360] == pytest.approx(1.7)
    assert range_at(looking_at(scan, robot), 0) == pytest.approx(2)
    scan.sensor_pose = (0.3, 0.0, 0.35, 0.0, 0.0, 0.0)
    assert range_at(looking_at(scan, GO2), 0) == pytest.approx(2)


@pytest.mark.parametrize("beams", [24, 90, 128, 361, 720, 20_000])
@pytest.mark.parametrize("clockwise", [False, True])
@pytest.mark.parametrize(
    "mounting",
    [{}, {"sensor_x": 0.3, "sensor_y": -0.1, "sensor_yaw": 2.0}, {"sensor_roll": math.pi, "sensor_yaw": 1}],
)
def test_any_lidar_sees_the_room_without_holes(beams, clockwise, mounting):
    robot = replace(GO2, **mounting)
    scan = scan_of(ROOM, robot, beams=beams)
    if clockwise:
        last = scan.angle_min + (beams - 1) * scan.angle_increment
        scan = Scan(scan.ranges[::-1], last, -scan.angle_increment, stamp=0)
    ranges, truth = looking_at(scan, robot).observation["ranges"], across_sectors(ROOM)
    # Few beams cut the room's corners; many find the nearest point of each sector.
    assert (ranges > truth.min(axis=1) * (0.85 if beams == 24 else 0.97)).all()
    assert (ranges < (truth.min(axis=1) * 1.025 if beams >= 720 else truth.max(axis=1) + 1e-3)).all()


@pytest.mark.parametrize("beams", [19, 181, 720])
def test_only_what_a_partial_lidar_misses_is_blind(beams):
    robot = replace(GO2, fov=math.pi)
    ranges = looking_at(scan_of(ROOM, robot, beams=beams), GO2).observation["ranges"]
    ahead = np.abs(BEARINGS) < math.pi / 2
    assert ranges[ahead] == pytest.approx(nearest_in_sectors(ROOM)[ahead], rel=0.12)
    assert (ranges[np.abs(BEARINGS) > math.pi / 2 + 0.1] < 0.6).all()


@pytest.mark.parametrize("gives_pose", [False, True])
@pytest.mark.parametrize("repeats", [False, True])
def test_obstacles_move_with_odometry_between_scans(gives_pose, repeats):
    navigator, scan = Navigator(GO2, "teacher"), None
    for tick in range(5, 60):
        now, taken = tick / 100, (tick - 5) // 14 * 0.14
        is_new = scan is None or scan.stamp != taken
        scan = scan_of(ROOM, GO2, (taken, 0, 0), taken) if is_new else scan
        pose = (now + 1e6, 0, 0) if gives_pose else None
        navigator.step(scan if is_new or repeats else None, (5, 0), (1, 0, 0), now, pose)
        assert range_at(navigator, 0) == pytest.approx(2 - now, abs=0.002)


def test_a_turn_since_the_scan_was_taken_is_allowed_for():
    navigator = Navigator(GO2, "teacher")
    navigator.step(scan_of(post(2, 0, 0.02), GO2), (5, 0), (0, 0, 1.5), 0.2)
    assert range_at(navigator, -math.degrees(0.3)) == pytest.approx(1.98, abs=0.01)


def rays_at_a_low_box(origin, directions):
    """Distances to the floor, or to a box 0.15 m high from x = 3 to 3.3 and y = -0.6 to 0.6."""
    with np.errstate(divide="ignore", invalid="ignore"):
        ends = (np.array([[(3, -0.6, 0)], [(3.3, 0.6, 0.15)]]) - origin) / directions
        floor = np.where(directions[:, 2] < 0, -origin[2] / directions[:, 2], np.inf)
    enters, leaves = ends.min(axis=0).max(axis=1), ends.max(axis=0).min(axis=1)
    return np.minimum(floor, np.where((enters < leaves) & (enters > 0), enters, np.inf))


def in_the_world(drive, directions):
    x, y, yaw = drive.pose
    level = (directions[:, 0] + 1j * directions[:, 1]) * np.exp(1j * yaw)
    return np.array([x, y, drive.robot.sensor_height]), np.c_[level.real, level.imag, directions[:, 2]]


def pitched_scan(drive):
    pitch = drive.robot.sensor_pitch
    directions = np.c_[np.cos(ANGLES) * math.cos(pitch), np.sin(ANGLES), -np.cos(ANGLES) * math.sin(pitch)]
    return all_round(rays_at_a_low_box(*in_the_world(drive, directions)), drive.now)


def cloud_from_minus_seven_degrees(drive):
    up, around = (grid.ravel() for grid in np.meshgrid(np.radians(np.arange(-7, 6)), ANGLES[::2]))
    directions = np.c_[np.cos(up) * np.cos(around), np.cos(up) * np.sin(around), np.sin(up)]
    ranges = rays_at_a_low_box(*in_the_world(drive, directions))
    return Cloud(directions * np.where(ranges < 40, ranges, 0)[:, None], drive.now)


def scan_with_a_far_range_min(drive):
    scan = scan_of(box(3, -0.6, 3.3, 0.6), drive.robot, drive.pose, drive.now, range_min=1.0)
    scan.ranges[scan.ranges < 1] = 0
    return scan


@pytest.mark.parametrize(
    ("sense", "pitch"),
    [(pitched_scan, 0.15), (cloud_from_minus_seven_degrees, 0), (scan_with_a_far_range_min, 0)],
)
@pytest.mark.parametrize("policy", ["teacher", lambda observation: np.array([1.0, 0, 0])])
def test_a_low_box_is_still_avoided_once_out_of_view(sense, pitch, policy):
    navigator = Navigator(replace(GO2, sensor_pitch=pitch), policy)
    drive = Drive(navigator, box(3, -0.6, 3.3, 0.6), (6, 0), sense=sense)
    status = drive.run(14 if policy == "teacher" else 5)
    assert 0 < drive.clearance() < 1
    assert status == "arrived" or policy != "teacher"


def wall_points(x, bottom=0.0, top=1.5):
    y, z = (grid.ravel() for grid in np.meshgrid(np.linspace(-1, 1, 100), np.linspace(bottom, top, 30)))
    return np.c_[np.full(len(y), x), y, z]


def cluttered_cloud():
    """In the body's frame: a wall at 3 m, the floor, a shelf above the body, and the robot's own back."""
    rng = np.random.default_rng(0)
    floor = np.c_[rng.uniform(-6, 6, (5000, 2)), rng.normal(0, 0.005, 5000)]
    return np.concatenate([floor, wall_points(3), wall_points(1, 0.39), [(-0.3, 0.1, 0.3)]])


@pytest.mark.parametrize("tilt", [(0, 0), (0.1, -0.15)])
@pytest.mark.parametrize(
    "pose", [None, (0.2, 0.1, 0.4, 3.0, 0.3, 1.0), (0, 0, 0, 0, 0, 0), (-30, 7, 0, 0, 0, 2)]
)
def test_a_cloud_shows_only_what_the_body_could_hit(tilt, pose):
    frame = pose or (0, 0, GO2.sensor_height, 0, 0, 0)
    on_base = Rotation.from_euler("xyz", [*tilt, 0]).inv().apply(cluttered_cloud())
    points = Rotation.from_euler("xyz", frame[3:]).inv().apply(on_base - frame[:3])
    points = np.concatenate([points, [(0, 0, 0), (math.nan, 1, 1), (math.inf, 0, 0)]])
    ranges = looking_at(Cloud(points, 0.0, pose, *tilt)).observation["ranges"]
    assert ranges == pytest.approx(np.minimum(nearest_in_sectors([(3, -1, 3, 1)]), 8), rel=0.01)


def test_points_at_the_origin_of_a_sensor_beyond_the_body_are_no_obstacles():
    points = np.concatenate([np.zeros((50, 3)), wall_points(2, -0.1)])
    assert obstacles(looking_at(Cloud(points, 0), replace(GO2, sensor_x=0.5))).min() == pytest.approx(
        2.5, 0.01
    )


@pytest.mark.parametrize(("top", "nearest"), [(0.3, 4), (-0.2, 1)])
def test_what_leaves_a_cloud_is_forgotten_only_if_rays_cross_its_place(top, nearest):
    wall, leaving = wall_points(4, -0.3, 0.3), wall_points(1, -0.28, top) * (1, 0.1, 1)
    navigator = looking_at(Cloud(np.concatenate([leaving, wall]), 0))
    for stamp in (0.1, 0.2):
        navigator.step(Cloud(wall, stamp), (5, 0), REST, stamp)
    assert obstacles(navigator).min() == pytest.approx(nearest, 0.03)


def test_a_flat_cloud_reads_as_its_scan_does():
    angles = ANGLES[::8]
    ranges = cast(ROOM, 0, 0, angles)
    points = np.c_[ranges * np.cos(angles), ranges * np.sin(angles), 0 * angles, np.ones(len(angles))]
    navigator = looking_at(Cloud(points, 0), replace(GO2, sensor_height=0.5))
    assert navigator.observation["ranges"] == pytest.approx(nearest_in_sectors(ROOM), rel=0.09)


@pytest.mark.parametrize(
    ("make", "field"),
    [
        (lambda: Scan(np.ones((2, 9)), 0, 0.1, stamp=0), "ranges"),
        (lambda: Scan(["far"], 0, 0.1, stamp=0), "ranges"),
        (lambda: Scan(2.0, 0, 0.1, stamp=0), "ranges"),
        (lambda: Scan(np.ones(70_000), 0, 1e-5, stamp=0), "ranges"),
        (lambda: Scan(np.ones(360), 0, 1, stamp=0), "radians"),
        (lambda: Scan([1], 0, 0.1, stamp=None), "stamp"),
        (lambda: Scan([1], 0, 0.1, stamp=0, sensor_pose=(0, 0, 0)), "sensor_pose"),
        (lambda: Cloud(np.ones((9, 2)), 0), "points"),
    ],
)
def test_a_malformed_scan_names_its_field(make, field):
    with pytest.raises(CrossnavError, match=field):
        make()
