"""Scan and odometry messages as a Navigator takes them, or the reason why they will not do."""

import math
from dataclasses import dataclass

import numpy as np

from crossnav.deploy.lidars import MOUNTING
from crossnav.deploy.ros.frames import Frames, angles_of, is_world_frame, placed_at, seen_from
from crossnav.deploy.ros.go2_lidar import L1_FIELDS, L1_FRAME, L1_MOUNTING, is_go2
from crossnav.deploy.ros.ground import GROUND_ERROR, floor_depth, is_sunken, sample
from crossnav.deploy.ros.messages import Message, frame_name, frame_of, points_of, stamp_of
from crossnav.deploy.ros.odometry import Odometer
from crossnav.errors import CrossnavError, require_number
from crossnav.perception.scans import Cloud, Scan
from crossnav.robot.descriptor import Descriptor

_GROUND_FRAME = (0.0,) * 6
_LONGEST_SWEEP = 0.5
"""A `time_increment` that makes a scan last more seconds than this is a driver's mistake, and is ignored."""


@dataclass(frozen=True)
class Placement:
    """What the messages leave unsaid.

    Attributes:
        base_frame: The frame at the descriptor's origin. Default: the odometry's child frame.
        lidar_frame: A frame that lies at the descriptor's lidar pose, for robots that publish no transform.
        base_height: The base frame's height above the ground, which places clouds.
            Default: its height over base_footprint, or over the floor that the clouds show.
        arrival_time: Date messages by their arrival, for sensors whose clock is not this computer's.
    """

    base_frame: str | None = None
    lidar_frame: str | None = None
    base_height: float | None = None
    arrival_time: bool = False

    def __post_init__(self) -> None:
        if self.base_height is not None:
            require_number("--base-height", self.base_height, 0, 5)


@dataclass
class Feed:
    """One lidar's topic: its latest scan, or why that could not be used, and when it came."""

    topic: str
    scan: Scan | Cloud | None = None
    fault: str = ""
    arrival: float = -math.inf


class Sensing:
    """Each lidar's latest scan, placed on the body, and the last second of odometry.

    Args:
        drives: Whether a real base acts on it, so that a lidar pose that is only assumed will not do.
        topics: One for each lidar.

    Attributes:
        odometry_fault: Why the last message could not be used; empty if it could.
        odometry_arrival: When it came.
        odometry_advance: When odometry last came with a new stamp.
    """

    def __init__(
        self,
        robot: Descriptor,
        placement: Placement,
        frames: Frames,
        drives: bool = False,
        topics: tuple[str, ...] = ("scan",),
    ) -> None:
        self._drives = drives
        self._measured_height: float | None = None
        self.robot, self.placement, self.frames = robot, placement, frames
        self.odometer, self.odometry_frame = Odometer(), ""
        self.base_frame = frame_name(placement.base_frame or "base_link")
        self._lidar_frame = placement.lidar_frame and frame_name(placement.lidar_frame)
        self.feeds, self.odometry_fault = [Feed(topic) for topic in topics], ""
        self._least_base_height = 0.0
        self.odometry_arrival = self.odometry_advance = -math.inf
        self._last_stamps: dict[str, tuple[float, float]] = {}

    @property
    def scan(self) -> Scan | Cloud | None:
        """The first lidar's."""
        return self.feeds[0].scan

    @property
    def scan_fault(self) -> str:
        return next((feed.fault for feed in self.feeds if feed.fault), "")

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

    def take_scan(self, message: Message, now: float, index: int = 0) -> None:
        feed = self.feeds[index]
        try:
            place = self._place_scan if hasattr(message, "ranges") else self._place_cloud
            scan = place(message, self._date(f"scan {index}", message, now), index)
            if index and scan.sensor_pose is None:
                scan.sensor_pose = tuple(float(getattr(self.robot, name)) for name in MOUNTING)
            feed.scan, feed.fault, feed.arrival = scan, "", now
        except CrossnavError as error:
            feed.scan, feed.fault, feed.arrival = None, str(error), now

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

    def _place_scan(self, message: Message, stamp: float, index: int) -> Scan:
        frame, step = frame_of(message), message.time_increment
        pose: tuple[float, ...] | None = (0.0, 0.0, self.robot.sensor_height, 0.0, 0.0, 0.0)
        if frame == self._lidar_frame:
            pose = self._declared_pose()
        elif frame != self.base_frame:
            pose = self._pose_of(self._mounting(frame), index)
        sweep = step * (len(message.ranges) - 1)
        if not abs(sweep) <= _LONGEST_SWEEP:
            step = 0.0
        elif self.placement.arrival_time:  # It arrived after its last beam.
            stamp -= max(sweep, 0.0)
        fan = message.angle_min, message.angle_increment, message.range_min, message.range_max
        return Scan(message.ranges, *fan, stamp=stamp, sensor_pose=pose, time_increment=step)

    def _place_cloud(self, message: Message, stamp: float, index: int) -> Cloud:
        frame, points = frame_of(message), points_of(message)
        base = self.odometer.fix_before(stamp).matrix if self.odometer.fixes else np.eye(4)
        roll, pitch, _ = angles_of(base)
        tilt = placed_at(0, 0, 0, roll, pitch, 0)
        is_fixed = is_world_frame(frame) or frame == self.odometry_frame != ""
        if frame == self._lidar_frame or not (is_fixed or frame == self.base_frame):
            return Cloud(
                points, stamp, self._cloud_lidar_pose(frame, sample(points), tilt, index), roll, pitch
            )
        if not is_fixed:
            to_base, levelled = np.eye(4), tilt
        elif self.odometer.fixes:
            to_odometry = self.transform(self.odometry_frame, frame, "the cloud")
            to_base = placed_at(0, 0, -base[2, 3], 0, 0, 0) @ seen_from(self.odometer.pose_at(stamp))
            to_base = levelled = to_base @ to_odometry
            roll = pitch = 0.0
        else:
            raise CrossnavError(
                f"the cloud is in the fixed frame '{frame}' and there is no odometry; add it."
            )
        self._measure(sample(points), levelled, np.array((self.robot.sensor_x, self.robot.sensor_y, 0)))
        known = self._base_height()
        height = max(base.item(2, 3), 0.0) if known is None else known
        cloud = Cloud(_moved(points, to_base, height), stamp, _GROUND_FRAME, roll, pitch)
        if known is None and (height > self.robot.height + GROUND_ERROR or is_sunken(cloud)):
            raise CrossnavError(
                f"the ground is not at z = 0 in '{self.odometry_frame}', so the cloud cannot be placed; "
                f"give --base-height, the height of '{self.base_frame}' above the ground."
            )
        return cloud

    def _cloud_lidar_pose(
        self, frame: str, points: np.ndarray, tilt: np.ndarray, index: int
    ) -> tuple[float, ...] | None:
        """By the descriptor, by tf, or as a stock Go2 has it, which the floor must then bear out."""
        robot, is_declared = self.robot, frame == self._lidar_frame
        is_upright = math.cos(robot.sensor_roll) * math.cos(robot.sensor_pitch) > 0
        is_unplaced = is_upright if is_declared else self.frames.lookup(self.base_frame, frame) is None
        is_stock = frame == L1_FRAME and is_unplaced and is_go2(robot) and not robot.lidar_pose_assumed
        if is_declared and not is_stock:
            pose = self._declared_pose()
        else:
            mounting = L1_MOUNTING if is_stock else self._mounting(frame)
            self._measure(points, tilt @ mounting, (tilt @ mounting)[:3, 3])
            pose, is_upright = self._pose_of(mounting, index), mounting[2, 2] > 0
        if is_stock and self._measured_height is None:
            raise CrossnavError(
                f"the cloud in '{frame}' shows no level floor on both sides, as a Go2's own lidar would; "
                f"stand the robot in the open, or publish the transform from '{self.base_frame}'."
            )
        if is_upright and floor_depth(robot, points, tilt @ L1_MOUNTING, L1_MOUNTING[:3, 3]) is not None:
            remedy = f"give the descriptor {L1_FIELDS}" if is_declared else "mend its transform"
            raise CrossnavError(
                f"the lidar in '{frame}' sees the floor overhead, as a Go2's own does; {remedy}."
            )
        return pose

    def _measure(self, points: np.ndarray, frame: np.ndarray, eye: np.ndarray) -> None:
        if (depth := floor_depth(self.robot, points, frame, eye)) is not None:
            self._measured_height = depth

    def _declared_pose(self) -> tuple[float, ...] | None:
        """None stands for the descriptor's. A replay moves nothing, so it may vouch for an assumed one."""
        robot = self.robot
        if not robot.lidar_pose_assumed:
            return None
        if self._drives:
            raise CrossnavError(
                "the descriptor only assumes the lidar's pose, so --lidar-frame cannot place the scan; "
                "state sensor_yaw and the other sensor_ fields, or publish a transform and drop the option."
            )
        return robot.sensor_x, robot.sensor_y, robot.sensor_height, robot.sensor_roll, robot.sensor_pitch, 0.0

    def _mounting(self, frame: str) -> np.ndarray:
        remedy = (
            f"publish one, or state the lidar's true pose in the descriptor and give --lidar-frame '{frame}'"
        )
        return self.transform(self.base_frame, frame, "the scan", remedy)

    def _pose_of(self, mounting: np.ndarray, index: int) -> tuple[float, ...]:
        (x, y, z), height = mounting[:3, 3].tolist(), self._base_height()
        # The descriptor gives the first lidar's height, and no base frame is under the ground.
        if index == 0:
            self._least_base_height = max(self.robot.sensor_height - z, 0.0)
        return x, y, z + (self._least_base_height if height is None else height), *angles_of(mounting)

    def _base_height(self) -> float | None:
        if self.placement.base_height is not None:
            return self.placement.base_height
        footprint = "".join(self.base_frame.rpartition("/")[:2]) + "base_footprint"
        if footprint == self.base_frame:
            return 0.0
        matrix = self.frames.lookup(footprint, self.base_frame)
        # Some URDFs, go2_ros2_sdk's among them, put base_footprint on base_link and not on the ground.
        return matrix.item(2, 3) if matrix is not None and matrix[2, 3] > 0.005 else self._measured_height


def _moved(points: np.ndarray, matrix: np.ndarray, rise: float) -> np.ndarray:
    """The points transformed and raised, less those at (0, 0, 0), which stand for no return."""
    x, y, z = points.T
    with np.errstate(invalid="ignore"):
        moved = matrix[:3, :3].astype(np.float32) @ points.T
        moved += (matrix[:3, 3] + (0, 0, rise)).astype(np.float32)[:, None]
    moved[0, (x == 0) & (y == 0) & (z == 0)] = np.nan
    return np.stack(moved, axis=1)
