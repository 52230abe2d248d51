import re
import runpy
from pathlib import Path

EXAMPLE = Path(__file__).parents[2] / "examples" / "ppo.py"


def test_stock_ppo_learns_from_nothing(capsys):
    runpy.run_path(str(EXAMPLE))["main"](steps=250_000, scene="validation", episodes=8)
    before, after = map(float, re.findall(r"success ([\d.]+)%", capsys.readouterr().out))
    assert before == 0 and after >= 50
