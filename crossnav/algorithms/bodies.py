"""The bodies that training draws."""

import dataclasses
from dataclasses import dataclass

import numpy as np

from crossnav.policies.card import BodyRange, quantities, whole_range
from crossnav.robot.body import FIELDS
from crossnav.robot.coverage import sample_descriptor
from crossnav.robot.descriptor import Descriptor
from crossnav.robot.fields import BOUNDS

SPREAD = 1.15
HELD_OUT_SPREAD = 1.25
"""A body has another's size if its length and its width are both within this factor."""
_VARIED = [name for name in FIELDS if not name.startswith("sensor_") and name not in ("height", "fov")]


@dataclass(frozen=True)
class Bodies:
    """Draws from the whole trained range, or `around` one body; never one of the size of `held_out`.

    Attributes:
        spread: The greatest factor by which a field differs from that of `around`.
    """

    around: Descriptor | None = None
    held_out: Descriptor | None = None
    spread: float = SPREAD

    def __call__(self, rng: np.random.Generator) -> Descriptor:
        if self.around:
            return _near(self.around, self.spread, rng)
        while True:
            body = sample_descriptor(rng)
            if not (self.held_out and same_size(body, self.held_out)):
                return body

    @property
    def source(self) -> "Descriptor | Bodies":
        """What the environment takes as its `descriptor`."""
        return self.around if self.around and self.spread == 1 else self

    @property
    def trained_range(self) -> BodyRange:
        if not self.around:
            return whole_range()
        centre = {name: float(values[0]) for name, values in quantities(self.around.to_vector()).items()}
        # A ramp is the ratio of two fields, which vary apart.
        factors = {name: self.spread ** (1 if name in FIELDS else 2) for name in centre}
        spans = {name: (value / factors[name], value * factors[name]) for name, value in centre.items()}
        # A wider view changes only how much of the ranges is remembered.
        return spans | {"fov": (centre["fov"], whole_range()["fov"][1])}


def same_size(one: Descriptor, other: Descriptor) -> bool:
    ratios = (one.front + one.rear) / (other.front + other.rear), one.half_width / other.half_width
    return all(1 / HELD_OUT_SPREAD <= ratio <= HELD_OUT_SPREAD for ratio in ratios)


def _near(centre: Descriptor, spread: float, rng: np.random.Generator) -> Descriptor:
    driven, values = centre.to_body(), {}
    for name in _VARIED:
        values[name] = float(np.clip(driven[name] * spread ** rng.uniform(-1, 1), *BOUNDS[name]))
    roundest = min(values["half_width"], (values["front"] + values["rear"]) / 2)
    values["corner_radius"] = min(values["corner_radius"], roundest)
    if centre.max_range < 2 * centre.turning_radius:  # A larger body must not outgrow its lidar.
        values["max_range"] = centre.max_range * spread
    return dataclasses.replace(centre, **values)
