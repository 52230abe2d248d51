"""The descriptor as kernels and observations hold it: a float32 vector with named fields."""

import numpy as np

from crossnav.kernels.records import FLOAT32, Record


class Body(Record):
    """The fields of a `Descriptor`, with its speeds capped and its defaults filled."""

    front = rear = half_width = height = max_vx = max_vy = max_yaw_rate = sensor_height = max_range = FLOAT32
    max_reverse = max_ax = max_ay = max_yaw_accel = lag = margin = corner_radius = FLOAT32
    sensor_x = sensor_y = sensor_roll = sensor_pitch = sensor_yaw = fov = FLOAT32


FIELDS: tuple[str, ...] = Body.dtype.names or ()
"""The order of `obs["descriptor"]`."""


def as_bodies(vectors: np.ndarray) -> np.ndarray:
    """Descriptor vectors, (n, 22) or (22,), as Body records, (n,)."""
    return np.frombuffer(np.ascontiguousarray(vectors, np.float32), Body.dtype)
