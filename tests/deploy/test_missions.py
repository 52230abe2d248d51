"""Arriving, waiting, recovering and the ride, judged by the independent simulator."""

import math
from dataclasses import replace

import numpy as np
import pytest

from crossnav import CrossnavError, Descriptor, Navigator
from tests.outside.bodies import preset
from tests.outside.missions import dense, draw_mission, drive_mission, in_room, jumps
from tests.outside.world import block, room

ROOM = room(-9, -9, 14, 12)
AMR = Descriptor(0.4, 0.4, 0.28, 0.5, 1.0, 0, 1.5, 0.3, 8.0, max_reverse=0.35, max_ax=1.0, max_yaw_accel=2.0)
FINE = {"goal_tolerance": 0.02, "heading_tolerance": 0.02}
both_policies = pytest.mark.parametrize("policy", ["student", "teacher"])


def wall_with_door(x, half_width):
    return [block(x, -9, x + 0.1, -half_width), block(x, half_width, x + 0.1, 12)]


def speeds(result):
    return np.array([math.hypot(*step.command.twist[:2]) for step in result.steps])


@both_policies
def test_it_waits_politely_in_a_closed_aisle_until_it_opens(policy):
    mission = in_room(
        AMR, [*room(-2, -1, 14, 1), block(6, -1, 6.3, 1)], (12.5, 0), dense([(0, 0), (12.5, 0)])
    )
    result = drive_mission(replace(mission, leaves=40), policy)
    waiting = result.steps[10 * 20 : 40 * 20]
    assert {step.command.status for step in waiting} == {"blocked"}
    assert "closes the path" in waiting[-1].command.reason
    assert 0.4 < 6 - AMR.front - waiting[-1].pose[0] < 1
    assert result.end == "arrived"
    assert result.distance < 13


@both_policies
def test_it_waits_politely_for_an_occupied_goal(policy):
    mission = in_room(AMR, [*ROOM, block(3.75, -0.25, 4.25, 0.25)], (4, 0))
    result = drive_mission(replace(mission, leaves=20), policy)
    assert "stands on the goal" in result.steps[19 * 20].command.reason
    assert result.clearance > 0.5
    assert result.end == "arrived"
    assert result.distance < 4.2


@pytest.mark.parametrize("robot", ["jackal", "husky"])
@pytest.mark.parametrize("space", [0.02, 0.05])
def test_it_leaves_a_wall_that_it_is_parked_by(robot, space):
    result = drive_mission(in_room(robot, room(-9, -preset(robot).half_width - space, 14, 12), (3, 2)))
    assert result.end == "arrived"
    assert result.clearance > 0.01


@both_policies
@pytest.mark.parametrize(("x", "y"), [(1.5, -0.1), (2, 0), (3, 0.1)])
def test_it_takes_a_door_that_it_fits(policy, x, y):
    body = Descriptor(0.3, 0.3, 0.3, 0.5, 0.8, 0, 1.2, 0.3, 10)
    result = drive_mission(
        in_room(body, ROOM + wall_with_door(x, 0.375), (x + 2.5, 0), start=(0, y, 0)), policy
    )
    assert result.end == "arrived"
    assert result.distance < x + 4


def test_a_policy_that_stalls_is_taken_round_by_manoeuvres():
    result = drive_mission(in_room("go2", [*ROOM, block(1, -0.5, 1.2, 0.5)], (3, 0)), lambda _: np.zeros(3))
    assert result.end == "arrived"


def test_a_body_that_cannot_move_says_so():
    result = drive_mission(in_room("husky", room(-0.55, -0.39, 0.55, 0.39), (0.1, 0, 3), seconds=30))
    assert result.end == "blocked"
    assert result.steps[-1].command.reason


@pytest.mark.parametrize(
    ("robot", "goal"), [("jackal", (-2, 2)), ("jackal", (0, 0.12)), ("husky", (0, 0.12))]
)
def test_it_does_not_orbit_a_goal(robot, goal):
    result = drive_mission(in_room(robot, ROOM, goal, goal_tolerance=0.05, seconds=15))
    assert result.end == "arrived"
    assert abs(np.diff([step.pose[2] for step in result.steps])).sum() < 4


@pytest.mark.parametrize("robot", ["go2", "husky", "turtlebot4", replace(AMR, max_reverse=0, lag=0.2)])
@pytest.mark.parametrize("place", ["open", "facing a wall", "beside a wall"])
def test_it_docks_within_two_centimetres(robot, place):
    body = Descriptor.load(robot)
    goal = {
        "open": (2, 1, -2.5),
        "facing a wall": (3 - body.front - 0.06, 1, 0),
        "beside a wall": (3 - body.half_width - 0.08, 1, math.pi / 2),
    }[place]
    assert drive_mission(in_room(body, room(-5, -5, 3, 5), goal, **FINE)).end == "arrived"


@pytest.mark.parametrize("hz", [10, 100])
def test_commands_ramp_and_keep_to_a_speed_limit_that_changes(hz):
    def limit(navigator, now):
        navigator.speed_limit = 0.3 if 1 <= now < 3 else 0 if 3 <= now < 12 else None

    mission = in_room("go2", [*ROOM, block(4, -1, 4.3, 1)], (8, 0))
    mission = replace(mission, drive=replace(mission.drive, hz=hz))
    result = drive_mission(mission, "teacher", limit)
    assert not jumps(mission, result)
    assert speeds(result)[round(1.4 * hz) : 3 * hz].max() == pytest.approx(0.3)
    assert {step.command[:2] for step in result.steps[4 * hz : 12 * hz - 1]} == {((0, 0, 0), "braking")}
    assert speeds(result)[12 * hz :].max() > 0.95
    assert result.end == "arrived"


@pytest.mark.parametrize("limit", [-1, math.nan, "slow"])
def test_a_bad_speed_limit_is_refused(limit):
    with pytest.raises(CrossnavError, match="speed_limit"):
        Navigator("go2").speed_limit = limit


@pytest.mark.parametrize(
    ("clearance", "slowest", "fastest"), [(0.07, 0.2, 0.6), (0.15, 1.1, 1.6), (0.5, 1.9, 2)]
)
def test_speed_falls_with_clearance(clearance, slowest, fastest):
    door = wall_with_door(4, preset("jackal").half_width + clearance)
    result = drive_mission(in_room("jackal", ROOM + door, (8, 0), dense([(0, 0), (8, 0)])))
    assert slowest < max(step.twist[0] for step in result.steps if 3.9 < step.pose[0] < 4.2) <= fastest


@pytest.mark.parametrize("seed", [0, 1, 2, 3, 370, 424, 616, 692])
def test_a_random_mission_ends_rightly(seed):
    mission = draw_mission(seed)
    result = drive_mission(mission)
    assert result.end == mission.expected
    assert not any(any(step.command.twist) for step in jumps(mission, result))


@pytest.mark.parametrize("seed", [1041, 1162], ids=["goal taken", "bay"])
def test_what_is_hidden_near_the_goal_still_counts(seed):
    mission = draw_mission(seed)
    assert drive_mission(mission, "teacher").end == mission.expected
