import gymnasium as gym
import numpy as np
import pytest
import shapely
from scipy.spatial import KDTree

from crossnav import ENV_ID, CrossnavError
from crossnav.worlds.scenes import SUITES, load_scene
from tests import oracles

LARGEST = oracles.body(front=1.2, rear=1.2, half_width=0.5, height=1.0)


@pytest.mark.parametrize("robot", ["go2", "b2", "random", oracles.body(front=0.1, rear=1.2)])
def test_routes_can_be_driven_and_starts_have_turning_room(robot):
    env = gym.make(ENV_ID, descriptor=robot)
    for seed in range(10):
        env.reset(seed=seed) if seed % 2 == 0 else env.reset()
        episode = env.unwrapped.episode
        shapes, route = oracles.obstacles(episode.world, episode.descriptor.height), episode.route
        assert 5 <= shapely.LineString(route).length <= 30
        assert shapes.distance(shapely.Point(episode.start[:2])) > episode.descriptor.turning_radius
        np.testing.assert_allclose(route[[0, -1]], [episode.start[:2], episode.goal], atol=1e-4)
        tangents = np.gradient(route, axis=0)
        poses = np.column_stack([route, np.arctan2(tangents[:, 1], tangents[:, 0])])
        assert not any(shapes.intersects(oracles.footprint(episode.descriptor, pose)) for pose in poses)


def test_open_ground_has_no_walls_and_often_nothing_at_all():
    env = gym.make(ENV_ID, scene="random-open")
    seen = [(env.reset(seed=seed)[0]["ranges"] < 8).mean() for seed in range(30)]
    assert min(seen) == 0 and 0.1 < max(seen) < 0.9


@pytest.mark.parametrize("suite", SUITES)
def test_every_scene_of_a_suite_has_a_route_for_the_largest_body(suite):
    large, small = (gym.make(ENV_ID, descriptor=robot, scene=suite) for robot in (LARGEST, "go2"))
    size = SUITES[suite][1]
    for seed in range(size):
        large.reset(seed=seed), small.reset(seed=seed + size)
        assert large.unwrapped.episode.world is small.unwrapped.episode.world
        assert large.unwrapped.episode.task.length >= 2.5


def test_the_suites_and_the_generator_share_no_world():
    worlds = [load_scene(suite).world(index) for suite in SUITES for index in range(SUITES[suite].size)]
    for scene in ("random", "random-tight"):
        env = gym.make(ENV_ID, scene=scene)
        for seed in range(40):
            env.reset(seed=seed)
            worlds.append(env.unwrapped.episode.world)
    assert len({world.boxes.tobytes() + world.posts.tobytes() for world in worlds}) == len(worlds)


@pytest.mark.parametrize(
    "name", ["limo_room/limo", "willow_office/willow-2010-02-18-0.10", "nav2_depot/depot"]
)
def test_forty_starts_in_a_real_map_are_clear_and_joined_to_their_goals(data, name):
    env = gym.make(ENV_ID, scene=data / "maps" / f"{name}.yaml")
    blocked, resolution, origin = env.unwrapped.simulator.scene.world(0).floorplan
    tree = KDTree((np.argwhere(blocked)[:, ::-1] + 0.5) * resolution + origin[:2])
    for seed in range(40):
        env.reset(seed=seed)
        episode = env.unwrapped.episode
        distances = tree.query(episode.route)[0]
        assert distances.min() > episode.descriptor.half_width
        assert distances[0] > episode.descriptor.turning_radius


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"start": (2, 4, 0), "goal": (10, 4)}, "goal cannot be reached"),
        ({"start": (2, 4, 0), "goal": (6, 4)}, "goal cannot be reached"),
        ({"goal": (6, 4)}, "goal cannot be reached"),
        ({"start": (6, 4, 0)}, "start puts the body on an obstacle"),
        ({"start": (50, 4, 0)}, "start .* is outside the scene"),
        ({"start": (2, 4)}, r"give \(x, y, yaw\)"),
        ({"goal": (2, np.nan)}, "goal is nan"),
        ({"gaol": (2, 2)}, "reset option 'gaol'"),
    ],
)
def test_impossible_tasks_are_refused(options, message):
    with pytest.raises(CrossnavError, match=message):
        gym.make(ENV_ID, scene=oracles.room([(6, 4, 3, 8)])).reset(seed=0, options=options)


def test_a_scene_over_the_size_limit_is_refused():
    with pytest.raises(CrossnavError, match="spans 900 x 900 m"):
        gym.make(ENV_ID, scene=oracles.room(size=(900, 900))).reset()


def test_a_route_of_any_length_is_followed_from_a_given_start():
    env = gym.make(ENV_ID, scene=oracles.room(size=(120, 3)))
    observation, _ = env.reset(options={"start": (1, 1.5, 0), "goal": (119, 1.5)})
    assert env.unwrapped.episode.task.length == pytest.approx(118, abs=0.1)
    assert observation["goal"] == pytest.approx((2, 0), abs=0.05)
