import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3.common.vec_env import DummyVecEnv

from crossnav import ENV_ID, CrossnavError
from crossnav.envs.sb3 import NavigationVecEnv

native = pytest.mark.skipif(
    gym.__version__ < "1.1", reason="the native vector environment needs gymnasium 1.x"
)
SETTINGS = [
    {"dropout": 0.1},
    {"descriptor": "random", "scene": "hard", "action_mode": "twist", "guidance": "scans", "beams": 64},
]


def assert_same(ours, theirs):
    if isinstance(theirs, dict):
        assert ours.keys() == theirs.keys()
        for key in theirs:
            rows = theirs.get(f"_{key}", slice(None))
            assert_same(
                *(
                    (side[key] if key == "final_info" or f"_{key}" not in theirs else side[key][rows])
                    for side in (ours, theirs)
                )
            )
    elif isinstance(theirs, tuple | list) or getattr(theirs, "dtype", None) == np.dtype(object):
        for first, second in zip(ours, theirs, strict=True):
            assert_same(first, second)
    else:
        np.testing.assert_array_equal(ours, theirs)


def sticky_actions(space, steps):
    """Each is held for two seconds, which drives into walls."""
    space.seed(0)
    return [action for _ in range(steps // 20) for action in [space.sample()] * 20]


@native
@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
@pytest.mark.parametrize("settings", SETTINGS)
def test_the_native_vector_environment_equals_a_synchronous_one(settings, mode):
    ours = gym.make_vec(ENV_ID, 5, autoreset_mode=mode, **settings)
    theirs = gym.make_vec(ENV_ID, 5, "sync", {"autoreset_mode": mode}, **settings)
    assert type(ours).__name__ == "NavigationVectorEnv"
    assert_same(ours.reset(seed=7), theirs.reset(seed=7))
    endings = 0
    for actions in sticky_actions(ours.action_space, 300):
        step = ours.step(actions)
        assert_same(step, theirs.step(actions))
        endings += step[2].sum()
    assert endings >= 5


@native
def test_the_full_time_limit_applies_after_a_second_reset():
    envs, stops = gym.make_vec(ENV_ID, 1), np.zeros(1, int)
    envs.reset(seed=0)
    for _ in range(5):
        envs.step(stops)
    envs.reset(seed=0)
    steps = next(count for count in range(1, 9999) if envs.step(stops)[3][0])
    assert steps == np.ceil(envs.simulator.episodes[0].time_limit * 10)


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("settings", SETTINGS)
def test_the_sb3_environment_equals_a_dummy_one(settings, threads):
    ours, theirs = NavigationVecEnv(5, **settings), DummyVecEnv([lambda: gym.make(ENV_ID, **settings)] * 5)
    ours.simulator.threads = threads
    ours.seed(7), theirs.seed(7)
    assert_same(ours.reset(), dict(theirs.reset()))
    endings = 0
    for actions in sticky_actions(gym.vector.utils.batch_space(ours.action_space, 5), 300):
        step = ours.step(actions)
        assert_same(step, theirs.step(actions))
        assert_same(ours.reset_infos, theirs.reset_infos)
        endings += sum("terminal_observation" in info for info in step[3])
    assert endings >= 5


def test_one_bad_action_in_a_batch_is_named():
    envs = NavigationVecEnv(3)
    envs.reset()
    with pytest.raises(CrossnavError, match="action is 99"):
        envs.step(np.array([0, 99, 1]))
