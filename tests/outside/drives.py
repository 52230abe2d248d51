"""The loop that closes a Navigator on the simulated base and lidar."""

import math
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

import crossnav
from tests.outside.base import TICK, Base
from tests.outside.driver import Driver
from tests.outside.lidars import Lidar
from tests.outside.rays import LEVEL

_MOUNT = ("sensor_x", "sensor_y", "sensor_height", "sensor_roll", "sensor_pitch", "sensor_yaw")
_RUN_OUT = 3.0
"""Seconds that a body has to come to rest in after it arrives. A contact then still counts."""


@dataclass(frozen=True)
class Drive:
    """All that happens to a robot, but for its policy.

    Attributes:
        body: A Descriptor. Its lidar's fields are replaced by what `lidar` declares.
        odometry: The world's pose in the odometry's frame, or None to give the Navigator no pose.
        epoch: What the clock reads at the start.
        darkening: For each solid, whether it darkens, if the lidar has that fault.
        no_way: Why the lidar leaves no way to the goal, if so.
        skid: For a base on wheels that slip: its grip in m/s^2, and how many times its command it turns.
        tolerance: The drive ends this near the goal, as in BARN. Default: when the Navigator says so.
    """

    body: Any
    lidar: Lidar
    solids: np.ndarray = field(repr=False)
    goal: tuple
    start: tuple = (0.0, 0.0, 0.0)
    seconds: float = 30.0
    hz: int = 20
    delay: float = 0.0
    odometry: tuple | None = (0.0, 0.0, 0.0)
    epoch: float = 0.0
    floor: tuple = LEVEL
    darkening: np.ndarray | None = field(default=None, repr=False)
    seed: int = 0
    labels: tuple = ()
    no_way: str = ""
    walkers: Any = field(default=None, repr=False)
    tolerance: float | None = None
    skid: tuple | None = None

    @property
    def descriptor(self):
        """What the Navigator is told. A message's `sensor_pose` is then its only word of the mount."""
        lidar = self.lidar
        # A cloud's blind directions come from the descriptor's lidar.
        is_blind = lidar.kind != "scan" and lidar.fov < math.tau
        is_told = lidar.told_by != "sensor_pose" or is_blind
        mount = dict(zip(_MOUNT, lidar.mount, strict=True)) if is_told else {}
        return replace(self.body, max_range=lidar.reach, fov=lidar.fov, **mount)


class Step(NamedTuple):
    time: float
    pose: list
    twist: list
    command: Any


class Outcome(NamedTuple):
    """Its `end` is "arrived", "contact", "timeout", or for a walker "drove into" or "was struck"."""

    end: str
    time: float
    clearance: float
    distance: float
    steps: list
    navigator: Any


def run(drive, policy=None, robot=None, speed_limit=None, **options):
    """Drive until arrival, contact or the time limit.

    Args:
        policy: None for the Navigator's default. One with `watch(now, pose)` is shown the truth at each
            step, and answers with the goal to give.
        robot: What the Navigator is made from, in place of the drive's descriptor.
    """
    chosen = {} if policy is None else {"policy": policy}
    navigator = crossnav.Navigator(robot or drive.descriptor, **chosen, **options)
    if speed_limit is not None:
        navigator.speed_limit = speed_limit
    base = Base(drive.body, drive.solids, drive.start, drive.delay, drive.seconds + _RUN_OUT, drive.skid)
    driver, watch = Driver(drive, np.random.default_rng(drive.seed)), getattr(policy, "watch", None)
    ticks, steps, goal = round(1 / drive.hz / TICK), [], drive.goal
    end, time, deadline, least = "timeout", drive.seconds, drive.seconds, math.inf
    while (now := len(steps) * ticks * TICK) < deadline:
        pose, twist = base.pose.tolist(), base.twist.tolist()
        goal = watch(now, pose) if watch else goal
        believed, reported = base.odometry()
        odometry = drive.odometry and _composed(drive.odometry, believed)
        if drive.walkers:
            drive.walkers.admit(now, 1 / drive.hz, pose[:2])
        scan = driver.latest(now, base.track)
        command = navigator.step(scan, seen_from(pose, goal), reported, now + drive.epoch, pose=odometry)
        steps.append(Step(now, pose, twist, command))
        if command.status == "arrived" and end != "arrived" and math.dist(pose[:2], goal) < 0.301:
            end, time, deadline = "arrived", now, now + _RUN_OUT
        if drive.tolerance and math.dist(pose[:2], goal) < drive.tolerance:
            end, time = "arrived", now
        if end == "arrived" and (drive.walkers or max(map(abs, twist)) < 0.005):
            break
        if base.advance(command.twist, ticks):
            end, time = "contact", base.state["tick"] * TICK
            break
        if drive.walkers:
            tick = int(base.state["tick"])
            meeting, clearance = drive.walkers.meet(base.track, base.state["shape"], tick - ticks, tick)
            least = min(least, clearance)
            if meeting:
                end, time = meeting, tick * TICK
                break
    return Outcome(
        end,
        float(time),
        float(min(least, base.state["least"])),
        float(base.state["distance"]),
        steps,
        navigator,
    )


def seen_from(pose, point):
    x, y, cos, sin = point[0] - pose[0], point[1] - pose[1], math.cos(pose[2]), math.sin(pose[2])
    return x * cos + y * sin, y * cos - x * sin


def _composed(frame, pose):
    cos, sin = math.cos(frame[2]), math.sin(frame[2])
    x, y = frame[0] + pose[0] * cos - pose[1] * sin, frame[1] + pose[0] * sin + pose[1] * cos
    return x, y, math.remainder(frame[2] + pose[2], math.tau)
