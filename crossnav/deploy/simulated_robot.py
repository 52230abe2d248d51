"""The simulator as a ROS 2 robot: `python -m crossnav.deploy.simulated_robot`."""

import json
import math
import sys
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import numpy as np
import tyro

from crossnav.deploy.ros import messages
from crossnav.deploy.ros.graph import joined, message_class, ros_module, sensor_qos, without_ros_arguments
from crossnav.deploy.ros.messages import STOP, Message, Triple, fill_pose
from crossnav.deploy.ros.outputs import GO2_MOVE, GO2_REQUEST, GO2_STOP_MOVE, GO2_TOPIC
from crossnav.deploy.ros.simulated_sensors import Sensors
from crossnav.envs.settings import Settings
from crossnav.envs.simulator import Simulator
from crossnav.errors import CrossnavError, require_number

RATE = 100
HOLD = 1.0
"""Like a Go2, the base follows its last command for this many seconds."""
_ANSWER_PATIENCE = 2.0
_BASES = {
    "twist": (messages.TWIST, "cmd_vel"),
    "twist-stamped": (messages.TWIST_STAMPED, "cmd_vel"),
    "go2": (GO2_REQUEST, GO2_TOPIC),
}


@dataclass(frozen=True)
class Simulation:
    """A simulated robot on ROS 2, in the namespace /sim, so that no real base hears what drives it.

    Attributes:
        robot: A preset or a file, as for `crossnav ros`.
        scene: A scene's name or a map's YAML file. The odometry frame is the map's.
        seed: Picks the start and the goals.
        goals: How many goals to send, one after another; with 0 it waits for yours.
        paths: Send each goal as a Path planned on the map.
        listens: What the base takes.
        cloud: Publish as go2_ros2_sdk does: clouds in the odometry frame, and odometry with no twist.
        scan_rate: Scans a second.
        clock: Publish /clock and keep in step with the commands, for nodes with use_sim_time.
    """

    robot: str = "go2"
    scene: str = "random"
    seed: int = 0
    goals: int = 0
    paths: bool = False
    listens: Literal["twist", "twist-stamped", "go2"] = "twist"
    cloud: bool = False
    scan_rate: float = 10
    clock: bool = False


class SimulatedRobot:
    """A base, a lidar and odometry.

    Attributes:
        scanning, reporting: Whether scans, and odometry, are being published.
        commands: The latest (time, twist) received.
        scanned_at: When the last scan was published.
        status: What the driver last said.
    """

    def __init__(self, node: Any, executor: Any, simulation: Simulation) -> None:
        require_number("scan_rate", simulation.scan_rate, 0.1, RATE)
        self.node, self._executor, self._simulation = node, executor, simulation
        settings = Settings(simulation.robot, simulation.scene, 16, control_hz=RATE, action_mode="twist")
        # Every goal lies in the first episode's world, whatever the scene would draw next.
        first = Simulator(settings).reset(0, simulation.seed)
        settings = replace(settings, descriptor=first.descriptor, scene=first.world)
        self.simulator, self._seed = Simulator(settings), simulation.seed
        self.simulator.reset(0, self._seed)
        self.simulator.step(np.zeros(3))
        self._sensors = Sensors(self.simulator, simulation.cloud)
        self.scanning = self.reporting = True
        self.commands: deque[tuple[float, Triple]] = deque(maxlen=10_000)
        self.status, self.scanned_at, self._steps, self._due = "", -math.inf, 0, time.monotonic()

        def publisher(kind: str, topic: str, qos: Any = 1) -> Any:
            return node.create_publisher(message_class(kind), topic, qos)

        def subscription(kind: str, topic: str, receive: Callable[[Message], None]) -> Any:
            return node.create_subscription(message_class(kind), topic, receive, 10)

        scan_type = messages.POINT_CLOUD if simulation.cloud else messages.LASER_SCAN
        self._scans = publisher(scan_type, "scan", sensor_qos(5))
        self._odometry = publisher(messages.ODOMETRY, "odom")
        self.goals, self.plans = publisher(messages.POSE, "goal_pose"), publisher(messages.PATH, "plan")
        self._clock = publisher("rosgraph_msgs/msg/Clock", "/clock") if simulation.clock else None
        self.base = subscription(*_BASES[simulation.listens], self._take_command)
        subscription(
            messages.STRING, "crossnav/status", lambda message: setattr(self, "status", message.data)
        )

    @property
    def now(self) -> float:
        return 1 + self._steps / RATE if self._clock else time.time()

    @property
    def command(self) -> Triple:
        """The twist in force."""
        return self.commands[-1][1] if self.commands and self.now - self.commands[-1][0] < HOLD else STOP

    @property
    def pose(self) -> Triple:
        return self._sensors.pose

    @property
    def speed(self) -> float:
        return float(np.abs(self.simulator.batch.observed.twists[0]).max())

    def run(self, seconds: float, until: Callable[[], object] = lambda: False) -> bool:
        """Simulate for some time; True as soon as `until` holds."""
        self._due, end = time.monotonic(), self.now + seconds
        while self.now < end:
            if until():
                return True
            self._step()
        return False

    def pause(self, seconds: float, until: Callable[[], object] = lambda: False) -> None:
        """Only listen, for some real time or until `until` holds."""
        deadline = time.monotonic() + seconds
        while not until() and (left := deadline - time.monotonic()) > 0:
            self._executor.spin_once(timeout_sec=min(left, 0.05))

    def wait_for_driver(self, seconds: float = 120) -> bool:
        """True once a driver hears everything and has no complaint."""
        counts = self.goals.get_subscription_count, self.plans.get_subscription_count
        return self.run(seconds, lambda: self.status in ("idle", "arrived") and all(n() for n in counts))

    def send_goal(self) -> None:
        """Begin a new episode from where the robot stands, and publish its goal or route."""
        self._seed += 1
        episode, as_path = self.simulator.reset(0, self._seed, {"start": self.pose}), self._simulation.paths
        self.publish_route(episode.route if as_path else [episode.goal], as_path)

    def publish_route(self, points: Any, as_path: bool = False, frame: str = "odom") -> None:
        path = self.plans.msg_type(poses=[self.goals.msg_type() for _ in points])
        path.header.frame_id, path.header.stamp = frame, self._stamp()
        for stamped, (x, y) in zip(path.poses, points, strict=True):
            stamped.header = path.header
            fill_pose(stamped.pose, x, y)
        self.plans.publish(path) if as_path else self.goals.publish(path.poses[-1])

    def drive_to_goal(self, interrupted: Callable[[], bool] = lambda: False) -> str:
        """Send a goal, and return "reached", "collided" or "timed out" once the robot is at rest."""
        self.send_goal()
        reports = self.simulator.batch.reports
        self.run(self.simulator.episodes[0].time_limit, lambda: reports["terminated"][0] or interrupted())
        reached = reports["is_success"][0]
        self.run(5, lambda: self.status == "arrived" and self.speed < 0.01 or interrupted())
        return "collided" if reports["collided"][0] else "reached" if reached else "timed out"

    def _stamp(self) -> Message:
        return ros_module("rclpy.time").Time(nanoseconds=round(self.now * 1e9)).to_msg()

    def _step(self) -> None:
        body, (vx, vy, yaw_rate) = self.simulator.batch.observed.bodies[0], self.command
        limits = body["max_vx" if vx > 0 else "max_reverse"], body["max_vy"], body["max_yaw_rate"]
        self.simulator.step(np.clip(np.divide((vx, vy, yaw_rate), np.maximum(limits, 1e-9)), -1, 1))
        self._steps += 1
        stamp, scans = self._stamp(), self._simulation.scan_rate / RATE
        if self.reporting:
            self._odometry.publish(self._sensors.odometry(stamp))
        if self.scanning and int(self._steps * scans) > int((self._steps - 1) * scans):
            self._scans.publish(self._sensors.scan(stamp))
            self.scanned_at = self.now
        if self._clock:
            self._clock.publish(self._clock.msg_type(clock=stamp))
        if self._clock and any(self.command):
            # Simulated time waits for the driver, so a busy machine changes nothing.
            last, drivers = self.commands[-1], partial(self.node.count_publishers, self.base.topic_name)
            self.pause(_ANSWER_PATIENCE, lambda: self.commands[-1] is not last or not drivers())
            self._due = time.monotonic()
        else:
            self._due += 1 / RATE
            self._executor.spin_once(timeout_sec=0)
            self.pause(self._due - time.monotonic())

    def _take_command(self, message: Message) -> None:
        if self._simulation.listens != "go2":
            self.commands.append((self.now, messages.twist_of(message)))
        elif message.header.identity.api_id == GO2_STOP_MOVE:
            self.commands.append((self.now, STOP))
        elif message.header.identity.api_id == GO2_MOVE:
            speeds = json.loads(message.parameter)
            if any(twist := (speeds["x"], speeds["y"], speeds["z"])):
                self.commands.append((self.now, twist))


def simulate(simulation: Simulation) -> None:
    with joined("simulated_robot", namespace="sim") as (node, executor, ended):
        robot = SimulatedRobot(node, executor, simulation)
        print("standing at x {:.2f}, y {:.2f}, yaw {:.2f} in odom".format(*robot.pose), flush=True)
        for number in range(1, simulation.goals + 1):
            while not (ended.is_set() or robot.wait_for_driver(0.1)):
                pass
            if ended.is_set():
                return
            outcome = robot.drive_to_goal(ended.is_set)
            print(f"goal {number}: {outcome}", flush=True)
            if outcome != "reached":
                sys.exit(1)
        if not simulation.goals:
            robot.run(math.inf, ended.is_set)


if __name__ == "__main__":
    try:
        simulate(tyro.cli(Simulation, args=without_ros_arguments(sys.argv[1:])))
    except CrossnavError as error:
        sys.exit(f"simulated robot: {error}")
