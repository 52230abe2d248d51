"""Scores stay comparable between releases only while these episodes stay as they are."""

import json
from dataclasses import replace
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

from crossnav import ENV_ID, Descriptor

PINNED = json.loads((Path(__file__).parents[1] / "stored" / "episodes.json").read_text())
PINNED_JACKAL = replace(Descriptor.load("jackal"), max_ax=None, max_yaw_accel=None, lag=0.0)


def fingerprint(scene, robot, seed):
    env = gym.make(ENV_ID, scene=scene, descriptor=PINNED_JACKAL if robot == "jackal" else robot)
    env.reset(seed=seed)
    episode, steps = env.unwrapped.episode, [env.step(action) for action in [34] * 5 + [3] * 3]
    observation = steps[-1][0]
    return {
        "task": [*episode.start, *episode.goal, episode.time_limit],
        "after_eight_steps": [
            *observation["goal"],
            *observation["ranges"][::32],
            sum(step[1] for step in steps),
        ],
    }


@pytest.mark.parametrize("pin", PINNED, ids=lambda pin: "-".join(map(str, pin["episode"])))
def test_a_pinned_episode_is_unchanged(pin):
    for name, values in fingerprint(*pin["episode"]).items():
        np.testing.assert_allclose(values, pin[name], atol=0.02, err_msg=name)
