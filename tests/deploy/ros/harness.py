"""Running `crossnav ros` and the simulated robot as two processes, with a network of their own."""

import functools
import importlib.util
import inspect
import math
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

from benchmarks.isolation import ISOLATED, can_isolate
from crossnav.deploy.ros.graph import joined
from crossnav.deploy.simulated_robot import SimulatedRobot, Simulation
from crossnav.worlds.world import BOX, World

ROOT, STAND_INS = Path(__file__).parents[3], Path(__file__).with_name("stand_ins")
WALLS = [(3, 0, 0.2, 0.6), (-2, 0, 0.1, 3), (9, 0, 0.1, 3), (3.5, 3, 5.5, 0.1), (3.5, -3, 5.5, 0.1)]
ROOM = World("room", (-2, -3, 9, 3), np.array([(x, y, 0, 2, True, a, b, 0) for x, y, a, b in WALLS], BOX))
"""The way from (0, 0) to (6, 0) leads round a block."""
PATIENCE = 60


@functools.cache
def built(distribution):
    """A folder with that distribution's `nav2_msgs`."""
    folder, builder = tempfile.TemporaryDirectory(), Path(__file__).with_name("nav2_interfaces.py")
    done = subprocess.run(
        [sys.executable, builder, distribution, folder.name], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return folder


def isolated(stand_ins=False, nav2=None, **variables):
    """Run a test's body in a process with a loopback-only network. Its file must end as test_node.py does."""

    def decorate(body):
        @functools.wraps(body)
        def test():
            if importlib.util.find_spec("rclpy") is None:
                pytest.skip("rclpy is not installed")
            if not can_isolate():
                pytest.skip("unshare cannot make a network namespace here")
            paths = [ROOT, *[STAND_INS] * stand_ins, os.environ.get("PYTHONPATH", ROOT)]
            environment = {**os.environ, **variables}
            if nav2:
                if not shutil.which("g++"):
                    pytest.skip("g++ is needed to build nav2_msgs")
                paths.append(built(nav2).name)
                environment["LD_LIBRARY_PATH"] = f"{paths[-1]}:{os.environ.get('LD_LIBRARY_PATH', '')}"
            environment["PYTHONPATH"] = os.pathsep.join(map(str, paths))
            command = [*ISOLATED, sys.executable, inspect.getfile(body), body.__name__]
            done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=900)
            assert done.returncode == 0, done.stdout + done.stderr

        return test

    return decorate


@contextmanager
def driven(*arguments, simulated_as="go2", policy="teacher", **simulation):
    """The simulated robot at (0, 0), and the process that drives it."""
    simulation = Simulation(simulated_as, ROOM, **{"clock": True, **simulation})
    command = [sys.executable, "-m", "crossnav", "ros", "--robot", "go2", "--policy", policy, *arguments]
    command += ["--ros-args", "-r", "__ns:=/sim", "-p", f"use_sim_time:={str(simulation.clock).lower()}"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as driver:
        try:
            with joined("simulated_robot", "sim") as (node, executor, _):
                simulated = SimulatedRobot(node, executor, simulation)
                simulated.simulator.reset(0, 0, {"start": (0, 0, 0), "goal": (6, 0)})
                simulated.run(600, lambda: simulated.status or driver.poll() is not None)
                yield simulated, driver
        finally:
            driver.kill()
            print(driver.stderr.read())


def wait_for(robot, *words):
    assert robot.run(PATIENCE, lambda: all(word in robot.status for word in words)), robot.status


def set_off(robot, points=((6, 0),), **how):
    assert robot.wait_for_driver(), robot.status
    robot.publish_route(points, **how)
    get_going(robot)


def get_going(robot):
    assert robot.run(PATIENCE, lambda: robot.speed > 0.4 and any(robot.command)), robot.status


def arrives(robot, place=(6, 0)):
    wait_for(robot, "arrived")
    assert math.dist(robot.pose[:2], place) < 0.31
    assert not robot.simulator.batch.reports["collided"][0]


def time_to_stop(robot, since):
    """Seconds from `since` to the first of an unbroken run of stops."""
    robot.run(0.7)
    moving = max(index for index, (_, twist) in enumerate(robot.commands) if max(map(abs, twist)) > 1e-6)
    return robot.commands[moving + 1][0] - since


def ends_with_a_stop(robot, driver):
    assert robot.run(PATIENCE, lambda: driver.poll() is not None)
    robot.run(0.2)
    assert robot.commands[-1][1] == (0, 0, 0)
