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


def is_installed(module: str) -> bool:
    try:
        return bool(ros_module(module))
    except CrossnavError:
        return False


def message_class(kind: str) -> Any:
    """The class of a type such as "nav_msgs/msg/Path"."""
    module, _, name = kind.replace("/", ".").rpartition(".")
    return getattr(ros_module(module), name)


def sensor_qos(depth: int) -> Any:
    """Best effort, which hears reliable publishers too."""
    qos = ros_module("rclpy.qos")
    return qos.QoSProfile(depth=depth, reliability=qos.ReliabilityPolicy.BEST_EFFORT)


class Endpoint:
    """A publisher, or with `receive` a subscription, in whichever of the accepted types its peers use.

    A topic has one type, so with several to choose from there is no `handle` until a peer appears.
    A subscription may live on a `host`, under the name that `node` gives it.
    """

    def __init__(
        self, node: Any, topic: str, types: tuple[str, ...], qos: Any, receive: Any = None, host: Any = None
    ) -> None:
        self._node, self._topic, self._types, self._qos, self._receive = node, topic, types, qos, receive
        self.name, self.type, self.peer_types = node.resolve_topic_name(topic), "", set[str]()
        self.handle: Any = None
        self._host = host
        if len(types) == 1:
            self._open(types[0])

    def match_peers(self) -> str:
        """Match the peers, and say what is amiss, if anything."""
        node, receive = self._node, self._receive
        find = node.get_publishers_info_by_topic if receive else node.get_subscriptions_info_by_topic
        self.peer_types = {peer.topic_type for peer in find(self._topic)}
        fitting = [kind for kind in self._types if kind in self.peer_types]
        if len(fitting) > 1 and not receive:
            return f"{self.name} has both Twist and TwistStamped subscribers; give --output the base's type."
        if fitting and self.type not in fitting:
            self._open(fitting[0])
        if fitting or not self.peer_types:
            return ""
        wrong = ("carries " if receive else "is read as ") + ", ".join(sorted(self.peer_types))
        return f"{self.name} {wrong}, not {' or '.join(self._types)}; remap {self._topic}."

    def _open(self, kind: str) -> None:
        node, topic = (self._host, self.name) if self._host else (self._node, self._topic)
        self.type = kind
        if self.handle is not None:
            (node.destroy_subscription if self._receive else node.destroy_publisher)(self.handle)
        if self._receive:
            self.handle = node.create_subscription(message_class(kind), topic, self._receive, self._qos)
        else:
            self.handle = node.create_publisher(message_class(kind), topic, self._qos)


@contextmanager
def interruptible() -> Iterator[None]:
    """Within `joined`, let a signal end long work at once, while there is no robot to stop yet."""
    numbers = signal.SIGINT, signal.SIGTERM
    handlers = [signal.signal(number, signal.default_int_handler) for number in numbers]
    try:
        yield
    finally:
        for number, handler in zip(numbers, handlers, strict=True):
            signal.signal(number, handler)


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
