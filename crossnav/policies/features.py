"""The one encoding of an observation: what the student's network reads, in training and on the robot."""

import math
from typing import NamedTuple

import numpy as np

from crossnav.envs.spaces import Observation
from crossnav.kernels.jit import inline, kernel
from crossnav.kernels.lanes import LANES
from crossnav.perception.points import COS, SECTORS, SIN
from crossnav.policies.options import OPTION_CHANNELS, OPTION_WORK, describe_options
from crossnav.robot.body import Body
from crossnav.robot.envelope import point_clearance
from crossnav.robot.primitives import COUNT, is_distinct, normalized_primitive
from crossnav.teachers.expert import Rows, as_rows
from crossnav.teachers.rollout import (
    SCAN,
    Problem,
    set_up_problem,
)
from crossnav.teachers.weights import WEIGHTS

FEATURES_VERSION = 1
"""Stored policies name the version that they read. It covers the teacher's cost, which options use."""

SCAN_CHANNELS, STATE_SIZE, BODY_SIZE = 2, 13, 14
PLAIN_STATE = 6
WORKSPACE = np.dtype([("scan", SCAN), ("options", OPTION_WORK)], align=True)


class Features(NamedTuple):
    """The network's float32 inputs for n observations. `new_features` gives their shapes.

    Attributes:
        scan: Per bearing: the range, and what is derived from it.
        state: The goal and the twist (the first PLAIN_STATE values), then the guide and the clearance.
        previous: The previous primitive, one-hot.
        body: The normalized descriptor.
        options: The geometry of sixteen promising primitives, each led by its index.
        offered: 1 for the primitives that are distinct for this body, otherwise 0.
    """

    scan: np.ndarray
    state: np.ndarray
    previous: np.ndarray
    body: np.ndarray
    options: np.ndarray
    offered: np.ndarray


def new_features(count: int) -> Features:
    shapes = (
        (SECTORS, SCAN_CHANNELS),
        (STATE_SIZE,),
        (COUNT,),
        (BODY_SIZE,),
        (LANES, OPTION_CHANNELS),
        (COUNT,),
    )
    return Features(*(np.zeros((count, *shape), np.float32) for shape in shapes))


@inline
def _encode_body(body: Body, encoded: np.ndarray) -> None:
    encoded[0], encoded[1], encoded[2] = (
        math.log(body.front / 0.4),
        math.log(body.rear / 0.4),
        math.log(body.half_width / 0.22),
    )
    encoded[3], encoded[4], encoded[5] = (
        math.log(body.max_vx),
        2 * body.max_vy,
        math.log(body.max_yaw_rate / 1.5),
    )
    encoded[6] = min(body.max_reverse / body.max_vx, 1) - 1
    encoded[7] = min(body.max_vx / body.max_ax, 3) - 0.4
    encoded[8] = min(body.max_vy / body.max_ay, 3) - 0.4 if body.max_vy > 0 else 0
    encoded[9] = min(body.max_yaw_rate / body.max_yaw_accel, 3) - 0.4
    encoded[10], encoded[11] = 5 * body.lag, 10 * (body.margin - 0.04)
    encoded[12], encoded[13] = body.corner_radius / body.half_width, 3 / body.max_range


@inline
def _encode_scan(problem: Problem, ranges: np.ndarray, encoded: np.ndarray) -> None:
    for sector in range(SECTORS):
        gap = point_clearance(problem.envelope, ranges[sector] * COS[sector], ranges[sector] * SIN[sector])
        encoded[sector, 0], encoded[sector, 1] = 1 / (0.5 + ranges[sector]), 0.3 / (0.3 + max(gap, 0))


@inline
def _encode_state(
    body: Body, problem: Problem, goal: np.ndarray, twist: np.ndarray, state: np.ndarray
) -> None:
    guide = problem.guide
    state[0], state[1], state[2] = min(goal[0], 3) / 2, math.cos(goal[1]), math.sin(goal[1])
    state[3], state[4], state[5] = (
        twist[0] / body.max_vx,
        twist[1] / max(body.max_vy, 0.1),
        twist[2] / body.max_yaw_rate,
    )
    state[6], state[7], state[8], state[9] = guide.in_x, guide.in_y, guide.out_y, min(guide.onward, 3)
    state[10], state[11], state[12] = (
        guide.bend,
        problem.unavoidable,
        0.1 / (0.1 + max(problem.clearance, 0)),
    )


@kernel
def encode_rows(weights: np.ndarray, rows: Rows, workspace: np.ndarray, features: Features) -> None:
    """`encode` for kernels, into arrays that the caller holds."""
    w, scan, options = weights[0], workspace[0].scan, workspace[0].options
    for row in range(len(rows.bodies)):
        body, goal, twist, previous = (
            rows.bodies[row],
            rows.goals[row],
            rows.twists[row],
            rows.previous[row] % COUNT,
        )
        problem = set_up_problem(w, body, rows.ranges[row], goal, twist, scan)
        _encode_body(body, features.body[row])
        _encode_scan(problem, scan.ranges, features.scan[row])
        _encode_state(body, problem, goal, twist, features.state[row])
        describe_options(w, body, problem, scan.points, twist, previous, options, features.options[row])
        for index in range(COUNT):
            features.previous[row, index] = index == previous
            features.offered[row, index] = is_distinct(body, normalized_primitive(index))


def encode(observation: Observation) -> Features:
    """The features of one observation or a batch; either way with a leading axis. It frees the GIL."""
    rows = as_rows(observation)
    features = new_features(len(rows.bodies))
    encode_rows(WEIGHTS, rows, np.empty(1, WORKSPACE), features)
    return features
