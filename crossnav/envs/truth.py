"""The true state of an environment, for policies and teachers that declare themselves `privileged`."""

import math
from typing import Any

import numpy as np

from crossnav.envs.movement import command_in_force, pose_of
from crossnav.envs.simulator import People, Simulator, people_in
from crossnav.envs.state import EnvState, Rules
from crossnav.errors import CrossnavError, require_number
from crossnav.kernels.geometry import FAR
from crossnav.kernels.jit import allocating_kernel, kernel
from crossnav.perception.observation import Observation
from crossnav.robot.body import Body
from crossnav.robot.motion import Twist, advance, pose_at, tick_of
from crossnav.worlds.crowds.walkers import NOBODY, Walkers, move_crowd
from crossnav.worlds.people import Crowd

MAX_FORECAST = 600.0


def is_privileged(policy: Any) -> bool:
    return getattr(policy, "privileged", False) is True


def with_truth(observation: Observation, env: Any, rows: Any = None) -> Observation:
    """The latest observation of an environment with one more key, "truth": a TrueState, or an array of them.

    Args:
        env: From `gym.make` or `gym.make_vec`, a `NavigationVecEnv` or a `Simulator`.
        rows: The environments that the observation is of. Default: all.

    Returns:
        A new dict, for a policy that is `privileged`.

    Raises:
        CrossnavError: `env` is not crossnav's.
    """
    simulator = getattr(getattr(env, "unwrapped", env), "simulator", env)
    if not isinstance(simulator, Simulator):
        raise CrossnavError(f"env is a {type(env).__name__}; give crossnav's own, single or vector.")
    if np.ndim(observation["goal"]) == 1:
        return {**observation, "truth": TrueState(simulator, int(rows or 0))}
    indices = range(simulator.count) if rows is None else np.asarray(rows).tolist()
    return {**observation, "truth": np.array([TrueState(simulator, index) for index in indices])}


def observations_for(policy: Any, simulator: Simulator, rows: Any, clean: bool = False) -> Observation:
    """`Simulator.observations`, with the truth if the policy is privileged."""
    observations = simulator.observations(rows, clean)
    return with_truth(observations, simulator, rows) if is_privileged(policy) else observations


def _copied(records: np.ndarray) -> np.ndarray:
    """By way of bytes, which numpy copies much faster than nested records."""
    return np.frombuffer(bytearray(records.tobytes()), records.dtype)


class TrueState:
    """One environment at one moment, in the map's frame. Later steps do not change it.

    Attributes:
        episode: Its `world` is the true map. It has the `descriptor`, `goal` and `tolerance` too.
        steps: How many have been taken, of `period` seconds each.
    """

    def __init__(self, simulator: Simulator, index: int) -> None:
        batch, self.episode = simulator.batch, simulator.episodes[index]
        self._rules, self._states = batch.rules[:1], _copied(batch.states[index : index + 1])
        self.steps, self.period = int(self._states["steps"][0]), 1 / simulator.settings.control_hz
        self._crowd, self._walkers = self._states["crowd"], NOBODY
        if (count := self._crowd["count"][0]) and self._crowd["has_walkers"][0]:
            self._walkers = Walkers(_copied(batch.walkers[index, :count]), simulator.waypoints[index])

    @property
    def pose(self) -> np.ndarray:
        return np.add(self.pose_in_terrain, (*self.episode.terrain.corner, 0))

    @property
    def pose_in_terrain(self) -> tuple[float, float, float]:
        """Measured from the terrain's corner, as kernels want it."""
        return self._states["pose"].item()

    @property
    def twist(self) -> tuple[float, float, float]:
        return self._states["twist"].item()

    @property
    def people(self) -> People:
        return people_in(self._states[0])

    def future(self, seconds: float) -> tuple[np.ndarray, np.ndarray]:
        """Everyone's (steps + 1, n, 2) centres from now on, NaN while they are absent, and (n,) radii.

        It is what happens if the robot stands where it is. Those who yield will react to its moves.
        """
        steps = math.ceil(require_number("seconds", seconds, 0, MAX_FORECAST) / self.period - 1e-9)
        ticks = math.ceil(self.period / 0.1 - 1e-9)
        discs = self.forecast(
            np.array([(*self.pose_in_terrain, 0, 0, 0)]), steps * ticks, self.period / ticks
        )
        centres = discs[::ticks, :, :2].astype(float)
        return np.where(centres < FAR, centres + self.episode.terrain.corner, np.nan), discs[0, :, 2]

    def forecast(self, motion: np.ndarray, ticks: int, tick: float) -> np.ndarray:
        """(ticks + 1, n, 3) x, y and radii in the terrain, round a robot with a pose and twist for each tick.

        The robot stays at the last row of `motion`, (m, 6).
        """
        walkers = Walkers(_copied(self._walkers.walkers), self._walkers.waypoints)
        return _forecast(_copied(self._crowd)[0], walkers, self.episode.body, motion, ticks, tick)

    def after_delay(self) -> "TrueState":
        """The state at which a command given now takes effect."""
        if not self._rules["delay"][0]:
            return self
        later = object.__new__(TrueState)
        vars(later).update(vars(self), _states=_copied(self._states))
        later._crowd = later._states["crowd"]
        later._walkers = Walkers(_copied(self._walkers.walkers), self._walkers.waypoints)
        _run_queue(self._rules[0], later._states[0], later._walkers, self.episode.body)
        return later


@allocating_kernel
def _forecast(
    crowd: Crowd, people: Walkers, body: Body, motion: np.ndarray, ticks: int, tick: float
) -> np.ndarray:
    discs = np.empty((ticks + 1, crowd.count, 3), np.float32)
    for index in range(ticks + 1):
        for person in range(crowd.count):
            disc = discs[index, person]
            disc[0], disc[1], disc[2] = crowd.x0[person], crowd.y0[person], crowd.radius[person]
        x, y, yaw, vx, vy, yaw_rate = motion[min(index, len(motion) - 1)]
        twist = Twist(vx, vy, yaw_rate) if index < len(motion) else Twist(0.0, 0.0, 0.0)
        move_crowd(crowd, people, body, pose_at(x, y, yaw), twist, tick)
    return discs


@kernel
def _run_queue(rules: Rules, state: EnvState, people: Walkers, body: Body) -> None:
    pose, twist, elapsed = (
        pose_of(state.pose),
        Twist(state.twist.vx, state.twist.vy, state.twist.yaw_rate),
        0.0,
    )
    while elapsed < rules.delay - 1e-9:
        duration = min((rules.delay - elapsed - 1e-9) % rules.period + 1e-9, 0.1)
        move_crowd(state.crowd, people, body, pose, twist, duration)
        pose, twist = advance(pose, twist, command_in_force(rules, state, elapsed), tick_of(body, duration))
        elapsed += duration
    state.pose.x, state.pose.y, state.pose.yaw = pose.x, pose.y, pose.yaw
    state.twist.vx, state.twist.vy, state.twist.yaw_rate = twist
