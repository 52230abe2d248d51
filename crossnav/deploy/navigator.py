"""What runs on the robot: a scan, a goal and a twist in, and a safe twist out."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from crossnav.deploy.commands import INDEX, SCORES, TWIST, decide
from crossnav.deploy.observations import perceive, take_cloud, take_scan
from crossnav.deploy.state import DRIVING, MAX_PATH_POINTS, STATUSES, NavigatorState
from crossnav.envs.episodes import GOAL_TOLERANCE
from crossnav.envs.spaces import checked_actions
from crossnav.errors import CrossnavError, require_number
from crossnav.kernels.jit import Precompiled
from crossnav.perception.observation import Observation, ObservationArrays
from crossnav.perception.points import SECTORS
from crossnav.perception.scans import Cloud, Scan, as_numbers
from crossnav.policies.loading import action_mode_of, load_policy
from crossnav.policies.shielded import Shielded
from crossnav.policies.student import Student
from crossnav.robot.descriptor import Descriptor, DescriptorSource
from crossnav.routing.explorer import Explorer
from crossnav.routing.routes import SPACING, respace
from crossnav.safety.shield import DEFAULT_DELAY, MAX_DELAY

_take_scan, _take_cloud, _perceive, _decide = map(Precompiled, (take_scan, take_cloud, perceive, decide))
_MOUNTING = ("sensor_x", "sensor_y", "sensor_height", "sensor_roll", "sensor_pitch", "sensor_yaw")
_REPLANNING_LEISURE = 0.75
"""Spreading a new route over this many seconds keeps the steps short at slow control rates too."""
_SCAN_TYPES = Scan, Cloud
_NO_POSE = (math.nan,) * 3


class Command(NamedTuple):
    """What to send to the base.

    Attributes:
        twist: (vx, vy, yaw_rate) in m/s and rad/s. It is zero unless the status is "driving".
        status: "driving", "braking", "arrived", "blocked", "stale" or "invalid".
        intervened: Whether the shield replaced the policy's choice.
    """

    twist: tuple[float, float, float]
    status: str
    intervened: bool = False


_STOPS = [Command((0.0, 0.0, 0.0), status) for status in STATUSES]


class Navigator:
    """Drives one robot to a goal by its scans. All loading and compiling is done here, none in `step`.

    Args:
        descriptor: A preset, a file, a dict or a Descriptor.
        policy: Anything that `load_policy` takes.
        shield: Send a command only if the body can still brake to rest after it.
        delay: The longest that a command may take to reach the base, in seconds.
        goal_tolerance: Within this many metres of the goal, the robot has arrived.
        scan_timeout: The robot stops after this many seconds without a new scan.
    """

    def __init__(
        self,
        descriptor: DescriptorSource,
        policy: Any = "student",
        *,
        shield: bool = True,
        delay: float = DEFAULT_DELAY,
        goal_tolerance: float = GOAL_TOLERANCE,
        scan_timeout: float = 0.25,
    ) -> None:
        self.descriptor = Descriptor.load(descriptor)
        self.policy: Any = load_policy(policy.policy if isinstance(policy, Shielded) else policy)
        if hasattr(self.policy, "check_body"):
            self.policy.check_body(descriptor)
        self._mode = action_mode_of(self.policy)
        self._mounting = tuple(float(getattr(self.descriptor, name)) for name in _MOUNTING)
        self._states, self._explorer = NavigatorState.array(), Explorer.new(_REPLANNING_LEISURE)
        state = self._state = self._states[0]
        state["body"], state["shielded"] = self.descriptor.to_body(), shield
        state["shield"]["delay"] = require_number("delay", delay, 0, MAX_DELAY)
        state["goal_tolerance"] = require_number("goal_tolerance", goal_tolerance, 0.01, 100)
        state["scan_timeout"] = require_number("scan_timeout", scan_timeout, 0.01, 10)
        self._observed = ObservationArrays.zeros()
        self._observed.bodies[0] = state["body"]
        self._is_student = isinstance(self.policy, Student)
        self._form = TWIST if self._mode == "twist" else SCORES if self._is_student else INDEX
        self._output = np.zeros(3, np.float32)
        self._warm_up()

    @property
    def observation(self) -> Observation:
        """The observation as of the last step that had a current scan, in the environment's form."""
        return self._observed.copy(0)

    def reset(self) -> None:
        """Forget the scans, the route and the path, as after the robot has been carried elsewhere."""
        state = self._state
        state["begun"] = state["has_scan"] = state["scan_fresh"] = False
        state["cloud"]["lowest"] = state["cloud"]["highest"] = state["previous"] = 0
        self._observed.ranges[:] = self._observed.goals[:] = self._observed.twists[:] = 0
        self._last_scan: Scan | Cloud | None = None
        self._last_stamp = math.nan
        self._policy_state, self._is_start, self._observed.previous[0] = None, True, 0
        self.follow(None)
        if hasattr(self.policy, "reset"):
            self.policy.reset()

    def follow(self, path: Any) -> None:
        """Go along a path, (n, 2) points in the body's frame at the next step, and then to the goal.

        With None or no points, the Navigator finds its own way again.
        """
        count = 0
        if path is not None and len(points := _checked_path(path)):
            points = points if len(points) > 1 else np.concatenate([0 * points, points])
            count = respace(points, len(points), self._state["path"])
        self._state["progress"]["count"], self._state["path_is_new"] = count, count > 0

    def step(
        self,
        scan: Scan | Cloud | None,
        goal: Sequence[float],
        twist: Sequence[float],
        now: float,
        pose: Sequence[float] | None = None,
    ) -> Command:
        """One control cycle.

        Args:
            scan: The latest scan. Between scans, pass the last one again, or None.
            goal: (x, y) in the body's frame, at any distance.
            twist: The measured (vx, vy, yaw_rate).
            now: The time in seconds, on the clock of the scans' stamps.
            pose: (x, y, yaw) by odometry. Without it, the twist is integrated.
        """
        try:
            (x, y), (vx, vy, yaw_rate), now = goal, twist, float(now)
            goal, twist = (float(x), float(y)), (float(vx), float(vy), float(yaw_rate))
        except (TypeError, ValueError, OverflowError):
            goal = as_numbers("goal", goal, 2, "(x, y)")
            twist = as_numbers("twist", twist, 3, "(vx, vy, yaw_rate)")
            (now,) = as_numbers("now", [now], 1, "the time in seconds")
        odometry = _NO_POSE if pose is None else as_numbers("pose", pose, 3, "(x, y, yaw)")
        if scan is not None:
            self._take(scan, now)
        status = _perceive(
            self._states, self._observed, self._explorer, goal, twist, odometry, pose is not None, now
        )
        if status != DRIVING:
            return _STOPS[status]
        output = self.policy.decide(self._observed) if self._is_student else self._ask_policy()
        command, status, intervened = _decide(self._states, self._explorer, output, self._form)
        return Command(command, STATUSES[status], intervened)

    def _take(self, scan: Scan | Cloud, now: float) -> None:
        if not isinstance(scan, _SCAN_TYPES):
            raise CrossnavError(f"scan is a {type(scan).__name__}; give a Scan, a Cloud or None.")
        if scan is self._last_scan and scan.stamp == self._last_stamp:
            return
        self._last_scan, self._last_stamp = scan, scan.stamp
        if isinstance(scan, Scan):
            fields = scan.angle_min, scan.angle_increment, scan.range_min, scan.range_max, scan.stamp
            _take_scan(self._states, scan.ranges, fields, scan.sensor_pose or self._mounting, now)
        else:
            tilt_and_stamp = scan.roll, scan.pitch, scan.stamp
            _take_cloud(self._states, scan.points, tilt_and_stamp, scan.sensor_pose or self._mounting, now)

    def _ask_policy(self) -> np.ndarray:
        action, self._policy_state = self.policy.predict(
            self.observation, self._policy_state, np.array([self._is_start]), True
        )
        self._is_start = False
        self._output[:] = checked_actions(action, self._mode, 1)[0]
        return self._output

    def _warm_up(self) -> None:
        """Run every kernel and the policy once, in an open room."""
        self.reset()
        self.follow([(1, 0)])
        reach, goal, rest = self.descriptor.max_range, (1000.0, 0.0), (0.0, 0.0, 0.0)
        _take_cloud(self._states, np.zeros((1, 3), np.float32), rest, self._mounting, 0.0)
        level = (0.0, 0.0, self.descriptor.height / 2, 0.0, 0.0, 0.0)
        ranges = np.full(SECTORS, reach)
        self.step(Scan(ranges, -math.pi, 2 * math.pi / SECTORS, stamp=0, sensor_pose=level), goal, rest, 0)
        self.reset()


def _checked_path(path: Any) -> np.ndarray:
    try:
        points = np.array(path, np.float32)
    except (TypeError, ValueError):
        points = np.array(math.nan)
    if points.size == 0:
        return points.reshape(0, 2)
    if points.ndim != 2 or points.shape[1] < 2 or not np.isfinite(points).all():
        raise CrossnavError("path is not rows of finite x and y; give (n, 2) points, or None.")
    points = np.ascontiguousarray(points[:, :2])
    longest = (MAX_PATH_POINTS - 2) * SPACING
    if np.hypot(*np.diff(points, axis=0).T).sum() > longest:
        raise CrossnavError(f"path is over {longest:.0f} m long; give it a part at a time.")
    return points
