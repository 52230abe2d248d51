"""Commands in the form that a base listens for."""

import json
import math
import time
from typing import Any, Literal

from crossnav.deploy.ros.graph import Endpoint
from crossnav.deploy.ros.messages import STOP, TWIST, TWIST_STAMPED, Triple

OutputName = Literal["auto", "twist", "twist-stamped", "go2"]

GO2_TOPIC, GO2_REQUEST = "api/sport/request", "unitree_api/msg/Request"
GO2_MOVE, GO2_STOP_MOVE = 1008, 1003
_FAINT_STOP: Triple = (1e-9, 0.0, 0.0)
"""go2_ros2_sdk discards a twist of all zeros, and its robot walks on for a second."""
STOP_MOVE_PERIOD = 0.1
_TWIST_TYPES = {"auto": (TWIST, TWIST_STAMPED), "twist": (TWIST,), "twist-stamped": (TWIST_STAMPED,)}


class TwistOutput(Endpoint):
    """Twist or TwistStamped on `cmd_vel`."""

    def __init__(self, node: Any, name: OutputName) -> None:
        super().__init__(node, "cmd_vel", _TWIST_TYPES[name], 1)
        self._stop = STOP

    def match_peers(self) -> str:
        node, complaint = self._node, super().match_peers()
        is_go2_sdk = any(name.endswith("/webrtc_req") for name, _ in node.get_topic_names_and_types())
        self._stop = _FAINT_STOP if is_go2_sdk else STOP
        if not self.peer_types:
            remedy = "give --output go2" if node.count_subscribers(GO2_TOPIC) else "remap cmd_vel"
            return f"nothing subscribes to {self.name}; start the base or {remedy}."
        return complaint

    def send(self, twist: Triple, frame: str) -> None:
        if self.handle is None:
            return
        message = body = self.handle.msg_type()
        if self.type == TWIST_STAMPED:
            message.header.stamp, message.header.frame_id = self._node.get_clock().now().to_msg(), frame
            body = message.twist
        body.linear.x, body.linear.y, body.angular.z = map(float, twist if any(twist) else self._stop)
        self.handle.publish(message)


class Go2Output(Endpoint):
    """The Move and StopMove requests of unitree_ros2."""

    def __init__(self, node: Any) -> None:
        super().__init__(node, GO2_TOPIC, (GO2_REQUEST,), 10)
        self._stopped_at = -math.inf

    def match_peers(self) -> str:
        if self.handle.get_subscription_count():
            return ""
        return f"nothing takes {GO2_REQUEST} on {self.name}; check the link to the Go2."

    def send(self, twist: Triple, frame: str) -> None:
        request, now = self.handle.msg_type(), time.monotonic()
        if any(twist):
            request.header.identity.api_id, self._stopped_at = GO2_MOVE, -math.inf
            request.parameter = json.dumps(dict(zip("xyz", map(float, twist), strict=True)))
        elif now - self._stopped_at >= STOP_MOVE_PERIOD:
            request.header.identity.api_id, self._stopped_at = GO2_STOP_MOVE, now
        else:
            return
        request.header.identity.id = time.monotonic_ns()
        self.handle.publish(request)
