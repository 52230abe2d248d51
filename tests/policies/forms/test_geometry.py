"""The default form's fixed geometry, against brute force and shapely."""

import numpy as np
import pytest
import shapely
import torch

from crossnav import PRIMITIVES
from crossnav.policies.forms.poses import HELD, TIMES, Rollout
from crossnav.policies.forms.surroundings import HEADINGS, Clearances, Lanes, Meetings, frames_of
from crossnav.robot.coverage import sample_training_body

BEARINGS = np.exp(1j * np.linspace(-np.pi, np.pi, 128, endpoint=False))


def batch(*arrays):
    return [torch.tensor(np.array(array), dtype=torch.float32)[None] for array in arrays]


@pytest.fixture(params=range(6))
def case(request):
    rng = np.random.default_rng(request.param)
    robot = sample_training_body(rng)
    body = robot.to_body()
    twist = rng.uniform(-1, 1, 3) * [body["max_reverse"], body["max_vy"], body["max_yaw_rate"]] / 2
    return rng, body, robot.to_vector(), twist


def test_poses_follow_the_limits_and_the_lag(case):
    _, body, vector, start = case
    ahead = np.where(PRIMITIVES[:, 0] > 0, body["max_vx"], body["max_reverse"])
    commands = PRIMITIVES * [1, body["max_vy"], body["max_yaw_rate"]] * np.c_[ahead, np.ones((len(ahead), 2))]
    most = np.array([body["max_ax"], body["max_ay"], body["max_yaw_accel"]]) * 1e-3
    twists, places, yaws = np.tile(start, (len(commands), 1)), 0, 0
    for _ in range(round(TIMES[HELD] * 1000)):
        twists += np.clip((commands - twists) * min(1e-3 / max(body["lag"], 1e-9), 1), -most, most)
        yaws = yaws + twists[:, 2] * 1e-3
        places = places + twists[:, :2] @ (1, 1j) * np.exp(1j * yaws) * 1e-3
    poses = Rollout()(*batch(vector, start))
    assert abs((1, 1j) @ poses.places[0, HELD].numpy() - places).max() < 0.03 * max(body["max_vx"], 1)
    assert abs((1, 1j) @ poses.rotations[0, HELD, :, 0].numpy() - np.exp(1j * yaws)).max() < 0.08


def test_clearances_are_those_of_the_envelope(case):
    rng, body, vector, twist = case
    points = rng.uniform(1, 5, (len(TIMES), 128)) * BEARINGS
    descriptor, twist, scan = batch(vector, twist, np.stack([points.real, points.imag], 1))
    places, rotations, _ = Rollout()(descriptor, twist)
    gaps = Clearances()(descriptor, frames_of(places, rotations), scan)[0][0].sqrt().numpy()
    inset = body["corner_radius"] - 1e-6
    side = body["half_width"] - inset
    core = shapely.box(inset - body["rear"], -side, body["front"] - inset, side)
    for time, primitive in np.ndindex(gaps.shape):
        place, heading = (
            complex(*part[..., primitive]) for part in (places[0, time], rotations[0, time, :, 0])
        )
        local = (points[time] - place) / heading
        expected = core.distance(shapely.multipoints(np.c_[local.real, local.imag]))
        assert gaps[time, primitive] == pytest.approx(expected, abs=1e-3)


def test_a_tight_lane_ends_at_the_first_point_in_it(case):
    rng, body, vector, _ = case
    ranges = rng.uniform(1, 3, 128)
    free = Lanes()(*batch(vector, [ranges]))[0, 0].numpy()
    local = ranges * BEARINGS / np.exp(1j * np.linspace(-np.pi, np.pi, HEADINGS, endpoint=False))[:, None]
    for slack, side in ((0, 1), (0.08, -1)):
        inside = (local.real > 0) & (abs(local.imag) < body["half_width"] + body["margin"] + slack)
        assert (side * (np.where(inside, local.real, np.inf).min(1) - free) > -1e-3).all()


def test_meetings_are_the_closest_approach_of_the_moving_points():
    rng = np.random.default_rng(0)
    points, runs, ranges = rng.uniform(-3, 3, (4, 128)), rng.uniform(-1, 1, (4, 9)), np.full(128, 50.0)
    ranges[5:35], points[:, 35:], points[:, :5] = 1, [[50], [0], [0], [0]], [[50], [0], [0], [0]]
    apart = points[:, None, :, None] - runs[:, :, None, None]
    expected = np.hypot(*(apart[:2] + apart[2:] * np.linspace(0, 2.8, 3000))).min((1, 2))
    found = Meetings()(*batch([ranges], points, runs))[0, 0].relu().sqrt()
    assert found.numpy() == pytest.approx(expected, abs=0.05)
