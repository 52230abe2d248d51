"""A descriptor's values from a robot's files: URDFs, Nav2 or move_base parameters, and descriptor fields."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from crossnav.errors import CrossnavError
from crossnav.files import fold_key, read_mapping, read_ros_parameters
from crossnav.robot.body import FIELDS
from crossnav.robot.fields import ASSUMED, Reading, Readings, parse_fields
from crossnav.robot.readers.footprints import footprint_of, read_footprint
from crossnav.robot.readers.plugins import states_speed
from crossnav.robot.readers.ros_limits import SLOW, read_limits
from crossnav.robot.readers.ros_parameters import Parameters

MAX_FOLDER_FILES = 100
ASSUMPTIONS = {
    "height": Reading(2.0, f"{ASSUMED}: passes under nothing that Nav2 would avoid by default"),
    **SLOW,
    "max_vy": Reading(0.0, f"{ASSUMED}: no sidestep"),
    "max_reverse": Reading(0.0, f"{ASSUMED}: forward only"),
    "sensor_height": Reading(0.3, ASSUMED),
    "sensor_yaw": Reading(ASSUMED, ASSUMED),
    "max_range": Reading(8.0, ASSUMED),
}
"""For what ROS files leave out."""

_BLANK_VALUE = re.compile(r"""(\w[\w -]{0,30})["']?\s*:[^\S\n\r]*(?:[\n\r,}]|\Z)""")
_MOVE_BASE_NAMES = "costmap|planner|move_base|dwa|teb"


def read_files(paths: Sequence[Path], lidar: str | None, joints: Mapping[str, float]) -> Readings:
    """A descriptor's values. Fields override parameters, and parameters a URDF.

    Args:
        paths: Files, and folders of parameter files.
        lidar, joints: See `read_urdf`.
    """
    measured: Readings = {}
    declared: Readings = {}
    named: dict[Path, dict[str, Any]] = {}
    found: dict[Path, dict[str, Any]] = {}
    for path in paths:
        if path.is_dir():
            found |= _read_folder(path)
        elif path.suffix.lower() in (".urdf", ".xacro", ".xml"):
            from crossnav.robot.readers.urdf import read_urdf

            measured |= read_urdf(path, lidar, joints)
        elif _is_descriptor(content := read_ros_parameters(path)):
            fields = parse_fields(_read_fields(path), f"{path}: ")
            declared |= {field: Reading(value, path.name) for field, value in fields.items()}
        else:
            named[path] = content
    if (lidar or joints) and not measured:
        raise CrossnavError("--lidar and --joints apply to a URDF; give one, or leave them out.")

    files = ", ".join(map(str, paths))
    parameters = _parameters(named, found or _move_base_siblings(named))
    configured = read_footprint(parameters) | read_limits(parameters)
    if (named or found) and not configured:
        raise CrossnavError(
            f"{files}: no footprint, speed limit or descriptor field is there; "
            "give a descriptor, or Nav2 or move_base parameters."
        )
    readings = measured | configured | declared
    if not declared and "front" not in readings:
        raise CrossnavError(
            f"{files}: no footprint or robot_radius is there; add the costmap's file or a URDF."
        )
    if "front" not in measured | configured:
        return readings
    polygon, source = readings["footprint"]
    if polygon and "footprint" not in declared:
        # Fields that shrink the envelope cut the outline with it.
        front, rear, side = (readings[field].value for field in ("front", "rear", "half_width"))
        readings |= footprint_of(np.clip(polygon, (-rear, -side), (front, side)), source)
    return ASSUMPTIONS | readings


def _read_fields(path: Path) -> dict[str, Any]:
    """YAML reads a value that was forgotten as it reads null, so the text has to tell them apart."""
    fields, content = read_mapping(path), path.read_bytes()
    text = content.decode(json.detect_encoding(content), "replace")
    blank = {fold_key(key) for key in _BLANK_VALUE.findall(re.sub(r"#.*", "", text))}
    return {name: "" if value is None and name in blank else value for name, value in fields.items()}


def _is_descriptor(content: Mapping[str, Any]) -> bool:
    fields = {fold_key(key) for key in content} & set(FIELDS)
    # A ROS 1 costmap has a height too, beside other keys.
    return bool(fields - {"height"}) or (bool(fields) and len(content.keys() - {"version"}) == 1)


def _read_folder(folder: Path, names: str = "") -> dict[Path, dict[str, Any]]:
    """The YAML files, other than hidden ones, whose names match a pattern."""
    pattern = re.compile(rf"(?!\.).*({names}).*\.ya?ml", re.IGNORECASE | re.DOTALL)
    paths = sorted(path for path in folder.iterdir() if pattern.fullmatch(path.name))
    if len(paths) > MAX_FOLDER_FILES:
        raise CrossnavError(f"{folder} has over {MAX_FOLDER_FILES} YAML files; name the robot's own.")
    return {path: read_ros_parameters(path) for path in paths}


def _parameters(named: Mapping[Path, Any], found: Mapping[Path, Any]) -> Parameters:
    parameters = Parameters()
    for path, content in {**found, **named}.items():
        parameters.add(path, content, path in named)
    return parameters


def _halves(files: Mapping[Path, Any]) -> set[str]:
    """Which of a footprint and a speed these files state themselves."""
    parameters = _parameters(files, {})
    stated = {
        "footprint": "front" in read_footprint(parameters),
        "speed": any(map(states_speed, parameters.sections.values())),
    }
    return {half for half in stated if stated[half]}


def _move_base_siblings(named: Mapping[Path, Any]) -> dict[Path, dict[str, Any]]:
    """When only a footprint or only limits were given, the move_base files beside them that add the rest."""
    given = _halves(named)
    if len(given) != 1 or "ros__parameters" in str(list(named.values())):
        return {}
    return {
        path: content
        for folder in sorted({path.parent for path in named})
        for path, content in _read_folder(folder, _MOVE_BASE_NAMES).items()
        if path not in named and given.isdisjoint(_halves({path: content}))
    }
