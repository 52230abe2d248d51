"""The ROS 2 node: topics and goals in, a `Controller`, and commands out."""

import gc
import math
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any

from crossnav.deploy.navigator import Navigator
from crossnav.deploy.ros.controller import Controller, Decision
from crossnav.deploy.ros.displays.status import Displays
from crossnav.deploy.ros.frames import listen_for_frames
from crossnav.deploy.ros.graph import Endpoint, interruptible, is_installed, joined, ros_module, sensor_qos
from crossnav.deploy.ros.messages import LASER_SCAN, ODOMETRY, PATH, POINT_CLOUD, POSE, STOP, Message
from crossnav.deploy.ros.nav2.server import SPEED_LIMIT, FollowPathServer
from crossnav.deploy.ros.options import Options
from crossnav.deploy.ros.outputs import STOP_MOVE_PERIOD, Go2Output, TwistOutput
from crossnav.deploy.ros.path_thread import PathThread, consume
from crossnav.deploy.ros.route import Route
from crossnav.deploy.ros.settings import Settings
from crossnav.errors import CrossnavError

_MATCHING_PERIOD = 0.25
_STOPPING_TIME = 0.5
"""How long stops are repeated once there is no goal, before the node falls quiet."""
_HANDOVER_TIME = 0.03
"""The same after FollowPath, when a recovery may be about to command the same base."""
_CLOCK_PATIENCE = 0.25
"""A simulated clock that stands still for this long, in real seconds, is a silence like any other."""


class Driver:
    """Ticks a controller on the node's clock. It publishes commands only while it has a goal, and to stop."""

    def __init__(
        self,
        node: Any,
        controller: Controller,
        settings: Settings,
        thread: PathThread,
        server: FollowPathServer | None,
    ) -> None:
        self._node, self._controller, self._settings = node, controller, settings
        self._thread, self._server, options, sensing = thread, server, settings.options, controller.sensing
        self._output = Go2Output(node) if options.output == "go2" else TwistOutput(node, options.output)
        self._inlets = [
            Endpoint(node, "odom", (ODOMETRY,), sensor_qos(1), self._stamping(sensing.take_odometry))
        ]
        for index, topic in enumerate(options.scans):
            take = self._stamping(partial(sensing.take_scan, index=index))
            self._inlets.append(Endpoint(node, topic, (LASER_SCAN, POINT_CLOUD), sensor_qos(1), take))
        for topic, kind in () if options.nav2 else (("goal_pose", POSE), ("plan", PATH)):
            self._inlets.append(Endpoint(node, topic, (kind,), 1, self._unpack_goal, host=thread.node))
        if server:
            server.serve(controller)
            self._inlets.append(Endpoint(node, "speed_limit", (SPEED_LIMIT,), 10, self._take_speed_limit))
        self._displays, self._complaints = Displays(node, controller, options.rate), ""
        self._matched, self._asked_limit, self._stops_left = -math.inf, math.inf, 0
        self._ticked, self._patience = time.monotonic(), _CLOCK_PATIENCE + 1 / options.rate
        node.create_timer(1 / options.rate, self._tick)

    def attend(self) -> None:
        """What runs on real time, whatever the node's clock does."""
        self._thread.run_jobs()
        now = time.monotonic()
        if now - self._matched >= _MATCHING_PERIOD:
            self._matched = now
            complaints = [endpoint.match_peers() for endpoint in (self._output, *self._inlets)]
            self._complaints = " ".join(filter(None, complaints))
        if now - self._ticked > self._patience and self._node.get_parameter("use_sim_time").value:
            self._act(Decision(STOP, "stale", "use_sim_time is set and /clock stands still."), self._now())

    def stop_for_good(self) -> None:
        """Repeat a stop for subscribers that may miss one, and wait until the others have it."""
        if self._output.handle is not None:
            for pause in (0.01, STOP_MOVE_PERIOD, STOP_MOVE_PERIOD):
                self._output.send(STOP, self._controller.sensing.base_frame)
                time.sleep(pause)
            self._output.handle.wait_for_all_acked(ros_module("rclpy.duration").Duration(seconds=1))
        self._displays.say("stopped")

    def _now(self) -> float:
        return 1e-9 * self._node.get_clock().now().nanoseconds

    def _stamping(self, take: Callable[[Message, float], None]) -> Callable[[Message], None]:
        return lambda message: take(message, self._now())

    def _unpack_goal(self, message: Message) -> None:
        self._thread.hand_over(self._take_goal, consume(message, self._settings.options.final_heading))

    def _take_goal(self, route: Route) -> None:
        # Nav2's planner publishes every path on `plan`, also one that its tree has since given up.
        if self._server and self._server.is_in_charge():
            text = "goal_pose and plan are ignored while FollowPath is in use; give --nav2 to turn them off."
            self._node.get_logger().warning(text, throttle_duration_sec=60)
        else:
            self._controller.follow(route)

    def _take_speed_limit(self, message: Message) -> None:
        limit = message.speed_limit
        if not limit >= 0:
            self._node.get_logger().warning(
                f"speed_limit carried {limit}, and stays as it was; send 0 or more."
            )
        elif limit == 0 or (message.percentage and limit >= 100):
            self._asked_limit = math.inf
        else:
            unit = self._controller.navigator.descriptor.max_vx / 100 if message.percentage else 1
            self._asked_limit = limit * unit

    def _tick(self) -> None:
        self._ticked, now = time.monotonic(), self._now()
        self._controller.speed_limit = min(self._asked_limit, self._settings.options.speed_limit or math.inf)
        self._act(self._controller.decide(now), now)

    def _act(self, decision: Decision, now: float) -> None:
        options, server, had_goal = self._settings.options, self._server, self._controller.has_goal
        if server:
            decision = server.supervise(decision, options, now)
        # With no goal, every decision is a stop.
        self._stops_left = math.ceil(_STOPPING_TIME * options.rate) if had_goal else self._stops_left - 1
        if self._stops_left >= 0:
            self._output.send(decision.twist, self._controller.sensing.base_frame)
        if server and server.report(decision, now):
            self._stops_left = min(self._stops_left, math.ceil(_HANDOVER_TIME * options.rate))
        self._displays.show(decision, self._complaints, now)


def drive(options: Options) -> None:
    """Run the node until a signal or an error, and command a stop either way."""
    with joined("crossnav") as (node, executor, ended), ExitStack() as exits:
        has_action = is_installed("nav2_msgs.action")
        settings = Settings(node, options, sys.argv, has_action)
        options = settings.options
        if options.robot is None:
            raise CrossnavError("no robot is named; give --robot, or the ROS parameter robot.")
        thread, server = PathThread(node), None
        if has_action or options.nav2:
            server = FollowPathServer(node, thread, options.final_heading)
        exits.enter_context(thread)
        if server:
            exits.callback(server.close)
        with interruptible():
            navigator = Navigator(
                options.robot,
                options.policy,
                delay=options.delay,
                goal_tolerance=options.goal_tolerance,
                heading_tolerance=options.heading_tolerance,
                scan_timeout=options.timeout,
            )
        controller = Controller(navigator, options, listen_for_frames(node), options.timeout, options.scans)
        driver = Driver(node, controller, settings, thread, server)
        exits.callback(driver.stop_for_good)
        gc.freeze()  # A full collection of all that is loaded would skip several ticks.
        while not ended.is_set():
            driver.attend()
            executor.spin_once(timeout_sec=0.05)
