import gymnasium as gym
import numpy as np
import pytest
import shapely
from gymnasium.utils.env_checker import check_env
from stable_baselines3.common.vec_env import DummyVecEnv

import crossnav
from crossnav.envs.sb3 import NavigationVecEnv
from crossnav.libraries.sb3 import VecFlatObservation
from crossnav.policies.views.flat import FlatObservation, flatten
from crossnav.policies.views.masks import action_masks


@pytest.mark.parametrize("seed", range(3))
def test_the_view_is_what_the_docs_say(seed):
    rng, body = np.random.default_rng(seed), crossnav.Descriptor.load("go2")
    observation, _ = gym.make(crossnav.ENV_ID, scene="clutter", motion=True).reset(seed=seed)
    observation["ranges"] = np.minimum(observation["ranges"], 7.0)
    observation |= {"velocities": rng.uniform(-2, 2, (128, 2)), "twist": [0.5, -0.25, 0.3], "previous": 42}
    flat, (distance, bearing) = flatten(observation), observation["goal"]
    points = observation["ranges"] * np.exp(1j * np.linspace(-np.pi, np.pi, 128, endpoint=False))
    outline = shapely.box(-body.rear, -body.half_width, body.front, body.half_width)
    gaps = np.roll(shapely.distance(outline, shapely.points(points.real, points.imag)), 2).reshape(32, 4)
    np.testing.assert_allclose(flat[:32], 0.3 / (0.3 + gaps.min(1)), atol=1e-4)
    nearest = 4 * np.arange(32) + gaps.argmin(1) - 2
    is_clear = np.diff(np.sort(gaps))[:, 0] > 1e-4
    np.testing.assert_allclose(
        flat[64:].reshape(32, 2)[is_clear], observation["velocities"][nearest][is_clear] / 2, atol=1e-6
    )
    for measured, angle in zip(flat[32:48], bearing + np.linspace(-1.2, 1.2, 16), strict=True):
        turned = points * np.exp(-1j * angle)
        inside = turned.real[(turned.real > 0) & (abs(turned.imag) < body.half_width + body.margin)]
        assert measured == pytest.approx(1 - inside.min(initial=2) / 2, abs=1e-4)
    goal = [distance / 3, np.cos(bearing), np.sin(bearing), bearing / np.pi]
    twist = [0.5 / body.max_vx, -0.25 / body.max_vy, 0.3 / body.max_yaw_rate]
    np.testing.assert_allclose(flat[48:59], [*goal, *twist, 0.6, 0.6, 0, body.front / 1.2], atol=1e-5)


def test_the_batched_view_equals_the_single_one_and_stays_in_its_space():
    settings = {"descriptor": "random", "scene": "people", "motion": True, "beams": 50, "dropout": 0.2}
    ours = VecFlatObservation(NavigationVecEnv(3, **settings))
    theirs = DummyVecEnv([lambda: FlatObservation(gym.make(crossnav.ENV_ID, **settings))] * 3)
    ours.seed(1), theirs.seed(1)
    np.testing.assert_array_equal(ours.reset(), theirs.reset())
    endings = 0
    for _ in range(120):
        (flat, _, ended, infos), (expected, _, _, others) = (
            env.step(np.ones(3, int)) for env in (ours, theirs)
        )
        np.testing.assert_array_equal(flat, expected)
        np.testing.assert_array_equal(ours.env_method("action_masks"), theirs.env_method("action_masks"))
        assert all(map(ours.observation_space.contains, flat))
        for row in np.flatnonzero(ended):
            np.testing.assert_array_equal(*(one[row]["terminal_observation"] for one in (infos, others)))
            endings += 1
    assert endings
    check_env(FlatObservation(gym.make(crossnav.ENV_ID)), skip_render_check=True)


@pytest.mark.parametrize("robot", ["go2", "b2", "turtlebot4"])
def test_the_fastest_allowed_primitives_hit_nothing(robot):
    def contacts(is_masked):
        venv, rng = NavigationVecEnv(16, descriptor=robot, scene="clutter"), np.random.default_rng(0)
        venv.seed(0)
        observations, count, speeds = venv.reset(), 0, 0
        for _ in range(200):
            scores = crossnav.PRIMITIVES[:, 0] + rng.random((16, 44))
            allowed = action_masks(observations) | (not is_masked)
            observations, _, _, infos = venv.step(np.where(allowed, scores, -9).argmax(1))
            count, speeds = (
                count + sum(info["collided"] for info in infos),
                speeds + observations["twist"][:, 0],
            )
        assert speeds.mean() / 200 > 0.03
        return count

    assert contacts(False) >= 10 and contacts(True) == 0


def test_what_a_body_cannot_do_is_masked():
    floor = crossnav.build_world((20, 20), start=(10, 10, 0), goal=(15, 10))
    observation, _ = gym.make(crossnav.ENV_ID, descriptor="turtlebot4", scene=floor).reset(seed=0)
    np.testing.assert_array_equal(action_masks(observation), crossnav.PRIMITIVES[:, 1] == 0)
