import gymnasium as gym
import numpy as np
import pytest

import crossnav


def twist(bearing, ranges=lambda _: 8.0, beams=128):
    observation = gym.make(crossnav.ENV_ID, descriptor="go2", beams=beams).reset(seed=0)[0]
    observation["goal"][:] = 2.5, bearing
    observation["ranges"][:] = ranges(np.linspace(-np.pi, np.pi, beams, endpoint=False))
    return crossnav.load_policy("gap").predict(observation)[0]


def test_it_drives_straight_at_a_goal_ahead():
    assert twist(0).tolist() == [1, 0, 0]


@pytest.mark.parametrize("side", [-1, 1])
def test_it_turns_on_the_spot_to_a_goal_behind(side):
    assert twist(2.5 * side).tolist() == [0, 0, side]


@pytest.mark.parametrize(("side", "beams"), [(-1, 128), (1, 128), (1, 333)])
def test_it_passes_an_obstacle_on_its_nearer_end(side, beams):
    def blocked(angles):
        return np.where((angles * side > -0.8) & (angles * side < 0.1), 1.0, 8.0)

    speed, _, turn = twist(0, blocked, beams)
    assert speed < 1 and turn * side > 0.3
