"""The optimizer, and its learning rate's schedule."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

FINAL_RATE = 0.01
"""As a share of the peak."""
_WARM_UP, _DECAY = 0.02, 0.7
_MOMENTUM, _SQUARES_MOMENTUM = 0.9, 0.99
_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
_ITERATIONS = 5
_LARGE = 64
"""Smaller matrices gain nothing from bfloat16."""


def prefers_bfloat16(device: torch.device) -> bool:
    """Without the processor's own instructions for it, bfloat16 is slower than float32."""
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def rate_at(progress: float) -> float:
    """The share of the peak rate: a brief rise, a plateau, then a straight fall. `progress` is 0 to 1."""
    return max(min(progress / _WARM_UP, 1, (1 - progress) / _DECAY), FINAL_RATE)


def orthogonalized(matrix: Tensor) -> Tensor:
    """About U V' of the matrix's SVD, by Newton-Schulz iteration."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalized(matrix.T).T
    a, b, c = _NEWTON_SCHULZ
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(_ITERATIONS):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=b, alpha=c), matrix, beta=a)
    return matrix


class Muon(torch.optim.Optimizer):
    """Orthogonalized momentum for matrices (Jordan et al., 2024), and Adam's rule for other weights.

    torch's own Muon takes only matrices, computes in bfloat16 even where that is slow, and reads its rate on
    the host, which a CUDA graph cannot do.

    Attributes:
        rate: The learning rate, to be changed in place.
    """

    def __init__(self, params: Iterable[Tensor], lr: float, decay: float = 0.0) -> None:
        super().__init__(params, {})
        self.weights: list[Tensor] = [w for w in self.param_groups[0]["params"] if w.requires_grad]
        self.rate, self._decay = torch.tensor(lr, device=self.weights[0].device), decay
        self._precision = torch.bfloat16 if prefers_bfloat16(self.rate.device) else torch.float32
        for weight in self.weights:
            self.state[weight] = {"momentum": torch.zeros_like(weight), "squares": torch.zeros_like(weight)}

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        for weight in self.weights:
            if (gradient := weight.grad) is None:
                continue
            momentum, squares = self.state[weight].values()
            momentum.lerp_(gradient, 1 - _MOMENTUM)
            if weight.ndim > 1 and min(len(weight), weight[0].numel()) > 1:
                matrix = gradient.lerp(momentum, _MOMENTUM).flatten(1)
                matrix = matrix.to(self._precision) if min(matrix.shape) >= _LARGE else matrix
                # The factor gives the update the size of Adam's, so that one rate serves both.
                update = orthogonalized(matrix).reshape_as(weight).float() * (0.2 * max(matrix.shape) ** 0.5)
                update = update.add_(weight, alpha=self._decay)
            else:
                update = momentum / (squares.lerp_(gradient.square(), 1 - _SQUARES_MOMENTUM).sqrt() + 1e-8)
            weight.addcmul_(update, self.rate, value=-1)
