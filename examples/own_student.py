"""Distil the built-in teacher into a small GRU of your own.

From the command line: crossnav distill --out DIR --robot go2 --student examples/own_student.py:Recurrent
"""

from pathlib import Path

import torch
import tyro
from torch import nn

import crossnav
from crossnav.algorithms.config import Config
from crossnav.algorithms.distill import distill


class Recurrent(nn.Module):
    state_size = 64  # Leave this out, and `state` too, for a module with no memory.

    def __init__(self) -> None:
        super().__init__()
        bearings = torch.linspace(-torch.pi, torch.pi, 129)[:-1]
        self.register_buffer("axes", torch.stack([bearings.cos().abs(), bearings.sin().abs()]))
        self.scan = nn.Sequential(nn.Linear(2 * 128 + 6, 256), nn.ReLU(), nn.Linear(256, 128), nn.ReLU())
        self.previous, self.memory = nn.Embedding(44, 16), nn.GRUCell(128 + 16, self.state_size)
        self.head = nn.Sequential(nn.Linear(128 + self.state_size, 128), nn.ReLU(), nn.Linear(128, 44))

    def forward(self, observation: dict, state: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        (distance, bearing), body = observation["goal"].split(1, 1), observation["descriptor"]
        outline = 1 / torch.maximum(self.axes[0] / body[:, :1], self.axes[1] / body[:, 2:3])
        gaps = (observation["ranges"] - outline).relu()
        goal = torch.cat([distance.clamp(max=3.0), 3 * bearing.cos(), 3 * bearing.sin()], 1)
        seen = self.scan(torch.cat([(-gaps).exp(), (-5 * gaps).exp(), goal, 2 * observation["twist"]], 1))
        state = self.memory(torch.cat([seen, self.previous(observation["previous"])], 1), state)
        return self.head(torch.cat([seen, state], 1)), state


def main(out: Path = Path("runs/gru"), rounds: int = 8, episodes: int = 320, steps: int = 600):
    budget = {"rounds": rounds, "episodes": episodes, "steps": steps, "sequence_length": 8}
    mix = {"robot": "go2", "scenes": "random", "rates": "10", "faults": "", "perturbed_share": 0}
    config = Config(**budget, **mix, validation_episodes=0, final_episodes=0)
    distill(out, config, student=Recurrent, resume=True)
    results = crossnav.evaluate([out, "random"], "go2", "standard", min(episodes, 90))
    print(results)
    return results


if __name__ == "__main__":
    tyro.cli(main)
