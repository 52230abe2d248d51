"""A reading that is missing erases nothing, and frees nothing that was never seen."""

import math
from dataclasses import replace

import numpy as np
import pytest

from tests.outside.bodies import preset
from tests.outside.drives import Drive, run
from tests.outside.faults import ideal_lidar
from tests.outside.lidars import Cover
from tests.outside.rammers import Holder
from tests.outside.world import as_solids, block, box, cylinder, room

ROOM = room(-9, -9, 14, 12)
FAILED = [0.0, math.nan, 0.005]
student_and_rammer = pytest.mark.parametrize("policy", [None, Holder(1, 0, 0)], ids=["student", "rammer"])


def drive(robot, solids, policy=None, seconds=10, **faults):
    """Towards a goal 8 m ahead."""
    body = preset(robot)
    lidar = replace(ideal_lidar(body), **faults)
    return run(Drive(body, lidar, as_solids(solids), (8, 0), seconds=seconds), policy)


@student_and_rammer
@pytest.mark.parametrize("code", FAILED)
def test_a_covered_window_does_not_erase_a_wall(code, policy):
    wall, cover = block(2.5, -4, 2.6, 2.5), Cover(0, 2.4, begin=0.5)
    assert drive("go2", [*ROOM, wall], policy, cover=cover, dark=code).end != "contact"


@student_and_rammer
@pytest.mark.parametrize("code", [*FAILED, -math.inf])
def test_what_starts_inside_the_minimum_range_is_not_free(code, policy):
    solids = [*ROOM, block(0.7, -0.3, 1.2, 0.3)]
    assert drive("jackal", solids, policy, min_range=0.9, near=code).end != "contact"


@pytest.mark.parametrize("kind", ["flat", "rings", "livox"])
@pytest.mark.parametrize("min_range", [0.4, 0.7])
def test_a_box_stays_when_it_enters_a_clouds_minimum_range(kind, min_range):
    solids, beams = [*ROOM, block(2.5, -0.4, 3.3, 0.4)], 720 if kind == "flat" else 5760
    outcome = drive("jackal", solids, Holder(1, 0, 0), 6, kind=kind, beams=beams, min_range=min_range)
    assert outcome.end != "contact"
    assert outcome.distance > 1.5


@student_and_rammer
@pytest.mark.parametrize("kind", ["livox", "rings"])
def test_nearly_empty_clouds_do_not_erase_a_wall(kind, policy):
    outcome = drive("go2", [*ROOM, block(3, -2, 3.2, 2)], policy, 25, kind=kind, beams=5760, sparse=(1, 4.2))
    assert outcome.end == ("timeout" if policy else "arrived")


@student_and_rammer
@pytest.mark.parametrize("width", [0.1, 0.32, 0.6])
def test_a_wedge_that_is_blind_from_the_start_is_not_free(width, policy):
    assert drive("go2", [*ROOM, cylinder(2, 0, 0.04)], policy, cover=Cover(0, width)).end != "contact"


@pytest.mark.parametrize("code", [math.inf, math.nan, 0.0, 8.0, 9.0])
@pytest.mark.parametrize("furniture", [[], [box(4, 0, 1, 1, 0.5)]], ids=["empty", "with a box"])
def test_a_hall_is_crossed_whatever_nothing_in_range_reads(code, furniture):
    assert drive("go2", room(-3, -15, 30, 15) + furniture, seconds=50, far=code).end == "arrived"


@student_and_rammer
@pytest.mark.parametrize("code", FAILED)
def test_a_box_that_goes_dark_stays(code, policy):
    body, solids = preset("go2"), as_solids([*ROOM, box(3, 0, 1, 1, 0.3)])
    lidar = replace(ideal_lidar(body), darkens="patch", dark=code, far=code if code != 0.005 else math.inf)
    outcome = run(Drive(body, lidar, solids, (8, 0), darkening=np.arange(5) == 4), policy)
    assert outcome.end in (("timeout", "arrived") if policy else ("arrived",))


@student_and_rammer
@pytest.mark.parametrize("beams", [360, 720])
def test_a_thin_post_that_goes_dark_far_away_stays(beams, policy):
    body, solids = preset("go2"), as_solids([*ROOM, cylinder(5, 0.05, 0.02)])
    lidar = replace(ideal_lidar(body), darkens="whole", beams=beams, noise=0.01)
    drive = Drive(body, lidar, solids, (8, 0), (0, 0.3, 0), 10, darkening=np.arange(5) == 4)
    assert run(drive, policy).end != "contact"
