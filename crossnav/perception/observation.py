"""The observation, defined once. A new key needs an entry in KEYS and a field in ObservationArrays."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from crossnav.errors import CrossnavError
from crossnav.kernels.jit import Precompiled, kernel
from crossnav.perception.points import SECTORS
from crossnav.perception.sectors import mirror_ranges
from crossnav.robot.body import FIELDS, as_bodies
from crossnav.robot.fields import BOUNDS
from crossnav.robot.primitives import COUNT, MIRRORED

Observation = dict[str, Any]
"""One observation, or a batch with a leading axis on every entry."""

FARTHEST_GOAL = 1e4
FASTEST = 10.0


class Key(NamedTuple):
    """One entry: its shape (-1 is the number of beams), its bounds, and its value in a mirror."""

    shape: tuple[int, ...]
    low: Any
    high: Any
    mirror: Callable[[np.ndarray], np.ndarray]
    dtype: type = np.float32

    def sized(self, beams: int) -> tuple[int, ...]:
        return tuple(beams if size < 0 else size for size in self.shape)


def _mirror_velocities(velocities: np.ndarray) -> np.ndarray:
    return mirror_ranges(velocities.swapaxes(-1, -2)).swapaxes(-1, -2) * np.array([1, -1], np.float32)


_LOWEST, _HIGHEST = np.transpose([BOUNDS[name] for name in FIELDS])
KEYS = {
    "ranges": Key((-1,), 0, 30.0, mirror_ranges),
    "goal": Key((2,), (0, -math.pi), (FARTHEST_GOAL, math.pi), np.array([1, -1], np.float32).__mul__),
    "twist": Key((3,), -FASTEST, FASTEST, np.array([1, -1, -1], np.float32).__mul__),
    "previous": Key((), 0, COUNT, MIRRORED.take, np.int64),
    "velocities": Key((-1, 2), -FASTEST, FASTEST, _mirror_velocities),
    "descriptor": Key((len(FIELDS),), np.minimum(_LOWEST, 0), _HIGHEST, np.copy),
}
MOTION_KEY = "velocities"
"""The one key that may be absent. Everything then stands still, and its array has no beams."""
_FOREIGN = (
    "observation is not one of the environment's; give ranges, a finite goal (2) and twist (3), "
    f"previous (under {COUNT}) and a body's finite descriptor ({len(FIELDS)}); velocities, if "
    "there are any, are (beams, 2)."
)


class ObservationArrays(NamedTuple):
    """Observations as kernels take them: in the order of KEYS, with a leading axis, and with Body records."""

    ranges: np.ndarray
    goals: np.ndarray
    twists: np.ndarray
    previous: np.ndarray
    velocities: np.ndarray
    bodies: np.ndarray

    @classmethod
    def zeros(cls, count: int = 1, beams: int = SECTORS, motion: bool = False) -> "ObservationArrays":
        shapes = [key.sized(beams if motion or name != MOTION_KEY else 0) for name, key in KEYS.items()]
        return cls._of(
            [np.zeros((count, *s), key.dtype) for s, key in zip(shapes, KEYS.values(), strict=True)]
        )

    @classmethod
    def of(cls, observation: Observation) -> "ObservationArrays":
        """One observation or a batch, checked so that kernels can trust it. A NaN range is no return."""
        try:
            count = np.size(observation["previous"])
            arrays: list[Any] = [
                np.ascontiguousarray(observation[name], key.dtype).reshape(count, *key.shape)
                if name != MOTION_KEY or name in observation
                else np.empty((count, 0, 2), key.dtype)
                for name, key in KEYS.items()
            ]
        except (KeyError, TypeError, ValueError, IndexError, OverflowError) as error:
            raise CrossnavError(_FOREIGN) from error
        return cls._of(arrays).checked()

    @classmethod
    def _of(cls, arrays: list[np.ndarray]) -> "ObservationArrays":
        return cls(*arrays[:-1], as_bodies(arrays[-1]))  # type: ignore[call-arg]

    def checked(self) -> "ObservationArrays":
        if not _check(self):
            raise CrossnavError(_FOREIGN)
        return self

    def views(self) -> Observation:
        """The live arrays, by key."""
        descriptors = self.bodies.view(np.float32).reshape(-1, len(FIELDS))
        views = dict(zip(KEYS, (*self[:-1], descriptors), strict=True))
        if not self.velocities.shape[1]:
            del views[MOTION_KEY]
        return views

    def copy(self, rows: Any = slice(None)) -> Observation:
        """The observations of a slice, of indices or of one index."""
        return {name: array[rows].copy() for name, array in self.views().items()}


class SingleObservation:
    """Quick copies out of, and into, arrays that hold one observation. They are most of a step's time."""

    def __init__(self, arrays: ObservationArrays) -> None:
        self.arrays, views = arrays, arrays.views().items()
        self._rows = [(name, view, view.shape[1:]) for name, view in views]
        self._copies = [(name, v[0].copy if v.ndim > 1 else partial(v.__getitem__, 0)) for name, v in views]

    def __reduce__(self) -> tuple[Any, ...]:
        return SingleObservation, (self.arrays,)

    def read(self) -> Observation:
        return {name: copy() for name, copy in self._copies}

    def write(self, observation: Observation) -> bool:
        """False unless it is one sound observation in the environment's own form, with this many beams."""
        try:
            for name, view, shape in self._rows:
                if (value := observation[name]).shape != shape:
                    return False
                view[0] = value
        except (AttributeError, IndexError, KeyError, TypeError, ValueError, OverflowError):
            return False
        return _check(self.arrays)


@kernel
def _is_sound(rows: ObservationArrays) -> bool:
    for row in range(len(rows.bodies)):
        goal, twist, body = rows.goals[row], rows.twists[row], rows.bodies[row]
        is_finite = math.isfinite(goal[0] + goal[1] + twist[0] + twist[1] + twist[2])
        can_move = body.max_vx > 0 and body.max_yaw_rate > 0 and body.max_ax > 0 and body.max_yaw_accel > 0
        has_size = min(body.front, body.rear, body.half_width, body.max_range) > 0
        if not (is_finite and can_move and has_size and 0 <= rows.previous[row] < COUNT):
            return False
    for field in rows.bodies.view(np.float32):
        if not math.isfinite(field):
            return False
    return rows.ranges.shape[1] > 0 and rows.velocities.shape[1] in (0, rows.ranges.shape[1])


_check = Precompiled(_is_sound)


def keys_of(motion: bool) -> dict[str, Key]:
    return {name: key for name, key in KEYS.items() if motion or name != MOTION_KEY}


def observation_space(beams: int = SECTORS, max_range: float = 0.0, motion: bool = False) -> spaces.Dict:
    """The same for every body whose lidar reaches no farther than the trained range."""
    entries: dict[str, spaces.Space] = {}
    for name, key in keys_of(motion).items():
        bounds = key.low, max(key.high, max_range) if name == "ranges" else key.high
        low, high = (np.full(key.sized(beams), bound, np.float32) for bound in bounds)
        entries[name] = spaces.Box(low, high) if key.shape else spaces.Discrete(key.high)
    return spaces.Dict(**entries)  # type: ignore[arg-type]


def mirrored(observations: Observation) -> Observation:
    """The same states with left and right swapped. The envelope is symmetric already."""
    return {name: key.mirror(observations[name]) for name, key in keys_of(MOTION_KEY in observations).items()}


def like(observation: Observation, actions: np.ndarray) -> Any:
    """`actions` without their leading axis if `observation` has none, as SB3's `predict` returns them."""
    return actions if np.ndim(observation["goal"]) > 1 else actions[0]
