"""One policy driving a batch of episodes, step by step."""

import random
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from crossnav.envs.simulator import Simulator
from crossnav.envs.spaces import checked_actions
from crossnav.envs.truth import is_privileged, with_truth
from crossnav.errors import CrossnavError
from crossnav.perception.observation import Observation
from crossnav.policies.adapters import Adapted
from crossnav.policies.shielded import Shielded
from crossnav.policies.views.wrappers import Wrapper, apply_wrappers, take_rows
from crossnav.safety.shield import DEFAULT_DELAY
from crossnav.user_code import describe_error
from crossnav.watchdog import watched
from crossnav.worlds.custom import GeneratorError

_TIMED_EVERY = 8
"""One in this many of a batch's decisions is made again alone, to be timed."""


def unshielded(policy: Any) -> Any:
    return policy.policy if isinstance(policy, Shielded) else policy


def takes_batches(policy: Any, deterministic: bool, wrappers: Sequence[Any] = ()) -> bool:
    """Whether a loaded policy can drive several episodes at once, and each as it would alone."""
    # Wrappers may draw from the global generators, which can follow only one episode's seed.
    return deterministic and not wrappers and getattr(unshielded(policy), "batched", True)


@contextmanager
def kept_random_state() -> Iterator[None]:
    """Put the global random generators, which rollouts seed, back as they were."""
    torch = sys.modules.get("torch")
    saved = random.getstate(), np.random.get_state(), torch and torch.get_rng_state()  # noqa: NPY002
    try:
        yield
    finally:
        random.setstate(saved[0])
        np.random.set_state(saved[1])  # noqa: NPY002
        if torch:
            torch.set_rng_state(saved[2])


class Rollout:
    """Episodes of these seeds, one in each of the simulator's environments.

    Attributes:
        policy: With its shield, if it has one.
        rows: The environments still under way.
        unfit, errors: By row, why an episode could not begin, and how the policy failed in one.
        latencies: By row, the seconds that single decisions took.
        actions: By row, the latest.
        interventions: By row, how often a shield changed the command.
    """

    def __init__(
        self,
        simulator: Simulator,
        policy: Any,
        seeds: Sequence[int],
        shield: bool = False,
        deterministic: bool = True,
        options: dict[str, Any] | None = None,
        wrappers: Sequence[Wrapper] = (),
    ) -> None:
        self.simulator, self._deterministic = simulator, deterministic
        self.is_shielded = shield or isinstance(policy, Shielded)
        if self.is_shielded:
            # A shield's promise holds only if it knows the true rate and delay.
            delay = policy.delay if isinstance(policy, Shielded) else DEFAULT_DELAY
            settings = simulator.settings
            policy = Shielded(unshielded(policy), settings.control_hz, max(settings.delay, delay))
        self.policy = policy
        self.steps = 0
        self.unfit: dict[int, str] = {}
        self.errors: dict[int, str] = {}
        self.latencies: list[list[float]] = [[] for _ in seeds]
        self.interventions = np.zeros(len(seeds), int)
        self._state: Any = None
        self._wrappers, self._seeds = wrappers, seeds
        self._sensed: Observation = {}
        self._sensor_state: np.ndarray | None = None
        self._alone = not takes_batches(policy, deterministic, wrappers)
        self.actions = np.zeros((len(seeds), *simulator.action_space.shape), simulator.action_space.dtype)
        for row, seed in enumerate(seeds):
            self._begin(row, seed, options)
        self.rows = np.arange(len(seeds))
        self._drop(np.isin(self.rows, [*self.unfit, *self.errors]))

    def step(self) -> None:
        """Decide and advance. An episode that ends, or in which the policy fails, leaves `rows`."""
        if self._wrappers:
            self._sensed, self._sensor_state = apply_wrappers(
                self._wrappers,
                self.simulator.observations(),
                self._sensor_state,
                self._seeds,
                self.actions.copy(),
            )
        try:
            with watched:
                self._decide()
        except (Exception, SystemExit) as error:
            self._drop_culprits(error)
            if len(self.rows):
                self.step()
            return
        self.simulator.step(self.actions)
        self.steps += 1
        reports = self.simulator.batch.reports
        ended = (reports["terminated"] | reports["truncated"])[self.rows]
        if ended.any():
            self._drop(ended)

    def outcome(self, row: int) -> str:
        """How an episode that has ended did."""
        report = self.simulator.batch.reports[row]
        if row in self.unfit | self.errors:
            return "unfit" if row in self.unfit else "error"
        return "success" if report["is_success"] else "collision" if report["collided"] else "timeout"

    def _begin(self, row: int, seed: int, options: dict[str, Any] | None) -> None:
        if (scene := self.simulator.scene).size:
            scene.world(seed % scene.size)  # A broken file is no reason to skip an episode.
        try:
            self.simulator.reset(row, seed, options)
        except GeneratorError:
            raise
        except CrossnavError as error:
            self.unfit[row] = str(error)
            return
        if self._alone:
            random.seed(seed)
            np.random.seed(seed % 2**32)  # noqa: NPY002
            if torch := sys.modules.get("torch"):
                torch.manual_seed(seed)
            try:
                if isinstance(bare := unshielded(self.policy), Adapted):
                    with watched:
                        bare.reset(seed)
            except (Exception, SystemExit) as error:
                self.errors[row] = describe_error(error)

    def _observe(self, rows: Any) -> Observation:
        seen = take_rows(self._sensed, rows) if self._wrappers else self.simulator.observations(rows)
        return with_truth(seen, self.simulator, rows) if is_privileged(self.policy) else seen

    def _predict(self, observations: Observation, state: Any) -> tuple[np.ndarray, Any]:
        count = len(observations["goal"])
        starts = np.full(count, self.steps == 0)
        actions, state = self.policy.predict(observations, state, starts, self._deterministic)
        return checked_actions(actions, self.simulator.settings.action_mode, count), state

    def _decide(self) -> None:
        if self._alone:
            self.actions[0], self._state = self._timed(0, self._state)
        else:
            # First, and on copies, because a policy may change its state in place.
            for index in np.flatnonzero((self.rows + self.steps) % _TIMED_EVERY == 0).tolist():
                self._timed(self.rows[index], take_rows(self._state, [index]))
            observations = self._observe(self.rows)
            self.actions[self.rows], self._state = self._predict(observations, self._state)
        if self.is_shielded:
            self.interventions[self.rows] += self.policy.intervened

    def _timed(self, row: int, state: Any) -> tuple[Any, Any]:
        observation, start = self._observe(row), np.array([self.steps == 0])
        began = time.perf_counter()
        result = self.policy.predict(observation, state, start, self._deterministic)
        # The first decision may load or compile something.
        if self.steps:
            self.latencies[row].append(time.perf_counter() - began)
        return result

    def _drop_culprits(self, error: BaseException) -> None:
        """Find the episodes that the policy fails in on their own. If there is none, all are to blame."""
        faults: dict[int, BaseException] = {}
        for index, row in enumerate(self.rows.tolist() if len(self.rows) > 1 else []):
            try:
                with watched:
                    self._predict(self._observe([row]), take_rows(self._state, [index]))
            except (Exception, SystemExit) as own:
                faults[row] = own
        faults = faults or dict.fromkeys(self.rows.tolist(), error)
        self.errors |= {row: describe_error(fault) for row, fault in faults.items()}
        self._drop(np.isin(self.rows, list(faults)))

    def _drop(self, leaving: np.ndarray) -> None:
        self.simulator.pause(self.rows[leaving])
        self.rows = self.rows[~leaving]
        self._state = None if self._alone else take_rows(self._state, ~leaving)
