"""The tables of docs/student.md: python benchmarks/driving.py --help"""

import math
from pathlib import Path

import numpy as np
import tyro

import crossnav
from crossnav import Descriptor
from crossnav.policies.student import Student
from crossnav.robot.descriptor import PRESETS

MAPS = Path(__file__).resolve().parents[2] / "shared" / "data" / "maps"
NOT_FLOORS = ("ros1_testmap2_negate_yaw", "nav2_depot_speed_scale")
TEACHER = crossnav.load_policy("teacher")
THROTTLED = "teacher:3000"
"""Among movers, it takes about as long over a decision as the student."""
SHAPES = {
    "long tail": {"front": 0.1, "rear": 1.2, "half_width": 0.25},
    "long nose": {"front": 1.2, "rear": 0.1, "half_width": 0.25},
    "largest": {"front": 1.2, "rear": 1.2, "half_width": 0.5},
    "wide": {"front": 0.2, "rear": 0.2, "half_width": 0.5},
    "round": {"front": 0.5, "rear": 0.5, "half_width": 0.5, "corner_radius": 0.5},
    "tiny": {"front": 0.1, "rear": 0.1, "half_width": 0.1},
}
DRIVES = {
    "slow": {"max_vx": 0.2, "max_vy": 0, "max_yaw_rate": 0.5, "max_range": 3},
    "fast": {"max_vx": 2, "max_vy": 1, "max_yaw_rate": 4, "max_range": 30},
    "forward-only, 180°": {
        "max_vx": 1,
        "max_vy": 0,
        "max_yaw_rate": 1.5,
        "max_range": 8,
        "max_reverse": 0,
        "fov": math.pi,
    },
    "fast, slow to turn": {"max_vx": 2, "max_vy": 0, "max_yaw_rate": 0.5, "max_range": 8},
}
CORNERS = {
    f"{shape}; {drive}": Descriptor(height=0.5, sensor_height=0.3, **SHAPES[shape], **DRIVES[drive])
    for shape in SHAPES
    for drive in DRIVES
}


def untrained():
    """The shipped form with its first weights: the floor of every figure."""
    import torch

    from crossnav.policies.export import to_onnx
    from crossnav.policies.network import Architecture
    from crossnav.policies.weights import new_network

    torch.manual_seed(0)
    return Student(to_onnx(new_network(Architecture())))


def blind_teacher(observation):
    """The teacher with its scan blanked, which shows how much a scene needs the scan."""
    return TEACHER.predict(observation | {"ranges": np.full_like(observation["ranges"], np.inf)})[0]


def show(policies, *arguments, **settings):
    for one in crossnav.evaluate(policies, *arguments, **settings).summaries:
        names = ("success", "collision", "time", "parity", "switch_parity", "repeat_parity", "barn_score")
        figures = {
            name: np.array(one.metrics[name][:3]) * (1 if name in ("time", "barn_score") else 100)
            for name in names
            if name in one.metrics
        }
        cells = [
            f"{name} {value:.{4 if name == 'barn_score' else 2}f} [{low:.1f}, {high:.1f}]"
            for name, (value, low, high) in figures.items()
        ]
        condition = one.policy, one.robot, one.scene[-45:], one.settings
        print(*condition, *cells, one.latency_us, sep=" | ", flush=True)


def main(
    student: str = "student",
    parts: tuple[str, ...] = (
        "standard",
        "blind",
        "rate",
        "presets",
        "corners",
        "hard",
        "faults",
        "maps",
        "crowds",
        "barn",
    ),
    barn: Path | None = None,
) -> None:
    """Print each table's rows, with 95% intervals.

    Args:
        student: A run's folder, in place of the shipped policy.
        barn: A checkout of the BARN repository.
    """
    both, pair = {"student": student, "teacher": "teacher"}, ["go2", "b2"]
    if "standard" in parts:
        show(both, pair, "standard", 450)
        show({"untrained": untrained()}, pair, "standard", 90)
        show({"student": student}, "go2", "standard", 180, dropout=0.1)
    if "blind" in parts:
        for rate, episodes in ((10, 900), (10, 90), (100, 90)):
            show({"blind teacher": blind_teacher}, pair, "standard", episodes, teacher=None, control_hz=rate)
    if "rate" in parts:
        show({"student": student}, pair, "standard", 36, control_hz=100)
        show({"student": student}, "go2", "standard", 36, control_hz=100, dropout=0.1)
    if "presets" in parts:
        show({"student": student}, [name for name in PRESETS if name not in pair], teacher=None)
    if "corners" in parts:
        for name, robot in CORNERS.items():
            show({name: student, "teacher": "teacher"}, robot, "standard", teacher=None)
    if "hard" in parts:
        show(both, pair, "hard", 200, teacher=None)
    if "faults" in parts:
        for fault in (
            {"range_noise": 0.03},
            {"spurious": 0.01},
            {"blocked_sector": 0.5},
            {"odometry_drift": 0.05},
            {"delay": 0.1},
            {"people": 4},
        ):
            show(both, "go2", "standard", teacher=None, **fault)
    if "maps" in parts:
        show(
            both,
            pair,
            [str(path) for path in sorted(MAPS.glob("*/*.yaml")) if path.parent.name not in NOT_FLOORS],
            40,
            teacher=None,
        )
    if "crowds" in parts:
        show(both | {"throttled": THROTTLED}, "go2", ["crowds", "frontier"], teacher=None)
        show({"student": student}, ["b2", "jackal"], "crowds", teacher=None)
    if "barn" in parts and barn:
        show(both, scene=f"barn:{barn}", teacher=None)


if __name__ == "__main__":
    tyro.cli(main)
