"""The BARN challenge (Daffan/the-barn-challenge): its Gazebo worlds, its rules and its score."""

import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from crossnav.errors import CrossnavError
from crossnav.files import read_bytes
from crossnav.worlds.world import FULL_HEIGHT, POST, Protocol, World

START = (-2.25, 3.0, 1.57)
GOAL = (-2.25, 13.0)
TOLERANCE = 1.0
TIME_LIMIT = 100.0
CLOCK_DISTANCE = 0.1
REFERENCE_SPEED = 2.0
MAX_WORLD_BYTES = 16 * 1024 * 1024

_UNUSED_ELEMENTS = re.compile(rb"<(visual|inertial|surface)\b[^/<>]*>.*?(</\1>|\Z)", re.DOTALL)
"""Dropping these before parsing nearly halves the time."""
_PATH_CELL = 0.15
_PATH_ORIGIN = (-4.575, 5.075)
_SURROUNDINGS = 2.0
"""Open ground kept round the posts and the goal."""


def list_worlds(directory: str | Path) -> list[Path]:
    """The worlds in a checkout of the BARN repository, or in a folder on the way to them, by number."""
    root = Path(directory).expanduser()
    for folder in (".", "BARN", "worlds/BARN", "jackal_helper/worlds/BARN"):
        paths = [path for path in (root / folder).glob("world_*.world") if path.stem[6:].isdecimal()]
        if paths:
            return sorted(paths, key=lambda path: int(path.stem[6:]))
    raise CrossnavError(
        f"{directory} holds no world_N.world files; give a checkout of Daffan/the-barn-challenge."
    )


def read_world(path: Path) -> World:
    """One world's posts, with the challenge's rules and the optimal time of its reference path."""
    posts = _read_posts(path)
    reference = path.parent / "path_files" / f"{path.stem.replace('world', 'path')}.npy"
    protocol = Protocol(START, GOAL, TOLERANCE, TIME_LIMIT, CLOCK_DISTANCE, _optimal_time(reference))
    xs, ys = np.r_[posts["x"], START[0], GOAL[0]], np.r_[posts["y"], START[1], GOAL[1]]
    x_min, y_min = float(xs.min()) - _SURROUNDINGS, float(ys.min()) - _SURROUNDINGS
    x_max, y_max = float(xs.max()) + _SURROUNDINGS, float(ys.max()) + _SURROUNDINGS
    return World(path.stem, (x_min, y_min, x_max, y_max), posts=posts, protocol=protocol, family="barn")


def score(success: bool, time: float, optimal_time: float) -> float:
    """The challenge's score of one episode, from 0 to 0.5."""
    return optimal_time / min(max(time, 2 * optimal_time), 8 * optimal_time) if success else 0.0


def _read_posts(path: Path) -> np.ndarray:
    content = read_bytes(path, MAX_WORLD_BYTES)
    try:
        sdf = ElementTree.fromstring(_UNUSED_ELEMENTS.sub(b"", content))
        # Gazebo moves each model to its pose in the saved state, where there is one.
        saved = {model.get("name"): model.findtext("pose") for model in sdf.iterfind("world/state/model")}
        posts = []
        for model in sdf.iterfind("world/model"):
            name = model.get("name")
            if name != "ground_plane":
                x, y = map(float, (saved.get(name) or model.findtext("pose") or "0 0").split()[:2])
                posts.append((x, y, 0.0, FULL_HEIGHT, True, _radius(model)))
        if not posts:
            raise ValueError("it has no cylinders")
    except (ElementTree.ParseError, ValueError) as error:
        raise CrossnavError(
            f"{path} is not a BARN world ({error}); restore it from the repository."
        ) from error
    return np.array(posts, POST)


def _radius(model: ElementTree.Element) -> float:
    radii = [radius.text for collision in model.iter("collision") for radius in collision.iter("radius")]
    if len(radii) != 1:
        raise ValueError(f"model {model.get('name')} is not one cylinder")
    return float(radii[0] or "")


def _optimal_time(path: Path) -> float:
    try:
        cells = np.load(path, allow_pickle=False).reshape(-1, 2)
    except (OSError, ValueError, EOFError) as error:
        raise CrossnavError(f"{path} is missing or damaged; restore it from the BARN repository.") from error
    points = np.vstack([START[:2], cells * _PATH_CELL + _PATH_ORIGIN, GOAL])
    return float(np.hypot(*np.diff(points, axis=0).T).sum()) / REFERENCE_SPEED
