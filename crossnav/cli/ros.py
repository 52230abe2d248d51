"""`crossnav ros`: drive a robot as a ROS 2 node."""

import tyro

from crossnav.deploy.navigator import Navigator
from crossnav.deploy.ros.controller import SILENCE, Controller
from crossnav.deploy.ros.graph import ros_module, without_ros_arguments
from crossnav.deploy.ros.node import drive
from crossnav.deploy.ros.outputs import OutputName
from crossnav.deploy.ros.sensing import Placement
from crossnav.envs.episodes import GOAL_TOLERANCE
from crossnav.errors import require_number
from crossnav.safety.shield import DEFAULT_DELAY

own_options = without_ros_arguments


def run(
    robot: str,
    policy: str | None = None,
    output: OutputName = "auto",
    rate: float = 100,
    delay: float = DEFAULT_DELAY,
    timeout: float = SILENCE,
    goal_tolerance: float = GOAL_TOLERANCE,
    placement: tyro.conf.OmitArgPrefixes[Placement] = Placement(),  # noqa: B008 (It is frozen.)
) -> None:
    """Drive to each goal_pose, or along each plan, by scan and odom. Publishes cmd_vel and ~/status.

    Remap and set use_sim_time as for any node: --ros-args -r scan:=/livox/lidar -p use_sim_time:=true

    Args:
        robot: A preset, a descriptor file, Nav2 or move_base parameters, or a URDF.
        policy: "student", "teacher", a run's folder or an ONNX file. Default: the student, or the teacher
            for a body that the student does not cover.
        output: "auto" is Twist or TwistStamped, whichever the base subscribes to. "go2" is the Move and
            StopMove requests of unitree_ros2.
        rate: Commands a second.
        delay: The longest that a command may take to reach the base, in seconds.
        timeout: Stop after this many seconds without a new scan or odometry.
        goal_tolerance: Within this many metres of the goal, the robot has arrived.
    """
    require_number("--rate", rate, 5, 1000)
    require_number("--timeout", timeout, 0.01, 10)
    ros_module("rclpy")
    navigator = Navigator(robot, policy, delay=delay, goal_tolerance=goal_tolerance, scan_timeout=timeout)
    drive(lambda frames: Controller(navigator, placement, frames, timeout), output, rate)
