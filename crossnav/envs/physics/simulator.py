"""The simulator whose bodies walk. It replaces the phases that move and sense, and shares all the others."""

import dataclasses
import math
from typing import Any

import numpy as np

from crossnav.envs.movement import issue_commands, move_people
from crossnav.envs.physics.coupling import follow_legs, read_commands
from crossnav.envs.physics.engine import LONGEST_STEP, open_engine
from crossnav.envs.physics.locomotion import Locomotion
from crossnav.envs.physics.quadrupeds import quadruped_for
from crossnav.envs.physics.solids import (
    Solid,
    aim_rays,
    distances_to,
    gather_ranges,
    people_solids,
    ray_heights,
    solids_of,
)
from crossnav.envs.physics.trot import Trot
from crossnav.envs.settings import Settings
from crossnav.envs.simulator import Simulator
from crossnav.envs.stepping import finish
from crossnav.errors import CrossnavError
from crossnav.kernels.jit import Precompiled
from crossnav.perception.sectors import bearings
from crossnav.robot.descriptor import CAPS, Descriptor
from crossnav.worlds.terrain import Terrain

ROAMING = 3.0
"""An engine holds the solids that the lidar can reach from within this distance of where it got them."""
_CAMERA_BEARING = 0.6
_LONGEST_SUBSTEP = 0.1
"""People move, and falls are looked for, at least this often."""


_issue_commands, _finish, _walk, _follow = map(
    Precompiled, (issue_commands, finish, move_people, follow_legs)
)


class LeggedSimulator(Simulator):
    """Environments in which a Go2 or a B2 walks. A touch or a fall ends an episode as `collided`.

    Attributes:
        locomotion: What turns twists into torques. To use your own, set it before a reset.
        fallen: (count,) whether each episode ended in a fall.
    """

    def __init__(self, settings: Settings, count: int = 1) -> None:
        super().__init__(settings, count)
        if not isinstance(self.bodies, Descriptor):
            raise CrossnavError(
                f"backend '{settings.backend}' cannot walk random bodies; name a robot, go2-trot or b2-trot."
            )
        self.robot = dataclasses.replace(self.bodies, max_range=min(self.bodies.max_range, CAPS["max_range"]))
        self.quadruped = quadruped_for(self.bodies)
        self.locomotion: Locomotion = Trot(self.quadruped, self.count)
        self.fallen = np.zeros(self.count, bool)
        period = 1 / settings.control_hz
        self._substeps = math.ceil(period / _LONGEST_SUBSTEP - 1e-9)
        self._steps = math.ceil(period / self._substeps / LONGEST_STEP - 1e-9)
        self.dt = period / self._substeps / self._steps
        self.engine = open_engine(settings.backend, self.quadruped, self.count, self.dt)
        self._twists = np.zeros((self.count, 3))
        self._all_solids: dict[int, tuple[Terrain, np.ndarray]] = {}
        self._surroundings: dict[int, tuple[tuple[float, float], np.ndarray, np.ndarray]] = {}
        """Each environment's anchor, the solids around that, and the heights of its rays."""
        self._camera: Any = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_camera": None}

    def solids(self, index: int) -> np.ndarray:
        """The obstacles around one robot, people last, measured from its terrain's corner."""
        solids, crowd = self._surroundings[index][1], self.batch.states[index]["crowd"]
        return np.concatenate([solids, people_solids(crowd)], dtype=Solid.dtype) if crowd["count"] else solids

    def render(self, index: int = 0) -> np.ndarray:
        from crossnav.envs.physics.camera import Camera

        self._camera = self._camera or Camera(self.quadruped)
        (x, y, yaw), task = self.batch.states["pose"][index].item(), self.episodes[index].task
        ranges = self.batch.observed.ranges[index]
        points = complex(x, y) + ranges * np.exp(1j * (yaw + bearings(len(ranges))))
        returns = np.column_stack([points.real, points.imag, np.full(len(points), self.robot.sensor_height)])
        route = np.r_[task.route, [task.destination.goal]]
        azimuth = math.atan2(route[-1, 1] - task.start[1], route[-1, 0] - task.start[0]) + _CAMERA_BEARING
        state, solids = self.engine.states[index], self.solids(index)
        return self._camera.picture(state, azimuth, solids, route, returns[ranges < self.robot.max_range])

    def close(self) -> None:
        self.engine.close()
        if self._camera:
            self._camera.close()
            self._camera = None

    def _place(self, index: int) -> None:
        self._load_surroundings(index)
        self.engine.place(index, self.quadruped.standing_at(*self.batch.states["pose"][index].item()))
        self.locomotion.reset(index)
        self.fallen[index] = False
        self._sense(index)

    def _advance(self) -> int:
        if isinstance(self.locomotion, Trot):
            self.locomotion.require_speeds(self.robot)
        batch = self.batch
        _issue_commands(batch, 0, self.count)
        moving = np.flatnonzero(~(batch.states["paused"] | batch.states["collided"])).tolist()
        active = moving
        for substep in range(self._substeps):
            for index in active:
                if (crowd := batch.states[index]["crowd"])["count"]:
                    _walk(batch, index, self._steps * self.dt)
                    self.engine.move_people(index, people_solids(crowd))
            for step in range(substep * self._steps, (substep + 1) * self._steps):
                active = self._step_physics(active, step * self.dt) if active else active
            active = [index for index in active if not self._follow(index, touching=False)]
        for index in moving:
            self._sense(index)
        return _finish(batch, 0, self.count)

    def _step_physics(self, active: list[int], elapsed: float) -> list[int]:
        """Advance by `dt`, and return the robots that still touch nothing."""
        read_commands(self.batch.rules, self.batch.states, elapsed, self._twists)
        torques = self.locomotion.torques(self.engine.states, self._twists, self.dt)
        if np.shape(torques) != (self.count, 12) or not np.isfinite(np.take(torques, active, 0)).all():
            raise CrossnavError(f"locomotion gave bad torques; return ({self.count}, 12) finite numbers.")
        touching = self.engine.step(torques, active)
        for index in touching:
            self._follow(index, touching=True)
        return [index for index in active if index not in touching] if touching else active

    def _follow(self, index: int, touching: bool) -> bool:
        height = self.quadruped.build.height
        self.fallen[index] = fallen = _follow(self.batch, index, self.engine.states, height, touching)
        return fallen

    def _load_surroundings(self, index: int) -> None:
        state, terrain = self.batch.states[index], self.episodes[index].terrain
        slot, anchor = int(state["slot"]), state["pose"].item()[:2]
        if slot not in self._all_solids or self._all_solids[slot][0] is not terrain:
            self._all_solids[slot] = terrain, solids_of(terrain)
        solids = self._all_solids[slot][1]
        solids = solids[distances_to(solids, *anchor) < self.robot.max_range + ROAMING]
        heights = ray_heights(solids, self.robot.height, self.robot.sensor_height)
        self._surroundings[index] = anchor, solids, np.array([(0, 0, height) for height in heights])
        self.engine.set_obstacles(index, solids, people_solids(state["crowd"]))

    def _sense(self, index: int) -> None:
        x, y, yaw = self.batch.states["pose"][index].item()
        if math.dist((x, y), self._surroundings[index][0]) > ROAMING:
            self._load_surroundings(index)
        directions = aim_rays(self.solids(index), x, y, yaw, self.robot.height, self.settings.beams)
        hits = self.engine.cast(
            index, self._surroundings[index][2] + (x, y, 0), directions, self.robot.max_range
        )
        gather_ranges(hits, self.robot.max_range, self.batch.seen[index])
