"""The shield and the planners among walkers who never yield, from raw scans."""

from dataclasses import replace

import numpy as np
import pytest

from tests.outside.bodies import preset
from tests.outside.crowd_drives import random_arena
from tests.outside.drives import Drive, run
from tests.outside.faults import ideal_lidar
from tests.outside.rammers import Holder
from tests.outside.walkers import straight_walkers
from tests.outside.world import as_solids, room

OPEN, CORRIDOR = room(-9, -9, 14, 9), room(-3, -0.6, 14, 0.6)


def among(walkers, policy, robot="go2", solids=OPEN, seconds=25, **options):
    body = preset(robot)
    drive = Drive(body, ideal_lidar(body), as_solids(solids), (8, 0), seconds=seconds, delay=0.05)
    return run(replace(drive, walkers=straight_walkers(walkers)), policy, **options)


def crossings():
    return [[(4, -speed * time, 0, speed)] for speed in (0.5, 1, 1.6) for time in np.arange(3, 5, 0.3)]


@pytest.mark.parametrize("policy", [None, Holder(1, 0, 0)], ids=["default", "rammer"])
def test_the_shield_drives_into_no_crossing_walker(policy):
    assert "drove into" not in {among(walkers, policy, seconds=7).end for walkers in crossings()}


def test_without_the_shield_the_rammer_does():
    assert "drove into" in {
        among(walkers, Holder(1, 0, 0), seconds=7, shield=False).end for walkers in crossings()
    }


@pytest.mark.parametrize(("robot", "walker"), [("go2", (0, -3, 0, 1)), ("jackal", (0.1, 3, 0, -1))])
def test_the_shield_takes_a_standing_body_out_of_a_walkers_way(robot, walker):
    assert among([walker], Holder(0, 0, 0), robot, seconds=5, shield=False).end == "was struck"
    assert among([walker], Holder(0, 0, 0), robot, seconds=5).end == "timeout"


@pytest.mark.parametrize("policy", ["teacher", "dwa", "mppi"])
def test_planners_give_way_by_themselves(policy):
    assert {among(walkers, policy, shield=False).end for walkers in crossings()[::4]} == {"arrived"}


def test_the_teacher_passes_behind():
    outcome = among([(4, -4, 0, 1)], "teacher")
    time, (_, y, _) = next((step.time, step.pose) for step in outcome.steps if step.pose[0] > 4)
    assert y < time - 4 - 0.5


def test_the_teacher_steps_aside_early():
    outcome = among([(9, 0, -1, 0)], "teacher")
    assert outcome.end == "arrived"
    assert abs(next(step.pose[1] for step in outcome.steps if 9 - step.time - step.pose[0] < 1.5)) > 0.45


@pytest.mark.parametrize(("ahead", "speed"), [(1.5, 0.4), (3, 0.3), (2, 0.7)])
def test_the_teacher_follows_a_slow_walker_without_turning_round(ahead, speed):
    outcome = among([(ahead, 0, speed, 0)], "teacher", solids=CORRIDOR, seconds=30)
    assert outcome.end == "arrived"
    # It begins to turn in the first moments, while the walker still reads as standing.
    assert max(abs(step.pose[2]) for step in outcome.steps) < 1


def test_velocities_get_the_teacher_through_generated_arenas():
    assert sum(run(random_arena(seed), "teacher").end == "arrived" for seed in range(9)) >= 7
