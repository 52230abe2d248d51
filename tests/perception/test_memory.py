"""The memory of what a partial lidar no longer sees, against shapely's distances."""

import math
from dataclasses import replace

import numpy as np
import pytest
import shapely

from crossnav import Descriptor
from crossnav.perception.memory import LidarView, reset_memory, set_planar_view, update_memory
from crossnav.perception.outline import BLIND, new_outlines
from crossnav.perception.sectors import bearings, directions
from crossnav.robot.motion import Pose

ROBOT = replace(Descriptor.load("go2"), fov=math.pi)
BEHIND = np.abs(bearings(128)) > math.pi / 2


def true_ranges(obstacle, x, y, yaw):
    sides = x + 1j * y + 20 * np.exp(1j * (yaw + bearings(128)[:, None] + np.array([-1, 1]) * math.pi / 128))
    corners = np.c_[np.full(128, x + 1j * y), sides]
    within = shapely.intersection(shapely.polygons(np.stack([corners.real, corners.imag], -1)), obstacle)
    return np.fmin(shapely.distance(shapely.Point(x, y), within), ROBOT.max_range)


def remembered(obstacle, poses):
    """The ranges that the memory gives at each pose, and the true ones."""
    body, view, outline = ROBOT.to_body(), LidarView.array()[0], new_outlines(2, 128)
    set_planar_view(body, view)
    for step, (x, y, yaw) in enumerate(np.array(poses, float).tolist()):
        pose, ranges = Pose(x, y, yaw, math.cos(yaw), math.sin(yaw)), np.empty(128, np.float32)
        if step == 0:
            reset_memory(body, pose, directions(128), outline)
        truth = true_ranges(obstacle, x, y, yaw)
        seen = np.where(BEHIND, BLIND, truth).astype(np.float32)
        update_memory(body, view, pose, directions(128), seen, outline, ranges)
        yield ranges, truth


def test_only_the_turning_circle_is_free_at_first():
    ((ranges, truth),) = remembered(shapely.box(2, -1, 3, 1), [(0, 0, 0)])
    assert ranges[~BEHIND] == pytest.approx(truth[~BEHIND])
    assert ranges[BEHIND] == pytest.approx(ROBOT.turning_radius + ROBOT.margin + 0.03)


def test_a_full_turn_shows_the_whole_room():
    room = shapely.box(-3, -2, 2, 4).exterior
    *_, (ranges, truth) = remembered(room, [(0, 0, yaw) for yaw in np.arange(0, 6.3, 0.11)])
    assert ranges == pytest.approx(truth, rel=0.12)


@pytest.mark.parametrize("stride", [0.004, 0.013, 0.1])
@pytest.mark.parametrize("side", [1, -1])
def test_a_thin_post_is_kept_however_slowly_it_leaves_the_view(stride, side):
    post = shapely.Point(0.2, 0.9 * side).buffer(0.01)
    *_, (ranges, truth) = remembered(post, [(x, 0, 0) for x in np.arange(-0.4, 0.7, stride)])
    assert truth.min() - 0.1 < ranges[truth.argmin()] <= truth.min() + 0.01


@pytest.mark.parametrize("seed", range(4))
def test_wandering_about_wears_no_corner_away(seed):
    rng, corner = np.random.default_rng(seed), shapely.box(1.2, 0.3, 2, 1.1)
    turn = [(0, 0, yaw) for yaw in np.arange(0, math.pi + 0.4, 0.2)]
    waypoints = np.r_[[turn[-1]], rng.uniform((-2, -1, 3), (0.5, 1, 4), (8, 3))]
    wander = np.concatenate([np.linspace(*pair, 20) for pair in zip(waypoints, waypoints[1:], strict=False)])
    for ranges, truth in remembered(corner, [*turn, *wander]):
        # Within a sector, which the shield allows for.
        nearby = np.min([np.roll(ranges, shift) for shift in (-1, 0, 1)], axis=0)
        assert (nearby <= truth + 0.02).all()
