"""Several lidars on one body."""

import math

import numpy as np
import pytest

from crossnav import CrossnavError, Descriptor, Navigator, Scan
from tests.deploy.bench import REST, Drive, box, cast, post, range_at

ROBOT = Descriptor.load("go2")
ROOM = box(-5, -3, 7, 3)
FRONT, REAR = (0.3, 0.1, 0.3, 0, 0, 0.5), (-0.3, -0.1, 0.3, 0, 0, math.pi + 0.5)


def sweep(walls, mounting, stamp, pose=REST, fov=4.7):
    at = complex(*pose[:2]) + complex(*mounting[:2]) * np.exp(1j * pose[2])
    ranges = cast(walls, at.real, at.imag, pose[2] + mounting[5] + np.linspace(-fov / 2, fov / 2, 541))
    return Scan(ranges, -fov / 2, fov / 540, 0.02, 30.0, stamp=stamp, sensor_pose=mounting)


@pytest.fixture(scope="module")
def shared():
    return Navigator(ROBOT, "teacher")


@pytest.fixture
def navigator(shared):
    shared.reset()
    return shared


def test_each_lidar_shows_its_side_though_one_is_always_late(navigator):
    walls = ROOM + post(2, 0, 0.2) + post(-1.5, 0, 0.2)
    for now in (1.0, 1.1, 1.2):
        scans = [sweep(walls, FRONT, now), sweep(walls, REAR, now - 0.15)]
        assert navigator.step(scans, (0, 2), REST, now, REST).status == "driving"
    ranges = [range_at(navigator, degrees) for degrees in (0, 90, 180, -90)]
    assert ranges == pytest.approx([1.8, 3, 1.3, 3], abs=0.04)


@pytest.mark.parametrize(("reading", "status"), [(None, "stale"), (math.nan, "invalid"), (0.0, "invalid")])
@pytest.mark.parametrize("failed", [0, 1])
def test_one_lidar_that_fails_stops_the_robot_until_it_is_back(navigator, failed, reading, status):
    statuses = []
    for tick in range(12):
        scans = [sweep(ROOM, mounting, tick / 10) for mounting in (FRONT, REAR)]
        if 3 <= tick < 9:
            scans[failed].ranges[:] = reading or 0
            scans[failed] = None if reading is None else scans[failed]
        statuses.append(navigator.step(scans, (3, 0), REST, tick / 10, REST).status)
    assert [statuses[2], *statuses[5:9], statuses[11]] == ["driving", *[status] * 4, "driving"]


@pytest.mark.parametrize(("height", "stays"), [(0.3, False), (0.1, True), (0.38, True)])
def test_a_lidar_erases_what_another_has_lost_sight_of_only_at_its_own_height(navigator, height, stays):
    other = (0, 0, height, 0, 0, 0)
    for tick in range(25):
        # The first lidar sees a post, and is then turned away from it.
        first = sweep(ROOM + post(2, 0, 0.2), FRONT if tick < 10 else REAR, tick / 10, fov=3)
        scans = [first if tick % 2 == 0 else None, sweep(ROOM, other, tick / 10)]
        navigator.step(scans, (3, 0), REST, tick / 10, REST)
        assert tick >= 10 or range_at(navigator, 0) == pytest.approx(1.8, abs=0.04)
    assert range_at(navigator, 0) == pytest.approx(1.8 if stays else 7, abs=0.05)


def test_a_walker_is_tracked_by_the_lidar_that_sees_it(navigator):
    for now in np.arange(20) / 10:
        walls = ROOM + post(-2.5, now * 0.8 - 1.5, 0.2)
        navigator.step([sweep(walls, FRONT, now), sweep(walls, REAR, now)], (3, 0), REST, now, REST)
    velocities = navigator.observation["velocities"]
    assert velocities[velocities.any(axis=1)].mean(axis=0) == pytest.approx((0, 0.8), abs=0.2)


def test_it_drives_round_what_only_the_slower_lidar_sees(navigator):
    low, crate, step = (0.3, 0, 0.1, 0, 0, 0), box(2, -0.5, 2.5, 0.5), navigator.step

    class TwoLidars:
        descriptor, slow = ROBOT, None

        def step(self, scan, goal, twist, now, pose):
            if self.slow is None or now - self.slow.stamp > 0.19:
                self.slow = sweep(ROOM + crate, low, now, pose, fov=3)
            return step([scan, self.slow], goal, twist, now, pose)

    drive = Drive(TwoLidars(), ROOM, (5, 0))
    assert drive.run(30) == "arrived"
    assert drive.clearance(crate) > 0.01


@pytest.mark.parametrize(
    ("scans", "words"),
    [
        ([None] * 5, "at most 4"),
        ([1.0, 2.0], "give a Scan"),
        ([None, Scan(np.ones(9), 0, 0.1, stamp=0)], r"scan\[1\] has no sensor_pose"),
    ],
)
def test_a_list_that_will_not_do_is_named(navigator, scans, words):
    with pytest.raises(CrossnavError, match=words):
        navigator.step(scans, (1, 0), REST, 0)
