import math

import numpy as np
import pytest
import shapely
from scipy.sparse.csgraph import dijkstra

from crossnav import evaluate
from crossnav.envs.episodes import EpisodeSource
from crossnav.evaluation.shortest_path import shortest_length
from crossnav.worlds.scenes import load_scene
from crossnav.worlds.world import Floorplan, World
from tests import oracles


def brute_force(episode, radius):
    """Dijkstra over every pair of vertices of the grown obstacles, in shapely."""
    start, goal = np.array(episode.start[:2]), np.array(episode.goal)
    solid = oracles.obstacles(episode.world, episode.descriptor.height)
    grown = solid.buffer(radius, 8).simplify(0.002)
    inside, rim = grown.buffer(-1e-6), shapely.Point(goal).buffer(episode.tolerance, 16)
    corners, ends = np.unique(shapely.get_coordinates(grown), axis=0), shapely.get_coordinates(rim)
    detours = np.hypot(*(corners - start).T) + np.hypot(*(corners - goal).T)
    points = np.r_[[start], corners[detours < episode.task.length + 1], ends]
    first, second = np.triu_indices(len(points), 1)
    shapely.prepare(inside)
    is_free = ~shapely.intersects(inside, shapely.linestrings(np.stack([points[first], points[second]], 1)))
    lengths = np.zeros((len(points),) * 2)
    lengths[first, second] = is_free * np.hypot(*(points[first] - points[second]).T)
    return dijkstra(lengths, directed=False, indices=0)[-len(ends) :].min()


def episode_in(world, robot, seed=0, **options):
    return EpisodeSource(load_scene(world), robot).next(seed, options)


def random_room(rng):
    boxes = rng.uniform((1, 1, 0.1, 0.1, 0, -0.5), (11, 7, 5, 0.6, math.pi, 0.6), (9, 6))
    boxes[:, 5] = boxes[:, 5].clip(0)
    return oracles.room(boxes, rng.uniform((1, 1, 0.03), (11, 7, 0.6), (5, 3)))


def random_floorplan(rng):
    blocked = np.kron(rng.random((10, 14)) < 0.25, np.ones((4, 4), bool)) | (rng.random((40, 56)) < 0.004)
    origin, far = (30.0, -20.0, 0.4), 14.0
    bounds = origin[0] - far, origin[1] - far, origin[0] + far, origin[1] + far
    return World("plan", bounds, floorplan=Floorplan(blocked, 0.2, origin))


@pytest.mark.parametrize("make", [random_room, random_floorplan])
@pytest.mark.parametrize("seed", range(3))
def test_it_is_the_length_that_brute_force_finds(make, seed):
    rng = np.random.default_rng(seed)
    front, side = rng.uniform(0.1, 0.3, 2)
    episode = episode_in(make(rng), oracles.body(front=front, half_width=side), seed)
    least, most = (brute_force(episode, min(front, side) + change) for change in (-0.005, 0))
    assert least - 0.005 < shortest_length(episode) < most + 0.005


def test_round_a_post_it_is_two_tangents_and_an_arc():
    episode = episode_in(oracles.room(posts=[(6, 4, 1)]), oracles.body(), start=(3, 4, 0), goal=(9, 4))
    exact = 2 * math.sqrt(3**2 - 1.2**2) + 2 * 1.2 * math.asin(1.2 / 3) - 0.3
    assert exact - 0.005 < shortest_length(episode) <= exact


@pytest.mark.parametrize(("gap", "passes"), [(0.401, True), (0.388, False)])
def test_a_gap_counts_if_the_body_is_no_wider(gap, passes):
    walls = [(6, 2 - gap / 2, 0.1, 4), (6, 5 + gap / 2, 0.1, 2)]
    episode = episode_in(oracles.room(walls), oracles.body(), start=(3, 4, 0), goal=(9, 4))
    assert shortest_length(episode) == pytest.approx(5.7) if passes else shortest_length(episode) > 7


def test_no_drive_is_shorter():
    arrivals = [one for _, one in evaluate("teacher", "random", "hard", 20).find().episodes("success")]
    assert len(arrivals) > 15
    assert all(one.shortest_length < one.distance for one in arrivals)
