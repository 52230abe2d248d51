"""Scan and odometry messages as a Navigator takes them, or the reason why they will not do."""

import math
from dataclasses import dataclass

import numpy as np

from crossnav.deploy.ros.frames import Frames, angles_of, is_world_frame, seen_from
from crossnav.deploy.ros.messages import Message, frame_name, frame_of, points_of, stamp_of
from crossnav.deploy.ros.odometry import Odometer
from crossnav.errors import CrossnavError, require_number
from crossnav.perception.scans import Cloud, Scan
from crossnav.robot.descriptor import Descriptor

_GROUND_FRAME = (0.0,) * 6
_GROUND_ERROR = 0.15


@dataclass(frozen=True)
class Placement:
    """What the messages leave unsaid.

    Attributes:
        base_frame: The frame at the descriptor's origin. Default: the odometry's child frame.
        lidar_frame: A frame that lies at the descriptor's lidar pose, for robots that publish no transform.
        base_height: The base frame's height above the ground, which places clouds.
            Default: its height over base_footprint, or else in the odometry frame.
        arrival_time: Date messages by their arrival, for sensors whose clock is not this computer's.
    """

    base_frame: str | None = None
    lidar_frame: str | None = None
    base_height: float | None = None
    arrival_time: bool = False

    def __post_init__(self) -> None:
        if self.base_height is not None:
            require_number("--base-height", self.base_height, 0, 5)


class Sensing:
    """The latest scan, placed on the body, and the last second of odometry.

    Attributes:
        scan_fault, odometry_fault: Why the last message could not be used; empty if it could.
        scan_arrival, odometry_arrival: When it came.
        odometry_advance: When odometry last came with a new stamp.
    """

    def __init__(self, robot: Descriptor, placement: Placement, frames: Frames) -> None:
        self.robot, self.placement, self.frames = robot, placement, frames
        self.odometer, self.odometry_frame = Odometer(), ""
        self.base_frame = frame_name(placement.base_frame or "base_link")
        self._lidar_frame = placement.lidar_frame and frame_name(placement.lidar_frame)
        self.scan: Scan | Cloud | None = None
        self.scan_fault = self.odometry_fault = ""
        self.odometry_arrival = self.odometry_advance = self.scan_arrival = -math.inf
        self._last_stamps: dict[str, tuple[float, float]] = {}

    def take_odometry(self, message: Message, now: float) -> None:
        child, self.odometry_arrival = frame_name(message.child_frame_id) or self.base_frame, now
        self.odometry_frame = frame_of(message)
        self.base_frame = frame_name(self.placement.base_frame or child)
        try:
            base = None if child == self.base_frame else self.transform(child, self.base_frame, "the base")
            stamp, fixes = self._date("odometry", message, now), self.odometer.fixes
            if not fixes or stamp != fixes[-1].stamp:
                self.odometer.add(message, stamp, base)
                self.odometry_advance = now
            self.odometry_fault = ""
        except CrossnavError as error:
            self.odometry_fault = str(error)

    def take_scan(self, message: Message, now: float) -> None:
        self.scan_arrival = now
        try:
            place = self._place_scan if hasattr(message, "ranges") else self._place_cloud
            self.scan, self.scan_fault = place(message, self._date("scan", message, now)), ""
        except CrossnavError as error:
            self.scan, self.scan_fault = None, str(error)

    def transform(self, target: str, source: str, what: str, remedy: str = "publish one") -> np.ndarray:
        """The matrix from `source`, the frame of `what`, to `target`."""
        if source == target:
            return np.eye(4)
        matrix = self.frames.lookup(target, source) if source and target else None
        if matrix is None:
            raise CrossnavError(
                f"{what} is in the frame '{source}', which needs a transform to '{target}', "
                f"and {self.frames.lack}; {remedy}."
            )
        return matrix

    def _date(self, kind: str, message: Message, now: float) -> float:
        stamp = stamp_of(message)
        if not self.placement.arrival_time:
            return stamp
        # A stamp that repeats is a frozen driver's, and keeps its first date.
        if not stamp or self._last_stamps.get(kind, (math.nan,))[0] != stamp:
            self._last_stamps[kind] = stamp, now
        return self._last_stamps[kind][1]

    def _place_scan(self, message: Message, stamp: float) -> Scan:
        frame, fan = frame_of(message), (message.angle_min, message.angle_increment)
        over_origin = (0.0, 0.0, self.robot.sensor_height, 0.0, 0.0, 0.0)
        pose = over_origin if frame == self.base_frame != self._lidar_frame else self._lidar_pose(frame)
        return Scan(message.ranges, *fan, message.range_min, message.range_max, stamp=stamp, sensor_pose=pose)

    def _place_cloud(self, message: Message, stamp: float) -> Cloud:
        frame, points = frame_of(message), points_of(message)
        base = self.odometer.fix_before(stamp).matrix if self.odometer.fixes else np.eye(4)
        roll, pitch, _ = angles_of(base)
        is_fixed = is_world_frame(frame) or frame == self.odometry_frame != ""
        if frame == self._lidar_frame or not (is_fixed or frame == self.base_frame):
            return Cloud(points, stamp, self._lidar_pose(frame), roll, pitch)
        known = self._base_height()
        height = max(base.item(2, 3), 0.0) if known is None else known
        if not is_fixed:
            cloud = Cloud(_moved(points, np.eye(4), height), stamp, _GROUND_FRAME, roll, pitch)
        elif self.odometer.fixes:
            to_odometry = self.transform(self.odometry_frame, frame, "the cloud")
            to_body = seen_from(self.odometer.pose_at(stamp)) @ to_odometry
            cloud = Cloud(_moved(points, to_body, height - base[2, 3]), stamp, _GROUND_FRAME)
        else:
            raise CrossnavError(
                f"the cloud is in the fixed frame '{frame}' and there is no odometry; add it."
            )
        if known is None and (height > self.robot.height + _GROUND_ERROR or _is_sunken(cloud)):
            raise CrossnavError(
                f"the ground is not at z = 0 in '{self.odometry_frame}', so the cloud cannot be placed; "
                f"give --base-height, the height of '{self.base_frame}' above the ground."
            )
        return cloud

    def _lidar_pose(self, frame: str) -> tuple[float, ...] | None:
        if frame == self._lidar_frame:
            return None
        remedy = f"publish one, or give --lidar-frame '{frame}' if the descriptor has the lidar's true pose"
        matrix, height = self.transform(self.base_frame, frame, "the scan", remedy), self._base_height()
        x, y, z = matrix[:3, 3].tolist()
        # No base frame lies under the ground, so the lidar is at least `z` above it.
        return x, y, max(z, self.robot.sensor_height) if height is None else z + height, *angles_of(matrix)

    def _base_height(self) -> float | None:
        if self.placement.base_height is not None:
            return self.placement.base_height
        footprint = "".join(self.base_frame.rpartition("/")[:2]) + "base_footprint"
        if footprint == self.base_frame:
            return 0.0
        matrix = self.frames.lookup(footprint, self.base_frame)
        # Some URDFs, go2_ros2_sdk's among them, put base_footprint on base_link and not on the ground.
        return matrix.item(2, 3) if matrix is not None and matrix[2, 3] > 0.005 else None


def _is_sunken(cloud: Cloud) -> bool:
    """Whether so much of a cloud lies under the ground that low obstacles would pass for floor."""
    x, y, z = cloud.points[:: len(cloud.points) // 2000 + 1].T
    near = np.hypot(x, y) < 3
    depths = x[near] * math.sin(cloud.pitch) - y[near] * math.sin(cloud.roll) - z[near]
    return int(np.count_nonzero(depths > _GROUND_ERROR)) > 0.25 * len(depths)


def _moved(points: np.ndarray, matrix: np.ndarray, rise: float) -> np.ndarray:
    """The points transformed and raised, less those at (0, 0, 0), which stand for no return."""
    x, y, z = points.T
    with np.errstate(invalid="ignore"):
        moved = matrix[:3, :3].astype(np.float32) @ points.T
        moved += (matrix[:3, 3] + (0, 0, rise)).astype(np.float32)[:, None]
    moved[0, (x == 0) & (y == 0) & (z == 0)] = np.nan
    return np.stack(moved, axis=1)
