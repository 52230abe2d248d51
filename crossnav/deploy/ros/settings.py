"""The options as ROS parameters, and the refusal of any setting that would have no effect."""

import dataclasses
import fnmatch
import itertools
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from crossnav.deploy.ros.graph import message_class, ros_module, without_ros_arguments
from crossnav.deploy.ros.options import ACTION_OPTIONS, LIVE_OPTIONS, Options, option
from crossnav.errors import CrossnavError
from crossnav.files import read_ros_parameters
from crossnav.robot.body import FIELDS

_DEFAULTS = dataclasses.asdict(Options())
_ROS_PARAMETERS = {"use_sim_time", "start_type_description_service"}
_TOPICS = ("odom", "cmd_vel", "~/status", "~/markers", "/diagnostics", "api/sport/request")
_GOAL_TOPICS, _NAV2_TOPICS = ("goal_pose", "plan"), ("~/follow_path", "speed_limit")
_ROS_TOPICS = ("tf", "tf_static", "clock", "rosout", "parameter_events")


class Settings:
    """The `options` of the command line with the node's parameters laid over them, as they now stand.

    Args:
        arguments: The whole command line.
        has_action: Whether FollowPath can be served.
    """

    def __init__(self, node: Any, options: Options, arguments: list[str], has_action: bool) -> None:
        self._has_action = has_action
        # ROS drops undeclared parameters in silence, and has no public list of those that it was given.
        given = {name: parameter.value for name, parameter in node._parameter_overrides.items()}
        for name in sorted(given.keys() - _DEFAULTS.keys() - _ROS_PARAMETERS):
            remedy = (
                "set it in the descriptor file that --robot names"
                if name in FIELDS
                else f"use one of {', '.join(_DEFAULTS)}"
            )
            raise CrossnavError(f"the ROS parameter '{name}' would have no effect; remove it, or {remedy}.")
        ours = {name: value for name, value in given.items() if name in _DEFAULTS}
        self.options = dataclasses.replace(options, **ours)
        words = {word.partition("=")[0].replace("_", "-") for word in without_ros_arguments(arguments)}
        typed = {name for name in _DEFAULTS if option(name) in words}
        for name in sorted(typed & ours.keys()):
            if getattr(options, name) != getattr(self.options, name):
                raise CrossnavError(f"{option(name)} and the ROS parameter '{name}' differ; remove one.")
        self._require_use(typed | ours.keys())
        self._require_effect(node, arguments, given.keys())
        describe = message_class("rcl_interfaces/msg/ParameterDescriptor")
        for name, value in dataclasses.asdict(self.options).items():
            # Dynamic typing lets a whole number stand for a real one.
            kind = describe(read_only=name not in LIVE_OPTIONS, dynamic_typing=True)
            node.declare_parameter(name, list(value) if name == "scans" else value, kind)
        node.add_on_set_parameters_callback(self._change)

    def _change(self, parameters: list[Any]) -> Any:
        result = message_class("rcl_interfaces/msg/SetParametersResult")
        changes = {parameter.name: parameter.value for parameter in parameters if parameter.name in _DEFAULTS}
        try:
            self._require_use(changes)
            self.options = dataclasses.replace(self.options, **changes)
        except CrossnavError as error:
            return result(successful=False, reason=str(error))
        return result(successful=True)

    def _require_use(self, names: Iterable[str]) -> None:
        for name in names:
            if name in ACTION_OPTIONS and not self._has_action:
                raise CrossnavError(
                    f"{name} would have no effect, as FollowPath needs nav2_msgs; install that, or remove it."
                )
            if name == "heading_tolerance" and self.options.final_heading == "never":
                raise CrossnavError(f"{name} would have no effect, as final_heading is never; remove one.")

    def _require_effect(self, node: Any, arguments: list[str], given: Iterable[str]) -> None:
        """Refuse the remappings that nothing reads, and parameters for other nodes."""
        options = self.options
        topics = options.scans + _GOAL_TOPICS * (not options.nav2) + _NAV2_TOPICS * self._has_action + _TOPICS
        names = {name.rpartition("/")[2] for name in (*topics, *_ROS_TOPICS)}
        for flag, value in itertools.pairwise(arguments):
            name = re.split("[/:]", value.partition(":=")[0])[-1]
            if flag in ("-r", "--remap") and name not in names and not name.startswith("__"):
                raise CrossnavError(
                    f"the remapping '{value}' would have no effect; remap one of {', '.join(topics)}."
                )
            if flag in ("-p", "--param") and name not in given:
                raise CrossnavError(
                    f"'{value}' is another node's parameter, and would have no effect; remove it."
                )
            if flag == "--params-file" and not _has_section_for(node, Path(value)):
                raise CrossnavError(
                    f"{value} would have no effect, since it has no section for {node.get_name()}; "
                    "add one, or give a robot's parameters to --robot."
                )
        _require_distinct_topics(node, options.scans)


def _require_distinct_topics(node: Any, scans: tuple[str, ...]) -> None:
    for topic in scans:
        try:
            ros_module("rclpy.validate_topic_name").validate_topic_name(topic)
        except ros_module("rclpy.exceptions").InvalidTopicNameException as error:
            raise CrossnavError(f"--scans has {topic!r}, which is no topic's name; mend it.") from error
    if len(set(map(node.resolve_topic_name, scans))) < len(scans):
        raise CrossnavError("--scans names one topic twice; give each lidar's once.")


def _has_section_for(node: Any, path: Path) -> bool:
    """Whether a parameter file names the node, or the top of its namespace, or either by a wildcard."""
    parts = node.get_fully_qualified_name().split("/")[1:]
    names = ["/".join(parts[: count + 1]) for count in range(len(parts))] + [f"/{parts[-1]}"]
    return any(fnmatch.filter(names, key.strip("/")) for key in read_ros_parameters(path))
