"""A bag's scans, each with the pose, the twist and the goal that held when it was taken."""

import bisect
import dataclasses
import math
from collections.abc import Iterator
from operator import attrgetter
from typing import NamedTuple

from crossnav.deploy.replay.bags import Bag
from crossnav.deploy.ros.frames import FrameTree, is_world_frame, seen_from
from crossnav.deploy.ros.messages import (
    LASER_SCAN,
    ODOMETRY,
    POINT_CLOUD,
    STOP,
    TRANSFORMS,
    Triple,
    frame_of,
    stamp_of,
)
from crossnav.deploy.ros.sensing import Placement, Sensing
from crossnav.envs.drawing import placed
from crossnav.errors import CrossnavError
from crossnav.perception.scans import Cloud, Scan
from crossnav.robot.descriptor import Descriptor

GOAL_DISTANCE = 3.0
_TRACK_SPACING = 0.05
_SHORTEST_TRACK = 1.0
_SETTLING = 2.0
"""ROS 1 repeats its static transforms on /tf, so this many seconds of that are read beforehand."""
_FARTHEST_ODOMETRY = 1.0


class Moment(NamedTuple):
    """The arguments of one `Navigator.step`. With no scan, `fault` says why; the bag may suggest no goal."""

    scan: Scan | Cloud | None
    goal: tuple[float, float] | None
    twist: Triple
    now: float
    pose: Triple | None
    fault: str


class _Place(NamedTuple):
    time: float
    travelled: float
    point: tuple[float, float]


class Playback:
    """Iterates over a bag's moments.

    Attributes:
        scan_topic, odometry_topic: What is read.
        notes: Where the lidar's pose, the motion and the goal come from, in words.
    """

    def __init__(
        self,
        bag: Bag,
        robot: Descriptor,
        scan: str | None = None,
        odom: str | None = None,
        goal: tuple[float, float] | None = None,
        placement: Placement = Placement(),  # noqa: B008 (It is frozen.)
    ) -> None:
        scan_topic = bag.choose("--scan", scan, LASER_SCAN, POINT_CLOUD, usual="scan")
        if scan_topic is None:
            raise bag.lacks("LaserScan or PointCloud2")
        self._bag, self.scan_topic, self._goal = bag, scan_topic, goal
        self.odometry_topic = bag.choose("--odom", odom, ODOMETRY, usual="odom")
        self._frames = self._first_transforms()
        _, _, first = next(bag.messages(scan_topic))
        placement = dataclasses.replace(placement, arrival_time=placement.arrival_time or not stamp_of(first))
        sensing = Sensing(robot, placement, self._frames)
        self._track = self._read_track(sensing)

        frame, base = frame_of(first), sensing.base_frame
        is_fixed = is_world_frame(frame) or frame == sensing.odometry_frame != ""
        if placement.lidar_frame is None and not is_fixed and self._frames.lookup(base, frame) is None:
            placement = dataclasses.replace(placement, lidar_frame=frame)
        self._sensing = Sensing(robot, dataclasses.replace(placement, base_frame=base), self._frames)
        pose = "the descriptor's lidar pose"
        if robot.lidar_pose_assumed:
            place = f"({robot.sensor_x:g}, {robot.sensor_y:g}, {robot.sensor_height:g}) m"
            pose += f", which is only assumed: {place}, facing forward; a robot will not drive by it"
        self.notes = {
            "lidar": f"'{frame}' is taken to be at {pose}"
            if placement.lidar_frame is not None
            else f"'{frame}' is placed on '{base}' by the bag",
            "motion": f"from {self.odometry_topic}"
            if self.odometry_topic
            else "no odometry; taken to be at rest",
            "goal": f"({goal[0]:g}, {goal[1]:g}) from the first pose"
            if goal
            else f"{GOAL_DISTANCE:g} m along the recorded track"
            if self._track
            else f"up to {GOAL_DISTANCE:g} m into the open space ahead",
        }

    def __len__(self) -> int:
        return self._bag.counts[self.scan_topic]

    def __iter__(self) -> Iterator[Moment]:
        sensing, odometry, start = self._sensing, self.odometry_topic, None
        transforms = [topic for topic in self._bag.topics_of(TRANSFORMS) if not topic.endswith("tf_static")]
        if odometry:
            _, recorded, message = next(self._bag.messages(odometry))
            sensing.take_odometry(message, recorded)
        for topic, recorded, message in self._bag.messages(self.scan_topic, odometry, *transforms):
            if topic == odometry:
                sensing.take_odometry(message, recorded)
            elif topic != self.scan_topic:
                self._frames.add(message)
            else:
                sensing.take_scan(message, recorded)
                now = recorded if sensing.placement.arrival_time else stamp_of(message)
                fault = sensing.odometry_fault or sensing.scan_fault or self._odometry_gap(now)
                goal, pose, twist = self._goal, None, STOP
                if sensing.odometer.fixes:
                    pose, twist = sensing.odometer.pose_at(now), sensing.odometer.fix_before(now).twist
                    start = start or pose
                    if aim := self._aim(start, now):
                        x, y, _, _ = (seen_from(pose) @ (*aim, 0, 1)).tolist()
                        goal = x, y
                yield Moment(None if fault else sensing.scan, goal, twist, now, pose, fault)

    def _odometry_gap(self, now: float) -> str:
        odometer = self._sensing.odometer
        if odometer.fixes and abs(odometer.fix_before(now).stamp - now) > _FARTHEST_ODOMETRY:
            return "no odometry has a stamp near the scan's; if their clocks differ, give --arrival-time."
        return ""

    def _aim(self, start: Triple, now: float) -> tuple[float, float] | None:
        """The goal in the odometry frame."""
        if self._goal:
            return tuple(placed(self._goal, *start))
        if not self._track:
            return None
        here = self._track[max(bisect.bisect(self._track, now, key=attrgetter("time")) - 1, 0)]
        ahead = bisect.bisect(self._track, here.travelled + GOAL_DISTANCE, key=attrgetter("travelled"))
        return self._track[ahead - 1].point

    def _first_transforms(self) -> FrameTree:
        frames = FrameTree()
        for topic in self._bag.topics_of(TRANSFORMS):
            end = math.inf
            for _, recorded, message in self._bag.messages(topic):
                if recorded > end:
                    break
                frames.add(message)
                end = end if topic.endswith("tf_static") else min(end, recorded + _SETTLING)
        return frames

    def _read_track(self, sensing: Sensing) -> list[_Place]:
        """Where the robot went; nothing if it barely moved."""
        track: list[_Place] = []
        for _, recorded, message in self._bag.messages(self.odometry_topic):
            sensing.take_odometry(message, recorded)
            if sensing.odometry_fault:
                continue
            stamp, _, (x, y, _), _ = sensing.odometer.fixes[-1]
            if not track:
                track.append(_Place(stamp, 0.0, (x, y)))
            elif (step := math.dist(track[-1].point, (x, y))) >= _TRACK_SPACING:
                track.append(_Place(stamp, track[-1].travelled + step, (x, y)))
        if self.odometry_topic and not track:
            raise CrossnavError(sensing.odometry_fault)
        return track if track and track[-1].travelled > _SHORTEST_TRACK else []
