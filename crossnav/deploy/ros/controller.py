"""What the node decides, with no ROS in it: messages in, and a twist with its reason out."""

import math
from typing import NamedTuple

import numpy as np

from crossnav.deploy.navigator import Navigator
from crossnav.deploy.ros.frames import Frames, angles_of, is_world_frame, seen_from
from crossnav.deploy.ros.messages import STOP, Triple
from crossnav.deploy.ros.route import Route
from crossnav.deploy.ros.sensing import Placement, Sensing
from crossnav.errors import CrossnavError

SILENCE = 0.25
"""Seconds without a scan, or without odometry, after which the robot stops."""
GIVING_UP = 10.0
"""A drive that a fault interrupts for this many seconds does not resume by itself."""
_RELOCATING_PERIOD = 0.2
_CLOCK_JUMP = 0.05


class Decision(NamedTuple):
    """A twist, a Navigator's status or "idle", and a sentence on any fault or blockage."""

    twist: Triple
    status: str
    reason: str = ""

    @property
    def is_fault(self) -> bool:
        return self.status in ("stale", "invalid")

    def text(self, complaints: str = "") -> str:
        reasons = " ".join(filter(None, (complaints, self.reason)))
        return f"{self.status}: {reasons}" if reasons else self.status


class Controller:
    """Holds one goal or path, in the odometry frame, until the robot arrives or an empty path cancels it.

    Attributes:
        speed_limit: In m/s, from the next decision on.
        faulty: What the last decision found at fault: "sensors", the route's "frame", its "path", or "".
    """

    def __init__(
        self,
        navigator: Navigator,
        placement: Placement,
        frames: Frames,
        silence: float = SILENCE,
        topics: tuple[str, ...] = ("scan",),
    ) -> None:
        self.navigator, self.silence = navigator, silence
        self.sensing = Sensing(navigator.descriptor, placement, frames, True, topics)
        self._decided, self.speed_limit, self.faulty = -math.inf, math.inf, ""
        self.rest("idle")

    @property
    def has_goal(self) -> bool:
        return len(self.route.points) > 0

    def follow(self, route: Route) -> None:
        """The Navigator keeps the last route until the next decision, so that its progress carries over."""
        self._resting, self.route = Decision(STOP, "idle"), route
        self._to_odometry: np.ndarray | None = None
        self._located, self._drove = -math.inf, math.inf
        if not self.has_goal:
            self.navigator.follow(None)

    def rest(self, status: str, reason: str = "") -> None:
        """Drop the goal, and say this until the next."""
        self.follow(Route())
        self._resting = Decision(STOP, status, reason)

    def pose_on_route(self) -> Triple:
        """The body's (x, y, yaw) at the last decision, in the frame of a route that has been placed."""
        assert self._to_odometry is not None
        body = np.linalg.inv(seen_from(self.sensing.odometer.pose_at(self._decided)) @ self._to_odometry)
        return body.item(0, 3), body.item(1, 3), angles_of(body)[2]

    def decide(self, now: float) -> Decision:
        if now < self._decided - _CLOCK_JUMP:
            self.rest("idle", "the clock went back; send the goal again." if self.has_goal else "")
        self._decided, self.faulty = now, ""
        decision = self._odometry_fault(now) or self._navigate(now)
        self.faulty = self.faulty or "sensors" * decision.is_fault
        if decision.status == "arrived" and self.has_goal:
            self.rest("arrived")
        elif not decision.is_fault:
            self._drove = now
        elif self.has_goal and now - self._drove > GIVING_UP:
            self.rest("idle", f"the goal was dropped after a fault of {GIVING_UP:g} s; send it again.")
        if self.has_goal:
            return decision
        return self._resting._replace(reason=decision.reason if decision.is_fault else self._resting.reason)

    def _odometry_fault(self, now: float) -> Decision | None:
        sensing = self.sensing
        if sensing.odometry_fault:
            return Decision(STOP, "invalid", sensing.odometry_fault)
        fixes = sensing.odometer.fixes
        if not fixes or now - sensing.odometry_arrival > self.silence + 1e-6:
            return Decision(STOP, "stale", "no new odometry arrives; check the topic odom.")
        is_frozen = now - sensing.odometry_advance > self.silence + 1e-6
        if is_frozen or abs(now - fixes[-1].stamp) > 2 * self.silence:
            return Decision(STOP, "stale", _off_clock("odometry", now - fixes[-1].stamp))
        return None

    def _navigate(self, now: float) -> Decision:
        """Step the Navigator, even with no goal, so that it remembers what leaves the lidar's view."""
        sensing, fault = self.sensing, self.sensing.scan_fault
        pose, twist = sensing.odometer.pose_at(now), sensing.odometer.fixes[-1].twist
        goal: tuple[float, ...] = (0.0, 0.0)
        if self.has_goal and not fault:
            try:
                goal = self._locate(seen_from(pose), now)
            except CrossnavError as error:
                fault = str(error)
        if fault and self._to_odometry is None:
            self.navigator.follow(None)
        if (limit := self.speed_limit if self.speed_limit < math.inf else None) != self.navigator.speed_limit:
            self.navigator.speed_limit = limit
        command = self.navigator.step([feed.scan for feed in sensing.feeds], goal, twist, now, pose)
        if fault:
            return Decision(STOP, "invalid", fault)
        if command.status == "stale":
            return Decision(STOP, "stale", self._stale_scan(now))
        if command.status == "invalid" and len(sensing.feeds) > 1 and (dead := self.navigator.dead_lidars):
            return Decision(STOP, "invalid", f"on the topic {sensing.feeds[dead[0]].topic}, {command.reason}")
        return Decision(command.twist, command.status, command.reason)

    def _stale_scan(self, now: float) -> str:
        feeds = self.sensing.feeds
        if (quietest := min(feeds, key=lambda feed: feed.arrival)).arrival <= now - self.silence:
            return f"no new scan arrives; check the topic {quietest.topic}."
        ages = {feed.topic: now - feed.scan.stamp for feed in feeds if feed.scan}
        topic = max(ages, key=lambda topic: abs(ages[topic]))
        return _off_clock("scan" if len(feeds) == 1 else f"topic {topic}", ages[topic])

    def _locate(self, to_body: np.ndarray, now: float) -> tuple[float, ...]:
        """The goal in the body's frame. One on a map follows localization; any other is pinned once."""
        points, frame, heading = self.route
        if self._to_odometry is None or (is_world_frame(frame) and now - self._located > _RELOCATING_PERIOD):
            self.faulty = "frame" if frame else "path"
            matrix = self._frame_in_odometry(now)
            if self._to_odometry is None or np.abs(matrix - self._to_odometry).max() > 0.005:
                self.faulty, placing = "path", to_body @ matrix
                if not (np.isfinite(points).all() and (heading is None or np.isfinite(heading).all())):
                    raise CrossnavError("the goal is not finite; send another.")
                self.navigator.follow(
                    points @ placing[:2, :3].T + placing[:2, 3] if len(points) > 1 else None
                )
                self._to_odometry = matrix
            self._located, self.faulty = now, ""
        placing = (to_body @ self._to_odometry)[:2]
        x, y = (placing[:, :3] @ points[-1] + placing[:, 3]).tolist()
        if heading is None:
            return x, y
        cos, sin = (placing[:, :3] @ heading).tolist()
        return x, y, math.atan2(sin, cos)

    def _frame_in_odometry(self, now: float) -> np.ndarray:
        sensing = self.sensing
        if not self.route.frame:
            raise CrossnavError(
                f"the goal names no frame; set its frame_id, such as '{sensing.odometry_frame}'."
            )
        if self.route.frame == sensing.base_frame:
            return np.linalg.inv(seen_from(sensing.odometer.pose_at(now)))
        remedy = f"publish one, or send the goal in '{sensing.odometry_frame}'"
        return sensing.transform(sensing.odometry_frame, self.route.frame, "the goal", remedy)


def _off_clock(what: str, age: float) -> str:
    return (
        f"the {what}'s stamps are {'behind' if age > 0 else 'ahead of'} the node's clock; "
        "synchronize the clocks, set use_sim_time, or give --arrival-time."
    )
