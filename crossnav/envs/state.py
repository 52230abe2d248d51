"""The arrays in which a batch of environments lives."""

from typing import NamedTuple

import numpy as np

from crossnav.envs.settings import FAULT_LIMITS, MAX_DELAY_STEPS, Settings
from crossnav.kernels.records import Record, floats
from crossnav.perception.memory import LidarView
from crossnav.perception.observation import ObservationArrays
from crossnav.perception.outline import new_outlines
from crossnav.perception.sectors import directions
from crossnav.perception.tracking.tracker import Tracker
from crossnav.routing.routes import Progress
from crossnav.worlds.crowds.walkers import Walker, Waypoint
from crossnav.worlds.obstacles import EMPTY_GROUP
from crossnav.worlds.people import Crowd
from crossnav.worlds.rays import fan_directions

QUEUE = MAX_DELAY_STEPS + 2
REWARD_TERMS = ("reward_progress", "reward_time", "reward_clearance", "reward_outcome")
SENSING_FAULTS = ("dropout", "range_noise", "spurious", "blocked_sector")


class RangeFaults(Record):
    dropout = range_noise = spurious = 0.0


class RandomStream(Record):
    random = np.uint64(0)


class Rules(RangeFaults):
    """The settings that kernels read. Only SENSING_FAULTS differ between environments."""

    period = blocked_sector = odometry_drift = delay = turn_error = weak_brakes = skid = 0.0
    twist_mode = map_guidance = False


class StoredPose(Record):
    x = y = yaw = 0.0


class StoredTwist(Record):
    vx = vy = yaw_rate = 0.0


class EnvState(RandomStream):
    """One environment. Positions are measured from the terrain's corner.

    `commands` is a ring of the twists issued, by step. `waited` counts the steps before the clock started.
    A `paused` environment is left as it is by every step. A `lost` one has strayed and wants a new route.
    A base that skids slides to its left at `sideslip`, and reports the speeds of its `wheels`.
    """

    pose, twist, odometry, progress = StoredPose(), StoredTwist(), StoredPose(), Progress()
    corner_x = corner_y = start_x = start_y = goal_x = goal_y = tolerance = time_limit = clock_distance = 0.0
    clearance = speed_bias = turn_bias = veer = blocked_bearing = 0.0
    turn_gain = grip = sideslip = 0.0
    wheels = StoredTwist()
    steps = waited = next_reroute = slot = 0
    paused = True
    collided = drove_into = lost = sees_all = False
    sight, crowd, commands = LidarView(), Crowd(), floats(QUEUE, 3)


class Report(Record):
    """What the last step came to. The pose is in the map's frame.

    `person_clearance` is the body's distance from the nearest person: infinite if there is none. After a
    contact, `drove_into` is false if a person struck a point of the body that was not moving towards them.
    """

    reward = x = y = yaw = clearance = time = 0.0
    reward_progress = reward_time = reward_clearance = reward_outcome = 0.0
    terminated = truncated = is_success = collided = drove_into = False
    person_clearance = 0.0


class Batch(NamedTuple):
    """One row per environment, except `groups` (one per slot) and the two sets of directions.

    Attributes:
        actions: The normalized twists of a step in twist mode; `observed.previous` holds a step's primitives.
        seen: The lidar's ranges, BLIND where it does not look, and PASSING where it shows a mover.
        clean_ranges: The ranges after the scan memory, before noise and dropout.
    """

    rules: np.ndarray
    states: np.ndarray
    reports: np.ndarray
    groups: np.ndarray
    routes: np.ndarray
    walkers: np.ndarray
    waypoints: np.ndarray
    directions: np.ndarray
    fan: np.ndarray
    nearness: np.ndarray
    outlines: np.ndarray
    trackers: np.ndarray
    actions: np.ndarray
    seen: np.ndarray
    clean_ranges: np.ndarray
    observed: ObservationArrays


def new_batch(settings: Settings, count: int, slots: int, motion: bool) -> Batch:
    rules = Rules.array(count)
    for name in FAULT_LIMITS:
        rules[name] = getattr(settings, name)
    rules["period"] = 1 / settings.control_hz
    rules["twist_mode"], rules["map_guidance"] = settings.action_mode == "twist", settings.guidance == "map"
    states, fan = EnvState.array(count), fan_directions(settings.beams)

    def rows(width: int) -> np.ndarray:
        return np.zeros((count, width), np.float32)

    return Batch(
        rules=rules,
        states=states,
        reports=Report.array(count),
        groups=np.tile(EMPTY_GROUP, (slots, 1)),
        routes=np.zeros((count, 256, 2), np.float32),
        walkers=Walker.array((count, 1)),
        waypoints=Waypoint.array((count, 1)),
        directions=directions(settings.beams),
        fan=fan,
        nearness=rows(fan.shape[1]),
        outlines=new_outlines(count, 2, settings.beams),
        trackers=Tracker.array(count if motion else 0),
        actions=rows(3),
        seen=rows(settings.beams),
        clean_ranges=rows(settings.beams),
        observed=ObservationArrays.zeros(count, settings.beams, motion),
    )
