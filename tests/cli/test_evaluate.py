import html
import re
import shlex
import sys
import tarfile
from pathlib import Path

import pytest

from crossnav import Descriptor, evaluate, read_results
from crossnav.cli.main import main

MINE = """
import numpy as np

def wander(observation):
    return np.random.randint(1, 20)

def broken(observation):
    raise RuntimeError("no plan")
"""


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    Path("my planners.py").write_text(MINE)


def commands(folder):
    page = Path(folder, "report.html").read_text(encoding="utf-8")
    return [shlex.split(html.unescape(one)) for one in re.findall("<code>(.*?)</code>", page)]


def assert_replays(folder, capsys):
    failures = [one for summary in read_results(folder).summaries for _, one in summary.episodes()]
    assert len(commands(folder)) == len(failures) > 0
    capsys.readouterr()
    for command in commands(folder):
        main([*command[1:], "--size", "160"])
    printed = capsys.readouterr().out
    for one in failures:
        assert (
            f"{one.outcome} after {one.time:.2f} s, at ({one.path[-1][0]:.3f}, {one.path[-1][1]:.3f})"
            in printed
        )


def test_each_failures_command_replays_it(capsys):
    Descriptor.load("b2").save("it's mine.yaml")
    options = (
        "--seed 7 --episodes 2 --control-hz 20 --beams 64 --delay 0.05 --people 2 --scene clutter --out out"
    )
    main(["evaluate", "random", "my planners.py:wander", "--robot", "it's mine.yaml", *options.split()])
    assert_replays("out", capsys)


def test_a_descriptor_made_in_python_replays_too(capsys):
    evaluate("random", Descriptor(0.5, 0.3, 0.2, 0.4, 1.5, 0, 2, 0.3, 8), "clutter", 1, out="out")
    assert_replays("out", capsys)


def test_options_take_several_values_and_may_be_repeated(capsys):
    policies = "pooled=teacher:1 pooled=teacher:2 random"
    main(
        f"evaluate {policies} --robot go2 --robot b2 --dropout 0 0.1 --seeds 3 --no-parity --out out".split()
    )
    results = read_results("out")
    assert len(results.summaries) == 8
    assert list(results.find("pooled", robot="b2", dropout=0.1).runs) == ["teacher:1", "teacher:2"]
    assert "b2 in standard, dropout 0.1: 1 episodes" in capsys.readouterr().out


def test_a_failing_policy_is_named_and_the_rest_are_kept(capsys):
    with pytest.raises(
        SystemExit, match=r"planners.py:broken' failed .* seed 5 and 1 more: RuntimeError: no plan"
    ):
        main(
            ["evaluate", "my planners.py:broken", "teacher", "--seed", "5", "--episodes", "2", "--out", "out"]
        )
    assert read_results("out").find("teacher").metrics["success"].value == 1
    assert "teacher" in capsys.readouterr().out


@pytest.mark.parametrize(
    "arguments",
    ["", "nobody", "teacher --scene nowhere", "teacher --seed 1 --seeds 2", "teacher --workers 0"],
)
def test_bad_input_gets_one_sentence(arguments):
    with pytest.raises(SystemExit, match=r"^crossnav evaluate: [^\n]*\.$"):
        main(["evaluate", *arguments.split()])


def test_barn_brings_its_protocol_and_its_caveat(data, capsys):
    with tarfile.open(data / "barn" / "the-barn-challenge.tar.xz") as archive:
        for member in archive:
            if Path(member.name).name in ("world_0.world", "path_0.npy"):
                path = Path(
                    "barn", "path_files" if member.name.endswith("npy") else "", Path(member.name).name
                )
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(archive.extractfile(member).read())
    main(["evaluate", "teacher", "--scene", "barn:barn", "--out", "out"])
    summary = read_results("out").find(robot="jackal", guidance="scans")
    assert len(summary.runs["teacher"]) == 1
    assert 0.4 < summary.metrics["barn_score"].value <= 0.5
    texts = [capsys.readouterr().out, *(path.read_text(encoding="utf-8") for path in Path("out").iterdir())]
    assert all(re.search("planar.replica", text) for text in texts)


def test_a_suite_shows_its_ceiling_and_its_floor_apart_from_the_policies(capsys):
    main(["evaluate", "random", "--episodes", "2", "--shield", "--out", "out"])
    results, printed = read_results("out"), capsys.readouterr().out
    assert [one.policy for one in results.summaries] == ["random"] and not results.find().privileged
    assert len(Path("out/episodes.csv").read_text().splitlines()) == 3
    ceiling, floor = results.references
    assert ceiling.privileged and not floor.privileged
    for reference, name in ((ceiling, "oracle"), (floor, "gap")):
        alone = evaluate(name, episodes=2, teacher=None).find()
        assert (reference.metrics, reference.families) == (alone.metrics, alone.families)
    assert "oracle (ceiling) [privileged]" in printed and "gap (floor)" in printed
    assert "oracle (ceiling) <mark>privileged" in Path("out/report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("arguments", "references"),
    [("random --no-references", []), ("random --scene posts", []), ("best=Oracle", ["gap (floor)"])],
)
def test_references_can_be_left_out_and_are_never_driven_twice(arguments, references):
    main(["evaluate", *arguments.split(), "--episodes", "1", "--out", "out"])
    assert [one.policy for one in read_results("out").references] == references


def test_motion_is_a_setting_that_the_replaying_command_keeps(capsys):
    options = "--scene posts --episodes 1 --motion True False --out out"
    main(["evaluate", "random", *options.split()])
    assert [one.settings for one in read_results("out").summaries] == [{"motion": True}, {"motion": False}]
    assert_replays("out", capsys)
