"""Builds a package `nav2_msgs` from the files in `interfaces`, since Nav2's own has no wheel.

Run it with a distribution and a folder, and then put that folder on PYTHONPATH and LD_LIBRARY_PATH.
"""

import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy as np

SOURCES, PREFIX, PACKAGE = Path(__file__).with_name("interfaces"), Path(sys.prefix), "nav2_msgs"
USED = [f"{name}_msgs" for name in ("action", "geometry", "nav", "service", "std", "unique_identifier")]
USED += ["builtin_interfaces"]
SUPPORTS = ["rosidl_typesupport_fastrtps_c", "rosidl_typesupport_introspection_c"]


def generate(distribution, package):
    os.environ["AMENT_PREFIX_PATH"] = str(PREFIX)
    from rosidl_generator_c.cli import GenerateC
    from rosidl_generator_py.cli import GeneratePython
    from rosidl_typesupport_c.cli import GenerateCTypesupport
    from rosidl_typesupport_fastrtps_c.cli import GenerateFastRTPSCTypesupport
    from rosidl_typesupport_introspection_c.cli import GenerateIntrospectionCTypesupport

    folders = SOURCES / "all", SOURCES / distribution
    files = [f"{folder}:{path.relative_to(folder)}" for folder in folders for path in folder.glob("*/*")]
    for generator in (
        GenerateC("c"),
        GeneratePython("py", typesupport_implementations=["rosidl_typesupport_c"]),
        GenerateCTypesupport("c", typesupport_implementations=SUPPORTS),
        GenerateFastRTPSCTypesupport("fastrtps_c"),
        GenerateIntrospectionCTypesupport("introspection_c"),
    ):
        # Two of them write files of the same name.
        place = package / "introspection" / PACKAGE if generator.name == "introspection_c" else package
        generator.generate(PACKAGE, files, [PREFIX / "share"], place)


def link(package):
    """One library holds all the native code, under each name that ROS looks for."""
    module = package / f"{PACKAGE}_s__rosidl_typesupport_c.so"
    headers = [package.parent, package / "introspection", PREFIX / "include", *(PREFIX / "include").iterdir()]
    headers += [np.get_include(), sysconfig.get_path("include")]
    kinds = ["rosidl_generator_c", "rosidl_generator_py", "rosidl_typesupport_c", *SUPPORTS]
    libraries = [f"{used}__{kind}" for used in USED for kind in kinds]
    libraries += ["rosidl_runtime_c", "rosidl_typesupport_c", *SUPPORTS, "rcutils", "fastcdr", "stdc++"]
    command = ["gcc", "-shared", "-fPIC", "-w", "-o", module, *package.rglob("*.c"), *package.rglob("*.cpp")]
    command += [f"-I{folder}" for folder in headers] + [f"-L{PREFIX / 'lib'}"]
    subprocess.run(command + [f"-l{name}" for name in libraries], check=True)
    for support in SUPPORTS:
        (package.parent / f"lib{PACKAGE}__{support}.so").symlink_to(module)


if __name__ == "__main__":
    generate(sys.argv[1], Path(sys.argv[2], PACKAGE))
    link(Path(sys.argv[2], PACKAGE))
