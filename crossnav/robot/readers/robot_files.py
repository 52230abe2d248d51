"""One descriptor from a robot's files: URDFs, Nav2 or move_base parameters, and descriptor fields."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from crossnav.errors import CrossnavError
from crossnav.files import fold_key, read_mapping, read_ros_parameters
from crossnav.robot.body import FIELDS
from crossnav.robot.descriptor import Descriptor, parse_fields
from crossnav.robot.readers.readings import ASSUMED, Reading, Readings
from crossnav.robot.readers.ros_footprint import read_footprint
from crossnav.robot.readers.ros_limits import read_limits
from crossnav.robot.readers.ros_parameters import Parameters

MAX_FOLDER_FILES = 100
ASSUMPTIONS = {
    "height": Reading(2.0, f"{ASSUMED}: passes under nothing that Nav2 would avoid by default"),
    "max_vx": Reading(0.3, f"{ASSUMED}: a slow pace"),
    "max_vy": Reading(0.0, f"{ASSUMED}: no sidestep"),
    "max_yaw_rate": Reading(0.8, f"{ASSUMED}: a slow turn"),
    "max_reverse": Reading(0.0, f"{ASSUMED}: forward only"),
    "sensor_height": Reading(0.3, ASSUMED),
    "max_range": Reading(8.0, ASSUMED),
}
"""For what ROS files leave out."""

_MOVE_BASE_FILE = re.compile(r"costmap|planner|move_base|dwa|teb", re.IGNORECASE)


def read_robot(
    paths: Sequence[Path], lidar: str | None = None, joints: Mapping[str, float] | None = None
) -> tuple[Descriptor, Readings]:
    """The descriptor, and its values' sources. Fields override parameters, and parameters a URDF.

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
            found |= _read_folder(_yaml_files(path))
        elif path.suffix.lower() in (".urdf", ".xacro", ".xml"):
            from crossnav.robot.readers.urdf import read_urdf

            measured |= read_urdf(path, lidar, joints or {})
        elif _is_descriptor(content := read_ros_parameters(path)):
            fields = parse_fields(read_mapping(path), f"{path}: ")
            declared |= {field: Reading(value, path.name) for field, value in fields.items()}
        else:
            named[path] = content
    if (lidar or joints) and not measured:
        raise CrossnavError("--lidar and --joints apply to a URDF; give one, or leave them out.")

    files = ", ".join(map(str, paths))
    configured = _read_parameters(named, found or _move_base_siblings(named))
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
    if "front" in measured | configured:
        readings = ASSUMPTIONS | readings
    try:
        return Descriptor.from_dict({field: reading.value for field, reading in readings.items()}), readings
    except CrossnavError as error:
        raise CrossnavError(f"{files}: {error}") from error


def _is_descriptor(content: Mapping[str, Any]) -> bool:
    fields = {fold_key(key) for key in content} & set(FIELDS)
    # A ROS 1 costmap has a height too, beside other keys.
    return bool(fields - {"height"}) or (bool(fields) and len(content.keys() - {"version"}) == 1)


def _yaml_files(folder: Path) -> list[Path]:
    paths = (path for path in folder.iterdir() if not path.name.startswith("."))
    return sorted(path for path in paths if path.suffix.lower() in (".yaml", ".yml"))


def _read_folder(paths: list[Path]) -> dict[Path, dict[str, Any]]:
    if len(paths) > MAX_FOLDER_FILES:
        raise CrossnavError(
            f"{paths[0].parent} has over {MAX_FOLDER_FILES} YAML files; name the robot's own."
        )
    return {path: read_ros_parameters(path) for path in paths}


def _read_parameters(named: Mapping[Path, Any], found: Mapping[Path, Any]) -> Readings:
    parameters = Parameters()
    for path, content in {**found, **named}.items():
        parameters.add(path, content, path in named)
    return read_footprint(parameters) | read_limits(parameters)


def _move_base_siblings(named: Mapping[Path, Any]) -> dict[Path, dict[str, Any]]:
    """When only a footprint or only limits were given, the move_base files beside them that add the rest."""
    given = _read_parameters(named, {}).keys() & {"front", "max_vx"}
    if len(given) != 1 or "ros__parameters" in str(list(named.values())):
        return {}
    beside = {path for folder in {path.parent for path in named} for path in _yaml_files(folder)}
    siblings = _read_folder(sorted(path for path in beside - set(named) if _MOVE_BASE_FILE.search(path.name)))
    return {
        path: content
        for path, content in siblings.items()
        if given.isdisjoint(_read_parameters({path: content}, {}))
    }
