"""Features' times at a usual size and at ten times that: python benchmarks/features.py [NAME...]

Inputs are drawn at random. Each feature first runs once, so that no time includes compiling.
"""

import itertools
import json
import math
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import gymnasium as gym
import numpy as np
from PIL import Image

import crossnav
from crossnav import ENV_ID, Cloud, Navigator, Scan
from crossnav.envs.sb3 import NavigationVecEnv
from crossnav.libraries.minari import export_episodes
from crossnav.libraries.sb3 import VecFlatObservation

RNG, NUMBERS, REST = np.random.default_rng(7), itertools.count(), (0, 0, 0)
FEATURES = {}


def feature(unit, usual, calls=1):
    """Register a function from a size and a folder to the call that is timed."""
    return lambda prepare: FEATURES.setdefault(prepare.__name__, (unit, usual, calls, prepare))


def command(*arguments):
    subprocess.run([sys.executable, "-m", "crossnav", *map(str, arguments)], check=True, capture_output=True)


def stepper(reading, path=None):
    navigator, clock = Navigator("go2"), itertools.count(step=0.1)

    def step():
        if path is not None:
            navigator.follow(path)
        now = next(clock)
        sent = navigator.step(reading(now), (1.5, 3), REST, now)
        assert sent.status in ("driving", "braking"), sent.reason

    return step


def scans(beams, **placing):
    ranges = 4 + np.sin(np.linspace(0, 10 * math.pi, beams)) + RNG.normal(0, 0.005, beams)
    return lambda now: Scan(ranges, -math.pi, 2 * math.pi / beams, stamp=now, **placing)


@feature("beams", 1080, 20)
def navigator_step(size, _):
    return stepper(scans(size))


@feature("beams in each", 1080, 20)
def navigator_step_with_four_lidars(size, _):
    lidars = [scans(size, sensor_pose=(0, 0, 0.2, 0, 0, turn)) for turn in range(4)]
    return stepper(lambda now: [lidar(now) for lidar in lidars])


@feature("points", 20_000, 20)
def navigator_step_on_a_cloud(size, _):
    around = RNG.uniform(4, 7, size) * np.exp(2j * math.pi * RNG.random(size))
    points = np.c_[around.real, around.imag, RNG.uniform(-0.35, 1, size)].astype(np.float32)
    return stepper(lambda now: Cloud(points, now))


@feature("points", 1000, 20)
def navigator_follow_and_step(size, _):
    along = np.arange(size) * 0.05
    return stepper(scans(1080), np.c_[along, np.sin(along / 3)])


@feature("posts", 100, 3)
def build_world_and_reset(size, _):
    side = 3 * math.sqrt(size)
    posts = np.c_[RNG.uniform(0, side, (size, 2)), np.full(size, 0.1)]
    return lambda: gym.make(ENV_ID, scene=crossnav.build_world((side, side), posts=posts)).reset(seed=0)


def suite_file(size, folder):
    Image.fromarray(np.full((400, 400), 254, np.uint8)).save(folder / "hall.pgm")
    limits = {"negate": 0, "occupied_thresh": 0.65, "free_thresh": 0.196}
    (folder / "hall.yaml").write_text(
        json.dumps({"image": "hall.pgm", "resolution": 0.05, "origin": REST} | limits)
    )
    episodes = [
        {"start": row[:3], "goal": row[3:]} for row in RNG.uniform(2, 18, (size, 5)).round(1).tolist()
    ]
    for episode in episodes:
        episode["start"][2] = 0
    (folder / "suite.yaml").write_text(json.dumps({"version": 1, "map": "hall.yaml", "episodes": episodes}))
    return folder / "suite.yaml"


@feature("episodes", 50)
def evaluate_command_on_a_suite_file(size, folder):
    suite = suite_file(size, folder)
    return lambda: command("evaluate", "teacher", "--scene", suite, "--no-references")


@feature("people", 200)
def read_pedestrians_and_reset(size, folder):
    rows = [
        (10 * (3 * person + step), person, 0.5 * step, lane)
        for person, lane in enumerate(RNG.uniform(0, 8, size))
        for step in range(30)
    ]
    np.savetxt(path := folder / f"people-{size}.txt", rows)
    return lambda: gym.make(ENV_ID, scene=f"people:{path}").reset(seed=0)


@feature("episodes", 11)
def evaluate_command_in_crowds(size, folder):
    options = "--scene", "random-crowds", "--episodes", size, "--out"
    return lambda: command("evaluate", "student", *options, folder / str(next(NUMBERS)))


@feature("episodes", 2)
def oracle_in_crowds(size, _):
    return lambda: crossnav.evaluate("oracle", scene="random-crowds", episodes=size, teacher=None, workers=1)


@feature("bodies", 1)
def show_command_in_traffic(size, folder):
    options = "--robot", *["go2"] * size, "--scene", "random-traffic", "--out"
    return lambda: command("show", "student", *options, folder / f"{next(NUMBERS)}.gif")


@feature("environments", 64, 50)
def flat_view_step(size, _):
    envs = VecFlatObservation(NavigationVecEnv(size))
    envs.reset()
    return lambda: envs.step(np.zeros(size, int))


@feature("observations", 64, 10)
def student_on_a_batch(size, _):
    student, batch = crossnav.load_policy("student"), NavigationVecEnv(size, motion=True).reset()
    return lambda: student.predict(batch)


@feature("episodes", 10)
def export_to_minari(size, folder):
    os.environ["MINARI_DATASETS_PATH"] = str(folder)
    return lambda: export_episodes(f"crossnav/timed-v{next(NUMBERS)}", episodes=size)


def seconds(call, calls):
    began = time.perf_counter()
    for _ in range(calls):
        call()
    return (time.perf_counter() - began) / calls


def main(names, folder):
    for name in names or FEATURES:
        unit, usual, calls, prepare = FEATURES[name]
        prepare(usual, folder)()
        small, large = (1e3 * seconds(prepare(size, folder), calls) for size in (usual, 10 * usual))
        print(f"| {name.replace('_', ' ')} | {usual:,} {unit} | {small:,.2f} | {large:,.2f} |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1:], Path(scratch))
