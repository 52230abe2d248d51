"""Stock PPO with its stock MLP learns to drive a Go2 from nothing, in a few minutes of one core.

python examples/ppo.py
"""

from pathlib import Path

import torch
import tyro
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecNormalize

import crossnav
from crossnav.envs.sb3 import NavigationVecEnv
from crossnav.libraries.sb3 import VecFlatObservation


def report(model: PPO, scene: str, episodes: int) -> None:
    results = crossnav.evaluate(model, "go2", scene, episodes, teacher=None, workers=1, policy_timeout=None)
    shares = {name: results.find().metrics[name].value for name in ("success", "collision", "timeout")}
    print(f"{model.num_timesteps:>10,} steps:", *(f"{name} {share:.1%}" for name, share in shares.items()))


def main(steps: int = 8_000_000, scene: str = "standard", episodes: int = 90, save: Path | None = None):
    """
    Args:
        steps: Of the environment, in new random worlds.
        scene: Where the model is scored, before and after. Tune on validation.
        episodes: For each score.
        save: A new .zip file for the model.
    """
    if save and (save.exists() or save.suffix != ".zip"):
        raise SystemExit(f"--save is {save}; give a new file that ends in .zip.")
    torch.set_num_threads(1)
    env = VecFlatObservation(NavigationVecEnv(256, descriptor="go2", scene="random", action_mode="twist"))
    model = PPO(
        "MlpPolicy",
        VecNormalize(env, norm_obs=False, gamma=0.98),  # The flat view is scaled already; rewards are not.
        learning_rate=lambda share_left: 2e-3 * share_left,
        n_steps=32,
        batch_size=1024,
        n_epochs=4,
        gamma=0.98,
        gae_lambda=0.9,
        policy_kwargs={"log_std_init": -0.5},
        seed=0,
        device="cpu",
    )
    report(model, scene, episodes)
    model.learn(steps)
    if save:
        model.save(save)
    report(model, scene, episodes)


if __name__ == "__main__":
    tyro.cli(main)
