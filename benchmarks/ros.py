"""Goals reached through ROS 2 on a map, how soon it stops once its scans end, and what long paths cost.

    python benchmarks/ros.py ../shared/data/maps/aws_warehouse/map.yaml

The simulated robot and `crossnav ros` run as two processes on the wall clock, in a loopback-only network.
"""

import dataclasses
import json
import os
import resource
import subprocess
import sys
import time
from typing import Any

import numpy as np
import tyro
from isolation import ISOLATED

from crossnav.deploy.ros.graph import joined, message_class, ros_module
from crossnav.deploy.ros.messages import fill_pose
from crossnav.deploy.simulated_robot import SimulatedRobot, Simulation

STOP_LIMIT = 0.3
_INSIDE = "CROSSNAV_ISOLATED"


def measure_goals(robot: SimulatedRobot, count: int) -> dict:
    outcomes, metres, periods = [], 0.0, []
    for _ in range(count):
        robot.commands.clear()
        outcomes.append(robot.drive_to_goal())
        metres += robot.simulator.episodes[0].task.length
        periods += np.diff([moment for moment, _ in robot.commands]).tolist()
        print(f"goal {len(outcomes)}: {outcomes[-1]}, {robot.status}", file=sys.stderr)
        if outcomes[-1] == "collided":
            break
    return {
        "goals": count,
        "reached": outcomes.count("reached"),
        "collided": outcomes.count("collided"),
        "route_metres": round(metres, 1),
        "commands_per_second": round(1 / np.mean(periods), 1),
    }


def measure_stops(robot: SimulatedRobot, count: int) -> list[float]:
    """Seconds from the last scan's publication to the receipt of the stop that ends all motion."""
    delays = []
    while len(delays) < count:
        robot.send_goal()
        robot.run(1)
        if not robot.run(30, lambda: robot.speed > 0.2 and any(robot.command)):
            sys.exit(f"the robot does not set off: {robot.status}")
        robot.scanning = False
        robot.run(1.5)
        last = max(index for index, (_, twist) in enumerate(robot.commands) if any(twist))
        stopped = robot.commands[last + 1][0] if last + 1 < len(robot.commands) else np.inf
        delays.append(round(stopped - robot.scanned_at, 3))
        robot.scanning = True
    return delays


def measure_long_paths(robot: SimulatedRobot, poses: int, count: int = 10) -> dict:
    """The longest control cycle, by the node's diagnostics, in each second: with and without a new path."""
    cycles: list[float] = []

    def note(array: Any) -> None:
        cycles.extend(float(pair.value) for pair in array.status[0].values if pair.key == "longest cycle (s)")

    robot.node.create_subscription(
        message_class("diagnostic_msgs/msg/DiagnosticArray"), "/diagnostics", note, 9
    )
    path = robot.plans.msg_type(poses=[robot.goals.msg_type() for _ in range(poses)])
    path.header.frame_id, (x, y, _) = "odom", robot.pose
    for index, stamped in enumerate(path.poses):  # Laps of a small circle, with 5 cm between poses.
        fill_pose(stamped.pose, x + 0.5 * np.sin(index / 10), y + 0.5 * np.cos(index / 10))
    packed, figures = ros_module("rclpy.serialization").serialize_message(path), {}
    for name in ("quiet", "with_paths"):
        robot.plans.publish(packed)
        robot.run(2)
        cycles.clear()
        for _ in range(count):
            if name == "with_paths":
                robot.plans.publish(packed)
            robot.run(1)
        figures[name] = {"median": round(1e3 * np.median(cycles), 1), "most": round(1e3 * max(cycles), 1)}
    return figures


def main(
    scene: tyro.conf.Positional[str],
    robot: str = "go2",
    policy: str = "student",
    goals: int = 10,
    stops: int = 10,
    paths: bool = True,
    cloud: bool = False,
    poses: tuple[int, ...] = (),
    seed: int = 0,
) -> None:
    """Print the figures as JSON, and fail unless every goal is reached and every stop is in time.

    Args:
        paths: Send each goal as a Path planned on the map; otherwise as a pose, for the node to find its way.
        cloud: Clouds in the odometry frame at 7 Hz and no twist, in place of scans at 10 Hz.
        poses: Also send paths with these many poses, once a second.
    """
    if _INSIDE not in os.environ:
        sys.exit(subprocess.run([*ISOLATED, f"{_INSIDE}=1", sys.executable, *sys.argv]).returncode)
    simulation = Simulation(robot, scene, seed, goals, paths, cloud=cloud, scan_rate=7 if cloud else 10)
    command = [sys.executable, "-m", "crossnav", "ros", "--robot", robot, "--policy", policy]
    command += ["--lidar-frame", "laser", "--ros-args", "-r", "__ns:=/sim", "--log-level", "error"]
    began = time.monotonic()
    with subprocess.Popen(command) as driver, joined("simulated_robot", "sim") as (node, executor, _):
        try:
            simulated = SimulatedRobot(node, executor, simulation)
            while not simulated.wait_for_driver(1):
                if driver.poll() is not None or time.monotonic() - began > 600:
                    sys.exit(f"the node is not ready: {simulated.status}")
            figures = {**measure_goals(simulated, goals), "stop_seconds": measure_stops(simulated, stops)}
            figures["longest_cycle_ms"] = {count: measure_long_paths(simulated, count) for count in poses}
        finally:
            driver.terminate()
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    figures["node_cores"] = round((usage.ru_utime + usage.ru_stime) / (time.monotonic() - began), 3)
    figures["node_megabytes"] = round(usage.ru_maxrss / 1024)
    print(json.dumps({**dataclasses.asdict(simulation), "policy": policy, **figures}))
    sys.exit(figures["reached"] < goals or max(figures["stop_seconds"], default=0) > STOP_LIMIT)


if __name__ == "__main__":
    tyro.cli(main)
