"""The distillation loss."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from crossnav.algorithms.samples import Targets
from crossnav.robot.primitives import PRIMITIVES

_TIE = 1e-6
"""Primitives whose D is within this of k*'s trace the same poses."""


class Terms(NamedTuple):
    """The loss, and its parts before weighting. `agreement` is the share of clean states that get k*."""

    loss: Tensor
    imitation: Tensor
    consistency: Tensor
    regret: Tensor
    perturbed: Tensor
    expected_regret: Tensor
    agreement: Tensor


def soft_targets(targets: Targets, temperature: float, softness: float = 1.0) -> Tensor:
    """q = softmax(-D / lambda), mixed with k* alone.

    A body that accelerates slowly traces the same poses with many primitives. The teacher has checked only
    k* beyond those poses, so the others get no share.
    """
    least = (targets.best * targets.discrepancy).sum(1, keepdim=True)
    eligible = targets.best + targets.action_mask * (targets.discrepancy > least + _TIE)
    return torch.lerp(targets.best, _softmin(targets.discrepancy / temperature, eligible), softness)


def cross_entropy(wanted: Tensor, log_policy: Tensor) -> Tensor:
    return -(wanted * log_policy).sum(1).mean()


def expectation(log_policy: Tensor, costs: Tensor) -> Tensor:
    return (log_policy.exp() * costs).sum(1).mean()


def _softmin(costs: Tensor, eligible: Tensor) -> Tensor:
    return (-costs).masked_fill(eligible == 0, -torch.inf).softmax(1)


class DistillationLoss(nn.Module):
    """CE(q, pi(o)) + mu * sum_k pi(k | xi(o)) D(k), and three optional terms, as in `Config`.

    The last `perturbed_rows` of a batch are the perturbed ones; all targets come from clean observations.
    A twist head has the squared error of its twist in place of both terms.
    """

    primitives: Tensor

    def __init__(
        self,
        *,
        temperature: float,
        softness: float = 1.0,
        consistency_weight: float = 0.0,
        perturbed_rows: int = 0,
        perturbed_weight: float = 0.0,
        regret_weight: float = 0.0,
        regret_temperature: float = 1.0,
        expected_regret_weight: float = 0.0,
    ) -> None:
        super().__init__()
        self.temperature, self.softness = temperature, softness
        self.consistency_weight, self.perturbed_rows = consistency_weight, perturbed_rows
        self.perturbed_weight, self.expected_regret_weight = perturbed_weight, expected_regret_weight
        self.regret_weight, self.regret_temperature = regret_weight, regret_temperature
        self.register_buffer("primitives", torch.tensor(PRIMITIVES))

    def forward(self, scores: Tensor, targets: Targets) -> Terms:
        split = max(len(scores) - self.perturbed_rows, 1)
        consistency = regret = perturbed = expected = scores.new_zeros(())
        if scores.shape != targets.best.shape:
            errors = (scores - targets.best @ self.primitives).square()
            imitation = errors[:split].sum(1).mean()
            consistency = errors[split:].mean() if self.perturbed_rows else consistency
            with torch.no_grad():
                chosen = (scores[:split, None] - self.primitives).square().sum(2).argmin(1)
        else:
            log_policy, wanted = scores.log_softmax(1), soft_targets(targets, self.temperature, self.softness)
            imitation, chosen = cross_entropy(wanted[:split], log_policy[:split]), scores[:split].argmax(1)
            if self.perturbed_rows:
                consistency = expectation(log_policy[split:], targets.discrepancy[split:])
                perturbed = cross_entropy(wanted[split:], log_policy[split:])
            expected = expectation(log_policy, targets.regret)
            if self.regret_weight:
                by_cost = _softmin(targets.regret / self.regret_temperature, targets.action_mask)
                regret = cross_entropy(by_cost, log_policy)
        loss = (
            imitation
            + self.consistency_weight * consistency
            + self.regret_weight * regret
            + self.perturbed_weight * perturbed
            + self.expected_regret_weight * expected
        )
        agreement = targets.best[:split].gather(1, chosen[:, None]).mean()
        return Terms(loss, imitation, consistency, regret, perturbed, expected, agreement)
