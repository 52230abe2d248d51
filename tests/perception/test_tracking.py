"""Velocities from scans, beside the true ones of a simulator that shares no code with the tracker."""

import math
from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest

import crossnav
from crossnav.perception.observation import mirrored
from tests.outside.bodies import preset
from tests.outside.drives import Drive, run
from tests.outside.faults import ideal_lidar
from tests.outside.rammers import Holder
from tests.outside.velocities import Witness, compare, scores
from tests.outside.walkers import straight_walkers
from tests.outside.world import as_solids, block, cylinder, room

GO2 = preset("go2")
ROOM = room(-3, -4, 10, 4)
CROSSING = straight_walkers([(3, -3, 0, 1.2), (7, 1.5, -0.8, 0), (1, 1.3, 0.5, 0.2)])
LIDARS = {
    "ideal": {},
    "5 Hz": {"hz": 5},
    "50 Hz": {"hz": 50},
    "noise and dropout": {"noise": 0.02, "dropout": 0.05},
    "half a view": {"fov": math.pi},
    "late and skewed": {"latency": 0.1, "skew": True},
    "16 rings": {"kind": "rings", "beams": 7200},
}


def drive(solids=ROOM, walkers=None, seconds=3.5, **faults):
    lidar = replace(ideal_lidar(GO2), **faults)
    return Drive(GO2, lidar, as_solids(solids), (9, 0), seconds=seconds, hz=50, walkers=walkers)


def measured(drive, twist=(0.3, 0, 0.1)):
    return scores(*Witness(drive, Holder(*twist), settled=0.9).pairs())


@pytest.mark.parametrize("lidar", LIDARS)
def test_walkers_get_their_velocities_and_walls_none(lidar):
    median, _, missed, false = measured(drive(walkers=CROSSING, **LIDARS[lidar]))
    assert median < 0.12
    assert missed < 0.1
    assert false < 0.005


def test_two_legs_are_one_walker():
    median, worst, missed, _ = measured(drive(walkers=replace(CROSSING, legs=True)))
    assert median < 0.2
    assert worst < 0.5
    assert missed < 0.1


def test_walkers_who_brush_past_each_other_keep_their_own_velocities():
    walkers = replace(straight_walkers([(3, -2, 0, 0.8), (3.1, 2, 0, -0.8)]), radius=0.5)
    _, worst, missed, _ = measured(drive(walkers=walkers), (0, 0, 0))
    assert worst < 0.3
    assert missed < 0.05


def test_a_walker_keeps_its_velocity_through_a_posts_shadow():
    walker = straight_walkers([(3, -2, 0, 1.2)])
    _, worst, missed, _ = measured(drive([*ROOM, cylinder(1.5, 0, 0.2)], walker), (0, 0, 0))
    assert worst < 0.3
    assert missed < 0.1


@pytest.mark.parametrize("lidar", LIDARS)
def test_what_stands_reads_as_standing_at_a_grazing_angle_too(lidar):
    posts = [cylinder(x, -0.9, 0.04) for x in np.arange(1, 9, 0.5)]
    assert measured(drive([*ROOM, block(-5, 0.45, 9, 0.6), *posts], **LIDARS[lidar]), (1, 0, 0))[3] < 0.001


@pytest.mark.parametrize("faults", [{"fov": math.pi}, {"far": math.nan}, {"far": 0.0}], ids=str)
def test_a_walker_leaves_no_ghost(faults):
    """No beam clears its trail: the lidar looks away, or has no return from behind it."""
    solids = [block(-2, -6, -1.9, 6), block(-2, 3.5, 7, 3.6)]
    walker = straight_walkers([(2, -1.5, -0.9, -0.5)])
    outcome = run(drive(solids, walker, seconds=6, **faults), Holder(0, 0, 0), speed_limit=0)
    ranges = outcome.navigator.observation["ranges"]
    assert ranges[36:64].min() > 3


@pytest.mark.parametrize("settings", [{}, {"beams": 512}, {"control_hz": 50}, {"range_noise": 0.02}], ids=str)
def test_the_environment_estimates_its_walkers(settings):
    env, pairs = gym.make(crossnav.ENV_ID, scene="crowds-validation", **settings), []
    for seed in range(4):
        env.reset(seed=seed)
        for _ in range(4 * settings.get("control_hz", 10)):
            observation, _, ended, _, info = env.step(3)
            people = env.unwrapped.simulator.people()
            if info["time"] > 1 and not ended:
                pairs.append(
                    compare(observation, info["pose"], people.centres, people.velocities, people.radii)
                )
    median, _, missed, false = scores(*map(np.concatenate, zip(*pairs, strict=True)))
    assert 0 < median < 0.2
    assert missed < 0.25
    assert false < 0.01


@pytest.mark.parametrize("settings", [{}, {"descriptor": "jackal"}, {"odometry_drift": 0.05}], ids=str)
def test_a_still_scene_gets_no_speed(settings):
    env, teacher = gym.make(crossnav.ENV_ID, motion=True, **settings), crossnav.load_policy("teacher")
    shares = []
    for seed in range(6):
        observation, _ = env.reset(seed=seed)
        for _ in range(60):
            observation = env.step(teacher.predict(observation)[0])[0]
            shares.append(observation["velocities"].any(1).mean())
    assert np.mean(shares) < 0.001


@pytest.mark.parametrize(
    ("scene", "motion", "has_key"),
    [
        ("standard", None, False),
        ("people", None, False),
        ("crowds", None, True),
        ("crowds", False, False),
        ("hard", True, True),
    ],
)
def test_the_key_is_there_with_motion(scene, motion, has_key):
    env = gym.make(crossnav.ENV_ID, scene=scene, motion=motion)
    observation = env.reset(seed=0)[0]
    assert ("velocities" in observation) == has_key
    assert observation in env.observation_space


def test_a_mirror_turns_sideways_velocities_round():
    observation = gym.make(crossnav.ENV_ID, motion=True).reset(seed=0)[0]
    observation["velocities"][70] = 1, 2
    assert mirrored(observation)["velocities"][58].tolist() == [1, -2]
