"""ROS messages as numbers. rosbags and rclpy name their fields alike, so one code reads both."""

import math
from typing import Any

import numpy as np

from crossnav.errors import CrossnavError

Message = Any
Triple = tuple[float, float, float]
STOP: Triple = (0.0, 0.0, 0.0)

LASER_SCAN = "sensor_msgs/msg/LaserScan"
POINT_CLOUD = "sensor_msgs/msg/PointCloud2"
ODOMETRY = "nav_msgs/msg/Odometry"
PATH = "nav_msgs/msg/Path"
POSE = "geometry_msgs/msg/PoseStamped"
TWIST = "geometry_msgs/msg/Twist"
TWIST_STAMPED = "geometry_msgs/msg/TwistStamped"
STRING = "std_msgs/msg/String"
TRANSFORMS = "tf2_msgs/msg/TFMessage"

_FIELD_TYPES = dict(enumerate(("i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8"), start=1))
"""PointField's `datatype` as numpy spells it."""
_CUT_SHORT = "the cloud's data is shorter than its layout says; mend its publisher."


def stamp_of(message: Message) -> float:
    return message.header.stamp.sec + 1e-9 * message.header.stamp.nanosec


def frame_name(frame_id: str) -> str:
    """ROS 1 allows a leading slash, which tf2 drops."""
    return frame_id.lstrip("/")


def frame_of(message: Message) -> str:
    return frame_name(message.header.frame_id)


def twist_of(message: Message) -> Triple:
    """(vx, vy, yaw rate) of a Twist, a TwistStamped or an Odometry."""
    while hasattr(message, "twist"):
        message = message.twist
    return message.linear.x, message.linear.y, message.angular.z


def matrix_of(position: Message, quaternion: Message) -> np.ndarray:
    """A pose or a transform as a (4, 4) matrix."""
    x, y, z, w = quaternion.x, quaternion.y, quaternion.z, quaternion.w
    norm = x * x + y * y + z * z + w * w
    if not (norm > 1e-6 and math.isfinite(norm + position.x + position.y + position.z)):
        raise CrossnavError("a pose is not finite or its quaternion is zero; mend its publisher.")
    s = 2 / norm
    return np.array(
        (
            (1 - s * (y * y + z * z), s * (x * y - z * w), s * (x * z + y * w), position.x),
            (s * (x * y + z * w), 1 - s * (x * x + z * z), s * (y * z - x * w), position.y),
            (s * (x * z - y * w), s * (y * z + x * w), 1 - s * (x * x + y * y), position.z),
            (0.0, 0.0, 0.0, 1.0),
        )
    )


def fill_pose(pose: Message, x: float, y: float, yaw: float = 0.0, z: float = 0.0) -> None:
    pose.position.x, pose.position.y, pose.position.z = float(x), float(y), float(z)
    pose.orientation.z, pose.orientation.w = math.sin(yaw / 2), math.cos(yaw / 2)


def points_of(cloud: Message) -> np.ndarray:
    """(n, 3) float32 from a PointCloud2 of any field order, number type, padding and byte order."""
    fields = {field.name.lower(): field for field in cloud.fields}
    if cloud.height * cloud.width > len(cloud.data):
        raise CrossnavError(_CUT_SHORT)
    points = np.empty((cloud.height, cloud.width, 3), np.float32)
    for axis, name in enumerate("xyz" if points.size else ""):
        if name not in fields or fields[name].datatype not in _FIELD_TYPES:
            raise CrossnavError(f"the cloud has no numeric field '{name}'; use a topic with x, y and z.")
        number = np.dtype((">" if cloud.is_bigendian else "<") + _FIELD_TYPES[fields[name].datatype])
        # Some drivers leave `row_step` at 0.
        strides = max(cloud.row_step, cloud.width * cloud.point_step), cloud.point_step
        end = fields[name].offset + number.itemsize
        if end > strides[1] or (cloud.height - 1) * strides[0] + cloud.width * strides[1] > len(cloud.data):
            raise CrossnavError(_CUT_SHORT)
        points[..., axis] = np.ndarray(points.shape[:2], number, cloud.data, fields[name].offset, strides)
    return points.reshape(-1, 3)
