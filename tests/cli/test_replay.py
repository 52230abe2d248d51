import json
import math
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from crossnav import CrossnavError, Descriptor
from crossnav.cli.main import main
from crossnav.deploy.replay.runner import read_replay

made = pytest.importorskip("tests.deploy.recordings")
STORED = Path(__file__).parents[1] / "stored" / "replay_v1"


def replay(bag, *options):
    main(["replay", str(bag), "--robot", "go2", "--policy", "teacher", *map(str, options)])


def toward_a_wall(transforms="/tf_static", clock_offset=0):
    """North at 1 m/s from (5, 0) to 0.5 m short of a wall, with the lidar facing backwards."""
    for step in range(41):
        time, gap = 100 + step / 10, 4.5 - step / 10
        yield "/odom", time, made.odometry(time + clock_offset, 5, step / 10, yaw=math.pi / 2)
        towards = -np.cos(np.arange(360) * math.tau / 360 - math.pi)
        yield "/lidar", time + 0.01, made.scan(time, gap / np.maximum(towards, 1e-3), "laser")
        if step == 5:
            yield transforms, time + 0.02, made.transforms("base_link", "laser", z=0.2, yaw=math.pi)


@pytest.mark.parametrize(
    ("storage", "transforms"), [("bag", "/tf"), ("db3", "/tf_static"), ("mcap", "/tf_static")]
)
def test_transforms_odometry_and_the_goal_are_used(tmp_path, storage, transforms):
    bag = made.write_bag(tmp_path / "run", toward_a_wall(transforms), storage)
    replay(bag, "--out", tmp_path / "out", "--goal", 6, 0)
    summary, rows = read_replay(tmp_path / "out")
    assert summary["scans"] == len(rows) == 41
    np.testing.assert_allclose(rows["goal_x"], 6 - rows["time"], atol=1e-3)
    np.testing.assert_allclose(rows["measured_vx"][1:], 1, atol=1e-3)
    assert (rows["vx"][:5] > 0).all()
    assert rows["vx"][-1] <= 0, "the wall is ahead, although the lidar sees it behind"
    assert summary["latency_us"]["max"] == pytest.approx(rows["latency_us"].max(), abs=0.2)
    with Image.open(tmp_path / "out" / "replay.gif") as animation:
        assert animation.n_frames == 41


def test_the_goal_runs_ahead_on_the_track_and_nothing_is_overwritten(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    bag = made.write_bag(tmp_path / "run", toward_a_wall())
    replay(bag)
    _, rows = read_replay("run-replay")
    np.testing.assert_allclose(rows["goal_x"], np.minimum(3, 4 - rows["time"]), atol=0.21)
    assert rows["status"][-1] == "arrived"
    first = Path("run-replay/commands.csv").read_bytes()
    replay(bag)
    assert Path("run-replay-2/replay.gif").exists()
    with pytest.raises(SystemExit, match="commands.csv exists already"):
        replay(bag, "--out", "run-replay")
    assert Path("run-replay/commands.csv").read_bytes() == first


def test_clocks_that_differ_are_named_and_leave_no_files(tmp_path):
    bag = made.write_bag(tmp_path / "run", toward_a_wall(clock_offset=500))
    with pytest.raises(SystemExit, match="give --arrival-time"):
        replay(bag, "--out", tmp_path / "out")
    assert not (tmp_path / "out").exists()
    replay(bag, "--out", tmp_path / "out", "--arrival-time")
    assert read_replay(tmp_path / "out")[1]["status"][0] == "driving"


@pytest.mark.parametrize(
    ("name", "options", "scans"),
    [
        ("legtracker_180/demo_stationary_simple_environment.bag", [], 1265),
        ("legtracker_270", [], 83),
        ("sick_lms1xx_270", [], 89),
        ("sick_lms1xx_270_mcap/sick_lms1xx_270_mcap.mcap", ["--scan", "/cloud"], 89),
        ("tb3_360_ros2_sim", [], 177),
    ],
)
def test_every_real_recording_replays(data, tmp_path, monkeypatch, name, options, scans):
    monkeypatch.setattr("crossnav.deploy.replay.animation.MAX_FRAMES", 5)
    replay(data / "scans" / name, "--out", tmp_path, *options)
    _, rows = read_replay(tmp_path)
    assert len(rows) == scans
    assert not {"stale", "invalid"} & set(rows["status"])
    assert (rows["status"] == "driving").mean() > 0.5


def test_a_stored_replay_opens_and_a_later_version_is_refused(tmp_path):
    summary, rows = read_replay(STORED)
    assert summary["scans"] == len(rows) == 3
    assert rows["time"].tolist() == [0, 0.1, 0.2] and rows["status"][0] == "driving"
    later = shutil.copytree(STORED, tmp_path / "later")
    (later / "replay.json").write_text('{"version": 2}')
    with pytest.raises(CrossnavError, match="upgrade crossnav"):
        read_replay(later)


def test_the_summary_is_read_as_it_was_written(tmp_path):
    folder = shutil.copytree(STORED, tmp_path / "replay")
    faults = {"No tf from 'Laser-1' to base link.": 2, "no tf from 'laser_1' to base link.": 1}
    written = json.loads((folder / "replay.json").read_text()) | {"faults": faults}
    (folder / "replay.json").write_text(json.dumps(written))
    assert read_replay(folder)[0] == written


def test_an_uncovered_body_with_an_assumed_lidar_replays_by_the_teacher(tmp_path, caplog, capsys):
    robot = tmp_path / "robot.yaml"
    fields = Descriptor.load("go2").to_dict() | {"half_width": 0.8, "sensor_yaw": "assumed", "max_range": 40}
    Descriptor.from_dict(fields).save(robot)
    scans = [
        ("/scan", 1 + step / 10, made.scan(1 + step / 10, [math.inf] * 360, "laser")) for step in range(5)
    ]
    command = ["replay", str(made.write_bag(tmp_path / "run", scans)), "--robot", str(robot), "--out"]
    main([*command, str(tmp_path / "out")])
    summary, _ = read_replay(tmp_path / "out")
    assert summary["policy"] == "teacher" and "Driving with the teacher" in caplog.text
    assert summary["statuses"] == {"driving": 5}
    assert "only assumed" in summary["lidar"] and summary["lidar"] in capsys.readouterr().out
    with pytest.raises(SystemExit, match="half_width is 0.8"):
        main([*command, str(tmp_path / "named"), "--policy", "student"])
