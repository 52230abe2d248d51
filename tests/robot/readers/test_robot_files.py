import json

import numpy as np
import pytest
import shapely

from crossnav import CrossnavError, Descriptor
from crossnav.robot.coverage import TRAINED_RANGE
from crossnav.robot.descriptor import read_robot
from crossnav.robot.readers.footprints import envelope_around

CORNERS = [[0.2, 0.25], [0.2, -0.3], [-0.6, -0.3], [-0.6, 0.25]]
DWB = {"plugin": "dwb_core::DWBLocalPlanner", "max_vel_x": 0.8, "max_vel_theta": 1.5}
MPPI = {"plugin": "nav2_mppi_controller::MPPIController", "vx_max": 0.7, "vy_max": 0.5, "wz_max": 1.9}
PURSUIT = {
    "plugin": "nav2_regulated_pure_pursuit_controller::RegulatedPurePursuitController",
    "rotate_to_heading_angular_vel": 1.2,
}
GRACEFUL, TEB = "nav2_graceful_controller::GracefulController", "teb_local_planner::TebLocalPlannerROS"
DWA = {"max_vel_x": 0.8, "max_vel_trans": 0.8, "max_vel_theta": 1.5}
SHIM = {
    "plugin": "nav2_rotation_shim_controller::RotationShimController",
    "rotate_to_heading_angular_vel": 0.6,
}


def node(**parameters):
    return {"ros__parameters": parameters}


def nav2(controller=DWB, costmap=None, **nodes):
    return {
        "controller_server": node(controller_plugins=["FollowPath"], FollowPath=controller),
        "local_costmap": {"local_costmap": node(**(costmap or {"footprint": CORNERS}))},
        "behavior_server": node(max_rotational_vel=0.3, rotational_acc_lim=0.2),
        **nodes,
    }


def envelope(robot):
    return robot.front, robot.rear, robot.half_width, robot.corner_radius


def speeds(robot):
    return robot.max_vx, robot.max_reverse, robot.max_vy, robot.max_yaw_rate


@pytest.fixture
def write(tmp_path):
    def write(content, name="nav2.yaml"):
        (tmp_path / name).write_text(json.dumps(content))
        return tmp_path / name

    return write


@pytest.fixture
def load(write):
    return lambda content: Descriptor.load(write(content))


@pytest.mark.parametrize(
    "footprint", [CORNERS, str(CORNERS), " [[.2, +.25], [2e-1, -.3],\n [-.6, -.3], [-.6, .25],]"]
)
def test_a_footprint_as_a_list_or_a_string(load, footprint):
    robot = load(nav2(costmap={"footprint": footprint, "robot_radius": 0.1, "footprint_padding": 0.1}))
    assert (envelope(robot), robot.margin) == ((0.2, 0.6, 0.3, 0), 0.1)


@pytest.mark.parametrize(
    "footprint",
    [
        "[[1, 1], [1, -1]",
        [[1, 1], [1, -1]],
        [1, 1, 1],
        "[[0,2, 0,3], [0,2, -0,3], [-0,6, 0]]",
        "big",
        3,
        [[0, 0]] * 3,
    ],
)
def test_a_malformed_footprint_names_its_key(load, footprint):
    with pytest.raises(CrossnavError, match="nav2.yaml: local_costmap.footprint is malformed"):
        load(nav2(costmap={"footprint": footprint, "robot_radius": 0.2}))


@pytest.mark.parametrize("off", [{}, {"footprint": "[]"}, {"footprint": ""}])
def test_a_round_robot(load, off):
    assert envelope(load(nav2(costmap={"robot_radius": 0.2} | off))) == (0.2,) * 4


L_SHAPE = [[0.6, 0.25], [0.6, -0.25], [-0.4, -0.25], [-0.4, 0.48], [0, 0.48], [0, 0.25]]


def test_the_footprint_keeps_its_notch_even_in_a_corrected_envelope(write):
    parameters = write(nav2(costmap={"footprint": str(L_SHAPE)}))
    robot = Descriptor.load(parameters)
    assert robot.half_width == 0.48 and np.array_equal(robot.footprint, L_SHAPE)
    shorter = shapely.Polygon(read_robot([parameters, write({"front": 0.5}, "fixes.yaml")])[0].footprint)
    assert shorter.equals(shapely.Polygon(L_SHAPE) & shapely.box(-1, -1, 0.5, 1))


def test_corners_out_of_order_give_their_hull(load):
    crossed = [L_SHAPE[index] for index in (0, 2, 1, 3, 4, 5)]
    robot = load(nav2(costmap={"footprint": crossed}))
    assert shapely.Polygon(robot.footprint).equals(shapely.MultiPoint(L_SHAPE).convex_hull)


@pytest.mark.parametrize(
    ("fixes", "assumed"),
    [({"height": 0.4}, True), ({"sensor_height": 0.2}, True), ({"sensor_yaw": 0}, False)],
)
def test_parameters_leave_the_lidars_pose_assumed_until_it_is_stated(write, fixes, assumed):
    assert read_robot([write(nav2()), write(fixes, "fixes.yaml")])[0].lidar_pose_assumed == assumed


def test_the_local_costmap_outranks_the_global_one(load):
    padded = {"global_costmap": node(robot_radius=0.5, footprint_padding=0.25)}
    robot = load(nav2(global_costmap=padded))
    assert (robot.front, robot.margin) == (0.2, 0.04)
    robot = load(nav2(costmap={"footprint_padding": 0.01}, global_costmap=padded))
    assert (robot.front, robot.margin) == (0.5, 0.04)


def test_a_rounded_envelope_still_holds_every_corner():
    rng = np.random.default_rng(0)
    rounded = 0
    for _ in range(100):
        angles = np.linspace(0, 2 * np.pi, 4 * rng.integers(1, 9), endpoint=False)
        points = np.c_[np.cos(angles), np.sin(angles)] * rng.normal(0.3, 0.002, (len(angles), 1))
        front, rear, side, radius = (reading.value for reading in envelope_around(points, "").values())
        core = shapely.MultiPoint([(radius - rear, radius - side), (front - radius, side - radius)]).envelope
        assert shapely.distance(core, shapely.points(points)).max() <= radius + 1e-6
        rounded += radius > 0
    assert rounded > 50


@pytest.mark.parametrize(
    ("controller", "expected"),
    [
        (DWB | {"min_vel_x": 0.1, "max_speed_xy": 0.0}, (0.8, 0, 0, 1.5)),
        (DWB | {"min_vel_x": -0.2, "max_vel_y": 0.4, "min_vel_y": -0.3}, (0.8, 0.2, 0.3, 1.5)),
        (DWB | {"min_vel_x": -2, "max_speed_xy": 0.6, "min_vel_theta": 0.4}, (0.6, 0.6, 0, 1.5)),
        (DWB | {"max_speed_xy": -1, "max_vel_y": 0.4, "acc_lim_y": 0.0}, (0.8, 0, 0, 1.5)),
        (MPPI | {"motion_model": "DiffDrive", "vx_min": -0.2}, (0.7, 0.2, 0, 1.9)),
        (MPPI | {"motion_model": "Omni", "vx_min": 0.0}, (0.7, 0, 0.5, 1.9)),
        (MPPI | {"motion_model": "mine", "mine": {"plugin": "mppi::OmniMotionModel"}}, (0.7, 0.35, 0.5, 1.9)),
        (MPPI | {"max_vel_x": 0.1}, (0.7, 0.35, 0, 1.9)),
        (PURSUIT | {"desired_linear_vel": 0.6}, (0.6, 0, 0, 1.2)),
        (PURSUIT | {"max_linear_vel": 0.6, "allow_reversing": True}, (0.6, 0.6, 0, 1.2)),
        (PURSUIT | {"allow_reversing": True}, (0.5, 0.5, 0, 1.2)),
        (DWB | SHIM | {"primary_controller": DWB["plugin"]}, (0.8, 0, 0, 1.5)),
        (SHIM | {"primary_controller": MPPI}, (0.7, 0.35, 0, 1.9)),
        ({"plugin": GRACEFUL, "v_linear_max": 0.4, "v_angular_max": 1.1}, (0.4, 0, 0, 1.1)),
        (
            {"plugin": TEB, "max_vel_x": 1, "max_vel_x_backwards": 0.2, "max_vel_theta": 2},
            (1, 0.2, 0, 2),
        ),
    ],
)
def test_each_controllers_speeds(load, controller, expected):
    assert speeds(load(nav2(controller))) == expected


@pytest.mark.parametrize("widen", [lambda x, y, yaw: [x, y, yaw], lambda x, y, yaw: [x, y, 0, 0, 0, yaw]])
def test_the_lower_of_controller_and_smoother_wins(load, widen):
    controller = MPPI | {"motion_model": "Omni", "ax_max": 3, "ax_min": -1.5, "ay_max": 3, "az_max": 0}
    smoother = node(
        max_velocity=widen(1, 0.4, 1.4),
        min_velocity=widen(-0.1, -0.4, -1.3),
        max_accel=widen(2, 2, 4),
        max_decel=widen(-2, -1, -5),
    )
    robot = load(nav2(controller, velocity_smoother=smoother))
    assert speeds(robot) == (0.7, 0.1, 0.4, 1.3)
    assert (robot.max_ax, robot.max_ay, robot.max_yaw_accel) == (1.5, 1, 4)


def accelerations(robot):
    return robot.max_ax, robot.max_ay, robot.max_yaw_accel


@pytest.mark.parametrize(
    ("controller", "expected"),
    [
        ({"plugin": MPPI["plugin"], "motion_model": "Omni"}, (0.5, 0.35, 0.5, 1.9, 3, 3, 3.5)),
        (MPPI | {"ax_max": 5.0}, (0.7, 0.35, 0, 1.9, 3, None, 3.5)),
        ({"plugin": PURSUIT["plugin"].replace("::", "/")}, (0.5, 0, 0, 1.8, None, None, 3.2)),
        (
            PURSUIT | {"use_dynamic_window": True, "max_linear_vel": 2, "allow_reversing": True},
            (2, 0.5, 0, 1.2, 2.5, None, 3.2),
        ),
        ({"plugin": GRACEFUL}, (0.5, 0, 0, 1, None, None, None)),
        ({"plugin": TEB}, (0.4, 0.2, 0, 0.3, 0.5, None, 0.5)),
    ],
)
def test_limits_left_out_are_the_controllers_defaults(load, controller, expected):
    robot = load(nav2(controller))
    assert speeds(robot) + accelerations(robot) == expected


@pytest.mark.parametrize(
    ("smoother", "expected"),
    [
        (node(smoothing_frequency=20.0), (0.5, 0.5, 0, 2.5)),
        (node(), (0.5, 0.5, 0, 2.5)),
        ({"ros__parameters": None}, (0.5, 0.5, 0, 2.5)),
        (node(max_velocity=[2.0, 0.5, 3.0], max_accel=[9.0, 9.0, 9.0]), (2, 0.5, 0, 2.5)),
    ],
)
def test_limits_left_out_are_the_smoothers_defaults(load, smoother, expected):
    fast = MPPI | {"vx_max": 2.0, "vx_min": -1.0, "wz_max": 3.0, "motion_model": "Omni"}
    robot = load(nav2(fast, velocity_smoother=smoother))
    assert (speeds(robot), accelerations(robot)) == (expected, (2.5, None, 3.2))


@pytest.mark.parametrize("plugin", ["vector_pursuit_controller::VectorPursuitController", "my_dwb::Mppi"])
@pytest.mark.parametrize("is_wrapped", [False, True])
def test_an_unknown_controller_has_the_smoothers_limits_or_else_goes_slowly(load, plugin, is_wrapped):
    controller = {"desired_linear_vel": 0.2, "max_vel_x": 3.0, "vx_max": 3.0, "plugin": plugin}
    controller |= SHIM | {"primary_controller": plugin} if is_wrapped else {}
    smoother = node(max_velocity=[0.9, 0.0, 1.1], min_velocity=[-0.1, 0.0, -1.1])
    assert speeds(load(nav2(controller, velocity_smoother=smoother))) == (0.9, 0.1, 0, 1.1)
    assert speeds(load(nav2(controller))) == (0.2, 0, 0, 0.8)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ({"DWAPlannerROS": {"max_vel_x": 2.0}}, (0.55, 0, 0, 1, 2.5, None, 3.2)),
        (
            {"DWAPlannerROS": {"max_vel_x": 2, "max_trans_vel": 1, "max_rot_vel": 2}},
            (1, 0, 0, 2, 2.5, None, 3.2),
        ),
        ({"TrajectoryPlannerROS": {"acc_lim_th": 4.0}}, (0.5, 0, 0, 1, 2.5, None, 4)),
        (
            {"base_local_planner": "x/TebLocalPlannerROS", "DWAPlannerROS": DWA},
            (0.4, 0.2, 0, 0.3, 0.5, None, 0.5),
        ),
        ({"base_local_planner": "x/TrajectoryPlannerROS", "max_vel_x": 0.9}, (0.9, 0, 0, 1, 2.5, None, 3.2)),
    ],
)
def test_limits_left_out_are_the_move_base_planners_defaults(load, content, expected):
    robot = load({"footprint": CORNERS} | content)
    assert speeds(robot) + accelerations(robot) == expected


FOLLOWER = {"PoseFollower": {"max_vel_lin": 0.2, "max_vel_th": 0.5}}


@pytest.mark.parametrize(
    "beside",
    [
        {"base_local_planner": "x/DWAPlannerROS", "DWAPlannerROS": DWA},
        {"TrajectoryPlannerROS": DWA},
        DWA,
    ],
)
@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (FOLLOWER | {"base_local_planner": "pose_follower/PoseFollower"}, (0.2, 0.5)),
        (FOLLOWER, (0.2, 0.5)),
        ({"base_local_planner": "pose_follower/PoseFollower"}, (0.3, 0.8)),
        ({"base_local_planner": "teb_local_planner/TebLocalPlannerROS"}, (0.4, 0.3)),
        ({"TebLocalPlannerROS": {"acc_lim_x": 1.0}}, (0.4, 0.3)),
    ],
)
def test_another_planners_file_beside_the_one_given_sets_no_speed(write, beside, given, expected):
    write(beside, "local_planner_params.yaml")
    robot = Descriptor.load(write({"footprint": CORNERS} | given, "mine.yaml"))
    assert (robot.max_vx, robot.max_yaw_rate) == expected


def test_the_chosen_planners_own_file_is_still_found_beside_the_one_given(write):
    write({"DWAPlannerROS": DWA | {"max_vel_x": 0.2}}, "dwa.yaml")
    mine = write({"footprint": CORNERS, "base_local_planner": "dwa_local_planner/DWAPlannerROS"}, "mine.yaml")
    assert Descriptor.load(mine).max_vx == 0.2


def test_only_the_path_following_controller_counts(load):
    slow = DWB | {"max_vel_x": 0.1}
    several = node(controller_plugins=["Dock", "FollowPath"], Dock=slow, FollowPath=DWB)
    assert load(nav2(controller_server=several)).max_vx == 0.8
    renamed = node(controller_plugins=["Main", "Dock"], Main=DWB, Dock=slow, FollowPath=slow)
    assert load(nav2(controller_server=renamed)).max_vx == 0.8


@pytest.mark.parametrize(
    "content",
    [
        {"robot1": nav2()},
        {"/**": nav2()},
        {f"/**/{name}": section for name, section in nav2().items()},
        {"/**": node(footprint=CORNERS, FollowPath=DWB)},
        {"/**": node(footprint=CORNERS), "controller_server": node(**DWB)},
        {
            "/a/b/local_costmap/local_costmap": node(footprint=CORNERS),
            "/a/b/controller_server": node(**{f"FollowPath.{name}": value for name, value in DWB.items()}),
        },
        {"move_base": {"local_costmap": {"footprint": CORNERS}, "DWAPlannerROS": DWA}},
    ],
)
def test_namespaces_and_wildcards(load, content):
    robot = load(content)
    assert (envelope(robot), speeds(robot)) == ((0.2, 0.6, 0.3, 0), (0.8, 0, 0, 1.5))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"a": nav2(), "b": nav2(DWB | {"max_vel_x": 1})}, "differs between a and b"),
        (nav2(MPPI | {"motion_model": "Ackermann"}), "turn on the spot"),
        (nav2({"plugin": TEB, "max_vel_x": 1, "min_turning_radius": 0.5}), "turn on the spot"),
        (nav2(DWB | {"max_vel_x": "$(var speed)"}), "FollowPath.max_vel_x"),
        (nav2(velocity_smoother=node(max_velocity=[0, 5, 0, 1])), "max_velocity is malformed"),
        (nav2(MPPI | {"vx_max": None}), "FollowPath.vx_max is left empty"),
        (nav2(costmap={"footprint": None, "robot_radius": 0.1}), "footprint is left empty"),
        (nav2(costmap={"width": 3}), "no footprint or robot_radius"),
        ({"image": "map.pgm"}, "no footprint, speed limit or descriptor field"),
    ],
)
def test_refusals(load, content, message):
    with pytest.raises(CrossnavError, match=message):
        load(content)


def test_a_move_base_robot_is_found_from_either_file_or_its_folder(write, tmp_path):
    costmap = write({"footprint": CORNERS, "height": 5}, "costmap_common_params.yaml")
    planner = write({"DWAPlannerROS": DWA}, "dwa_local_planner_params.yaml")
    write({"local_costmap": {"footprint_padding": 0.1}}, "local_costmap_params.yaml")
    robot = Descriptor.load(tmp_path)
    assert (robot.front, robot.max_vx, robot.margin) == (0.2, 0.8, 0.1)
    assert Descriptor.load(costmap) == Descriptor.load(planner) == robot

    write({"TebLocalPlannerROS": DWB | {"max_vel_x": 0.4}}, "teb_local_planner_params.yaml")
    assert Descriptor.load(costmap).max_vx == 0.4
    write({"base_local_planner": "dwa_local_planner/DWAPlannerROS"}, "move_base_params.yaml")
    assert Descriptor.load(costmap).max_vx == 0.8


@pytest.mark.parametrize("rival", [{"robot_radius": 0.1}, {"footprint": CORNERS[:3]}])
def test_two_robots_in_a_folder_are_never_mixed(write, tmp_path, rival):
    write({"footprint": CORNERS}, "costmap_large.yaml")
    small = write(rival, "costmap_small.yaml")
    write({"DWAPlannerROS": DWA}, "planner.yaml")
    with pytest.raises(CrossnavError, match="costmap_large.yaml.*costmap_small.yaml.*disagree"):
        Descriptor.load(tmp_path)
    assert Descriptor.load(small).front == rival.get("robot_radius", 0.2)


def test_later_files_and_descriptor_fields_override(write):
    slower = write({"controller_server": node(FollowPath={"max_vel_x": 0.5})}, "slower.yaml")
    robot, readings = read_robot([write({"Height": 0.4}, "mine.yaml"), write(nav2()), slower])
    assert (robot.height, robot.max_vx) == (0.4, 0.5)
    assert readings["max_vx"].source == "slower.yaml: controller_server.FollowPath.max_vel_x"
    assert readings["max_range"].source == "assumed"


REAL_ROBOTS = {
    "carter": ((0.14, 0.607, 0.25, 0), (0.8, 0, 0, 0.7), 0.04),
    "go2": ((0.36, 0.45, 0.2, 0), (3, 0, 0, 3), 0.04),
    "jackal_barn_move_base": ((0.21, 0.21, 0.165, 0), (0.5, 0, 0, 1.57), 0.1),
    "jackal_nav2": ((0.254, 0.254, 0.2159, 0), (1, 0, 0, 1), 0.04),
    "nav2_default": ((0.22,) * 4, (0.5, 0.35, 0, 1.9), 0.04),
    "ridgeback_move_base": ((0.48, 0.48, 0.4, 0), (0.5, 0, 0.5, 1.57), 0.1),
    "turtlebot4": ((0.175,) * 4, (0.26, 0, 0, 1), 0.04),
}


@pytest.mark.parametrize("name", REAL_ROBOTS)
def test_real_robots(data, name):
    robot = Descriptor.load(data / "robots" / name)
    assert (envelope(robot), speeds(robot), robot.margin) == REAL_ROBOTS[name]
    assert {Descriptor.load(path) for path in (data / "robots" / name).glob("*.yaml")} == {robot}
    for field, (low, high) in TRAINED_RANGE.items():
        assert low - 1e-6 <= robot.to_body()[field] <= high + 1e-6, field
