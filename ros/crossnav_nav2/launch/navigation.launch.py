"""Nav2's navigation_launch.py, with crossnav following the paths. Its other arguments pass through."""

import atexit
import shutil
import tempfile
from pathlib import Path

from ament_index_python.packages import get_package_share_directory
from crossnav_nav2.configuration import configure
from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, IncludeLaunchDescription, OpaqueFunction
from launch.conditions import IfCondition
from launch.frontend.parse_substitution import parse_substitution
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch.substitutions import LaunchConfiguration
from launch.utilities import perform_substitutions
from launch_ros.actions import Node


def generate_launch_description():
    return LaunchDescription(
        [
            DeclareLaunchArgument("params_file", description="Nav2's parameters, with any crossnav section"),
            DeclareLaunchArgument("robot", default_value="", description="Default: from params_file"),
            DeclareLaunchArgument("odom", default_value="odom", description="The odometry's topic"),
            DeclareLaunchArgument("use_sim_time", default_value="false", description="As for Nav2"),
            OpaqueFunction(function=start),
        ]
    )


def start(context):
    arguments, folder = context.launch_configurations, Path(tempfile.mkdtemp(prefix="crossnav_nav2_"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    given = {"use_sim_time": IfCondition(LaunchConfiguration("use_sim_time")).evaluate(context)}
    given |= {"robot": arguments["robot"]} if arguments["robot"] else {}
    nav2_file, own_file = configure(
        Path(arguments["params_file"]).expanduser(),
        Path(get_package_share_directory("nav2_bt_navigator"), "behavior_trees"),
        folder,
        given,
        lambda text: perform_substitutions(context, parse_substitution(text)),
    )
    remappings = {"cmd_vel": "cmd_vel_nav", "odom": arguments["odom"], "/tf": "tf", "/tf_static": "tf_static"}
    nav2 = Path(get_package_share_directory("nav2_bringup"), "launch", "navigation_launch.py")
    return [
        Node(
            package="crossnav_nav2",
            executable="controller",
            name="crossnav",
            output="screen",
            parameters=[str(own_file)],
            remappings=list(remappings.items()),
        ),
        IncludeLaunchDescription(
            PythonLaunchDescriptionSource(str(nav2)), launch_arguments=[("params_file", str(nav2_file))]
        ),
    ]
