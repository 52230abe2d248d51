"""`crossnav distill`: train, evaluate and export a policy."""

from pathlib import Path
from typing import Literal

from crossnav.cli.options import needing_extra

with needing_extra("train"):
    from crossnav.algorithms.distill import distill, stored_config
    from crossnav.cli.overrides import Overrides, configured


def run(
    out: Path,
    settings: Overrides,
    preset: Literal["quick", "full"] | None = None,
    config: Path | None = None,
    resume: bool = False,
    workers: int | None = None,
    ray: str | None = None,
    device: Literal["auto", "cpu", "cuda"] = "auto",
    cuda_graph: bool = True,
) -> None:
    """Distil a planner into one small network, evaluate it, and export it as OUT/policy.onnx.

    Args:
        out: A new folder for the run.
        settings: Each overrides the preset and the file.
        preset: The budget: minutes on two cores, or up to two hours. Default: quick.
        config: A YAML or JSON file of settings, which override the preset.
        resume: Go on from the run's last round, with its own settings.
        workers: Processes for rollouts and evaluation. Default: one a core.
        ray: Use the Ray cluster at this address in their place.
        device: Where to train. auto takes a GPU when there is one.
        cuda_graph: On a GPU, replay each gradient step as one CUDA graph.
    """
    chosen = configured(preset, config, settings, stored_config(out.expanduser()) if resume else None)
    distill(out, chosen, resume=resume, workers=workers, ray=ray, device=device, cuda_graph=cuda_graph)
    print(f"The policy is {out / 'policy.onnx'}.")
