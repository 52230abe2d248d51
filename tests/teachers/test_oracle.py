import gymnasium as gym
import numpy as np
import pytest

import crossnav
from crossnav import CrossnavError, Navigator
from crossnav.algorithms.rollouts import CollectionJob, collect
from crossnav.envs.settings import Settings
from crossnav.evaluation.episodes import run_episodes
from crossnav.policies.loading import action_mode_of
from tests import oracles


def outcomes(name, seeds, shield=False, **settings):
    policy = crossnav.load_policy(name)
    settings = Settings(action_mode=action_mode_of(policy), **settings)
    return [one.outcome for one in run_episodes(policy, settings, seeds, shield=shield)[0]]


@pytest.mark.parametrize(
    "settings",
    [
        {"scene": "hard", "descriptor": "b2"},
        {"scene": "validation", "descriptor": "random"},
        {"scene": "crowds-validation"},
        {"scene": "crowds-validation", "descriptor": "jackal", "delay": 0.25},
        {"scene": "crowds-validation", "control_hz": 25, "dropout": 1.0},
        {"scene": "crowds-validation", "control_hz": 4},
    ],
    ids=str,
)
def test_the_oracle_arrives(settings):
    assert set(outcomes("oracle", range(8), **settings)) == {"success"}


def test_the_gap_rule_arrives_where_nothing_moves_and_walkers_defeat_it():
    assert outcomes("gap", range(18), scene="validation").count("success") >= 17
    assert outcomes("gap", range(22), scene="crowds-validation", people=0).count("success") >= 17
    assert outcomes("gap", range(22), scene="crowds-validation").count("success") <= 13


def test_the_oracle_backs_out_of_a_slot_that_it_cannot_turn_in():
    slot = oracles.room(boxes=[(1.5, 3.6, 3, 0.1), (1.5, 4.4, 3, 0.1)])
    env = gym.make(crossnav.ENV_ID, descriptor="b2", scene=slot)
    policy, plans, ended = crossnav.load_policy("oracle"), None, False
    observation, _ = env.reset(seed=0, options={"start": (1.5, 4, np.pi), "goal": (8, 4)})
    while not ended:
        action, plans = policy.predict(crossnav.with_truth(observation, env), plans)
        observation, _, terminated, truncated, info = env.step(action)
        ended = terminated or truncated
    assert info["is_success"]


def test_the_oracle_labels_states_for_distillation():
    samples = collect("oracle", CollectionJob(Settings(scene="random-crowds"), 2, 0, states_per_episode=20))
    assert samples.size > 10


def test_the_oracle_is_refused_where_there_is_no_true_state():
    with pytest.raises(CrossnavError, match="'oracle' needs a simulator's true state"):
        Navigator("go2", policy="oracle")
    observation, _ = gym.make(crossnav.ENV_ID).reset(seed=0)
    with pytest.raises(CrossnavError, match="with_truth"):
        crossnav.load_policy("oracle").predict(observation)
