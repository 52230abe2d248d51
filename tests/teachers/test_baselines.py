import gymnasium as gym
import numpy as np
import pytest

import crossnav
from crossnav import Descriptor, evaluate, load_policy
from crossnav.worlds.world import BOX, World

pytestmark = pytest.mark.parametrize("name", ["dwa", "mppi"])
FORWARD_ONLY = Descriptor(0.3, 0.2, 0.2, 0.4, 1.0, 0, 1.5, 0.3, 8, max_reverse=0, lag=0.1)


def room(*boxes):
    return World("room", (-5, -4, 7, 4), np.array([(x, y, 0, 2, True, a, b, 0) for x, y, a, b in boxes], BOX))


def drive(name, world, goal, steps=300, **settings):
    env, policy = gym.make(crossnav.ENV_ID, scene=world, action_mode="twist", **settings), load_policy(name)
    observation, _ = env.reset(seed=0, options={"start": (0, 0, 0), "goal": goal})
    state, actions = None, []
    for _ in range(steps):
        action, state = policy.predict(observation, state)
        actions.append(action)
        observation, _, terminated, _, info = env.step(action)
        if terminated:
            break
    return info, np.array(actions)


def test_it_arrives_for_most_bodies_and_never_collides(name):
    metrics = evaluate(name, "random", "random", 36, teacher=None, workers=1).find().metrics
    assert metrics["success"].value >= 0.75
    assert metrics["collision"].value == metrics["error"].value == 0


@pytest.mark.parametrize("control_hz", [10, 50])
def test_it_avoids_what_lies_on_the_straight_line(name, control_hz):
    info, _ = drive(
        name, room((2.5, 0.1, 0.2, 0.2)), (5, 0), 30 * control_hz, guidance="none", control_hz=control_hz
    )
    assert info["is_success"]


def test_a_forward_only_body_turns_round_within_its_limits(name):
    info, actions = drive(name, room((4, 3, 0.2, 0.2)), (-3, 0), descriptor=FORWARD_ONLY)
    assert info["is_success"]
    assert actions[:, 0].min() >= 0 == abs(actions[:, 1]).max()
    assert abs(actions).max() <= 1 + 1e-6


def test_it_brakes_when_nothing_is_safe(name):
    observation = gym.make(crossnav.ENV_ID, descriptor="jackal").reset(seed=0)[0]
    observation["ranges"][:], observation["twist"][:] = 0.4, (2, 0, 0)
    assert load_policy(name).predict(observation)[0].tolist() == [0, 0, 0]
