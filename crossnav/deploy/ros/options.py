"""The node's options. Each is also a ROS parameter."""

import math
from dataclasses import dataclass
from typing import get_args

from crossnav.deploy.ros.controller import SILENCE
from crossnav.deploy.ros.outputs import OutputName
from crossnav.deploy.ros.route import FinalHeading
from crossnav.deploy.ros.sensing import Placement
from crossnav.envs.episodes import GOAL_TOLERANCE
from crossnav.errors import CrossnavError, require_choice, require_number
from crossnav.perception.lidar.local_map import MAX_LIDARS
from crossnav.safety.shield import DEFAULT_DELAY, MAX_DELAY

ACTION_OPTIONS = ("patience", "progress_distance", "progress_time")
LIVE_OPTIONS = ("speed_limit", *ACTION_OPTIONS)
"""Those that can be set while the node runs."""
_RANGES = {
    "rate": (5, 1000),
    "delay": (0, MAX_DELAY),
    "timeout": (0.01, 10),
    "goal_tolerance": (0.01, 100),
    "heading_tolerance": (0.005, math.tau),
    "speed_limit": (0, 100),
    "patience": (0, 3600),
    "progress_distance": (0, 100),
    "progress_time": (0.1, 3600),
}


@dataclass(frozen=True)
class Options(Placement):
    """How the node drives.

    Attributes:
        robot: A preset, a descriptor file, Nav2 or move_base parameters, or a URDF. Required.
        policy: "student", "teacher", a run's folder or an ONNX file. Default: the student, or the teacher
            for a body that the student does not cover.
        scans: The topic of each lidar. If one fails, the robot stops.
        output: "auto" is Twist or TwistStamped, whichever the base subscribes to. "go2" is the Move and
            StopMove requests of unitree_ros2.
        rate: Commands a second.
        delay: The longest that a command may take to reach the base, in seconds.
        timeout: Stop after this many seconds without a new scan or odometry.
        goal_tolerance: Within this many metres of the goal, the robot has arrived.
        heading_tolerance: The same in radians, for a goal that has a heading.
        final_heading: Whether to end in the last pose's heading. With "auto", FollowPath always does, and
            goal_pose and plan do unless the orientation is the default one.
        speed_limit: In m/s; 0 is none.
        nav2: Take goals only by FollowPath, and neither from goal_pose nor from plan.
        patience: FollowPath fails once the robot has been blocked, or had a fault, for this many seconds.
        progress_distance: FollowPath fails unless the robot moves this many metres in each progress_time.
        progress_time: In seconds.
    """

    robot: str | None = None
    policy: str | None = None
    scans: tuple[str, ...] = ("scan",)
    output: OutputName = "auto"
    rate: float = 100.0
    delay: float = DEFAULT_DELAY
    timeout: float = SILENCE
    goal_tolerance: float = GOAL_TOLERANCE
    heading_tolerance: float = 0.25
    final_heading: FinalHeading = "auto"
    speed_limit: float = 0.0
    nav2: bool = False
    patience: float = 5.0
    progress_distance: float = 0.5
    progress_time: float = 10.0

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, (low, high) in _RANGES.items():
            object.__setattr__(self, name, require_number(option(name), getattr(self, name), low, high))
        require_choice("--output", self.output, get_args(OutputName))
        require_choice("--final-heading", self.final_heading, get_args(FinalHeading))
        for name in ("robot", "policy", "base_frame", "lidar_frame"):
            if (value := getattr(self, name)) is not None and not (isinstance(value, str) and value):
                raise CrossnavError(f"{option(name)} is {value!r}; give a name, or leave it out.")
        for name in ("nav2", "arrival_time"):
            if not isinstance(value := getattr(self, name), bool):
                raise CrossnavError(f"{option(name)} is {value!r}; give true or false.")
        scans = tuple(self.scans) if isinstance(self.scans, (list, tuple)) else (self.scans,)
        if not (0 < len(scans) <= MAX_LIDARS and all(isinstance(topic, str) for topic in scans)):
            raise CrossnavError(f"--scans is {self.scans!r}; give a list of 1 to {MAX_LIDARS} topics.")
        object.__setattr__(self, "scans", scans)


def option(name: str) -> str:
    return "--" + name.replace("_", "-")
