"""`crossnav ros` and the simulated robot, as two processes on real rclpy with a network of their own."""

import json
import math
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest

from crossnav import Descriptor
from crossnav.deploy.ros.frames import Tf2Frames
from crossnav.deploy.ros.graph import joined, message_class, ros_module, sensor_qos
from crossnav.teachers.planner.teacher import Teacher
from tests.deploy.bench import cast, post
from tests.deploy.ros.harness import (
    PATIENCE,
    arrives,
    driven,
    ends_with_a_stop,
    get_going,
    isolated,
    set_off,
    time_to_stop,
    wait_for,
)


@isolated()
def test_it_drives_to_goals_stops_on_silence_and_is_quiet_when_idle():
    with driven() as (robot, driver):
        assert robot.wait_for_driver(), robot.status
        robot.run(0.3)
        assert not robot.commands
        set_off(robot)
        assert np.median(np.diff([time for time, _ in robot.commands])) == pytest.approx(0.01, abs=1e-6)

        robot.scanning = False
        assert time_to_stop(robot, robot.scanned_at) <= 0.3
        wait_for(robot, "stale", "scan")
        robot.scanning = True
        get_going(robot)
        robot.reporting = False
        assert time_to_stop(robot, robot.now) <= 0.3
        wait_for(robot, "stale", "odometry")
        robot.reporting = True
        arrives(robot)
        assert robot.run(PATIENCE, lambda: robot.now - robot.commands[-1][0] > 1)

        set_off(robot, [(6, 0), (6, 2), (1, 2)], as_path=True)
        robot.publish_route([], as_path=True)
        wait_for(robot, "idle")
        assert robot.run(PATIENCE, lambda: robot.commands[-1][1] == (0, 0, 0))
        set_off(robot, [(0, 0)])
        driver.send_signal(signal.SIGINT)
        ends_with_a_stop(robot, driver)
        assert driver.returncode == 0
        assert "Traceback" not in driver.stderr.read()


@isolated()
def test_it_names_wrong_types_and_unknown_frames_and_follows_remappings():
    remappings = ["--ros-args", "-r", "goal_pose:=target", "-r", "cmd_vel:=wheels", "--"]
    with driven(*remappings) as (robot, driver):
        node, commands = robot.node, []
        wait_for(robot, "nothing subscribes to /sim/wheels")
        wrong = node.create_subscription(message_class("std_msgs/msg/String"), "wheels", print, 1)
        wait_for(robot, "/sim/wheels is read as std_msgs/msg/String")
        node.destroy_subscription(wrong)
        node.create_subscription(
            message_class("geometry_msgs/msg/TwistStamped"), "wheels", commands.append, 9
        )
        wrong = node.create_publisher(message_class("geometry_msgs/msg/PointStamped"), "target", 1)
        wait_for(
            robot, "/sim/target carries geometry_msgs/msg/PointStamped, not geometry_msgs/msg/PoseStamped"
        )
        node.destroy_publisher(wrong)
        robot.goals = node.create_publisher(robot.goals.msg_type, "target", 1)

        assert robot.wait_for_driver(), robot.status
        robot.publish_route([(6, 0)], frame="map")
        wait_for(robot, "invalid", "'map'", "'odom'")
        assert robot.run(PATIENCE, lambda: len(commands) > 20)
        assert not any(c.twist.linear.x or c.twist.linear.y or c.twist.angular.z for c in commands)
        robot.publish_route([(1.5, 0)])
        assert robot.run(PATIENCE, lambda: commands[-1].twist.linear.x > 0)
        assert commands[-1].header.frame_id == "base_link"
        assert 0 < commands[-1].header.stamp.sec <= robot.now

        # With the simulator's clock standing still, only real time can bring the stop.
        robot.pause(PATIENCE, lambda: commands[-1].twist.linear.x == 0 and "/clock" in robot.status)
        assert commands[-1].twist.linear.x == 0 and "/clock" in robot.status


@isolated(stand_ins=True)
def test_a_go2_walks_by_clouds_in_the_odometry_frame_and_is_sent_stop_move():
    with driven("--output", "go2", listens="go2", cloud=True, scan_rate=7) as (robot, driver):
        set_off(robot)
        robot.scanning = False
        assert time_to_stop(robot, robot.scanned_at) <= 0.3
        robot.scanning = True
        arrives(robot)
        set_off(robot, [(0, 0)])
        driver.send_signal(signal.SIGTERM)
        ends_with_a_stop(robot, driver)
        assert driver.returncode == 0


MOUNTED = {"base_link laser": [0.2, 0.0, math.pi], "odom map": [6.0, -1.0, math.pi / 2]}


@isolated(stand_ins=True, TRANSFORMS=json.dumps(MOUNTED))
def test_tf2_places_a_backward_lidar_and_a_goal_on_the_map():
    backward = {**Descriptor.load("go2").to_dict(), "sensor_x": 0.2, "sensor_yaw": math.pi}
    with driven(listens="twist-stamped", simulated_as=backward) as (robot, driver):
        set_off(robot, [(1, 0)], frame="map")
        arrives(robot)


@isolated()
def test_the_documented_trial_reaches_its_goals():
    trial = [sys.executable, "-m", "crossnav.deploy.simulated_robot", "--goals", "2", "--paths", "--clock"]
    command = [sys.executable, "-m", "crossnav", "ros", "--robot", "go2", "--policy", "teacher"]
    with subprocess.Popen([*command, "--ros-args", "-r", "__ns:=/sim", "-p", "use_sim_time:=true"]) as driver:
        try:
            printed = subprocess.run(trial, stdout=subprocess.PIPE, text=True, timeout=800).stdout
        finally:
            driver.kill()
    assert printed.splitlines()[1:] == ["goal 1: reached", "goal 2: reached"]


@isolated(stand_ins=True, TRANSFORMS=json.dumps({"base_link laser": [0.2, 0.0, 0.0]}))
def test_transforms_do_not_outlive_a_reset_of_the_clock():
    with joined("listener") as (node, executor, _):
        node.set_parameters([ros_module("rclpy.parameter").Parameter("use_sim_time", value=True)])
        frames, clock = (
            Tf2Frames(node),
            node.create_publisher(message_class("rosgraph_msgs/msg/Clock"), "/clock", 1),
        )

        def set_clock(seconds):
            message = clock.msg_type()
            message.clock.sec = seconds
            while node.get_clock().now().nanoseconds != seconds * 10**9:
                clock.publish(message)
                executor.spin_once(timeout_sec=0.05)

        def localize(seconds, x):
            stamped = message_class("geometry_msgs/msg/TransformStamped")(child_frame_id="map")
            stamped.header.frame_id, stamped.header.stamp.sec = "odom", seconds
            stamped.transform.translation.x = x
            node.tf_buffer.set_transform(stamped, "amcl")
            found = frames.lookup("odom", "map")
            return found if found is None else found[0, 3]

        set_clock(3)
        assert localize(4, 7.0) == 7
        set_clock(1)
        assert localize(2, 0.5) == 0.5
        set_clock(100)
        set_clock(1)
        assert localize(100, 7.0) is None  # It was on its way.
        assert localize(2, 0.5) == 0.5
        assert frames.lookup("base_link", "laser")[0, 3] == 0.2


@isolated()
def test_a_setting_with_no_effect_is_an_error_that_names_the_remedy():
    with tempfile.TemporaryDirectory() as folder:

        def file(node, name, value):
            path = Path(folder, f"{len(list(Path(folder).iterdir()))}.yaml")
            path.write_text(f"{node}:\n  ros__parameters:\n    {name}: {value}\n")
            return ["--params-file", str(path)]

        command = [sys.executable, "-m", "crossnav", "ros", "--robot", "go2", "--policy", "teacher"]
        for arguments, remedy in [
            (["-p", "max_vx:=0.3"], "descriptor file that --robot names"),
            (["-p", "other:max_vx:=0.3"], "another node's"),
            (["max_vx:=0.3"], "check what follows --ros-args"),
            (["-r", "cmdvel:=safe"], "remap one of scan"),
            (file("/**", "rat", 20), "'rat' would have no effect; remove it, or use one of"),
            (file("/**", "rate", "fast"), "--rate is 'fast'; give a finite number"),
            (["-p", "policy:=student"], "--policy and the ROS parameter 'policy' differ"),
            (["-p", "patience:=1"], "FollowPath needs nav2_msgs"),
            (["-p", "nav2:=true"], "nav2_msgs cannot be imported"),
            (["-p", "scans:=[front,rear]", "-r", "scan:=laser"], "remap one of front, rear"),
            (["-p", "scans:=[front,rear]", "-r", "front:=rear"], "one topic twice"),
            (file("crossnav", "max_vx", 0.3), "descriptor file that --robot names"),
            (file("controller_server", "max_vel_x", 0.3), "give a robot's parameters to --robot"),
        ]:
            done = subprocess.run(
                [*command, "--ros-args", *arguments], capture_output=True, text=True, timeout=300
            )
            assert done.returncode == 1 and remedy in done.stderr and "Traceback" not in done.stderr, (
                done.stderr
            )
        harmless = [*file("/sim/crossnav", "use_sim_time", True), *file("/**/crossnav", "use_sim_time", True)]
        with driven("--ros-args", *harmless, "-r", "/tf:=tf", "--") as (robot, _):
            assert robot.wait_for_driver(), robot.status


@isolated()
def test_a_second_scan_topic_is_driven_by_shown_and_missed():
    with driven("--ros-args", "-p", "scans:=[scan,rear]", "--") as (robot, _):
        node, health, markers = robot.node, {}, {}
        node.create_subscription(
            message_class("diagnostic_msgs/msg/DiagnosticArray"),
            "/diagnostics",
            lambda array: health.update({status.name: status for status in array.status}),
            1,
        )
        node.create_subscription(
            message_class("visualization_msgs/msg/MarkerArray"),
            "crossnav/markers",
            lambda array: markers.update({marker.ns: marker for marker in array.markers}),
            1,
        )

        def levels():
            return [ord(status.level) for status in health.values()]

        wait_for(robot, "check the topic rear")
        assert robot.run(PATIENCE, lambda: levels() == [2, 0, 3, 0]), health
        assert list(health) == [
            f"crossnav: {part}" for part in ("controller", "/sim/scan", "/sim/rear", "/sim/odom")
        ]

        # Only the second lidar sees someone who walks across behind the robot.
        rear, began = node.create_publisher(message_class("sensor_msgs/msg/LaserScan"), "rear", 1), robot.now

        def relay(scan):
            angles = scan.angle_min + scan.angle_increment * np.arange(len(scan.ranges))
            walker = post(-1.4, -1.5 + 0.8 * ((robot.now - began) % 4), 0.2)
            scan.ranges = np.minimum(
                scan.ranges, cast(walker, *robot.pose[:2], angles + robot.pose[2])
            ).tolist()
            rear.publish(scan)

        relaying = node.create_subscription(rear.msg_type, "scan", relay, sensor_qos(1))
        assert robot.run(PATIENCE, lambda: levels() == [0] * 4 and markers["motion"].points), health
        tail, tip = markers["motion"].points[:2]
        assert tail.x == pytest.approx(-1.4, abs=0.3) and abs(tip.x - tail.x) < 0.3 < tip.y - tail.y
        go2, corners = Descriptor.load("go2"), [(point.x, point.y) for point in markers["envelope"].points]
        assert np.max(corners, axis=0) == pytest.approx((go2.front, go2.half_width))
        assert markers["local_goal"].action == markers["local_goal"].DELETE

        set_off(robot, [(1.5, 0)])
        assert robot.run(PATIENCE, lambda: markers["local_goal"].points)
        assert markers["local_goal"].points[0].x == pytest.approx(1.5 - robot.pose[0], abs=0.4)
        robot.publish_route([(6, 0)])
        node.destroy_subscription(relaying)
        assert time_to_stop(robot, robot.now) <= 0.3
        wait_for(robot, "stale", "check the topic rear")


@isolated()
def test_a_signal_ends_it_while_it_is_still_loading():
    with tempfile.TemporaryDirectory() as folder:
        policy = Path(folder, "slow.py")
        policy.write_text("import time\nprint('loading', flush=True)\ntime.sleep(800)\n")
        command = [sys.executable, "-m", "crossnav", "ros", "--robot", "go2", "--policy", f"{policy}:policy"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as driver:
            assert driver.stdout.readline() == "loading\n"
            driver.terminate()
            assert driver.wait(PATIENCE) == 130


def failing_policy(observation):
    if observation["twist"][0] > 0.6:
        raise RuntimeError("the policy broke")
    return Teacher().predict(observation)[0]


@isolated()
def test_an_error_ends_it_with_a_stop_that_go2_ros2_sdk_does_not_discard():
    with driven(policy=f"{__file__}:failing_policy") as (robot, driver):
        robot.node.create_subscription(message_class("std_msgs/msg/String"), "webrtc_req", print, 1)
        robot.run(1)
        set_off(robot)
        assert robot.run(PATIENCE, lambda: driver.poll() is not None)
        robot.run(0.2)
        assert 0 < max(robot.commands[-1][1]) < 1e-6
        assert driver.returncode == 1
        assert "the policy broke" in driver.stderr.read()


if __name__ == "__main__":
    globals()[sys.argv[1]].__wrapped__()
