"""Users' policies, in whatever form they come, behind one `predict`."""

import inspect
import random
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import gymnasium as gym
import numpy as np

from crossnav.envs import spaces
from crossnav.envs.truth import is_privileged
from crossnav.errors import CrossnavError
from crossnav.perception.observation import MOTION_KEY, Observation, ObservationArrays
from crossnav.perception.points import SECTORS
from crossnav.policies.views.masks import action_masks
from crossnav.policies.views.trained import is_sb3_model, training_wrappers
from crossnav.policies.views.wrappers import WrapperChain, WrapperSource, load_wrappers, take_rows
from crossnav.robot.descriptor import Descriptor
from crossnav.robot.primitives import COUNT, STOP


def with_motion(observation: Observation, motion: bool) -> Observation:
    """The observation with velocities, which are zeros if it had none, or without them."""
    if motion == (MOTION_KEY in observation):
        return observation
    if motion:
        return {**observation, MOTION_KEY: np.zeros((*np.shape(observation["ranges"]), 2), np.float32)}
    return {key: value for key, value in observation.items() if key != MOTION_KEY}


class Adapted:
    """A user's policy. It sees one episode's observations at a time, with that episode's own state.

    What it may declare, as attributes:
        action_space: Without one, it is called on a made-up observation to see what it returns.
        observation_space: With one, it gets velocities only if that has them.
        wrappers: Its observation wrappers, innermost first.
        batched: True if it takes whole batches, draws no random numbers, and keeps any memory in a state
            with a row for each observation.
        privileged: True if its observations should hold the simulator's true state, as "truth".
        reset: Called before each episode, with `seed` if it takes one.
    """

    def __init__(self, source: Any, name: str, wrappers: Sequence[WrapperSource] = ()) -> None:
        self.source, self.name, self.privileged = source, name, is_privileged(source)
        self.wrappers = load_wrappers(tuple(wrappers or getattr(source, "wrappers", ())))
        if is_sb3_model(source):
            self.wrappers = training_wrappers(source, name, self.wrappers)
        self._takes_batch_only = getattr(source, "batched", False) is True
        self.batched = self._takes_batch_only and not self.wrappers
        self._layout_known = self._takes_batch_only
        self._function = getattr(source, "predict", source)
        self._keywords = _accepted(self._function, "state", "episode_start", "deterministic")
        self._takes_masks = "action_masks" in inspect.signature(self._function).parameters
        self._keywords += ("action_masks",) * self._takes_masks
        _check_space(name, getattr(source, "action_space", None))
        self._takes_motion: bool | None = None
        self._seed = 0

    @cached_property
    def action_space(self) -> gym.Space:
        declared = getattr(self.source, "action_space", None)
        if declared is not None:
            return spaces.action_space("primitive" if isinstance(declared, gym.spaces.Discrete) else "twist")
        action = STOP
        for motion in (False, True):
            # A fault is reported where it has an episode's seed.
            with suppress(Exception, SystemExit):
                self.reset(0)
                action = self._decide(with_motion(_made_up_observation(), motion), None, True, True)[0]
                break
        return spaces.action_space("twist" if _size(action) == 3 else "primitive")

    def reset(self, seed: int = 0) -> None:
        """Make what follows independent of earlier episodes: seed its generators, and call its `reset`."""
        self._seed = seed
        for generator in self._generators:
            if isinstance(generator, np.random.Generator):
                generator.bit_generator.state = type(generator.bit_generator)(seed).state  # type: ignore[call-arg]
            else:
                generator.seed(seed % 2**32)
        if callable(reset := getattr(self.source, "reset", None)):
            reset(**dict.fromkeys(_accepted(reset, "seed"), seed))

    def predict(
        self,
        observation: Observation,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = True,
    ) -> tuple[Any, Any]:
        mode = "primitive" if isinstance(self.action_space, gym.spaces.Discrete) else "twist"
        observation = self._with_its_keys(observation)
        is_batch = np.ndim(observation["goal"]) > 1
        count = len(observation["goal"]) if is_batch else 1
        starts = np.zeros(count, bool) if episode_start is None else np.reshape(episode_start, count)
        if not is_batch:
            action, state = self._decide(observation, state, bool(starts[0]), deterministic)
            return _checked(action, mode, 1)[0], state
        if self.batched:
            actions, state = self._call(observation, state, self._offer(observation, starts, deterministic))
            return _checked(actions, mode, count), state
        actions, states = [], np.empty(count, object)
        for row in range(count):
            own = None if state is None else state[row]
            action, states[row] = self._decide(take_rows(observation, row), own, starts[row], deterministic)
            actions.append(_checked(action, mode, 1))
        return np.concatenate(actions), states

    def _with_its_keys(self, observation: Observation) -> Observation:
        """A policy that declares its observations gets velocities, or zeros, only if it was made for them."""
        if (declared := getattr(self.source, "observation_space", None)) is None:
            return observation
        if self._takes_motion is None:
            space = self._chain(with_motion(observation, True)).observation_space
            is_keyed = isinstance(declared, gym.spaces.Dict) and isinstance(space, gym.spaces.Dict)
            self._takes_motion = MOTION_KEY in declared.spaces if is_keyed else declared.shape == space.shape
        return with_motion(observation, self._takes_motion)

    @cached_property
    def _generators(self) -> list[Any]:
        """The random generators and spaces among its attributes, and among the names that it uses."""
        values = list(getattr(self.source, "__dict__", {}).values())
        values.append(getattr(self.source, "action_space", None))
        if inspect.isfunction(self._function) or inspect.ismethod(self._function):
            names = inspect.getclosurevars(self._function)
            values += [*names.nonlocals.values(), *names.globals.values()]
        kinds = (
            np.random.Generator,
            np.random.RandomState,
            random.Random,
            gym.spaces.Discrete,
            gym.spaces.Box,
        )
        return [value for value in values if isinstance(value, kinds)]

    def _decide(self, observation: Any, state: Any, start: bool, deterministic: bool) -> tuple[Any, Any]:
        """One unchecked action. With wrappers, the state holds their chain too."""
        state = None if start else state
        offered = self._offer(observation, np.array([start]), deterministic)
        if not self.wrappers:
            return self._call_on_one(observation, state, offered)
        chain, action, state = state or (self._chain(observation), None, None)
        seen = chain.reset(observation, self._seed) if action is None else chain.step(observation, action)
        action, state = self._call_on_one(seen, state, offered)
        return action, (chain, action, state)

    def _chain(self, example: Observation) -> WrapperChain:
        declared = getattr(self.source, "action_space", None)
        return WrapperChain(self.wrappers, example, declared or spaces.action_space())

    def _offer(self, observation: Observation, starts: np.ndarray, deterministic: bool) -> dict[str, Any]:
        """The keywords that it may take, but for its state."""
        masks = {"action_masks": action_masks(observation)} if self._takes_masks else {}
        return {"episode_start": starts, "deterministic": deterministic, **masks}

    def _call_on_one(self, observation: Any, state: Any, offered: dict[str, Any]) -> tuple[Any, Any]:
        if self._takes_batch_only:
            return self._call_on_batch_of_one(observation, state, offered)
        if self._layout_known:
            return self._call(observation, state, offered)
        try:
            result = self._call(observation, state, offered)
        except (IndexError, ValueError, TypeError, RuntimeError) as error:
            # Code written for batches alone fails on its first single observation.
            try:
                result = self._call_on_batch_of_one(observation, state, offered)
            except Exception:
                raise error from None
            self._takes_batch_only = np.shape(result[0])[:1] == (1,)
            if not self._takes_batch_only:
                raise
        self._layout_known = True
        return result

    def _call_on_batch_of_one(self, observation: Any, state: Any, offered: dict[str, Any]) -> tuple[Any, Any]:
        masks = take_rows(offered.get("action_masks"), None)
        return self._call(take_rows(observation, None), state, offered | {"action_masks": masks})

    def _call(self, observation: Any, state: Any, offered: dict[str, Any]) -> tuple[Any, Any]:
        offered = offered | {"state": state}
        result = self._function(observation, **{name: offered[name] for name in self._keywords})
        return result if isinstance(result, tuple) and len(result) == 2 else (result, None)


def _accepted(function: Any, *names: str) -> tuple[str, ...]:
    parameters = inspect.signature(function).parameters
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
    # A torch module's signature is (*args, **kwargs), whatever its forward takes.
    takes_any &= not any(parameter.kind is parameter.VAR_POSITIONAL for parameter in parameters.values())
    return tuple(name for name in names if takes_any or name in parameters)


def _size(action: Any) -> int:
    return int(np.prod(action.shape)) if hasattr(action, "shape") else np.asarray(action, object).size


def _checked(actions: Any, mode: str, count: int) -> np.ndarray:
    actions = actions.detach().cpu() if hasattr(actions, "detach") else actions
    return spaces.checked_actions(actions, mode, count).astype(
        np.int64 if mode == "primitive" else np.float32
    )


def _check_space(name: str, space: Any) -> None:
    is_primitive = isinstance(space, gym.spaces.Discrete) and space.n == COUNT
    if not (space is None or is_primitive or (isinstance(space, gym.spaces.Box) and space.shape == (3,))):
        raise CrossnavError(
            f"policy '{name}' has the action space {space}; give it Discrete({COUNT}) or Box(-1, 1, (3,))."
        )


def _made_up_observation() -> Observation:
    arrays = ObservationArrays.zeros()
    arrays.ranges[0], arrays.goals[0] = np.linspace(1.5, 3, SECTORS), (2, 0.3)
    arrays.bodies[0] = Descriptor.load("go2").to_body()
    return arrays.copy(0)
