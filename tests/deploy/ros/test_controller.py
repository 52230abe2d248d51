"""Frames, goals and faults, with real messages and a real Navigator but no ROS."""

import dataclasses
import math

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from crossnav import Descriptor, Navigator
from crossnav.deploy.ros.controller import GIVING_UP, Controller
from crossnav.deploy.ros.frames import FrameTree, angles_of, placed_at
from crossnav.deploy.ros.graph import without_ros_arguments
from crossnav.deploy.ros.route import route_of
from crossnav.deploy.ros.sensing import Placement, Sensing

made = pytest.importorskip("tests.deploy.recordings")
OPEN = [7.0] * 360


def new_controller(*transforms, robot="go2", **placement):
    frames = FrameTree()
    for message in transforms:
        frames.add(message)
    return Controller(Navigator(robot, "teacher"), Placement(**placement), frames)


def cycle(controller, now, scan=None, goal=None, **odometry):
    controller.sensing.take_odometry(made.odometry(now, **odometry), now)
    controller.sensing.take_scan(scan or made.scan(now, OPEN), now)
    if goal:
        controller.follow(route_of(goal))
    return controller.decide(now)


def nearest(controller):
    """The nearest obstacle that the policy is shown, in the body's frame."""
    ranges = controller.navigator.observation["ranges"]
    bearing = ranges.argmin() / len(ranges) * math.tau - math.pi
    return pytest.approx((ranges.min() * math.cos(bearing), ranges.min() * math.sin(bearing)), abs=0.07)


def local_goal(controller):
    distance, bearing = controller.navigator.observation["goal"]
    return pytest.approx((distance * math.cos(bearing), distance * math.sin(bearing)), abs=0.02)


def post_at(degrees, distance):
    ranges = np.array(OPEN)
    ranges[180 + degrees] = distance
    return ranges


def test_a_lidar_is_placed_through_a_chain_of_transforms():
    mast = made.transforms("/base_link", "/mast", x=0.2, z=0.1, yaw=math.pi / 2)
    controller = new_controller(mast, made.transforms("mast", "laser", x=0.1, roll=math.pi))
    cycle(controller, 1, made.scan(1, post_at(90, 2), "laser"))
    assert nearest(controller) == (2.2, 0.1)


def test_a_lidar_in_an_unknown_frame_is_named_until_the_user_vouches_for_it():
    scan, goal = made.scan(1, OPEN, "laser"), made.goal(3, 0)
    twist, status, reason = cycle(new_controller(), 1, scan, goal)
    assert (twist, status) == ((0, 0, 0), "invalid")
    assert "'laser'" in reason and "'base_link'" in reason
    assert cycle(new_controller(lidar_frame="laser"), 1, scan, goal).twist[0] > 0


UNSURE = dataclasses.replace(Descriptor.load("turtlebot4"), sensor_yaw="assumed")


def test_an_assumed_lidar_pose_is_driven_by_only_once_tf_gives_the_true_one():
    scan, goal = made.scan(1, post_at(-90, 2), "laser"), made.goal(3, 1)
    for placement in ({}, {"lidar_frame": "laser"}):
        twist, status, reason = cycle(new_controller(robot=UNSURE, **placement), 1, scan, goal)
        assert (twist, status) == ((0, 0, 0), "invalid") and "state" in reason and "publish" in reason
    controller = new_controller(made.transforms("base_link", "laser", yaw=math.pi / 2), robot=UNSURE)
    assert cycle(controller, 1, scan, goal).status == "driving"
    assert nearest(controller) == (2, 0)


def test_a_replay_goes_by_an_assumed_lidar_pose():
    sensing = Sensing(UNSURE, Placement(lidar_frame="laser"), FrameTree())
    sensing.take_scan(made.scan(1, OPEN, "laser"), 1)
    assert Navigator(UNSURE, "teacher").step(sensing.scan, (3, 0), (0, 0, 0), 1).status == "driving"


@pytest.mark.parametrize(("arrival_time", "stamp"), [(False, 1.0), (True, 77.0)])
def test_each_beam_is_placed_where_the_turning_robot_was_when_it_was_taken(arrival_time, stamp):
    controller, scan = new_controller(arrival_time=arrival_time), made.scan(stamp, post_at(90, 2))
    scan.time_increment = 0.1 / 360
    for now in (1.0, 1.05, 1.1):
        controller.sensing.take_odometry(made.odometry(now, yaw=3 * (now - 1), velocity=(0, 0, 3)), now)
        controller.decide(now - 1e-4)
    cycle(controller, 1.1, scan, made.goal(3, 0), yaw=0.3, velocity=(0, 0, 3))
    bearing = math.pi / 2 - 3 * 0.025  # That beam was taken three quarters of the way through.
    assert nearest(controller) == (2 * math.cos(bearing), 2 * math.sin(bearing))


@pytest.mark.parametrize("step", [math.nan, math.inf, 0.1, -0.1])
def test_a_time_increment_that_cannot_be_true_is_ignored(step):
    scan = made.scan(1, OPEN)
    scan.time_increment = step
    assert cycle(new_controller(), 1, scan, made.goal(3, 0)).status == "driving"


FLOOR = [(x, y, 0) for x in np.arange(-3, 3, 0.25) for y in np.arange(-3, 3, 0.25)]
WALL = [(5 * math.cos(a), 5 * math.sin(a), z) for a in np.arange(0, math.tau, 0.01) for z in (0.1, 0.2, 0.3)]
SCENERY = np.array([*FLOOR, *WALL, (1.0, 0, 0.9), (1.5, 1.0, 0.15)])
"""Around a level body on the ground: the floor, a far wall, a lamp above the body, and one obstacle."""


def seen_by(x, y, z, **angles):
    turn = Rotation.from_euler("xyz", [angles.get(name, 0) for name in ("roll", "pitch", "yaw")])
    return turn.inv().apply(SCENERY - (x, y, z))


IN_ODOMETRY = Rotation.from_euler("z", 2.0).apply(SCENERY) + (40, -7, 0)
FOOTPRINT = made.transforms("base_footprint", "base_link", z=0.3)
LIDAR = made.transforms("base_link", "lidar", x=0.1, z=0.3, pitch=0.2)


@pytest.mark.parametrize(
    ("points", "frame", "odometry", "transforms", "placement"),
    [
        (IN_ODOMETRY, "odom", {"z": 0.3}, [], {}),
        (IN_ODOMETRY, "odom", {"z": 0.3}, [made.transforms("base_link", "base_footprint")], {}),
        (IN_ODOMETRY + (0, 0, 5), "odom", {"z": 5.3}, [FOOTPRINT], {}),
        (IN_ODOMETRY - (0, 0, 0.3), "odom", {}, [], {"base_height": 0.3}),
        (IN_ODOMETRY + (9, 0, 0), "map", {"z": 0.3}, [made.transforms("map", "odom", x=9)], {}),
        (seen_by(0, 0, 0.3), "base_link", {"z": 0.3}, [], {}),
        (seen_by(0, 0, 0.3, pitch=-0.1), "base_link", {"z": 0.3, "pitch": -0.1}, [], {}),
        (seen_by(0.1, 0, 0.6, pitch=0.2), "lidar", {}, [FOOTPRINT, LIDAR], {}),
        (seen_by(0.1, 0, 0.35, pitch=0.2), "lidar", {}, [LIDAR], {}),
        (seen_by(0, 0, 0.35), "lidar", {}, [], {"lidar_frame": "lidar"}),
    ],
)
def test_a_cloud_in_any_frame_shows_the_same_obstacle(points, frame, odometry, transforms, placement):
    controller = new_controller(*transforms, **placement)
    assert not cycle(controller, 1, made.cloud(1, points, frame), x=40, y=-7, yaw=2.0, **odometry).reason
    assert nearest(controller) == (1.5, 1.0)


@pytest.mark.parametrize("ground", [-0.3, 5.0])
def test_a_cloud_whose_ground_is_unknown_is_not_driven_by(ground):
    cloud = made.cloud(1, SCENERY + (0, 0, ground), "odom")
    twist, status, reason = cycle(new_controller(), 1, cloud, made.goal(3, 0), z=ground + 0.3)
    assert (twist, status) == ((0, 0, 0), "invalid") and "--base-height" in reason


def test_no_return_is_not_an_obstacle_at_the_origin_of_the_odometry_frame():
    controller = new_controller(base_height=0.3)
    cycle(controller, 1, made.cloud(1, [(0, 0, 0), (3, 0, 0), (4, 0, -0.3)], "odom"), x=1)
    assert nearest(controller) == (2, 0)


def test_a_goal_in_the_base_frame_stays_where_it_was_given():
    controller = new_controller()
    cycle(controller, 1, goal=made.goal(1.5, 0, "base_link"), x=5, yaw=math.pi / 2)
    cycle(controller, 2, x=5, y=0.5, yaw=math.pi / 2)
    assert local_goal(controller) == (1, 0)
    statuses = [cycle(controller, 3 + tick / 10, x=5, y=1.4, yaw=math.pi / 2).status for tick in range(5)]
    assert "arrived" in statuses
    assert not controller.has_goal


def test_a_goal_on_the_map_follows_localization():
    controller = new_controller(made.transforms("map", "odom", x=10))
    cycle(controller, 1, goal=made.goal(11.5, 0, "map"))
    assert local_goal(controller) == (1.5, 0)
    controller.sensing.frames.add(made.transforms("map", "odom", x=10, y=0.5))
    cycle(controller, 1.3)
    assert local_goal(controller) == (1.5, -0.5)


def test_a_path_is_followed_and_an_empty_one_cancels():
    controller = new_controller()
    cycle(controller, 1, goal=made.path([(1, 1), (1, 5), (4, 5), (4, 1)]), x=1, y=1)
    assert controller.navigator.observation["goal"][1] == pytest.approx(math.pi / 2, abs=0.05)
    assert cycle(controller, 1.1, goal=made.path([]), x=1, y=1) == ((0, 0, 0), "idle", "")


def test_odometry_of_another_frame_is_moved_to_the_base():
    controller = new_controller(
        made.transforms("base_link", "imu", x=0.3, yaw=math.pi), base_frame="base_link"
    )
    # A scan with no surface in it cannot overrule odometry.
    empty = [made.scan(now, np.full(len(OPEN), math.inf)) for now in (1, 1.1)]
    moving = {"yaw": math.pi, "child": "imu", "velocity": (-0.5, 0, 0)}
    cycle(controller, 1, empty[0], x=0.3, **moving)
    cycle(controller, 1.1, empty[1], made.goal(1.55, 0), x=0.35, **moving)
    assert local_goal(controller) == (1.5, 0)
    assert controller.navigator.observation["twist"] == pytest.approx((0.5, 0, 0), abs=1e-4)


@pytest.mark.parametrize(
    ("inputs", "status", "words"),
    [
        ({"goal": made.goal(3, 0, "")}, "invalid", "names no frame"),
        ({"goal": made.goal(math.nan, 0)}, "invalid", "goal is not finite"),
        ({"x": math.inf}, "invalid", "pose is not finite"),
        ({"velocity": (math.nan, 0, 0)}, "invalid", "twist, pose or time is not"),
        ({"scan": made.scan(100, [math.nan] * 9)}, "invalid", "no valid reading"),
        ({"scan": made.scan(1, OPEN)}, "stale", "behind the node's clock"),
        ({"scan": made.scan(200, OPEN)}, "stale", "ahead of the node's clock"),
    ],
)
def test_a_fault_stops_the_robot_and_is_named(inputs, status, words):
    decision = cycle(new_controller(), 100, **{"goal": made.goal(3, 0), **inputs})
    assert decision[:2] == ((0, 0, 0), status)
    assert words in decision.reason


def test_arrival_time_bridges_another_clock_but_not_a_frozen_driver():
    controller = new_controller(arrival_time=True)
    assert cycle(controller, 100, made.scan(1, OPEN), made.goal(3, 0)).status == "driving"
    assert cycle(controller, 100.3, made.scan(1, OPEN)).status == "stale"


@pytest.mark.parametrize("stamp", [0, 100])
def test_odometry_whose_stamp_stands_still_is_named(stamp):
    controller = new_controller()
    controller.follow(route_of(made.goal(3, 0)))
    for now in (100, 100.3):
        controller.sensing.take_odometry(made.odometry(stamp), now)
        controller.sensing.take_scan(made.scan(now, OPEN), now)
    twist, status, reason = controller.decide(100.3)
    assert (twist, status) == ((0, 0, 0), "stale") and "odometry's stamps" in reason


@pytest.mark.parametrize(("outage", "status"), [(GIVING_UP - 1, "driving"), (GIVING_UP + 1, "idle")])
def test_only_a_short_outage_is_driven_on_from(outage, status):
    controller = new_controller()
    cycle(controller, 1, goal=made.goal(3, 0))
    assert controller.decide(1 + outage).twist == (0, 0, 0)
    assert cycle(controller, 1.1 + outage).status == status


def test_a_goal_does_not_outlive_a_restart_of_the_clock():
    controller = new_controller()
    cycle(controller, 50, goal=made.goal(3, 0))
    assert cycle(controller, 1).status == "idle"
    assert cycle(controller, 1.1, goal=made.goal(3, 0)).status == "driving"


def test_angles_rebuild_their_rotation():
    straight_down = Rotation.from_euler("xyz", (0.4, math.pi / 2, 1.0))
    for turn in [*map(Rotation.from_quat, np.random.default_rng(0).normal(size=(20, 4))), straight_down]:
        assert Rotation.from_euler("xyz", angles_of(turn.as_matrix())).approx_equal(turn, atol=1e-6)
        rebuilt = placed_at(1, 2, 3, *angles_of(turn.as_matrix()))
        np.testing.assert_allclose(rebuilt[:3], np.c_[turn.as_matrix(), (1, 2, 3)], atol=1e-6)


def test_ros_arguments_are_left_to_ros():
    line = "--rate 50 --ros-args -r a:=b -- --robot go2 --ros-args -p use_sim_time:=true"
    assert without_ros_arguments(line.split()) == ["--rate", "50", "--robot", "go2"]
