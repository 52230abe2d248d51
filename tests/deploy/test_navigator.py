"""The Navigator's statuses, and whole drives against an independent simulator."""

import itertools
import math
from dataclasses import replace

import numba.core.event
import numpy as np
import pytest

from benchmarks.fuzz import STEPS, fuzz
from crossnav import Cloud, CrossnavError, Descriptor, Navigator, Scan
from tests.deploy.bench import REST, Drive, box, post, range_at, scan_of

GO2 = Descriptor.load("go2")
HALL = box(-2, -3, 9, 3)
COURSE = HALL + box(2, -3, 2.2, 0.6) + box(5, -0.6, 5.2, 3) + post(3.6, -1.8, 0.2) + post(6.6, 0.9, 0.03)
LIDARS = {
    "all round": {},
    "270 at the front": {"sensor_x": 0.25, "fov": 4.712},
    "180 at the front": {"sensor_x": 0.3, "fov": math.pi},
    "upside down": {"sensor_y": 0.1, "sensor_roll": math.pi, "fov": 4.712},
}


def ahead(observation):
    return np.array([1.0, 0, 0])


def hall(stamp, x=0.0):
    return scan_of(HALL, GO2, (x, 0, 0), stamp)


@pytest.fixture
def navigator():
    return Navigator(GO2, "teacher")


def test_bad_inputs_give_only_safe_twists_and_our_errors():
    seeds = range(300)
    findings, driven = fuzz(seeds)
    assert not {finding.what: finding for finding in findings}
    assert driven > 0.1 * STEPS * len(seeds), "the bad inputs must meet a robot that drives"


@pytest.mark.parametrize("lidar", LIDARS)
@pytest.mark.parametrize(("control_hz", "gives_pose"), [(10, True), (100, False)])
def test_it_finds_its_way_with_slow_late_scans(lidar, control_hz, gives_pose):
    navigator = Navigator(replace(GO2, **LIDARS[lidar]))
    drive = Drive(
        navigator, COURSE, (8, 1), control_hz=control_hz, scan_hz=7, latency=0.06, gives_pose=gives_pose
    )
    assert drive.run(25) == "arrived"
    assert drive.clearance() > 0.02


@pytest.mark.parametrize("policy", ["student", "teacher"])
def test_every_real_robot_drives(data, policy):
    for folder in sorted((data / "robots").iterdir()):
        navigator = Navigator(replace(Descriptor.load(folder), sensor_yaw=0.0), policy)
        drive = Drive(navigator, COURSE, (8, 1), control_hz=10)
        assert drive.run(120) == "arrived", folder.name
        assert drive.clearance() > 0.02, folder.name


@pytest.mark.parametrize("robot", ["jackal", replace(GO2, max_vx=2.0, max_ax=1.0, lag=0.2)])
@pytest.mark.parametrize("policy", ["teacher", ahead])
def test_it_stops_at_the_goal_without_passing_it(robot, policy):
    drive = Drive(Navigator(robot, policy), HALL, (6, 0))
    assert drive.run(15) == "arrived"
    assert math.dist(drive.pose[:2], (6, 0)) <= 0.3
    assert max(pose[0] for pose in drive.poses) <= 6
    assert drive.commands[-1].twist == REST


def test_it_heads_for_a_goal_at_any_distance(navigator):
    for tick in range(5):
        command = navigator.step(scan_of([], GO2, stamp=tick / 10), (0, 1e300), REST, tick / 10)
    assert command.status == "driving"
    assert navigator.observation["goal"] == pytest.approx((2, math.pi / 2), abs=0.1)


@pytest.mark.parametrize("length", [0.8, 3.0])
def test_it_reports_a_closed_way_and_goes_on_when_it_opens(navigator, length):
    corridor = box(-1, -0.7, 6, 0.7)
    drive = Drive(navigator, [*corridor, (length, -0.7, length, 0.7)], (5, 0))
    assert drive.run(10, until=("blocked",)) == "blocked"
    drive.run(8, until=())
    assert {(command.status, command.twist) for command in drive.commands[-160:]} == {("blocked", REST)}
    assert drive.clearance() > 0.02
    drive.walls = corridor
    assert drive.run(9) == "arrived"


def test_a_policy_that_drives_at_a_wall_is_held_back():
    drive = Drive(Navigator(replace(GO2, max_vy=0), ahead), [(2, -1, 2, 1)], (5, 0))
    drive.run(12)
    assert any(command.intervened for command in drive.commands)
    assert drive.clearance() > 0.01


def test_without_the_shield_that_policy_collides():
    drive = Drive(Navigator(GO2, ahead, shield=False), [(2, -1, 2, 1)], (5, 0))
    drive.run(3)
    assert drive.clearance() == 0


def test_a_policy_that_dithers_does_not_stay_busy():
    turns = itertools.cycle([(0, 0, 1.0), (0, 0, -1.0)])
    drive = Drive(Navigator(GO2, lambda observation: np.array(next(turns))), HALL, (5, 0))
    assert drive.run(60, until=("arrived", "blocked")) in ("arrived", "blocked")


def test_a_post_that_vanishes_for_a_few_scans_is_not_hit():
    def flickering(drive):
        is_missed = round(drive.now * 10) % 5
        return scan_of(HALL if is_missed else drive.walls, GO2, drive.pose, drive.now)

    drive = Drive(Navigator(GO2, ahead), HALL + post(3, 0.05, 0.02), (8, 0), sense=flickering)
    drive.run(6)
    assert 0 < drive.clearance() < 0.2


def test_it_does_not_reverse_into_space_it_has_never_seen():
    drive = Drive(
        Navigator(replace(GO2, fov=math.pi), lambda observation: np.array([-1.0, 0, 0])), HALL, (5, 0)
    )
    drive.run(3)
    assert drive.clearance(walls=[(-0.51, -1, -0.51, 1)]) > 0


def test_it_follows_a_given_path_round_a_loop(navigator):
    corners = [(0, 0), (5, 0), (5, 2), (0, 2), (0, 0.2)]
    drive = Drive(navigator, HALL, corners[-1])
    navigator.follow(corners)
    assert drive.run(25) == "arrived"
    passed = np.array(drive.poses)[:, :2]
    assert all(np.hypot(*(passed - corner).T).min() < 1.2 for corner in corners)


def test_a_path_is_joined_where_the_robot_stands_and_can_be_dropped(navigator):
    navigator.follow([(-9, 0), (0, 0), (0, 9)])
    navigator.step(scan_of([], GO2), (9, 0), REST, 0)
    assert navigator.observation["goal"] == pytest.approx((2, math.pi / 2), abs=0.1)
    navigator.follow(None)
    navigator.step(None, (9, 0), REST, 0.1)
    assert navigator.observation["goal"] == pytest.approx((2, 0), abs=0.1)


@pytest.mark.parametrize("later", [lambda: hall(0), lambda: None])
def test_a_scan_that_stops_changing_goes_stale(navigator, later):
    assert navigator.step(hall(0), (5, 0), (1, 0, 0), 0).status == "driving"
    commands = [navigator.step(later(), (5, 0), (1, 0, 0), tick / 100) for tick in range(1, 101)]
    assert commands[15].status == "driving"
    assert {command[:2] for command in commands[27:]} == {(REST, "stale")}
    assert navigator.step(hall(1.01, 1), (5, 0), REST, 1.01).status == "driving"


@pytest.mark.parametrize("scan", [None, hall(99), hall(101), hall(1.7e9)])
def test_a_missing_old_or_future_scan_is_stale(navigator, scan):
    assert navigator.step(scan, (5, 0), REST, 100)[:2] == (REST, "stale")
    assert navigator.step(hall(100.1), (5, 0), REST, 100.1).status == "driving"


@pytest.mark.parametrize(
    "fault",
    [
        {"scan": Scan([], 0, 0.01, stamp=0.1)},
        {"scan": Scan([math.nan, 0, 0.005] * 99, 0, 0.01, 0.02, 30, stamp=0.1)},
        {"scan": Scan([0.1] * 99, 0, 0.01, 0.02, 30, stamp=0.1)},
        {"scan": Scan([2] * 99, math.nan, 0.01, stamp=0.1)},
        {"scan": Scan([2] * 99, 0, 0, stamp=0.1)},
        {"scan": Scan([2] * 99, 0, 0.01, 0, 0, stamp=0.1)},
        {"scan": Scan([2] * 99, 0, 0.01, stamp=math.nan)},
        {"scan": Scan([2] * 99, 0, 0.01, stamp=0.1, sensor_pose=[-math.inf] * 6)},
        {"scan": Cloud([], 0.1)},
        {"scan": Cloud(np.zeros((99, 3)), 0.1)},
        {"scan": Cloud(np.ones((99, 3)), 0.1, roll=math.nan)},
        {"goal": (math.nan, 0)},
        {"goal": (math.inf, 0)},
        {"twist": (0, 0, math.nan)},
        {"twist": (1e30, 0, 0)},
        {"pose": (math.nan, 0, 0)},
        {"now": math.nan},
    ],
)
def test_an_invalid_input_stops_the_robot_for_that_step(navigator, fault):
    sound = {"scan": hall(0.1), "goal": (5, 0), "twist": REST, "now": 0.1}
    navigator.step(hall(0), (5, 0), REST, 0)
    assert navigator.step(**sound | fault)[:2] == (REST, "invalid")
    assert navigator.step(hall(0.2), (5, 0), REST, 0.2).status == "driving"
    assert range_at(navigator, 180) == pytest.approx(2)


@pytest.mark.parametrize("jump", [-1000, 1000])
def test_after_a_jump_in_time_it_waits_for_a_new_scan(navigator, jump):
    navigator.step(hall(2000), (5, 0), (1, 0, 0), 2000)
    assert navigator.step(None, (5, 0), (1, 0, 0), 2000 + jump)[:2] == (REST, "stale")
    assert navigator.step(hall(2000.1 + jump), (5, 0), REST, 2000.1 + jump).status == "driving"


@pytest.mark.parametrize("jumped", [(50, 0, 0), (0, 0, 2)])
def test_a_jump_in_odometry_moves_nothing(navigator, jumped):
    navigator.step(hall(0), (5, 0), REST, 0, REST)
    navigator.step(None, (5, 0), REST, 0.05, jumped)
    assert range_at(navigator, 180) == pytest.approx(2)


def test_a_pose_that_updates_slowly_is_carried_on_by_the_twist(navigator):
    for tick in range(20):
        navigator.step(None if tick else hall(0), (5, 0), (1, 0, 0), tick / 100, (tick // 10 / 10, 0, 0))
        assert range_at(navigator, 180) == pytest.approx(2 + tick / 100, abs=0.002)


@pytest.mark.parametrize("policy", ["student", "teacher", "dwa", "mppi", "random", ahead])
def test_nothing_compiles_during_a_step(policy):
    navigator = Navigator(GO2, policy)
    navigator.follow([(0, 0), (9, 0)])
    with numba.core.event.install_recorder("numba:compiler_lock") as recorder:
        for tick, scan in enumerate([hall(0), Cloud(np.ones((9, 4)), 0.1), None]):
            command = navigator.step(scan, np.array([5, 0]), [0, 0, 0], tick / 10, np.zeros(3, np.float32))
            assert command.status in ("driving", "braking")
    assert not recorder.buffer


def test_the_teacher_drives_a_body_that_the_student_does_not_cover(caplog):
    wide = replace(GO2, half_width=0.9)
    with pytest.raises(CrossnavError, match="crossnav distill"):
        Navigator(wide, "student")
    assert Drive(Navigator(wide), HALL, (5, 0)).run(20) == "arrived"
    assert "Driving with the teacher" in caplog.text


def test_it_stands_until_a_scan_says_where_an_assumed_lidar_is(tmp_path):
    file = tmp_path / "nav2.yaml"
    file.write_text(
        "local_costmap: {local_costmap: {ros__parameters: {robot_radius: 0.2}}}\n"
        "velocity_smoother: {ros__parameters: {max_velocity: [0.5, 0.0, 1.0]}}\n"
    )
    navigator = Navigator(file)
    command = navigator.step(hall(0), (5, 0), REST, 0)
    assert command[:2] == (REST, "invalid")
    assert "sensor_yaw" in command.reason
    placed = hall(0.1)
    placed.sensor_pose = (0, 0, 0.2, 0, 0, 0)
    assert navigator.step(placed, (5, 0), REST, 0.1).status == "driving"


@pytest.mark.parametrize("name", ["descriptor", "policy", "delay", "max_vx"])
def test_an_assignment_that_would_have_no_effect_is_an_error(navigator, name):
    with pytest.raises(CrossnavError, match=name):
        setattr(navigator, name, 0.3)


@pytest.mark.parametrize(
    ("call", "field"),
    [
        (lambda navigator: navigator.step([1, 2], (1, 0), REST, 0), "scan"),
        (lambda navigator: navigator.step(None, (1, 0, 0, 0), REST, 0), "goal"),
        (lambda navigator: navigator.step(None, (1, 0), None, 0), "twist"),
        (lambda navigator: navigator.step(None, (1, 0), REST, None), "now"),
        (lambda navigator: navigator.step(None, (1, 0), REST, 0, (1, 2)), "pose"),
        (lambda navigator: navigator.follow([(0, math.nan)]), "path"),
        (lambda navigator: navigator.follow([(0, 0), (1e6, 0)]), "path"),
        (lambda navigator: Navigator(GO2, "teacher", delay=-1), "delay"),
    ],
)
def test_a_malformed_argument_is_named(navigator, call, field):
    with pytest.raises(CrossnavError, match=field):
        call(navigator)
