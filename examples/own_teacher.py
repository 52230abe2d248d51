"""Distil a slow planner that we did not write: pytorch_mppi. It gives only twists, which is enough."""

from pathlib import Path

import torch
import tyro
from pytorch_mppi import MPPI

import crossnav
from crossnav.algorithms.config import Config
from crossnav.algorithms.distill import distill

DIRECTIONS = torch.polar(torch.ones(128), torch.linspace(-torch.pi, torch.pi, 129)[:-1])


class Planner:
    symmetric = True

    def reset(self) -> None:
        limits, rest = torch.ones(3), torch.zeros(20, 3)
        self.mppi = MPPI(
            self.move, self.cost, 6, torch.eye(3) / 6, 1000, 20, u_min=-limits, u_max=limits, U_init=rest
        )

    def predict(self, observation: dict):
        """(vx, vy, yaw rate) in shares of the body's limits."""
        seen = {key: torch.as_tensor(value) for key, value in observation.items()}
        self.body, points = seen["descriptor"], seen["ranges"] * DIRECTIONS
        self.x, self.y, self.goal = points.real, points.imag, torch.polar(*seen["goal"])
        return self.mppi.command(torch.cat([torch.zeros(3), seen["twist"]])).numpy()

    def move(self, state: torch.Tensor, shares: torch.Tensor) -> torch.Tensor:
        most = 0.1 * self.body[10:13]
        twist = state[:, 3:] + (shares * self.body[4:7] - state[:, 3:]).clamp(-most, most)
        cos, sin, (vx, vy, turn) = state[:, 2].cos(), state[:, 2].sin(), (twist + state[:, 3:]).T / 20
        return torch.cat(
            [state[:, :3] + torch.stack([cos * vx - sin * vy, sin * vx + cos * vy, turn], 1), twist], 1
        )

    def cost(self, state: torch.Tensor, shares: torch.Tensor) -> torch.Tensor:
        cos, sin, (front, rear, side) = state[:, 2:3].cos(), state[:, 2:3].sin(), self.body[:3]
        x, y = self.x - state[:, :1], self.y - state[:, 1:2]
        along = (cos * x + sin * y - (front - rear) / 2).abs() - (front + rear) / 2
        gap = torch.maximum(along, (cos * y - sin * x).abs() - side).amin(1)
        way = self.goal - torch.complex(state[:, 0], state[:, 1])
        facing = (way.angle() - state[:, 2]).cos() - 1
        return (
            4 * way.abs()
            - facing * way.abs().clamp(max=1)
            + 100 * (gap < 0.04)
            + 4 * (-10 * gap.relu()).exp()
        )


def main(out: Path = Path("runs/mppi"), rounds: int = 4, episodes: int = 48, steps: int = 250) -> float:
    mix = {"robot": "go2", "scenes": "random", "rates": "10", "faults": "", "easy_share": 1}
    budget = {"rounds": rounds, "episodes": episodes, "steps": steps, "states_per_episode": 600}
    distill(
        out, Config(**mix, **budget, validation_episodes=0, final_episodes=0), teacher=Planner, resume=True
    )
    results = crossnav.evaluate([out, Planner], "go2", "standard", min(2 * episodes, 90), teacher=None)
    print(results)
    return results.summaries[1].latency["p50"] / results.summaries[0].latency["p50"]


if __name__ == "__main__":
    tyro.cli(main)
