"""The envelope around an outline, and the outline and margin in a costmap's parameters."""

import numpy as np

from crossnav.files import parse_number
from crossnav.robot.fields import DEFAULT_MARGIN, Reading, Readings
from crossnav.robot.polygon import as_polygon, convex_outline, is_simple, parse_corners
from crossnav.robot.readers.ros_parameters import Parameters, rival_files

_LEAST_REACH = 0.01
_NEARLY_ROUND = 0.9


def envelope_around(points: np.ndarray, source: str) -> Readings:
    """The envelope that holds the origin and (n, 2) points, rounded at the corners if their outline is."""
    x, y = points[:, 0], np.abs(points[:, 1])
    front, rear, half_width = (max(float(reach.max()), _LEAST_REACH) for reach in (x, -x, y))
    from_end, from_side = np.minimum(front - x, rear + x), half_width - y
    # The largest corner arc that passes outside a point at these distances from the two edges.
    fitting = float((from_end + from_side + np.sqrt(2 * from_end * from_side)).min())
    full = min(half_width, (front + rear) / 2)
    corner_radius = min(round(fitting, 6), full) if fitting >= _NEARLY_ROUND * full else 0.0
    envelope = {"front": front, "rear": rear, "half_width": half_width, "corner_radius": corner_radius}
    return {field: Reading(value, source) for field, value in envelope.items()}


def footprint_of(points: np.ndarray, source: str, in_order: bool = True) -> Readings:
    """The polygon through (n, 2) points if they go round one in order, and otherwise their convex hull."""
    is_polygon = in_order and is_simple(as_polygon(points))
    polygon = as_polygon(points) if is_polygon else convex_outline(points)
    return {"footprint": Reading(polygon if is_simple(polygon) else None, source)}


def read_footprint(parameters: Parameters) -> Readings:
    """The envelope of the local costmap, or failing that of the global one, and the local padding."""
    readings = _envelope(parameters, "local_costmap") or _envelope(parameters, "global_costmap")
    if padding := parameters.of_node("local_costmap", "footprint_padding"):
        raised = f", raised from {padding.number():g}" if padding.number() < DEFAULT_MARGIN else ""
        readings["margin"] = Reading(max(padding.number(), DEFAULT_MARGIN), padding.source + raised)
    return readings


def _envelope(parameters: Parameters, costmap: str) -> Readings:
    footprint = parameters.of_node(costmap, "footprint")
    radius = parameters.of_node(costmap, "robot_radius")
    # An empty footprint is how a round robot's file switches the polygon off.
    if footprint and str(footprint.value).replace(" ", "") not in ("", "[]"):
        if radius and radius.path != footprint.path and not (radius.named or footprint.named):
            raise rival_files(footprint, radius)
        corners = parse_corners(footprint.source, footprint.value)
        return envelope_around(corners, footprint.source) | footprint_of(corners, footprint.source)
    if radius:
        reading = Reading(parse_number(radius.source, radius.value, 0.01, 5.0), radius.source)
        envelope = dict.fromkeys(("front", "rear", "half_width", "corner_radius"), reading)
        return envelope | {"footprint": Reading(None, radius.source)}
    return {}
