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
