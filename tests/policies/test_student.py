import dataclasses
import json
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import VecMonitor

import crossnav
from crossnav import CrossnavError, Descriptor
from crossnav.envs.sb3 import NavigationVecEnv
from crossnav.policies.adapters import take_rows
from crossnav.policies.export import to_onnx, with_card
from crossnav.policies.features import FEATURES_VERSION, encode, first_encoder, load_encoder
from crossnav.policies.film import FiLMPolicy
from crossnav.policies.network import Architecture
from crossnav.policies.student import Student
from crossnav.policies.weights import card_of, load_network, new_network, stored_files
from crossnav.robot.descriptor import PRESETS
from crossnav.teachers.planner.weights import Weights

STORED = Path(__file__).parents[1] / "stored"


def noisy_network(**fields):
    torch.manual_seed(0)
    network = new_network(Architecture(**fields)).requires_grad_(False)
    for weight in network.parameters():
        weight += 0.05 * torch.randn_like(weight)
    return network


def observe(count=12, **settings):
    env = NavigationVecEnv(count, **{"descriptor": "random"} | settings)
    env.seed(0)
    env.reset()
    return env.step(np.arange(count))[0]


@pytest.fixture(scope="module")
def network():
    return noisy_network()


@pytest.fixture(scope="module")
def model(network):
    return to_onnx(network)


@pytest.fixture
def retuned_teacher(monkeypatch):
    monkeypatch.setitem(Weights._first, "clearance", np.array(0.5))
    monkeypatch.setitem(Weights._first, "switch", np.array(2.0))
    first_encoder.cache_clear()


@pytest.fixture
def run(network, tmp_path):
    for name, content in stored_files(network, card_of(network)).items():
        (tmp_path / name).write_bytes(content)
    return tmp_path


@pytest.mark.parametrize("fields", [{}, {"form": "paper", "conditioned": False, "head": "twist"}])
def test_onnx_equals_torch_alone_and_in_batches_with_any_beam_count(fields):
    network = noisy_network(**fields)
    student = Student(to_onnx(network))
    for beams in (128, 360, 32):
        batch = observe(beams=beams)
        expected = network.scores_of(*network.features(batch)).numpy()
        singles = [take_rows(batch, row) for row in range(len(expected))]
        assert student.scores(batch) == pytest.approx(expected, rel=1e-4, abs=0.02)
        assert np.concatenate(list(map(student.scores, singles))) == pytest.approx(
            expected, rel=1e-4, abs=0.02
        )
        actions = [student.predict(one)[0] for one in singles]
        assert np.array(actions) == pytest.approx(student.predict(batch)[0], abs=1e-4)
        assert all(map(student.action_space.contains, actions))


def test_lists_and_a_pickled_copy_give_the_same_action(model):
    student, one = Student(model), take_rows(observe(), 3)
    as_lists = {key: value.tolist() for key, value in one.items()}
    assert pickle.loads(pickle.dumps(student)).predict(as_lists) == student.predict(one)
    with pytest.raises(CrossnavError, match="observation"):
        student.predict(one | {"twist": np.zeros(1)})


def test_the_file_holds_no_local_path(model):
    for module in (crossnav, torch):
        assert str(Path(module.__file__).parent).encode() not in model


def test_every_preset_and_the_edges_of_the_range_are_accepted(model):
    student, go2 = Student(model), Descriptor.load("go2")
    edges = {"front": 1.2, "rear": 0.03, "max_vx": 9, "height": 4, "sensor_x": 2, "fov": 3.14, "max_ax": 900}
    for body in (*PRESETS, dataclasses.replace(go2, **edges)):
        student.check_body(body)
    with pytest.raises(CrossnavError, match="front is 1.21"):
        student.check_body(dataclasses.replace(go2, front=1.21))


@pytest.mark.parametrize("change", [{"half_width": 0.8}, {"max_vx": 0.1}, {"fov": 2}, {"max_ax": 0.1}])
def test_predict_refuses_a_body_outside_the_range(model, change):
    student, batch = Student(model), observe(2)
    student.predict(take_rows(batch, 0))
    batch["descriptor"][1] = dataclasses.replace(Descriptor.load("go2"), **change).to_vector()
    for observation in (batch, take_rows(batch, 1), take_rows(batch, 1)):
        with pytest.raises(CrossnavError, match=f"{next(iter(change))} is .* crossnav distill .* --robot"):
            student.predict(observation)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (None, "not a crossnav policy"),
        ({"format": 99}, "newer"),
        ({"features_version": FEATURES_VERSION + 1}, "newer"),
        ({"features_version": 0}, "train it again"),
        ({"primitives": []}, "train it again"),
        ({"trained_range": 3}, "damaged"),
        ({"action_mode": "twist"}, "does not fit"),
    ],
)
def test_foreign_metadata_is_refused(model, change, message):
    edited = onnx.load_from_string(model)
    card = json.loads(edited.metadata_props[0].value)
    edited.ClearField("metadata_props")
    content = with_card(edited, json.dumps(card | change)) if change else edited.SerializeToString()
    with pytest.raises(CrossnavError, match=message):
        Student(content)


def test_broken_files_are_refused(model, run):
    for content in (b"", b"text", model[:5000]):
        with pytest.raises(CrossnavError, match="not a readable ONNX"):
            Student(content)
    with pytest.raises(CrossnavError, match="not a file"):
        Student(run)
    (run / "policy.safetensors").write_bytes(b"text")
    with pytest.raises(CrossnavError, match="damaged"):
        load_network(run)


@pytest.mark.parametrize("name", ["policy_v1", "paper_policy_v1", "policy_v2", "policy_v3"])
def test_a_stored_policy_scores_as_it_did_whatever_the_teacher_is_tuned_to(name, retuned_teacher):
    folder = STORED / name
    stored = json.loads((folder / "decision.json").read_text())
    for student in (Student(folder), Student(to_onnx(*load_network(folder)))):
        np.testing.assert_allclose(student.scores(stored["observation"])[0], stored["scores"], atol=0.05)


def test_a_card_carries_the_weights_of_its_training(retuned_teacher):
    run = STORED / "policy_v2"
    batch, network = observe(), load_network(run)[0]
    trained, retuned = (encoder(batch).options for encoder in (network.encoder, load_encoder("geometry")))
    assert not np.allclose(trained, retuned, atol=0.01)
    for policy in (Student(run), Student(to_onnx(FiLMPolicy.from_run(run).network))):
        np.testing.assert_array_equal(encode(batch, policy).options, trained)


def test_a_first_release_file_runs_on_the_documented_features(retuned_teacher):
    batch, session = observe(), onnxruntime.InferenceSession(STORED / "policy_v1" / "policy.onnx")
    np.testing.assert_allclose(
        session.run(None, encode(batch)._asdict())[0], Student(STORED / "policy_v1").scores(batch), atol=1e-3
    )


def test_the_paper_form_loads_nothing_of_the_planner():
    code = "import sys, crossnav; crossnav.Navigator('go2', sys.argv[1]); print(*sys.modules)"
    modules = subprocess.run(
        [sys.executable, "-c", code, STORED / "paper_policy_v1"], capture_output=True, text=True, check=True
    ).stdout
    assert "crossnav.policies.student" in modules and "crossnav.teachers.planner" not in modules


def test_the_film_policy_of_a_run_chooses_as_the_student_does(run, model):
    policy, batch = FiLMPolicy.from_run(run), observe()
    assert (policy.predict(batch, deterministic=True)[0] == Student(model).predict(batch)[0]).all()
    returns, _ = evaluate_policy(policy, VecMonitor(NavigationVecEnv(2)), 2, return_episode_rewards=True)
    assert np.isfinite(returns).sum() == 2
    with pytest.raises(CrossnavError, match="action_mode"):
        PPO(FiLMPolicy, NavigationVecEnv(action_mode="twist"), policy_kwargs={"init": run})


@pytest.mark.parametrize("action_mode", ["primitive", "twist"])
def test_ppo_trains_the_actor_and_reloads_it(action_mode, tmp_path):
    env, batch = NavigationVecEnv(2, action_mode=action_mode), observe(descriptor="go2")
    ppo = PPO(FiLMPolicy, env, n_steps=16, batch_size=32, n_epochs=2, seed=0, device="cpu")
    before = torch.nn.utils.parameters_to_vector(ppo.policy.network.parameters())
    ppo.learn(32).save(tmp_path / "ppo")
    assert not torch.equal(before, torch.nn.utils.parameters_to_vector(ppo.policy.network.parameters()))
    actions = [
        one.predict(batch, deterministic=True)[0] for one in (ppo, PPO.load(tmp_path / "ppo", device="cpu"))
    ]
    assert np.array_equal(*actions)


def test_the_paper_form_can_leave_missing_returns_unfilled():
    batch = observe(descriptor="go2")
    batch["ranges"][:], batch["ranges"][:, 7] = 2, 8
    for fills_gaps, seen in ((True, 2), (False, 8)):
        encoder = new_network(Architecture("paper", fills_gaps=fills_gaps)).encoder
        assert encoder(batch).scan[:, 7, 0] == pytest.approx(1 / (0.5 + seen))
