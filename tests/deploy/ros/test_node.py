"""`crossnav ros` and the simulated robot, as two processes on real rclpy with a network of their own."""

import functools
import importlib.util
import json
import math
import os
import signal
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

from benchmarks.isolation import ISOLATED, can_isolate
from crossnav import Descriptor
from crossnav.deploy.ros.frames import Tf2Frames
from crossnav.deploy.ros.graph import joined, message_class, ros_module
from crossnav.deploy.simulated_robot import SimulatedRobot, Simulation
from crossnav.teachers.planner.teacher import Teacher
from crossnav.worlds.world import BOX, World

ROOT, STAND_INS = Path(__file__).parents[3], Path(__file__).with_name("stand_ins")
WALLS = [(3, 0, 0.2, 0.6), (-2, 0, 0.1, 3), (9, 0, 0.1, 3), (3.5, 3, 5.5, 0.1), (3.5, -3, 5.5, 0.1)]
ROOM = World("room", (-2, -3, 9, 3), np.array([(x, y, 0, 2, True, a, b, 0) for x, y, a, b in WALLS], BOX))
"""The way from (0, 0) to (6, 0) leads round a block."""
PATIENCE = 60


def isolated(stand_ins=False, **variables):
    """Run a test's body in a process with a loopback-only network."""

    def decorate(body):
        @functools.wraps(body)
        def test():
            if importlib.util.find_spec("rclpy") is None:
                pytest.skip("rclpy is not installed")
            if not can_isolate():
                pytest.skip("unshare cannot make a network namespace here")
            paths = [ROOT, *[STAND_INS] * stand_ins, os.environ.get("PYTHONPATH", ROOT)]
            environment = {**os.environ, **variables, "PYTHONPATH": os.pathsep.join(map(str, paths))}
            command = [*ISOLATED, sys.executable, __file__, body.__name__]
            done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=900)
            assert done.returncode == 0, done.stdout + done.stderr

        return test

    return decorate


@contextmanager
def driven(*arguments, simulated_as="go2", policy="teacher", **simulation):
    """The simulated robot at (0, 0), and the process that drives it."""
    simulation = Simulation(simulated_as, ROOM, **{"clock": True, **simulation})
    command = [sys.executable, "-m", "crossnav", "ros", "--robot", "go2", "--policy", policy, *arguments]
    command += ["--ros-args", "-r", "__ns:=/sim", "-p", f"use_sim_time:={str(simulation.clock).lower()}"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as driver:
        try:
            with joined("simulated_robot", "sim") as (node, executor, _):
                simulated = SimulatedRobot(node, executor, simulation)
                simulated.simulator.reset(0, 0, {"start": (0, 0, 0), "goal": (6, 0)})
                simulated.run(600, lambda: simulated.status or driver.poll() is not None)
                yield simulated, driver
        finally:
            driver.kill()
            print(driver.stderr.read())


def wait_for(robot, *words):
    assert robot.run(PATIENCE, lambda: all(word in robot.status for word in words)), robot.status


def set_off(robot, points=((6, 0),), **how):
    assert robot.wait_for_driver(), robot.status
    robot.publish_route(points, **how)
    get_going(robot)


def get_going(robot):
    assert robot.run(PATIENCE, lambda: robot.speed > 0.4 and any(robot.command)), robot.status


def arrives(robot, place=(6, 0)):
    wait_for(robot, "arrived")
    assert math.dist(robot.pose[:2], place) < 0.31
    assert not robot.simulator.batch.reports["collided"][0]


def time_to_stop(robot, since):
    """Seconds from `since` to the first of an unbroken run of stops."""
    robot.run(0.7)
    moving = max(index for index, (_, twist) in enumerate(robot.commands) if max(map(abs, twist)) > 1e-6)
    return robot.commands[moving + 1][0] - since


def ends_with_a_stop(robot, driver):
    assert robot.run(PATIENCE, lambda: driver.poll() is not None)
    robot.run(0.2)
    assert robot.commands[-1][1] == (0, 0, 0)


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
            (file("/**", "rate", 20), "'rate' would have no effect; remove it, and set it as an option"),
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
