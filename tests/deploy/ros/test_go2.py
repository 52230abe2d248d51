"""A stock Go2 under both drivers, with a model of its L1 lidar that shares no code with the package."""

import dataclasses
import math

import numpy as np
import pytest
import shapely
from scipy.spatial.transform import Rotation
from shapely import affinity

from crossnav import Descriptor, Navigator
from crossnav.deploy.ros.controller import Controller
from crossnav.deploy.ros.frames import FrameTree
from crossnav.deploy.ros.route import route_of
from crossnav.deploy.ros.sensing import Placement, Sensing

made = pytest.importorskip("tests.deploy.recordings")
GO2 = Descriptor.load("go2")
STANDING, CHIN, PITCH, L1 = 0.32, (0.289, 0, -0.047), 2.878, "utlidar_lidar"
ROOM, BOX = ((-3, -3, 0), (7, 3, 2.5)), ((2, -0.2, 0), (2.3, 0.2, 0.3))
TF = made.transforms("base_link", L1, *CHIN, pitch=PITCH)


def sweep(rng, pose=(0, 0, 0), boxes=(), height=STANDING, tilt=(0, 0)):
    """One cloud, in the lidar's frame and in the room's: rays over the hemisphere about its z axis."""
    base = Rotation.from_euler("xyz", (*tilt, pose[2]))
    eye = base.apply(CHIN) + (*pose[:2], height)
    around, up = rng.uniform(0, math.tau, 1400), rng.uniform(0, math.pi / 2, 1400)
    own = np.c_[np.cos(around) * np.cos(up), np.sin(around) * np.cos(up), np.sin(up)]
    rays = (base * Rotation.from_euler("y", PITCH)).apply(own)
    reach = ((np.array(ROOM)[:, None] - eye) / rays).max(axis=0).min(axis=1)
    for box in boxes:
        crossings = (np.array(box)[:, None] - eye) / rays
        enters, leaves = crossings.min(axis=0).max(axis=1), crossings.max(axis=0).min(axis=1)
        reach = np.where((enters > 0) & (enters < leaves), np.minimum(reach, enters), reach)
    reach = (reach + rng.normal(0, 0.005, len(reach)))[:, None]
    return own * reach, eye + rays * reach


def tree(*transforms):
    frames = FrameTree()
    for message in transforms:
        frames.add(message)
    return frames


def walk(boxes=(), transforms=(), frame=L1, robot=GO2, seconds=20, **placement):
    """The last decision, where the robot ends, and the least gap to a box, on the way to (4.5, 0)."""
    controller = Controller(Navigator(robot), Placement(**placement), tree(*transforms))
    controller.follow(route_of(made.goal(4.5, 0)))
    rng, pose, twist, gap, clouds = np.random.default_rng(0), np.zeros(3), np.zeros(3), 9, 0
    is_sdk, body = frame == "odom", shapely.box(-0.383, -0.164, 0.34, 0.164)
    for now in 1 + np.arange(seconds * 30) / 30:
        height, tilt = (
            STANDING + 0.01 * math.sin(30 * now),
            (0.02 * math.sin(17 * now), 0.02 * math.cos(19 * now)),
        )
        angles = {"roll": tilt[0], "pitch": tilt[1], "yaw": pose[2]}
        # go2_ros2_sdk adds 7 cm to the height, and leaves the twist empty.
        reported = (*pose[:2], height + 0.07, ()) if is_sdk else (*pose[:2], height, twist)
        controller.sensing.take_odometry(made.odometry(now, *reported, **angles), now)
        if (now - 1) * (7 if is_sdk else 15) >= clouds - 1e-6:
            clouds += 1
            controller.sensing.take_scan(
                made.cloud(now, sweep(rng, pose, boxes, height, tilt)[is_sdk], frame), now
            )
        decision = controller.decide(now)
        if decision.status == "arrived":
            break
        twist += np.clip(decision.twist - twist, *np.outer((-1, 1), (2.5, 1.25, 3.75)) / 30)
        pose += (*Rotation.from_euler("z", pose[2]).apply((*twist[:2], 0))[:2] / 30, twist[2] / 30)
        placed = affinity.translate(affinity.rotate(body, pose[2], (0, 0), use_radians=True), *pose[:2])
        gap = min([gap, *(placed.distance(shapely.box(*low[:2], *high[:2])) for low, high in boxes)])
    return decision, pose, gap


SET_UPS = {
    "unitree_ros2": {"arrival_time": True},
    "unitree_ros2 with tf": {"transforms": [TF]},
    "unitree_ros2 with --lidar-frame": {"lidar_frame": L1},
    "a descriptor with the L1's pose": {
        "lidar_frame": "radar",
        "frame": "radar",
        "robot": dataclasses.replace(GO2, sensor_x=0.289, sensor_height=0.273, sensor_pitch=PITCH),
    },
    "go2_ros2_sdk": {"frame": "odom", "transforms": [made.transforms("base_link", "base_footprint")]},
}


@pytest.mark.parametrize("boxes", [(), [BOX]], ids=["empty", "box"])
@pytest.mark.parametrize("set_up", SET_UPS)
def test_it_crosses_a_room_and_goes_round_a_low_box(set_up, boxes):
    decision, pose, gap = walk(boxes, **SET_UPS[set_up])
    assert decision.status == "arrived" and math.dist(pose[:2], (4.5, 0)) < 0.35
    assert gap > 0


@pytest.mark.parametrize(
    ("set_up", "remedy"),
    [
        ({"frame": "radar", "lidar_frame": "radar"}, "sensor_pitch: 2.878"),
        ({"transforms": [made.transforms("base_link", L1)]}, "mend its transform"),
        ({"robot": Descriptor.load("b2")}, "needs a transform"),
        ({"robot": dataclasses.replace(GO2, sensor_yaw="assumed"), "lidar_frame": L1}, "state sensor_yaw"),
    ],
)
def test_it_stands_still_where_the_lidar_is_misplaced(set_up, remedy):
    decision, pose, _ = walk([BOX], seconds=1, **set_up)
    assert decision.status == "invalid" and remedy in decision.reason and not pose.any()


def lidar_height(points, transforms=(TF,), tilt=(0, 0)):
    sensing = Sensing(GO2, Placement(), tree(*transforms))
    sensing.take_odometry(made.odometry(1, roll=tilt[0], pitch=tilt[1]), 1)
    sensing.take_scan(made.cloud(1, points, L1), 1)
    return sensing.scan_fault or sensing.scan.sensor_pose[2]


@pytest.mark.parametrize("height", [0.24, 0.32, 0.4])
@pytest.mark.parametrize("boxes", [(), [((0.42, -3, 0), (3, 3, 0.12))], [((-3, 0.25, 0), (3, 3, 1))]])
def test_the_lidars_height_is_measured_from_the_floor_not_a_step_or_a_wall(height, boxes):
    points, _ = sweep(np.random.default_rng(0), boxes=boxes, height=height, tilt=(0.05, -0.08))
    assert lidar_height(points, tilt=(0.05, -0.08)) == pytest.approx(height + CHIN[2], abs=0.01)


def test_a_step_is_not_taken_for_the_floor_in_a_cloud_that_has_had_its_floor_removed():
    points, placed = sweep(np.random.default_rng(0), boxes=[((0.4, -3, 0), (3, 3, 0.12))])
    assert lidar_height(points[placed[:, 2] > 0.03]) == GO2.sensor_height


@pytest.mark.parametrize("turn", [("y", 0.26), ("x", math.pi), ("z", math.pi / 2)])
def test_a_lidar_of_that_name_that_is_mounted_otherwise_is_not_taken_for_the_stock_one(turn):
    points, _ = sweep(np.random.default_rng(0))
    assert "publish the transform" in lidar_height(Rotation.from_euler(*turn).apply(points), transforms=())
