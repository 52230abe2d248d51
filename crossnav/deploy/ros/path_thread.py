"""A second node, on a thread of its own, for the messages that rclpy is slow to unpack."""

import gc
import sys
import threading
import time
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any

from crossnav.deploy.ros.graph import ros_module
from crossnav.deploy.ros.messages import Message
from crossnav.deploy.ros.route import FinalHeading, Route, route_of

_SWITCH_INTERVAL = 1e-4
"""A control cycle gives up Python's lock many times, and by default would wait 5 ms for it each time."""
_COLLECTING_PERIOD, _NEVER = 30.0, 2**30
"""A full collection holds the lock while it visits every pose, so it runs only between messages."""


class PathThread:
    """While entered, it spins `node`, whose callbacks `hand_over` their work to the control thread."""

    def __init__(self, main: Any) -> None:
        # It takes names that the main node has resolved, and no remappings of its own.
        self.node = ros_module("rclpy").create_node(
            f"{main.get_name()}_paths",
            namespace=main.get_namespace(),
            use_global_arguments=False,
            start_parameter_services=False,
        )
        self.executor = ros_module("rclpy.executors").SingleThreadedExecutor()
        self.executor.add_node(self.node)
        self._jobs: deque[Callable[[], None]] = deque()
        self._thread, self._has_ended = threading.Thread(target=self._spin, daemon=True), False
        self._interval, self._thresholds = sys.getswitchinterval(), gc.get_threshold()

    def __enter__(self) -> "PathThread":
        sys.setswitchinterval(_SWITCH_INTERVAL)
        gc.set_threshold(*self._thresholds[:2], _NEVER)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._has_ended = True
        self.executor.wake()
        self._thread.join()
        self.executor.shutdown()
        self.node.destroy_node()
        sys.setswitchinterval(self._interval)
        gc.set_threshold(*self._thresholds)

    def hand_over(self, job: Callable[..., None], *arguments: Any) -> None:
        self._jobs.append(partial(job, *arguments))

    def run_jobs(self) -> None:
        """For the control thread to call."""
        while self._jobs:
            self._jobs.popleft()()

    def _spin(self) -> None:
        collected = time.monotonic()
        try:
            while not self._has_ended:
                self.executor.spin_once(timeout_sec=0.1)
                if time.monotonic() - collected > _COLLECTING_PERIOD:
                    collected = time.monotonic()
                    gc.collect()
        except Exception as error:
            self.hand_over(_raise, error)


def consume(message: Message, final_heading: FinalHeading) -> Route:
    """A message's route. A path is emptied a pose at a time, as freeing it at once would hold the lock."""
    route, poses = route_of(message, final_heading), getattr(message, "poses", [])
    while poses:
        poses.pop()
    return route


def _raise(error: Exception) -> None:
    raise error
