"""Fit a body's acceleration limits and lag to what it was told to do, and what it did."""

import dataclasses
from typing import NamedTuple

import numpy as np

from crossnav.errors import CrossnavError
from crossnav.kernels.jit import kernel
from crossnav.robot.body import as_bodies
from crossnav.robot.coverage import RAMP_RANGE
from crossnav.robot.descriptor import Descriptor
from crossnav.robot.fields import BOUNDS
from crossnav.robot.motion import Twist, advance, pose_at, tick_of

AXES = (("max_ax", "max_vx"), ("max_ay", "max_vy"), ("max_yaw_accel", "max_yaw_rate"))
COMMAND_LIFE = 0.5
"""Bases differ in what they do once commands cease, so twists more than this long after one are left out."""
LEAST_SAMPLES = 50
LEAST_EXCITATION = 0.2
"""An axis is fitted if its commands span this share of its speed limit."""
LEAST_EXPLAINED = 0.5
"""A fit must account for this share of the variance of each fitted axis."""
_LONGEST_TICK = 0.02


class Recording(NamedTuple):
    """(n, 3) commands and (m, 3) measured twists, both in the body's frame, with their times in seconds."""

    command_times: np.ndarray
    commands: np.ndarray
    twist_times: np.ndarray
    twists: np.ndarray


class Fit(NamedTuple):
    """A fitted body.

    Attributes:
        fitted: The fields that the recording decided. The others are as they were.
        error_before: (3,) the declared motion model's RMS error in vx, vy and yaw rate.
        error_after: The same for the fitted one.
    """

    robot: Descriptor
    fitted: tuple[str, ...]
    error_before: np.ndarray
    error_after: np.ndarray


class _Timeline(NamedTuple):
    """A recording in order of time. Each row's command holds until the next row.

    Attributes:
        scored: Whether a row has a measured twist that the model should predict.
        restarts: Whether the model starts afresh from a row's measured twist.
    """

    times: np.ndarray
    commands: np.ndarray
    twists: np.ndarray
    scored: np.ndarray
    restarts: np.ndarray


def _in_order(name: str, times: np.ndarray, twists: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    times, twists = np.asarray(times, float), np.asarray(twists, float)
    if times.ndim != 1 or twists.shape != (len(times), 3):
        raise CrossnavError(
            f"{name} have shape {twists.shape}; give (vx, vy, yaw rate) for each of their times."
        )
    rows = np.argsort(times, kind="stable")
    rows = rows[np.isfinite(times[rows] + twists[rows].sum(1))]
    return times[rows], twists[rows]


def _timeline(recording: Recording) -> _Timeline:
    command_times, commands = _in_order("commands", recording.command_times, recording.commands)
    twist_times, twists = _in_order("twists", recording.twist_times, recording.twists)
    times = np.union1d(command_times, twist_times)
    latest = np.searchsorted(command_times, times, "right")
    live = times - np.r_[-np.inf, command_times][latest] <= COMMAND_LIFE
    measured = np.flatnonzero(live & np.isin(times, twist_times))
    # The model runs on from one measurement to the next only while commands keep coming.
    lapses = np.cumsum(~live | (np.diff(times, prepend=-np.inf) > COMMAND_LIFE))
    follows = np.diff(lapses[measured], prepend=-1) == 0
    scored, restarts = np.zeros((2, len(times)), bool)
    scored[measured[follows]], restarts[measured[~follows]] = True, True
    if scored.sum() < LEAST_SAMPLES:
        raise CrossnavError(
            f"only {scored.sum()} twists follow a command; record {LEAST_SAMPLES} or more, on one clock."
        )
    rows = np.maximum(np.searchsorted(twist_times, times, "right") - 1, 0)
    return _Timeline(times, commands[np.maximum(latest - 1, 0)], twists[rows], scored, restarts)


@kernel
def _predict(bodies: np.ndarray, timeline: _Timeline, predicted: np.ndarray) -> None:
    twist, origin = Twist(0.0, 0.0, 0.0), pose_at(0.0, 0.0, 0.0)
    for row in range(len(predicted)):
        if timeline.restarts[row]:
            twist = Twist(timeline.twists[row, 0], timeline.twists[row, 1], timeline.twists[row, 2])
        predicted[row, 0], predicted[row, 1], predicted[row, 2] = twist
        command = Twist(timeline.commands[row, 0], timeline.commands[row, 1], timeline.commands[row, 2])
        left = min(timeline.times[min(row + 1, len(predicted) - 1)] - timeline.times[row], COMMAND_LIFE)
        while left > 1e-7:
            twist = advance(origin, twist, command, tick_of(bodies[0], min(left, _LONGEST_TICK)))[1]
            left -= _LONGEST_TICK


def _errors(robot: Descriptor, timeline: _Timeline) -> np.ndarray:
    predicted = np.empty_like(timeline.twists)
    _predict(as_bodies(robot.to_vector()), timeline, predicted)
    return (predicted - timeline.twists)[timeline.scored]


def prediction_error(robot: Descriptor, recording: Recording) -> np.ndarray:
    """(3,) the RMS error of the twists that the motion model predicts from the commands alone."""
    return np.sqrt(np.mean(_errors(robot, _timeline(recording)) ** 2, axis=0))


def fit_dynamics(robot: Descriptor, recording: Recording) -> Fit:
    """The lag, and the acceleration limit of each axis that was driven, by least squares on the twists.

    Returns:
        The fitted descriptor, with the motion model's error before and after.

    Raises:
        CrossnavError: The recording is too short, its commands hardly change, or the twists do not follow
            them.
    """
    from scipy.optimize import least_squares

    timeline, body = _timeline(recording), robot.to_body()
    limits = np.array([body[speed] for _, speed in AXES], float)
    spans = np.ptp(timeline.commands[timeline.scored | timeline.restarts], axis=0)
    axes = np.flatnonzero((limits > 0) & (spans >= LEAST_EXCITATION * limits))
    if not len(axes):
        raise CrossnavError("the commands hardly change; record starts, stops and turns at full speed.")
    names = (*(AXES[axis][0] for axis in axes), "lag")

    # The unknowns are the seconds from rest to each limit, and the lag: all of one scale.
    def candidate(seconds: np.ndarray, digits: int = 9) -> Descriptor:
        values = np.round([*(limits[axes] / seconds[:-1]), seconds[-1]], digits).tolist()
        return dataclasses.replace(robot, **dict(zip(names, values, strict=True)))

    def residuals(seconds: np.ndarray) -> np.ndarray:
        return (_errors(candidate(seconds), timeline)[:, axes] / limits[axes]).ravel()

    # A limit too high ever to bind leaves no trace, so it stays within what policies are trained for.
    low = [1.01 * RAMP_RANGE[0]] * len(axes) + [0.0]
    high = [*np.minimum(limits[axes] / 0.011, 20), BOUNDS["lag"][1]]
    starts = [
        np.clip([ramp] * len(axes) + [lag], low, high) for ramp, lag in ((0.3, 0.05), (1.5, 0.05), (0.5, 0.3))
    ]
    # Bodies are float32, so the default step would be lost in rounding.
    fits = [
        least_squares(residuals, start, bounds=(low, high), diff_step=1e-3, loss="soft_l1", f_scale=0.2)
        for start in starts
    ]
    fitted = candidate(min(fits, key=lambda fit: fit.cost).x, digits=3)
    before, after = prediction_error(robot, recording), prediction_error(fitted, recording)
    for axis in axes:
        if after[axis] ** 2 > (1 - LEAST_EXPLAINED) * timeline.twists[timeline.scored, axis].var():
            raise CrossnavError(
                f"the measured {AXES[axis][1].removeprefix('max_')} does not follow its commands; check that "
                "twists are filled in, in the body's frame, and that the robot can move that way."
            )
    return Fit(fitted, names, before, after)
