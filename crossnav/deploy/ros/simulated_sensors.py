"""A simulated body's lidar and odometry, as ROS messages."""

import array
import math

import numpy as np

from crossnav.deploy.ros.graph import message_class
from crossnav.deploy.ros.messages import LASER_SCAN, ODOMETRY, POINT_CLOUD, Message, Triple, fill_pose
from crossnav.envs.simulator import Simulator
from crossnav.perception.sectors import bearings
from crossnav.robot.motion import Pose
from crossnav.worlds.rays import Fan, cast, fan_directions

BEAMS = 720
_FLOAT32 = 7


class Sensors:
    """Scans are in `base_link` for a lidar that is level over the origin, and otherwise in `laser`."""

    def __init__(self, simulator: Simulator, as_cloud: bool) -> None:
        self._simulator, self._as_cloud = simulator, as_cloud
        self._robot = robot = simulator.episodes[0].descriptor
        cos, sin = fan_directions(BEAMS)
        self._fan, self._bearings = Fan(cos, sin, np.zeros_like(cos)), bearings(BEAMS)
        self._in_view = np.abs(self._bearings) <= robot.fov / 2 + 1e-6
        is_centred = not any((robot.sensor_x, robot.sensor_y, robot.sensor_roll, robot.sensor_yaw))
        self._frame = "base_link" if is_centred else "laser"
        self._cast()  # Compiles.

    @property
    def pose(self) -> Triple:
        report = self._simulator.batch.reports[0]
        return float(report["x"]), float(report["y"]), float(report["yaw"])

    def odometry(self, stamp: Message) -> Message:
        message, batch = _stamped(ODOMETRY, stamp, "odom"), self._simulator.batch
        message.child_frame_id = "base_link"
        height = self._robot.sensor_height if self._as_cloud else 0.0
        fill_pose(message.pose.pose, *self.pose, z=height)
        if not self._as_cloud:
            twist = message.twist.twist
            twist.linear.x, twist.linear.y, twist.angular.z = batch.observed.twists[0].tolist()
        return message

    def scan(self, stamp: Message) -> Message:
        robot = self._robot
        lidar, heading, ranges = self._cast()
        ranges, angles = ranges[self._in_view], self._bearings[self._in_view]
        hits = ranges < robot.max_range
        if self._as_cloud:
            rays = ranges * np.exp(1j * (angles + heading))
            walls = [_at_height(lidar + rays[hits], share * robot.height) for share in (0.5, 0.9)]
            floor = [_at_height(lidar + share * rays, 0.0) for share in (0.3, 0.6, 0.9)]
            return _cloud(stamp, np.concatenate(walls + floor))
        message = _stamped(LASER_SCAN, stamp, self._frame)
        ranges[~hits] = np.inf
        if math.cos(robot.sensor_roll) < 0:
            ranges, angles = ranges[::-1], -angles[::-1]
        message.angle_min, message.angle_max = float(angles[0]), float(angles[-1])
        message.angle_increment = math.tau / BEAMS
        message.range_min, message.range_max = 0.02, robot.max_range
        message.ranges = array.array("f", ranges.tobytes())
        return message

    def _cast(self) -> tuple[complex, float, np.ndarray]:
        """The lidar's place on the map, its heading, and its ranges all round."""
        robot, batch, ranges = self._robot, self._simulator.batch, np.empty(BEAMS, np.float32)
        state, (x, y, yaw) = batch.states[0], self.pose
        offset, heading = complex(robot.sensor_x, robot.sensor_y) * np.exp(1j * yaw), yaw + robot.sensor_yaw
        lidar = complex(state["pose"]["x"], state["pose"]["y"]) + offset
        pose = Pose(lidar.real, lidar.imag, heading, math.cos(heading), math.sin(heading))
        cast(batch.groups[state["slot"]], state["crowd"], pose, robot.max_range, self._fan, ranges)
        return complex(x, y) + offset, heading, ranges


def _stamped(kind: str, stamp: Message, frame: str) -> Message:
    message = message_class(kind)()
    message.header.stamp, message.header.frame_id = stamp, frame
    return message


def _at_height(places: np.ndarray, z: float) -> np.ndarray:
    return np.stack([places.real, places.imag, np.full(len(places), z)], axis=1).astype("<f4")


def _cloud(stamp: Message, points: np.ndarray) -> Message:
    message, field = _stamped(POINT_CLOUD, stamp, "odom"), message_class("sensor_msgs/msg/PointField")
    message.fields = [
        field(name=name, offset=4 * n, datatype=_FLOAT32, count=1) for n, name in enumerate("xyz")
    ]
    message.height, message.width, message.point_step, message.row_step = 1, len(points), 12, points.nbytes
    message.data = array.array("B", points.tobytes())
    return message
