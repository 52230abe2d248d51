"""Where one frame lies in another: by tf2 on a robot, and by the recorded transforms in a bag."""

import math
from typing import Any

import numpy as np

from crossnav.deploy.ros.messages import Message, Triple, frame_name, frame_of, matrix_of, stamp_of

WORLD_FRAMES = ("odom", "map", "world", "earth")
"""The usual names, less any prefix, of frames that do not move with the robot."""
_FARTHEST_AHEAD = 5.0
"""Localization dates its transforms ahead, but by fewer seconds than this."""


def is_world_frame(frame: str) -> bool:
    return frame.rpartition("/")[2] in WORLD_FRAMES


def angles_of(matrix: np.ndarray) -> Triple:
    """Roll, pitch and yaw, about the fixed x, y and z axes in that order."""
    (xx, xy, _), (yx, yy, _), (zx, zy, zz) = matrix[:3, :3].tolist()
    pitch = math.atan2(-zx, math.hypot(xx, yx))
    if math.hypot(xx, yx) < 1e-7:  # Straight up or down, roll and yaw are one turn.
        return 0.0, pitch, math.atan2(-xy, yy)
    return math.atan2(zy, zz), pitch, math.atan2(yx, xx)


def placed_at(x: float, y: float, z: float, roll: float, pitch: float, yaw: float) -> np.ndarray:
    """The (4, 4) matrix of a pose, with its angles as `angles_of` gives them."""
    matrix = np.eye(4)
    for (a, b), angle in (((1, 2), roll), ((2, 0), pitch), ((0, 1), yaw)):
        cos, sin = math.cos(angle), math.sin(angle)
        matrix[[a, b]] = cos * matrix[a] - sin * matrix[b], sin * matrix[a] + cos * matrix[b]
    matrix[:3, 3] = x, y, z
    return matrix


def seen_from(pose: Triple) -> np.ndarray:
    """The (4, 4) matrix that takes points into the frame of a level body at (x, y, yaw)."""
    (x, y, _), cos, sin = pose, math.cos(pose[2]), math.sin(pose[2])
    return np.array(
        ((cos, sin, 0, -cos * x - sin * y), (-sin, cos, 0, sin * x - cos * y), (0, 0, 1, 0), (0, 0, 0, 1))
    )


class FrameTree:
    """The latest transform to each frame from its parent. `lack` says why one would be missing."""

    def __init__(self, lack: str = "none is recorded") -> None:
        self.lack = lack
        self._parents: dict[str, tuple[str, Message]] = {}

    def add(self, message: Message) -> None:
        """Keep the transforms of a TFMessage."""
        for stamped in message.transforms:
            self._parents[frame_name(stamped.child_frame_id)] = frame_of(stamped), stamped.transform

    def lookup(self, target: str, source: str) -> np.ndarray | None:
        """The latest (4, 4) matrix that takes points from `source` to `target`, if one is known."""
        above_target = self._ancestors(target)
        for frame, matrix in self._ancestors(source).items():
            if frame in above_target:
                return np.linalg.solve(above_target[frame], matrix)
        return None

    def _ancestors(self, frame: str) -> dict[str, np.ndarray]:
        """Where `frame` lies in itself and in each frame above it."""
        matrix = np.eye(4)
        found = {frame: matrix}
        while frame in self._parents and self._parents[frame][0] not in found:
            frame, transform = self._parents[frame]
            matrix = found[frame] = matrix_of(transform.translation, transform.rotation) @ matrix
        return found


class Tf2Frames:
    """The transforms that tf2 has heard since the clock last went back."""

    lack = "tf2 has none"

    def __init__(self, node: Any) -> None:
        import tf2_ros
        from rclpy.clock import JumpThreshold
        from rclpy.duration import Duration
        from rclpy.time import Time

        self._buffer, self._latest, self._failure = tf2_ros.Buffer(), Time(), tf2_ros.TransformException
        self._listener = tf2_ros.TransformListener(self._buffer, node)
        self._clock, self._has_jumped = node.get_clock(), False
        # After a reset, the last run's transforms would stay the latest. Before Jazzy, tf2 never clears.
        back = JumpThreshold(min_forward=None, min_backward=Duration(nanoseconds=-1), on_clock_change=True)
        self._jumps = self._clock.create_jump_callback(back, post_callback=self._forget)

    def lookup(self, target: str, source: str) -> np.ndarray | None:
        try:
            stamped = self._buffer.lookup_transform(target, source, self._latest)
        except self._failure:
            return None
        # One of the last run's may have still been on its way.
        if self._has_jumped and stamp_of(stamped) > 1e-9 * self._clock.now().nanoseconds + _FARTHEST_AHEAD:
            self._buffer.clear()
            return None
        return matrix_of(stamped.transform.translation, stamped.transform.rotation)

    def _forget(self, jump: Any) -> None:
        """Static transforms stay."""
        self._has_jumped = True
        self._buffer.clear()


Frames = FrameTree | Tf2Frames


def listen_for_frames(node: Any) -> Frames:
    """tf2 where ROS provides it; otherwise no two frames are related."""
    try:
        return Tf2Frames(node)
    except ImportError:
        return FrameTree(lack="tf2_ros is not installed")
