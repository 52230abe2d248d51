"""`crossnav study`: the paper's comparisons and ablations."""

from pathlib import Path
from typing import Any, Literal

from crossnav.cli.options import needing_extra

with needing_extra("train"):
    from crossnav.algorithms.study import VARIANTS, config_of_study, study
    from crossnav.cli.overrides import Overrides, configured


def run(
    out: Path,
    settings: Overrides,
    preset: Literal["quick", "full"] | None = None,
    config: Path | None = None,
    seeds: int = 3,
    variants: tuple[str, ...] = tuple(VARIANTS),
    test_episodes: int = 180,
    throttle: int = 256,
    paper_steps: int = 4,
    workers: int | None = None,
    device: Literal["auto", "cpu", "cuda"] = "auto",
) -> None:
    """Train every variant on an equal budget, and write OUT/study.md. The same command resumes it.

    Args:
        out: The study's folder.
        settings: Those of `crossnav distill`, for all variants.
        preset: The budget of each training. Default: quick.
        config: A YAML or JSON file of settings, which override the preset.
        seeds: Trainings of each variant.
        variants: Which to train.
        test_episodes: On `standard`, for each training, robot and level of dropout.
        throttle: The throttled teacher's budget.
        paper_steps: How many times as many gradient steps the paper's smaller network takes.
        workers: Trainings at once. Default: one a core, as far as memory allows.
        device: Where to train. auto takes a GPU when there is one.
    """
    shared = configured(preset, config, settings, config_of_study(out.expanduser()))
    sizes: dict[str, Any] = {"seeds": seeds, "episodes": test_episodes, "throttle": throttle}
    print(
        study(
            out, shared, variants=variants, paper_steps=paper_steps, workers=workers, device=device, **sizes
        )
    )
