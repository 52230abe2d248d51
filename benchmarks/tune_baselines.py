"""Search DWA's or MPPI's parameters on training scenes: python benchmarks/tune_baselines.py dwa

Needs the `cma` package. Each generation drives fresh episodes, the same for all of its candidates, so the
search cannot fit any of them. It prints the mean of the search, which is what each weights class holds.
"""

import json
from typing import Literal

import cma
import numpy as np
import tyro

from crossnav import Descriptor, load_policy
from crossnav.envs.settings import Settings
from crossnav.evaluation.episodes import run_episodes
from crossnav.robot.coverage import sample_descriptor

PRESETS = [Descriptor.load(name) for name in ("go2", "b2", "jackal")]
FIRST_SEED = 1_000_000
COLLISION, TIMEOUT, SLOWNESS = 1.5, 1.0, 0.1
"""An episode's loss: either failure, or on arrival the time over that of the route at full speed."""


def draw_body(rng):
    return PRESETS[rng.integers(len(PRESETS))] if rng.random() < 0.5 else sample_descriptor(rng)


def loss(policy, seeds):
    losses = []
    for scene in ("random", "random-hard"):
        settings = Settings(draw_body, scene, action_mode="twist")
        for one in run_episodes(policy, settings, seeds)[0]:
            if one.outcome == "success":
                speed = draw_body(np.random.default_rng(one.seed).spawn(1)[0]).to_body()["max_vx"]
                losses.append(SLOWNESS * min(one.time * speed / one.route_length, 4))
            elif one.outcome != "unfit":
                losses.append(TIMEOUT if one.outcome == "timeout" else COLLISION)
    return float(np.mean(losses))


def main(
    name: tyro.conf.Positional[Literal["dwa", "mppi"]],
    generations: int = 40,
    population: int = 12,
    episodes: int = 16,
    spread: float = 0.5,
    seed: int = 1,
):
    """Run CMA-ES on the logarithms of the parameters, from their present values.

    Args:
        episodes: For each candidate, in each of the two kinds of scene.
    """
    policy = load_policy(name)
    names, start = policy.weights.dtype.names, np.array(policy.weights.item())

    def parameters(point):
        values = dict(zip(names, start * np.exp(point), strict=True))
        if "memory" in values:  # A correlation stays under 1.
            index = names.index("memory")
            values["memory"] = start[index] ** np.exp(-point[index])
        return values

    options = {"popsize": population, "seed": seed, "verbose": -9}
    search = cma.CMAEvolutionStrategy(np.zeros(len(names)), spread, options)
    for generation in range(generations):
        first = seed * FIRST_SEED + generation * episodes
        points, losses = search.ask(), []
        for point in points:
            policy.weights[0] = tuple(parameters(point).values())
            losses.append(loss(policy, range(first, first + episodes)))
        search.tell(points, losses)
        mean = {key: float(f"{value:.3g}") for key, value in parameters(search.mean).items()}
        print(f"{generation}: median loss {np.median(losses):.3f} {json.dumps(mean)}", flush=True)


if __name__ == "__main__":
    tyro.cli(main)
