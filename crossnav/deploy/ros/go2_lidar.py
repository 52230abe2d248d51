"""The L1 lidar under a Go2's chin, for which unitree_ros2 publishes no transform."""

import math

from crossnav.deploy.ros.frames import placed_at
from crossnav.robot.descriptor import Descriptor

L1_FRAME = "utlidar_lidar"
L1_MOUNTING = placed_at(0.289, 0.0, -0.047, 0.0, 2.878, 0.0)
"""On the base, as in Unitree's URDF: nearly upside down."""
L1_FIELDS = "sensor_x: 0.289, sensor_height: 0.273, sensor_pitch: 2.878, sensor_yaw: 0"


def is_go2(robot: Descriptor) -> bool:
    """Whether the envelope is about a Go2's. Unitree's other robots name their lidar's frame alike."""
    return math.dist((robot.front, robot.rear, robot.half_width), (0.34, 0.39, 0.17)) < 0.15
