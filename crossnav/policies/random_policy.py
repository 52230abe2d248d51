"""The baseline that chooses primitives at random."""

import zlib
from typing import Any

import numpy as np

from crossnav.envs.spaces import action_space
from crossnav.perception.observation import Observation, ObservationArrays, like
from crossnav.robot.primitives import COUNT

# Knuth's 64-bit linear congruential generator.
_MULTIPLIER, _INCREMENT = np.uint64(6364136223846793005), np.uint64(1442695040888963407)


class RandomPolicy:
    """Every primitive is as likely as any other.

    Its state is one random stream for each episode. Where `episode_start` is given, the first goal seeds
    that stream, so an episode is the same in any batch.
    """

    def __init__(self) -> None:
        self.action_space = action_space("primitive")
        self._rng = np.random.default_rng()

    def predict(
        self,
        observation: Observation,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = True,
    ) -> tuple[Any, np.ndarray]:
        goals = ObservationArrays.of(observation).goals
        streams = np.array(
            self._rng.integers(1 << 63, size=len(goals)) if state is None else state, np.uint64
        )
        for row in np.flatnonzero(episode_start):
            streams[row] = zlib.crc32(goals[row].tobytes())
        streams = streams * _MULTIPLIER + _INCREMENT
        return like(observation, (streams >> np.uint64(33)).astype(np.int64) % COUNT), streams
