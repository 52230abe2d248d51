"""Following a path, judged by the independent simulator."""

import math
from dataclasses import replace

import numpy as np
import pytest
import shapely

from tests.outside.missions import SLALOM, dense, draw_free_path, drive_mission, in_room, jumps, strayed
from tests.outside.walkers import Walkers, times_of
from tests.outside.world import block, cylinder, room

ROOM = room(-9, -9, 14, 12)
LINE = dense([(0, 0), (9, 0)])
DRIVES = ["go2", "jackal", "turtlebot4"]


def missed(path, result):
    """For each point of the path, how near the robot ever came."""
    return shapely.distance(shapely.points(path), shapely.LineString(result.track))


@pytest.mark.parametrize("robot", DRIVES)
@pytest.mark.parametrize(("hz", "delay"), [(10, 0), (20, 0.1)])
def test_it_keeps_within_ten_centimetres_of_a_free_path(robot, hz, delay):
    mission = in_room(robot, ROOM, SLALOM[-1], SLALOM)
    mission = replace(mission, drive=replace(mission.drive, hz=hz, delay=delay))
    result = drive_mission(mission)
    assert result.end == "arrived"
    assert strayed(SLALOM, result).max() < 0.1
    assert result.distance / result.time > 0.7 * mission.drive.body.max_vx
    assert not jumps(mission, result)


@pytest.mark.parametrize("seed", [33, 36, 114])
def test_so_does_a_fast_body_with_weak_brakes_or_much_lag(seed):
    assert strayed(SLALOM, drive_mission(draw_free_path(seed))).max() < 0.1


@pytest.mark.parametrize("robot", DRIVES)
@pytest.mark.parametrize(
    "corners",
    [
        [(0, 0), (5, 0), (5, 5)],
        [(0, 0), (5, 0), (0, 0)],
        [(0, 0), (5, 0), (2.5, 0)],
        [(0, 0), (3, 0), (3, 0.4), (0, 0.4), (0, 0.8), (3, 0.8)],
        [(0, 0), (3, 0), (3, 2), (1, 2), (1, -2)],
    ],
)
def test_corners_cusps_rows_and_crossings_are_driven_in_order_though_sent_again(robot, corners):
    path = dense(corners)
    result = drive_mission(replace(in_room(robot, ROOM, path[-1], path), resend=0.7))
    assert result.end == "arrived"
    assert missed(path, result).max() < 0.3
    assert result.distance == pytest.approx(0.05 * len(path), abs=1)


def test_a_loop_begun_on_its_last_leg_is_driven_round():
    path = dense([(0, 0), (4, 0), (4, 4), (0, 4), (0, 0)])
    result = drive_mission(in_room("go2", ROOM, path[-1], path, start=(0, 0.4, 0)))
    assert result.end == "arrived"
    assert result.distance > 15


def test_a_path_sent_again_changes_no_command():
    mission = in_room("jackal", ROOM, SLALOM[-1], SLALOM)
    once, often = (
        np.array([step.command.twist for step in drive_mission(replace(mission, resend=period)).steps[:120]])
        for period in (math.inf, 0.3)
    )
    assert often == pytest.approx(once, abs=0.05)


def test_remaining_is_measured_along_the_path():
    path, remaining = dense([(0, 0), (3, 0), (3, 1), (0, 1)]), []
    drive_mission(in_room("go2", ROOM, path[-1], path), None, lambda n, now: remaining.append(n.remaining))
    assert remaining[1] == pytest.approx(7, abs=0.1)
    assert np.diff(remaining[1:]).max() < 0.05
    assert remaining[-1] < 0.3


@pytest.mark.parametrize(("robot", "policy"), [("go2", "teacher"), ("jackal", "student")])
@pytest.mark.parametrize(
    "solids",
    [
        [cylinder(4, 0.1, 0.3)],
        [block(3, -4, 3.2, 4)],
        [block(2, -2.1, 5, -2), block(5, -2, 5.1, 2), block(2, 2, 5, 2.1)],
        [block(2.5, -1.5, 5.5, 1.5)],
    ],
    ids=["post", "wall", "pocket", "large box"],
)
def test_it_leaves_the_path_for_an_obstacle_and_rejoins_it(robot, policy, solids):
    path = dense([(0, 0), (12, 0)])
    result = drive_mission(in_room(robot, ROOM + solids, path[-1], path), policy)
    assert result.end == "arrived"
    assert missed(path[path[:, 0] > 9.5][:-6], result).max() < 0.15


def test_it_backs_out_of_a_cusp_with_no_room_to_turn():
    aisle, path = [block(1, 0.27, 7, 0.4), block(1, -0.4, 7, -0.27)], dense([(0, 0), (5, 0), (-1, 0)])
    result = drive_mission(in_room("go2", ROOM + aisle, path[-1], path))
    assert result.end == "arrived"
    assert result.track[:, 0].max() > 4.7


def among(mission, xs):
    walker = Walkers(np.c_[xs, 0 * xs][:, None], 0.25)
    return drive_mission(replace(mission, drive=replace(mission.drive, walkers=walker)), "teacher")


def test_it_leaves_the_path_for_a_walker():
    result = among(in_room("go2", ROOM, (9, 0), LINE, seconds=19), 9 - times_of(0, 20))
    assert result.end == "arrived"
    assert "blocked" not in {step.command.status for step in result.steps}


def test_a_blocked_robot_steps_out_of_a_walkers_way():
    mission = in_room("go2", [*ROOM, cylinder(4, 0, 0.25)], (4, 0), LINE[:81], seconds=17)
    result = among(mission, np.minimum(0.8 * times_of(0, 20) - 7, 3.2))
    assert result.steps[7 * 20].command.status == result.end == "blocked"
