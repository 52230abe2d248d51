"""Missions: a path through two rooms and a door, something in its way, and a final pose.

Whether a mission can be finished is known from how it is built, before it is driven.
"""

import math
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import shapely

import crossnav
from tests.outside.base import TICK, Base, accelerations
from tests.outside.bodies import draw_body, log_uniform, pick
from tests.outside.driver import Driver
from tests.outside.drives import Drive, Step, seen_from
from tests.outside.faults import ideal_lidar, stream
from tests.outside.world import as_solids, block, box, cylinder, point_distance, room, turning_radius

BLOCKAGES = ("none", "crate", "wall", "door shut", "door opens", "goal taken", "goal freed")
ENDINGS = ("point", "pose", "facing a wall", "beside a wall", "bay")
_WALL, _END, _SIDE = 6.0, 13.0, 5.5


@dataclass(frozen=True)
class Mission:
    """A drive whose goal may have a yaw.

    Attributes:
        resend: The path is sent again every so many seconds.
        leaves: When the last solid goes away.
        options: The Navigator's.
    """

    drive: Drive
    path: Any = field(default=None, repr=False)
    resend: float = math.inf
    leaves: float = math.inf
    options: dict = field(default_factory=dict)
    expected: str = "arrived"


class Result(NamedTuple):
    """Its `end` is "contact", "missed" if it only claims to have arrived, or else the last status."""

    end: str
    time: float
    distance: float
    clearance: float
    steps: list

    @property
    def track(self):
        return np.array([step.pose[:2] for step in self.steps])


def in_room(robot, solids, goal, path=None, start=(0.0, 0.0, 0.0), seconds=60.0, **options):
    body = crossnav.Descriptor.load(robot)
    drive = Drive(body, ideal_lidar(body), as_solids(solids), tuple(goal), start, seconds)
    return Mission(drive, path, options=options)


def drive_mission(mission, policy=None, each_step=lambda navigator, now: None):
    """Drive until the body rests with the status "arrived", touches something, or the time is up."""
    drive = replace(mission.drive, solids=mission.drive.solids.copy())
    navigator = crossnav.Navigator(drive.descriptor, policy, **mission.options)
    base = Base(drive.body, drive.solids, drive.start, drive.delay, drive.seconds, drive.skid)
    driver, ticks = Driver(drive, np.random.default_rng(drive.seed)), round(1 / drive.hz / TICK)
    steps, due, end = [], 0.0, ""
    while not end and (now := len(steps) * ticks * TICK) < drive.seconds:
        pose, twist = base.pose.tolist(), base.twist.tolist()
        if now >= mission.leaves:
            drive.solids["x"][-1] = 1e3
        if mission.path is not None and now >= due:
            navigator.follow(np.transpose(seen_from(pose, np.transpose(mission.path))))
            due += mission.resend
        each_step(navigator, now)
        goal = (*seen_from(pose, drive.goal), *(yaw - pose[2] for yaw in drive.goal[2:]))
        believed, reported = base.odometry()
        scan = driver.latest(now, base.track)
        command = navigator.step(scan, goal, reported, now, drive.odometry and believed)
        steps.append(Step(now, pose, twist, command))
        if command.status == "arrived":
            due = math.inf
        if command.status == "arrived" and max(map(abs, twist)) < 0.002:
            end = "arrived" if _is_there(mission, pose) else "missed"
        elif base.advance(command.twist, ticks):
            end = "contact"
        elif drive.walkers:
            tick = int(base.state["tick"])
            end = drive.walkers.meet(base.track, base.state["shape"], tick - ticks, tick)[0]
    return Result(
        end or command.status, now, float(base.state["distance"]), float(base.state["least"]), steps
    )


def _is_there(mission, pose):
    goal, options = mission.drive.goal, mission.options
    askew = max((abs(math.remainder(yaw - pose[2], math.tau)) for yaw in goal[2:]), default=0)
    is_near = math.dist(pose[:2], goal[:2]) <= options.get("goal_tolerance", 0.3)
    return is_near and askew <= options.get("heading_tolerance", 0.25)


def jumps(mission, result):
    """The steps at which the command changes faster than the accelerations allow."""
    commands = np.array([(0, 0, 0)] + [step.command.twist for step in result.steps])
    most = accelerations(mission.drive.body) / mission.drive.hz
    return [result.steps[i] for i in np.flatnonzero((abs(np.diff(commands, axis=0)) > 1.001 * most).any(1))]


def dense(corners, step=0.05):
    corners = np.array(corners, float)
    along = np.r_[0, np.cumsum(np.hypot(*np.diff(corners, axis=0).T))]
    places = np.linspace(0, along[-1], int(along[-1] / step) + 1)
    return np.transpose([np.interp(places, along, axis) for axis in corners.T])


_TURN = np.linspace(0, math.pi / 2, 60)
SLALOM = dense(
    [
        (0, 0),
        *np.c_[4 + 2 * np.sin(_TURN), 2 - 2 * np.cos(_TURN)],
        *np.c_[8 - 2 * np.cos(_TURN), 2 + 2 * np.sin(_TURN)],
        (11, 4),
    ]
)
"""A straight, a left and a right bend of 2 m radius, and a straight."""


def strayed(path, result):
    return shapely.distance(shapely.points(result.track), shapely.LineString(path))


def draw_free_path(seed):
    """The slalom in an empty room, for the body and the control loop of a random mission."""
    drive = replace(draw_mission(seed).drive, solids=as_solids(room(-5, -5, 16, 9)), start=(0.0, 0.0, 0.0))
    return Mission(replace(drive, goal=tuple(SLALOM[-1]), labels=drive.labels[-1:], seconds=120), SLALOM)


def _pattern(rng):
    """Corners in the first room."""
    row, angles = rng.uniform(0.4, 1.2), np.linspace(0, rng.uniform(3, 7), 60)
    corners = pick(
        rng,
        [(-2, 0), (0, 0)],
        rng.uniform(-2, 2, (4, 2)),
        [(-2, 0), (2, 0), (-1, 0)],
        [(-2, -row), (1.5, -row), (1.5, 0), (-2, 0), (-2, row), (1.5, row)],
        [(-2, -1), (2, -1), (2, 1.5), (0, 1.5), (0, -2)],
        rng.uniform(1, 2) * np.c_[np.cos(angles), np.sin(angles)],
    )
    turn = rng.uniform(0, math.tau)
    return np.transpose(seen_from((0, 0, turn), np.transpose(corners))) - (1, 0)


def _ending(rng, body, kind):
    """The goal, the corners that lead to it, and the dock's solids."""
    gap, y = body.margin + rng.uniform(0.03, 0.12), rng.uniform(-2.5, 2.5)
    if kind in ("point", "pose"):
        return (10.5, y, rng.uniform(-math.pi, math.pi))[: 2 + (kind == "pose")], [], []
    if kind == "beside a wall":
        return (10.5, _SIDE - body.half_width - gap, 0.0), [], []
    x, side = _END - body.front - gap, body.half_width + gap
    bay = [block(x - body.rear / 2, y + at, _END, y + at + 0.1) for at in (side, -side - 0.1)]
    is_led_in = kind == "bay" or rng.random() < 0.5
    return (x, y, 0.0), [(x - body.rear - turning_radius(body) - 0.5, y)] * is_led_in, bay * (kind == "bay")


def draw_mission(seed):
    name, body = draw_body(stream(seed, "body"))
    rng, radius = stream(seed, "mission"), turning_radius(body) + body.margin
    blockage, ending = pick(rng, *BLOCKAGES), pick(rng, *ENDINGS)
    door, half = rng.uniform(-2, 2), body.half_width + body.margin + rng.uniform(0.04, 0.4)
    goal, lead_in, dock = _ending(rng, body, ending)
    pattern = _pattern(rng)
    path = dense([*pattern, (_WALL - 2, door), (_WALL + 2, door), *lead_in, goal[:2]])
    solids = room(-7, -_SIDE, _END, _SIDE) + dock
    solids += [
        block(_WALL, -_SIDE, _WALL + 0.15, door - half),
        block(_WALL, door + half, _WALL + 0.15, _SIDE),
    ]
    for x, y in rng.uniform((-6, -5), (4, 5), (8 * (blockage not in ("crate", "wall")), 2)):
        if np.hypot(*(path - (x, y)).T).min() > radius + 0.6:
            solids.append(box(x, y, *rng.uniform(0.1, 0.7, 2), rng.uniform(0, 3)))
    if blockage in ("crate", "wall"):
        size = rng.uniform(0.2, 1.2, 2) if blockage == "crate" else (0.15, rng.uniform(2, 4))
        for x, y in rng.permutation(path[path[:, 0] < _WALL - 2 * radius - 1.5]):
            thing = box(x, y, *size, rng.uniform(-0.4, 0.4))
            if point_distance(as_solids([thing])[0], *path[0]) > radius + 0.5:
                solids.append(thing)
                break
    elif blockage.startswith("door"):
        solids.append(block(_WALL, door - half, _WALL + 0.15, door + half))
    elif blockage.startswith("goal"):
        solids.append(cylinder(*goal[:2], 0.25))
    tolerance = pick(rng, 0.02, 0.05, log_uniform(rng, 0.02, 0.25), 0.25)
    length = len(path) * 0.05
    usual = length / min(body.max_vx, 1) + 25 / body.max_yaw_rate
    lidar = replace(
        ideal_lidar(body), fov=pick(rng, math.tau, math.tau, 1.5 * math.pi), noise=pick(rng, 0, 0.005)
    )
    drive = Drive(
        body,
        lidar,
        as_solids(solids),
        goal,
        (*(path[0] + rng.uniform(-0.2, 0.2, 2)), rng.uniform(-math.pi, math.pi)),
        seconds=60 + 3 * usual,
        hz=pick(rng, 10, 10, 20, 20, 50),
        delay=rng.uniform(0, 0.1),
        seed=seed,
        labels=(blockage, ending, f"body {name}"),
    )
    return Mission(
        drive,
        path if rng.random() < 0.85 else None,
        resend=pick(rng, math.inf, 1.0),
        leaves=usual + 10 if blockage in ("door opens", "goal freed") else math.inf,
        options={"goal_tolerance": tolerance, "heading_tolerance": tolerance},
        expected="blocked" if blockage in ("door shut", "goal taken") else "arrived",
    )
