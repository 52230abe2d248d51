"""Labelled states in a compact form, and the buffer that aggregates them."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.recfunctions import require_fields

from crossnav.perception.observation import Observation, ObservationArrays, keys_of
from crossnav.perception.points import SECTORS
from crossnav.policies.features import Encoder, Features, new_features
from crossnav.robot.body import FIELDS
from crossnav.robot.primitives import COUNT, MIRRORED
from crossnav.teachers.expert import REGRET_WINDOW, Labels
from crossnav.teachers.targets import distinct_primitives

_SHAPES = [array.shape[1:] for array in new_features(1)]
_EDGES = np.cumsum([0, *map(math.prod, _SHAPES)]).tolist()
_RANGE_STEPS = 65535
_LARGEST = float(np.finfo(np.float16).max)
_COMPACT = {"ranges": np.uint16, "previous": np.int32}
"""Ranges are kept in steps of max_range, so that a missing return stays exact."""
_KEYS = keys_of(motion=False)
_OBSERVATION = np.dtype([(name, _COMPACT.get(name, k.dtype), k.sized(SECTORS)) for name, k in _KEYS.items()])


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
    """n labelled states.

    Attributes:
        inputs: (n, F) float16: the `Features`, side by side.
        targets: (n, 4, K) float16: the `Targets`.
        observations: (n,) the clean observations, from which perturbed inputs are encoded.
    """

    inputs: np.ndarray
    targets: np.ndarray
    observations: np.ndarray

    @classmethod
    def empty(cls, count: int) -> "Samples":
        inputs, targets = (count, _EDGES[-1]), (count, len(Targets._fields), COUNT)
        return cls(np.empty(inputs, np.float16), np.empty(targets, np.float16), np.empty(count, _OBSERVATION))

    @classmethod
    def of(cls, observations: Observation, labels: Labels, encoder: Encoder) -> "Samples":
        """From a batch of clean observations and their labels."""
        samples, bodies = cls.empty(len(labels.best)), ObservationArrays.of(observations).bodies
        join_inputs(encoder(observations), samples.inputs)
        best = np.eye(COUNT)[labels.best]
        regret = REGRET_WINDOW * (1 - best) if labels.regret is None else labels.regret
        targets = Targets(best, distinct_primitives(bodies), np.minimum(labels.discrepancy, _LARGEST), regret)
        samples.targets[:] = np.stack(targets, axis=1)
        shares = np.minimum(observations["ranges"] / bodies["max_range"][:, None], 1)
        for key in _KEYS:
            samples.observations[key] = (
                np.rint(shares * _RANGE_STEPS) if key == "ranges" else observations[key]
            )
        return samples

    @classmethod
    def joined(cls, parts: Sequence["Samples"]) -> "Samples":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    @property
    def size(self) -> int:
        return len(self.inputs)


def join_inputs(features: Features, inputs: np.ndarray) -> None:
    for part, start, end in zip(features, _EDGES, _EDGES[1:], strict=False):
        inputs[:, start:end] = part.reshape(len(part), end - start)


def split_inputs(inputs: Any) -> list[Any]:
    """The inverse of `join_inputs`, as views of an array or a tensor."""
    spans = zip(_SHAPES, _EDGES, _EDGES[1:], strict=False)
    return [inputs[:, start:end].reshape(-1, *shape) for shape, start, end in spans]


def unpacked(stored: np.ndarray) -> Observation:
    """`Samples.observations` in the environment's form."""
    observations = {key: stored[key] for key in _KEYS}
    reach = stored["descriptor"][:, FIELDS.index("max_range"), None]
    return observations | {"ranges": stored["ranges"] / np.float32(_RANGE_STEPS) * reach}


def mirrored_labels(labels: Labels) -> Labels:
    """The labels of the same states with left and right swapped."""
    regret = None if labels.regret is None else labels.regret[:, MIRRORED]
    return Labels(MIRRORED[labels.best], labels.discrepancy[:, MIRRORED], regret)


class Buffer:
    """All samples so far or, once they fill `gigabytes`, the newest. Memory is taken only as it fills."""

    def __init__(self, gigabytes: float) -> None:
        self.capacity = max(int(gigabytes * 1e9 / sum(part.nbytes for part in Samples.empty(1))), 1)
        self._samples = Samples.empty(self.capacity)
        self.added = 0

    def __len__(self) -> int:
        return min(self.added, self.capacity)

    def add(self, samples: Samples) -> None:
        # By name, since a checkpoint's keys may be fewer, or in another order.
        samples = samples._replace(observations=require_fields(samples.observations, _OBSERVATION))
        places = np.arange(self.added, self.added + samples.size)[-self.capacity :] % self.capacity
        for held, new in zip(self._samples, samples, strict=True):
            held[places] = new[-self.capacity :]
        self.added += samples.size

    def draw(self, count: int, rng: np.random.Generator) -> Samples:
        """A copy of `count` samples, drawn evenly with replacement."""
        places = rng.integers(len(self), size=count)
        return Samples(*(part.take(places, axis=0) for part in self._samples))
