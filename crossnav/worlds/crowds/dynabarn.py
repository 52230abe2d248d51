"""DynaBARN (Daffan/the-barn-challenge): cylinders that loop through key frames in a walled arena."""

import json
import math
import re
import struct
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from crossnav.errors import CrossnavError
from crossnav.files import read_bytes
from crossnav.kernels.geometry import FAR
from crossnav.worlds import barn
from crossnav.worlds.crowds.recordings import replayed
from crossnav.worlds.crowds.walkers import Walkers
from crossnav.worlds.people import MAX_DISCS
from crossnav.worlds.tasks import Task
from crossnav.worlds.world import BOX, FULL_HEIGHT, Protocol, World

PROTOCOL = Protocol((11.0, 0.0, 3.14), (-9.0, 0.0), barn.TOLERANCE, barn.TIME_LIMIT, barn.CLOCK_DISTANCE)
RADIUS = 0.5
RUNS = 10
HEAD_START = (3.0, 15.0)
"""Each run begins when the cylinders have been moving for between these many seconds."""
LONGEST_PERIOD = 600.0
_BOUNDS = (-11.0, -11.0, 14.0, 11.0)
_WALLS = [(-10, 0, 0.25, 10), (0, 10, 10, 0.25), (0, -10, 10, 0.25)]
_LEVELS = ("easy", "medium", "hard")
_SAMPLING = 0.1
_WARNING = 1.5

# The plugins are unoptimised x86-64, in which each constant is either zeroed or read from an offset.
_ZERO, _SLOT = rb"\x66\x0f\xef\xc0", rb"(?:\x45.|\x85....)"
_TIME = rb"(?:%b|\x48\x8b\x05(....)\x48\x89%b\xf2\x0f\x10%b)" % (_ZERO, _SLOT, _SLOT)
_COORDINATE = rb"(?:%b|\xf2\x0f\x10\x05(....))\xf2\x0f\x11%b" % (_ZERO, _SLOT)
_KEY_FRAME = re.compile(_TIME + rb"\x48\x89.\xe8....\x48\x89" + _SLOT + 3 * _COORDINATE, re.DOTALL)


class Loops(NamedTuple):
    """Each cylinder's (n, 2) places, and the seconds between them."""

    tracks: list[np.ndarray]
    spacings: np.ndarray

    def walkers(self, task: Task, duration: float, rng: np.random.Generator) -> Walkers:
        corner = task.destination.terrain.corner
        people = replayed([track - corner for track in self.tracks], self.spacings, RADIUS, -FAR)
        for head_start in rng.uniform(*HEAD_START, 20):
            if not self._passes_start(head_start):
                break
        people.walkers["place"] = head_start / self.spacings
        return people

    def _passes_start(self, head_start: float) -> bool:
        """Whether a cylinder is at the robot's start before the robot can have left it."""
        times = head_start + np.arange(0, _WARNING, _SAMPLING)
        return any(
            np.hypot(*(track[(times / spacing).astype(int) % (len(track) - 1)] - PROTOCOL.start[:2]).T).min()
            < 1.2
            for track, spacing in zip(self.tracks, self.spacings, strict=True)
        )


def list_worlds(path: Path) -> list[Callable[[], World]]:
    """The worlds of a key-frame file, or of a checkout or a folder on the way to its worlds."""
    if path.is_file():
        return [partial(_world, index, keys) for index, keys in enumerate(_read_key_file(path))]
    for folder in ("jackal_helper/worlds/DynaBARN", "worlds/DynaBARN", "DynaBARN", "."):
        files = {
            int(file.stem[6:]): file
            for file in (path / folder).glob("world_*.world")
            if file.stem[6:].isdecimal()
        }
        if files:
            return [partial(_read_world, index, files[index]) for index in sorted(files)]
    raise CrossnavError(
        f"{path} holds no DynaBARN worlds; give a checkout of Daffan/the-barn-challenge, or a key-frame file."
    )


def read_plugin(path: Path) -> np.ndarray:
    """A plugin's key frames, (n, 3) times and positions, from the constants in its code. Nothing is run."""
    image = read_bytes(path, barn.MAX_WORLD_BYTES)

    def constant(match: re.Match, group: int) -> float:
        if match[group] is None:
            return 0.0
        return struct.unpack_from("<d", image, match.end(group) + struct.unpack("<i", match[group])[0])[0]

    try:
        # The code sets z, then y, then x.
        return _checked(
            [[constant(match, group) for group in (1, 4, 3)] for match in _KEY_FRAME.finditer(image)]
        )
    except (struct.error, ValueError) as error:
        raise CrossnavError(f"{path} is not a DynaBARN plugin; restore it from the repository.") from error


def _checked(keys: list) -> np.ndarray:
    frames = np.array(keys, float)
    if (
        frames.ndim != 2
        or frames.shape[1] != 3
        or len(frames) < 2
        or not (np.abs(frames) <= LONGEST_PERIOD).all()
    ):
        raise ValueError(f"keys are not two or more rows of time, x and y, each up to {LONGEST_PERIOD:g}")
    if frames[0, 0] != 0 or (np.diff(frames[:, 0]) <= 0).any():
        raise ValueError("times do not rise from 0")
    return frames


def _read_key_file(path: Path) -> list[list[np.ndarray]]:
    content = read_bytes(path, barn.MAX_WORLD_BYTES)
    try:
        stored = json.loads(content)
        frames = {name: _checked(plugin["keys"]) for name, plugin in stored["plugins"].items()}
        if any(
            abs(float(stored["plugins"][name]["period"]) - keys[-1, 0]) > 1e-6
            for name, keys in frames.items()
        ):
            raise ValueError("a period is not the time of its last key")
        if not (worlds := [[frames[name] for name in world] for world in stored["worlds"]]):
            raise ValueError("it has no worlds")
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise CrossnavError(
            f'{path} is not a key-frame file ({cause}); give JSON with "worlds", which lists each one\'s '
            'plugins, and "plugins", which gives each one\'s "period" and "keys".'
        ) from error
    return worlds


def _read_world(index: int, path: Path) -> World:
    # The world files are not valid XML.
    names = re.findall(rb"<plugin [^<>]*filename=['\"]([\w.]+)['\"]", read_bytes(path, barn.MAX_WORLD_BYTES))
    if not names:
        raise CrossnavError(f"{path} is not a DynaBARN world, as nothing in it moves; use barn: for BARN.")
    return _world(
        index, [read_plugin(path.resolve().parents[2] / "plugins" / name.decode()) for name in names]
    )


def _spline(keys: np.ndarray) -> np.ndarray:
    """Even samples of Gazebo's curve: Catmull-Rom over the keys' numbers, whatever their times."""
    from scipy.interpolate import CubicHermiteSpline

    numbers, points = np.arange(len(keys)), keys[:, 1:]
    is_closed = len(keys) > 2 and (points[0] == points[-1]).all()
    padded = np.vstack([points[-2 if is_closed else 0], points, points[1 if is_closed else -1]])
    times = np.linspace(0, keys[-1, 0], math.ceil(keys[-1, 0] / _SAMPLING) + 1)
    curve = CubicHermiteSpline(numbers, points, (padded[2:] - padded[:-2]) / 2)
    return curve(np.interp(times, keys[:, 0], numbers))


def _world(index: int, cylinders: list[np.ndarray]) -> World:
    if len(cylinders) > MAX_DISCS:
        raise CrossnavError(f"DynaBARN world {index} has over {MAX_DISCS} cylinders; remove some.")
    tracks = [_spline(keys) for keys in cylinders]
    spacings = np.array(
        [keys[-1, 0] / (len(track) - 1) for keys, track in zip(cylinders, tracks, strict=True)]
    )
    walls = np.array([(x, y, 0, FULL_HEIGHT, True, length, width, 0) for x, y, length, width in _WALLS], BOX)
    family = _LEVELS[min(index // 20, 2)]
    return World(
        f"world_{index}", _BOUNDS, walls, protocol=PROTOCOL, traffic=Loops(tracks, spacings), family=family
    )
