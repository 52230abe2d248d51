"""Users' own students, teachers, scenes and sensor models in `distill`."""

import gymnasium as gym
import numpy as np
import pytest
import torch
from torch import nn

import crossnav
from crossnav import CrossnavError
from crossnav.algorithms.config import Config
from crossnav.algorithms.curriculum import plan_collection
from crossnav.algorithms.distill import distill, stored_config
from crossnav.algorithms.rollouts import CollectionJob, collect
from crossnav.algorithms.samples import unpacked
from crossnav.cli.main import main
from crossnav.envs.settings import Settings
from crossnav.robot.primitives import COUNT, MIRRORED
from crossnav.teachers.expert import Labels

BRIEF = Config(
    robot="go2", scenes="random", rates="10", faults="", rounds=2, episodes=4, steps=60, batch_size=64,
    sequence_length=8, perturbed_share=0, learning_rate=0.02, validation_episodes=0, final_episodes=0,
)  # fmt: skip
QUIET = {"workers": 1, "device": "cpu", "progress": False}
LEFT, RIGHT = 26, 27


class Remembering(nn.Module):
    """It is shown nothing, so all that it does comes from its state."""

    state_size = 4

    def __init__(self):
        super().__init__()
        self.cell, self.head = nn.GRUCell(1, 4), nn.Linear(4, COUNT)

    def forward(self, observation, state):
        state = self.cell(0 * observation["goal"][:, :1], state)
        return 10 * self.head(state), state


class Plain(nn.Module):
    def __init__(self, outputs=COUNT):
        super().__init__()
        self.head = nn.Linear(2, outputs)

    def forward(self, observation):
        return 10 * self.head(
            torch.cat([observation["goal"][:, 1:].sin(), observation["goal"][:, 1:].cos()], 1)
        )


class OnlyLabels:
    """Always turns left."""

    def label(self, observations):
        best = np.full(len(observations["goal"]), LEFT)
        return Labels(best, 1 - np.eye(COUNT)[best])


class LeftThenRight:
    def predict(self, observation, state=None):
        return RIGHT if state else LEFT, True


class Blind(gym.ObservationWrapper):
    def observation(self, observation):
        return observation | {"ranges": np.full_like(observation["ranges"], 2)}


def test_a_module_learns_from_an_expert_that_only_labels_and_can_go_on_from_its_run(tmp_path):
    distill(tmp_path / "a", BRIEF, teacher=OnlyLabels(), student=Plain(), **QUIET)
    observation = gym.make(crossnav.ENV_ID).reset(seed=0)[0]
    student = crossnav.load_policy(tmp_path / "a")
    assert student.predict(observation)[0] == LEFT
    assert (student.card.teacher, stored_config(tmp_path / "a").student) == ("<OnlyLabels>", "<Plain>")
    main(["export", str(tmp_path / "a"), f"--out={tmp_path / 'copy.onnx'}"])
    assert crossnav.load_policy(tmp_path / "copy.onnx").predict(observation)[0] == LEFT

    more = {"init": tmp_path / "a", "rounds": 1, "steps": 1, "learning_rate": 0, "fine_tuning_steps": 256}
    metrics = distill(tmp_path / "b", BRIEF.updated(more | {"student": f"{__file__}:Plain"}), **QUIET)
    assert metrics["fine_tuning"] == {"success": {"distilled": 0, "fine_tuned": 0}, "kept": "distilled"}
    assert (crossnav.load_policy(tmp_path / "b").scores(observation) == student.scores(observation)).all()


def test_a_module_keeps_its_state_between_steps_and_loses_it_with_the_episode(tmp_path):
    config = BRIEF.updated({"sequence_length": 1, "rounds": 1, "steps": 1})
    distill(tmp_path, config, teacher=LeftThenRight, student=(module := Remembering()), **QUIET)
    student, observation = crossnav.load_policy(tmp_path), gym.make(crossnav.ENV_ID).reset(seed=0)[0]
    state, expected = None, torch.zeros(1, 4)
    for is_start in (True, False, False, True):
        action, state = student.predict(observation, state, np.array([is_start]))
        scores, expected = module({"goal": torch.zeros(1, 2)}, expected * (not is_start))
        assert action == scores.argmax() and state == pytest.approx(expected.detach().numpy(), abs=1e-5)


@pytest.mark.parametrize(
    ("student", "message"),
    [(Plain(7), r"return \(n, 44\)"), (nn.Linear(2, 2), "fails on a dict"), (3, "torch module")],
)
def test_a_faulty_module_is_refused_before_the_folder_is_taken(student, message, tmp_path):
    with pytest.raises(CrossnavError, match=message):
        distill(tmp_path, BRIEF, student=student, **QUIET)
    assert stored_config(tmp_path) is None


def test_only_a_teacher_that_says_it_is_symmetric_is_mirrored():
    def choices(teacher):
        return set(collect(teacher, CollectionJob(Settings(), 8, 0, mirror=True)).targets[:, 0].argmax(1))

    assert choices(OnlyLabels()) == {LEFT}
    assert choices(type("Symmetric", (OnlyLabels,), {"symmetric": True})()) == {LEFT, MIRRORED[LEFT]}


def test_the_student_sees_through_wrappers_and_the_teacher_does_not():
    plain, wrapped = (
        collect("teacher", CollectionJob(Settings(), 1, 0, wrappers=one)) for one in ((), (Blind,))
    )
    assert unpacked(wrapped.observations)["ranges"] == pytest.approx(2, abs=1e-3)
    assert (wrapped.targets == plain.targets).all()


def test_the_mix_of_scenes_and_faults_is_a_setting():
    def mine(rng):
        raise NotImplementedError

    config = Config(scenes=["Doorways = 3", mine], faults="Range-Noise:0.5=0.5", episodes=8000)
    settings = [job.settings for job in plan_collection(config, 0, None, 1.0)]
    assert np.mean([one.scene is mine for one in settings]) == pytest.approx(0.25, abs=0.06)
    assert np.mean([one.range_noise > 0 for one in settings]) == pytest.approx(0.5, abs=0.07)
    assert 0.45 < max(one.range_noise for one in settings) <= 0.5 and not any(one.dropout for one in settings)
    assert config.to_dict()["scenes"] == ["Doorways=3", "<mine>"]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"scenes": "random,standard=0.01"}, "standard, on which policies are evaluated"),
        ({"scenes": ""}, "scenes has nothing"),
        ({"scenes": "random=lots"}, "weight of random"),
        ({"faults": "dropout=0.5"}, "GREATEST"),
        ({"faults": "fog:1"}, "fog"),
        ({"rates": "0"}, "control_hz"),
    ],
)
def test_a_bad_mix_is_named(values, message, tmp_path):
    with pytest.raises(CrossnavError, match=message):
        distill(tmp_path, BRIEF.updated(values), **QUIET)
