import random
import threading

import gymnasium as gym
import numpy as np
import pytest

import crossnav
from crossnav import CrossnavError, evaluate, load_policy
from crossnav.evaluation import comparison
from crossnav.evaluation.shortest_path import shortest_length
from crossnav.policies.shielded import Shielded
from crossnav.robot.primitives import COUNT
from crossnav.worlds.world import BOX, World

NOISE = np.random.default_rng()


def episodes(results, policy=None):
    return [one for _, one in results.find(policy).episodes()]


def test_measures_are_those_of_a_plain_gymnasium_loop():
    env = gym.make(crossnav.ENV_ID, scene="clutter", descriptor="b2", dropout=0.3)
    policy, teacher = load_policy("teacher:20"), load_policy("teacher")
    observation, info = env.reset(seed=4)
    infos, choices, twists, done = [info], [], [observation["twist"]], False
    while not done:
        clean = env.unwrapped.simulator.observations(0, clean=True)
        choices.append((policy.predict(observation)[0], teacher.predict(clean)[0], observation["previous"]))
        observation, _, terminated, truncated, info = env.step(choices[-1][0])
        infos, twists, done = [*infos, info], [*twists, observation["twist"]], terminated or truncated
    chosen, wanted, previous = np.transpose(choices)
    distance = np.linalg.norm(np.diff([one["pose"][:2] for one in infos], axis=0), axis=1).sum()
    changes = np.linalg.norm(np.diff(twists, axis=0) / observation["descriptor"][4:7], axis=1)

    summary = evaluate("teacher:20", "b2", "clutter", seed=[4], dropout=0.3).find()
    assert {name: estimate.value for name, estimate in summary.metrics.items()} == pytest.approx(
        {
            "success": 1,
            "collision": 0,
            "drove_into": 0,
            "struck": 0,
            "timeout": 0,
            "error": 0,
            "time": info["time"],
            "spl": shortest_length(env.unwrapped.episode) / distance,
            "clearance": min(one["clearance"] for one in infos),
            "smoothness": changes.sum() / info["time"],
            "parity": (chosen == wanted).mean(),
            "switch_parity": (chosen == wanted)[wanted != previous].mean(),
            "repeat_parity": (wanted == previous).mean(),
        },
        rel=1e-4,
    )
    assert summary.metrics["parity"].value < 1
    assert summary.latency_us["p50"] > 0


def unseeded(observation):
    return 1 + (NOISE.integers(20) + np.random.randint(20) + random.randrange(20)) % 20  # noqa: NPY002


class Remembers:
    action_space = gym.spaces.Discrete(COUNT)

    def reset(self):
        self.steps = 0

    def predict(self, observation):
        self.steps += 1
        return 1 if self.steps > 5 else 26


@pytest.mark.parametrize(
    ("policy", "shield"),
    [
        ("teacher", False),
        ("mppi", False),
        ("random", False),
        ("random", True),
        (unseeded, True),
        (Remembers(), False),
    ],
)
def test_results_do_not_depend_on_the_batching(policy, shield, monkeypatch):
    settings = {
        "robot": "jackal",
        "scene": "posts",
        "range_noise": 0.02,
        "delay": 0.05,
        "people": 1,
        "shield": shield,
    }
    together = episodes(evaluate(policy, seed=[0, 1, 2], workers=1, **settings))
    monkeypatch.setattr(comparison, "BATCH", 1)
    assert episodes(evaluate(policy, seed=[2, 1, 0], workers=1, **settings)) == together[::-1]
    assert all(one.outcome != "error" for one in together)


def test_processes_give_the_same_results_and_an_unpicklable_policy_works():
    lock = threading.Lock()
    policies = ["random", unseeded]
    alone, spread = (evaluate(policies, scene="posts", episodes=3, workers=count) for count in (1, 2))
    assert [one.runs for one in alone.summaries] == [one.runs for one in spread.summaries]
    locked = evaluate([lambda observation: 1 + lock.locked(), "random"], scene="posts", episodes=3, workers=2)
    assert locked.find("random").runs == alone.find("random").runs


def test_the_callers_random_numbers_are_left_alone():
    random.seed(5)
    before = random.getstate()
    evaluate(Remembers, episodes=1)
    assert random.getstate() == before


def test_the_shield_prevents_collisions_and_says_how_often():
    bare = evaluate(lambda observation: 1, scene="clutter", episodes=3).find()
    assert bare.metrics["collision"].value == 1
    assert "shield" not in bare.metrics
    shielded = evaluate(lambda observation: 1, scene="clutter", episodes=3, shield=True, delay=0.2).find()
    assert shielded.metrics["collision"].value == 0 < shielded.metrics["shield"].value < 1
    wrapped = evaluate(Shielded(load_policy(lambda observation: 1)), scene="clutter", episodes=3, delay=0.2)
    assert wrapped.find().metrics["shield"] == shielded.metrics["shield"]


@pytest.mark.parametrize("batched", [False, True])
@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (lambda count: 1 / 0, "ZeroDivisionError"),
        (lambda count: exit(3), "SystemExit"),
        (lambda count: np.full(count, np.nan), "nan"),
        (lambda count: np.ones((count, 2)), "give an index"),
        (lambda count: np.full(count, COUNT), str(COUNT)),
        (lambda count: None, "None"),
    ],
)
def test_a_faulty_policy_loses_only_its_own_episode(batched, fault, message):
    marked = gym.make(crossnav.ENV_ID, scene="posts").reset(seed=1)[0]["goal"]

    def faulty(observation):
        goals = observation["goal"].reshape(-1, 2)
        return fault(len(goals)) if (goals == marked).all(axis=1).any() else np.ones(len(goals), int)

    faulty.batched = batched
    results = evaluate({"faulty": faulty, "sound": lambda observation: 1}, scene="posts", episodes=3)
    assert episodes(results, "faulty")[::2] == episodes(results, "sound")[::2]
    assert episodes(results, "faulty")[1].outcome == "error"
    (error,) = results.errors()
    assert all(word in error for word in ("'faulty'", "seed 1", message))


def test_every_combination_is_run_and_training_seeds_are_pooled():
    policies = {"pooled": [lambda observation: 1, lambda observation: 4], "random": "random"}
    results = evaluate(policies, ["go2", "jackal"], "posts", 2, dropout=np.array([0, 0.5]), beams=[64, 64])
    assert len(results.summaries) == 8
    summary = results.find("pooled", robot="jackal", dropout=0.5)
    assert len(list(summary.episodes())) == 4
    assert "pooled" in results.find("random", robot="go2", dropout=0).versus


def test_a_body_that_fits_nowhere_is_left_out_or_refused():
    walls = [(4, y, 0, 2, True, 4, 0.05, 0) for y in (0, 1.1)] + [
        (x, 0.55, 0, 2, True, 0.05, 0.55, 0) for x in (0, 8)
    ]
    corridor = World("corridor", (0, 0, 8, 1.1), np.array(walls, BOX))
    results = evaluate(["teacher", "random"], ["turtlebot4", "b2"], corridor, 2)
    assert results.find("teacher", robot="turtlebot4").metrics["success"].value == 1
    assert results.find("teacher", robot="b2").metrics == {}
    assert "2 with no route" in str(results)
    with pytest.raises(CrossnavError, match="no route"):
        evaluate("teacher", "b2", corridor, 2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"episodes": 0}, "episodes"),
        ({"episodes": 10**9}, "episodes"),
        ({"seed": -1}, "seed"),
        ({"seed": [1], "episodes": 3}, "seeds"),
        ({"dropout": [0, 2]}, "dropout"),
        ({"dropout": []}, "dropout"),
        ({"droput": 0.1}, "droput"),
        ({"robot": "go3"}, "go3"),
        ({"scene": []}, "scenes"),
    ],
)
def test_bad_arguments_are_refused_before_anything_is_written(arguments, message, tmp_path):
    with pytest.raises(CrossnavError, match=message):
        evaluate("teacher", out=tmp_path / "out", **arguments)
    assert not (tmp_path / "out").exists()
