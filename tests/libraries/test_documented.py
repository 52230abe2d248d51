"""Runs docs/libraries.md, and checks what it made."""

import re
from pathlib import Path

import numpy as np
import pytest
import torch

import crossnav
from crossnav import CrossnavError
from crossnav.envs.sb3 import NavigationVecEnv
from crossnav.libraries.imitation import ExpertPolicy
from crossnav.libraries.minari import export_episodes
from crossnav.libraries.sb3 import VecFlatObservation

DOCS = Path(__file__).parents[2] / "docs"


def run_page(name):
    names = {}
    for block in re.findall(r"```python\n(.*?)```", (DOCS / name).read_text(), re.DOTALL):
        exec(block, names)
    return names


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder := tmp_path_factory.mktemp("libraries"))
        patch.setenv("MINARI_DATASETS_PATH", str(folder / "minari"))
        patch.setenv("LOKY_MAX_CPU_COUNT", "1")
        patch.setattr("datasets.config.HF_UPDATE_DOWNLOAD_COUNTS", False)
        torch.manual_seed(0)
        yield run_page("libraries.md")


def test_the_page_on_scenes_runs(capsys):
    assert run_page("scenes.md")["env"].reset(seed=0)
    assert re.search(r"go2 in orchard: 4 episodes.*teacher +100", capsys.readouterr().out, re.DOTALL)


def test_the_demonstrations_arrive(page):
    assert np.mean([one.rews[-1] > 9 for one in page["demonstrations"]]) > 0.85


def test_dagger_learns_the_teachers_choices(page):
    observations = np.concatenate([one.obs[:-1] for one in page["demonstrations"]])
    actions = np.concatenate([one.acts for one in page["demonstrations"]])
    chosen = page["dagger"].policy.predict(observations, deterministic=True)[0]
    assert (chosen == actions).mean() > np.bincount(actions).max() / len(actions) + 0.05


def test_gail_trains_both_sides(page):
    assert page["gail"].gen_algo.num_timesteps == 1024 and page["gail"]._disc_step == 4


def test_a_maskable_model_is_evaluated_with_its_masks(page):
    model = page["masked"]
    with torch.no_grad():
        model.policy.action_net.bias[1] = 100  # Full speed ahead, wherever that is allowed.
    policies = {"masked": model, "bare": lambda _: 1}
    results = crossnav.evaluate(policies, scene="doors", episodes=2, teacher=None, policy_timeout=None)
    assert [one.metrics["collision"].value for one in results.summaries] == [0, 1]


@pytest.mark.parametrize(
    ("policy", "mode"), [("dwa", "primitive"), ("teacher", "twist"), ("oracle", "twist")]
)
def test_an_expert_acts_in_the_environments_mode(policy, mode):
    venv = VecFlatObservation(NavigationVecEnv(2, scene="posts", action_mode=mode))
    venv.seed(0)
    expert, observations, state, gained = ExpertPolicy(venv, policy), venv.reset(), None, 0
    for _ in range(50):
        actions, state = expert.predict(stale := observations, state)
        observations, rewards, *_ = venv.step(actions)
        gained += rewards
    assert (gained > 1.5).all()
    with pytest.raises(CrossnavError, match="latest observations"):
        expert.predict(stale)


def test_a_minari_episode_replays_in_its_recovered_environment(page):
    dataset = page["minari"].load_dataset("crossnav/go2-v0")
    env, episode = dataset.recover_environment(), dataset[2]
    steps = [env.reset(seed=2), *map(env.step, episode.actions)]
    np.testing.assert_array_equal(episode.observations["ranges"], [step[0]["ranges"] for step in steps])
    np.testing.assert_array_equal(episode.rewards, [step[1] for step in steps[1:]])
    assert episode.terminations.nonzero()[0].tolist() == [len(episode) - 1]
    labels = crossnav.load_policy("teacher").predict(episode.observations)[0]
    np.testing.assert_array_equal(episode.infos["label"], labels)
    assert episode.infos["discrepancy"].shape == (len(episode) + 1, 44)
    with pytest.raises(CrossnavError, match="exists already"):
        export_episodes("crossnav/go2-v0")


def test_minari_takes_twists_and_a_scene_of_ones_own_in_several_writes(page, monkeypatch):
    monkeypatch.setattr("crossnav.libraries.minari._EPISODES_PER_WRITE", 2)
    world = crossnav.build_world((4, 3), start=(1, 1.5, 0), goal=(2, 1.5))
    export_episodes("own-v0", 5, teacher="gap", scene=world)
    dataset = page["minari"].load_dataset("own-v0")
    assert [(one.actions.shape[1], one.infos["is_success"][-1]) for one in dataset] == [(3, True)] * 5
