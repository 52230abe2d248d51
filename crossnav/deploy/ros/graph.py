"""Joining a ROS 2 graph, and seeing who is on it."""

import importlib
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from crossnav.errors import CrossnavError


def without_ros_arguments(arguments: list[str]) -> list[str]:
    """A command line less each part from --ros-args to -- or the end, which rclpy reads for itself."""
    kept, is_ours = [], True
    for argument in arguments:
        is_ours = is_ours and argument != "--ros-args"
        if is_ours:
            kept.append(argument)
        is_ours = is_ours or argument == "--"
    return kept


def ros_module(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise CrossnavError(
            f"{name.partition('.')[0]} cannot be imported ({str(error).partition(chr(10))[0]}); "
            "source the setup.bash that provides it, and use the Python that ROS 2 was built for."
        ) from error


def message_class(kind: str) -> Any:
    """The class of a type such as "nav_msgs/msg/Path"."""
    module, _, name = kind.replace("/", ".").rpartition(".")
    return getattr(ros_module(module), name)


def sensor_qos(depth: int) -> Any:
    """Best effort, which hears reliable publishers too."""
    qos = ros_module("rclpy.qos")
    return qos.QoSProfile(depth=depth, reliability=qos.ReliabilityPolicy.BEST_EFFORT)


def published_types(node: Any, topic: str) -> set[str]:
    return {endpoint.topic_type for endpoint in node.get_publishers_info_by_topic(topic)}


def subscribed_types(node: Any, topic: str) -> set[str]:
    return {endpoint.topic_type for endpoint in node.get_subscriptions_info_by_topic(topic)}


@contextmanager
def joined(name: str, namespace: str | None = None) -> Iterator[tuple[Any, Any, threading.Event]]:
    """A node that obeys the command line's --ros-args, its executor, and an event that signals set.

    rclpy's own signal handlers would close the context before a last stop could be published.
    """
    rclpy, signals = ros_module("rclpy"), ros_module("rclpy.signals")
    try:
        rclpy.init(signal_handler_options=signals.SignalHandlerOptions.NO)
    except RuntimeError as error:
        cause = str(error).partition(", at ")[0].partition("\n")[0]
        raise CrossnavError(f"ROS 2 did not start ({cause}); check what follows --ros-args.") from error
    ended = threading.Event()
    handlers = {
        number: signal.signal(number, lambda *_: ended.set())
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)
        # Under nohup, a hang-up is meant to be ignored.
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN
    }
    node = rclpy.create_node(name, namespace=namespace)
    executor = ros_module("rclpy.executors").SingleThreadedExecutor()
    executor.add_node(node)
    try:
        yield node, executor, ended
    finally:
        executor.shutdown()
        node.destroy_node()
        rclpy.shutdown()
        for number, handler in handlers.items():
            signal.signal(number, handler)
