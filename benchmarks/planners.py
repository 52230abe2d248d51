"""Each policy's time from an observation to its action, on its own drives: python benchmarks/planners.py"""

import time

import gymnasium as gym
import numpy as np

import crossnav

DRIVES = [("go2", "standard"), ("b2", "standard"), ("random", "standard"), ("go2", "hard"), ("go2", "crowds")]


def latencies(name, robot, scene, steps):
    policy, seconds, seed = crossnav.load_policy(name), [], 0
    mode = "primitive" if isinstance(policy.action_space, gym.spaces.Discrete) else "twist"
    env = gym.make(crossnav.ENV_ID, descriptor=robot, scene=scene, action_mode=mode)
    while len(seconds) < steps:
        observation, state, ended, seed = env.reset(seed=seed)[0], None, False, seed + 1
        while not ended:
            began = time.perf_counter()
            action, state = policy.predict(observation, state, deterministic=True)
            seconds.append(time.perf_counter() - began)
            observation, _, terminated, truncated, _ = env.step(action)
            ended = terminated or truncated
    return seconds[1:]


if __name__ == "__main__":
    for name, steps in (("student", 15_000), ("teacher", 15_000), ("dwa", 3000), ("mppi", 3000)):
        for robot, scene in DRIVES if steps > 3000 else DRIVES[:1]:
            p50, p95, tail = np.percentile(latencies(name, robot, scene, steps), [50, 95, 99.9]) * 1e6
            print(
                f"{name:<8}{robot:<7}{scene:<9} p50 {p50:6.0f}   p95 {p95:6.0f}   p99.9 {tail:6.0f} us",
                flush=True,
            )
