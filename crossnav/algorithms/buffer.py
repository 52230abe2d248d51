"""The states gathered so far, with the network's features of each, and the batches drawn from them."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from crossnav.algorithms.config import Config
from crossnav.algorithms.perturbation import Perturbation
from crossnav.algorithms.samples import Samples, unpacked
from crossnav.errors import CrossnavError
from crossnav.perception.observation import Observation
from crossnav.policies.network import Network, feature_shapes


class Buffer:
    """All samples so far or, once they fill `gigabytes`, the newest.

    The features of our own forms cost more than a gradient, and are kept on the network's device.
    A user's module has none.
    """

    def __init__(self, gigabytes: float, network: Network) -> None:
        self._network, self._shapes = network, feature_shapes(network)
        self._widths = [math.prod(shape) for shape in self._shapes]
        kept = sum(self._widths) if network.architecture else 0
        size = 2 * kept + sum(part.nbytes for part in Samples.empty(1))
        self.capacity, self.added = max(int(gigabytes * 1e9 / size), 1), 0
        self._samples = Samples.empty(self.capacity)
        try:
            self._features = torch.empty((self.capacity, kept), dtype=torch.float16, device=network.device)
        except torch.OutOfMemoryError as error:
            raise CrossnavError(
                f"memory is {gigabytes:g} GB, more than the GPU has free; lower it, or use the device cpu."
            ) from error

    def __len__(self) -> int:
        return min(self.added, self.capacity)

    def add(self, samples: Samples) -> None:
        places = np.arange(self.added, self.added + samples.size)[-self.capacity :] % self.capacity
        for held, new in zip(self._samples, samples, strict=True):
            held[places] = new[-self.capacity :]
        if self._features.numel() and samples.size:
            features = self.encode(unpacked(samples.observations[-self.capacity :]))
            self._features[self._network.as_tensor(places)] = features.half()
        self.added += samples.size

    def draw(self, config: Config, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        """The features, side by side, and the targets of a batch. Its last rows are perturbed.

        For a network with a state, the rows are runs of `sequence_length`, and a last column marks the first
        step of each episode.
        """
        length = config.sequence_length if self._network.state_size else 1
        starts = rng.integers(len(self), size=(max(config.batch_size // length, 1), 1))
        places = (starts + np.arange(length)).ravel() % len(self)
        clean = max(len(places) - config.perturbed_rows, 1)
        as_tensor = self._network.as_tensor
        if self._features.numel():
            features = self._features.index_select(0, as_tensor(places)).float()
        else:
            features = self.encode(unpacked(self._samples.observations[places]))
        if clean < len(places):
            perturb = Perturbation(config.max_dropout, config.max_range_noise, config.max_spurious)
            features[clean:] = self.encode(perturb(unpacked(self._samples.observations[places[clean:]]), rng))
        if self._network.state_size:
            features = torch.cat([features, as_tensor(self._samples.observations["first"][places, None])], 1)
        return features, as_tensor(self._samples.targets.take(places, 0))

    def encode(self, observations: Observation) -> Tensor:
        return torch.cat(
            [part.reshape(len(part), -1).float() for part in self._network.features(observations)], 1
        )

    def split(self, features: Tensor) -> list[Tensor]:
        """The inverse of `encode`'s joining, as views."""
        parts = features[:, : sum(self._widths)].split(self._widths, 1)
        return [part.reshape(-1, *shape) for part, shape in zip(parts, self._shapes, strict=True)]


class Batches(NamedTuple):
    """Some steps' batches as imitation takes them. Each depends only on its step."""

    buffer: Buffer
    config: Config
    steps: range

    def __iter__(self) -> Iterator[dict[str, Tensor]]:  # type: ignore[override]
        for step in self.steps:
            features, targets = self.buffer.draw(self.config, np.random.default_rng([self.config.seed, step]))
            yield {"obs": features, "acts": targets}
