"""`crossnav show`: an episode as a GIF."""

from pathlib import Path

import tyro

from crossnav.cli.options import OneOfEach, Several, flattened, given
from crossnav.errors import CrossnavError, require_integer
from crossnav.evaluation.animation import animate
from crossnav.evaluation.conditions import list_conditions, named, open_scenes
from crossnav.outputs import require_new, write_new
from crossnav.policies.loading import load_policy
from crossnav.policies.views.wrappers import load_wrappers


def run(
    policy: tyro.conf.Positional[str],
    settings: OneOfEach,
    out: Path = Path("run.gif"),
    robot: Several[str] = [],  # noqa: B006 (tyro appends to a copy)
    scene: str = "standard",
    seed: int = 0,
    start: tuple[float, float, float] | None = None,
    goal: tuple[float, float] | None = None,
    wrappers: Several[str] = [],  # noqa: B006
    shield: bool = False,
    stochastic: bool = False,
    size: int | None = None,
) -> None:
    """Record an episode as a GIF.

    Args:
        policy: student, teacher, teacher:N, oracle, gap, dwa, mppi, random, a run's folder, an ONNX file or
            module:attribute.
        settings: The environment's.
        out: The new GIF file.
        robot: Presets or files. Several drive side by side, from one start to one goal. Default: go2.
        scene: A suite, a family, random, a map's YAML, a suite file, barn:DIR or file.py:function.
        seed: Which episode; the same one as in `crossnav evaluate`.
        start: x, y and yaw in the map's frame, in place of the seed's.
        goal: x and y in the map's frame, in place of the seed's.
        wrappers: Observation wrappers that model your sensor, as module:attribute, innermost first.
        shield: Put the safety shield around the policy.
        stochastic: Call the policy with deterministic=False.
        size: Each robot's picture, in pixels. Default: 512 for one, 320 for several.
    """
    out = out.expanduser()
    if out.suffix.lower() != ".gif":
        raise CrossnavError(f"{out} does not end in .gif; give --out a GIF's name.")
    require_new(out)
    conditions = list_conditions(named(flattened(robot), str), open_scenes(scene), given(settings), 1, seed)
    robots = {condition.robot: condition.settings for condition in conditions}
    size = require_integer("size", (512 if len(robots) == 1 else 320) if size is None else size, 160, 1024)
    options = {"start": start, "goal": goal}
    sensor = load_wrappers(flattened(wrappers))
    gif, endings = animate(load_policy(policy), robots, seed, options, shield, not stochastic, size, sensor)
    write_new(out, gif)
    for name, (outcome, time, (x, y, _), _) in endings.items():
        print(f"{name}: {outcome} after {time:.2f} s, at ({x:.3f}, {y:.3f})")
    print(f"Wrote {out} ({len(gif) / 1024:,.0f} KiB).")
    for name, ending in endings.items():
        if ending.outcome == "error":
            raise CrossnavError(f"policy '{policy}' failed for {name} at seed {seed}: {ending.message}.")
