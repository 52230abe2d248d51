"""The shipped policy.onnx as a program in another language would meet it."""

import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx.reference import ReferenceEvaluator

import crossnav
from crossnav.envs.sb3 import NavigationVecEnv
from crossnav.policies.card import SHIPPED
from crossnav.robot.primitives import scale_twists

FILE = SHIPPED / "policy.onnx"


@pytest.fixture(scope="module")
def observations():
    env = NavigationVecEnv(16, descriptor="random", scene="random-traffic")
    env.seed(0)
    env.reset()
    for _ in range(8):
        batch = env.step(np.arange(16))[0]
    assert batch["velocities"].any()
    return batch


def test_it_is_small_and_has_only_standard_operators_and_no_subgraph():
    model = onnx.load(FILE)
    onnx.checker.check_model(model, full_check=True)
    assert FILE.stat().st_size < 2e6 and not model.functions
    assert {node.domain for node in model.graph.node} == {""}
    assert not any(one.type == one.GRAPH for node in model.graph.node for one in node.attribute)


def test_two_runtimes_agree_from_the_observation_to_the_twist(observations):
    scores, twists = onnxruntime.InferenceSession(FILE).run(["scores", "twist_command"], observations)
    np.testing.assert_allclose(ReferenceEvaluator(str(FILE)).run(None, observations)[0], scores, atol=0.05)
    chosen = crossnav.load_policy("student").predict(observations)[0]
    np.testing.assert_allclose(
        twists, scale_twists(observations["descriptor"], crossnav.PRIMITIVES[chosen]), 1e-5
    )


def test_it_reads_velocities_and_takes_none_for_standing_still(observations):
    student = crossnav.load_policy("student")
    still = student.scores(observations | {"velocities": 0 * observations["velocities"]})
    assert abs(student.scores(observations) - still).max() > 1
    assert (
        student.scores({key: observations[key] for key in observations.keys() - {"velocities"}}) == still
    ).all()


@pytest.mark.parametrize("reading", [0.0, 1e-30, 1e30, np.inf])
def test_extreme_ranges_give_numbers(observations, reading):
    ranges = np.where(np.arange(128) % 5, observations["ranges"], np.float32(reading))
    scores, _ = onnxruntime.InferenceSession(FILE).run(None, observations | {"ranges": ranges})
    assert np.isfinite(scores).all()


def test_the_example_drives_with_the_file_alone():
    assert runpy.run_path(str(Path(__file__).parents[3] / "examples" / "onnx_only.py"))["main"](str(FILE))


def test_it_loads_nothing_of_the_planner():
    code = "import sys, crossnav; crossnav.load_policy('student'); print(*sys.modules)"
    assert "crossnav.teachers.planner" not in subprocess.check_output([sys.executable, "-c", code], text=True)
