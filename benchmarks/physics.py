"""Every figure of docs/legged.md, for one back end.

    python benchmarks/physics.py mujoco
    .venv-isaaclab/bin/python benchmarks/physics.py isaaclab

Everything runs in this process, and times are its CPU time. Set OMP_NUM_THREADS=1.
"""

import itertools
import tempfile
import time
from contextlib import closing
from pathlib import Path
from typing import Literal

import gymnasium as gym
import numpy as np
import tyro

import crossnav
from crossnav.envs.backends import make_simulator
from crossnav.envs.settings import Settings
from crossnav.envs.stepping import sense
from crossnav.evaluation.episodes import run_episodes
from crossnav.evaluation.metrics import METRICS, summarize, tabulate
from crossnav.evaluation.rollout import Rollout

Part = Literal["success", "speed", "ranges", "gait", "dagger"]
SCENES = 18
TROTS = ("go2-trot", "b2-trot")
COLUMNS = ("success", "collision", "timeout", "time", "parity", "switch_parity", "repeat_parity")


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def heading(*cells: str) -> None:
    print()
    row(*cells)
    row(*["---"] * len(cells))


def count_falls(policy: object, settings: Settings, seeds: list[int], shield: bool) -> int:
    """Measures do not tell a fall from a touch, so the episodes that ended in either are run again."""
    if not seeds:
        return 0
    with closing(make_simulator(settings, len(seeds))) as simulator:
        rollout = Rollout(simulator, policy, seeds, shield)
        while len(rollout.rows):
            rollout.step()
        return int(simulator.fallen.sum())


def measure_success(backend: str, name: str, scene: str) -> None:
    policy, teacher = crossnav.load_policy(name), crossnav.load_policy("teacher")
    if backend == "mujoco":
        robots, seeds = ("go2-trot", "go2", "b2-trot", "b2"), range(5 * SCENES)
        conditions = [
            (robot, *rest) for robot in robots for rest in itertools.product((10, 100), (False, True))
        ]
    else:
        conditions, seeds = [(robot, 10, False) for robot in TROTS], range(SCENES)
    heading("Robot", "Hz", "Shield", "Reached", "Falls", *(METRICS[column].label for column in COLUMNS))
    for robot, rate, shield in conditions:
        settings = Settings(robot, scene, control_hz=rate, backend=backend)
        measures, _ = run_episodes(policy, settings, seeds, None if shield else teacher, shield)
        estimates, cells = summarize(tabulate([measures]), np.array(seeds) % SCENES), []
        for column in COLUMNS:
            text, estimate = METRICS[column].text, estimates.get(column)
            cells.append(text(estimate.value) if estimate else "")
            if column in ("success", "parity") and estimate:
                cells[-1] += f" ({text(estimate.low)}-{text(estimate.high)})"
        falls = count_falls(
            policy, settings, [one.seed for one in measures if one.outcome == "collision"], shield
        )
        reached = sum(one.outcome == "success" for one in measures)
        row(robot, rate, "on" if shield else "off", f"{reached}/{len(seeds)}", falls, *cells)


def measure_speed(backend: str, name: str, scene: str) -> None:
    """Through `gym.make` or `gym.make_vec`, with the policy and the resets. The first step is not timed."""
    policy, count = crossnav.load_policy(name), 1 if backend == "mujoco" else SCENES
    heading("Robot", "Hz", "Environments", "Simulated seconds per CPU second")
    for robot, rate in itertools.product(TROTS, (10, 100) if count == 1 else (10,)):
        settings = {"descriptor": robot, "scene": scene, "control_hz": rate, "backend": backend}
        many = {"num_envs": count, "vectorization_mode": "vector_entry_point"}
        make, options = (gym.make, settings) if count == 1 else (gym.make_vec, settings | many)
        with closing(make("CrossEmbodimentNav-v0", **options)) as env:
            seconds, seeds = 200 if count == 1 else 4, itertools.count()
            observation = env.step(policy.predict(env.reset(seed=next(seeds))[0])[0])[0]
            began = time.process_time()
            for _ in range(seconds * rate):
                observation, _, terminated, truncated, _ = env.step(policy.predict(observation)[0])
                if count == 1 and (terminated or truncated):
                    observation, _ = env.reset(seed=next(seeds))
            row(robot, rate, count, f"{count * seconds / (time.process_time() - began):.0f}")


def measure_ranges(backend: str, _: str, scene: str) -> None:
    """At the start, and after a second of standing, against the planar simulator at the same pose."""
    heading("Robot", "Ranges", "Greatest difference at the start (mm)", "After standing for 1 s (mm)")
    for robot in TROTS:
        with closing(make_simulator(Settings(robot, scene, backend=backend), SCENES)) as legged:
            for seed in range(SCENES):
                legged.reset(seed, seed)
            gaps = []
            for steps in (0, 10):
                for _ in range(steps):
                    legged.step(np.zeros(SCENES, int))
                ranges = legged.observations()["ranges"]
                sense(legged.batch, 0, SCENES)
                gaps.append(f"{1000 * np.abs(ranges - legged.batch.seen).max():.2f}")
        row(robot, ranges.size, *gaps)


def measure_gait(backend: str, *_: str) -> None:
    """The presets, on random primitives that they were not fitted to."""
    from crossnav.envs.physics.quadrupeds import load_quadruped
    from crossnav.envs.physics.survey import random_commands, swept_extents, walk
    from crossnav.robot.fitting import prediction_error

    seconds = 1200 if backend == "mujoco" else 120
    heading(
        "Robot", "Seconds", "RMS error of vx, vy, yaw rate", "Samples outside the envelope", "Farthest (mm)"
    )
    for name in ("go2", "b2"):
        robot = crossnav.Descriptor.load(name)
        walked = walk(robot, random_commands(robot, seconds, seed=1), backend)
        extents = swept_extents(load_quadruped(name), walked.states.ravel())
        for preset in (name, f"{name}-trot"):
            body = crossnav.Descriptor.load(preset)
            beyond = (extents - (body.front, body.rear, body.half_width, body.half_width, body.height)).max(1)
            errors = ", ".join(f"{error:.3f}" for error in prediction_error(body, walked.recording()))
            row(preset, seconds, errors, f"{np.mean(beyond > 0):.2%}", f"{1000 * max(beyond.max(), 0):.0f}")


def measure_dagger(backend: str, *_: str) -> None:
    """One small round from scratch, against the same round cut to one gradient step."""
    from crossnav.algorithms.config import Config
    from crossnav.algorithms.distill import distill

    small = {"robot": TROTS[0], "backend": backend, "form": "paper", "rounds": 1, "episodes": 32}
    small |= {"batch_size": 256, "validation_episodes": 0, "final_episodes": 0}
    teacher, planar = crossnav.load_policy("teacher"), Settings(TROTS[0], "validation")
    heading("Gradient steps", "Labelled states", "Mean loss", "Parity on validation, in the plane")
    for steps in (1, 400):
        with tempfile.TemporaryDirectory() as folder:
            run, config = Path(folder, "run"), Config().updated(small | {"steps": steps})
            record = distill(run, config, workers=1, progress=False)["rounds"][0]
            measures, _ = run_episodes(crossnav.load_policy(str(run)), planar, range(SCENES), teacher)
        parity = sum(one.agreed for one in measures) / sum(one.steps for one in measures)
        row(steps, record["samples"], f"{record['training']['loss']:.2f}", f"{parity:.1%}")


def main(
    backend: tyro.conf.Positional[Literal["mujoco", "isaaclab"]],
    policy: str = "student",
    scene: Literal["standard", "validation"] = "standard",
    parts: tuple[Part, ...] = ("success", "speed", "ranges", "gait", "dagger"),
) -> None:
    """Print each part as a Markdown table."""
    for part in parts:
        globals()[f"measure_{part}"](backend, policy, scene)


if __name__ == "__main__":
    tyro.cli(main)
