"""FollowPath, called by a real rclpy action client as bt_navigator would call it."""

import math
import signal
import sys

import numpy as np
import pytest

from crossnav import Descriptor
from crossnav.deploy.ros.graph import message_class, ros_module
from crossnav.deploy.ros.messages import fill_pose
from tests.deploy.ros.harness import PATIENCE, driven, get_going, isolated, wait_for

SUCCEEDED, CANCELED, ABORTED = 4, 5, 6
ROUND_THE_BLOCK = [(0, 0), (2, 1.6), (4, 1.6), (6, 0)]


class Client:
    def __init__(self, robot):
        self.robot, self.type = robot, message_class("nav2_msgs/action/FollowPath")
        self.action = ros_module("rclpy.action").ActionClient(robot.node, self.type, "crossnav/follow_path")
        self.feedback = []
        assert robot.run(PATIENCE, lambda: self.action.server_is_ready() and robot.status == "idle")
        robot.pause(0.5)  # The server, too, must find the client.

    def goal(self, corners, yaw=0.0, frame="odom", poses=60, **fields):
        goal = self.type.Goal(**fields)
        goal.path.header.frame_id = frame
        for share in np.linspace(0, len(corners) - 1, poses if corners else 0):
            goal.path.poses.append(self.robot.goals.msg_type())
            x, y = (np.interp(share, range(len(corners)), axis) for axis in zip(*corners, strict=True))
            fill_pose(goal.path.poses[-1].pose, x, y, yaw)
        return goal

    def send(self, corners, **how):
        return self.submit(self.goal(corners, **how))

    def submit(self, goal):
        """The goal's handle, and the future of its result."""
        handle = self.wait(
            self.action.send_goal_async(goal, lambda news: self.feedback.append(news.feedback))
        )
        assert handle.accepted
        return handle, handle.get_result_async()

    def wait(self, future):
        assert self.robot.run(PATIENCE, future.done), self.robot.status
        return future.result()

    def fails(self, sent, code, words):
        answer = self.wait(sent[1])
        assert (answer.status, answer.result.error_code) == (ABORTED, code), answer
        assert words in answer.result.error_msg
        self.robot.run(0.1)
        assert not any(self.robot.command)

    def set(self, name, value):
        service = message_class("rcl_interfaces/srv/SetParameters")
        client = self.robot.node.create_client(service, "crossnav/set_parameters")
        assert self.robot.run(PATIENCE, client.service_is_ready)
        self.robot.pause(0.2)
        parameter = ros_module("rclpy.parameter").Parameter(name, value=value).to_parameter_msg()
        return self.wait(client.call_async(service.Request(parameters=[parameter]))).results[0]


def fastest(robot, seconds):
    robot.run(0.5)
    robot.commands.clear()
    robot.run(seconds)
    return max(math.hypot(*twist[:2]) for _, twist in robot.commands)


@isolated(nav2="jazzy")
def test_it_drives_through_new_paths_without_a_stop_and_keeps_to_speed_limits():
    with driven("--nav2") as (robot, _):
        client = Client(robot)
        assert not robot.plans.get_subscription_count() and not robot.goals.get_subscription_count()
        # Making a long path would hold up the simulated clock, which stops the robot.
        goals = [client.goal(ROUND_THE_BLOCK, poses=poses) for poses in (60, 2000, 60)]
        _, result = client.send(ROUND_THE_BLOCK, controller_id="FollowPath")
        get_going(robot)
        assert client.feedback[0].distance_to_goal == pytest.approx(2 + 2 * math.hypot(2, 1.6), abs=0.3)
        robot.commands.clear()
        for goal in goals:
            robot.run(0.5)
            replaced, (_, result) = result, client.submit(goal)
            assert (client.wait(replaced).status, replaced.result().result.error_code) == (ABORTED, 0)
        robot.run(0.3)
        assert all(any(twist) for _, twist in robot.commands)
        assert client.feedback[-1].speed > 0.2
        assert client.wait(result).status == SUCCEEDED
        assert math.dist(robot.pose[:2], (6, 0)) < 0.31 and client.feedback[-1].distance_to_goal < 0.5
        ended = robot.now
        robot.run(1)
        assert robot.commands[-1][1] == (0, 0, 0) and robot.commands[-1][0] < ended + 0.1

        limits = robot.node.create_publisher(message_class("nav2_msgs/msg/SpeedLimit"), "speed_limit", 9)
        assert robot.run(PATIENCE, limits.get_subscription_count)
        handle, result = client.send([(6, 0), (6, -2), (-1, -2)])
        for limit, percentage, expected in [
            (0.3, False, 0.3),
            (math.nan, False, 0.3),
            (20.0, True, 0.2 * Descriptor.load("go2").max_vx),
        ]:
            limits.publish(limits.msg_type(speed_limit=limit, percentage=percentage))
            assert 0.5 * expected < fastest(robot, 1.5) <= expected + 1e-6
        limits.publish(limits.msg_type(speed_limit=0.0))
        assert fastest(robot, 3) > 0.4
        assert client.set("speed_limit", 0.25).successful
        assert 0.1 < fastest(robot, 1) <= 0.25 + 1e-6

        client.wait(handle.cancel_goal_async())
        assert client.wait(result).status == CANCELED
        robot.run(0.1)
        assert robot.commands[-1][1] == (0, 0, 0) and robot.status == "idle"


@isolated(nav2="jazzy")
def test_each_failure_has_its_code():
    with driven("--patience", "0.5") as (robot, driver):
        client = Client(robot)
        client.fails(client.send([]), 103, "empty")
        client.fails(client.send([(0, 0), (math.nan, 0)]), 103, "not finite")
        client.fails(client.send(ROUND_THE_BLOCK, frame=""), 103, "names no frame")
        client.fails(client.send(ROUND_THE_BLOCK, frame="map"), 102, "'map'")
        client.fails(client.send(ROUND_THE_BLOCK, goal_checker_id="precise"), 101, "'precise'")
        assert math.hypot(*robot.pose[:2]) < 0.01

        assert not client.set("rate", 50.0).successful and not client.set("max_vx", 0.3).successful
        assert "--progress-time is -1" in client.set("progress_time", -1).reason
        assert client.set("progress_time", 2).successful
        # The base has stalled. New paths keep coming, and are no progress.
        step, robot.simulator.step, began = robot.simulator.step, lambda _: step(np.zeros(3)), robot.now
        for _ in range(3):
            sent = client.send(ROUND_THE_BLOCK)
            robot.run(0.5)
        client.fails(sent, 105, "has not moved 0.5 m in 2 s")
        assert robot.now - began < 2.9
        robot.simulator.step = step
        assert client.set("progress_time", 10).successful

        sent = client.send(ROUND_THE_BLOCK)
        get_going(robot)
        robot.publish_route([], as_path=True)
        robot.run(0.3)
        assert robot.status in ("driving", "braking")
        robot.scanning = False
        client.fails(sent, 107, "no new scan")
        robot.scanning = True

        wait_for(robot, "idle")
        robot.publish_route([(0, -2)])
        get_going(robot)
        sent = client.send(ROUND_THE_BLOCK)
        driver.send_signal(signal.SIGTERM)
        robot.pause(PATIENCE, sent[1].done)
        client.fails(sent, 107, "crossnav has stopped")
        assert driver.wait(PATIENCE) == 0 and "Traceback" not in driver.stderr.read()


@isolated(nav2="humble")
def test_humble_has_no_error_code_and_a_bt_navigator_silences_the_plan_topic():
    with driven() as (robot, _):
        client = Client(robot)
        assert client.wait(client.send([])[1]).status == ABORTED
        assert client.wait(client.send([(0, 0), (1, 0)])[1]).status == SUCCEEDED
        assert client.feedback[0].distance_to_goal == pytest.approx(1, abs=0.05)

        navigator = ros_module("rclpy").create_node(
            "bt_navigator_navigate_to_pose_rclcpp_node", namespace="sim"
        )
        waiting = type(client.action)(navigator, client.type, "crossnav/follow_path")
        assert waiting.wait_for_server(PATIENCE)
        robot.pause(0.5)
        robot.publish_route([(1, 0), (1, 2)], as_path=True)
        assert not robot.run(1, lambda: any(robot.command))


@isolated(nav2="lyrical")
def test_lyrical_is_told_how_the_path_is_tracked():
    with driven() as (robot, _):
        client = Client(robot)
        client.fails(client.send([(0, 0), (1, 0)], path_handler_id="Other"), 101, "path_handler_id")
        assert client.wait(client.send([(0, -0.2), (1.5, -0.2)])[1]).status == SUCCEEDED
        first, last = (client.feedback[index].tracking_feedback for index in (0, -1))
        assert (first.current_path_index, first.header.frame_id) == (0, "odom")
        assert (first.position_tracking_error, first.heading_tracking_error) == pytest.approx(
            (0.2, 0), abs=0.01
        )
        assert first.distance_to_goal == pytest.approx(math.hypot(1.5, 0.2), abs=0.01)
        assert first.remaining_path_length == pytest.approx(1.5, abs=0.25)
        assert last.current_path_index > 40 and last.robot_pose.pose.position.x > 1


if __name__ == "__main__":
    globals()[sys.argv[1]].__wrapped__()
