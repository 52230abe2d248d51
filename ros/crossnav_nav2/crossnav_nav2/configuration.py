"""From a robot's Nav2 parameters to copies, of them and of its trees, that drive through crossnav."""

from collections.abc import Callable
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import yaml

TREES = {
    "default_nav_to_pose_bt_xml": "navigate_to_pose_w_replanning_and_recovery.xml",
    "default_nav_through_poses_bt_xml": "navigate_through_poses_w_replanning_and_recovery.xml",
}
SERVER = {"server_name": "crossnav/follow_path", "server_timeout": "1000"}
"""A goal is acknowledged once it is unpacked, which for a long path takes more than Nav2's usual 20 ms."""
_PLUGIN_PORTS = ("controller_id", "goal_checker_id", "progress_checker_id", "path_handler_id")
_DEFAULTS = {"goal_tolerance": 0.25, "delay": 0.15}
"""Nav2's stock tolerance, and a delay that allows for its velocity smoother."""
_STARTING_TIME = 30_000
"""How many milliseconds bt_navigator waits for the action to appear."""


def configure(
    params_file: Path, stock_trees: Path, folder: Path, given: dict[str, Any], expand: Callable[[str], str]
) -> tuple[Path, Path]:
    """Write Nav2's parameters and the node's into `folder`, and return the two files.

    Args:
        given: The node's parameters that override the file's `crossnav` section.
        expand: Resolves substitutions such as $(find-pkg-share ...).
    """
    nav2 = yaml.safe_load(params_file.read_bytes())
    if not isinstance(nav2, dict) or "bt_navigator" not in nav2:
        raise ValueError(f"{params_file} has no bt_navigator section; give params_file Nav2's parameters.")
    navigator = _parameters(nav2, "bt_navigator")
    for parameter, stock in TREES.items():
        source = Path(expand(navigator[parameter])) if navigator.get(parameter) else stock_trees / stock
        navigator[parameter] = str(folder / f"{parameter}.xml")
        redirected(source).write(navigator[parameter], encoding="utf-8")
    navigator["wait_for_service_timeout"] = max(navigator.get("wait_for_service_timeout", 0), _STARTING_TIME)
    own = _parameters(nav2, "crossnav").items()
    node = _DEFAULTS | {"robot": str(params_file.resolve()), "nav2": True}
    node |= {name: expand(value) if isinstance(value, str) else value for name, value in own} | given
    del nav2["crossnav"]
    files = folder / "nav2.yaml", folder / "crossnav.yaml"
    for file, content in zip(files, (nav2, {"/**": {"ros__parameters": node}}), strict=True):
        file.write_text(yaml.safe_dump(content))
    return files


def redirected(source: Path) -> ElementTree.ElementTree:
    """A behaviour tree with each FollowPath sent to crossnav, which has no plugins to choose from."""
    try:
        tree = ElementTree.parse(source)
    except (OSError, ElementTree.ParseError) as error:
        raise ValueError(f"the tree {source} cannot be read ({error}); name a tree's XML file.") from error
    nodes = tree.findall("BehaviorTree//FollowPath") + tree.findall("BehaviorTree//Action[@ID='FollowPath']")
    if not nodes:
        raise ValueError(f"the tree {source} has no FollowPath, so crossnav would never drive; add one.")
    for node in nodes:
        node.attrib = {port: value for port, value in node.items() if port not in _PLUGIN_PORTS} | SERVER
    for include in tree.findall("include"):
        if "ros_pkg" not in include.attrib:
            include.set("path", str(source.resolve().parent / include.attrib["path"]))
    return tree


def _parameters(nav2: dict[str, Any], node: str) -> dict[str, Any]:
    section = nav2[node] = nav2.get(node) or {}
    if section.keys() - {"ros__parameters"}:
        raise ValueError(f"the section {node} has entries outside ros__parameters; move them under it.")
    section["ros__parameters"] = section.get("ros__parameters") or {}
    return section["ros__parameters"]
