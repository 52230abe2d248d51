"""Refusing the ROS settings that would have no effect on the node."""

import fnmatch
import itertools
import re
from pathlib import Path
from typing import Any

from crossnav.errors import CrossnavError
from crossnav.files import read_ros_parameters
from crossnav.robot.body import FIELDS

_PARAMETERS = {"use_sim_time", "start_type_description_service"}
_TOPICS = ("scan", "odom", "goal_pose", "plan", "cmd_vel", "~/status", "api/sport/request")
_ROS_TOPICS = ("tf", "tf_static", "clock", "rosout", "parameter_events")


def require_effect(node: Any, arguments: list[str]) -> None:
    """Refuse parameters and remappings that nothing reads, given the node and its command line."""
    # ROS drops undeclared parameters in silence, and has no public list of those that it was given.
    given = node._parameter_overrides.keys()
    for name in sorted(given - _PARAMETERS):
        remedy = (
            "in the descriptor file that --robot names" if name in FIELDS else "as an option (see --help)"
        )
        raise CrossnavError(
            f"the ROS parameter '{name}' would have no effect; remove it, and set it {remedy}."
        )
    topics = {name.rpartition("/")[2] for name in (*_TOPICS, *_ROS_TOPICS)}
    for option, value in itertools.pairwise(arguments):
        name = re.split("[/:]", value.partition(":=")[0])[-1]
        if option in ("-r", "--remap") and name not in topics and not name.startswith("__"):
            raise CrossnavError(
                f"the remapping '{value}' would have no effect; remap one of {', '.join(_TOPICS)}."
            )
        if option in ("-p", "--param") and name not in given:
            raise CrossnavError(
                f"'{value}' is another node's parameter, and would have no effect; remove it."
            )
        if option == "--params-file" and not _has_section_for(node, Path(value)):
            raise CrossnavError(
                f"{value} would have no effect, since the node reads only use_sim_time there; "
                "give a robot's parameters to --robot."
            )


def _has_section_for(node: Any, path: Path) -> bool:
    """Whether a parameter file names the node, or the top of its namespace, or either by a wildcard."""
    parts = node.get_fully_qualified_name().split("/")[1:]
    names = ["/".join(parts[: count + 1]) for count in range(len(parts))] + [f"/{parts[-1]}"]
    return any(fnmatch.filter(names, key.strip("/")) for key in read_ros_parameters(path))
