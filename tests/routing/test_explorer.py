import gymnasium as gym
import numpy as np
import pytest

from crossnav import ENV_ID
from crossnav.teachers.planner.teacher import Teacher
from tests import oracles

POCKET = oracles.room([(8, 6, 0.1, 6), (6, 3, 4, 0.1), (6, 9, 4, 0.1)], size=(14, 12))
ACROSS = {"start": (5, 6, 0), "goal": (12, 6)}


def outcome(**settings):
    teacher = Teacher()
    steps = oracles.drive(
        gym.make(ENV_ID, scene=POCKET, **settings), lambda o: teacher.predict(o)[0], 0, ACROSS
    )
    return steps[-1][1]["is_success"], np.array([observation["goal"][0] for observation, _ in steps])


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"control_hz": 100},
        {"descriptor": "jackal"},
        {"dropout": 0.1, "odometry_drift": 0.03, "range_noise": 0.01},
    ],
)
def test_a_map_built_from_scans_leads_out_of_a_deep_pocket(settings):
    arrived, distances = outcome(guidance="scans", **settings)
    assert arrived
    assert distances.max() < 3


def test_the_final_goal_alone_does_not():
    arrived, distances = outcome(guidance="none")
    assert not arrived
    assert distances[0] == pytest.approx(7)
