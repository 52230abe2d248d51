"""The FollowPath action. The path thread unpacks and ends goals, and the control thread drives them."""

import math
import time
from functools import partial
from typing import Any, NamedTuple

from crossnav.deploy.ros.controller import Controller, Decision
from crossnav.deploy.ros.graph import message_class, ros_module
from crossnav.deploy.ros.messages import STOP, Message
from crossnav.deploy.ros.nav2.feedback import fill_feedback
from crossnav.deploy.ros.nav2.outcomes import CONTROLLER_TIMED_OUT, Outcome, Supervisor, refusal_of
from crossnav.deploy.ros.options import Options
from crossnav.deploy.ros.path_thread import PathThread, consume
from crossnav.deploy.ros.route import FinalHeading, Route

FOLLOW_PATH, SPEED_LIMIT = "nav2_msgs/action/FollowPath", "nav2_msgs/msg/SpeedLimit"
_FEEDBACK_PERIOD = 0.05
_RESULT_LIFE = 10
"""Seconds. Humble's default is 900, and every change of state publishes all the goals that are kept."""
_LAST_WORDS = 0.2


class _Goal(NamedTuple):
    handle: Any
    outcome: Any
    """A future."""


class FollowPathServer:
    """Accepts goals from the start, so that a tree can load while the Navigator does; `serve` drives them."""

    def __init__(self, node: Any, thread: PathThread, final_heading: FinalHeading) -> None:
        self._node, self._thread, self._type = node, thread, message_class(FOLLOW_PATH)
        self._final_heading: FinalHeading = "never" if final_heading == "never" else "always"
        self._goal: _Goal | None = None
        self._unended: list[_Goal] = []
        self._outcome: Outcome | None = None
        self._fed_back, self.name = -math.inf, node.resolve_topic_name("~/follow_path")
        action = ros_module("rclpy.action")
        self._server = action.ActionServer(
            thread.node,
            self._type,
            self.name,
            self._execute,
            handle_accepted_callback=self._accept,
            cancel_callback=lambda _: action.CancelResponse.ACCEPT,
            result_timeout=_RESULT_LIFE,
        )

    def serve(self, controller: Controller) -> None:
        self._controller, self._supervisor = controller, Supervisor(controller)

    def is_in_charge(self) -> bool:
        """Whether a goal is under way, or a bt_navigator is there to send one."""
        clients = self._node.get_subscriptions_info_by_topic(f"{self.name}/_action/status")
        return self._goal is not None or any("bt_navigator" in client.node_name for client in clients)

    def supervise(self, decision: Decision, options: Options, now: float) -> Decision:
        """The decision, or a stop if the goal ends here."""
        if self._goal is None:
            return decision
        if self._goal.handle.is_cancel_requested:
            self._outcome = Outcome("canceled")
        self._outcome = self._outcome or self._supervisor.judge(decision, options, now)
        if self._outcome is None or self._outcome.verb == "succeed":
            return decision
        self._controller.rest("idle", "")
        return Decision(STOP, "idle")

    def report(self, decision: Decision, now: float) -> bool:
        """Tell the client, once the base has been told. True if the goal has ended."""
        if self._goal is None:
            return False
        if self._outcome is not None:
            if self._outcome.code:
                self._node.get_logger().warning("FollowPath failed ({1}): {2}".format(*self._outcome))
            self._end(self._goal, self._outcome)
            self._goal = self._outcome = None
            return True
        if not 0 <= now - self._fed_back < _FEEDBACK_PERIOD - 1e-6 and not decision.is_fault:
            self._fed_back, feedback = now, self._type.Feedback()
            fill_feedback(feedback, self._controller, decision.twist, self._node.get_clock().now().to_msg())
            self._goal.handle.publish_feedback(feedback)
        return False

    def close(self) -> None:
        """End every goal, or its tree would wait for ever."""
        unended = list(self._unended)
        for goal in unended:
            self._end(goal, Outcome("abort", CONTROLLER_TIMED_OUT, "crossnav has stopped; start it again."))
        time.sleep(_LAST_WORDS if unended else 0)

    def _accept(self, handle: Any) -> None:
        goal = _Goal(handle, ros_module("rclpy.task").Future(executor=self._thread.executor))
        self._unended.append(goal)
        handle.execute(partial(self._execute, goal))
        refusal = refusal_of(handle.request)
        self._thread.hand_over(self._begin, goal, consume(handle.request.path, self._final_heading), refusal)

    async def _execute(self, goal: _Goal, handle: Any) -> Message:
        verb, code, reason = await goal.outcome
        self._unended.remove(goal)
        getattr(handle, verb)()
        result = self._type.Result()
        for field, value in (("error_code", code), ("error_msg", reason)):
            if hasattr(result, field):
                setattr(result, field, value)
        return result

    def _begin(self, goal: _Goal, route: Route, refusal: Outcome | None) -> None:
        if self._goal is None:
            self._supervisor = Supervisor(self._controller)
        elif self._goal.handle.is_cancel_requested:
            self._end(self._goal, Outcome("canceled"))
        else:
            self._end(self._goal, Outcome("abort", 0, "a newer goal has taken over."))
        self._goal, self._outcome = goal, refusal
        self._controller.follow(route)

    def _end(self, goal: _Goal, outcome: Outcome) -> None:
        if not goal.outcome.done():
            goal.outcome.set_result(outcome)
            self._thread.executor.wake()
