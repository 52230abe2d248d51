import gymnasium as gym
import numpy as np
import pytest
import shapely

from crossnav import ENV_ID
from crossnav.teachers.planner.teacher import Teacher
from crossnav.worlds.world import World
from tests import oracles

STOP, AHEAD = 0, 1
CENTRE = {"start": (3, 3, 0), "goal": (5, 5)}


def scans(robot=None, **settings):
    env = gym.make(ENV_ID, scene=oracles.room(size=(6, 6)), descriptor=robot or oracles.body(), **settings)
    env.reset(seed=0, options=CENTRE)
    return np.array([env.step(STOP)[0]["ranges"] for _ in range(100)])


def test_range_faults_have_their_stated_sizes():
    clean = scans()
    dropped, short, noisy = scans(dropout=0.1), scans(spurious=0.05), scans(range_noise=0.03)
    assert np.mean(dropped == 8) == pytest.approx(0.1, abs=0.01)
    assert ((dropped == 8) | (dropped == clean)).all()
    assert np.mean(short < clean) == pytest.approx(0.05, abs=0.01)
    assert (short <= clean).all()
    assert ((noisy - clean).mean(), (noisy - clean).std()) == pytest.approx((0, 0.03), abs=0.002)


@pytest.mark.parametrize(
    ("robot", "blind"),
    [
        (oracles.body(fov=np.pi), [*range(32), *range(97, 128)]),
        (oracles.body(fov=np.pi, sensor_yaw=np.pi / 2), range(1, 64)),
    ],
)
def test_space_never_seen_is_not_free(robot, blind):
    ranges = scans(robot)[-1]
    assert ranges[list(blind)] == pytest.approx(robot.turning_radius + 0.07, abs=1e-3)
    assert np.sum(ranges < 1) <= len(blind) + 2


def test_a_blocked_wedge_is_as_wide_as_stated():
    assert np.sum(scans(blocked_sector=np.pi / 4)[-1] < 1) == 16


@pytest.mark.parametrize("hz", [10, 100])
def test_a_post_that_has_left_the_view_is_remembered(hz):
    robot = oracles.body(fov=np.pi)
    env = gym.make(ENV_ID, scene=oracles.room(posts=[(4, 4.6, 0.1)]), descriptor=robot, control_hz=hz)
    env.reset(options={"start": (2, 4, 0), "goal": (11, 4)})
    for _ in range(3 * hz):
        observation, *_, info = env.step(AHEAD)
    truth = oracles.sector_ranges(oracles.obstacles(env.unwrapped.episode.world, 1), info["pose"], 128, 8)
    on_post = np.flatnonzero(truth < 1.2)[1:-1]
    assert len(on_post) >= 2
    np.testing.assert_allclose(observation["ranges"][on_post], truth[on_post], atol=0.08)
    assert observation["ranges"][0] > 2.5


def test_odometry_drift_shows_in_the_twist_but_not_in_the_true_pose():
    env, speeds = gym.make(ENV_ID, scene=oracles.room(), descriptor=oracles.body(), odometry_drift=0.1), []
    for seed in range(20):
        env.reset(seed=seed, options={"start": (2, 4, 0), "goal": (11, 4)})
        for _ in range(10):
            observation, *_, info = env.step(AHEAD)
        assert info["pose"] == pytest.approx((2.8, 4, 0), abs=1e-4)
        speeds.append(observation["twist"][0])
    assert 0.9 <= min(speeds) < 0.95 < 1.05 < max(speeds) <= 1.1


def test_people_walk_are_seen_and_keep_off_walls_and_a_waiting_robot():
    env, teacher = gym.make(ENV_ID, scene="people", people=8).unwrapped, Teacher()
    for seed in range(4):
        observation, _ = env.reset(seed=seed)
        crowd, shapes = env.simulator.batch.states["crowd"][0], oracles.obstacles(env.episode.world, 0.38)
        first = crowd["x0"][:8].copy()
        for step in range(200):
            observation, *_, info = env.step(teacher.predict(observation)[0] if step < 25 else STOP)
        assert not info["collided"]
        assert (crowd["x0"][:8] != first).sum() >= 6
        people = shapely.union_all(
            shapely.buffer(shapely.points(crowd["x0"][:8], crowd["y0"][:8]), 0.22, quad_segs=32)
        )
        assert not people.intersects(shapes)
        np.testing.assert_allclose(
            observation["ranges"], oracles.sector_ranges(people | shapes, info["pose"], 128, 8), atol=5e-3
        )


def driven(twist, steps, seed=0, **faults):
    """The poses and the observed twists under one normalized twist, in an empty hall."""
    hall = World("hall", (-50, -50, 50, 50))
    env = gym.make(ENV_ID, scene=hall, action_mode="twist", **faults)
    env.reset(seed=seed, options={"start": (0, 0, 0), "goal": (-20, -20)})
    outcomes = [env.step(np.array(twist, np.float32)) for _ in range(steps)]
    return np.array([one[4]["pose"] for one in outcomes]), np.array([one[0]["twist"] for one in outcomes])


def test_a_base_turns_more_or_less_than_it_is_told():
    gains = [driven((0, 0, 0.5), 10, seed, turn_error=0.5)[1][-1, 2] / 0.75 for seed in range(20)]
    assert 0.5 <= min(gains) < 0.75
    assert 1.25 < max(gains) <= 1.5


def test_weak_brakes_take_longer():
    declared = driven((1, 0, 0), 1)[1][0, 0]
    shares = [driven((1, 0, 0), 1, seed, weak_brakes=0.6)[1][0, 0] / declared for seed in range(20)]
    assert 0.4 <= min(shares) < 0.55
    assert 0.85 < max(shares) <= 1


def test_a_skidding_base_slides_outwards_and_its_wheels_do_not_tell():
    poses, twists = driven((1, 0, 0.5), 30, skid=0.2)
    step = poses[-1] - poses[-2]
    assert np.arctan2(step[1], step[0]) - poses[-2:, 2].mean() == pytest.approx(
        -np.arctan(0.2 * 0.75), abs=0.01
    )
    assert twists[[0, -1], :2].tolist() == [[1, 0], [1, 0]]
