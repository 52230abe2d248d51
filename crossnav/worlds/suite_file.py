"""Suite files: a user's list of episodes, each a ROS map with a start and a goal."""

import math
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from typing import Any

from crossnav.errors import CrossnavError, require_choice
from crossnav.files import parse_number
from crossnav.worlds.custom import fixed_task
from crossnav.worlds.ros_map import read_map
from crossnav.worlds.world import GOAL_TOLERANCE, Floorplan, World

FORMAT_VERSION = 1
_SHARED_KEYS = ("map", "tolerance", "time_limit")
"""Given beside `episodes`, these hold for each episode that lacks them."""
_EPISODE_KEYS = ("name", "start", "goal", *_SHARED_KEYS)


def is_suite_file(content: dict[str, Any]) -> bool:
    return "image" not in content and bool({"episodes", "version"} & content.keys())


def read_suite(path: Path, content: dict[str, Any]) -> list[World]:
    """A world for each episode of a file's mapping. Those of one map share its floorplan."""
    if content.get("version") is None:
        raise CrossnavError(f"{path} has no version; add the line 'version: {FORMAT_VERSION}'.")
    if (version := parse_number(f"{path}: version", content["version"])) != FORMAT_VERSION:
        raise CrossnavError(f"{path} has version {version:g}, not {FORMAT_VERSION}; upgrade crossnav.")
    for key in content:
        require_choice(f"{path}: key", key, ("version", "episodes", *_SHARED_KEYS))
    listed = content.get("episodes")
    episodes = [one for one in listed if one is not None] if isinstance(listed, list) else []
    if not episodes or not all(isinstance(one, dict) for one in episodes):
        raise CrossnavError(f"{path} lists no episodes; give each as '- {{map: , start: , goal: }}'.")
    shared = {key: content.get(key) for key in _SHARED_KEYS}
    maps: dict[Path, World] = {}
    worlds = []
    for number, episode in enumerate(episodes, 1):
        try:
            worlds.append(_world(path.parent, shared | episode, number, maps))
        except CrossnavError as error:
            raise CrossnavError(f"{path}, episode {number}: {error}") from error
    return worlds


def _world(folder: Path, episode: dict[str, Any], number: int, maps: dict[Path, World]) -> World:
    for key in episode:
        require_choice("key", key, _EPISODE_KEYS)
    if missing := [key for key in ("map", "start", "goal") if episode.get(key) is None]:
        raise CrossnavError(f"it lacks {' and '.join(missing)}; give a map, a start and a goal.")
    path = folder / PureWindowsPath(str(episode["map"]).strip()).as_posix()
    if path not in maps:
        maps[path] = read_map(path)
    world: Any = maps[path]
    start, goal = _point("start", episode["start"], 3), _point("goal", episode["goal"], 2)
    parse_number("start's yaw, in radians,", start[2], -6.3, 6.3)
    protocol: Any = fixed_task(start, goal, world.bounds)
    for field, point in (("start", start), ("goal", goal)):
        if _is_blocked(world.floorplan, *point[:2]):
            raise CrossnavError(f"{field} {point} is on an obstacle or unknown space; move it into the open.")
    tolerance, time_limit = (
        None if episode[key] is None else parse_number(key, episode[key], 0.01, highest)
        for key, highest in (("tolerance", 100), ("time_limit", 86_400))
    )
    protocol = protocol._replace(tolerance=tolerance or GOAL_TOLERANCE, time_limit=time_limit)
    name = f"{world.name}-{number}" if episode.get("name") is None else str(episode["name"])
    return replace(world, name=name, family=world.name, protocol=protocol)


def _point(field: str, typed: Any, size: int) -> list[float]:
    # The exact count shows up a decimal comma, which splits a number in two.
    if not isinstance(typed, list) or len(typed) != size:
        names = ", ".join(("x", "y", "yaw")[:size])
        raise CrossnavError(f"{field} is {typed!r:.60}; give [{names}], with points for decimals.")
    return [parse_number(field, value) for value in typed]


def _is_blocked(plan: Floorplan, x: float, y: float) -> bool:
    left, bottom, yaw = plan.origin
    cell = complex(x - left, y - bottom) * complex(math.cos(yaw), -math.sin(yaw)) / plan.resolution
    rows, columns = plan.blocked.shape
    is_inside = 0 <= cell.imag < rows and 0 <= cell.real < columns
    return not is_inside or bool(plan.blocked[int(cell.imag), int(cell.real)])
