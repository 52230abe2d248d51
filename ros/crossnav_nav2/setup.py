from pathlib import Path

from setuptools import setup

NAME = "crossnav_nav2"

setup(
    name=NAME,
    version="0.1.0",
    license="MIT",
    packages=[NAME],
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", ["package.xml"]),
        (f"share/{NAME}/launch", ["launch/navigation.launch.py"]),
        (f"share/{NAME}/behavior_trees", [str(path) for path in Path("behavior_trees").glob("*.xml")]),
    ],
    entry_points={"console_scripts": [f"controller = {NAME}.controller:main"]},
)
