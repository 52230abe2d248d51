import gymnasium as gym
import numpy as np
import pytest

import crossnav
from crossnav.algorithms.rollouts import CollectionJob, collect
from crossnav.envs.settings import Settings
from crossnav.envs.simulator import Simulator
from crossnav.evaluation.episodes import run_episodes
from tests import oracles


class Homing:
    """Turns to the true goal, which it needs no observation for."""

    privileged = True
    action_space = gym.spaces.Box(-1, 1, (3,))

    def predict(self, observation):
        (x, y, yaw), goal = observation["truth"].pose, observation["truth"].episode.goal
        turn = np.angle((complex(*goal) - complex(x, y)) * np.exp(-1j * yaw))
        return np.array([abs(turn) < 0.3, 0, np.clip(turn, -1, 1)])


@pytest.mark.parametrize("scene, rate", [("crowds-validation", 10), ("crowds-validation", 5), ("people", 20)])
def test_the_future_is_what_happens_round_a_robot_that_stands(scene, rate):
    env = gym.make(crossnav.ENV_ID, scene=scene, control_hz=rate)
    observation, info = env.reset(seed=3)
    truth = crossnav.with_truth(observation, env)["truth"]
    centres, radii = truth.future(2)
    assert len(centres) == 2 * rate + 1 and np.abs(centres[-1] - centres[0]).max() > 0.5
    for expected in centres:
        np.testing.assert_allclose(env.unwrapped.simulator.people().centres, expected, atol=1e-4)
        env.step(0)
    env.reset(seed=4)
    np.testing.assert_array_equal(truth.future(2)[0], centres)
    np.testing.assert_array_equal(truth.people.radii, radii)
    np.testing.assert_allclose(truth.pose, info["pose"])


def test_a_batch_has_a_true_state_in_each_row():
    simulator = Simulator(Settings(scene="random-crowds"), 3)
    starts = [simulator.reset(index, index).start for index in range(3)]
    truths = crossnav.with_truth(simulator.observations(), simulator)["truth"]
    np.testing.assert_allclose([truth.pose for truth in truths], starts)


def test_a_users_privileged_policy_drives_and_teaches():
    settings = Settings(scene=oracles.room(), action_mode="twist")
    measures, _ = run_episodes(crossnav.load_policy(Homing), settings, range(3))
    assert [one.outcome for one in measures] == ["success"] * 3
    samples = collect(Homing, CollectionJob(settings, 1, 0))
    assert samples.size > 20
