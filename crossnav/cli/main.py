"""Dispatch to a subcommand, importing only that one so that start-up stays quick."""

import argparse
import importlib
import sys

import tyro

from crossnav.errors import CrossnavError

COMMANDS = {
    "distill": "train, evaluate and export a policy",
    "evaluate": "compare policies on the same episodes",
    "show": "record an episode",
    "export": "write a run's policy as ONNX",
    "study": "train and compare the paper's variants",
    "robot": "make a descriptor from Nav2 parameters or a URDF",
    "fit": "fit a robot's acceleration, lag and swept envelope",
    "replay": "run a policy on a recorded bag",
    "ros": "drive a robot as a ROS 2 node",
    "compile": "compile kernels ahead, for a robot's or a cluster's image",
}
"""Each is a module of this package with a function `run`, whose parameters are its options.
One that shares its command line with another parser also has `own_options`, which picks out its part."""


def main(arguments: list[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    parser = argparse.ArgumentParser(prog="crossnav", description="A local planner for every robot body.")
    subparsers = parser.add_subparsers(dest="command", required=True)
    for name, summary in COMMANDS.items():
        subparsers.add_parser(name, help=summary)
    command = parser.parse_args(arguments[:1]).command
    try:
        module = importlib.import_module(f"crossnav.cli.{command}")
        options = getattr(module, "own_options", list)(arguments[1:])
        tyro.cli(module.run, args=options, prog=f"crossnav {command}")
    except (CrossnavError, OSError) as error:
        sys.exit(f"crossnav {command}: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
