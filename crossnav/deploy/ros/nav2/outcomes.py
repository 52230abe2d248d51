"""When a FollowPath goal ends, and with which of Nav2's error codes."""

import math
from typing import Literal, NamedTuple

from crossnav.deploy.ros.controller import Controller, Decision
from crossnav.deploy.ros.messages import Message
from crossnav.deploy.ros.options import Options

INVALID_CONTROLLER, TF_ERROR, INVALID_PATH, PATIENCE_EXCEEDED = 101, 102, 103, 104
FAILED_TO_MAKE_PROGRESS, NO_VALID_CONTROL, CONTROLLER_TIMED_OUT = 105, 106, 107
"""Only 104 to 106 start recoveries, so a robot with a failed sensor is not spun or backed up blind."""
_STOCK_IDS = {
    "controller_id": ("FollowPath", "crossnav"),
    "goal_checker_id": ("general_goal_checker", "goal_checker"),
    "progress_checker_id": ("progress_checker",),
    "path_handler_id": ("PathHandler",),
}


class Outcome(NamedTuple):
    """The method of the goal's handle that ends it, and the result's error."""

    verb: Literal["succeed", "abort", "canceled"]
    code: int = 0
    reason: str = ""


def refusal_of(goal: Message) -> Outcome | None:
    """The end of a goal that asks for some other plugin's behaviour, or has no path."""
    for field, stock in _STOCK_IDS.items():
        if (name := getattr(goal, field, "")) and name not in stock:
            reason = f"{field} is '{name}', and crossnav has no such plugin; leave it empty."
            return Outcome("abort", INVALID_CONTROLLER, reason)
    return None if goal.path.poses else Outcome("abort", INVALID_PATH, "the path is empty; plan another.")


class Supervisor:
    """Judges one drive, through every path that replaces its first."""

    def __init__(self, controller: Controller) -> None:
        self._controller = controller
        self._judged, self._place = math.inf, (math.inf, math.inf)
        self._held = self._lingered = 0.0

    def judge(self, decision: Decision, options: Options, now: float) -> Outcome | None:
        controller, (_, status, reason) = self._controller, decision
        elapsed, self._judged = max(now - self._judged, 0), now
        if status == "arrived":
            return Outcome("succeed")
        if controller.faulty == "path":
            return Outcome("abort", INVALID_PATH, reason)
        if status in ("driving", "braking"):
            self._held = 0
            return self._check_progress(options, elapsed)
        self._held += elapsed
        if controller.has_goal and self._held < options.patience:
            return None
        if status == "blocked":
            return Outcome("abort", PATIENCE_EXCEEDED if options.patience else NO_VALID_CONTROL, reason)
        return Outcome("abort", TF_ERROR if controller.faulty == "frame" else CONTROLLER_TIMED_OUT, reason)

    def _check_progress(self, options: Options, elapsed: float) -> Outcome | None:
        place, limit = self._controller.sensing.odometer.fixes[-1].pose[:2], self._controller.speed_limit
        # Keeping to a low speed limit is no failure.
        needed = min(options.progress_distance, limit * options.progress_time / 4)
        self._lingered += elapsed
        if math.dist(place, self._place) >= needed:
            self._place, self._lingered = place, 0
        if self._lingered <= options.progress_time:
            return None
        reason = f"the robot has not moved {needed:g} m in {options.progress_time:g} s; check the base."
        return Outcome("abort", FAILED_TO_MAKE_PROGRESS, reason)
