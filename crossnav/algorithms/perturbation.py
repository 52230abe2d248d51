"""The perturbation of the consistency loss: the environment's own range faults, at random strengths."""

from typing import NamedTuple

import numpy as np

from crossnav.envs.faults import corrupt
from crossnav.envs.state import RandomStream, RangeFaults
from crossnav.kernels.jit import kernel
from crossnav.perception.observation import Observation, ObservationArrays

_RARER_SHARE = 0.25
"""Noise and spurious returns each join the dropout in this share of scans."""


class _Faults(RangeFaults, RandomStream):
    """One scan's strengths, and its random numbers."""


class Perturbation(NamedTuple):
    """The greatest strength of each fault."""

    dropout: float
    range_noise: float = 0.0
    spurious: float = 0.0

    def __call__(self, observations: Observation, rng: np.random.Generator) -> Observation:
        """A batch with fresh strengths and a fresh mask for every scan."""
        ranges, bodies = (
            np.array(observations["ranges"], np.float32),
            ObservationArrays.of(observations).bodies,
        )
        faults = _Faults.array(len(ranges))
        for name, greatest in self._asdict().items():
            present = name == "dropout" or rng.random(len(faults)) < _RARER_SHARE
            faults[name] = greatest * rng.random(len(faults)) * present
        faults["random"] = rng.bit_generator.random_raw(len(faults))
        _corrupt_all(faults, bodies, ranges)
        return observations | {"ranges": ranges}


@kernel
def _corrupt_all(faults: np.ndarray, bodies: np.ndarray, ranges: np.ndarray) -> None:
    for row in range(len(ranges)):
        corrupt(faults[row], faults[row], bodies[row], ranges[row])
