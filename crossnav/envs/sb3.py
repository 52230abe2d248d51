"""Stable-Baselines3's vector environment, on the batched core."""

from typing import Any

import numpy as np
from stable_baselines3.common.vec_env import VecEnv

from crossnav.envs.backends import make_simulator
from crossnav.envs.settings import Settings
from crossnav.errors import CrossnavError, require_choice
from crossnav.perception.observation import Observation


class NavigationVecEnv(VecEnv):
    """Steps exactly as a `DummyVecEnv` of `NavigationEnv`s does, and takes the same arguments."""

    def __init__(self, num_envs: int = 1, render_mode: str | None = None, **settings: Any) -> None:
        require_choice("render_mode", render_mode, [None, "rgb_array"])
        self.simulator = make_simulator(Settings.from_keywords(settings), num_envs)
        self.simulator.use_all_cores()
        self.render_mode = render_mode
        super().__init__(num_envs, self.simulator.observation_space, self.simulator.action_space)

    def reset(self) -> Observation:
        for index in range(self.num_envs):
            self.simulator.reset(index, self._seeds[index], self._options[index])
        self._reset_seeds()
        self._reset_options()
        self._refresh_reset_infos(np.arange(self.num_envs))
        return self.simulator.observations()

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> tuple[Observation, np.ndarray, np.ndarray, list[dict]]:
        simulator, reports = self.simulator, self.simulator.batch.reports
        simulator.step(self._actions)
        rewards, ended = reports["reward"].astype(np.float32), reports["terminated"] | reports["truncated"]
        infos = _by_row(simulator.infos() | {"TimeLimit.truncated": reports["truncated"]})
        for index in np.flatnonzero(ended).tolist():
            infos[index]["terminal_observation"] = simulator.observations(index)
            simulator.reset(index)
        self._refresh_reset_infos(np.flatnonzero(ended))
        return simulator.observations(), rewards, ended, infos

    def close(self) -> None:
        self.simulator.close()

    def get_images(self) -> list[np.ndarray | None]:
        return [self.simulator.render(index) for index in range(self.num_envs)]

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return [getattr(self, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        raise CrossnavError(f"{attr_name} cannot be set on a batch; make a new one with that setting.")

    def env_method(
        self, method_name: str, *method_args: Any, indices: Any = None, **method_kwargs: Any
    ) -> list[Any]:
        raise CrossnavError(f"{method_name} needs single environments; use SB3's make_vec_env for those.")

    def env_is_wrapped(self, wrapper_class: type, indices: Any = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]

    def _refresh_reset_infos(self, indices: np.ndarray) -> None:
        if len(indices):
            columns = {key: column[indices] for key, column in self.simulator.infos().items()}
            for index, info in zip(indices.tolist(), _by_row(columns), strict=True):
                self.reset_infos[index] = info


def _by_row(columns: dict[str, np.ndarray]) -> list[dict]:
    rows = zip(*(column if column.ndim > 1 else column.tolist() for column in columns.values()), strict=True)
    return [dict(zip(columns, row, strict=True)) for row in rows]
