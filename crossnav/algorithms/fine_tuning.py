"""The stage after DAgger: PPO on the environment's own reward, from the distilled weights."""

import copy
import statistics
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv, VecNormalize
from tqdm import tqdm

from crossnav.algorithms.config import Config
from crossnav.algorithms.curriculum import bodies_of
from crossnav.algorithms.dagger import ParallelDAgger
from crossnav.envs.navigation import NavigationEnv
from crossnav.envs.sb3 import NavigationVecEnv
from crossnav.policies.film import FiLMPolicy
from crossnav.policies.network import Network
from crossnav.policies.views.wrappers import load_wrappers
from crossnav.worlds.scenes import load_scene

_ENVIRONMENTS, _ROLLOUT, _SCENE_DRAWS = 64, 64, 64
_CRITIC_SHARE, _CRITIC_RATE, _RATE = 0.2, 1e-3, 1e-4
"""For this share of the steps only the critic learns, since its first advantages are noise."""


def fine_tune(trainer: ParallelDAgger, evaluate_on: Callable[..., Any], progress: bool) -> dict[str, Any]:
    """Keep PPO's weights if they succeed more often on the validation suites, and say how both did."""
    config, distilled = trainer.config, copy.deepcopy(trainer.bc_trainer.network)
    with tqdm(None, "PPO", config.fine_tuning_steps, disable=None if progress else True, leave=False) as bar:
        candidates = {"distilled": distilled, "fine_tuned": _after_ppo(distilled, config, bar.update)}
    moves = any(load_scene(scene).moves for scene, _ in config.scenes)
    scenes, successes = ["validation", *["crowds-validation"] * moves], {}
    for name, candidate in candidates.items():
        trainer.adopt(candidate)
        summaries = evaluate_on(scenes, max(config.final_episodes, 1), teacher=None).summaries
        successes[name] = statistics.mean(one.metrics["success"].value for one in summaries if one.metrics)
    kept = max(successes, key=successes.__getitem__)
    trainer.adopt(candidates[kept])
    return {"success": successes, "kept": kept}


def _after_ppo(network: Network, config: Config, on_steps: Callable[[int], Any]) -> Network:
    """A copy of the network after `fine_tuning_steps`."""
    network, env = copy.deepcopy(network).cpu(), VecNormalize(_environments(config), norm_obs=False)
    rollout = min(_ROLLOUT, max(config.fine_tuning_steps // (2 * _ENVIRONMENTS), 2))
    model = PPO(
        FiLMPolicy,
        env,
        policy_kwargs={"network": network},
        n_steps=rollout,
        batch_size=rollout * _ENVIRONMENTS // 4,
        n_epochs=1,
        gamma=0.98,
        gae_lambda=0.9,
        seed=config.seed,
        device="cpu",
    )
    trained = [weight for weight in network.parameters() if weight.requires_grad]
    for share, rate in ((_CRITIC_SHARE, _CRITIC_RATE), (1 - _CRITIC_SHARE, _RATE)):
        for weight in trained:
            weight.requires_grad_(rate == _RATE)
        model.lr_schedule = partial(lambda peak, left: peak * min(2 * left + 0.05, 1), rate)
        steps = max(int(share * config.fine_tuning_steps), 1)
        model.learn(steps, lambda *_: on_steps(_ENVIRONMENTS) or True, reset_num_timesteps=False)
    env.close()
    return network


def _environments(config: Config) -> VecEnv:
    rng = np.random.default_rng([config.seed, 2])
    settings: dict[str, Any] = {
        "descriptor": bodies_of(config).source,
        "scene": [config.scenes.draw(rng) for _ in range(_SCENE_DRAWS)],
        "action_mode": config.architecture.head,
        "backend": config.backend,
        "motion": True,
    }
    if wrappers := load_wrappers(config.wrappers.choices):
        wrapped = partial(reduce, lambda env, wrap: wrap(env), wrappers)
        return DummyVecEnv([lambda: wrapped(NavigationEnv(**settings))] * _ENVIRONMENTS)
    return NavigationVecEnv(_ENVIRONMENTS, **settings)
