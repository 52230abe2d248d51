"""Gymnasium 1.x's vector environment, on the batched core."""

from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector.utils import batch_space

from crossnav.envs.backends import make_simulator
from crossnav.envs.settings import Settings
from crossnav.errors import CrossnavError, require_choice
from crossnav.perception.observation import Observation

AUTORESET_MODES = ("NextStep", "SameStep", "Disabled")


class NavigationVectorEnv(gym.vector.VectorEnv):
    """Steps exactly as a `SyncVectorEnv` of `NavigationEnv`s does, and takes the same arguments."""

    metadata: dict[str, Any] = {"render_modes": ["rgb_array"]}

    def __init__(
        self,
        num_envs: int = 1,
        render_mode: str | None = None,
        autoreset_mode: Any = "NextStep",
        **settings: Any,
    ) -> None:
        self._mode = getattr(autoreset_mode, "value", autoreset_mode)
        require_choice("autoreset_mode", self._mode, AUTORESET_MODES)
        require_choice("render_mode", render_mode, [None, "rgb_array"])
        self.simulator = make_simulator(Settings.from_keywords(settings), num_envs)
        self.simulator.use_all_cores()
        self.num_envs, self.render_mode = self.simulator.count, render_mode
        # Gymnasium 1.0 has no such enumeration.
        mode = getattr(gym.vector, "AutoresetMode", str)(self._mode)
        self.metadata = {
            **self.metadata,
            "render_fps": self.simulator.settings.control_hz,
            "autoreset_mode": mode,
        }
        self.single_observation_space = self.simulator.observation_space
        self.single_action_space = self.simulator.action_space
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self._ended: list[int] = []

    def reset(  # type: ignore[override]
        self, *, seed: int | Sequence[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict]:
        options = dict(options or {})
        chosen = options.pop("reset_mask", np.ones(self.num_envs, bool))
        if isinstance(seed, int | np.integer):
            super().reset(seed=int(seed))
            seed = range(seed, seed + self.num_envs)
        seeds = [None] * self.num_envs if seed is None else seed
        if len(seeds) != self.num_envs:
            raise CrossnavError(f"seed has {len(seeds)} entries; give one number, or {self.num_envs}.")
        for index in np.flatnonzero(chosen).tolist():
            self.simulator.reset(index, seeds[index], options)
        self._ended = [index for index in self._ended if not chosen[index]]
        return self.simulator.observations(), self._infos(chosen)

    def step(self, actions: Any) -> tuple[Observation, np.ndarray, np.ndarray, np.ndarray, dict]:  # type: ignore[override]
        simulator, reports = self.simulator, self.simulator.batch.reports
        if len(simulator.episodes) < self.num_envs or (self._ended and self._mode == "Disabled"):
            raise gym.error.ResetNeeded("Call reset before step.")
        if self._ended:
            simulator.pause(self._ended)
        simulator.step(actions)
        for index in self._ended:
            simulator.reset(index)
        rewards, terminated, truncated = (
            reports["reward"].copy(),
            reports["terminated"].copy(),
            reports["truncated"].copy(),
        )
        ended = terminated | truncated
        self._ended, finals = ended.nonzero()[0].tolist(), {}
        if self._ended and self._mode == "SameStep":
            last = np.full(self.num_envs, None)
            finals = {
                "final_obs": last,
                "_final_obs": ended,
                "final_info": self._infos(ended),
                "_final_info": ended,
            }
            for index in self._ended:
                last[index] = simulator.observations(index)
                simulator.reset(index)
            self._ended = []
        return simulator.observations(), rewards, terminated, truncated, self._infos() | finals

    def render(self) -> Any:
        return tuple(map(self.simulator.render, range(self.num_envs))) if self.render_mode else None

    def close_extras(self, **_: Any) -> None:
        self.simulator.close()

    def _infos(self, present: np.ndarray | None = None) -> dict[str, np.ndarray]:
        infos = self.simulator.infos()
        masks = np.empty((len(infos), self.num_envs), bool)
        masks[:] = True if present is None else present
        return infos | {f"_{key}": mask for key, mask in zip(infos, masks, strict=True)}
