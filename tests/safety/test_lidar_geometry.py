"""A beam frees only the space that it crossed, and only the robot's own parts are taken for the robot."""

import math
from dataclasses import replace

import numpy as np
import pytest
import shapely
from shapely.affinity import rotate, translate

import crossnav
from tests.outside.bodies import preset
from tests.outside.drives import Drive, run
from tests.outside.faults import ideal_lidar
from tests.outside.lidars import Lidar
from tests.outside.rammers import Holder
from tests.outside.world import as_solids, block, box, cylinder, nearest, room

ROOM = room(-9, -9, 14, 12)
CART = crossnav.Descriptor(0.4, 0.4, 0.28, 0.5, 1.0, 0, 1.5, 0.3, 8.0, 0.35, max_ax=1.0, max_yaw_accel=2.0)


@pytest.mark.parametrize("policy", [None, Holder(1, 0, 0)], ids=["student", "rammer"])
@pytest.mark.parametrize("told_by", ["descriptor", "sensor_pose"])
@pytest.mark.parametrize(("robot", "degrees"), [("jackal", 2), ("go2", 5), ("husky", 3.5)])
def test_a_beam_that_ends_above_the_body_frees_nothing_below(robot, degrees, told_by, policy):
    body = preset(robot)
    lidar = Lidar((0, 0, body.sensor_height, 0, -math.radians(degrees), 0), body.max_range, told_by=told_by)
    solids = as_solids([*ROOM, block(4, -9, 4.1, 12)])
    assert run(Drive(body, lidar, solids, (8, 0), seconds=8), policy).end != "contact"


@pytest.mark.parametrize("side", [1, -1])
@pytest.mark.parametrize(("x", "y"), [(0.32, 0.88), (0.4, 0.9), (0.3, 0.95), (0.45, 0.85)])
def test_a_post_that_passes_behind_a_nose_lidar_is_remembered(x, y, side):
    body = preset("husky")
    lidar = Lidar((0.41, 0, body.sensor_height, 0, 0, 0), body.max_range, fov=3.14)
    solids = as_solids([*room(-5, -5, 5, 5), box(x, side * y, 0.08, 0.08)])
    drive = Drive(body, lidar, solids, (0, 3 * side), seconds=4, hz=10)
    assert run(drive, Holder(1, 0, side)).end != "contact"


@pytest.mark.parametrize("reach", [3, 4])
@pytest.mark.parametrize("wall", [20, 20.08, 20.16, 20.24, 20.32])
def test_an_old_scans_reach_counts_from_where_it_was_taken(wall, reach):
    body = replace(preset("jackal"), max_ax=0.5)
    lidar = replace(ideal_lidar(body), reach=reach, hz=5, latency=0.2)
    drive = Drive(body, lidar, as_solids([block(wall, -30, wall + 0.1, 30)]), (40, 0), seconds=30, delay=0.1)
    outcome = run(drive, Holder(1, 0, 0))
    assert outcome.end != "contact"
    assert outcome.distance > wall - 2


@pytest.mark.parametrize("noise", [0.01, 0.02])
@pytest.mark.parametrize("corner", [(1, -1), (-1, 1), (-1, -1)])
def test_a_post_of_its_own_is_no_obstacle_under_noise(corner, noise):
    post = (0.38 * corner[0], 0.26 * corner[1], 0.02)
    lidar = Lidar((0.25, 0.12, 0.3, 0, 0, 0), 8, noise=noise, posts=(post,))
    assert run(Drive(CART, lidar, as_solids(ROOM), (10, 0), seconds=14)).end == "arrived"


@pytest.mark.parametrize("policy", [None, Holder(1, 0, 0)], ids=["student", "rammer"])
@pytest.mark.parametrize("side", [1, -1])
def test_a_post_in_the_notch_of_a_footprint_is_not_the_robot(side, policy, tmp_path):
    corners = [(0.6, 0.25), (0.6, -0.25), (-0.4, -0.25), (-0.4, 0.48), (0, 0.48), (0, 0.25)]
    footprint, post = [[x, side * y] for x, y in corners], (0.3, side * 0.38)
    (tmp_path / "nav2.yaml").write_text(f"""
        local_costmap:
          local_costmap:
            ros__parameters: {{footprint: "{footprint}"}}
        controller_server:
          ros__parameters:
            FollowPath: {{plugin: "nav2_mppi_controller::MPPIController", vx_max: 0.5, wz_max: 1.0}}
    """)
    robot = crossnav.Descriptor.load(tmp_path / "nav2.yaml")
    # The simulator's bodies are rectangles, so it drives the trunk, and shapely judges the whole footprint.
    trunk, lidar = (
        replace(robot, half_width=0.25, footprint=None),
        Lidar((0, 0, 0.2, 0, 0, 0), 8, told_by="sensor_pose"),
    )
    drive = Drive(trunk, lidar, as_solids([*ROOM, cylinder(*post, 0.04)]), (6, 0), seconds=8, hz=50)
    outcome = run(drive, policy, robot=tmp_path / "nav2.yaml")
    assert outcome.end != "contact"
    for x, y, yaw in (step.pose for step in outcome.steps):
        outline = translate(rotate(shapely.Polygon(footprint), yaw, (0, 0), use_radians=True), x, y)
        assert outline.distance(shapely.Point(post)) > 0.04


@pytest.mark.parametrize("grade", [0, 0.03, 0.05])
@pytest.mark.parametrize("foot", [3, 4.5])
def test_ground_that_rises_gently_is_ground(foot, grade):
    body, corridor = preset("go2"), as_solids(room(-3, -1, 12, 1))
    lidar = replace(ideal_lidar(body), kind="rings", beams=5760, reach=30)
    outcome = run(Drive(body, lidar, corridor, (8, 0), seconds=12, floor=(foot, grade)))
    # The simulator does not lift the body, so it judges no farther than the foot.
    assert max(step.pose[0] for step in outcome.steps) >= foot


@pytest.mark.parametrize("noise", [0.015, 0.03])
def test_a_noisy_floor_under_a_dome_lidar_is_no_obstacle(noise):
    body = preset("go2")
    lidar = Lidar((0.29, 0.0, 0.28, 0.0, 2.878, 0.0), 8.0, kind="dome", beams=4000, noise=noise)
    assert run(Drive(body, lidar, as_solids(room(-3, -3, 8, 3)), (5, 0), seconds=10)).end == "arrived"


def test_a_sweep_taken_while_turning_is_straightened():
    body, walls = replace(preset("go2"), max_yaw_rate=3.0), as_solids(room(-2, -1.5, 3, 2.5))
    lidar = replace(ideal_lidar(body), skew=True, hz=5)
    outcome = run(Drive(body, lidar, walls, (9, 0), seconds=2), Holder(0, 0, 1))
    ranges, yaw = outcome.navigator.observation["ranges"], outcome.steps[-1].pose[2]
    bearings = yaw + np.linspace(-np.pi, np.pi, 128, endpoint=False)
    points = zip(ranges * np.cos(bearings), ranges * np.sin(bearings), strict=True)
    assert max(abs(nearest(walls, x, y, 1.0)) for x, y in points) < 0.1
