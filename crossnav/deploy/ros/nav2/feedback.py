"""FollowPath's feedback, in the fields of each distribution."""

import math

import numpy as np

from crossnav.deploy.ros.controller import Controller
from crossnav.deploy.ros.messages import Message, Triple, fill_pose

_SEARCHED = 1.0
"""The nearest segment is sought within this many metres, along the path, of the Navigator's progress."""


def fill_feedback(feedback: Message, controller: Controller, twist: Triple, stamp: Message) -> None:
    """For a controller that has placed its route, and commands `twist`."""
    remaining, speed = controller.navigator.remaining, math.hypot(*twist[:2])
    if not hasattr(feedback, "tracking_feedback"):
        feedback.distance_to_goal, feedback.speed = remaining, speed
        return
    tracking, route, pose = feedback.tracking_feedback, controller.route, controller.pose_on_route()
    for header in (tracking.header, tracking.robot_pose.header):
        header.stamp, header.frame_id = stamp, route.frame
    fill_pose(tracking.robot_pose.pose, *pose)
    tracking.speed, tracking.remaining_path_length = speed, remaining
    tracking.distance_to_goal = math.dist(pose[:2], route.points[-1, :2])
    errors = tracking_errors(route.points, remaining, pose)
    tracking.current_path_index, tracking.position_tracking_error, tracking.heading_tracking_error = errors


def tracking_errors(points: np.ndarray, remaining: float, pose: Triple) -> tuple[int, float, float]:
    """The current segment, how far the body lies to its left, and how far it is turned to its right."""
    places = points[:, 0] + 1j * points[:, 1]
    steps = np.diff(places)
    lengths = np.abs(steps)
    left = np.cumsum(lengths[::-1])[::-1]
    remaining = min(remaining, left[0]) if len(left) else 0.0
    is_near = (left >= remaining - _SEARCHED) & (left - lengths <= remaining + _SEARCHED)
    if not len(near := np.flatnonzero(is_near & (lengths > 0))):
        return 0, 0.0, 0.0
    offsets = (complex(*pose[:2]) - places[near]) * lengths[near] / steps[near]
    distances = np.abs(offsets - np.clip(offsets.real, 0, lengths[near]))
    best = distances.argmin()
    turn = math.remainder(np.angle(steps[near[best]]) - pose[2], math.tau)
    return int(near[best]), math.copysign(distances[best], offsets[best].imag), turn
