"""The observation as one short vector in [-1, 1], from which a stock network learns."""

import math

import gymnasium as gym
import numpy as np

from crossnav.errors import CrossnavError
from crossnav.kernels.geometry import clip
from crossnav.kernels.jit import inline, kernel
from crossnav.kernels.lanes import LANES, load, minimum, splat, store, where
from crossnav.perception.observation import MOTION_KEY, Observation, ObservationArrays, like
from crossnav.perception.points import SECTORS, PreparedScan, prepare_scan
from crossnav.perception.sectors import sector_at, sector_position
from crossnav.policies.views.masks import action_masks
from crossnav.robot.body import Body
from crossnav.robot.envelope import envelope_of, point_clearance
from crossnav.robot.primitives import normalized_primitive

WEDGES = 32
HALF_NEARNESS = 0.3
"""The clearance, in metres, at which nearness is a half."""
LANE_LENGTH, GOAL_REACH, FASTEST_MOVER = 2.0, 3.0, 2.0
LANE_ANGLES = np.float32(0.16) * (np.arange(LANES, dtype=np.float32) - np.float32(LANES - 1) / 2)
"""From the goal's bearing."""
BODY_SCALES = {"front": 1.2, "rear": 1.2, "half_width": 0.5, "max_vx": 2, "max_vy": 1, "max_yaw_rate": 4}
PARTS = {"nearness": WEDGES, "lanes": LANES, "goal": 4, "twist": 3, "previous": 3, "body": len(BODY_SCALES)}
"""The vector's parts in order, with their sizes. With motion, 2 * WEDGES velocities follow."""

_LANES, _GOAL, _TWIST, _PREVIOUS, _BODY, _STILL_SIZE = np.cumsum(list(PARTS.values())).tolist()
_LANE_COS, _LANE_SIN = np.cos(LANE_ANGLES), np.sin(LANE_ANGLES)


def flat_space(motion: bool = False) -> gym.spaces.Box:
    """The same for every body and number of beams."""
    low = np.full(_STILL_SIZE + 2 * WEDGES * motion, -1, np.float32)
    low[: _GOAL + 1] = low[_BODY:_STILL_SIZE] = 0
    return gym.spaces.Box(low, np.ones_like(low))


def flat_space_of(space: gym.Space) -> gym.spaces.Box:
    """The flat space of an environment that has this one."""
    if not (isinstance(space, gym.spaces.Dict) and "ranges" in space.spaces):
        raise CrossnavError("the flat view needs crossnav's own observations; put it inside other wrappers.")
    return flat_space(MOTION_KEY in space.spaces)


def flatten(observation: Observation) -> np.ndarray:
    """One observation or a batch, in `flat_space`."""
    rows = ObservationArrays.of(observation)
    flat = np.zeros((len(rows.bodies), _STILL_SIZE + 2 * WEDGES * (MOTION_KEY in observation)), np.float32)
    _flatten(rows, np.zeros(1, PreparedScan.dtype), flat)
    for column, (name, scale) in enumerate(BODY_SCALES.items(), _BODY):
        flat[:, column] = rows.bodies[name] / scale
    return like(observation, flat.clip(-1, 1, out=flat))


class FlatObservation(gym.ObservationWrapper, gym.utils.RecordConstructorArgs):
    """The flat view of a single environment, with `action_masks` for MaskablePPO."""

    def __init__(self, env: gym.Env) -> None:
        gym.utils.RecordConstructorArgs.__init__(self)
        super().__init__(env)
        self.observation_space = flat_space_of(env.observation_space)

    def observation(self, observation: Observation) -> np.ndarray:
        self._latest = observation
        return flatten(observation)

    def action_masks(self) -> np.ndarray:
        return action_masks(self._latest)


@inline
def _write_nearness(body: Body, scan: PreparedScan, velocities: np.ndarray, flat: np.ndarray) -> None:
    envelope = envelope_of(body)
    for index in range(scan.points.count):
        x, y = scan.points.x[index], scan.points.y[index]
        nearness = HALF_NEARNESS / (HALF_NEARNESS + max(point_clearance(envelope, x, y), 0))
        # Half a sector on, so that no point lies on the edge of a wedge.
        wedge = sector_at(sector_position(x, y, WEDGES) + 0.5 * WEDGES / SECTORS, WEDGES)
        if nearness > flat[wedge]:
            flat[wedge] = nearness
            for axis in range(2 if len(velocities) else 0):
                speed = velocities[sector_at(sector_position(x, y, len(velocities)), len(velocities)), axis]
                flat[_STILL_SIZE + 2 * wedge + axis] = speed / FASTEST_MOVER if math.isfinite(speed) else 0


@inline
def _write_lanes(body: Body, scan: PreparedScan, cos: float, sin: float, flat: np.ndarray) -> None:
    along_x = load(_LANE_COS, 0) * cos - load(_LANE_SIN, 0) * sin
    along_y = load(_LANE_SIN, 0) * cos + load(_LANE_COS, 0) * sin
    free = splat(LANE_LENGTH)
    for index in range(scan.points.count):
        x, y = scan.points.x[index], scan.points.y[index]
        ahead, aside = along_x * x + along_y * y, along_x * y - along_y * x
        free = where((ahead > 0) & (abs(aside) < body.half_width + body.margin), minimum(free, ahead), free)
    store(flat, _LANES, 1 - free * (1 / LANE_LENGTH))


@kernel
def _flatten(rows: ObservationArrays, scans: np.ndarray, flats: np.ndarray) -> None:
    for row in range(len(flats)):
        body, scan, flat, twist = rows.bodies[row], scans[0], flats[row], rows.twists[row]
        distance, bearing = rows.goals[row, 0], rows.goals[row, 1]
        cos, sin = math.cos(bearing), math.sin(bearing)
        prepare_scan(rows.ranges[row], body.max_range, body.max_range, scan.ranges, scan.points)
        _write_nearness(body, scan, rows.velocities[row], flat)
        _write_lanes(body, scan, cos, sin, flat)
        flat[_GOAL], flat[_GOAL + 1], flat[_GOAL + 2] = clip(distance / GOAL_REACH, 0, 1), cos, sin
        flat[_GOAL + 3] = math.atan2(sin, cos) / math.pi
        flat[_TWIST], flat[_TWIST + 1] = twist[0] / body.max_vx, twist[1] / max(body.max_vy, 0.1)
        flat[_TWIST + 2] = twist[2] / body.max_yaw_rate
        flat[_PREVIOUS], flat[_PREVIOUS + 1], flat[_PREVIOUS + 2] = normalized_primitive(rows.previous[row])
