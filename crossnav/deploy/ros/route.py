"""A goal or a path, as arrays."""

from typing import Literal, NamedTuple

import numpy as np

from crossnav.deploy.ros.messages import Message, frame_of

FinalHeading = Literal["auto", "always", "never"]


class Route(NamedTuple):
    """(n, 3) points in a frame, and the direction there in which the body is to end up, if that matters."""

    points: np.ndarray = np.empty((0, 3))
    frame: str = ""
    heading: np.ndarray | None = None


def route_of(message: Message, final_heading: FinalHeading = "auto") -> Route:
    """A PoseStamped or a Path. With "auto", an orientation that was left at its default is no heading."""
    poses = getattr(message, "poses", [message])
    if not poses:
        return Route()
    positions = (stamped.pose.position for stamped in poses)
    points = np.array([(point.x, point.y, point.z) for point in positions], float)
    frame, turn = frame_of(message) or frame_of(poses[0]), poses[-1].pose.orientation
    x, y, z, w = turn.x, turn.y, turn.z, turn.w
    if final_heading == "never" or not (x or y or z or (w and final_heading == "always")):
        return Route(points, frame)
    ahead = w * w + x * x - y * y - z * z, 2 * (x * y + z * w), 2 * (x * z - y * w)
    return Route(points, frame, np.array(ahead))
