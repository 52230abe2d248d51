"""The ROS 2 node: topics in, a `Controller`, and commands out."""

import gc
import math
import sys
import time
from collections.abc import Callable
from typing import Any

from crossnav.deploy.ros.controller import Controller, Decision
from crossnav.deploy.ros.frames import Frames, listen_for_frames
from crossnav.deploy.ros.graph import Endpoint, joined, message_class, ros_module, sensor_qos
from crossnav.deploy.ros.messages import LASER_SCAN, ODOMETRY, PATH, POINT_CLOUD, POSE, STOP, STRING, Message
from crossnav.deploy.ros.outputs import STOP_MOVE_PERIOD, Go2Output, OutputName, TwistOutput
from crossnav.deploy.ros.settings import require_effect

_MATCHING_PERIOD = 0.25
_STATUS_PERIOD = 1.0
_STOPPING_TIME = 0.5
"""How long stops are repeated once there is no goal, before the node falls quiet."""
_CLOCK_PATIENCE = 0.25
"""A simulated clock that stands still for this long, in real seconds, is a silence like any other."""


class Driver:
    """Ticks a controller on the node's clock. It publishes commands only while it has a goal, and to stop."""

    def __init__(self, node: Any, controller: Controller, output: OutputName, rate: float) -> None:
        self._node, self._controller = node, controller
        self._output = Go2Output(node) if output == "go2" else TwistOutput(node, output)
        self._inlets = [
            Endpoint(node, topic, types, qos, self._stamping(take))
            for topic, types, qos, take in (
                ("scan", (LASER_SCAN, POINT_CLOUD), sensor_qos(1), controller.sensing.take_scan),
                ("odom", (ODOMETRY,), sensor_qos(1), controller.sensing.take_odometry),
                ("goal_pose", (POSE,), 1, controller.take_goal),
                ("plan", (PATH,), 1, controller.take_goal),
            )
        ]
        qos = ros_module("rclpy.qos")
        latched = qos.QoSProfile(depth=10, durability=qos.DurabilityPolicy.TRANSIENT_LOCAL)
        self._status = node.create_publisher(message_class(STRING), "~/status", latched)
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
            complaints = [endpoint.match_peers() for endpoint in (self._output, *self._inlets)]
            self._complaints = " ".join(filter(None, complaints))
        if now - self._ticked > self._patience and self._node.get_parameter("use_sim_time").value:
            self._act(Decision(STOP, "stale", "use_sim_time is set and /clock stands still."))

    def stop_for_good(self) -> None:
        """Repeat a stop for subscribers that may miss one, and wait until the others have it."""
        if self._output.handle is not None:
            for pause in (0.01, STOP_MOVE_PERIOD, STOP_MOVE_PERIOD):
                self._output.send(STOP, self._controller.sensing.base_frame)
                time.sleep(pause)
            self._output.handle.wait_for_all_acked(ros_module("rclpy.duration").Duration(seconds=1))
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
        # With no goal, every decision is a stop.
        self._stops_left = self._stops if self._controller.has_goal else self._stops_left - 1
        if self._stops_left >= 0:
            self._output.send(decision.twist, self._controller.sensing.base_frame)
        reasons = " ".join(filter(None, (self._complaints, decision.reason)))
        text = f"{decision.status}: {reasons}" if reasons else decision.status
        if text != self._said or now - self._reported >= _STATUS_PERIOD:
            self._said, self._reported = text, now
            self._status.publish(self._status.msg_type(data=text))
        if text != self._logged and decision.status != "braking":
            self._logged = text
            # rclpy allows one severity per line of code.
            if reasons:
                self._node.get_logger().warning(text)
            else:
                self._node.get_logger().info(text)


def drive(
    make_controller: Callable[[Frames], Controller], output: OutputName = "auto", rate: float = 100
) -> None:
    """Run the node until a signal or an error, and command a stop either way."""
    with joined("crossnav") as (node, executor, ended):
        require_effect(node, sys.argv)
        driver = Driver(node, make_controller(listen_for_frames(node)), output, rate)
        gc.freeze()  # A full collection of all that is loaded would skip several ticks.
        try:
            while not ended.is_set():
                driver.attend()
                executor.spin_once(timeout_sec=0.05)
        finally:
            driver.stop_for_good()
