"""One loaded policy, used from two threads at once, acts as it does alone."""

import math
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import crossnav
from crossnav.envs.navigation import NavigationEnv
from crossnav.policies.shielded import Shielded


@pytest.fixture(scope="module")
def episodes():
    env, student, episodes = NavigationEnv(scene="standard"), crossnav.load_policy("student"), []
    for seed in (1, 8):
        episodes.append([env.reset(seed=seed)[0]])
        while len(episodes[-1]) < 40:
            episodes[-1].append(env.step(student.predict(episodes[-1][-1])[0])[0])
    return episodes


@pytest.fixture(autouse=True)
def hasty_switching():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(interval)


def assert_same_in_threads(act, jobs):
    alone = [act(job) for job in jobs]
    assert alone[0] != alone[1]
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(act, jobs)) == alone


@pytest.mark.parametrize("name", ["student", "teacher", "dwa", "mppi", "shielded"])
def test_a_shared_policy_gives_each_thread_its_own_actions(episodes, name):
    policy = Shielded(crossnav.load_policy("student")) if name == "shielded" else crossnav.load_policy(name)

    def act(observations):
        actions, state = [], None
        for observation in observations:
            action, state = policy.predict(observation, state, not actions)
            actions.append(action.tolist())
        return actions

    assert_same_in_threads(act, episodes * (20 if name in ("student", "shielded") else 2))


def test_shielded_episodes_share_no_memory(episodes):
    policy = Shielded(crossnav.load_policy("student"))
    first, second = (policy.predict(episode[0], None, True)[1][0] for episode in episodes)
    assert not np.shares_memory(first, second)


def test_two_navigators_share_one_policy(episodes):
    policy = crossnav.load_policy("student")

    def act(job):
        navigator, observations = job
        twists = []
        for _ in range(10):
            navigator.reset()
            for step, one in enumerate(observations):
                scan = crossnav.Scan(one["ranges"], -math.pi, math.tau / 128, stamp=step / 10)
                goal = 3 * np.cos(one["goal"][1]), 3 * np.sin(one["goal"][1])
                twists.append(navigator.step(scan, goal, one["twist"], step / 10).twist)
        return twists

    assert_same_in_threads(act, [(crossnav.Navigator("go2", policy), episode) for episode in episodes])
