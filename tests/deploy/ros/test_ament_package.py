"""The package crossnav_nav2: what it installs, and what it makes of a robot's Nav2 files."""

import runpy
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from crossnav.deploy.ros.options import Options

yaml = pytest.importorskip("yaml")
PACKAGE = Path(__file__).parents[3] / "ros" / "crossnav_nav2"
configuration = runpy.run_path(PACKAGE / "crossnav_nav2" / "configuration.py")
TREE = """<root><include path="more.xml"/><BehaviorTree ID="Main"><Sequence>
<FollowPath path="{path}" controller_id="{chosen}" error_code_id="{code}"/><Spin spin_dist="1"/>
<Action ID="FollowPath" path="{other}" goal_checker_id="precise"/></Sequence></BehaviorTree></root>"""


def configure(folder, text, **given):
    for name in configuration["TREES"].values():
        (folder / name).write_text(TREE)
    (folder / "robot.yaml").write_bytes(text.encode())
    files = configuration["configure"](
        folder / "robot.yaml", folder, folder, given, lambda text: text.replace("$(here)", str(folder))
    )
    nav2, own = (yaml.safe_load(file.read_text()) for file in files)
    return nav2, own["/**"]["ros__parameters"]


def test_both_trees_go_to_crossnav_and_the_rest_is_kept(tmp_path):
    (tmp_path / "own.xml").write_text(TREE.replace("Spin", "BackUp"))
    nav2, own = configure(
        tmp_path,
        "\ufeffbt_navigator:\r\n"
        "  ros__parameters: {default_nav_to_pose_bt_xml: $(here)/own.xml, global_frame: map}\r\n"
        "planner_server: {ros__parameters: {tolerance: 0.5}}\r\n"
        "crossnav: {ros__parameters: {scans: [front, rear], delay: 0.3, robot: b2}}\r\n",
        robot="go2",
    )
    assert nav2.keys() == {"bt_navigator", "planner_server"}
    navigator = nav2["bt_navigator"]["ros__parameters"]
    assert navigator["global_frame"] == "map" and navigator["wait_for_service_timeout"] >= 10_000
    for parameter, recovery in zip(configuration["TREES"], ("BackUp", "Spin"), strict=True):
        tree = ElementTree.parse(navigator[parameter])
        first, kept, second = tree.find("BehaviorTree/Sequence")
        assert first.attrib == {"path": "{path}", "error_code_id": "{code}", **configuration["SERVER"]}
        assert second.attrib == {"ID": "FollowPath", "path": "{other}", **configuration["SERVER"]}
        assert kept.tag == recovery and tree.find("include").get("path") == str(tmp_path / "more.xml")
    assert Options(**own) == Options(
        robot="go2", scans=("front", "rear"), delay=0.3, goal_tolerance=0.25, nav2=True
    )


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "no bt_navigator section"),
        ("bt_navigator: {ros__parameters: {default_nav_to_pose_bt_xml: MyTree}}", "cannot be read"),
        ("bt_navigator: {ros__parameters: {default_nav_to_pose_bt_xml: $(here)/idle.xml}}", "no FollowPath"),
        ("bt_navigator:\ncrossnav: {delay: 0.3}", "outside ros__parameters"),
    ],
)
def test_files_that_would_not_drive_through_crossnav_are_refused(tmp_path, text, words):
    (tmp_path / "idle.xml").write_text(TREE.replace("FollowPath", "Wait"))
    with pytest.raises(ValueError, match=words):
        configure(tmp_path, text)


def test_it_installs_as_ament_expects(tmp_path):
    source, prefix = shutil.copytree(PACKAGE, tmp_path / "source"), tmp_path / "install"
    command = [sys.executable, "setup.py", "install", "--prefix", prefix, "--record", tmp_path / "record"]
    subprocess.run(
        [*command, "--single-version-externally-managed"], cwd=source, check=True, capture_output=True
    )
    share = prefix / "share" / "crossnav_nav2"
    pytest.importorskip("catkin_pkg.package").parse_package(share).validate()
    assert (prefix / "share/ament_index/resource_index/packages/crossnav_nav2").exists()
    assert (share / "launch/navigation.launch.py").exists()
    servers = [ElementTree.parse(tree).find(".//FollowPath") for tree in share.glob("behavior_trees/*")]
    assert [server.attrib.items() >= configuration["SERVER"].items() for server in servers] == [True, True]
    paths = f"{PACKAGE.parents[1]}:{next(prefix.glob('lib/python*/site-packages'))}"
    command = ["env", f"PYTHONPATH={paths}", prefix / "lib/crossnav_nav2/controller", "--help"]
    assert "--nav2" in subprocess.run(command, check=True, capture_output=True, text=True).stdout
