"""`crossnav compile`: fill the cache of kernels ahead of time, by a short run of each part."""

import os
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

import tyro
from PIL import Image

import crossnav
from crossnav.cli.options import needing_extra
from crossnav.envs.navigation import NavigationEnv
from crossnav.errors import CrossnavError
from crossnav.kernels.progress import progress
from crossnav.perception.odometry import pose_after
from crossnav.policies.views.flat import FlatObservation

Part = Literal["navigator", "environment", "evaluation", "training"]


def run(parts: tyro.conf.Positional[tuple[Part, ...]] = (), policy: str | None = None) -> None:
    """Compile kernels now, so that no later start has to. They serve only processors of this one's model.

    Args:
        parts: navigator is all that a robot needs. evaluation and training include environment, and training
            needs its extra. Default: navigator and evaluation.
        policy: Compile for this policy too, beside the built-in ones.
    """
    folder = pose_after.stats.cache_path  # type: ignore[attr-defined]
    if not (folder and os.access(folder, os.W_OK)):
        raise CrossnavError("there is no folder to keep kernels in; set NUMBA_CACHE_DIR to a writable one.")
    policies = [] if policy is None else [crossnav.load_policy(policy)]
    for part in parts or ("navigator", "evaluation"):
        began, before = time.perf_counter(), progress.count
        _PARTS[part](policies)
        count, seconds = progress.count - before, time.perf_counter() - began
        outcome = f"compiled {count} functions in {seconds:.0f} s" if count else "already compiled"
        print(f"{part}: {outcome}")


def _navigator(policies: list) -> None:
    for policy in (None, "teacher", *policies):
        crossnav.Navigator("go2", policy)
    pose_after((0.0, 0.0, 0.0), (0.0, 0.0, 0.0), 0.0)  # The ROS node's own kernel.


def _environment(_: list) -> None:
    others: dict[str, Any] = {"guidance": "scans", "action_mode": "twist", "people": 2}
    with TemporaryDirectory() as folder:
        floor = _empty_map(Path(folder))
        for scene in (floor, "standard", "crowds", "random-traffic"):
            for settings in ({}, others):
                with FlatObservation(NavigationEnv(scene=scene, **settings)) as env:
                    env.reset(seed=0)
                    env.step(env.action_space.sample())
                    env.action_masks()
        with NavigationEnv(scene=floor) as env:
            env.reset(seed=0, options={"start": (2, 2, 0), "goal": (4, 4)})


def _empty_map(folder: Path) -> str:
    Image.new("L", (60, 60), 255).save(folder / "map.png")
    fields = "image: map.png, resolution: 0.1, origin: [0, 0, 0], occupied_thresh: 0.65, free_thresh: 0.2"
    (folder / "map.yaml").write_text(f"{{{fields}, negate: 0}}")
    return str(folder / "map.yaml")


def _evaluation(policies: list) -> None:
    _environment(policies)
    drivers = ["student", "teacher", "dwa", "mppi", "gap", "oracle", *policies]
    for scene, shield in (("standard", False), ("crowds", False), ("crowds", True)):
        crossnav.evaluate(drivers, scene=scene, episodes=1, shield=shield, workers=1, policy_timeout=None)


def _training(policies: list) -> None:
    with needing_extra("train"):
        from crossnav.algorithms.config import Config
        from crossnav.algorithms.distill import distill

    _environment(policies)
    config = Config(rounds=2, episodes=2, steps=1, validation_episodes=1, final_episodes=0)
    with TemporaryDirectory() as folder:
        distill(Path(folder, "run"), config, workers=1, device="cpu", progress=False)


_PARTS: dict[str, Callable[[list], None]] = {
    "navigator": _navigator,
    "environment": _environment,
    "evaluation": _evaluation,
    "training": _training,
}
