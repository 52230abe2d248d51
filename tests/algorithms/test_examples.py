import runpy
from pathlib import Path

import pytest

from crossnav.policies.student import Student

EXAMPLES = Path(__file__).parents[2] / "examples"


def run_example(name, **options):
    runpy.run_path(str(EXAMPLES / name))["main"](**options)


@pytest.mark.parametrize(("name", "printed"), [("dagger.py", "Arrived: "), ("own_teacher.py", "agrees with")])
def test_distilling_examples(name, printed, tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    run_example(name, out=tmp_path, rounds=1, episodes=3, steps=15)
    assert printed in capsys.readouterr().out
    Student(tmp_path).check_body("go2")
