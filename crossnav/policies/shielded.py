"""The shield around a policy that drives the environment."""

import math
from typing import Any

import numpy as np

from crossnav.envs.spaces import checked_actions
from crossnav.envs.truth import is_privileged
from crossnav.errors import require_number
from crossnav.kernels.jit import inline, kernel
from crossnav.kernels.records import Record
from crossnav.perception.memory import LidarView, set_planar_view
from crossnav.perception.observation import Observation, ObservationArrays, like
from crossnav.perception.odometry import integrate, slip_between
from crossnav.policies.loading import action_mode_of
from crossnav.robot.body import Body
from crossnav.robot.motion import Twist, pose_at
from crossnav.robot.primitives import PRIMITIVES, STOP, normalized_primitive, scale
from crossnav.safety.boundary import forget_movers
from crossnav.safety.evasion import watch_movers
from crossnav.safety.shield import (
    DEFAULT_DELAY,
    MAX_DELAY,
    Shield,
    best_safe_primitive,
    clear_shield,
    doubt_blind_sectors,
    look,
    note_command,
    note_time,
    safe_share,
)

_ALLOWED = -1
"""The verdict on a command that may go out as it is."""


class _Memory(Record):
    shield, lidar, twist = Shield(), LidarView(), np.zeros(3)
    begun = moving = False


@inline
def _look(memory: _Memory, body: Body, ranges: np.ndarray, twist: Twist) -> None:
    shield, last = memory.shield, memory.twist
    slip = slip_between(last, twist, shield.period)
    motion = integrate(pose_at(0, 0, 0), last, twist, shield.period)
    look(shield, body, ranges, twist, motion, slip, True)
    doubt_blind_sectors(shield.boundary, body, memory.lidar)


@kernel
def _screen_rows(
    memories: np.ndarray,
    timing: tuple[float, float],
    rows: ObservationArrays,
    normalized: np.ndarray,
    scores: np.ndarray,
    verdicts: np.ndarray,
) -> None:
    for row in range(len(verdicts)):
        memory, body, shield = memories[row], rows.bodies[row], memories[row].shield
        twist = Twist(
            np.float64(rows.twists[row, 0]), np.float64(rows.twists[row, 1]), np.float64(rows.twists[row, 2])
        )
        was_reset = memory.moving and rows.previous[row] == STOP and twist == (0.0, 0.0, 0.0)
        if was_reset or not memory.begun:
            clear_shield(shield)
            set_planar_view(body, memory.lidar)
        memory.begun, shield.sight = True, body.max_range
        shield.period, shield.delay = timing
        _look(memory, body, rows.ranges[row], twist)
        watch_movers(
            shield.outlook, body, rows.ranges[row], rows.velocities[row], shield.delay + shield.period
        )
        forget_movers(shield.boundary, rows.velocities[row])
        command = scale(body, Twist(normalized[row, 0], normalized[row, 1], normalized[row, 2]))
        is_known = math.isfinite(twist.vx + twist.vy + twist.yaw_rate)
        verdicts[row] = _ALLOWED
        if not (is_known and safe_share(shield, body, twist, command, 1.0)):
            verdicts[row] = (
                best_safe_primitive(shield, body, twist, command, scores[row]) if is_known else STOP
            )
            command = scale(body, normalized_primitive(verdicts[row]))
        note_command(shield, command)
        note_time(shield, shield.period)
        memory.moving = (
            abs(command.vx) + abs(command.vy) + abs(command.yaw_rate) > 0 and rows.previous[row] != STOP
        )


class Shielded:
    """A policy whose actions go out only if the body can still brake to rest after them.

    Its `state` holds each episode's last few scans and the policy's own state, with a row per observation.
    Without one, it carries on from its last call. `episode_start` marks the rows that begin anew.

    Args:
        policy: Anything that `load_policy` returns.
        control_hz: The environment's; it must match.
        delay: The longest that a command may take to reach the base, in seconds.

    Attributes:
        decisions: How many actions it has screened.
        interventions: How many it has replaced.
        intervened: (n,) whether it replaced each action of the last call.
    """

    def __init__(self, policy: Any, control_hz: float = 10, delay: float = DEFAULT_DELAY) -> None:
        self.policy, self.action_space = policy, policy.action_space
        self.privileged = is_privileged(policy)
        self.period = 1 / require_number("control_hz", control_hz, 1, 1000)
        self.delay = require_number("delay", delay, 0, MAX_DELAY)
        self.decisions = self.interventions = 0
        self.intervened = np.zeros(0, bool)
        self._mode = action_mode_of(policy)
        # Bytes, which numpy copies much faster than nested records.
        self._memories = np.zeros((0, _Memory.dtype.itemsize), np.uint8)

    def predict(
        self,
        observation: Observation,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = True,
    ) -> tuple[Any, Any]:
        rows = ObservationArrays.of(observation)
        count = len(rows.bodies)
        memories, state = (self._memories, None) if state is None else state
        # Episodes that begin with no state must not share one.
        if len(memories) != count or (episode_start is not None and np.all(episode_start)):
            memories = np.zeros((count, _Memory.dtype.itemsize), np.uint8)
        self._memories, records = memories, np.frombuffer(memories, _Memory.dtype)
        if episode_start is not None:
            records["begun"] &= ~np.asarray(episode_start, bool).reshape(-1)
        has_scores = hasattr(self.policy, "scores") and not getattr(self.policy, "state_size", 0)
        if deterministic and self._mode == "primitive" and has_scores:
            scores = np.ascontiguousarray(self.policy.scores(observation), np.float32)
            actions = scores.argmax(axis=1)
        else:
            actions, state = self.policy.predict(
                observation, state=state, episode_start=episode_start, deterministic=deterministic
            )
            scores, actions = np.empty((count, 0), np.float32), checked_actions(actions, self._mode, count)
        is_twist = self._mode == "twist"
        actions = actions.clip(-1, 1).astype(np.float32) if is_twist else actions.astype(np.int64)
        verdicts = np.empty(count, np.int64)
        normalized = np.ascontiguousarray(actions if is_twist else PRIMITIVES[actions], np.float64)
        _screen_rows(records, (self.period, self.delay), rows, normalized, scores, verdicts)
        self.intervened = intervened = verdicts != _ALLOWED
        actions[intervened] = (PRIMITIVES[verdicts] if is_twist else verdicts)[intervened]
        self.decisions += count
        self.interventions += int(intervened.sum())
        return like(observation, actions), (memories, state)
