"""What each of a descriptor's fields can be, how typed ones are read, and where each came from."""

import difflib
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from crossnav.errors import CrossnavError, require_choice
from crossnav.files import fold_key, parse_number
from crossnav.robot.body import FIELDS
from crossnav.robot.polygon import MAX_CORNERS, Polygon, as_polygon, is_simple, parse_corners

FORMAT_VERSION = 2
"""Version 2 adds `footprint` and `sensor_yaw: assumed`. A descriptor with neither is written as version 1."""
DEFAULT_MARGIN = 0.04
ASSUMED = "assumed"
"""How the source of a value that no file states begins."""
BOUNDS = {
    **dict.fromkeys(("front", "rear", "half_width", "height"), (0.01, 5.0)),
    **dict.fromkeys(("max_vy", "max_reverse"), (0.0, 50.0)),
    **dict.fromkeys(("max_ax", "max_yaw_accel"), (0.01, 1000.0)),
    **dict.fromkeys(("sensor_x", "sensor_y"), (-5.0, 5.0)),
    **dict.fromkeys(("sensor_roll", "sensor_pitch", "sensor_yaw"), (-math.tau - 0.01, math.tau + 0.01)),
    "max_vx": (0.01, 50.0),
    "max_yaw_rate": (0.01, 20.0),
    "max_ay": (0.0, 1000.0),
    "sensor_height": (0.0, 5.0),
    "max_range": (0.5, 300.0),
    "lag": (0.0, 2.0),
    "margin": (0.0, 1.0),
    "corner_radius": (0.0, 5.0),
    "fov": (0.5, math.tau + 0.02),
}
"""What each field can physically be."""
_ANGLES = ("fov", "max_yaw_rate", "sensor_roll", "sensor_pitch", "sensor_yaw")
NULLABLE = ("max_reverse", "max_ax", "max_ay", "max_yaw_accel", "footprint")
"""None is their default, and `crossnav robot` prints it as null."""
_SAFE_WHEN_EMPTY = ("margin", "corner_radius")
_NAMES = (*FIELDS, "footprint")


class AssumedYaw(float):
    """A lidar's yaw that nobody has stated. It counts as 0, and stays marked in copies until replaced."""

    def __repr__(self) -> str:
        return repr(ASSUMED)


class Reading(NamedTuple):
    value: Any
    source: str


Readings = dict[str, Reading]
"""By descriptor field."""


def parse_fields(typed: Mapping[str, Any], place: str = "") -> dict[str, Any]:
    """Some or all of a descriptor's fields, as typed, as numbers.

    Args:
        place: What messages begin with.
    """
    values = {fold_key(name): value for name, value in typed.items()}
    if len(values) < len(typed):
        raise CrossnavError(f"{place}a descriptor field is given in two spellings; keep only one.")
    if parse_number(f"{place}version", values.pop("version", 1)) not in range(1, FORMAT_VERSION + 1):
        raise CrossnavError(
            f"{place}the descriptor's version is not 1 to {FORMAT_VERSION}; upgrade crossnav."
        )
    for name in values:
        if name not in _NAMES:
            similar = difflib.get_close_matches(name, _NAMES, cutoff=0.7)
            require_choice(f"{place}descriptor field", name, similar or _NAMES)
    unset = [name for name in NULLABLE if values.get(name) is None]
    unset += [name for name in _SAFE_WHEN_EMPTY if values.get(name) in (None, "")]
    return {name: parse_field(name, value, place) for name, value in values.items() if name not in unset}


def parse_field(name: str, typed: object, place: str = "") -> float | Polygon:
    word = typed.strip().lower() if isinstance(typed, str) else None
    if typed is None or word == "":
        raise CrossnavError(f"{place}the descriptor lacks {name}, which is left empty; give it a value.")
    if name == "sensor_yaw" and (isinstance(typed, AssumedYaw) or word == ASSUMED):
        return AssumedYaw()
    if name == "footprint":
        if not is_simple(polygon := as_polygon(parse_corners(place + name, typed))):
            raise CrossnavError(
                f"{place}footprint is no outline; give at most {MAX_CORNERS} corners, in order round it."
            )
        return polygon
    value = parse_number(place + name, typed)
    low, high = BOUNDS[name]
    if name in _ANGLES and high < abs(value) <= 360:
        raise CrossnavError(
            f"{place}{name} is {value:g}; give radians, not degrees: {math.radians(value):.4f}."
        )
    return parse_number(place + name, value, low, high)
