"""Distil a slow planner that we did not write: pytorch_mppi. It gives only twists, which is enough."""

from pathlib import Path

import torch
import tyro
from pytorch_mppi import MPPI

import crossnav
from crossnav.algorithms.config import Config
from crossnav.algorithms.distill import distill

BEAMS = torch.polar(torch.ones(128), torch.linspace(-torch.pi, torch.pi, 129)[:-1])
ONE = torch.ones(3)


class Planner:
    symmetric = True

    def reset(self) -> None:
        self.mppi = MPPI(self.move, self.cost, 6, ONE.diag() / 6, 1000, 24, u_min=-ONE, u_max=ONE)

    def predict(self, observation: dict):
        """(vx, vy, yaw rate) in shares of the body's limits."""
        seen = {key: torch.as_tensor(value) for key, value in observation.items()}
        self.points = (seen["ranges"] * BEAMS)[::2]
        self.body, self.goal = seen["descriptor"], torch.polar(*seen["goal"])
        return self.mppi.command(torch.cat([0 * ONE, seen["twist"]])).numpy()

    def move(self, state: torch.Tensor, shares: torch.Tensor) -> torch.Tensor:
        pose, twist, most = state[:, :3], state[:, 3:], 0.1 * self.body[10:13]
        twist = twist + (shares * self.body[4:7] - twist).clamp(-most, most)
        cos, sin, (vx, vy, turn) = pose[:, 2].cos(), pose[:, 2].sin(), 0.1 * twist.T
        return torch.cat([pose + torch.stack([cos * vx - sin * vy, sin * vx + cos * vy, turn], 1), twist], 1)

    def cost(self, state: torch.Tensor, shares: torch.Tensor) -> torch.Tensor:
        cos, sin, (front, rear, side) = state[:, 2:3].cos(), state[:, 2:3].sin(), self.body[:3]
        x, y = self.points.real - state[:, :1], self.points.imag - state[:, 1:2]
        along = (cos * x + sin * y - (front - rear) / 2).abs() - (front + rear) / 2
        gap = torch.maximum(along, (cos * y - sin * x).abs() - side).amin(1)
        way = self.goal - torch.complex(state[:, 0], state[:, 1])
        askew = (1 - (way.angle() - state[:, 2]).cos()) * way.abs().clamp(max=1)
        return 15 * way.abs() + 4 * askew + 300 * (gap < 0.06) + 30 * (-8 * gap.relu()).exp()


def main(out: Path = Path("runs/mppi"), rounds: int = 6, episodes: int = 32, steps: int = 200):
    mix = {"robot": "go2", "scenes": "random", "rates": "10", "faults": "", "easy_share": 1, "beta": 0.5}
    budget = {"rounds": rounds, "episodes": episodes, "steps": steps, "states_per_episode": 600}
    noisy = {"softness": 1, "temperature": 0.01, "regret_weight": 0, "expected_regret_weight": 0}
    config = Config(**mix, **budget, **noisy, validation_episodes=0, final_episodes=0)
    distill(out, config, teacher=Planner, resume=True)
    results = crossnav.evaluate([out, Planner], "go2", "standard", min(3 * episodes, 90), teacher=None)
    print(results)
    return results


if __name__ == "__main__":
    tyro.cli(main)
