"""What the node decides, with no ROS in it: messages in, and a twist with its reason out."""

import math
from typing import NamedTuple

import numpy as np

from crossnav.deploy.navigator import Navigator
from crossnav.deploy.ros.frames import Frames, is_world_frame, seen_from
from crossnav.deploy.ros.messages import STOP, Message, Triple, frame_of, waypoints_of
from crossnav.deploy.ros.sensing import Placement, Sensing
from crossnav.errors import CrossnavError

SILENCE = 0.25
"""Seconds without a scan, or without odometry, after which the robot stops."""
GIVING_UP = 10.0
"""A drive that a fault interrupts for this many seconds does not resume by itself."""
_RELOCATING_PERIOD = 0.2
_CLOCK_JUMP = 0.05


class Decision(NamedTuple):
    """A twist, a Navigator's status or "idle", and a sentence on any fault."""

    twist: Triple
    status: str
    reason: str = ""


class Controller:
    """Holds one goal or path, in the odometry frame, until the robot arrives or an empty path cancels it."""

    def __init__(
        self, navigator: Navigator, placement: Placement, frames: Frames, silence: float = SILENCE
    ) -> None:
        self.navigator, self._silence = navigator, silence
        self.sensing = Sensing(navigator.descriptor, placement, frames, drives=True)
        self._decided = -math.inf
        self._rest("idle")

    @property
    def has_goal(self) -> bool:
        return len(self._route) > 0

    def take_goal(self, message: Message, now: float) -> None:
        """Take a PoseStamped or a Path."""
        self._rest("idle")
        self._route = waypoints_of(message)
        self._frame = frame_of(message) or "".join(map(frame_of, getattr(message, "poses", [])[:1]))

    def decide(self, now: float) -> Decision:
        if now < self._decided - _CLOCK_JUMP:
            self._rest("idle", "the clock went back; send the goal again." if self.has_goal else "")
        self._decided = now
        decision = self._odometry_fault(now) or self._navigate(now)
        if decision.status == "arrived" and self.has_goal:
            self._rest("arrived")
        elif not decision.reason:
            self._drove = now
        elif self.has_goal and now - self._drove > GIVING_UP:
            self._rest("idle", f"the goal was dropped after a fault of {GIVING_UP:g} s; send it again.")
        if self.has_goal:
            return decision
        return self._resting._replace(reason=decision.reason or self._resting.reason)

    def _rest(self, status: str, reason: str = "") -> None:
        """Drop the goal, and say this until the next."""
        self._resting, self._route, self._frame = Decision(STOP, status, reason), np.empty((0, 3)), ""
        self._to_odometry: np.ndarray | None = None
        self._goal, self._located, self._drove = np.zeros(4), -math.inf, math.inf
        self.navigator.follow(None)

    def _odometry_fault(self, now: float) -> Decision | None:
        sensing = self.sensing
        if sensing.odometry_fault:
            return Decision(STOP, "invalid", sensing.odometry_fault)
        fixes = sensing.odometer.fixes
        if not fixes or now - sensing.odometry_arrival > self._silence + 1e-6:
            return Decision(STOP, "stale", "no new odometry arrives; check the topic odom.")
        is_frozen = now - sensing.odometry_advance > self._silence + 1e-6
        if is_frozen or abs(now - fixes[-1].stamp) > 2 * self._silence:
            return Decision(STOP, "stale", _off_clock("odometry", now - fixes[-1].stamp))
        return None

    def _navigate(self, now: float) -> Decision:
        """Step the Navigator, even with no goal, so that it remembers what leaves the lidar's view."""
        sensing, goal, fault = self.sensing, (0.0, 0.0), self.sensing.scan_fault
        pose, twist = sensing.odometer.pose_at(now), sensing.odometer.fixes[-1].twist
        if self.has_goal and not fault:
            try:
                goal = self._locate(seen_from(pose), now)
            except CrossnavError as error:
                fault = str(error)
        command = self.navigator.step(sensing.scan, goal, twist, now, pose)
        if fault:
            return Decision(STOP, "invalid", fault)
        if command.status == "stale":
            is_arriving = sensing.scan is not None and now - sensing.scan_arrival < self._silence
            age = now - sensing.scan.stamp if sensing.scan else 0.0
            silent = "no new scan arrives; check the topic scan."
            return Decision(STOP, "stale", _off_clock("scan", age) if is_arriving else silent)
        return Decision(command.twist, command.status, command.reason)

    def _locate(self, to_body: np.ndarray, now: float) -> tuple[float, float]:
        """The goal in the body's frame. One on a map follows localization; any other is pinned once."""
        if self._to_odometry is None or (
            is_world_frame(self._frame) and now - self._located > _RELOCATING_PERIOD
        ):
            matrix = self._frame_in_odometry(now)
            if self._to_odometry is None or np.abs(matrix - self._to_odometry).max() > 0.005:
                if not np.isfinite(self._route).all():
                    raise CrossnavError("the goal is not finite; send another.")
                points = np.c_[self._route, np.ones(len(self._route))] @ matrix.T
                self.navigator.follow(points @ to_body.T if len(points) > 1 else None)
                self._to_odometry, self._goal = matrix, points[-1]
            self._located = now
        x, y, _, _ = (to_body @ self._goal).tolist()
        return x, y

    def _frame_in_odometry(self, now: float) -> np.ndarray:
        sensing = self.sensing
        if not self._frame:
            raise CrossnavError(
                f"the goal names no frame; set its frame_id, such as '{sensing.odometry_frame}'."
            )
        if self._frame == sensing.base_frame:
            return np.linalg.inv(seen_from(sensing.odometer.pose_at(now)))
        remedy = f"publish one, or send the goal in '{sensing.odometry_frame}'"
        return sensing.transform(sensing.odometry_frame, self._frame, "the goal", remedy)


def _off_clock(what: str, age: float) -> str:
    return (
        f"the {what}'s stamps are {'behind' if age > 0 else 'ahead of'} the node's clock; "
        "synchronize the clocks, set use_sim_time, or give --arrival-time."
    )
