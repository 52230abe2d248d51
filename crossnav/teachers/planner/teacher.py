"""The teacher: a sampling planner that sees only the observation."""

from typing import Any

import numpy as np

from crossnav.envs.spaces import action_space
from crossnav.errors import require_integer
from crossnav.kernels.geometry import FAR
from crossnav.kernels.jit import allocating_kernel
from crossnav.kernels.records import Record
from crossnav.perception.movers import Movers, find_movers, keep_movers_within
from crossnav.perception.observation import Observation, ObservationArrays, like
from crossnav.robot.body import Body
from crossnav.robot.envelope import envelope_of
from crossnav.robot.primitives import COUNT, PRIMITIVES, STOP
from crossnav.teachers.expert import MAX_REGRET, REGRET_WINDOW, Labels
from crossnav.teachers.planner.beam import Beam, crowd_horizon, search_in_time
from crossnav.teachers.planner.cost import set_up_problem
from crossnav.teachers.planner.crowd_cost import looking_beyond
from crossnav.teachers.planner.guide import Workspace
from crossnav.teachers.planner.stalls import fastest_free_turn, is_stalled, side_to_look
from crossnav.teachers.planner.tree import new_levels, search
from crossnav.teachers.planner.weights import CrowdWeights, StallWeights, Weights
from crossnav.teachers.targets import discrepancies


class _Work(Record):
    scan, movers, beam = Workspace(), Movers(), Beam()


_WORK = _Work.dtype
_OUT_OF_MIND = 0.8
"""A mover that stays this far from wherever the body can get is left out."""


@allocating_kernel
def _plan_in_time(
    w: CrowdWeights,
    body: Body,
    rows: ObservationArrays,
    row: int,
    work: _Work,
    budget: int,
    costs: np.ndarray,
) -> int:
    goal, twist, scan = rows.goals[row], rows.twists[row], work.scan
    problem = set_up_problem(w.base, body, work.movers.standing, goal, twist, scan, crowd_horizon(w, body))
    if work.movers.count:
        problem = looking_beyond(w, body, problem, scan.points, np.float64(goal[0]))
    return search_in_time(
        w, body, problem, scan.points, work.movers, work.beam, twist, rows.previous[row], budget, costs
    )


@allocating_kernel
def _plan(
    weights: np.ndarray,
    crowd_weights: np.ndarray,
    rows: ObservationArrays,
    levels: np.ndarray,
    window: float,
    budget: int,
) -> tuple[np.ndarray, np.ndarray]:
    choices, costs = np.empty(len(rows.bodies), np.int64), np.empty((len(rows.bodies), COUNT), np.float32)
    works, w, crowd = np.empty(1, _WORK), weights[0], crowd_weights[0]
    stalled = crowd_weights[1]
    for row in range(len(choices)):
        body, twist, previous, work = rows.bodies[row], rows.twists[row], rows.previous[row], works[0]
        find_movers(rows.ranges[row], rows.velocities[row], body.max_range, work.movers)
        reach = envelope_of(body).turning_radius + _OUT_OF_MIND
        keep_movers_within(work.movers, reach, body.max_vx, crowd_horizon(crowd, body))
        if work.movers.count:
            choices[row] = _plan_in_time(crowd, body, rows, row, work, budget, costs[row])
            continue
        problem = set_up_problem(w, body, work.movers.standing, rows.goals[row], twist, work.scan, 0.0)
        side = side_to_look(body, work.scan.ranges, rows.goals[row, 1])
        choice = search(
            w, body, problem, work.scan, levels, twist, previous, FAR if side else window, budget, costs[row]
        )
        turn = fastest_free_turn(body, side, costs[row]) if side else STOP
        if turn != STOP:
            choice, costs[row, turn] = turn, costs[row, choice] - REGRET_WINDOW
        elif is_stalled(w, problem, choice, costs[row, choice], stalled.stall):
            choice = _plan_in_time(stalled, body, rows, row, work, budget, costs[row])
        choices[row] = choice
    return choices, costs


class Teacher:
    """Searches a tree of primitives for the cheapest sequence whose sweep is clear of the scan.

    Among moving things it searches farther ahead, in space and time.

    Args:
        budget: Throttles it to this many whole sequences a decision, the most promising first.
    """

    symmetric = True

    def __init__(self, budget: int | None = None) -> None:
        self.budget = 1 << 60 if budget is None else require_integer("budget", budget, 1)
        self.action_space = action_space("primitive")
        self.weights, self.crowd_weights = (
            Weights.array(),
            np.concatenate([CrowdWeights.array(), StallWeights.array()]),
        )

    def plan(self, observation: Observation, window: float = 0.0) -> tuple[np.ndarray, np.ndarray]:
        """The choices, (n,), and each primitive's cost, (n, K), exact within `window` of the least."""
        return _plan(
            self.weights,
            self.crowd_weights,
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
        best, costs = _plan(self.weights, self.crowd_weights, rows, new_levels(), REGRET_WINDOW, self.budget)
        least = costs.min(axis=1, keepdims=True)
        regret = np.where(least < FAR, np.minimum(costs - least, MAX_REGRET), MAX_REGRET)
        regret[np.arange(len(best)), best] = 0
        return Labels(best, discrepancies(rows.bodies, rows.twists, PRIMITIVES[best]), regret)
