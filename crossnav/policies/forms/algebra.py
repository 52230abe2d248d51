"""Fixed geometry as few tensor operations, since a runtime spends longer on starting one than on its sums.

Tensors are (n, groups, rows, columns). Each column is a primitive, a heading or a point. A *form* is a numpy
vector that weighs the rows, so formulas are written with forms and worked out once, into constant matrices.
A complex form stands for a vector in the plane.
"""

from collections.abc import Iterable
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from crossnav.robot.body import FIELDS


class Constants(nn.Module):
    """A module whose arrays move with it, and are not stored with its weights."""

    def keep(self, name: str, values: Any) -> None:
        self.register_buffer(name, torch.tensor(np.array(values), dtype=torch.float32), persistent=False)

    def __getattr__(self, name: str) -> Any:
        return super().__getattr__(name)


def rows_named(names: Iterable[str]) -> Any:
    """The form that picks each row, under the row's name."""
    names = list(names)
    return SimpleNamespace(**dict(zip(names, np.eye(len(names)), strict=True)))


STATE = rows_named([*FIELDS, "vx", "vy", "yaw_rate", "goal_x", "goal_y", "one"])
"""The rows of the descriptor, the twist and the goal."""
LANE_SIDE = STATE.half_width + STATE.margin


def dot(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """The product of two forms, or the scalar product of two complex ones, as a matrix over pairs of rows."""
    return np.multiply.outer(one.conj(), other).real


class Products(Constants):
    """Sums of products of two rows. Each of `sums` is (groups, rows, left row, right row), and is one result.

    Args:
        angles: With these forms, a left row is the sine of one of them.
    """

    def __init__(self, *sums: Any, angles: np.ndarray | None = None) -> None:
        super().__init__()
        arrays, self._takes_sines = [np.array(one) for one in sums], angles is not None
        used = np.sum([abs(one).sum((0, 1)) for one in arrays], 0) > 1e-9
        left, right = np.nonzero(used)
        self.keep("left", (np.eye(len(used)) if angles is None else angles)[left])
        self.keep("right", np.eye(used.shape[1])[right])
        self._names = [f"sum_{index}" for index in range(len(sums))]
        for name, one in zip(self._names, arrays, strict=True):
            self.keep(name, one[..., left, right])

    def forward(self, rows: Tensor) -> list[Tensor]:
        left = self.left @ rows
        products = (left.sin() if self._takes_sines else left) * (self.right @ rows)
        return [getattr(self, name) @ products for name in self._names]
