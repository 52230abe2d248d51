"""The examples that distil, on budgets too small for their published figures."""

import runpy
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def run_example(tmp_path, monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")

    def run(name, **options):
        assert len((EXAMPLES / name).read_text().splitlines()) <= 60
        return runpy.run_path(str(EXAMPLES / name))["main"](out=tmp_path, **{"rounds": 1} | options)

    return run


def figures(results, name):
    return [summary.metrics[name].value for summary in results.summaries]


def test_dagger(run_example, capsys):
    run_example("dagger.py", episodes=3, steps=15)
    assert "Arrived: " in capsys.readouterr().out


def test_a_gru_agrees_with_its_teacher_far_more_than_chance_does(run_example):
    student, chance = figures(run_example("own_student.py", rounds=3, episodes=16, steps=100), "parity")
    assert student > 5 * chance


def test_pytorch_mppi_arrives_and_teaches(run_example):
    results = run_example("own_teacher.py", episodes=1, steps=30)
    assert figures(results, "success")[1] > 0.5 and len(results.summaries[0].metrics) > 3


def test_a_privileged_teacher_leaves_a_student_that_is_not(run_example):
    results = run_example("privileged_teacher.py", episodes=4, steps=60)
    assert [summary.privileged for summary in results.summaries] == [False, True, False]
    assert figures(results, "success")[1:] == [1, 0]
