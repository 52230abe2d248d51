"""Robots in Isaac Lab, on its Newton physics: one scene that holds every environment."""

import tempfile
from contextlib import ExitStack
from pathlib import Path

import isaaclab.sim as sim_utils
import isaacsim.asset.importer.mjcf  # noqa: F401  (registers its USD schemas before any engine exists)
import newton
import numpy as np
import torch
import warp as wp
from isaaclab.actuators import ImplicitActuatorCfg
from isaaclab.app import launch_simulation
from isaaclab.assets import ArticulationCfg, AssetBaseCfg
from isaaclab.scene import InteractiveScene, InteractiveSceneCfg
from isaaclab_newton.physics import MJWarpSolverCfg, NewtonCfg, NewtonManager, NewtonShapeCfg
from scipy.spatial.transform import Rotation

from crossnav.envs.physics.locomotion import CONTACT_IMPEDANCE, CONTACT_TIME, FLOOR_FRICTION, LeggedState
from crossnav.envs.physics.quadrupeds import JOINTS, LEGS, Quadruped, read_spec
from crossnav.envs.physics.solids import distances_to
from crossnav.errors import CrossnavError

POOL = 16
"""A scene's shapes are fixed once it runs. So each robot has this many boxes, and as many cylinders, which
take the place and size of the solids nearest to it."""
_REPICK_DISTANCE = 0.1
_BURIED = (0, 0, -9, 0, 0, 0, 1)
_FLOOR_SIDE = 4000.0
_UNTOUCHABLE = newton.ModelBuilder.ShapeConfig(density=0.0, has_shape_collision=False)


def _write_robot(name: str, folder: Path) -> Path:
    spec = read_spec(name)
    for actuator in spec.actuators:
        spec.delete(actuator)
    for leg in LEGS:
        # The importer would give a massless foot the mass of water.
        foot = spec.body(f"{leg}_foot")
        foot.explicitinertial, foot.mass, foot.inertia, foot.ipos = True, 1e-3, (1e-6,) * 3, (0, 0, 0)
    path = folder / f"{name}.xml"
    path.write_text(spec.to_xml())
    return path


def _scene_config(name: str, count: int, folder: Path) -> InteractiveSceneCfg:
    def obstacle(path: str, shape: sim_utils.ShapeCfg, z: float) -> AssetBaseCfg:
        shape.collision_props = [sim_utils.UsdPhysicsCollisionCfg(collision_enabled=True)]
        return AssetBaseCfg(
            prim_path=path, spawn=shape, init_state=AssetBaseCfg.InitialStateCfg(pos=(0, 0, z))
        )

    # Environments never meet, so they share one origin.
    scene = InteractiveSceneCfg(num_envs=count, env_spacing=0.0)
    scene.robot = ArticulationCfg(
        prim_path="{ENV_REGEX_NS}/Robot",
        spawn=sim_utils.MjcfFileCfg(asset_path=str(_write_robot(name, folder)), usd_dir=str(folder / "usd")),
        init_state=ArticulationCfg.InitialStateCfg(joint_pos={".*_calf_joint": -1.8}),
        actuators={"legs": ImplicitActuatorCfg(joint_names_expr=[".*"], stiffness=0.0, damping=0.0)},
    )
    scene.floor = obstacle("/World/floor", sim_utils.CuboidCfg(size=(1, 1, 1)), -0.5)
    for slot in range(POOL):
        box, post = sim_utils.CuboidCfg(size=(1, 1, 1)), sim_utils.CylinderCfg(radius=0.5, height=1)
        setattr(scene, f"box{slot}", obstacle(f"{{ENV_REGEX_NS}}/pool_box{slot}", box, _BURIED[2]))
        setattr(scene, f"post{slot}", obstacle(f"{{ENV_REGEX_NS}}/pool_post{slot}", post, _BURIED[2]))
    return scene


def _transforms(solids: np.ndarray) -> np.ndarray:
    zero, half_yaw = np.zeros(len(solids)), solids["yaw"] / 2
    return np.column_stack([solids["centre"], zero, zero, np.sin(half_yaw), np.cos(half_yaw)])


def _scales(solids: np.ndarray) -> np.ndarray:
    """Newton's sizes: a box's half sides, or a cylinder's radius and half height."""
    sizes = solids["half_size"]
    return np.where(solids["round"][:, None], sizes[:, [0, 2, 2]] * (1, 1, 0), sizes)


class IsaacLabEngine:
    """An `Engine`, on the GPU if there is one. A process holds one at a time."""

    def __init__(self, quadruped: Quadruped, count: int, dt: float) -> None:
        if sim_utils.SimulationContext.instance() is not None:
            raise CrossnavError(
                "Isaac Lab runs one scene at a time; close the other environment, or use num_envs."
            )
        self._quadruped, self._dt = quadruped, dt
        self._device = "cuda:0" if torch.cuda.is_available() else "cpu"
        with ExitStack() as stack:
            self._launch(stack, count)
            self._stack = stack.pop_all()
        self._rows = np.zeros((count, 37))
        self.states = self._rows.view(LeggedState.dtype)[:, 0]
        self._solids: dict[int, np.ndarray] = {}
        self._ray_models: dict[int, newton.Model] = {}
        self._picked_at = np.full((count, 2), np.inf)
        for index in range(count):
            self.place(index, quadruped.standing_at(0, 0, 0))

    def _launch(self, stack: ExitStack, count: int) -> None:
        solver = MJWarpSolverCfg(use_mujoco_contacts=False, integrator="implicitfast", njmax=256, nconmax=64)
        physics = NewtonCfg(solver_cfg=solver, default_shape_cfg=NewtonShapeCfg(gap=0.0))
        config = sim_utils.SimulationCfg(dt=self._dt, device=self._device, physics=physics)
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        stack.enter_context(launch_simulation(config))
        self._sim = sim_utils.SimulationContext(config)
        stack.callback(sim_utils.SimulationContext.clear_instance)
        self._scene = InteractiveScene(_scene_config(self._quadruped.name, count, folder))
        self._sim.reset()
        self._robot, self._model = self._scene["robot"], NewtonManager.get_model()
        self._joints = self._robot.find_joints(list(JOINTS), preserve_order=True)[0]

        model, labels = self._model, np.array(self._model.shape_label)
        self._worlds = model.shape_world.numpy()
        self._boxes, self._posts = (
            np.flatnonzero(np.char.find(labels, kind) >= 0).reshape(count, POOL)
            for kind in ("/pool_box", "/pool_post")
        )
        self._is_obstacle = np.char.find(labels, "/pool_") >= 0
        self._transforms = model.shape_transform.numpy().copy()
        self._scales = model.shape_scale.numpy().copy()
        self._transforms[self._is_obstacle] = _BURIED
        floor = self._worlds < 0
        self._transforms[floor] = 0, 0, -0.5, 0, 0, 0, 1
        self._scales[floor] = _FLOOR_SIDE, _FLOOR_SIDE, 0.5
        self._upload_shapes()
        model.shape_material_mu.fill_(FLOOR_FRICTION)
        model.shape_material_ke.fill_(CONTACT_TIME**-2)
        model.shape_material_kd.fill_(2 / CONTACT_TIME)
        model.mujoco.solref.fill_((CONTACT_TIME, 1))
        model.mujoco.geom_solimp.fill_(CONTACT_IMPEDANCE)
        NewtonManager.add_model_change(newton.ModelFlags.SHAPE_PROPERTIES)

    def set_obstacles(self, index: int, solids: np.ndarray, people: np.ndarray) -> None:
        """Rays get a Newton model of their own, which holds every solid and no robot."""
        self._solids[index] = solids = np.concatenate([solids, people], dtype=solids.dtype)
        builder = newton.ModelBuilder()
        builder.begin_world()
        builder.add_shape_sphere(-1, xform=wp.transform(*_BURIED))  # A model with no shape cannot be cast at.
        for solid, pose, (x, y, z) in zip(solids, _transforms(solids), _scales(solids), strict=True):
            placed = {"xform": wp.transform(*pose), "cfg": _UNTOUCHABLE}
            if solid["round"]:
                builder.add_shape_cylinder(-1, radius=x, half_height=y, **placed)
            else:
                builder.add_shape_box(-1, hx=x, hy=y, hz=z, **placed)
        builder.end_world()
        self._ray_models[index] = builder.finalize(self._device)
        self._picked_at[index] = np.inf

    def place(self, index: int, state: np.ndarray) -> None:
        self._rows[index] = state
        base, robot = self.states[index], self._robot
        rows = torch.tensor([index], dtype=torch.int32, device=self._device)
        pose = np.r_[base["position"], np.roll(base["orientation"], -1)]
        spin = Rotation.from_quat(pose[3:]).apply(base["angular_velocity"])
        robot.write_root_link_pose_to_sim_index(root_pose=self._tensor([pose]), env_ids=rows)
        velocity = self._tensor([np.r_[base["velocity"], spin]])
        robot.write_root_link_velocity_to_sim_index(root_velocity=velocity, env_ids=rows)
        angles, speeds = self._tensor([base["joint_angles"]]), self._tensor([base["joint_speeds"]])
        robot.write_joint_position_to_sim_index(position=angles, joint_ids=self._joints, env_ids=rows)
        robot.write_joint_velocity_to_sim_index(velocity=speeds, joint_ids=self._joints, env_ids=rows)

    def move_people(self, index: int, people: np.ndarray) -> None:
        self._solids[index][-len(people) :] = people
        model = self._ray_models[index]
        model.shape_transform[-len(people) :].assign(_transforms(people).astype(np.float32))
        model.bvh_refit_shapes(model.state())
        self._picked_at[index] = np.inf

    def step(self, torques: np.ndarray, active: list[int]) -> list[int]:
        moved = np.linalg.norm(self.states["position"][active, :2] - self._picked_at[active], axis=1)
        if stale := np.array(active)[moved > _REPICK_DISTANCE].tolist():
            for index in stale:
                self._pick_solids(index)
            self._upload_shapes()
        limits = self._quadruped.torque_limits
        efforts = self._tensor(np.nan_to_num(np.clip(torques, -limits, limits)))
        self._robot.actuators.target_command.set_effort_index(value=efforts, joint_ids=self._joints)
        self._scene.write_data_to_sim()
        self._sim.step(render=False)
        self._scene.update(self._dt)
        self._read_states()
        contacts = NewtonManager.get_contacts()
        found = int(contacts.rigid_contact_count.numpy()[0])
        shapes = np.r_[
            contacts.rigid_contact_shape0.numpy()[:found], contacts.rigid_contact_shape1.numpy()[:found]
        ]
        return sorted(set(self._worlds[shapes[self._is_obstacle[shapes]]].tolist()).intersection(active))

    def cast(self, index: int, origins: np.ndarray, directions: np.ndarray, reach: float) -> np.ndarray:
        starts, headings = np.repeat(origins, len(directions), 0), np.tile(directions, (len(origins), 1))
        hits = wp.empty(len(starts), float, self._device)
        newton.intersect_ray(
            self._ray_models[index],
            ray_origins=wp.array(starts, wp.vec3, device=self._device),
            ray_directions=wp.array(headings, wp.vec3, device=self._device),
            ray_worlds=wp.zeros(len(starts), wp.int32, self._device),
            out_dist=hits,
        )
        return hits.numpy().astype(float).reshape(len(origins), -1)

    def close(self) -> None:
        self._stack.close()

    def _tensor(self, values: object) -> torch.Tensor:
        return torch.as_tensor(np.asarray(values, np.float32), device=self._device)

    def _pick_solids(self, index: int) -> None:
        """Give one robot's pool the solids nearest to its base or to any of its hips."""
        base, solids = self.states[index], self._solids[index]
        hips = Rotation.from_quat(np.roll(base["orientation"], -1)).apply(self._quadruped.build.hips)
        points = base["position"][:2] + np.r_[hips[:, :2], [(0, 0)]]
        solids = solids[np.argsort(np.min([distances_to(solids, x, y) for x, y in points], axis=0))]
        for slots, kind in ((self._boxes[index], ~solids["round"]), (self._posts[index], solids["round"])):
            chosen = solids[kind][:POOL]
            self._transforms[slots] = _BURIED
            self._transforms[slots[: len(chosen)]] = _transforms(chosen)
            self._scales[slots[: len(chosen)]] = _scales(chosen)
            self._scales[slots[len(chosen) :]] = (0.5, 0.5, 0.0)
        self._picked_at[index] = base["position"][:2]

    def _upload_shapes(self) -> None:
        self._model.shape_transform.assign(self._transforms)
        self._model.shape_scale.assign(self._scales)
        self._model.shape_collision_radius.assign(np.linalg.norm(self._scales, axis=1))

    def _read_states(self) -> None:
        data, states = self._robot.data, self.states
        pose = data.root_link_pose_w.torch.cpu().numpy()
        states["position"], states["orientation"] = pose[:, :3], pose[:, [6, 3, 4, 5]]
        states["velocity"] = data.root_link_lin_vel_w.torch.cpu().numpy()
        states["angular_velocity"] = data.root_link_ang_vel_b.torch.cpu().numpy()
        states["joint_angles"] = data.joint_pos.torch.cpu().numpy()[:, self._joints]
        states["joint_speeds"] = data.joint_vel.torch.cpu().numpy()[:, self._joints]
