import shlex

import gymnasium as gym
import numpy as np
import pytest

import crossnav
from crossnav import CrossnavError
from crossnav.cli.main import main
from crossnav.envs.sb3 import NavigationVecEnv
from crossnav.policies.views.wrappers import apply_wrappers

BLIND = """
import gymnasium as gym
class Blind(gym.ObservationWrapper):
    def observation(self, observation):
        return {**observation, "ranges": observation["ranges"] * 0 + 30}
"""
WALL = crossnav.build_world((8, 5), [(4, 0, 4, 3)], start=(1, 1, 0), goal=(7, 1))


class LateAndNoisy(gym.ObservationWrapper):
    last = None

    def observation(self, observation):
        late, self.last = observation["ranges"] if self.last is None else self.last, observation["ranges"]
        return {**observation, "ranges": late + self.np_random.uniform(0, 0.01, late.shape)}


class Halting(gym.Wrapper):
    def step(self, action):
        return self.env.step(0)


def test_each_episode_has_its_own_memory_and_noise():
    venv = NavigationVecEnv(3)
    venv.seed(0)
    first, second = venv.reset(), venv.step(np.ones(3, int))[0]
    _, state = apply_wrappers([LateAndNoisy], first, None, [5, 6, 7])
    kept = {key: value[1:] for key, value in second.items()}
    seen, _ = apply_wrappers([LateAndNoisy], kept, state[1:], [6, 7])
    np.testing.assert_allclose(seen["ranges"], first["ranges"][1:] + 0.005, atol=0.00501)
    assert seen["ranges"].dtype == np.float32 and np.array_equal(seen["goal"], kept["goal"])

    _, state = apply_wrappers([LateAndNoisy], {key: value[2:] for key, value in first.items()}, None, [7])
    alone, _ = apply_wrappers([LateAndNoisy], {key: value[2:] for key, value in second.items()}, state, [7])
    np.testing.assert_array_equal(alone["ranges"][0], seen["ranges"][1])
    assert not np.allclose(*(seen["ranges"] - first["ranges"][1:]), atol=1e-4)


@pytest.mark.parametrize(
    ("wrapper", "message"),
    [
        (Halting, "action wrapper"),
        (gym.wrappers.FlattenObservation, "keep the observation's keys"),
        (lambda env: 1 / 0, "a wrapper failed: ZeroDivisionError"),
        ("nowhere:Wrapper", "wrapper 'nowhere:Wrapper' cannot be imported"),
        (3, "holds a int"),
    ],
)
def test_unusable_wrappers_stop_an_evaluation(wrapper, message):
    with pytest.raises(CrossnavError, match=message):
        crossnav.evaluate("gap", scene=WALL, episodes=1, wrappers=[wrapper], teacher=None, workers=1)


def test_noisy_episodes_do_not_depend_on_their_neighbours():
    both, last = (
        crossnav.evaluate("teacher", scene="posts", seed=seeds, wrappers=LateAndNoisy, workers=1)
        for seeds in ([0, 1], [1])
    )
    episode = next(last.find().episodes())[1]
    assert episode == list(both.find().episodes())[1][1]
    assert episode.agreed < episode.steps, "the teacher of parity sees no wrapper"


def test_the_command_blinds_a_policy_and_its_shield_and_replays_it(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "blinding.py").write_text(BLIND)
    words = [
        "evaluate",
        "teacher",
        "--scene=clutter",
        "--guidance=none",
        "--seeds=1",
        "--shield",
        "--workers=1",
    ]
    main([*words, "--out=clear"])
    main([*words, "--out=blind", "--wrappers", "blinding.py:Blind"])
    clear, blind = map(crossnav.read_results, ("clear", "blind"))
    assert [one.find().metrics["collision"].value for one in (clear, blind)] == [0, 1]
    assert "Every policy saw through blinding.py:Blind." in capsys.readouterr().out
    run, episode = next(blind.find().episodes())
    main([*shlex.split(blind.show_command(blind.find(), run, episode))[1:], "--size=160"])
    assert f"collision after {episode.time:.2f} s" in capsys.readouterr().out
    with pytest.raises(SystemExit, match="begun with wrappers"):
        main([*words, "--out=clear", "--resume", "--wrappers", "blinding.py:Blind"])
