"""Descriptor values as read from a robot's files, each with its source."""

from typing import NamedTuple

import numpy as np

ASSUMED = "assumed"
"""How the source of a value that no file states begins."""

_LEAST_REACH = 0.01
_NEARLY_ROUND = 0.9


class Reading(NamedTuple):
    value: float
    source: str


Readings = dict[str, Reading]
"""By descriptor field."""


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
