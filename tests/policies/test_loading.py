import pickle
import sys
import zipfile

import gymnasium as gym
import numpy as np
import pytest

import crossnav
from crossnav import CrossnavError, load_policy
from crossnav.policies.adapters import take_rows
from crossnav.robot.primitives import COUNT


@pytest.fixture(scope="module")
def batch():
    env = gym.make(crossnav.ENV_ID, scene="posts")
    observations = [env.reset(seed=seed)[0] for seed in range(3)]
    return {key: np.stack([one[key] for one in observations]) for key in observations[0]}


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    return tmp_path


def nearest(observation):
    return observation["ranges"].argmin() % COUNT


def expected(batch):
    return batch["ranges"].argmin(axis=1) % COUNT


class Nearest:
    def predict(self, observation):
        return nearest(observation)


class Declared:
    action_space, batched = gym.spaces.Discrete(COUNT), True

    def predict(self, observation, state=None, episode_start=None, deterministic=False):
        return expected(observation), None


@pytest.mark.parametrize("name", ["teacher", "Teacher", "teacher:10", "dwa", "MPPI", "random"])
def test_built_in_policies_take_one_observation_or_a_batch(name, batch):
    policy = load_policy(name)
    actions, _ = policy.predict(batch, episode_start=np.ones(3, bool))
    for row in range(3):
        action, _ = policy.predict(take_rows(batch, row), episode_start=np.ones(1, bool))
        assert policy.action_space.contains(action)
        assert np.array_equal(action, actions[row])


def test_a_budget_throttles_the_teacher():
    assert load_policy("teacher:25").budget == 25


def test_the_random_policy_is_uniform_and_never_sticks(batch):
    policy, one = load_policy("random"), take_rows(batch, 0)
    assert len({policy.predict(one)[0] for _ in range(50)}) > 10
    state, actions = policy.predict(one, episode_start=[True])[1], []
    for _ in range(4000):
        action, state = policy.predict(one, state)
        actions.append(action)
    assert 60 < np.bincount(actions, minlength=COUNT).min() <= np.bincount(actions).max() < 140


@pytest.mark.parametrize(
    "source",
    [
        nearest,
        Nearest,
        Nearest(),
        lambda: Nearest(),
        lambda: nearest,
        Declared,
        expected,
        lambda o: [nearest(o)],
    ],
)
def test_every_form_gives_the_same_actions(source, batch):
    policy = load_policy(source)
    assert policy.action_space == gym.spaces.Discrete(COUNT)
    assert policy.predict(batch)[0].tolist() == expected(batch).tolist()
    assert policy.predict(take_rows(batch, 1))[0] == expected(batch)[1]
    assert load_policy(policy) is policy


def test_three_numbers_are_a_twist(batch):
    policy = load_policy(lambda observation: (1, 0, observation["goal"][1] / 4))
    assert policy.action_space == gym.spaces.Box(-1, 1, (3,))
    assert policy.predict(batch)[0][:, 2] == pytest.approx(batch["goal"][:, 1] / 4)


def test_each_row_keeps_its_own_state_until_its_episode_starts(batch):
    policy = load_policy(lambda observation, state: (state or 0, (state or 0) + 1))
    _, state = policy.predict(batch)
    _, state = policy.predict(batch, state)
    assert policy.predict(batch, state, np.array([False, True, False]))[0].tolist() == [2, 0, 2]


class LastTwoGoals(gym.Wrapper):
    def reset(self, **keywords):
        observation, info = self.env.reset(**keywords)
        self.last = observation["goal"]
        return np.r_[self.last, self.last], info

    def step(self, action):
        observation, *rest = self.env.step(action)
        before, self.last = self.last, observation["goal"]
        return np.r_[before, self.last], *rest


def test_wrappers_keep_their_memory_by_episode(batch):
    policy = load_policy(lambda goals: (goals[0], goals[2], 0), wrappers=[LastTwoGoals])
    _, state = policy.predict(batch)
    actions, _ = policy.predict({**batch, "goal": batch["goal"] + 1}, state, np.array([False, True, False]))
    assert actions[:, 1] - actions[:, 0] == pytest.approx([1, 0, 1], abs=1e-5)


def test_an_sb3_model_drives_through_its_wrapper(batch):
    sb3 = pytest.importorskip("stable_baselines3")
    env = gym.wrappers.FlattenObservation(gym.make(crossnav.ENV_ID, scene="posts", action_mode="twist"))
    model = sb3.PPO("MlpPolicy", env, seed=0, device="cpu")
    policy = load_policy(model, wrappers=[gym.wrappers.FlattenObservation])
    assert np.array_equal(
        policy.predict(take_rows(batch, 2))[0], model.predict(env.reset(seed=2)[0], deterministic=True)[0]
    )
    first, second = (
        crossnav.evaluate(policy, scene="posts", seed=seeds, deterministic=False) for seeds in ([0, 1], [1])
    )
    assert next(second.find().episodes())[1] == list(first.find().episodes())[1][1]


def test_modules_are_found_in_the_working_directory_and_by_path(here, batch):
    (here / "my_planner.py").write_text("class Box:\n    act = staticmethod(lambda observation: 7)\n")
    (here / "sub dir").mkdir()
    (here / "sub dir" / "random.py").write_text("def act(observation):\n    return 9\n")
    assert load_policy("my_planner:Box.act").predict(batch)[0].tolist() == [7] * 3
    assert load_policy("sub dir/random.py:act").predict(batch)[0].tolist() == [9] * 3


def write_onnx(path, name, batch_axis, columns):
    onnx = pytest.importorskip("onnx")
    helper, kind = onnx.helper, onnx.TensorProto.FLOAT
    weights = np.random.default_rng(0).normal(size=(2, columns)).astype(np.float32)
    graph = helper.make_graph(
        [helper.make_node("MatMul", [name, "weights"], ["out"])],
        "mine",
        [helper.make_tensor_value_info(name, kind, [*batch_axis, 2])],
        [helper.make_tensor_value_info("out", kind, [*batch_axis, columns])],
        [onnx.numpy_helper.from_array(weights, "weights")],
    )
    onnx.save(helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)]), path)
    return weights


@pytest.mark.parametrize("batch_axis", [[], [1], ["n"]])
def test_a_users_onnx_gives_scores_or_twists(batch_axis, batch, tmp_path):
    weights = write_onnx(tmp_path / "scores.onnx", "goal", batch_axis, COUNT)
    policy = pickle.loads(pickle.dumps(load_policy(tmp_path / "scores.onnx")))
    assert policy.predict(batch)[0].tolist() == (batch["goal"] @ weights).argmax(axis=1).tolist()
    weights = write_onnx(tmp_path / "policy.onnx", "goal", batch_axis, 3)
    assert load_policy(tmp_path).predict(batch)[0] == pytest.approx(batch["goal"] @ weights, abs=1e-5)


def test_an_onnx_with_other_inputs_is_refused(tmp_path):
    write_onnx(tmp_path / "other.onnx", "pixels", [1], 3)
    with pytest.raises(CrossnavError, match="pixels.*ranges"):
        load_policy(tmp_path / "other.onnx")


class MakesFile:
    def __reduce__(self):
        return open, ("unpickled", "w")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("model.zip", "pickle.*module:model"),
        ("disguised.onnx", "pickle"),
        ("text.onnx", "not an ONNX file"),
        (".", "no policy.onnx"),
        ("techer", "use student, teacher"),
        ("", "not a file or a name"),
        ("teacher:1.5", "whole budget"),
        ("teacher:0", "budget is 0"),
        ("no_such_module:act", "ModuleNotFoundError"),
        ("absent.py:act", "not a file"),
        ("quits.py", "names no attribute"),
        ("quits:act", "SystemExit"),
        ("math:nothing", "nothing"),
        ("math:pi", "is a float"),
        ("math:hypot", "give an object with predict"),
        ("zipfile:ZipFile", "cannot be made"),
    ],
)
def test_bad_sources_are_refused_in_one_line(name, message, here):
    with zipfile.ZipFile("model.zip", "w") as archive:
        archive.writestr("data", "{}")
    (here / "disguised.onnx").write_bytes(pickle.dumps(MakesFile()))
    (here / "text.onnx").write_text("hello")
    (here / "quits.py").write_text("raise SystemExit(0)")
    with pytest.raises(CrossnavError, match=message) as refusal:
        load_policy(name)
    assert "\n" not in str(refusal.value)
    assert not (here / "unpickled").exists()


def test_a_foreign_action_space_is_refused():
    policy = Nearest()
    policy.action_space = gym.spaces.Box(-1, 1, (2,))
    with pytest.raises(CrossnavError, match="action space"):
        load_policy(policy)


def test_an_exported_policy_loads_as_a_student_from_its_folder(batch, tmp_path):
    pytest.importorskip("onnxscript")
    from crossnav.policies.export import to_onnx
    from crossnav.policies.network import Architecture
    from crossnav.policies.weights import new_network

    (tmp_path / "policy.onnx").write_bytes(to_onnx(new_network(Architecture())))
    policy = load_policy(str(tmp_path))
    assert policy.predict(batch)[0].tolist() == policy.scores(batch).argmax(axis=1).tolist()
