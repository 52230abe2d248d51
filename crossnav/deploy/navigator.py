"""What runs on the robot: a scan, a goal and a twist in, and a safe twist out."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from crossnav.deploy.commands import INDEX, SCORES, TWIST, decide
from crossnav.deploy.lidars import UNPLACED, Lidars
from crossnav.deploy.observations import perceive
from crossnav.deploy.path_input import write_path
from crossnav.deploy.state import ARRIVED, BRAKING, DRIVING, OUTCOMES, NavigatorState
from crossnav.envs.episodes import GOAL_TOLERANCE
from crossnav.envs.spaces import checked_actions
from crossnav.envs.truth import is_privileged
from crossnav.errors import CrossnavError, require_number
from crossnav.kernels.jit import Precompiled
from crossnav.perception.observation import MOTION_KEY, Observation, ObservationArrays
from crossnav.perception.points import SECTORS
from crossnav.perception.scans import Cloud, Scan, as_numbers
from crossnav.policies.loading import action_mode_of, load_policy, policy_name
from crossnav.policies.shielded import Shielded
from crossnav.policies.student import Student
from crossnav.robot.body import FIELDS
from crossnav.robot.descriptor import Descriptor, DescriptorSource
from crossnav.robot.primitives import COUNT
from crossnav.routing.explorer import Explorer
from crossnav.safety.shield import DEFAULT_DELAY, MAX_DELAY

_perceive, _decide = map(Precompiled, (perceive, decide))
_REPLANNING_LEISURE = 0.75
"""Spreading a new route over this many seconds keeps the steps short at slow control rates too."""
_SETTINGS = ("descriptor", "policy", "shield", "delay", "goal_tolerance", "heading_tolerance", "scan_timeout")
_NO_POSE = (math.nan,) * 3
_SLOWEST_BODY = 0.2
_log = logging.getLogger(__name__)


class _Decision(NamedTuple):
    twist: tuple[float, float, float]
    status: str
    intervened: bool = False


class Command(_Decision):
    """What to send to the base.

    Attributes:
        twist: (vx, vy, yaw_rate) in m/s and rad/s. It is zero unless the status is "driving".
        status: "driving", "braking", "arrived", "blocked", "stale" or "invalid".
        intervened: Whether the shield slowed or replaced the policy's choice.
        reason: For "blocked", "stale" and "invalid", the cause and its remedy.
    """

    reason = ""


def _stop(status: str, reason: str) -> Command:
    command = Command((0.0, 0.0, 0.0), status)
    command.reason = reason
    return command


_STOPS = [_stop(*outcome) for outcome in OUTCOMES]
_UNPLACED = _stop("invalid", UNPLACED)


@dataclass
class _Latest:
    """The policy's own state."""

    policy_state: Any = None
    is_start: bool = True


class SettingError(CrossnavError, AttributeError):
    """An assignment that would have no effect."""


class Navigator:
    """Drives one robot to a goal by its scans. All loading and compiling is done here, none in `step`.

    Args:
        descriptor: A preset, a file, a dict or a Descriptor.
        policy: Anything that `load_policy` takes. Default: the student, but the teacher while something
            moves in view, and for a body that the student was not trained for.
        shield: Send a command only if the body can still brake to rest after it.
        delay: The longest that a command may take to reach the base, in seconds.
        goal_tolerance: Within this many metres of the goal, the robot has arrived.
        heading_tolerance: The same in radians, for a goal that has a yaw.
        scan_timeout: The robot stops after this many seconds without a new scan.

    Raises:
        CrossnavError: The descriptor or the policy cannot be loaded, a setting is out of range, or the named
            policy is privileged or does not cover this body.
    """

    def __init__(
        self,
        descriptor: DescriptorSource,
        policy: Any = None,
        *,
        shield: bool = True,
        delay: float = DEFAULT_DELAY,
        goal_tolerance: float = GOAL_TOLERANCE,
        heading_tolerance: float = 0.25,
        scan_timeout: float = 0.25,
    ) -> None:
        self._descriptor = Descriptor.load(descriptor)
        self._policy = _fitting_policy(policy.policy if isinstance(policy, Shielded) else policy, descriptor)
        self._mode = action_mode_of(self.policy)
        self._states, self._explorer = NavigatorState.array(), Explorer.new(_REPLANNING_LEISURE)
        state = self._state = self._states[0]
        state["body"], state["shielded"] = self.descriptor.to_body(), shield
        state["shield"]["delay"] = require_number("delay", delay, 0, MAX_DELAY)
        state["goal_tolerance"] = require_number("goal_tolerance", goal_tolerance, 0.01, 100)
        state["heading_tolerance"] = require_number("heading_tolerance", heading_tolerance, 0.005, 100)
        state["scan_timeout"] = require_number("scan_timeout", scan_timeout, 0.01, 10)
        if corners := self.descriptor.footprint:
            for footprint in (state["local"]["footprint"], state["shield"]["hazards"]["footprint"]):
                footprint["count"] = count = len(corners)
                footprint["x"][:count], footprint["y"][:count] = np.transpose(corners)
        self._observed = ObservationArrays.zeros(motion=True)
        self.speed_limit = None
        self._is_student = isinstance(self.policy, Student) and not self.policy.state_size
        self._stand_in = load_policy("teacher") if policy is None and self._is_student else None
        self._form = TWIST if self._mode == "twist" else SCORES if self._is_student else INDEX
        self._output, self._no_output = np.zeros(3, np.float32), np.zeros(COUNT, np.float32)
        self._warm_up()

    def __setattr__(self, name: str, value: Any) -> None:
        if not name.startswith("_") and (name in _SETTINGS or name in FIELDS):
            raise SettingError(f"{name} cannot be changed on a Navigator; make a new one with that setting.")
        super().__setattr__(name, value)

    @property
    def descriptor(self) -> Descriptor:
        return self._descriptor

    @property
    def policy(self) -> Any:
        return self._policy

    @property
    def speed_limit(self) -> float | None:
        """The most speed over the ground, in m/s, or None. It may be set at any time."""
        return self._speed_limit

    @speed_limit.setter
    def speed_limit(self, limit: float | None) -> None:
        self._speed_limit = None if limit is None else require_number("speed_limit", limit, 0, math.inf)
        state = self._state
        state["speed_limit"] = top = math.inf if self._speed_limit is None else self._speed_limit
        state["limited"] = state["body"]
        # Policies plan for the lower speeds, as far as the student has been trained for them.
        for speed in ("max_vx", "max_reverse", "max_vy"):
            state["limited"][speed] = min(state["body"][speed], max(top, _SLOWEST_BODY))
        self._observed.bodies[0] = state["limited"]

    @property
    def remaining(self) -> float:
        """Metres to the goal as of the last step, along the path if there is one."""
        return float(self._state["goal_distance"])

    @property
    def observation(self) -> Observation:
        """The observation as of the last step that had a current scan, in the environment's form."""
        return self._observed.copy(0)

    @property
    def dead_lidars(self) -> list[int]:
        """The index of each lidar whose last scan had no valid reading."""
        return self._lidars.dead()

    def reset(self) -> None:
        """Forget the scans, the route and the path, as after the robot has been carried elsewhere."""
        state = self._state
        state["begun"] = state["previous"] = state["goal_distance"] = 0
        self._lidars = Lidars(self._states, self._descriptor)
        self._observed.ranges[:] = self._observed.goals[:] = self._observed.twists[:] = 0
        self._observed.velocities[:] = 0
        self._last, self._observed.previous[0] = _Latest(), 0
        self.follow(None)
        if hasattr(self.policy, "reset"):
            self.policy.reset()

    def follow(self, path: Any) -> None:
        """Go along a path, (n, 2) points in the body's frame at the next step, and then to the goal.

        A path that is sent again keeps its progress. With None or no points, the Navigator finds its own way.

        Raises:
            CrossnavError: The points are not rows of finite numbers, or the path is too long.
        """
        write_path(self._state["path"], path)

    def step(
        self,
        scan: Scan | Cloud | Sequence[Scan | Cloud | None] | None,
        goal: Sequence[float],
        twist: Sequence[float],
        now: float,
        pose: Sequence[float] | None = None,
    ) -> Command:
        """One control cycle.

        Args:
            scan: The latest scan. Between scans, pass the last one again, or None.
                For several lidars, a list with one such entry each, always in the same order.
            goal: (x, y) or (x, y, yaw) in the body's frame, at any distance.
            twist: The measured (vx, vy, yaw_rate).
            now: The time in seconds, on the clock of the scans' stamps.
            pose: (x, y, yaw) by odometry. Without it, the twist is integrated.

        Returns:
            The command. A late or dead lidar, or a value that is not finite, gives a stop with a `reason`.

        Raises:
            CrossnavError: An argument has the wrong type or shape.
        """
        try:
            (x, y, *yaw), (vx, vy, yaw_rate), now = goal, twist, float(now)
            (heading,), twist = yaw or (0.0,), (float(vx), float(vy), float(yaw_rate))
            aim: tuple[float, ...] = float(x), float(y), float(heading)
        except (TypeError, ValueError, OverflowError):
            yaw = [0.0] * (np.size(np.array(goal, object)) == 3)
            aim = (*as_numbers("goal", goal, 2 + len(yaw), "(x, y) or (x, y, yaw)"), 0.0)[:3]
            twist = as_numbers("twist", twist, 3, "(vx, vy, yaw_rate)")
            (now,) = as_numbers("now", [now], 1, "the time in seconds")
        odometry = _NO_POSE if pose is None else as_numbers("pose", pose, 3, "(x, y, yaw)")
        if scan is not None:
            self._lidars.take(scan, now)
        status = _perceive(
            self._states,
            self._observed,
            self._explorer,
            aim,
            bool(yaw),
            twist,
            odometry,
            pose is not None,
            now,
        )
        if not self._lidars.are_placed:
            return _UNPLACED
        if status != DRIVING:
            return _STOPS[status]
        form = self._form
        if self._state["hold"] == ARRIVED or (self._is_student and self._steers_alone()):
            output = self._no_output
        elif self._stand_in and self._observed.velocities.any():
            output, form = self._output, INDEX
            output[0] = self._stand_in.predict(self._observed.views())[0][0]
        else:
            output = self._policy.decide(self._observed) if self._is_student else self._ask_policy()
        command, status, intervened = _decide(self._states, output, form)
        return Command(command, OUTCOMES[status][0], intervened) if status <= BRAKING else _STOPS[status]

    def _steers_alone(self) -> bool:
        """While the Navigator steers, the policy's choice serves only to evade what moves."""
        return bool(self._state["steers"] and not self._state["shield"]["outlook"]["movers"]["count"])

    def _ask_policy(self) -> np.ndarray:
        last, starts = self._last, np.array([self._last.is_start])
        observation = self.observation
        # What wrappers make of one more key is known only to a policy that declares its observations.
        if getattr(self._policy, "wrappers", ()) and not hasattr(self._policy.source, "observation_space"):
            del observation[MOTION_KEY]
        action, last.policy_state = self._policy.predict(observation, last.policy_state, starts, True)
        last.is_start = False
        self._output[:] = checked_actions(action, self._mode, 1)[0]
        return self._output

    def _warm_up(self) -> None:
        """Run every kernel and the policy once, in an open room."""
        self.reset()
        self.follow([(1, 0)])
        goal, rest = (1000.0, 0.0), (0.0, 0.0, 0.0)
        self._lidars.warm_up()
        level = (0.0, 0.0, self.descriptor.height / 2, 0.0, 0.0, 0.0)
        ranges = np.full(SECTORS, math.inf)
        self.step(Scan(ranges, -math.pi, 2 * math.pi / SECTORS, stamp=0, sensor_pose=level), goal, rest, 0)
        if self._stand_in:
            self._stand_in.predict(self._observed.views())
            self._policy.decide(self._observed)
        self.reset()


def _fitting_policy(source: Any, descriptor: DescriptorSource) -> Any:
    policy = load_policy("student" if source is None else source)
    if is_privileged(policy):
        raise CrossnavError(
            f"policy '{policy_name(source)}' needs a simulator's true state, which no robot has; "
            "use the teacher, or a student distilled from it."
        )
    try:
        if hasattr(policy, "check_body"):
            policy.check_body(descriptor)
    except CrossnavError as error:
        if source is not None:
            raise
        _log.warning("Driving with the teacher, since the student does not cover this body: %s", error)
        return load_policy("teacher")
    return policy
