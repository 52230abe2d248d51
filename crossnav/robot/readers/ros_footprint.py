"""The envelope and the margin in a Nav2 or move_base costmap's parameters."""

import ast

import numpy as np

from crossnav.errors import CrossnavError
from crossnav.files import parse_number
from crossnav.robot.descriptor import DEFAULT_MARGIN
from crossnav.robot.readers.readings import Reading, Readings, envelope_around
from crossnav.robot.readers.ros_parameters import Parameter, Parameters, rival_files


def read_footprint(parameters: Parameters) -> Readings:
    """The envelope of the local costmap, or failing that of the global one, and the local padding."""
    readings = _envelope(parameters, "local_costmap") or _envelope(parameters, "global_costmap")
    if padding := _of_costmap(parameters, "local_costmap", "footprint_padding"):
        raised = f", raised from {padding.number():g}" if padding.number() < DEFAULT_MARGIN else ""
        readings["margin"] = Reading(max(padding.number(), DEFAULT_MARGIN), padding.source + raised)
    return readings


def _of_costmap(parameters: Parameters, costmap: str, name: str) -> Parameter | None:
    """A costmap's own parameter, or the one common to all: under `/**`, or at the top of a ROS 1 file."""
    return parameters.get((costmap,), name) or parameters.get((), name)


def _envelope(parameters: Parameters, costmap: str) -> Readings:
    footprint = _of_costmap(parameters, costmap, "footprint")
    radius = _of_costmap(parameters, costmap, "robot_radius")
    # An empty footprint is how a round robot's file switches the polygon off.
    if footprint and str(footprint.value).replace(" ", "") not in ("", "[]"):
        if radius and radius.path != footprint.path and not (radius.named or footprint.named):
            raise rival_files(footprint, radius)
        return envelope_around(_corners(footprint), footprint.source)
    if radius:
        reading = Reading(parse_number(radius.source, radius.value, 0.01, 5.0), radius.source)
        return dict.fromkeys(("front", "rear", "half_width", "corner_radius"), reading)
    return {}


def _corners(footprint: Parameter) -> np.ndarray:
    try:
        typed = footprint.value
        corners = ast.literal_eval(typed.strip()) if isinstance(typed, str) else typed
        points = np.array([[parse_number("", value, -5.0, 5.0) for value in corner] for corner in corners])
        if len(points) < 3 or points.shape[1] != 2 or not np.ptp(points, axis=0).all():
            raise ValueError("not a polygon")
    except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError) as error:
        raise CrossnavError(
            f"{footprint.source} is malformed; give three or more corners as [[x, y], ...], "
            "in metres and with points for decimals."
        ) from error
    return points
