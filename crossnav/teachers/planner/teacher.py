"""The teacher: a sampling planner that sees only the observation."""

from typing import Any

import numpy as np

from crossnav.envs.spaces import action_space
from crossnav.errors import require_integer
from crossnav.kernels.geometry import FAR
from crossnav.kernels.jit import allocating_kernel
from crossnav.perception.observation import Observation, ObservationArrays, like
from crossnav.robot.primitives import COUNT, PRIMITIVES
from crossnav.teachers.expert import REGRET_WINDOW, Labels
from crossnav.teachers.planner.cost import set_up_problem
from crossnav.teachers.planner.guide import Workspace
from crossnav.teachers.planner.tree import new_levels, search
from crossnav.teachers.planner.weights import Weights
from crossnav.teachers.targets import discrepancies

_WORKSPACE = Workspace.dtype


@allocating_kernel
def _plan(
    weights: np.ndarray, rows: ObservationArrays, levels: np.ndarray, window: float, budget: int
) -> tuple[np.ndarray, np.ndarray]:
    choices, costs = np.empty(len(rows.bodies), np.int64), np.empty((len(rows.bodies), COUNT), np.float32)
    scans, w = np.empty(1, _WORKSPACE), weights[0]
    for row in range(len(choices)):
        body, twist, previous = rows.bodies[row], rows.twists[row], rows.previous[row] % COUNT
        problem = set_up_problem(w, body, rows.ranges[row], rows.goals[row], twist, scans[0])
        choices[row] = search(w, body, problem, scans[0], levels, twist, previous, window, budget, costs[row])
    return choices, costs


class Teacher:
    """Searches a tree of primitives for the cheapest sequence whose sweep is clear of the scan.

    Args:
        budget: Throttles it to this many whole sequences a decision, the most promising first.
    """

    def __init__(self, budget: int | None = None) -> None:
        self.budget = 1 << 60 if budget is None else require_integer("budget", budget, 1)
        self.action_space = action_space("primitive")
        self.weights = Weights.array()

    def plan(self, observation: Observation, window: float = 0.0) -> tuple[np.ndarray, np.ndarray]:
        """The choices, (n,), and each primitive's cost, (n, K), exact within `window` of the least."""
        return _plan(
            self.weights,
            ObservationArrays.of(observation),
            new_levels(),
            min(float(window), FAR),
            self.budget,
        )

    def predict(
        self,
        observation: Observation,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = True,
    ) -> tuple[Any, None]:
        return like(observation, self.plan(observation)[0]), None

    def label(self, observations: Observation) -> Labels:
        rows = ObservationArrays.of(observations)
        best, costs = _plan(self.weights, rows, new_levels(), REGRET_WINDOW, self.budget)
        least = costs.min(axis=1, keepdims=True)
        regret = np.where(least < FAR, np.minimum(costs - least, REGRET_WINDOW), REGRET_WINDOW)
        regret[np.arange(len(best)), best] = 0
        return Labels(best, discrepancies(rows.bodies, rows.twists, PRIMITIVES[best]), regret)
