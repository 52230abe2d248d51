from dataclasses import replace

import numpy as np
import pytest
import shapely

import crossnav
from crossnav.envs.settings import Settings
from crossnav.envs.simulator import Simulator
from crossnav.evaluation.episodes import run_episodes
from crossnav.worlds.frontier import POOR_SENSING
from tests import oracles

SUITE = "frontier-validation"
BAYS, TRAPS, POOR = 2, 3, 4


def test_the_oracle_solves_each_kind_and_the_gap_rule_few():
    measures, _ = run_episodes(crossnav.load_policy("oracle"), Settings(scene=SUITE), range(5))
    assert len({one.family for one in measures if one.outcome == "success"}) == 5
    measures, _ = run_episodes(
        crossnav.load_policy("gap"), Settings(scene=SUITE, action_mode="twist"), range(20)
    )
    assert sum(one.outcome == "success" for one in measures) <= 7


@pytest.mark.parametrize("robot", ["go2", "b2"])
def test_a_long_body_starts_nose_in_where_it_cannot_turn(robot):
    for seed in range(BAYS, 20, 5):
        episode = Simulator(Settings(robot, SUITE)).reset(0, seed)
        (x, y, yaw), walls = episode.start, oracles.obstacles(episode.world, 1)
        assert not walls.intersects(oracles.footprint(episode.descriptor, episode.start))
        assert walls.distance(shapely.Point(x, y)) < episode.descriptor.turning_radius + 0.05
        assert (episode.route[1] - (x, y)) @ (np.cos(yaw), np.sin(yaw)) < 0


def test_the_map_of_a_trap_leads_through_its_walls():
    simulator = Simulator(Settings(scene=SUITE))
    episode = simulator.reset(0, TRAPS)
    believed = simulator.batch.routes[0, : simulator.batch.states["progress"]["count"][0]]
    assert shapely.LineString(believed).intersects(oracles.obstacles(episode.world, 1))


@pytest.mark.parametrize("dropout", [0, 0.8])
def test_a_worlds_faults_hold_in_its_own_episodes_alone(dropout):
    simulator = Simulator(Settings(scene=SUITE, beams=1024, dropout=dropout), 2)
    for seeds in ((POOR, BAYS), (BAYS, POOR)):
        for index, seed in enumerate(seeds):
            simulator.reset(index, seed)
        ranges, clean = (simulator.observations(clean=clean)["ranges"] for clean in (False, True))
        lost = ((ranges == 8) & (clean < 7)).sum(1) / (clean < 7).sum(1)
        # The blind wedge is filled from memory, which may lose nothing.
        poor, sound = lost[seeds.index(POOR)], lost[seeds.index(BAYS)]
        assert 0.6 < poor / max(POOR_SENSING["dropout"], dropout) < 1.2 and sound == pytest.approx(
            dropout, abs=0.05
        )


def test_an_unknown_fault_is_refused():
    with pytest.raises(crossnav.CrossnavError, match="fault 'fog' is unknown"):
        Simulator(Settings(scene=replace(oracles.room(), faults={"fog": 1}))).reset(0, 0)
