"""The batched core behind every form of the environment."""

import os
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import cache, cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from crossnav.envs import spaces
from crossnav.envs.episodes import Episode, EpisodeSource
from crossnav.envs.settings import FAULT_LIMITS, BodySampler, Settings
from crossnav.envs.state import REWARD_TERMS, SENSING_FAULTS, EnvState, new_batch
from crossnav.envs.stepping import adopt_route, begin_episode, guide_by_scans, observe, sense, step_all
from crossnav.errors import require_choice, require_integer, require_number
from crossnav.kernels.geometry import FAR
from crossnav.kernels.jit import Precompiled
from crossnav.perception.memory import TURNING_SLACK
from crossnav.perception.observation import Observation, observation_space
from crossnav.robot.coverage import sample_descriptor
from crossnav.robot.descriptor import Descriptor
from crossnav.routing.explorer import Explorer
from crossnav.worlds.crowds.walkers import Walkers, begin_walking
from crossnav.worlds.obstacles import EMPTY_GROUP
from crossnav.worlds.people import place_people
from crossnav.worlds.scenes import load_scene
from crossnav.worlds.tasks import Destination, mapped_route
from crossnav.worlds.terrain import Terrain

INFO_KEYS = ("is_success", "collided", "clearance", "time", *REWARD_TERMS)
"""With "pose", the keys of `info`."""
MAX_ENVIRONMENTS = 65536
_LEAST_PER_THREAD = 128

_step_all, _sense, _observe, _begin_episode, _adopt_route, _guide_by_scans = map(
    Precompiled, (step_all, sense, observe, begin_episode, adopt_route, guide_by_scans)
)
_begin_walking = Precompiled(begin_walking)


class People(NamedTuple):
    """Those who are in a scene now: (n, 2) centres, (n,) radii and (n, 2) velocities, in the map's frame."""

    centres: np.ndarray
    radii: np.ndarray
    velocities: np.ndarray


def people_in(state: EnvState) -> People:
    crowd, corner = state["crowd"], (state["corner_x"], state["corner_y"])
    present = np.flatnonzero(crowd["x0"][: crowd["count"]] < FAR)
    rows = np.stack([crowd[name][present] for name in ("x0", "y0", "radius", "vx", "vy")], 1, dtype=float)
    return People(rows[:, :2] + corner, rows[:, 2], rows[:, 3:])


class Simulator:
    """Kinematic environments that step together. It resets none by itself.

    A physics back end overrides `_place` and `_advance`.

    Attributes:
        batch: The live arrays; `batch.reports` says what the last step came to.
        episodes: Each environment's episode, by index, once it has been reset.
        waypoints: Those of its walkers, if it has any. Unlike the batch's copy, a reset leaves them whole.
    """

    def __init__(self, settings: Settings, count: int = 1) -> None:
        self.settings, self.count = settings, require_integer("num_envs", count, 1, MAX_ENVIRONMENTS)
        self.threads = 1
        self.scene = load_scene(settings.scene)
        self.bodies = _load_bodies(settings.descriptor)
        # The obstacles of one map are held once, however many environments drive in it.
        self._one_slot = self.scene.size == 1 and self.scene.world(0).floorplan is not None
        self.motion = self.scene.moves if settings.motion is None else bool(settings.motion)
        self.batch = new_batch(settings, count, 1 if self._one_slot else count, self.motion)
        self.episodes: dict[int, Episode] = {}
        self.waypoints: dict[int, np.ndarray] = {}
        self._sources = [EpisodeSource(self.scene, self.bodies) for _ in range(count)]
        self._terrains: dict[int, Terrain] = {}
        self._destinations: dict[int, Destination] = {}
        self._explorers = [Explorer.new() for _ in range(count if settings.guidance == "scans" else 0)]

    @cached_property
    def observation_space(self) -> Any:
        reach = self.bodies.max_range if isinstance(self.bodies, Descriptor) else 0.0
        return observation_space(self.settings.beams, reach, self.motion)

    @cached_property
    def action_space(self) -> Any:
        return spaces.action_space(self.settings.action_mode)

    def reset(self, index: int, seed: int | None = None, options: Mapping[str, Any] | None = None) -> Episode:
        """Begin an episode in one environment."""
        source = self._sources[index]
        episode = self.episodes[index] = source.next(seed, options)
        task, terrain = episode.task, episode.terrain
        self.batch.observed.bodies[index], self.batch.reports[index] = episode.body, 0
        self._load_terrain(index, terrain)
        limits = episode.tolerance, episode.time_limit, episode.clock_distance
        rules = *terrain.corner, *task.destination.goal, *limits
        noise = int(source.rng.bit_generator.random_raw()) >> 1
        self._place_people(index, episode, noise)
        _begin_episode(self.batch, index, task.start, tuple(map(float, rules)), noise)
        route, self._destinations[index] = mapped_route(task)
        self._set_route(index, route)
        self._place(index)
        _observe(self.batch, index, index + 1)
        if self._explorers:
            self._explorers[index].forget()
            _guide_by_scans(self.batch, index, self._explorers[index])
        return episode

    def use_all_cores(self) -> None:
        """Spread each step over the cores, as far as the batch is large enough to gain by it."""
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        self.threads = max(min(cores, self.count // _LEAST_PER_THREAD), 1)

    def pause(self, index: Any) -> None:
        """Leave environments as they are, at no cost, until they are reset."""
        self.batch.states["paused"][index] = True

    def step(self, actions: Any) -> None:
        """Check one action per environment, and advance those that are not paused."""
        checked = spaces.checked_actions(actions, self.settings.action_mode, self.count)
        if self.settings.action_mode == "twist":
            self.batch.actions[:] = checked
        else:
            np.copyto(self.batch.observed.previous, checked, "unsafe", where=~self.batch.states["paused"])
        self.step_in_place()

    def step_in_place(self) -> None:
        """Advance by the valid actions that are already in the batch."""
        if self._advance():
            self._reroute()
        if self._explorers:
            for index in np.flatnonzero(~self.batch.states["paused"]).tolist():
                _guide_by_scans(self.batch, index, self._explorers[index])

    def observations(self, rows: Any = slice(None), clean: bool = False) -> Observation:
        """A copy of the observations of a slice, indices or one index. `clean` leaves out range faults."""
        observed = self.batch.observed
        return (observed._replace(ranges=self.batch.clean_ranges) if clean else observed).copy(rows)

    def infos(self) -> dict[str, np.ndarray]:
        """Each key of `info`, with a row per environment."""
        reports = self.batch.reports
        poses = np.stack([reports["x"], reports["y"], reports["yaw"]], axis=1)
        return {"pose": poses, **{key: reports[key].copy() for key in INFO_KEYS}}

    def people(self, index: int = 0) -> People:
        """The walkers of one environment, as they truly are now."""
        return people_in(self.batch.states[index])

    def render(self, index: int = 0) -> np.ndarray:
        """A picture of one environment, (height, width, 3) uint8."""
        from crossnav.envs.rendering import render

        return render(self, index)

    def close(self) -> None:
        """Release what a back end holds."""

    def _place(self, index: int) -> None:
        """Put the body at its state's pose, and write its first `seen`."""
        _sense(self.batch, index, index + 1)

    def _advance(self) -> int:
        """Run a step's phases, and return how many environments are lost."""
        if self.threads == 1:
            return _step_all(self.batch, 0, self.count)
        cuts = [self.count * share // self.threads for share in range(self.threads + 1)]
        others = [_helpers(os.getpid()).submit(_step_all, self.batch, *span) for span in pairwise(cuts[:-1])]
        return _step_all(self.batch, *cuts[-2:]) + sum(other.result() for other in others)

    def _load_terrain(self, index: int, terrain: Terrain) -> None:
        slot = 0 if self._one_slot else index
        if self._terrains.get(slot) is not terrain:
            self._terrains[slot], used = terrain, len(terrain.groups)
            self._load_faults(slice(None) if self._one_slot else index, terrain.world.faults)
            self.batch = self.batch._replace(groups=_widened(self.batch.groups, used, EMPTY_GROUP))
            self.batch.groups[slot, :used], self.batch.groups[slot, used:] = terrain.groups, EMPTY_GROUP
        self.batch.states["slot"][index] = slot

    def _load_faults(self, rows: Any, faults: Mapping[str, float]) -> None:
        """Take the worse of each of a world's faults and the setting of that name."""
        for name, value in faults.items():
            require_choice("fault", name, SENSING_FAULTS)
            require_number(name, value, 0, FAULT_LIMITS[name])
        for name in SENSING_FAULTS:
            self.batch.rules[name][rows] = max(getattr(self.settings, name), faults.get(name, 0))

    def _place_people(self, index: int, episode: Episode, seed: int) -> None:
        count = episode.world.people if self.settings.people is None else self.settings.people
        crowd = self.batch.states[index]["crowd"]
        crowd["count"] = 0
        if (traffic := episode.world.traffic) is not None and self.settings.people is None:
            people = traffic.walkers(episode.task, 2 * episode.time_limit, self._sources[index].rng)
            self._place_walkers(index, episode, people)
        elif count:
            draws = np.random.default_rng(seed).random((20 * count, 4))
            clearance = episode.descriptor.turning_radius + TURNING_SLACK
            place_people(crowd, episode.terrain.fine, episode.task.route, clearance, draws, count)

    def _place_walkers(self, index: int, episode: Episode, people: Walkers) -> None:
        self.waypoints[index] = people.waypoints
        for name, rows in zip(people._fields, people, strict=True):
            if len(rows) > (pool := getattr(self.batch, name)).shape[1]:
                wider: Any = _widened(pool, 3 * len(rows) // 2, 0)
                self.batch = self.batch._replace(**{name: wider})
            # As bytes, which numpy copies much faster than records.
            getattr(self.batch, name)[index, : len(rows)].view(np.uint8)[:] = rows.view(np.uint8)
        _begin_walking(self.batch.states[index]["crowd"], people, episode.body, episode.task.start)

    def _set_route(self, index: int, route: np.ndarray) -> None:
        if len(route) > self.batch.routes.shape[1]:
            self.batch = self.batch._replace(routes=_widened(self.batch.routes, len(route), 0))
        self.batch.routes[index, : len(route)] = route
        _adopt_route(self.batch, index, len(route))

    def _reroute(self) -> None:
        states = self.batch.states
        for index in np.flatnonzero(states["lost"] & ~states["paused"]).tolist():
            known, place = self._destinations[index], states["pose"][index].item()[:2]
            if not len(route := known.route_from(*place)):
                route = Destination.between(known.terrain, known.body, place, known.goal).route_from(*place)
            if len(route):
                self._set_route(index, route)


@cache
def _helpers(process: int) -> ThreadPoolExecutor:
    """Keyed by process, because threads do not survive a fork."""
    return ThreadPoolExecutor(thread_name_prefix=f"crossnav-{process}")


def _load_bodies(source: Any) -> Descriptor | BodySampler:
    if isinstance(source, str) and source.lower() == "random":
        return sample_descriptor
    return source if callable(source) else Descriptor.load(source)


def _widened(pool: np.ndarray, width: int, filler: Any) -> np.ndarray:
    if width <= pool.shape[1]:
        return pool
    wider = np.full((len(pool), width, *pool.shape[2:]), filler, pool.dtype)
    wider[:, : pool.shape[1]] = pool
    return wider
