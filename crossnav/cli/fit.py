"""`crossnav fit`: a body's dynamics, and the envelope of its gait, from how it moves."""

from pathlib import Path
from typing import Literal

import numpy as np
import tyro

from crossnav.deploy.replay.bags import read_twists
from crossnav.envs.physics import require_backend
from crossnav.errors import CrossnavError
from crossnav.outputs import require_new
from crossnav.robot.descriptor import Descriptor
from crossnav.robot.fitting import AXES, Fit, fit_dynamics


def run(
    robot: tyro.conf.Positional[str],
    out: Path | None = None,
    bag: Path | None = None,
    cmd_vel: str | None = None,
    odom: str | None = None,
    backend: Literal["mujoco", "isaaclab"] = "mujoco",
    seconds: float = 600,
    seed: int = 0,
) -> None:
    """Fit a robot's acceleration limits and lag to a simulated walk or to a bag, and print its descriptor.

    Args:
        robot: A preset or a descriptor file.
        out: Also save the descriptor to this new YAML or JSON file.
        bag: A ROS 1 or ROS 2 recording of any robot being driven: starts, stops and turns at full speed.
        cmd_vel: The bag's topic of commands, if it has several.
        odom: The bag's topic of odometry, if it has several.
        backend: Where a Go2 or B2 walks, if no bag is given. The envelope grows to what its legs sweep.
        seconds: How long it walks, on random primitives.
        seed: Of those primitives.
    """
    declared = Descriptor.load(robot)
    if out is not None:
        require_new(out)
    if bag is not None:
        fit = fit_dynamics(declared, read_twists(bag, cmd_vel, odom))
    elif cmd_vel or odom:
        raise CrossnavError("--cmd-vel and --odom name topics of a bag; give --bag too.")
    else:
        require_backend(backend)
        from crossnav.envs.physics.survey import random_commands, walk, with_swept_envelope

        walked = walk(declared, random_commands(declared, seconds, seed), backend)
        fit = fit_dynamics(with_swept_envelope(declared, walked), walked.recording())
    print(_summary(fit))
    if out is not None:
        out.parent.mkdir(parents=True, exist_ok=True)
        fit.robot.save(out)


def _summary(fit: Fit) -> str:
    """YAML that `Descriptor.load` reads."""
    before, after = (
        np.array2string(e, precision=3, separator=", ") for e in (fit.error_before, fit.error_after)
    )
    lines = [f"# RMS error of the predicted vx, vy and yaw rate: {before} before, {after} after."]
    if idle := [name for name, speed in AXES if name not in fit.fitted and getattr(fit.robot, speed)]:
        lines.append(f"# Not fitted, because the commands hardly change: {', '.join(idle)}.")
    return "\n".join(lines + [f"{name}: {value}" for name, value in fit.robot.to_dict().items()])
