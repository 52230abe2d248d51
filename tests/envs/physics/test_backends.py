"""What both back ends must do. `make test-isaaclab` runs these in Isaac Lab."""

import numpy as np
import pytest

import crossnav
from crossnav.envs.stepping import sense
from crossnav.worlds.world import BOX, POST, Floorplan, World

STOP, AHEAD = 0, 1


def world(boxes=(), posts=()):
    """Boxes are (x, y, half length, half width, bottom, top), and posts (x, y, radius, bottom, top)."""
    boxes = np.array([(x, y, low, high, True, dx, dy, 0) for x, y, dx, dy, low, high in boxes], BOX)
    posts = np.array([(x, y, low, high, True, radius) for x, y, radius, low, high in posts], POST)
    return World("test", (-5, -5, 15, 25), boxes, posts)


def run(simulator, choose, steps):
    reports = simulator.batch.reports
    for _ in range(steps):
        simulator.step(choose(simulator.observations()))
        simulator.pause(reports["terminated"] | reports["truncated"])
        if simulator.batch.states["paused"].all():
            break
    return reports


def assert_same_ranges(legged, planar, seeds):
    for index, seed in enumerate(seeds):
        legged.reset(index, seed)
        planar.reset(index, seed)
    for key, value in planar.observations().items():
        np.testing.assert_allclose(legged.observations()[key], value, atol=0.002, err_msg=key)


@pytest.mark.parametrize("robot", ["go2-trot", "b2-trot"])
def test_the_teacher_walks_to_its_goals_and_sees_what_it_would_in_the_plane(backend, simulator, robot):
    settings = {"descriptor": robot, "scene": "validation"}
    legged, planar = simulator(6, backend=backend, **settings), simulator(6, **settings)
    for first in (12, 6, 0):
        assert_same_ranges(legged, planar, range(first, first + 6))
    teacher = crossnav.load_policy("teacher")
    walked, rolled = (run(each, lambda obs: teacher.predict(obs)[0], 400) for each in (legged, planar))
    assert walked["is_success"].all() and not legged.fallen.any()
    assert np.median(walked["time"] / rolled["time"]) == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize(("robot", "passes_under"), [("go2", True), ("b2", False)])
def test_a_walk_ends_where_the_ranges_said(backend, simulator, robot, passes_under):
    wall, bench, kerb = (2.1, 0, 0.1, 1, 0, 2), (2.1, 5, 0.1, 1, 0.47, 0.53), (2.1, 10, 0.1, 1, 0, 0.15)
    scene = world([wall, bench, kerb], [(2.01, 15, 0.01, 0, 2)])
    legged = simulator(5, backend=backend, descriptor=robot, scene=scene)
    for lane in range(5):
        legged.reset(lane, 0, {"start": (0, 5 * lane, 0), "goal": (4, 5 * lane)})
    blocked = np.array([True, not passes_under, True, True, False])
    ahead = legged.observations()["ranges"][:, 64]
    np.testing.assert_allclose(ahead, np.where(blocked, 2, legged.robot.max_range), atol=0.002)

    reports = run(legged, lambda _: np.full(5, AHEAD), 60)
    assert reports["collided"].tolist() == blocked.tolist() == (~reports["is_success"]).tolist()
    assert not legged.fallen.any()
    gaps = 2 - reports["x"] - legged.robot.front
    np.testing.assert_allclose(gaps[[0, 3] if passes_under else [0, 1, 3]], 0, atol=0.03)
    assert -0.25 < gaps[2] < 0, "the nose passes over a kerb, until a foot meets it"


@pytest.mark.parametrize("settings", [{"scene": "validation", "people": 4}, {"scene": "crowds-validation"}])
def test_people_are_seen_as_they_move(backend, simulator, settings):
    legged, planar = simulator(2, backend=backend, **settings), simulator(2, **settings)
    assert_same_ranges(legged, planar, [0, 1])
    first = legged.observations()["ranges"]
    run(legged, lambda _: np.full(2, STOP), 8)
    ranges = legged.observations()["ranges"]
    assert np.abs(ranges - first).max() > 0.3
    sense(legged.batch, 0, 2)
    np.testing.assert_allclose(ranges, legged.batch.seen, atol=0.002)


def test_a_floorplan_is_solid_all_along_a_long_walk(backend, simulator):
    blocked = np.random.default_rng(0).random((60, 200)) < 0.02
    blocked[20:40] = False
    scene = World("plan", (-5, -1, 21, 16), floorplan=Floorplan(blocked, 0.1, (0.0, 0.0, 0.3)))
    robot = crossnav.Descriptor.load("go2").to_dict() | {"max_range": 3}
    legged, planar = (
        simulator(backend=name, descriptor=robot, scene=scene) for name in (backend, "kinematic")
    )
    start, goal = (12 + 3j) * np.exp(0.3j), (1 + 3j) * np.exp(0.3j)
    legged.reset(0, 0, {"start": (start.real, start.imag, 0.3), "goal": (goal.real, goal.imag)})
    report = run(legged, lambda _: [AHEAD], 55)[0]
    planar.reset(0, 0, {"start": (report["x"], report["y"], report["yaw"]), "goal": (goal.real, goal.imag)})
    np.testing.assert_allclose(legged.observations()["ranges"], planar.observations()["ranges"], atol=0.002)
    report = run(legged, lambda _: [AHEAD], 40)[0]
    assert report["collided"]
    assert (complex(report["x"], report["y"]) * np.exp(-0.3j)).real == pytest.approx(20 - 0.34, abs=0.03)


def test_your_own_locomotion_drives_the_joints_and_a_fall_is_a_failure(backend, simulator):
    class Limp:
        def reset(self, index):
            self.commands = []

        def torques(self, states, twists, dt):
            self.commands.append(twists[0, 0])
            return np.zeros((len(states), 12))

    legged = simulator(backend=backend, scene=world(), delay=0.05)
    trot, legged.locomotion = legged.locomotion, Limp()
    legged.reset(0, 0)
    report = run(legged, lambda _: [AHEAD], 20)[0]
    assert legged.fallen[0] and report["collided"] and report["terminated"] and not report["is_success"]
    assert legged.locomotion.commands[:12] == [0] * 10 + [1] * 2

    legged.locomotion = trot
    legged.reset(0, 0)
    assert not run(legged, lambda _: [AHEAD], 10)["collided"][0] and not legged.fallen[0]
