"""Headings, blockages and several scan topics, with a real Navigator but no ROS."""

import math
from types import SimpleNamespace

import numpy as np
import pytest
import shapely

from crossnav import CrossnavError, Navigator
from crossnav.deploy.ros.controller import GIVING_UP, Controller
from crossnav.deploy.ros.frames import FrameTree
from crossnav.deploy.ros.nav2.feedback import tracking_errors
from crossnav.deploy.ros.nav2.outcomes import Supervisor
from crossnav.deploy.ros.options import Options
from crossnav.deploy.ros.route import route_of
from tests.deploy.bench import REST, Drive, box, scan_of

made = pytest.importorskip("tests.deploy.recordings")
HALL = box(-4, -4, 4, 4)


class Base(Drive):
    """The bench's base and lidar, talking to a Controller in messages."""

    def __init__(self, walls, *transforms):
        frames = FrameTree()
        for message in transforms:
            frames.add(message)
        navigator = Navigator("go2", "teacher")
        self.controller = Controller(navigator, Options(), frames)
        super().__init__(SimpleNamespace(descriptor=navigator.descriptor, step=self._decide), walls, (0, 0))

    def _decide(self, scan, goal, twist, now, pose):
        sensing, ranges = self.controller.sensing, scan_of(self.walls, self.robot, pose).ranges
        sensing.take_odometry(made.odometry(1 + now, *pose[:2], yaw=pose[2], velocity=twist), 1 + now)
        sensing.take_scan(made.scan(1 + now, ranges), 1 + now)
        return self.controller.decide(1 + now)


@pytest.mark.parametrize("points", [[(1, 2)], [(0, 0), (0, 1), (1, 2)]])
def test_the_last_heading_on_the_map_reaches_the_navigator_in_the_bodys_frame(points, monkeypatch):
    base, path = Base(HALL, made.transforms("odom", "map", yaw=-1.0)), made.path(points, "map")
    path.poses[-1].pose = made.pose(1, 2, yaw=-1.5)
    base.controller.follow(route_of(path if len(points) > 1 else path.poses[0]))
    base.pose, goals, step = (0, 0, 0.5), [], Navigator.step
    monkeypatch.setattr(Navigator, "step", lambda *given: goals.append(given[2]) or step(*given))
    base.step()
    place = complex(1, 2) * np.exp(-1.5j)
    assert goals == [pytest.approx((place.real, place.imag, -3.0))]


@pytest.mark.parametrize(
    ("turn", "has_heading"),
    [
        ((0, 0, 0, 0), (False, False, False)),
        ((0, 0, 0, 1), (False, True, False)),
        ((0, 0, 3, 3), (True, True, False)),
    ],
)
def test_a_default_orientation_is_a_heading_only_where_that_is_asked_for(turn, has_heading):
    goal = made.goal(1, 2)
    goal.pose.orientation = made.new("geometry_msgs/Quaternion", *turn)
    routes = [route_of(goal, choice) for choice in ("auto", "always", "never")]
    assert tuple(route.heading is not None for route in routes) == has_heading


@pytest.mark.parametrize(("patience", "code"), [(0, 106), (GIVING_UP + 2, 104)])
def test_a_blocked_robot_keeps_its_goal_until_patience_ends(patience, code):
    base = Base(box(-1.2, -1.2, 1.2, 1.2))
    base.controller.follow(route_of(made.goal(3, 0)))
    supervisor, options = Supervisor(base.controller), Options(patience=patience, progress_time=100)
    while not (outcome := supervisor.judge(base.step(), options, base.now)):
        assert base.now < 90
    assert outcome[:2] == ("abort", code) and outcome.reason and base.controller.has_goal
    assert sum(command.status == "blocked" for command in base.commands) >= patience * base.control_hz


def test_keeping_to_a_low_speed_limit_is_progress():
    base = Base(HALL)
    base.controller.follow(route_of(made.goal(3, 0)))
    base.controller.speed_limit, supervisor = 0.04, Supervisor(base.controller)
    while base.now < 12:
        assert supervisor.judge(base.step(), Options(), base.now) is None
    assert 0.2 < math.hypot(*base.pose[:2]) < 0.5


def test_tracking_errors_are_those_of_the_leg_that_is_being_driven():
    rng = np.random.default_rng(0)
    out = np.c_[np.linspace(0, 8, 81), np.sin(np.linspace(0, 8, 81)), np.zeros(81)]
    hairpin = np.concatenate([out, out[::-1] + (0, 0.1, 0)])
    leg, whole = shapely.LineString(out[:, :2]), shapely.LineString(hairpin[:, :2])
    for x, aside, yaw in rng.uniform((1, -0.3, -1), (6, 0.3, 1), (30, 3)):
        place = shapely.Point(x, math.sin(x) + aside)
        index, left, right = tracking_errors(hairpin, whole.length - leg.project(place), (x, place.y, yaw))
        assert left == pytest.approx(math.copysign(leg.distance(place), aside), abs=0.003)
        assert right == pytest.approx(math.atan(math.cos(out[index, 0] + 0.05)) - yaw, abs=0.01)
    assert tracking_errors(out[:1], 0, REST) == (0, 0, 0)


def test_each_scan_topic_has_its_own_pose_and_is_named_when_it_fails():
    frames = FrameTree()
    frames.add(made.transforms("base_link", "top", z=0.1))
    frames.add(made.transforms("base_link", "low", x=-0.3, z=-0.1, yaw=math.pi))
    controller = Controller(Navigator("go2", "teacher"), Options(), frames, topics=("scan", "rear"))
    sensing, height = controller.sensing, controller.navigator.descriptor.sensor_height
    controller.follow(route_of(made.goal(3, 0)))

    def decide(now, rear, reading=4.0):
        sensing.take_odometry(made.odometry(now), now)
        sensing.take_scan(made.scan(now, [7.0] * 360, "top"), now)
        if rear:
            sensing.take_scan(made.scan(rear[0], [reading] * 360, rear[1]), now, 1)
        return controller.decide(now).text()

    assert decide(1, None) == "stale: no new scan arrives; check the topic rear."
    assert decide(1.1, (1.0, "low")) == "driving"
    assert sensing.feeds[1].scan.sensor_pose[:3] == pytest.approx((-0.3, 0, height - 0.2))
    assert decide(1.4, None) == "stale: no new scan arrives; check the topic rear."
    assert decide(1.8, (1.0, "low")).startswith("stale: the topic rear's stamps are behind")
    assert decide(1.9, (1.9, "other")).startswith("invalid: the scan is in the frame 'other'")
    assert decide(2.0, (2.0, "low")) == "driving"
    assert decide(2.1, (2.1, "low"), math.nan).startswith("invalid: on the topic rear, the scan has no valid")


@pytest.mark.parametrize(
    "wrong", [{"scans": []}, {"scans": [1]}, {"nav2": "yes"}, {"robot": 2}, {"output": "x"}, {"patience": -1}]
)
def test_a_parameter_of_the_wrong_kind_is_named(wrong):
    with pytest.raises(CrossnavError, match=next(iter(wrong))):
        Options(**wrong)
