"""A 3-D picture of a walking robot, drawn by MuJoCo for either back end."""

import math
import os
import sys
from typing import Any

import mujoco
import numpy as np

from crossnav.envs.physics.engine import LONGEST_STEP
from crossnav.envs.physics.locomotion import LeggedState
from crossnav.envs.physics.mujoco_engine import geom_of, robot_on_floor
from crossnav.envs.physics.quadrupeds import Quadruped
from crossnav.envs.physics.solids import Solid, distances_to
from crossnav.errors import CrossnavError

RESOLUTION = 640, 480
CUT_HEIGHT = 0.8
"""Tall obstacles are drawn up to here, so that they do not hide the robot."""
_MAX_SHAPES = 10000
_WALL, _OVERHEAD, _POST = (0.62, 0.66, 0.72, 1), (0.85, 0.65, 0.35, 0.45), (0.45, 0.55, 0.7, 1)
_GOAL, _ROUTE, _RETURN = (0.1, 0.75, 0.3, 0.7), (0.2, 0.5, 0.95, 1), (0.95, 0.2, 0.15, 1)


def _open_context() -> Any:
    """MuJoCo's own default needs a display, which a server lacks."""
    headless = sys.platform == "linux" and not {"MUJOCO_GL", "DISPLAY", "WAYLAND_DISPLAY"} & set(os.environ)
    if headless:
        from mujoco.egl import GLContext

        return GLContext(*RESOLUTION)
    return mujoco.GLContext(*RESOLUTION)


def _dressed_model(name: str) -> mujoco.MjModel:
    spec = robot_on_floor(name, LONGEST_STEP, meshes=True)
    spec.visual.global_.offwidth, spec.visual.global_.offheight = RESOLUTION
    spec.visual.quality.offsamples, spec.visual.map.zfar = 0, 200
    spec.visual.headlight.ambient, spec.visual.headlight.diffuse = (0.4,) * 3, (0.3,) * 3
    spec.add_texture(
        name="tiles",
        type=mujoco.mjtTexture.mjTEXTURE_2D,
        builtin=mujoco.mjtBuiltin.mjBUILTIN_CHECKER,
        width=64,
        height=64,
        rgb1=(0.92, 0.92, 0.9),
        rgb2=(0.84, 0.84, 0.82),
    )
    tiles = spec.add_material(name="tiles", texuniform=True)
    tiles.textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = spec.geom("floor").material = "tiles"
    sun = mujoco.mjtLightType.mjLIGHT_DIRECTIONAL
    spec.worldbody.add_light(type=sun, dir=(0.3, 0.5, -1), diffuse=(0.4,) * 3, castshadow=False)
    return spec.compile()


class Camera:
    """Follows a robot from above, at a fixed bearing."""

    def __init__(self, quadruped: Quadruped) -> None:
        self._model = _dressed_model(quadruped.name)
        try:
            self._gl = _open_context()
            self._gl.make_current()
            self._context = mujoco.MjrContext(self._model, mujoco.mjtFontScale.mjFONTSCALE_100)
        except (ImportError, AttributeError, RuntimeError, mujoco.FatalError) as error:
            raise CrossnavError(
                "a 3-D picture needs OpenGL; install libegl1 and Mesa, or set MUJOCO_GL."
            ) from error
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self._context)
        self._data, self._scene = mujoco.MjData(self._model), mujoco.MjvScene(self._model, _MAX_SHAPES)
        self._viewpoint = mujoco.MjvCamera()
        self._viewpoint.distance, self._viewpoint.elevation = 2.0 + 4 * quadruped.build.height, -42

    def picture(
        self, state: LeggedState, azimuth: float, solids: np.ndarray, route: np.ndarray, returns: np.ndarray
    ) -> np.ndarray:
        """(height, width, 3) uint8, with a route that ends at the goal, and the lidar's (n, 3) returns."""
        self._data.qpos = np.r_[state["position"], state["orientation"], state["joint_angles"]]
        mujoco.mj_forward(self._model, self._data)
        x, y, _ = state["position"]
        self._viewpoint.lookat, self._viewpoint.azimuth = (x, y, 0.2), math.degrees(azimuth)
        option, everything = mujoco.MjvOption(), mujoco.mjtCatBit.mjCAT_ALL
        mujoco.mjv_updateScene(
            self._model, self._data, option, None, self._viewpoint, everything, self._scene
        )
        sphere, cylinder = mujoco.mjtGeom.mjGEOM_SPHERE, mujoco.mjtGeom.mjGEOM_CYLINDER
        self._add(cylinder, (0.3, 0.005, 0), (*route[-1], 0), _GOAL)
        for point in route[:: max(len(route) // 500, 2)]:
            self._add(cylinder, (0.02, 0.003, 0), (*point, 0), _ROUTE)
        for point in returns:
            self._add(sphere, (0.018, 0, 0), point, _RETURN)
        for solid in solids[np.argsort(distances_to(solids, x, y))][: _MAX_SHAPES - self._scene.ngeom]:
            self._add_solid(solid)
        self._gl.make_current()
        pixels, viewport = np.empty((*RESOLUTION[::-1], 3), np.uint8), mujoco.MjrRect(0, 0, *RESOLUTION)
        mujoco.mjr_render(viewport, self._scene, self._context)
        mujoco.mjr_readPixels(pixels, None, viewport, self._context)
        return pixels[::-1].copy()

    def close(self) -> None:
        self._gl.make_current()
        self._context.free()
        self._gl.free()

    def _add_solid(self, solid: Solid) -> None:
        (x, y, z), half_z = solid["centre"], solid["half_size"][2]
        bottom, top = z - half_z, min(z + half_z, CUT_HEIGHT)
        if bottom < top:
            colour = _POST if solid["round"] else _OVERHEAD if bottom > 0.01 else _WALL
            self._add(*geom_of(solid, (top - bottom) / 2), (x, y, (top + bottom) / 2), colour, solid["yaw"])

    def _add(self, kind: int, size: tuple, centre: tuple, colour: tuple, yaw: float = 0.0) -> None:
        cos, sin = math.cos(yaw), math.sin(yaw)
        axes = np.array([cos, -sin, 0, sin, cos, 0, 0, 0, 1], float)
        geom = self._scene.geoms[self._scene.ngeom]
        mujoco.mjv_initGeom(
            geom, kind, np.array(size, float), np.array(centre, float), axes, np.array(colour, np.float32)
        )
        self._scene.ngeom += 1
