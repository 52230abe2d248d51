"""A leap of the clock is survived. It runs in a process of its own, so that a crash fails only this test."""

import math
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from itertools import product

import numpy as np

import crossnav

LEAPS = (2, 3600, 1.8e9, -3600, -1.8e9)


def last_statuses():
    student, statuses = crossnav.load_policy("student"), set()
    for leap, yaw_rate, has_pose in product(LEAPS, (0.5, 1e-4), (True, False)):
        navigator = crossnav.Navigator("go2", student)
        for step in range(12):
            now, pose = step / 10 + leap * (step >= 5), (0, 0, yaw_rate * step / 10) if has_pose else None
            scan = crossnav.Scan(np.full(360, 3.0), -math.pi, math.tau / 360, 0.1, 30, stamp=now)
            command = navigator.step(scan, (2, 0), (0, 0, yaw_rate), now, pose=pose)
            assert np.isfinite([*command.twist, *navigator.observation["ranges"]]).all()
        statuses.add(command.status)
    return statuses


def test_the_robot_drives_on_after_a_leap_either_way():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert pool.submit(last_statuses).result() == {"driving"}
