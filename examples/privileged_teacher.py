"""Distil a teacher that reads the simulator's true state into a student that sees only scans.

Any policy with `privileged = True` gets the key "truth". The oracle is one.
"""

from pathlib import Path

import tyro

import crossnav
from crossnav.algorithms.config import Config
from crossnav.algorithms.distill import distill


class Privileged:
    """Follows the oracle's plan on the true map, and keeps that plan as its state."""

    privileged = batched = symmetric = True

    def __init__(self) -> None:
        self.oracle = crossnav.load_policy("oracle")
        self.action_space = self.oracle.action_space

    def predict(self, observation: dict, state=None):
        return self.oracle.predict(observation, state)


def main(out: Path = Path("runs/privileged"), rounds: int = 4, episodes: int = 96, steps: int = 300):
    mix = {"robot": "go2", "scenes": "random", "rates": "10", "faults": "", "beta": 0.6}
    budget = {"rounds": rounds, "episodes": episodes, "steps": steps}
    config = Config(**mix, **budget, validation_episodes=0, final_episodes=0)
    distill(out, config, teacher=Privileged, resume=True)
    policies = [out, Privileged, "random"]
    results = crossnav.evaluate(policies, "go2", "standard", min(episodes, 90), teacher=None)
    print(results)
    return results


if __name__ == "__main__":
    tyro.cli(main)
