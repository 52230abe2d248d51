import math

import numpy as np
import pytest

from crossnav import CrossnavError
from crossnav.deploy.replay.bags import open_bag, read_twists
from crossnav.deploy.ros.messages import LASER_SCAN, POINT_CLOUD

made = pytest.importorskip("tests.deploy.recordings")


def circling(with_twist):
    """0.5 m/s and 1 rad/s for four seconds, so that the yaw wraps; commanded from t = 10.5."""
    for step in range(200):
        time, yaw = 10 + step / 50, step / 50
        if step == 25:
            yield "/cmd_vel", time - 0.001, made.twist(0.6, 0, 1.1)
        x, y, velocity = 0.5 * math.sin(yaw), -0.5 * math.cos(yaw), (0.5, 0, 1.0) if with_twist else ()
        yield "/wheels/odom", time, made.odometry(time, x, y, yaw=yaw, velocity=velocity)


@pytest.mark.parametrize("storage", ["bag", "db3", "mcap"])
@pytest.mark.parametrize("with_twist", [True, False])
def test_twists_are_read_or_worked_out_from_poses(tmp_path, storage, with_twist):
    log = read_twists(made.write_bag(tmp_path / "run", circling(with_twist), storage))
    np.testing.assert_allclose(log.twist_times, 10 + np.arange(200) / 50, atol=1e-6)
    np.testing.assert_allclose(log.command_times, [10.499], atol=1e-6)
    np.testing.assert_allclose(log.commands, [(0.6, 0, 1.1)])
    np.testing.assert_allclose(log.twists[25:], [(0.5, 0, 1.0)] * 175, atol=1e-3)


@pytest.mark.parametrize("storage", ["db3", "mcap"])
def test_a_ros_2_bag_opens_by_its_folder_or_any_of_its_files(tmp_path, storage):
    folder = made.write_bag(tmp_path / "run", circling(True), storage)
    assert [len(read_twists(path).twists) for path in (folder, *folder.iterdir())] == [200] * 3
    (folder / "metadata.yaml").unlink()
    assert len(read_twists(folder).twists) == 200


def test_topics_are_found_by_type_and_named_when_ambiguous(tmp_path):
    entries = [(topic, 1, made.scan(1, [1.0] * 8)) for topic in ("/front", "/rear")]
    entries.append(("/points", 1, made.cloud(1, [(1, 0, 0)])))
    location = made.write_bag(tmp_path / "run", entries)
    with open_bag(location) as bag:
        assert bag.choose("--scan", None, POINT_CLOUD) == "/points"
        assert bag.choose("--scan", "rear", LASER_SCAN) == "/rear"
        with pytest.raises(CrossnavError, match="give --scan one of /front, /points, /rear"):
            bag.choose("--scan", None, LASER_SCAN, POINT_CLOUD)
        with pytest.raises(CrossnavError, match="/points is not a LaserScan topic"):
            bag.choose("--scan", "/points", LASER_SCAN)
    with pytest.raises(CrossnavError, match="no Twist or TwistStamped topic"):
        read_twists(location)


@pytest.mark.parametrize("storage", ["bag", "db3", "mcap"])
@pytest.mark.parametrize("kept", [0, 0.5])
def test_a_cut_file_is_named(tmp_path, storage, kept):
    made.write_bag(tmp_path / "run", circling(True), storage)
    file = next(tmp_path.rglob(f"*.{storage}"))
    file.write_bytes(file.read_bytes()[: int(kept * file.stat().st_size)])
    with pytest.raises(CrossnavError, match=f"{file.name} cannot be read as a bag"):
        read_twists(file)
