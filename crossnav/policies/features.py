"""What a network reads, and the encoders that make it from an observation. A policy's card names its own."""

import json
import math
import pkgutil
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from crossnav.kernels.jit import Precompiled, inline, kernel
from crossnav.kernels.lanes import LANES
from crossnav.kernels.records import Record
from crossnav.perception.movers import Movers, resample_velocities
from crossnav.perception.observation import Observation, ObservationArrays
from crossnav.perception.points import SECTORS, PreparedScan, bridge_gaps, resample
from crossnav.robot.body import FIELDS, Body
from crossnav.robot.primitives import COUNT, is_distinct, normalized_primitive

FEATURES_VERSION = 1
"""Stored policies name the version of `Features` that they read."""
ENCODERS = {
    "observation": "crossnav.policies.features:ObservationEncoder",
    "paper": "crossnav.policies.features:Encoder",
    "geometry": "crossnav.policies.geometry.encoder:GeometryEncoder",
}
SCAN_CHANNELS, STATE_SIZE, PLAIN_STATE, BODY_SIZE, OPTION_CHANNELS = 2, 13, 6, 14, 63


class Features(NamedTuple):
    """The network's float32 inputs for n observations. `new_features` gives their shapes.

    Attributes:
        scan: Per bearing: the range, and what is derived from it.
        state: The goal and the twist (the first PLAIN_STATE values), then the guide and the clearance.
        previous: The previous primitive, one-hot.
        body: The normalized descriptor.
        options: The geometry of sixteen promising primitives, each led by its index.
        offered: The action mask, under its name in stored files: 1 for the body's distinct primitives.
    """

    scan: np.ndarray
    state: np.ndarray
    previous: np.ndarray
    body: np.ndarray
    options: np.ndarray
    offered: np.ndarray


class Inputs(NamedTuple):
    """n observations with SECTORS beams and with velocities, in the order of their keys."""

    ranges: np.ndarray
    goal: np.ndarray
    twist: np.ndarray
    previous: np.ndarray
    velocities: np.ndarray
    descriptor: np.ndarray


def new_features(count: int) -> Features:
    shapes = (SECTORS, SCAN_CHANNELS), [STATE_SIZE], [COUNT], [BODY_SIZE], (LANES, OPTION_CHANNELS), [COUNT]
    return Features(*(np.zeros((count, *shape), np.float32) for shape in shapes))


@inline
def _encode_body(body: Body, encoded: np.ndarray) -> None:
    encoded[0], encoded[1] = math.log(body.front / 0.4), math.log(body.rear / 0.4)
    encoded[2], encoded[3] = math.log(body.half_width / 0.22), math.log(body.max_vx)
    encoded[4], encoded[5] = 2 * body.max_vy, math.log(body.max_yaw_rate / 1.5)
    encoded[6] = min(body.max_reverse / body.max_vx, 1) - 1
    encoded[7] = min(body.max_vx / body.max_ax, 3) - 0.4
    encoded[8] = min(body.max_vy / body.max_ay, 3) - 0.4 if body.max_vy > 0 else 0
    encoded[9] = min(body.max_yaw_rate / body.max_yaw_accel, 3) - 0.4
    encoded[10], encoded[11] = 5 * body.lag, 10 * (body.margin - 0.04)
    encoded[12], encoded[13] = body.corner_radius / body.half_width, 3 / body.max_range


@inline
def encode_plainly(rows: ObservationArrays, row: int, ranges: np.ndarray, features: Features) -> None:
    """Write all that the paper's network reads of one observation."""
    body, goal, twist, state = rows.bodies[row], rows.goals[row], rows.twists[row], features.state[row]
    _encode_body(body, features.body[row])
    for sector in range(SECTORS):
        features.scan[row, sector, 0] = 1 / (0.5 + ranges[sector])
    state[0], state[1], state[2] = min(goal[0], 3) / 2, math.cos(goal[1]), math.sin(goal[1])
    state[3], state[4] = twist[0] / body.max_vx, twist[1] / max(body.max_vy, 0.1)
    state[5] = twist[2] / body.max_yaw_rate
    for index in range(COUNT):
        features.previous[row, index] = index == rows.previous[row]
        features.offered[row, index] = is_distinct(body, normalized_primitive(index))


@Precompiled
@kernel
def _encode(rows: ObservationArrays, workspace: np.ndarray, features: Features, fills_gaps: bool) -> None:
    ranges = workspace[0].ranges
    for row in range(len(rows.bodies)):
        resample(rows.ranges[row], ranges)
        if fills_gaps:
            bridge_gaps(ranges, rows.bodies[row].max_range)
        encode_plainly(rows, row, ranges, features)


@Precompiled
@kernel
def _at_sectors(rows: ObservationArrays, workspace: np.ndarray, inputs: Inputs) -> None:
    movers, descriptors = workspace[0], rows.bodies.view(np.float32)
    for row in range(len(rows.bodies)):
        resample(rows.ranges[row], movers.standing)
        moves = len(rows.velocities[row]) > 0 and resample_velocities(
            rows.ranges[row], rows.velocities[row], movers
        )
        for sector in range(SECTORS):
            inputs.ranges[row, sector] = min(movers.standing[sector], rows.bodies[row].max_range)
            inputs.velocities[row, sector, 0] = movers.sector_vx[sector] if moves else 0
            inputs.velocities[row, sector, 1] = movers.sector_vy[sector] if moves else 0
        for index in range(len(FIELDS)):
            inputs.descriptor[row, index] = descriptors[row * len(FIELDS) + index]
        for index in range(3):
            inputs.twist[row, index] = rows.twists[row, index]
        inputs.goal[row, 0], inputs.goal[row, 1] = rows.goals[row, 0], rows.goals[row, 1]
        inputs.previous[row] = rows.previous[row]


class Encoder:
    """The paper's encoder, and the base of the others. `settings` is all that a card keeps of one."""

    name = "paper"
    workspace: type[Record] = PreparedScan

    def __init__(self, settings: Mapping[str, Any] | None = None) -> None:
        self.settings = dict(settings or {})

    def new(self, count: int) -> Any:
        return new_features(count)

    def __call__(self, observation: Observation) -> Any:
        """The features of one observation or a batch; either way with a leading axis. It frees the GIL."""
        rows = ObservationArrays.of(observation)
        features = self.new(len(rows.bodies))
        self.write(rows, np.empty(1, self.workspace.dtype), features)
        return features

    def write(self, rows: ObservationArrays, workspace: np.ndarray, features: Any) -> None:
        """Encode checked observations into arrays that the caller holds."""
        _encode(rows, workspace, features, bool(self.settings.get("fills_gaps", True)))


class ObservationEncoder(Encoder):
    """For a network that reads the observation itself. It only brings other beam counts to SECTORS."""

    name, workspace = "observation", Movers

    def new(self, count: int) -> Inputs:
        return Inputs(**ObservationArrays.zeros(count, motion=True).views())

    def write(self, rows: ObservationArrays, workspace: np.ndarray, features: Inputs) -> None:
        _at_sectors(rows, workspace, features)


def load_encoder(name: str = "observation", settings: Mapping[str, Any] | None = None) -> Encoder:
    """One of ENCODERS. Without settings, it is as a new network gets it."""
    return pkgutil.resolve_name(ENCODERS[name])(settings)


def encode(observation: Observation, policy: Any = None) -> Any:
    """The inputs of a loaded student's ONNX file. Default: those of every first-release `geometry` file."""
    return (policy.card.encoder if policy else first_encoder("geometry"))(observation)


@cache
def first_encoder(name: str) -> Encoder:
    """The encoder of a card that names none, with the teacher's weights as they were in those days."""
    weights = json.loads(Path(__file__).with_name("weights_v1.json").read_text())
    return load_encoder(name, weights if name == "geometry" else None)
