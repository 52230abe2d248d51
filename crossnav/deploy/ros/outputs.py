"""Commands in the form that a base listens for."""

import json
import math
import time
from typing import Any, Literal

from crossnav.deploy.ros.graph import message_class, ros_module, subscribed_types
from crossnav.deploy.ros.messages import STOP, TWIST, TWIST_STAMPED, Triple

OutputName = Literal["auto", "twist", "twist-stamped", "go2"]

GO2_TOPIC, GO2_REQUEST = "api/sport/request", "unitree_api/msg/Request"
GO2_MOVE, GO2_STOP_MOVE = 1008, 1003
_FAINT_STOP: Triple = (1e-9, 0.0, 0.0)
"""go2_ros2_sdk discards a twist of all zeros, and its robot walks on for a second."""
_STOP_MOVE_PERIOD = 0.1
_TWIST_TYPES = {"auto": (TWIST, TWIST_STAMPED), "twist": (TWIST,), "twist-stamped": (TWIST_STAMPED,)}


class Output:
    """A publisher, once it is known what to publish."""

    def __init__(self, node: Any) -> None:
        self._node = node
        self._publisher: Any = None

    def match_peers(self) -> str:
        """Match the subscribers, and say what is amiss, if anything."""
        raise NotImplementedError

    def send(self, twist: Triple, frame: str) -> None:
        raise NotImplementedError

    def stop_for_good(self, frame: str) -> None:
        """Repeat a stop for subscribers that may miss one, and wait until the others have it."""
        if self._publisher is None:
            return
        for pause in (0.01, _STOP_MOVE_PERIOD, _STOP_MOVE_PERIOD):
            self.send(STOP, frame)
            time.sleep(pause)
        self._publisher.wait_for_all_acked(ros_module("rclpy.duration").Duration(seconds=1))


class TwistOutput(Output):
    """Twist or TwistStamped on `cmd_vel`. A topic has one type, so "auto" waits for a subscriber."""

    def __init__(self, node: Any, types: tuple[str, ...]) -> None:
        super().__init__(node)
        self._types, self._type, self._stop = types, "", STOP
        if len(types) == 1:
            self._advertise(types[0])

    def match_peers(self) -> str:
        node, heard = self._node, subscribed_types(self._node, "cmd_vel")
        fitting, topic = heard.intersection(self._types), node.resolve_topic_name("cmd_vel")
        if len(fitting) == 1 and self._type not in fitting:
            self._advertise(*fitting)
        is_go2_sdk = any(name.endswith("/webrtc_req") for name, _ in node.get_topic_names_and_types())
        self._stop = _FAINT_STOP if is_go2_sdk else STOP
        if len(fitting) > 1:
            return f"{topic} has both Twist and TwistStamped subscribers; give --output the base's type."
        if heard and not fitting:
            wrong = ", ".join(sorted(heard))
            return f"{topic} is read as {wrong}, not {' or '.join(self._types)}; remap cmd_vel."
        if not heard:
            remedy = "give --output go2" if subscribed_types(node, GO2_TOPIC) else "remap cmd_vel"
            return f"nothing subscribes to {topic}; start the base or {remedy}."
        return ""

    def send(self, twist: Triple, frame: str) -> None:
        if self._publisher is None:
            return
        message = body = self._publisher.msg_type()
        if self._type == TWIST_STAMPED:
            message.header.stamp, message.header.frame_id = self._node.get_clock().now().to_msg(), frame
            body = message.twist
        body.linear.x, body.linear.y, body.angular.z = map(float, twist if any(twist) else self._stop)
        self._publisher.publish(message)

    def _advertise(self, kind: str) -> None:
        if self._publisher is not None:
            self._node.destroy_publisher(self._publisher)
        self._type, self._publisher = kind, self._node.create_publisher(message_class(kind), "cmd_vel", 1)


class Go2Output(Output):
    """The Move and StopMove requests of unitree_ros2."""

    def __init__(self, node: Any) -> None:
        super().__init__(node)
        self._publisher = node.create_publisher(message_class(GO2_REQUEST), GO2_TOPIC, 10)
        self._stopped_at = -math.inf

    def match_peers(self) -> str:
        if self._publisher.get_subscription_count():
            return ""
        return f"nothing takes {GO2_REQUEST} on {self._publisher.topic_name}; check the link to the Go2."

    def send(self, twist: Triple, frame: str) -> None:
        request, now = self._publisher.msg_type(), time.monotonic()
        if any(twist):
            request.header.identity.api_id, self._stopped_at = GO2_MOVE, -math.inf
            request.parameter = json.dumps(dict(zip("xyz", map(float, twist), strict=True)))
        elif now - self._stopped_at >= _STOP_MOVE_PERIOD:
            request.header.identity.api_id, self._stopped_at = GO2_STOP_MOVE, now
        else:
            return
        request.header.identity.id = time.monotonic_ns()
        self._publisher.publish(request)


def make_output(node: Any, name: OutputName) -> Output:
    return Go2Output(node) if name == "go2" else TwistOutput(node, _TWIST_TYPES[name])
