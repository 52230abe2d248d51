"""The arrays in which a batch of environments lives."""

from typing import NamedTuple

import numpy as np

from crossnav.envs.settings import FAULT_LIMITS, MAX_DELAY_STEPS, Settings
from crossnav.perception.memory import VERTEX, VIEW
from crossnav.perception.sectors import directions
from crossnav.robot.body import BODY
from crossnav.routing.routes import PROGRESS
from crossnav.worlds.obstacles import EMPTY_GROUP
from crossnav.worlds.people import CROWD
from crossnav.worlds.rays import fan_directions

RULES = np.dtype(
    [(name, float) for name in ("period", *FAULT_LIMITS)] + [("twist_mode", bool), ("map_guidance", bool)],
    align=True,
)

_POSE = np.dtype([(name, float) for name in ("x", "y", "yaw")], align=True)
_TWIST = np.dtype([(name, float) for name in ("vx", "vy", "yaw_rate")], align=True)
_TASK = (
    "corner_x",
    "corner_y",
    "start_x",
    "start_y",
    "goal_x",
    "goal_y",
    "tolerance",
    "time_limit",
    "clock_distance",
)
QUEUE = MAX_DELAY_STEPS + 2
STATE = np.dtype(
    [("pose", _POSE), ("twist", _TWIST), ("odometry", _POSE), ("progress", PROGRESS)]
    + [(name, float) for name in (*_TASK, "clearance", "speed_bias", "turn_bias", "veer", "blocked_bearing")]
    + [(name, np.int64) for name in ("steps", "waited", "next_reroute", "slot")]
    + [("random", np.uint64), ("paused", bool), ("collided", bool), ("lost", bool), ("sees_all", bool)]
    + [("sight", VIEW), ("crowd", CROWD), ("commands", np.float32, (QUEUE, 3))],
    align=True,
)
"""One environment. Positions are measured from the terrain's corner.

`commands` is a ring of the twists issued, by step. `waited` counts the steps before the clock started.
A `paused` environment is left as it is by every step. A `lost` one has strayed and wants a new route."""

REWARD_TERMS = ("reward_progress", "reward_time", "reward_clearance", "reward_outcome")
REPORT = np.dtype(
    [(name, float) for name in ("reward", "x", "y", "yaw", "clearance", "time", *REWARD_TERMS)]
    + [(name, bool) for name in ("terminated", "truncated", "is_success", "collided")],
    align=True,
)
"""What the last step came to. The pose is in the map's frame."""


class Batch(NamedTuple):
    """One row per environment, except `rules`, `groups` (one per slot) and the two sets of directions.

    Attributes:
        actions: The normalized twists of a step in twist mode; `previous` holds a step's primitives.
        seen: The lidar's ranges, BLIND where it does not look.
        clean_ranges: The ranges after the scan intake, before noise and dropout make `ranges` of them.
    """

    rules: np.ndarray
    states: np.ndarray
    reports: np.ndarray
    bodies: np.ndarray
    groups: np.ndarray
    routes: np.ndarray
    directions: np.ndarray
    fan: np.ndarray
    nearness: np.ndarray
    outlines: np.ndarray
    actions: np.ndarray
    seen: np.ndarray
    clean_ranges: np.ndarray
    ranges: np.ndarray
    goals: np.ndarray
    twists: np.ndarray
    previous: np.ndarray


def new_batch(settings: Settings, count: int, slots: int) -> Batch:
    rules = np.zeros(1, RULES)
    for name in FAULT_LIMITS:
        rules[name] = getattr(settings, name)
    rules["period"] = 1 / settings.control_hz
    rules["twist_mode"], rules["map_guidance"] = settings.action_mode == "twist", settings.guidance == "map"
    states, fan = np.zeros(count, STATE), fan_directions(settings.beams)
    states["paused"] = True

    def rows(width: int) -> np.ndarray:
        return np.zeros((count, width), np.float32)

    return Batch(
        rules=rules,
        states=states,
        reports=np.zeros(count, REPORT),
        bodies=np.zeros(count, BODY),
        groups=np.tile(EMPTY_GROUP, (slots, 1)),
        routes=np.zeros((count, 256, 2), np.float32),
        directions=directions(settings.beams),
        fan=fan,
        nearness=rows(fan.shape[1]),
        outlines=np.zeros((count, 2, settings.beams), VERTEX),
        actions=rows(3),
        seen=rows(settings.beams),
        clean_ranges=rows(settings.beams),
        ranges=rows(settings.beams),
        goals=rows(2),
        twists=rows(3),
        previous=np.zeros(count, np.int64),
    )
