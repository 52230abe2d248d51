"""The Gymnasium environment."""

from typing import Any

import gymnasium as gym
import numpy as np

from crossnav.envs.backends import make_simulator
from crossnav.envs.episodes import Episode
from crossnav.envs.settings import Settings
from crossnav.errors import require_choice
from crossnav.perception.observation import Observation, SingleObservation
from crossnav.robot.primitives import COUNT


class NavigationEnv(gym.Env):
    """Drive a declared body to a goal by lidar, without touching anything.

    ## Observation
    | Key | Shape | Meaning |
    |---|---|---|
    | `ranges` | (beams,) | Metres from the origin to the nearest obstacle in each sector, from -pi |
    | `goal` | (2,) | The local goal's distance and bearing |
    | `twist` | (3,) | vx, vy and yaw rate, by odometry |
    | `previous` | Discrete(44) | The primitive last executed |
    | `velocities` | (beams, 2) | With `motion`: each sector's velocity over the ground, from the scans |
    | `descriptor` | (22,) | The body, in the order of `crossnav.robot.body.FIELDS` |

    ## Action
    An index into `crossnav.PRIMITIVES` or, in twist mode, a twist in [-1, 1]^3. The limits scale either.

    ## Reward
    Metres gained along the route, -0.05 a second, up to -0.5 a second within 0.2 m of an obstacle,
    +10 on arrival and -10 on contact.

    ## Episode end
    Terminated on contact, or within 0.3 m of the goal. Truncated at a limit that follows from the
    route's length and the body's speeds.

    ## Arguments
    - `descriptor`: a preset, a file, a dict, a Descriptor, "random", or a function of a numpy Generator.
    - `scene`: "random", a family, "standard", "validation", "hard", a map's YAML, "barn:DIR" or a World;
      with walkers, "random-crowds", "random-traffic", "crowds", "frontier", "dynabarn:PATH" or "people:FILE".
      Of your own: a function of a numpy Generator or "file.py:function", a suite file, or a list of scenes.
    - `beams`, `control_hz`: the number of sectors, and of steps a second.
    - `guidance`: the local goal comes from the "map", from a map built of "scans", or is the goal ("none").
    - `action_mode`: "primitive" or "twist".
    - `backend`: "kinematic", "mujoco" or "isaaclab".
    - `dropout`, `spurious`: each range's chance of reading `max_range`, or of reading short.
    - `range_noise`: the standard deviation of each return, in metres.
    - `blocked_sector`: the width of a blind wedge at a random bearing, in radians.
    - `odometry_drift`: the greatest error of scale in odometry, and its greatest veer in rad/m.
    - `delay`: seconds before a command takes effect.
    - `turn_error`, `weak_brakes`: the greatest shares by which the base turns otherwise than it is told,
      and by which its accelerations fall short.
    - `skid`: seconds by which the velocity lags the heading. Odometry then reports the wheels.
    - `people`: how many walk across the route. Default: as the scene says.
    - `motion`: whether the observation has `velocities`. Default: in the scenes with walkers.

    `reset` takes the options `start`, (x, y, yaw), and `goal`, (x, y), in the map's frame.
    """

    metadata = {"render_modes": ["rgb_array", "human"], "render_fps": 10}

    def __init__(self, render_mode: str | None = None, **settings: Any) -> None:
        require_choice("render_mode", render_mode, [None, *self.metadata["render_modes"]])
        self.render_mode, self.settings = render_mode, Settings.from_keywords(settings)
        self.metadata = {**self.metadata, "render_fps": self.settings.control_hz}
        self.simulator = make_simulator(self.settings)
        self.observation_space = self.simulator.observation_space
        self.action_space = self.simulator.action_space
        self._takes_primitives = self.settings.action_mode == "primitive"
        self._observation, self._has_begun = SingleObservation(self.simulator.batch.observed), False
        self._window: Any = None

    @property
    def episode(self) -> Episode:
        """The world, body, start, goal and route of the episode under way."""
        return self.simulator.episodes[0]

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict]:
        """Begin an episode. A seed, a scene and a body always make the same one.

        Returns:
            The observation and `info`.

        Raises:
            CrossnavError: An option is unknown, the start is on an obstacle, or this body has no route.
        """
        self.simulator.reset(0, seed, options)
        super().reset(seed=seed if seed is None else int(seed))
        self._has_begun = True
        observation, _, _, _, info = self._outcome()
        return observation, info

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, dict]:
        """Hold an action for one control period.

        Returns:
            The observation, the reward, `terminated`, `truncated` and `info`.

        Raises:
            CrossnavError: The action is NaN, has the wrong shape, or is an index out of range.
            gymnasium.error.ResetNeeded: No episode has begun.
        """
        if not self._has_begun:
            raise gym.error.ResetNeeded("Call reset before step.")
        if self._takes_primitives and type(action) in (int, np.int64) and 0 <= action < COUNT:
            self.simulator.batch.observed.previous[0] = action
            self.simulator.step_in_place()
        else:
            self.simulator.step(action)
        return self._outcome()

    def render(self) -> Any:
        if not self._has_begun:
            raise gym.error.ResetNeeded("Call reset before render.")
        if self.render_mode != "human":
            return self.simulator.render() if self.render_mode else None
        from crossnav.envs.rendering import Window

        self._window = self._window or Window()
        return self._window.show(self.simulator.render(), 1 / self.settings.control_hz)

    def close(self) -> None:
        if self._window:
            self._window.close()
            self._window = None
        self.simulator.close()

    def _outcome(self) -> tuple[Observation, float, bool, bool, dict]:
        """`Simulator.infos` for one row, spelled out because it is most of a step."""
        if self.render_mode == "human":
            self.render()
        batch = self.simulator.batch
        reward, x, y, yaw, clearance, time, progress, haste, crowding, outcome, *flags = batch.reports.item(0)
        terminated, truncated, is_success, collided = flags[:4]
        info = {
            "pose": np.array((x, y, yaw)),
            "is_success": is_success,
            "collided": collided,
            "clearance": clearance,
            "time": time,
            "reward_progress": progress,
            "reward_time": haste,
            "reward_clearance": crowding,
            "reward_outcome": outcome,
        }
        return self._observation.read(), reward, terminated, truncated, info
