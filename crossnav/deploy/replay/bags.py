"""ROS 1 and ROS 2 recordings, read one message at a time."""

import os
from array import array
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from crossnav.deploy.ros.messages import ODOMETRY, TWIST, TWIST_STAMPED, Message, stamp_of, twist_of
from crossnav.deploy.ros.odometry import Odometer
from crossnav.errors import CrossnavError, missing_extra
from crossnav.robot.fitting import Recording


class Bag:
    """An open recording.

    Attributes:
        types: The type of each topic that holds messages.
        counts: How many each holds.
    """

    def __init__(self, path: Path, reader: Any) -> None:
        self.path, self._reader = path, reader
        topics = {name: topic for name, topic in reader.topics.items() if topic.msgcount}
        self.types: dict[str, str] = {name: topic.msgtype for name, topic in topics.items()}
        self.counts: dict[str, int] = {name: topic.msgcount for name, topic in topics.items()}

    def topics_of(self, *types: str) -> list[str]:
        return [name for name, kind in self.types.items() if kind in types]

    def choose(self, option: str, given: str | None, *types: str, usual: str = "") -> str | None:
        """The topic that `option` names, or the `usual` one, or the only one of the first type there."""
        fitting, kinds = self.topics_of(*types), " or ".join(kind.rpartition("/")[2] for kind in types)
        for name in fitting:
            if name.lstrip("/") == (given or usual).lstrip("/"):
                return name
        if given:
            remedy = f"use one of {', '.join(fitting)}" if fitting else "it has none"
            raise CrossnavError(f"{option} {given} is not a {kinds} topic of {self.path}; {remedy}.")
        found = next(filter(None, map(self.topics_of, types)), [])
        if len(found) > 1:
            raise CrossnavError(
                f"{self.path} has several {kinds} topics; give {option} one of {', '.join(fitting)}."
            )
        return found[0] if found else None

    def lacks(self, what: str) -> CrossnavError:
        held = ", ".join(self.types) or "no messages"
        return CrossnavError(f"{self.path} has no {what} topic (it holds {held}); record one.")

    def messages(self, *topics: str | None) -> Iterator[tuple[str, float, Message]]:
        """The topic, the time of recording and the message, in the order recorded."""
        connections = [connection for connection in self._reader.connections if connection.topic in topics]
        with _reading(self.path):
            for connection, time, raw in self._reader.messages(connections) if connections else ():
                yield connection.topic, 1e-9 * time, self._reader.deserialize(raw, connection.msgtype)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # A damaged file fails in whichever decoder meets the damage.
        cause = str(error).partition("\n")[0].rstrip(".")
        raise CrossnavError(
            f"{path} cannot be read as a bag ({cause}); give a .bag, .db3 or .mcap file or its folder, "
            "reindexed if its recording was cut short."
        ) from error


@contextmanager
def open_bag(path: str | os.PathLike) -> Iterator[Bag]:
    """Open a .bag, .db3 or .mcap file, a ROS 2 bag's folder, or a folder of one ROS 1 recording's files."""
    try:
        from rosbags.highlevel import AnyReader
        from rosbags.typesys import Stores, get_typestore
    except ImportError as error:
        raise missing_extra("reading bags needs rosbags", "ros") from error
    path = Path(path).expanduser()
    if not path.exists():
        raise CrossnavError(f"{path} does not exist; check the path.")
    if path.name == "metadata.yaml":
        path = path.parent
    files = [path]
    if path.is_dir() and not (path / "metadata.yaml").exists():
        files = sorted(file for file in path.iterdir() if file.suffix in (".bag", ".db3", ".mcap")) or files
    with _reading(path):
        # Bags from Humble and before hold no message definitions.
        reader = AnyReader(files, default_typestore=get_typestore(Stores.ROS2_HUMBLE))
        reader.open()
    with closing(reader):
        yield Bag(path, reader)


def read_twists(path: str | os.PathLike, cmd_vel: str | None = None, odom: str | None = None) -> Recording:
    """What a base was told and what it did, at the recorder's times. An empty twist comes from poses."""
    with open_bag(path) as bag:
        commanded = bag.choose("--cmd-vel", cmd_vel, TWIST, TWIST_STAMPED, usual="cmd_vel")
        measured = bag.choose("--odom", odom, ODOMETRY, usual="odom")
        if commanded is None or measured is None:
            raise bag.lacks("Odometry" if commanded else "Twist or TwistStamped")
        rows, odometer = {commanded: array("d"), measured: array("d")}, Odometer()
        for topic, time, message in bag.messages(commanded, measured):
            fix = odometer.add(message, stamp_of(message) or time) if topic == measured else None
            rows[topic].extend((time, *(fix.twist if fix else twist_of(message))))
    commands, twists = (np.reshape(values, (-1, 4)) for values in rows.values())
    return Recording(commands[:, 0], commands[:, 1:], twists[:, 0], twists[:, 1:])
