"""Every way of driving a policy hands it the observation's velocities, if it was made for them."""

import gymnasium as gym
import numpy as np
import pytest
from PIL import Image

import crossnav
from crossnav import evaluate, load_policy
from crossnav.cli.main import main
from crossnav.envs.rendering import VELOCITY
from crossnav.policies.film import FiLMPolicy

SEEDS = [0, 1]


def flees(observation):
    """A twist that depends on nothing else, from a policy that declares nothing."""
    return np.r_[0.3, np.tanh(observation["velocities"].sum(axis=0) / 10)]


@pytest.fixture(scope="module")
def driven():
    """Each seed's observations and infos in a plain Gymnasium loop."""
    env, episodes = gym.make(crossnav.ENV_ID, scene="crowds", action_mode="twist"), []
    for seed in SEEDS:
        steps, done = [env.reset(seed=seed)], False
        while not done:
            observation, _, terminated, truncated, info = env.step(flees(steps[-1][0]))
            steps, done = [*steps, (observation, info)], terminated or truncated
        assert any(observation["velocities"].any() for observation, _ in steps)
        episodes.append(steps)
    return episodes


@pytest.mark.parametrize("workers", [1, 2])
def test_evaluate_drives_as_a_plain_loop_does_and_reports_the_velocities(driven, workers):
    results = evaluate(flees, scene="crowds", seed=SEEDS, workers=workers, teacher=None)
    for (_, one), steps in zip(results.find().episodes(), driven, strict=True):
        observation, info = steps[-1]
        assert one.path[-1] == pytest.approx(info["pose"], abs=1e-3)
        x, y, yaw = info["pose"]
        velocities = observation["velocities"] @ (1, 1j) * np.exp(1j * yaw)
        bearings = yaw + np.linspace(-np.pi, np.pi, 128, endpoint=False)
        places = complex(x, y) + observation["ranges"] * np.exp(1j * bearings)
        expected = np.c_[places.real, places.imag, velocities.real, velocities.imag][abs(velocities) >= 0.05]
        assert np.reshape(one.velocities, (-1, 4)) == pytest.approx(expected, abs=0.01)
    arrows = sum(len(one.velocities) for _, one in results.find().episodes())
    assert list(results.contents())[-1].count(b'class="velocity"') == arrows > 0


def test_show_draws_them_where_motion_is_on(tmp_path):
    def inked(motion):
        path = tmp_path / f"{motion}.gif"
        main(["show", "gap", "--scene", "crowds", "--seed", "1", "--motion", motion, "--out", str(path)])
        with Image.open(path) as film:
            film.seek(film.n_frames - 1)
            return (abs(np.array(film.convert("RGB"), int)[30:] - VELOCITY) < 8).all(axis=2).sum()

    assert inked("True") > 10 and inked("False") == 0


def test_a_film_policy_made_without_them_drives_where_there_are_some(driven):
    observation = driven[0][-1][0]
    action = load_policy(FiLMPolicy.from_run()).predict(observation, deterministic=True)[0]
    assert action == load_policy("student").predict(observation)[0]


def test_the_student_checks_those_of_a_single_observation(driven):
    with pytest.raises(crossnav.CrossnavError, match="velocities"):
        load_policy("student").predict(driven[0][0][0] | {"velocities": np.zeros((3, 2), np.float32)})
