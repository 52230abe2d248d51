"""The perturbation of the consistency loss: the environment's own range faults, at random strengths."""

from typing import NamedTuple

import numpy as np

from crossnav.envs.faults import corrupt
from crossnav.envs.spaces import Observation
from crossnav.kernels.jit import kernel
from crossnav.teachers.expert import as_rows

_FAULTS = np.dtype([("dropout", float), ("range_noise", float), ("spurious", float), ("random", np.uint64)])
_RARER_SHARE = 0.25
"""Noise and spurious returns each join the dropout in this share of scans."""


class Perturbation(NamedTuple):
    """The greatest strength of each fault."""

    dropout: float
    range_noise: float = 0.0
    spurious: float = 0.0

    def __call__(self, observations: Observation, rng: np.random.Generator) -> Observation:
        """A batch with fresh strengths and a fresh mask for every scan."""
        ranges, bodies = np.array(observations["ranges"], np.float32), as_rows(observations).bodies
        faults = np.empty(len(ranges), _FAULTS)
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
