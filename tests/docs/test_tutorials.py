"""Follows each tutorial in an empty folder: saves its files, and types its commands."""

import re
import runpy
import shlex
import sys
from pathlib import Path

import pytest
from PIL import Image

import crossnav
from crossnav.cli.main import main

DOCS = Path(__file__).parents[2] / "docs"


@pytest.fixture
def follow(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")

    def printed_by(page):
        printed = []
        for heading, block in re.findall(r"^```(.+?)\n(.*?)^```", (DOCS / page).read_text(), re.S | re.M):
            if title := re.search(r'title="(.+)"', heading):
                Path(title[1]).write_text(block)
                continue
            for program, *arguments in map(shlex.split, block.splitlines()):
                if program == "python":
                    runpy.run_path(*arguments, run_name="__main__")
                else:
                    assert program == "crossnav"
                    main(arguments)
                printed.append(capsys.readouterr().out)
        return printed

    return printed_by


def test_from_an_empty_folder_to_a_comparison(follow):
    look, table, failures, show = follow("first-comparison.md")
    assert look.startswith("128 ranges") and "30 episodes" in table
    results = crossnav.read_results("comparison")
    chase, dodge, student = (summary.metrics["success"].value for summary in results.summaries)
    assert chase + 0.5 < min(dodge, student)
    assert re.search(r"chase arrives in .* seeds \[0,", failures) and "go2: collision" in show
    assert Path("comparison/report.html").exists() and Image.open("chase.gif").n_frames > 1


def test_from_a_nav2_file_to_a_simulated_drive(follow):
    read, _, show, table, loop = follow("first-drive.md")
    assert re.search(r"height: .*# assumed", read)
    robot = crossnav.Descriptor.load("robot.yaml")
    assert (robot.front, robot.max_vx, robot.max_vy, robot.height) == (0.35, 0.8, 0, 0.45)
    assert not robot.lidar_pose_assumed
    assert ": success" in show and Image.open("drive.gif").n_frames > 1
    assert float(re.search(r"student\S* +(\d+)", table)[1]) >= 80
    statuses, speeds = zip(*re.findall(r"s: (\w+), at (\S+)", loop), strict=True)
    assert statuses == ("driving", "driving", "stale") and float(speeds[1]) > float(speeds[2]) == 0


def test_the_page_on_kernels(follow):
    assert follow("kernels.md") == ["5.0 5.0\n"]
