from math import exp, log

import numpy as np
import pytest
import torch

from crossnav.algorithms.losses import DistillationLoss, soft_targets
from crossnav.algorithms.optimizer import Muon, orthogonalized, rate_at
from crossnav.algorithms.samples import Targets
from crossnav.robot.primitives import COUNT, PRIMITIVES


def targets(discrepancy, action_mask=(1, 1, 1, 1), regret=(0, 0, 0, 0), rows=1):
    """Four primitives, of which the first is k*."""
    columns = ((1, 0, 0, 0), action_mask, discrepancy, regret)
    return Targets(*(torch.tensor([column] * rows, dtype=torch.float32) for column in columns))


def logits(*policies):
    return torch.tensor(policies).log()


HALVING = targets((0, 0.1 * log(2), 0.1 * log(4), 0.1 * log(4)))


def test_soft_targets_fall_with_the_discrepancy():
    assert soft_targets(HALVING, 0.1)[0].tolist() == pytest.approx([1 / 2, 1 / 4, 1 / 8, 1 / 8])
    assert soft_targets(HALVING, 0.1, softness=0.4)[0].tolist() == pytest.approx([0.8, 0.1, 0.05, 0.05])


def test_ties_and_primitives_that_the_body_lacks_get_no_share():
    tied = targets((0, 0, 0.1 * log(3), 0.01), action_mask=(1, 1, 1, 0))
    assert soft_targets(tied, 0.1)[0].tolist() == pytest.approx([3 / 4, 0, 1 / 4, 0])


def test_cross_entropy_by_hand():
    terms = DistillationLoss(temperature=0.1)(logits((0.4, 0.3, 0.2, 0.1)), HALVING)
    assert terms.loss.item() == pytest.approx(-(log(0.4) / 2 + log(0.3) / 4 + log(0.2) / 8 + log(0.1) / 8))
    assert terms.agreement == 1


def test_consistency_is_the_expected_discrepancy_of_the_perturbed_rows():
    loss = DistillationLoss(temperature=1e-3, consistency_weight=5, perturbed_rows=1, perturbed_weight=0.5)
    terms = loss(logits((0.7, 0.1, 0.1, 0.1), (0.1, 0.2, 0.3, 0.4)), targets((0, 1, 2, 4), rows=2))
    assert terms.consistency.item() == pytest.approx(0.2 + 0.6 + 1.6)
    assert terms.loss.item() == pytest.approx(-log(0.7) + 5 * 2.4 - 0.5 * log(0.1))


def test_regret_term_by_hand():
    loss = DistillationLoss(temperature=1e-3, regret_weight=2, regret_temperature=0.1)
    wanted = targets((0, 1, 1, 1), action_mask=(1, 1, 0, 0), regret=(0, 0.1, 0, 0))
    share = 1 / (1 + exp(-1))
    expected = -log(0.4) - 2 * (share * log(0.4) + (1 - share) * log(0.3))
    assert loss(logits((0.4, 0.3, 0.2, 0.1)), wanted).loss.item() == pytest.approx(expected)


def test_a_twist_head_regresses_the_chosen_primitive():
    best = torch.eye(COUNT)[[1, 1]]
    scores = torch.tensor(PRIMITIVES[1]) + torch.tensor([[0.03, 0.04, 0], [0, 0, 0.3]])
    loss = DistillationLoss(temperature=1, consistency_weight=2, perturbed_rows=1)
    assert loss(scores, Targets(best, best, best, best)).loss.item() == pytest.approx(0.0025 + 2 * 0.03)


@pytest.mark.parametrize("shape", [(8, 30), (30, 8)])
def test_orthogonalizing_keeps_the_singular_vectors_and_evens_the_values(shape):
    matrix = np.random.default_rng(0).normal(size=shape)
    left, _, right = np.linalg.svd(matrix, full_matrices=False)
    core = left.T @ orthogonalized(torch.tensor(matrix)).numpy() @ right.T
    assert core == pytest.approx(np.diag(np.diag(core)), abs=1e-9)
    assert np.diag(core) == pytest.approx(0.95, abs=0.3)


def test_first_step_and_decay_by_hand():
    matrix, bias = torch.ones(2, 2, requires_grad=True), torch.ones(2, requires_grad=True)
    matrix.grad, bias.grad = torch.zeros(2, 2), torch.tensor([3.0, -0.5])
    Muon([matrix, bias], lr=0.1, decay=0.5).step()
    assert matrix.flatten().tolist() == pytest.approx([0.95] * 4)
    assert bias.tolist() == pytest.approx([0.9, 1.1])


def test_the_rate_rises_holds_and_ends_low():
    assert [rate_at(x) for x in (0.01, 0.2, 0.65, 1)] == pytest.approx([0.5, 1, 0.5, 0.01])


def test_expected_regret_by_hand():
    loss = DistillationLoss(temperature=1e-3, expected_regret_weight=2)
    terms = loss(logits((0.4, 0.3, 0.2, 0.1)), targets((0, 1, 1, 1), regret=(0, 0.1, 3, 0)))
    assert terms.loss.item() == pytest.approx(-log(0.4) + 2 * (0.03 + 0.6))
