"""A base that slides, turns more than it is told, and has wheels that lie about it."""

import math

import numpy as np
import pytest

from tests.outside.bodies import preset
from tests.outside.drives import Drive, run
from tests.outside.lidars import Lidar
from tests.outside.rammers import Holder
from tests.outside.velocities import Witness, scores
from tests.outside.world import as_solids, block, cylinder, room

LIDAR = Lidar((0.055, 0.0, 0.23, 0.0, 0.0, 0.0), 30.0, fov=1.5 * math.pi, hz=50, min_range=0.1)
HALL = room(-2, -2.5, 11, 2.5)
SLALOM = [
    block(2, -2.5, 2.2, 0.6),
    block(4.5, -0.6, 4.7, 2.5),
    block(7, -2.5, 7.2, 0.6),
    cylinder(8.5, 0.9, 0.1),
]


def skidding(solids, skid=(2.2, 1.5), seconds=30):
    return Drive(
        preset("jackal"), LIDAR, as_solids(solids), (10, 0), seconds=seconds, hz=50, delay=0.02, skid=skid
    )


@pytest.mark.parametrize("policy", [None, "teacher"])
@pytest.mark.parametrize("skid", [(3.2, 1.4), (2.2, 1.5), (3.2, 0.7)], ids=str)
def test_the_defaults_get_it_through_a_slalom(skid, policy):
    assert run(skidding(HALL + SLALOM, skid), policy).end == "arrived"


def test_slipping_wheels_give_nothing_a_speed():
    drive = skidding(HALL + SLALOM[1:], skid=(1.5, 1.5), seconds=3)
    assert scores(*Witness(drive, Holder(1, 0, 0.15), settled=0).pairs())[3] < 0.002


def test_it_learns_to_ask_for_less_of_a_turn():
    outcome = run(skidding(HALL, seconds=3), Holder(0, 0, 0.25))
    assert np.mean([step.twist[2] for step in outcome.steps[-20:]]) == pytest.approx(1.0, abs=0.08)


def crossing(outcome, x):
    """The y at which the body first passes x."""
    return next(step.pose[1] for step in outcome.steps if step.pose[0] > x)


@pytest.mark.parametrize("policy", [None, "teacher"])
def test_after_a_slide_it_keeps_to_the_middle_of_a_narrow_bend(policy):
    door = [block(5, -2.5, 5.6, -1.1), block(5, -0.4, 5.6, 2.5)]
    outcome = run(skidding([*HALL, SLALOM[0], *door]), policy)
    assert outcome.end == "arrived"
    assert crossing(outcome, 5.3) == pytest.approx(-0.75, abs=0.05)
    assert not any(step.command.intervened for step in outcome.steps if 3 < step.pose[0] < 6)


def test_after_a_slide_it_goes_round_a_tight_gap():
    wall = [block(6, -2.5, 6.3, -1.6), block(6, -0.6, 6.3, 0.3), block(6, 0.82, 6.3, 2.5)]
    outcome = run(skidding([*HALL, SLALOM[0], *wall]), "teacher")
    assert outcome.end == "arrived"
    assert crossing(outcome, 6.15) < -0.6


def test_on_wheels_that_grip_a_narrow_place_is_left_to_the_policy():
    aisle = [block(1, -2.5, 9, -0.5), block(1, 0.5, 9, 2.5)]
    outcome = run(skidding(HALL + aisle, skid=None, seconds=4), Holder(0.3, 0, 0))
    assert outcome.steps[-1].command.twist == pytest.approx((0.6, 0, 0))


def test_learning_the_turn_makes_no_jump_in_the_commands():
    outcome = run(skidding(HALL, seconds=3), Holder(0, 0, 0.5))
    turns = [step.command.twist[2] for step in outcome.steps]
    assert abs(np.diff(turns)).max() <= 1.001 * preset("jackal").max_yaw_accel / 50
