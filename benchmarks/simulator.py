"""The environment's speed and memory beside its peers: python benchmarks/simulator.py --help

It needs gymnasium 1.x and Linux. Everything runs on one core unless it says otherwise.
"""

import json
import multiprocessing
import os
import resource
import subprocess
import time
from pathlib import Path

import gymnasium as gym
import numpy as np
import tyro

from crossnav import ENV_ID, PRIMITIVES

SECONDS = 2.0
TURNS = np.flatnonzero(~PRIMITIVES[:, :2].any(axis=1))
"""Turns on the spot, which never end an episode early."""


def single_rate(**settings):
    env = gym.make(ENV_ID, **settings)
    actions, steps, seconds = np.random.default_rng(0).choice(TURNS, 200).tolist(), 0, 0.0
    env.reset(seed=0), env.step(0)
    while seconds < SECONDS / 2:
        env.reset(seed=steps)
        began = time.perf_counter()
        for action in actions:
            env.step(action)
        steps, seconds = steps + len(actions), seconds + time.perf_counter() - began
    return steps / seconds


def batch_rate(count=256, choices=TURNS, steps=200, **settings):
    envs, rates = gym.make_vec(ENV_ID, count, **settings), []
    actions, deadline = (
        np.random.default_rng(0).choice(choices, (steps, count)),
        time.perf_counter() + SECONDS,
    )
    while not rates or time.perf_counter() < deadline:
        envs.reset(seed=len(rates) * count)
        began = time.perf_counter()
        for action in actions:
            envs.step(action)
        rates.append(actions.size / (time.perf_counter() - began))
    return float(np.median(rates))


def rate_on_core(core):
    os.sched_setaffinity(0, {core})
    return batch_rate(choices=np.arange(len(PRIMITIVES)), steps=3000)


def time_map(path):
    began = time.perf_counter()
    env = gym.make(ENV_ID, scene=path)
    env.reset(seed=0)
    print(f"{path.name}: ready in {time.perf_counter() - began:.2f} s")
    resets = []
    for seed in range(200):
        began = time.perf_counter()
        env.reset(seed=seed)
        resets.append(time.perf_counter() - began)
    print(f"resets: {np.mean(resets) * 1e3:.1f} ms, at most {max(resets) * 1e3:.1f}")


def measure(cores, peers, map):
    os.sched_setaffinity(0, cores[:1])
    rates = {}
    if peers:
        script = Path(__file__).with_name("peers.py")
        printed = subprocess.run([peers, "-I", script], stdout=subprocess.PIPE, check=True).stdout
        rates = json.loads(printed.splitlines()[-1])
    rates["gym.make"], rates["256 batched"] = single_rate(), batch_rate()
    rates["256 batched, random actions and resets"] = rate_on_core(cores[0])
    rates["256 batched, 270-degree lidar"] = batch_rate(descriptor="jackal")
    rates["256 batched, random-crowds with velocities"] = batch_rate(scene="random-crowds")
    rates["gym.make, guidance by scans"] = single_rate(guidance="scans")
    rates["gym.make, 1280 beams"] = single_rate(beams=1280)
    rates["2560 batched"] = batch_rate(2560)
    if map:
        time_map(map)
        rates["gym.make, the map"] = single_rate(scene=map)
        rates["256 batched, the map"] = batch_rate(scene=map)
    if len(cores) > 1:
        os.sched_setaffinity(0, cores[:2])
        rates["256 batched, two cores"], rates["2560 batched, two cores"] = batch_rate(), batch_rate(2560)
        with multiprocessing.get_context("spawn").Pool(2) as pool:
            rates["2 processes of 256, random actions and resets"] = sum(pool.map(rate_on_core, cores[:2], 1))
    return rates


def main(peers: Path | None = None, map: Path | None = None, passes: int = 4) -> None:
    """Print steps a second.

    Args:
        peers: The Python of an environment with jaxmarl and ir-sim.
        map: A large map's YAML.
        passes: Each row, the peers' too, is its best of so many. A shared machine's speed varies twofold.
    """
    cores = sorted(os.sched_getaffinity(0))
    rate_on_core(cores[0])
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"peak memory, 256 batched with resets: {peak:.0f} MB")
    measured = [measure(cores, peers, map) for _ in range(passes)]
    rates = {name: max(one[name] for one in measured) for name in measured[0]}
    for name, rate in rates.items():
        print(
            f"{name:<48}{rate:>12,.0f} steps/s"
            + (f"{rate / rates['JaxNav']:>9.1f} x JaxNav" if peers else "")
        )


if __name__ == "__main__":
    tyro.cli(main)
