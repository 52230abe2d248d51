"""The health of the control loop and of each sensor, on /diagnostics."""

import itertools
import math
import time
from typing import Any

from crossnav.deploy.ros.controller import Controller, Decision
from crossnav.deploy.ros.graph import message_class
from crossnav.deploy.ros.messages import Message

_PERIOD = 1.0
_LEVELS = {"blocked": "WARN", "stale": "ERROR", "invalid": "ERROR"}
_SLOW = 0.8
"""A loop that keeps under this share of its rate is worth a warning."""


class Diagnostics:
    """Publishes once a second of real time, so that it also does while a simulated clock stands still."""

    def __init__(self, node: Any, controller: Controller, rate: float) -> None:
        self._status = message_class("diagnostic_msgs/msg/DiagnosticStatus")
        self._pair = message_class("diagnostic_msgs/msg/KeyValue")
        self._publisher = node.create_publisher(
            message_class("diagnostic_msgs/msg/DiagnosticArray"), "/diagnostics", 1
        )
        self._node, self._controller, self._rate = node, controller, rate
        self._published, self._cycles = time.monotonic(), list[float]()

    def show(self, decision: Decision, complaints: str, now: float) -> None:
        self._cycles.append(now)
        if time.monotonic() - self._published < _PERIOD:
            return
        sensing = self._controller.sensing
        statuses = [self._loop(decision, complaints)]
        for index, feed in enumerate(sensing.feeds):
            fault = feed.fault or "no valid reading" * (index in self._controller.navigator.dead_lidars)
            statuses.append(self._sensor(feed.topic, fault, now - feed.arrival))
        statuses.append(self._sensor("odom", sensing.odometry_fault, now - sensing.odometry_advance))
        array = self._publisher.msg_type(status=statuses)
        array.header.stamp = self._node.get_clock().now().to_msg()
        self._publisher.publish(array)
        self._published, self._cycles = time.monotonic(), [now]

    def _loop(self, decision: Decision, complaints: str) -> Message:
        controller, cycles = self._controller, self._cycles
        gaps = [later - earlier for earlier, later in itertools.pairwise(cycles)]
        rate = len(gaps) / sum(gaps) if sum(gaps) > 0 else 0.0
        if 0 < rate < _SLOW * self._rate:
            complaints = f"{complaints} the loop is slower than --rate; lower that, or free a core.".lstrip()
        # A node with no goal is idle whatever its sensors do.
        level = "ERROR" if controller.faulty else _LEVELS.get(decision.status, "WARN" if complaints else "OK")
        figures = {
            "rate (Hz)": rate,
            "longest cycle (s)": max(gaps, default=0),
            "remaining (m)": controller.navigator.remaining if controller.has_goal else 0,
            "speed limit (m/s)": controller.speed_limit,
        }
        return self._new("controller", level, decision.text(complaints), figures)

    def _sensor(self, topic: str, fault: str, age: float) -> Message:
        level, text = ("ERROR", fault) if fault else ("OK", "current")
        if age > self._controller.silence:
            level, text = "STALE", "nothing has come" if math.isinf(age) else "nothing new comes"
        return self._new(self._node.resolve_topic_name(topic), level, text, {"silence (s)": age})

    def _new(self, part: str, level: str, text: str, figures: dict[str, float]) -> Message:
        return self._status(
            level=getattr(self._status, level),
            name=f"{self._node.get_name()}: {part}",
            hardware_id=self._node.get_fully_qualified_name(),
            message=text,
            values=[self._pair(key=key, value=f"{value:.4g}") for key, value in figures.items()],
        )
