"""Robots in MuJoCo: one small model per environment."""

import math
from functools import cache

import mujoco
import numpy as np
from mujoco import mjtGeom

from crossnav.envs.physics.locomotion import CONTACT_IMPEDANCE, CONTACT_TIME, FLOOR_FRICTION, LeggedState
from crossnav.envs.physics.quadrupeds import Quadruped, read_spec
from crossnav.envs.physics.solids import Solid

FLOOR = 0
OBSTACLE_GROUP = 0
_FLOOR_GROUP = 1
_ONLY_OBSTACLES = np.eye(6, dtype=np.uint8)[OBSTACLE_GROUP]


def robot_on_floor(name: str, dt: float, meshes: bool = False) -> mujoco.MjSpec:
    """A robot that collides with what is around it, but not with itself."""
    spec = read_spec(name, meshes)
    spec.option.timestep, spec.option.integrator = dt, mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    spec.option.cone, spec.option.impratio = mujoco.mjtCone.mjCONE_PYRAMIDAL, 1
    for geom in spec.geoms:
        geom.conaffinity, geom.margin = 0, 0
    spec.worldbody.add_geom(
        name="floor",
        type=mjtGeom.mjGEOM_PLANE,
        size=(0, 0, 1),
        group=_FLOOR_GROUP,
        contype=0,
        priority=1,
        friction=(FLOOR_FRICTION, 0, 0),
        solref=(CONTACT_TIME, 1),
        solimp=CONTACT_IMPEDANCE,
    )
    return spec


_bare_floor = cache(robot_on_floor)


def geom_of(solid: Solid, half_height: float) -> tuple[int, tuple[float, float, float]]:
    """MuJoCo's type and size for a solid of this height."""
    x, y, z = np.maximum((*solid["half_size"][:2], half_height), 1e-6)
    return (mjtGeom.mjGEOM_CYLINDER, (x, z, z)) if solid["round"] else (mjtGeom.mjGEOM_BOX, (x, y, z))


def _add_solid(body: mujoco.MjsBody, solid: Solid, centre: np.ndarray) -> None:
    kind, size = geom_of(solid, solid["half_size"][2])
    turn = math.cos(solid["yaw"] / 2), 0, 0, math.sin(solid["yaw"] / 2)
    body.add_geom(type=kind, size=size, pos=centre, quat=turn, group=OBSTACLE_GROUP, contype=0)


class MujocoEngine:
    """An `Engine`. `datas[index]` is one environment's MjData."""

    def __init__(self, quadruped: Quadruped, count: int, dt: float) -> None:
        self._name, self._dt = quadruped.name, dt
        self._rows = np.zeros((count, 37))
        self.datas: dict[int, mujoco.MjData] = {}

    @property
    def states(self) -> np.ndarray:
        return self._rows.view(LeggedState.dtype)[:, 0]

    def set_obstacles(self, index: int, solids: np.ndarray, people: np.ndarray) -> None:
        spec = _bare_floor(self._name, self._dt).copy()
        for solid in solids:
            _add_solid(spec.worldbody, solid, solid["centre"])
        for person in people:
            _add_solid(spec.worldbody.add_body(mocap=True, pos=person["centre"]), person, np.zeros(3))
        self.datas[index] = mujoco.MjData(spec.compile())
        self.place(index, self._rows[index])

    def place(self, index: int, state: np.ndarray) -> None:
        data = self.datas[index]
        mujoco.mj_resetData(data.model, data)
        self._rows[index], data.qpos, data.qvel = state, state[:19], state[19:]
        mujoco.mj_kinematics(data.model, data)

    def move_people(self, index: int, people: np.ndarray) -> None:
        self.datas[index].mocap_pos = people["centre"]

    def step(self, torques: np.ndarray, active: list[int]) -> list[int]:
        touching = []
        for index in active:
            data = self.datas[index]
            data.ctrl = torques[index]
            mujoco.mj_step(data.model, data)
            self._rows[index, :19], self._rows[index, 19:] = data.qpos, data.qvel
            # A plane is always the first of a pair.
            if any(geom != FLOOR for geom in data.contact.geom1.tolist()):
                touching.append(index)
        return touching

    def cast(self, index: int, origins: np.ndarray, directions: np.ndarray, reach: float) -> np.ndarray:
        data, count, rays = self.datas[index], len(directions), directions.ravel()
        hits, geoms = np.empty((len(origins), count)), np.empty(count, np.int32)
        for origin, row in zip(origins, hits, strict=True):
            mujoco.mj_multiRay(
                data.model, data, origin, rays, _ONLY_OBSTACLES, True, -1, geoms, row, None, count, reach
            )
        return hits

    def close(self) -> None:
        self.datas.clear()
