"""The oracle as a policy and as an expert: it plans, checks how the walkers react, and follows the plan."""

import math
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from crossnav.envs.episodes import Episode
from crossnav.envs.spaces import action_space
from crossnav.envs.truth import TrueState
from crossnav.errors import CrossnavError
from crossnav.perception.observation import Observation, ObservationArrays, like
from crossnav.robot.primitives import PRIMITIVES, STOP
from crossnav.routing.fields import window_around
from crossnav.teachers.expert import Labels
from crossnav.teachers.oracle.expansion import Problem
from crossnav.teachers.oracle.heuristic import CostToGo, march
from crossnav.teachers.oracle.search import SAFE_FOR, Effort, first_contact, roll_out, search
from crossnav.teachers.targets import discrepancies
from crossnav.worlds.tasks import MAX_LENGTH, Destination

EFFORTS = (
    Effort(1500, 0.15, 0.3, 1.4, 0.5),
    Effort(5000, 0.4, 0.7, 3.0, 4.0),
    Effort(15000, 0.1, 0.2, 5.0, 4.0),
    Effort(20000, 0.05, 0.1, 3.0, 4.0),
)
"""Tried in turn: the quickest, a coarse one that sees far in a crowd, and finer ones for tight places."""
HORIZON = 8.0
"""Walkers are forecast for this many seconds."""
_RESERVE = 4.0
"""A plan is replaced when it is known to be safe for only this much longer."""
_ROUNDS = 4
"""Walkers react to a plan, so it is made again among their reactions, up to this many times."""
_DRIFT = 0.02
"""A plan is dropped once the body, or a walker near it, is this far from where it should be."""

_COSTS: WeakKeyDictionary[Destination, dict[float, CostToGo]] = WeakKeyDictionary()


class Plan(NamedTuple):
    """A primitive for each tick from step `begun` of an episode, with the `motion` and `discs` that follow.

    It holds for `lasts` ticks, and is free of contact for `safe`.
    """

    episode: Episode
    begun: int
    primitives: np.ndarray
    motion: np.ndarray
    discs: np.ndarray
    safe: int
    lasts: int


class Oracle:
    """Searches in space and time, on the true map and among everyone's true future."""

    privileged = True

    def __init__(self) -> None:
        self.action_space = action_space("primitive")

    def predict(
        self,
        observation: Observation,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = True,
    ) -> tuple[Any, np.ndarray]:
        """Its state is each episode's plan. Without one, it plans anew."""
        truths = _truths(observation)
        actions, plans = np.empty(len(truths), np.int64), np.empty(len(truths), object)
        for row, truth in enumerate(truths):
            actions[row], plans[row] = _decide(truth.after_delay(), None if state is None else state[row])
        return like(observation, actions), plans

    def label(self, observations: Observation) -> Labels:
        rows, best = ObservationArrays.of(observations), np.atleast_1d(self.predict(observations)[0])
        return Labels(best, discrepancies(rows.bodies, rows.twists, PRIMITIVES[best]))


def _truths(observation: Observation) -> np.ndarray:
    if "truth" not in observation:
        raise CrossnavError(
            "the oracle needs the simulator's true state; give it crossnav.with_truth(observation, env)."
        )
    return np.atleast_1d(observation["truth"])


def _timing(truth: TrueState) -> tuple[float, int]:
    """A tick of about 0.1 s, and the ticks for which a primitive is held. Both fit the control period."""
    ticks_a_step = math.ceil(truth.period / 0.1 - 1e-9)
    tick = truth.period / ticks_a_step * max(math.floor(0.1 / truth.period + 1e-9), 1)
    wanted = min(max(0.3 / truth.episode.descriptor.max_vx, 0.3), 0.7)
    return tick, ticks_a_step * max(round(wanted / tick / ticks_a_step), 1)


def _decide(truth: TrueState, plan: Plan | None) -> tuple[int, Plan]:
    tick, hold = _timing(truth)
    start = np.array((*truth.pose_in_terrain, *truth.twist))
    expected = start[None]
    if plan is not None and plan.episode is truth.episode and truth.steps >= plan.begun:
        ticks = (truth.steps - plan.begun) * truth.period / tick
        index = int(ticks + 1e-6)
        if index < plan.lasts and (ticks - index > 1e-3 or _is_on_course(plan, index, truth, start)):
            return plan.primitives[index], plan
        expected = np.concatenate([expected, plan.motion[index + 1 :]])
    plan = _make_plan(truth, start, expected, tick, hold)
    return plan.primitives[0], plan


def _is_on_course(plan: Plan, index: int, truth: TrueState, start: np.ndarray) -> bool:
    dx, dy, turn = (start[:3] - plan.motion[index, :3]).tolist()
    if math.hypot(dx, dy) + abs(math.remainder(turn, 2 * math.pi)) * 0.5 > _DRIFT:
        return False
    if not plan.discs.shape[1]:
        return True
    discs = truth.forecast(start[None], 0, 0.1)[0, :, :2]
    is_near = np.abs(discs - start[:2]).max(axis=1) < 4
    return not (np.abs(discs - plan.discs[index, :, :2])[is_near] > 5 * _DRIFT).any()


def _make_plan(truth: TrueState, start: np.ndarray, expected: np.ndarray, tick: float, hold: int) -> Plan:
    episode, ticks, reserve = truth.episode, round(HORIZON / tick), round(_RESERVE / tick)
    forecasts, plans = [truth.forecast(expected, ticks, tick)], []
    for _ in range(_ROUNDS):
        primitives, arrives = _search(episode, np.concatenate(forecasts[-2:], axis=1), start, tick, hold)
        motion = roll_out(episode.body, start, primitives, tick)
        forecasts.append(discs := truth.forecast(motion, ticks, tick))
        safe = first_contact(episode.body, motion, discs) if discs.shape[1] else len(motion) + reserve
        safe = safe if arrives else min(safe, len(primitives))
        lasts = min(max((safe - reserve) // hold, 1) * hold, len(primitives))
        plans.append(Plan(episode, truth.steps, primitives, motion, discs, safe, lasts))
        if safe > reserve or not discs.shape[1]:
            break
    return max(plans, key=lambda plan: plan.safe)


def _search(
    episode: Episode, discs: np.ndarray, start: np.ndarray, tick: float, hold: int
) -> tuple[np.ndarray, bool]:
    """A primitive for each tick, and whether they reach the goal."""
    for effort in EFFORTS:
        costs, goal = _costs(episode, effort.cramped_price), episode.task.destination.goal
        problem = Problem(episode.terrain.groups, discs, costs, goal, float(episode.tolerance), tick, hold)
        primitives, to_go = search(problem, episode.body, start, effort)
        # Where walkers are what blocks the way, a safe wait does more than a finer search.
        can_wait = (
            len(primitives) >= int(SAFE_FOR / tick) and (np.abs(discs[..., :2] - start[:2]).max(2) < 3).any()
        )
        if not to_go or (can_wait and effort is not EFFORTS[0]):
            break
    return primitives if len(primitives) else np.full(hold, STOP), not to_go


def _costs(episode: Episode, cramped_price: float) -> CostToGo:
    destination = episode.task.destination
    known = _COSTS.setdefault(destination, {})
    if cramped_price not in known:
        # Episodes that share a goal start up to MAX_LENGTH from it.
        grid = window_around(
            episode.terrain.coarse, *destination.goal, max(episode.task.length, MAX_LENGTH) + 5
        )
        known[cramped_price] = CostToGo(grid, march(grid, episode.body, destination.goal, cramped_price))
    return known[cramped_price]
