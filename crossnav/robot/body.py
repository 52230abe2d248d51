"""The descriptor as kernels and observations hold it: a float32 vector with named fields."""

import numpy as np

from crossnav.kernels.jit import Record

FIELDS = (
    "front",
    "rear",
    "half_width",
    "height",
    "max_vx",
    "max_vy",
    "max_yaw_rate",
    "sensor_height",
    "max_range",
    "max_reverse",
    "max_ax",
    "max_ay",
    "max_yaw_accel",
    "lag",
    "margin",
    "corner_radius",
    "sensor_x",
    "sensor_y",
    "sensor_roll",
    "sensor_pitch",
    "sensor_yaw",
    "fov",
)
"""The order of `obs["descriptor"]`."""

BODY = np.dtype([(name, np.float32) for name in FIELDS], align=True)
Body = Record
"""One record of dtype BODY."""


def as_bodies(vectors: np.ndarray) -> np.ndarray:
    """Descriptor vectors, (n, 22) or (22,), as BODY records, (n,)."""
    return np.frombuffer(np.ascontiguousarray(vectors, np.float32), BODY)
