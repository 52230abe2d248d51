"""The protocol of anything that labels observations for distillation."""

from typing import NamedTuple, Protocol

import numpy as np

from crossnav.perception.observation import Observation


class Labels(NamedTuple):
    """An expert's verdict on n observations.

    Attributes:
        best: (n,) k*.
        discrepancy: (n, K) D.
        regret: (n, K) how much more the best plan behind each primitive costs, up to MAX_REGRET;
            None from an expert that has no costs.
    """

    best: np.ndarray
    discrepancy: np.ndarray
    regret: np.ndarray | None = None


REGRET_WINDOW, MAX_REGRET = 0.3, 3.0
"""Regrets are exact up to the first. The second is that of a collision."""


class Expert(Protocol):
    def label(self, observations: Observation) -> Labels:
        """Label a batch of observations."""
