"""The ROS 2 node: topics in, a `Controller`, and commands out."""

import gc
import math
import time
from collections.abc import Callable
from typing import Any

from crossnav.deploy.ros.controller import Controller, Decision
from crossnav.deploy.ros.frames import Frames, listen_for_frames
from crossnav.deploy.ros.graph import joined, message_class, published_types, ros_module, sensor_qos
from crossnav.deploy.ros.messages import LASER_SCAN, ODOMETRY, PATH, POINT_CLOUD, POSE, STOP, Message
from crossnav.deploy.ros.outputs import OutputName, make_output

STATUS_TYPE = "std_msgs/msg/String"
_MATCHING_PERIOD = 0.25
_STATUS_PERIOD = 1.0
_STOPPING_TIME = 0.5
"""How long stops are repeated once there is no goal, before the node falls quiet."""
_CLOCK_PATIENCE = 0.25
"""A simulated clock that stands still for this long, in real seconds, is a silence like any other."""


class Inlet:
    """A subscription to a topic, in whichever of the accepted types is published there."""

    def __init__(
        self, node: Any, topic: str, types: tuple[str, ...], qos: Any, receive: Callable[[Message], None]
    ) -> None:
        self._node, self._topic, self._types, self._qos, self._receive = node, topic, types, qos, receive
        self._classes = {kind: message_class(kind) for kind in types}
        self._type, self._subscription = "", None
        if len(types) == 1:
            self._subscribe(types[0])

    def match_peers(self) -> str:
        """Match the publishers, and say what is amiss, if anything."""
        published = published_types(self._node, self._topic)
        fitting = [kind for kind in self._types if kind in published]
        if fitting and self._type not in fitting:
            self._subscribe(fitting[0])
        if fitting or not published:
            return ""
        name, wrong = self._node.resolve_topic_name(self._topic), ", ".join(sorted(published))
        return f"{name} carries {wrong}, not {' or '.join(self._types)}; remap {self._topic}."

    def _subscribe(self, kind: str) -> None:
        node, self._type = self._node, kind
        if self._subscription is not None:
            node.destroy_subscription(self._subscription)
        self._subscription = node.create_subscription(
            self._classes[kind], self._topic, self._receive, self._qos
        )


class Driver:
    """Ticks a controller on the node's clock. It publishes commands only while it has a goal, and to stop."""

    def __init__(self, node: Any, controller: Controller, output: OutputName, rate: float) -> None:
        self._node, self._controller, self._output = node, controller, make_output(node, output)
        self._inlets = [
            Inlet(node, topic, types, qos, self._stamping(take))
            for topic, types, qos, take in (
                ("scan", (LASER_SCAN, POINT_CLOUD), sensor_qos(1), controller.sensing.take_scan),
                ("odom", (ODOMETRY,), sensor_qos(1), controller.sensing.take_odometry),
                ("goal_pose", (POSE,), 1, controller.take_goal),
                ("plan", (PATH,), 1, controller.take_goal),
            )
        ]
        qos = ros_module("rclpy.qos")
        latched = qos.QoSProfile(depth=10, durability=qos.DurabilityPolicy.TRANSIENT_LOCAL)
        self._status = node.create_publisher(message_class(STATUS_TYPE), "~/status", latched)
        self._complaints = self._said = self._logged = ""
        self._matched = self._reported = -math.inf
        self._stops, self._stops_left = math.ceil(_STOPPING_TIME * rate), 0
        self._ticked, self._patience = time.monotonic(), _CLOCK_PATIENCE + 1 / rate
        node.create_timer(1 / rate, self._tick)

    def attend(self) -> None:
        """What runs on real time, whatever the node's clock does."""
        now = time.monotonic()
        if now - self._matched >= _MATCHING_PERIOD:
            self._matched = now
            complaints = [self._output.match_peers(), *(inlet.match_peers() for inlet in self._inlets)]
            self._complaints = " ".join(filter(None, complaints))
        if now - self._ticked > self._patience and self._node.get_parameter("use_sim_time").value:
            self._act(Decision(STOP, "stale", "use_sim_time is set and /clock stands still."))

    def stop_for_good(self) -> None:
        self._output.stop_for_good(self._controller.sensing.base_frame)
        self._status.publish(self._status.msg_type(data="stopped"))

    def _now(self) -> float:
        return 1e-9 * self._node.get_clock().now().nanoseconds

    def _stamping(self, take: Callable[[Message, float], None]) -> Callable[[Message], None]:
        return lambda message: take(message, self._now())

    def _tick(self) -> None:
        self._ticked = time.monotonic()
        self._act(self._controller.decide(self._now()))

    def _act(self, decision: Decision) -> None:
        now = time.monotonic()
        if self._controller.has_goal:
            self._output.send(decision.twist, self._controller.sensing.base_frame)
            self._stops_left = self._stops
        elif self._stops_left:
            self._output.send(STOP, self._controller.sensing.base_frame)
            self._stops_left -= 1
        reasons = " ".join(filter(None, (self._complaints, decision.reason)))
        text = f"{decision.status}: {reasons}" if reasons else decision.status
        if text != self._said or now - self._reported >= _STATUS_PERIOD:
            self._said, self._reported = text, now
            self._status.publish(self._status.msg_type(data=text))
        if text != self._logged and decision.status != "braking":
            self._logged = text
            self._log(text, is_warning=bool(reasons))

    def _log(self, text: str, is_warning: bool) -> None:
        # rclpy allows one severity per line of code.
        if is_warning:
            self._node.get_logger().warning(text)
        else:
            self._node.get_logger().info(text)


def drive(
    make_controller: Callable[[Frames], Controller], output: OutputName = "auto", rate: float = 100
) -> None:
    """Run the node until a signal or an error, and command a stop either way."""
    with joined("crossnav") as (node, executor, ended):
        driver = Driver(node, make_controller(listen_for_frames(node)), output, rate)
        gc.freeze()  # A full collection of all that is loaded would skip several ticks.
        try:
            while not ended.is_set():
                driver.attend()
                executor.spin_once(timeout_sec=0.05)
        finally:
            driver.stop_for_good()
