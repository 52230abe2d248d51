"""The default form's fixed geometry, against brute force and shapely."""

import numpy as np
import pytest
import shapely
import torch

from crossnav import PRIMITIVES
from crossnav.policies.forms.algebra import STATE
from crossnav.policies.forms.poses import HELD, POSE, TIMES, Rollout
from crossnav.policies.forms.surroundings import POINT, UNIT_HEADINGS, Clearances, Lanes, Meetings, Points
from crossnav.robot.coverage import sample_training_body

BEARINGS = np.exp(1j * np.linspace(-np.pi, np.pi, 128, endpoint=False))


def tensor(array, *shape):
    return torch.tensor(np.array(array), dtype=torch.float32).reshape(shape)


def value(form, rows):
    return form @ rows[0, 0].numpy()


def points_of(state, ranges, velocities=0 * BEARINGS):
    return Points()(state, tensor(ranges, 1, 128), tensor(np.c_[velocities.real, velocities.imag], 1, 128, 2))


@pytest.fixture(params=range(6))
def case(request):
    rng = np.random.default_rng(request.param)
    robot = sample_training_body(rng)
    body = robot.to_body()
    twist = rng.uniform(-1, 1, 3) * [body["max_reverse"], body["max_vy"], body["max_yaw_rate"]] / 2
    return rng, body, tensor([*robot.to_vector(), *twist, 0.8, -0.5, 1], 1, 1, len(STATE.one), 1), twist


def test_poses_follow_the_limits_and_the_lag(case):
    _, body, state, start = case
    ahead = np.where(PRIMITIVES[:, 0] > 0, body["max_vx"], body["max_reverse"])
    commands = PRIMITIVES * [1, body["max_vy"], body["max_yaw_rate"]] * np.c_[ahead, np.ones((len(ahead), 2))]
    most = np.array([body["max_ax"], body["max_ay"], body["max_yaw_accel"]]) * 1e-3
    twists, places, yaws = np.tile(start, (len(commands), 1)), 0, 0
    for _ in range(round(TIMES[HELD] * 1000)):
        twists += np.clip((commands - twists) * min(1e-3 / max(body["lag"], 1e-9), 1), -most, most)
        yaws = yaws + twists[:, 2] * 1e-3
        places = places + twists[:, :2] @ (1, 1j) * np.exp(1j * yaws) * 1e-3
    poses = Rollout()(state)
    assert abs(value(POSE.places[HELD], poses) - places).max() < 0.03 * max(body["max_vx"], 1)
    assert abs(value(POSE.headings[HELD], poses) - np.exp(1j * yaws)).max() < 0.08


@pytest.mark.parametrize("first", [40, 41])
@pytest.mark.parametrize("width", [1, 4, 7])
def test_half_of_the_points_keep_both_ends_of_a_thing_and_no_missing_return(case, first, width):
    _, body, state, _ = case
    ranges = np.full(128, body["max_range"])
    ranges[first : first + width] = 1.0
    places = value(POINT.x + 1j * POINT.y, points_of(state, ranges))
    assert all(abs(places - BEARINGS[end]).min() < 1e-3 for end in (first, first + width - 1))
    assert ((abs(places) < 1.01) | (abs(places) > 45)).all()


def test_clearances_are_those_of_the_envelope_from_where_points_will_be(case):
    rng, body, state, _ = case
    poses, points = (
        Rollout()(state),
        points_of(state, rng.uniform(1.5, 2.9, 128), rng.normal(0, 0.2, 128) * BEARINGS),
    )
    gaps = Clearances()(state, poses, points)[0][0].sqrt().numpy()
    inset = body["corner_radius"] - 1e-6
    side = body["half_width"] - inset
    core = shapely.box(inset - body["rear"], -side, body["front"] - inset, side)
    for time, primitive in np.ndindex(gaps.shape):
        then = value(POINT.x + 1j * POINT.y + TIMES[time] * (POINT.vx + 1j * POINT.vy), points)
        local = (then - value(POSE.places[time], poses)[primitive]) / value(POSE.headings[time], poses)[
            primitive
        ]
        expected = core.distance(shapely.multipoints(np.c_[local.real, local.imag]))
        assert gaps[time, primitive] == pytest.approx(expected, abs=1e-3)


def test_a_lane_ends_at_the_first_point_in_it(case):
    rng, body, state, _ = case
    points = points_of(state, rng.uniform(1.5, 2.9, 128))
    (tight, _, arriving), places = Lanes()(points)[0].numpy(), value(POINT.x + 1j * POINT.y, points)
    for free, ways, softness in ((tight, places, 0.08), (arriving, 0.8 - 0.5j - places, 0.4)):
        local = ways / UNIT_HEADINGS[:, None]
        for slack, side in ((0, 1), (softness, -1)):
            inside = (local.real > -slack) & (abs(local.imag) < body["half_width"] + body["margin"] + slack)
            first = np.where(inside, local.real, np.inf).min(1)
            assert (side * (first - free) > -1e-3)[np.isfinite(first)].all()


def test_meetings_are_the_closest_approach_of_the_moving_points(case):
    rng, _, state, _ = case
    velocities = (rng.uniform(-1, 1, (128, 2)) @ (1, 1j)) * (np.arange(128) // 8 == 9)
    poses, points = Rollout()(state), points_of(state, rng.uniform(1, 2.9, 128), velocities)
    moving, times = value(POINT.moving, points) > 0.5, np.linspace(0.6, 3.4, 3000)[:, None, None]
    movers = value(POINT.x + 1j * POINT.y, points) + times * value(POINT.vx + 1j * POINT.vy, points)
    runs = value(POSE.places[HELD], poses)[:, None] + (times - 0.6) * value(POSE.velocity, poses)[:, None]
    found = Meetings()(state, poses, points)[0, 0, : len(PRIMITIVES)]
    assert found.numpy() == pytest.approx(abs(movers[..., moving] - runs).min((0, 2)) ** 2, abs=0.015)
