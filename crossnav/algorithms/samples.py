"""Labelled states in a compact form. They need no torch."""

from collections.abc import Sequence
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.lib.recfunctions import require_fields

from crossnav.perception.observation import KEYS, Observation, ObservationArrays
from crossnav.perception.points import SECTORS
from crossnav.robot.body import FIELDS
from crossnav.robot.primitives import COUNT, MIRRORED
from crossnav.teachers.expert import REGRET_WINDOW, Labels
from crossnav.teachers.targets import distinct_primitives

_RANGE_STEPS = 65535
_LARGEST = float(np.finfo(np.float16).max)
_COMPACT = {"ranges": np.uint16, "previous": np.int32, "velocities": np.float16}
"""Ranges are kept in steps of max_range, so that a missing return stays exact."""
_OBSERVATION = np.dtype(
    [
        *((name, _COMPACT.get(name, key.dtype), key.sized(SECTORS)) for name, key in KEYS.items()),
        ("first", bool),
    ]
)


class Targets(NamedTuple):
    """What is learnt from n states, each (n, K).

    Attributes:
        best: k*, one-hot.
        action_mask: 1 for the primitives that are distinct for the body.
    """

    best: Any
    action_mask: Any
    discrepancy: Any
    regret: Any


class Samples(NamedTuple):
    """n labelled states, episode by episode.

    Attributes:
        targets: (n, 4, K) float16: the `Targets`.
        observations: (n,) records, free of range faults. "first" marks the beginning of an episode.
    """

    targets: np.ndarray
    observations: np.ndarray

    @classmethod
    def empty(cls, count: int) -> "Samples":
        return cls(np.zeros((count, len(Targets._fields), COUNT), np.float16), np.zeros(count, _OBSERVATION))

    @classmethod
    def of(cls, observations: Observation, labels: Labels, episodes: np.ndarray) -> "Samples":
        """From a batch of observations, their labels and the index of each one's episode."""
        samples, bodies = cls.empty(len(labels.best)), ObservationArrays.of(observations).bodies
        best = np.eye(COUNT)[labels.best]
        regret = REGRET_WINDOW * (1 - best) if labels.regret is None else labels.regret
        targets = Targets(best, distinct_primitives(bodies), labels.discrepancy, regret)
        samples.targets[:] = np.minimum(np.stack(targets, axis=1), _LARGEST)
        shares = np.fmin(observations["ranges"] / bodies["max_range"][:, None], 1).clip(0)
        compact = observations | {"ranges": np.rint(shares * _RANGE_STEPS)}
        for key in KEYS.keys() & compact.keys():
            samples.observations[key] = compact[key]
        samples.observations["first"] = np.diff(episodes, prepend=-1) != 0
        return samples

    @classmethod
    def joined(cls, parts: Sequence["Samples"]) -> "Samples":
        return cls(*map(np.concatenate, zip(cls.empty(0), *parts, strict=True)))

    @classmethod
    def read(cls, file: BinaryIO) -> "Samples":
        """The next that `write` wrote."""
        targets = np.load(file, allow_pickle=False)
        # Version 1 of a checkpoint has the network's features first, and fewer keys.
        targets = np.load(file, allow_pickle=False) if targets.ndim == 2 else targets
        return cls(targets, require_fields(np.load(file, allow_pickle=False), _OBSERVATION))

    def write(self, file: BinaryIO) -> None:
        for part in self:
            np.save(file, part, allow_pickle=False)

    @property
    def size(self) -> int:
        return len(self.targets)


def unpacked(stored: np.ndarray) -> Observation:
    """`Samples.observations` in the environment's form."""
    observations: Observation = {name: stored[name].astype(key.dtype) for name, key in KEYS.items()}
    reach = stored["descriptor"][:, FIELDS.index("max_range"), None]
    return observations | {"ranges": stored["ranges"] / np.float32(_RANGE_STEPS) * reach}


def mirrored_labels(labels: Labels) -> Labels:
    """The labels of the same states with left and right swapped."""
    regret = None if labels.regret is None else labels.regret[:, MIRRORED]
    return Labels(MIRRORED[labels.best], labels.discrepancy[:, MIRRORED], regret)
