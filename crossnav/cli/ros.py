"""`crossnav ros`: drive a robot as a ROS 2 node."""

import tyro

from crossnav.deploy.ros.graph import without_ros_arguments
from crossnav.deploy.ros.node import drive
from crossnav.deploy.ros.options import Options

own_options = without_ros_arguments


def run(options: tyro.conf.OmitArgPrefixes[Options] = Options()) -> None:  # noqa: B008 (It is frozen.)
    """Drive to each goal_pose, along each plan, or for Nav2's FollowPath, by scan and odom.

    Publishes cmd_vel and ~/status. Remap as for any node; each option is also a ROS parameter:
    --ros-args -r scan:=/livox/lidar -p use_sim_time:=true -p speed_limit:=0.3
    """
    drive(options)
