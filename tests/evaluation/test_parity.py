import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import crossnav
from crossnav import evaluate
from crossnav.cli.main import main

STORED = Path(__file__).parents[1] / "stored"
SHORT = {"scene": "posts", "episodes": 2, "workers": 1}


def run_of(teacher, folder):
    """A run whose card is too old to name its teacher."""
    shutil.copytree(STORED / "policy_v2", folder)
    (folder / "config.json").write_text(json.dumps({"version": 1, "teacher": teacher}))
    return folder


def parity(results, policy=None):
    return results.find(policy).metrics["parity"].value


def test_each_policy_is_measured_against_its_own_teacher(tmp_path):
    run = run_of("Gap", tmp_path / "run")
    results = evaluate({"run": run / "policy.onnx", "student": "student", "dwa": "dwa"}, **SHORT)
    named = [(one.teacher, one.learned_from) for one in results.summaries]
    assert named == [("gap", "gap"), ("teacher", "teacher"), ("teacher", None)]
    other = evaluate({"run": run}, teacher="teacher", **SHORT)
    assert parity(results, "run") == parity(evaluate(run, teacher="gap", **SHORT)) != parity(other)
    assert "Parity of run is against 'gap', the teacher learned from." in str(results)
    assert "Parity of dwa is against 'teacher', as a likeness only" in str(results)
    assert "Parity of run is against 'teacher', not the teacher learned from, 'gap'." in str(other)


def test_a_users_teacher_is_imported_only_when_named(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("marking_teacher.py").write_text(
        "open('imported', 'w').close()\ndef act(_):\n    return 0.5, 0, 0\n"
    )
    words = [
        "evaluate",
        str(run_of("marking_teacher.py:act", tmp_path / "run")),
        "--scene=posts",
        "--episodes=1",
    ]
    main([*words, "--out=unnamed"])
    assert "not measured: give --teacher" in capsys.readouterr().out and not Path("imported").exists()
    assert "parity" not in crossnav.read_results("unnamed").find().metrics
    main([*words, "--out=named", "--teacher=marking_teacher.py:act"])
    assert 0 <= parity(crossnav.read_results("named")) < 0.5
    assert "the teacher learned from" in Path("named/report.html").read_text()


def weaving(observation, state):
    steps = state or 0
    return (0.4, 0, np.sin(steps / 3)), steps + 1


@pytest.mark.parametrize("policy", ["dwa", "mppi", weaving])
def test_a_teacher_of_twists_agrees_with_itself_memory_and_all(policy):
    assert parity(evaluate(policy, teacher=policy, policy_timeout=None, **SHORT)) == 1


def test_an_expert_needs_only_label():
    class OnlyLabels:
        label = staticmethod(crossnav.load_policy("teacher").label)

    results = evaluate("teacher", teacher=OnlyLabels(), **SHORT)
    assert (parity(results), results.find().teacher) == (1, "<OnlyLabels>")


def test_a_stored_file_of_version_3_opens_whole():
    path = STORED / "results_v3.json"
    results = crossnav.read_results(path)
    assert results.to_dict() == json.loads(path.read_text())
    assert (results.find().teacher, results.find().learned_from) == ("gap", "teacher")
    assert results.wrappers == ["gymnasium:Wrapper"]
