"""The status topic and the log, with the diagnostics and markers where ROS has their messages."""

import math
import time
from typing import Any

from crossnav.deploy.ros.controller import Controller, Decision
from crossnav.deploy.ros.displays.diagnostics import Diagnostics
from crossnav.deploy.ros.displays.markers import Markers
from crossnav.deploy.ros.graph import is_installed, message_class, ros_module
from crossnav.deploy.ros.messages import STRING

_STATUS_PERIOD = 1.0


class Displays:
    """All that the node says of itself."""

    def __init__(self, node: Any, controller: Controller, rate: float) -> None:
        qos, self._log = ros_module("rclpy.qos"), node.get_logger()
        latched = qos.QoSProfile(depth=10, durability=qos.DurabilityPolicy.TRANSIENT_LOCAL)
        self._status = node.create_publisher(message_class(STRING), "~/status", latched)
        self._said, self._logged, self._reported = "", "", -math.inf
        self._diagnostics = Diagnostics(node, controller, rate) if self._has("diagnostic_msgs") else None
        self._markers = Markers(node, controller) if self._has("visualization_msgs") else None

    def say(self, text: str) -> None:
        self._said, self._reported = text, time.monotonic()
        self._status.publish(self._status.msg_type(data=text))

    def show(self, decision: Decision, complaints: str, now: float) -> None:
        text = decision.text(complaints)
        if text != self._said or time.monotonic() - self._reported >= _STATUS_PERIOD:
            self.say(text)
        if text != self._logged and decision.status != "braking":
            self._logged = text
            # rclpy allows one severity per line of code.
            if text != decision.status:
                self._log.warning(text)
            else:
                self._log.info(text)
        if self._diagnostics:
            self._diagnostics.show(decision, complaints, now)
        if self._markers:
            self._markers.show(decision, now)

    def _has(self, package: str) -> bool:
        if not (found := is_installed(f"{package}.msg")):
            self._log.warning(f"{package} is not installed, so none of its messages are published.")
        return found
