import pickle
from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest
import shapely

from crossnav import ENV_ID
from crossnav.envs.settings import Settings
from crossnav.envs.simulator import Simulator
from crossnav.worlds.crowds.traffic import Traffic
from crossnav.worlds.scenes import CROWD_FAMILIES, load_scene
from tests import oracles

STOP, AHEAD = 0, 1


def watch(simulator, steps, action=STOP):
    """Everyone's (steps, n, 2) centres and velocities. A contact does not end it."""
    frames = []
    for _ in range(steps):
        frames.append(simulator.people())
        simulator.batch.states["collided"] = False
        simulator.step([action])
    centres, _, velocities = map(np.array, zip(*frames, strict=True))
    return centres, velocities


def in_a_hall(traffic, seed, robot="go2", size=(20, 12), start=(2, 6, 0)):
    simulator = Simulator(Settings(robot, replace(oracles.room(size=size), traffic=traffic)))
    simulator.reset(0, seed, {"start": start, "goal": (size[0] - 2, size[1] / 2)})
    return simulator


@pytest.mark.parametrize("seed", range(len(CROWD_FAMILIES)))
def test_walkers_keep_off_walls_and_tables_and_move_at_human_rates(seed):
    simulator = Simulator(Settings(scene="crowds-validation"))
    episode = simulator.reset(0, seed)
    assert episode.world.family == CROWD_FAMILIES[seed]
    radii, (centres, velocities) = simulator.people().radii, watch(simulator, 300)
    assert len(radii) >= 2 and (radii >= 0.2).all() and (radii <= 0.3).all()
    assert (shapely.distance(shapely.points(centres), oracles.obstacles(episode.world, 1.7)) > radii).all()
    np.testing.assert_allclose(np.diff(centres, axis=0) * 10, velocities[1:], atol=1e-3)
    assert 0.5 < np.linalg.norm(velocities, axis=2).max() < 2.2
    assert np.percentile(np.linalg.norm(np.diff(velocities, axis=0), axis=2) * 10, 99) < 3
    assert (np.linalg.norm(velocities[-100:], axis=2).max(axis=0) > 0.1).all(), "nobody is stuck for good"


@pytest.mark.parametrize("robot", ["go2", "b2", "jackal"])
def test_a_robot_has_time_to_look_round_at_the_start(robot):
    simulator = Simulator(Settings(robot, "random-crowds"), 60)
    for index in range(60):
        simulator.reset(index, index)
    assert simulator.batch.reports["person_clearance"].min() > 0.5
    for _ in range(25):
        simulator.step([STOP] * 60)
    assert not simulator.batch.reports["collided"].any()


def test_many_walkers_are_all_seen_and_measured():
    simulator = in_a_hall(Traffic(parties=2, unyielding=0), 0, size=(40, 12), start=(12, 6, 0))
    watch(simulator, 60)
    centres, radii, _ = simulator.people()
    episode, report = simulator.episodes[0], simulator.batch.reports[0]
    discs = shapely.union_all(shapely.buffer(shapely.points(centres), radii, quad_segs=64))
    assert len(radii) > 48
    expected = oracles.sector_ranges(discs | oracles.obstacles(episode.world, 1), episode.start, 128, 8)
    np.testing.assert_allclose(simulator.observations(0)["ranges"], expected, atol=5e-3)
    gap = oracles.footprint(episode.descriptor, episode.start).distance(discs)
    assert report["person_clearance"] == pytest.approx(gap, abs=1e-3)


def strikes_on_a_parked_robot(unyielding, width, careful=True):
    traffic, strikes = Traffic(0.6, unyielding, grouped=0, kinds=(0, 1, 0, 0, 0, 0), careful=careful), 0
    for seed in range(12):
        simulator = in_a_hall(traffic, seed, size=(16, width), start=(8, width / 2, 0))
        for _ in range(300):
            simulator.step([STOP])
        assert not simulator.batch.reports["drove_into"][0]
        strikes += simulator.batch.reports["collided"][0]
    return strikes


def test_only_those_who_do_not_yield_strike_a_parked_robot_and_only_where_it_has_room():
    assert strikes_on_a_parked_robot(1, 6) >= 4 and strikes_on_a_parked_robot(1, 1.3, careful=False) >= 4
    assert strikes_on_a_parked_robot(0, 6) == strikes_on_a_parked_robot(1, 1.3) == 0


def test_a_seed_gives_the_same_walkers_in_any_batch_and_after_pickling():
    env, batch = (
        gym.make(ENV_ID, scene="random-crowds").unwrapped,
        Simulator(Settings(scene="random-crowds"), 3),
    )
    env.reset(seed=5)
    for index in range(3):
        batch.reset(index, 4 + index)
    env = pickle.loads(pickle.dumps(env))
    for _ in range(30):
        env.step(3), batch.step([3] * 3)
    np.testing.assert_array_equal(env.simulator.people().centres, batch.people(1).centres)


def test_only_the_new_scenes_move_and_people_replaces_their_walkers():
    names = ["crowds", "random-crowds", "crowds-validation", "people", "hard", "random"]
    assert [load_scene(name).moves for name in names] == [True] * 3 + [False] * 3
    simulator = Simulator(Settings(scene="crowds", people=0))
    simulator.reset(0, 0)
    assert not len(simulator.people().radii) and simulator.batch.reports["person_clearance"][0] == np.inf
