"""Sequences of calls to a Navigator in which any value may be extreme, non-finite or of the wrong type."""

import math
from functools import cache

import numpy as np

import crossnav
from tests.outside.bodies import PRESETS, pick, preset
from tests.outside.rammers import Holder

NUMBERS = (0, -0.0, 5e-324, 1e-30, 1e-7, 1e-3, 0.01, 0.5, 1, 2, math.pi, math.tau, 5, 50, 300, 1000, 1e6)
NUMBERS += (2.0**31, 1e12, 2.0**63, 1e30, 3e38, 1e39, 1e155, 1.7e308, math.inf, math.nan)
WRONG = (
    None,
    "",
    "12",
    "text",
    b"\0\1\2",
    [],
    [[]],
    [[1], [2, 3]],
    [None] * 3,
    {},
    {1: 2},
    object,
    1j,
    10**400,
)
WRONG += (True, [10**400] * 2, [10**400] * 3, np.array(1.0), np.zeros((2, 2)), np.array([1j] * 3), range(3))
LEAPS = (1e-9, 0.3, 0.99, 1.5, 60, 3600, 1.8e9, 1e18)
load_policy = cache(crossnav.load_policy)


def _read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


ARRAYS = {
    "reversed": lambda a: a[::-1],
    "strided": lambda a: np.repeat(a, 3, 0)[::3],
    "broadcast": lambda a: np.broadcast_to(a[:1], a.shape),
    "in Fortran order": np.asfortranarray,
    "read-only": _read_only,
    "misaligned": lambda a: np.frombuffer(bytearray(b"\0" + a.tobytes()), a.dtype, offset=1).reshape(a.shape),
    "masked": lambda a: np.ma.masked_greater(a, 2),
    "a list": lambda a: a.tolist(),
    "empty": lambda a: a[:0],
    "one row": lambda a: a[:1],
    "two columns": lambda a: a[..., :2].copy(),
    "doubled": lambda a: np.hstack([a, a]),
    "nested": lambda a: a[None],
    "flattened": np.ravel,
    **{f"{n} long": lambda a, n=n: np.resize(a, (n, *a.shape[1:])) for n in (65_536, 65_537, 400_000)},
    **{
        f"as {kind}": lambda a, kind=kind: a.astype(kind)
        for kind in ("f2", "f8", ">f4", "i4", "u1", "?", "O")
    },
}


class Sequence:
    """One Navigator's life, from a seed. Most values are sound, so that the bad ones meet a driving robot.

    Args:
        note: Called with a description of each bad value, before it is used.
    """

    def __init__(self, seed, note):
        rng = self.rng = np.random.default_rng(seed)
        self._note, self._rate = note, pick(rng, 0.003, 0.02, 0.08)
        self._now, self._period = pick(rng, 0.0, 1.8e9, -5.0), pick(rng, 0.01, 0.05, 0.1)
        self._pose, self._twist, self._has_pose = np.zeros(3), (0.0, 0.0, 0.0), rng.random() < 0.6
        self._cloud_share, self._scan, self._goal = pick(rng, 0, 0, 0.3, 1), None, rng.uniform(-6, 6, 2)

    def begin(self):
        rng = self.rng
        fields = dict(vars(preset(pick(rng, *PRESETS))))
        for name in rng.choice(list(fields), pick(rng, 0, 0, 1, 3, 8), replace=False).tolist():
            trial = fields | {
                name: self._spoil(name, 1.0) if rng.random() < 0.3 else pick(rng, *NUMBERS[:16])
            }
            try:
                crossnav.Descriptor(**trial)
            except crossnav.CrossnavError:
                continue
            fields = trial
            self._note(f"descriptor's {name} = {fields[name]!r}")
        holder = Holder(*rng.uniform(-1, 1, 3))
        policy = pick(rng, load_policy("student"), load_policy("teacher"), holder, holder)
        options = self._some(delay=0.1, goal_tolerance=0.3, scan_timeout=pick(rng, 0.25, 0.25, 10))
        self.navigator = crossnav.Navigator(fields, policy, shield=rng.random() < 0.9, **options)

    def step(self):
        """The command of one more control cycle."""
        rng = self.rng
        self._now += self._period
        self._pose += self._period * np.array(self._twist)
        if rng.random() < self._rate:
            leap = pick(rng, *LEAPS) * pick(rng, 1, 1, -1)
            self._note(f"the clock leaps by {leap:g} s")
            self._now += leap
        if rng.random() < 0.05:
            path = np.cumsum(rng.normal(0, pick(rng, 0, 0.05, 1, 30), (pick(rng, 1, 2, 200), 2)), 0)
            self.navigator.follow(self._spoil("path", path) if rng.random() < 0.4 else path)
        if rng.random() < 0.01:
            self.navigator.reset()
        if self._scan is None or rng.random() < 0.8:
            self._scan = self._message()
        goal, pose = tuple((self._goal - self._pose[:2]).tolist()), tuple(self._pose.tolist())
        inputs = self._some(scan=self._scan, goal=goal, twist=self._twist, now=self._now, pose=pose)
        if not self._has_pose and inputs["pose"] is pose:
            del inputs["pose"]
        command = self.navigator.step(**inputs)
        self._twist = command.twist
        return command

    def _message(self):
        rng = self.rng
        count = pick(rng, 90, 360, 720)
        angles = np.linspace(-math.pi, math.pi, count, endpoint=False)
        ranges = pick(rng, 3, 3, 3, 0.5, 50) + 0.4 * np.sin(3 * angles) + rng.normal(0, 0.01, count)
        fields = {"stamp": self._now - pick(rng, 0, 0.05), "sensor_pose": (0.1, 0.0, 0.2, 0.0, 0.0, 0.0)}
        if rng.random() < self._cloud_share:
            points = np.c_[ranges * np.cos(angles), ranges * np.sin(angles), rng.uniform(-0.2, 0.3, count)]
            kind, fields = crossnav.Cloud, fields | {"points": np.float32(points), "roll": 0.0, "pitch": 0.0}
        else:
            kind, fields = crossnav.Scan, fields | {"ranges": np.float32(ranges), "angle_min": -math.pi}
            fields |= {"angle_increment": math.tau / count, "range_min": 0.1, "range_max": 30.0}
            fields["time_increment"] = pick(rng, 0.0, 0.05 / count)
        message = kind(**self._some(**fields))
        for name, value in fields.items():
            if rng.random() < self._rate:
                setattr(message, name, self._spoil(f"assigned {name}", value))
        return message

    def _some(self, **values):
        return {
            name: self._spoil(name, value) if self.rng.random() < self._rate else value
            for name, value in values.items()
        }

    def _spoil(self, name, value):
        rng, how = self.rng, None
        number = pick(rng, *NUMBERS) * pick(rng, 1, 1, -1)
        if rng.random() < 0.15:
            value = pick(rng, *WRONG)
        elif isinstance(value, tuple):
            value = tuple(number if rng.random() < 0.5 else part for part in value)
        elif not isinstance(value, np.ndarray):
            value = number
        elif rng.random() < 0.5:
            how = pick(rng, *ARRAYS)
            value = ARRAYS[how](value)
        else:
            share = pick(rng, 0.01, 0.5, 1)
            how = f"{share:.0%} {number:g}"
            value = np.where(rng.random(value.shape) < share, float(number), value).astype(value.dtype)
        self._note(f"{name} = {how or repr(value):.70}")
        return value
