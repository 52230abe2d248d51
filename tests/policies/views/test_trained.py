import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecFrameStack, VecNormalize

import crossnav
from crossnav import CrossnavError, load_policy
from crossnav.envs.sb3 import NavigationVecEnv
from crossnav.libraries.sb3 import VecFlatObservation

STACKS = {
    "flat": VecFlatObservation,
    "rewards only": lambda env: VecNormalize(VecFlatObservation(env), norm_obs=False),
    "normalized": lambda env: VecNormalize(VecFlatObservation(env)),
    "normalized, then stacked": lambda env: VecFrameStack(VecNormalize(VecFlatObservation(env)), 3),
    "stacked, then normalized": lambda env: VecNormalize(VecFrameStack(VecFlatObservation(env), 3)),
    "dict": lambda env: VecNormalize(env, norm_obs_keys=["ranges", "goal"]),
}


def trained(stack, **settings):
    env = STACKS[stack](NavigationVecEnv(2, scene="posts", action_mode="twist", **settings))
    kind = "MultiInputPolicy" if stack == "dict" else "MlpPolicy"
    model = PPO(kind, env, n_steps=16, batch_size=32, n_epochs=1, seed=0, device="cpu").learn(32)
    model.policy.action_net.weight.data *= 50  # So that what it sees shows in where it goes.
    return model


def path_length(model, seed):
    """In the very environment that it was trained in."""
    env = model.get_env()
    if normalizer := model.get_vec_normalize_env():
        normalizer.training = False
    env.seed(seed)
    observations, ended = env.reset(), [False]
    poses = [env.unwrapped.reset_infos[0]["pose"]]
    while not ended[0]:
        # Row by row, as evaluate does, since torch rounds a batch otherwise.
        first = (
            {k: v[0] for k, v in observations.items()} if isinstance(observations, dict) else observations[0]
        )
        observations, _, ended, infos = env.step(np.stack([model.predict(first, deterministic=True)[0]] * 2))
        poses.append(infos[0]["pose"])
    return np.hypot(*np.diff(np.array(poses)[:, :2], axis=0).T).sum()


def evaluated_length(model, seed, **options):
    results = crossnav.evaluate(model, scene="posts", seed=[seed], teacher=None, workers=1, **options)
    return next(results.find().episodes())[1].distance


@pytest.mark.parametrize("stack", list(STACKS)[2:])
def test_a_model_is_evaluated_on_what_it_was_trained_on(stack):
    model = trained(stack, motion=stack == "normalized")
    guard = {} if stack == "normalized, then stacked" else {"policy_timeout": None}
    length = evaluated_length(model, 3, motion=stack == "normalized", **guard)
    assert length > 0.1 and length == pytest.approx(path_length(model, 3), rel=1e-5)


@pytest.mark.parametrize("stack", STACKS)
def test_a_saved_model_is_refused_if_it_needs_its_lost_environment(stack, tmp_path):
    (model := trained(stack)).save(tmp_path / "model")
    observation, _ = gym.make(crossnav.ENV_ID).reset(seed=0)
    loaded = PPO.load(tmp_path / "model")
    if stack not in ("flat", "rewards only"):
        with pytest.raises(CrossnavError, match="load it with its environment"):
            load_policy(loaded)
        loaded = PPO.load(tmp_path / "model", env=model.get_env())
    np.testing.assert_array_equal(*(load_policy(one).predict(observation)[0] for one in (loaded, model)))


def test_statistics_that_may_be_lost_are_warned_of(tmp_path):
    trained("normalized").save(tmp_path / "model")
    with pytest.warns(UserWarning, match="trained under VecNormalize"):
        load_policy(PPO.load(tmp_path / "model", env=STACKS["flat"](NavigationVecEnv(action_mode="twist"))))
