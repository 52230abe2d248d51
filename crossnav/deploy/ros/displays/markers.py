"""RViz markers for the envelope, the local goal and the tracked motion."""

import math
from typing import Any

from crossnav.deploy.ros.controller import Controller, Decision
from crossnav.deploy.ros.graph import message_class
from crossnav.deploy.ros.messages import Message, Triple
from crossnav.envs.drawing import body_outline, velocity_arrows

_PERIOD, _LIFETIME = 0.1, 1
_GREEN, _AMBER, _RED, _BLUE = (0.1, 0.8, 0.2), (1.0, 0.7, 0.0), (0.9, 0.1, 0.1), (0.1, 0.4, 1.0)
_COLOURS = {"driving": _GREEN, "braking": _AMBER, "blocked": _AMBER, "stale": _RED, "invalid": _RED}


class Markers:
    """A MarkerArray in the base frame on `~/markers`, made only while something subscribes."""

    def __init__(self, node: Any, controller: Controller) -> None:
        self._marker = message_class("visualization_msgs/msg/Marker")
        self._point = message_class("geometry_msgs/msg/Point")
        self._publisher = node.create_publisher(
            message_class("visualization_msgs/msg/MarkerArray"), "~/markers", 1
        )
        self._controller, self._shown = controller, -math.inf
        corners = body_outline(controller.navigator.descriptor.to_body())
        self._envelope = self._points([*corners, corners[0]])

    def show(self, decision: Decision, now: float) -> None:
        if 0 <= now - self._shown < _PERIOD:
            return
        self._shown = now
        if not self._publisher.get_subscription_count():
            return
        kinds, seen = self._marker, self._controller.navigator.observation
        (distance, bearing), is_current = seen["goal"], not self._controller.faulty
        goal = [(distance * math.cos(bearing), distance * math.sin(bearing))]
        goal *= is_current and self._controller.has_goal
        lines = velocity_arrows(seen).reshape(-1, 2).tolist() * is_current
        markers = [
            self._new(
                "envelope", kinds.LINE_STRIP, self._envelope, 0.02, _COLOURS.get(decision.status, _BLUE)
            ),
            self._new("local_goal", kinds.SPHERE_LIST, self._points(goal), 0.15, _BLUE),
            self._new("motion", kinds.LINE_LIST, self._points(lines), 0.02, _AMBER),
        ]
        self._publisher.publish(self._publisher.msg_type(markers=markers))

    def _points(self, places: Any) -> list[Message]:
        return [self._point(x=float(x), y=float(y)) for x, y in places]

    def _new(self, name: str, kind: int, points: list[Message], size: float, colour: Triple) -> Message:
        """With no stamp, RViz places it by the latest transform."""
        marker = self._marker(ns=name, type=kind, points=points)
        marker.header.frame_id, marker.lifetime.sec = self._controller.sensing.base_frame, _LIFETIME
        marker.action = marker.ADD if points else marker.DELETE
        marker.scale.x, marker.scale.y, marker.scale.z = size, *[size * (kind == marker.SPHERE_LIST)] * 2
        marker.color.r, marker.color.g, marker.color.b, marker.color.a = *colour, 1.0
        return marker
