"""Everything that decides what a distillation learns."""

import dataclasses
import difflib
import json
import os
import typing
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from crossnav.algorithms.mixes import Mix
from crossnav.errors import CrossnavError, require_choice, require_integer
from crossnav.evaluation.conditions import load_robot
from crossnav.files import parse_flag, parse_number, read_mapping
from crossnav.policies.network import Architecture
from crossnav.policies.weights import read_card
from crossnav.robot.descriptor import PRESETS as ROBOTS
from crossnav.robot.descriptor import Descriptor

FORMAT_VERSION = 2
_VERSION_1 = {
    "scenes": "random=85,random-hard=15",
    "rates": "10=9,25=1",
    "easy_share": 1.0,
    "expected_regret_weight": 0.0,
}
"""What a configuration of that version means by leaving these out."""
_SCENES = "random=46,random-hard=23,random-crowds=16,random-traffic=10,random-open=5"
_FAULTS = (
    "dropout:0.12=0.25,range_noise:0.03=0.15,spurious:0.01=0.05,blocked_sector:1=0.05,"
    "odometry_drift:0.05=0.1,delay:0.2=0.15,turn_error:0.5=0.1,weak_brakes:0.4=0.08,skid:0.15=0.05"
)


def _within(default: float, low: float, high: float) -> Any:
    return dataclasses.field(default=default, metadata={"span": (low, high)})


@dataclass(frozen=True)
class Config:
    """A distillation. The defaults are the `quick` preset.

    Attributes:
        seed: The same seed and configuration give the same run on the same machine.
        teacher: Any policy that `crossnav evaluate` takes.
        student: A torch module of your own, or a class or function that makes one, as file.py:attribute.
        robot: Train for bodies near this one (a preset, a file or JSON), not for the whole range.
        hold_out: Train on no body of this robot's size.
        init: Start from the architecture and weights of a run folder, or of "student".
        backend: What moves the body in rollouts and evaluation. A physics back end needs `robot`.
        scenes: Where rollouts drive: each is what the environment's `scene` takes, with =WEIGHT if need be.
        guidances: The same for the environment's `guidance`.
        rates: The same for its `control_hz`.
        faults: Each is NAME:GREATEST=SHARE: that share of rollouts has the fault, at up to that strength.
        wrappers: Gymnasium observation wrappers that model your sensor. Only the student sees through them.
        rounds: DAgger's rounds.
        episodes: Episodes driven for each round.
        states_per_episode: Longer episodes are thinned to about this many labelled states.
        easy_share: The chance to keep a state in which the student rightly repeats its last primitive.
        beta: The teacher drives each step of round i with probability beta ** i.
        mirror: Swap left and right in half of the states, if the teacher says that it is `symmetric`.
        memory: Gigabytes of states to keep, in memory and on disk. Past that, the oldest go.
        steps: Gradient steps in each round.
        batch_size: States in each gradient step.
        sequence_length: For a student with a state: the steps that it is trained through at once.
        learning_rate: The peak. It ends at a hundredth of this.
        weight_decay: Shrinks each matrix by this times the learning rate at each step.
        temperature: Lambda, of the soft targets softmax(-D / lambda).
        softness: The soft targets' share of the target. The rest goes to the teacher's choice.
        consistency_weight: Mu, of the expected discrepancy on perturbed scans.
        perturbed_weight: Of the cross-entropy on perturbed scans.
        perturbed_share: The share of each batch that is perturbed.
        max_dropout: Each perturbed scan loses a share of its ranges, from 0 to this.
        max_range_noise: The greatest deviation of their noise, in metres.
        max_spurious: The greatest share of their ranges that read short.
        regret_weight: Of the cross-entropy against softmax(-regret / regret_temperature).
        regret_temperature: In the units of the teacher's cost.
        expected_regret_weight: Of the regret that the student's choice is expected to have.
        fine_tuning_steps: Environment steps of PPO after the last round, kept if they validate better.
        validation_episodes: For each robot on `validation` after each round; 0 skips that.
        final_episodes: For each robot on `standard` at the end; 0 skips that.
        architecture: The network. Its fields are given like those above.
    """

    seed: int = _within(0, 0, 2**32 - 1)
    teacher: str = "teacher"
    student: str | None = None
    robot: str | None = None
    hold_out: str | None = None
    init: str | None = None
    backend: Literal["kinematic", "mujoco", "isaaclab"] = "kinematic"

    scenes: Mix = Mix.parse("scenes", _SCENES)
    guidances: Mix = Mix.parse("guidances", "map=77,scans=15,none=8")
    rates: Mix = Mix.parse("rates", "10=75,20=19,50=3,100=3")
    faults: Mix = Mix.parse("faults", _FAULTS)
    wrappers: Mix = Mix()

    rounds: int = _within(10, 1, 10_000)
    episodes: int = _within(400, 1, 1e6)
    states_per_episode: int = _within(100, 1, 1e6)
    easy_share: float = _within(0.5, 0.01, 1)
    beta: float = _within(0.3, 1e-6, 1)
    mirror: bool = True
    memory: float = _within(1.2, 0.001, 4096)

    steps: int = _within(900, 1, 1e8)
    batch_size: int = _within(512, 2, 65536)
    sequence_length: int = _within(16, 1, 600)
    learning_rate: float = _within(0.006, 0, 1)
    weight_decay: float = _within(0.02, 0, 1)
    temperature: float = _within(0.001, 1e-6, 100)
    softness: float = _within(0.1, 0, 1)
    consistency_weight: float = _within(5.0, 0, 1000)
    perturbed_weight: float = _within(0.25, 0, 1000)
    perturbed_share: float = _within(0.0625, 0, 0.5)
    max_dropout: float = _within(0.15, 0, 1)
    max_range_noise: float = _within(0.03, 0, 1)
    max_spurious: float = _within(0.01, 0, 1)
    regret_weight: float = _within(1.0, 0, 1000)
    regret_temperature: float = _within(0.015, 1e-6, 100)
    expected_regret_weight: float = _within(2.0, 0, 1000)
    fine_tuning_steps: int = _within(0, 0, 1e10)

    validation_episodes: int = _within(18, 0, 1e5)
    final_episodes: int = _within(90, 0, 1e5)
    architecture: Architecture = Architecture()

    def __post_init__(self) -> None:
        for name in ("robot", "hold_out"):
            object.__setattr__(self, name, _robot_text(name, getattr(self, name)))
        typed = _parsed(self.architecture)
        for name, value in (_parsed(self) | {"architecture": Architecture(**typed)}).items():
            object.__setattr__(self, name, value)
        if self.backend != "kinematic" and not self.robot:
            raise CrossnavError(f"backend {self.backend} walks one robot; add --robot go2-trot or b2-trot.")
        for name in ("scenes", "guidances", "rates"):
            if not sum(weight for _, weight in getattr(self, name)):
                raise CrossnavError(f"{name} has nothing with a weight; give at least one choice.")
        if self.architecture.form == "geometry" and not self.architecture.fills_gaps:
            raise CrossnavError("fills_gaps is false, but the geometry form always fills them; leave it out.")
        if self.robot and self.hold_out:
            raise CrossnavError("hold_out has no meaning with robot, which is one size; give only one.")

    @property
    def perturbed_rows(self) -> int:
        is_used = self.consistency_weight or self.perturbed_weight
        return int(self.perturbed_share * self.batch_size) if is_used else 0

    def to_dict(self) -> dict[str, Any]:
        """The fields, with the architecture's among them."""
        values = {name: one.texts() if isinstance(one, Mix) else one for name, one in vars(self).items()}
        architecture = values.pop("architecture")
        return values | vars(architecture)

    def to_json(self) -> str:
        return json.dumps({"version": FORMAT_VERSION, **self.to_dict()}, indent=2) + "\n"

    def updated(self, values: Mapping[str, Any]) -> "Config":
        """With these fields of `to_dict` changed. A new `init` brings its architecture."""
        known, architecture = self.to_dict(), self.architecture
        for name in values:
            require_choice("setting", name, difflib.get_close_matches(name, known, cutoff=0.7) or known)
        is_new_init = values.get("init") not in (None, self.init) and not values.get("student", self.student)
        if is_new_init and not values.keys() >= {"form", "conditioned", "head", "width", "option_width"}:
            architecture = Architecture(**read_card(str(values["init"])).architecture)
        inner = {name: value for name, value in values.items() if name in vars(architecture)}
        outer = {name: value for name, value in values.items() if name not in inner}
        return dataclasses.replace(self, **outer, architecture=dataclasses.replace(architecture, **inner))


def read_settings(path: Path) -> dict[str, Any]:
    """The settings in a YAML or JSON file, for `Config.updated`. One left empty keeps its value."""
    values = read_mapping(path)
    values["version"] = parse_number(f"{path}: version", values.get("version", FORMAT_VERSION))
    if values["version"] not in range(1, FORMAT_VERSION + 1):
        raise CrossnavError(f"{path} does not have version {FORMAT_VERSION}; upgrade crossnav.")
    return {name: value for name, value in migrated(values).items() if value is not None}


def migrated(stored: Mapping[str, Any]) -> dict[str, Any]:
    """A stored configuration as settings of today's version."""
    values = {name: value for name, value in stored.items() if name != "version"}
    return _VERSION_1 | values if stored["version"] == 1 else values


def _parsed(settings: Any) -> dict[str, Any]:
    """A dataclass's fields as the types that it declares, however they were typed."""
    values, kinds = vars(settings).copy(), typing.get_type_hints(type(settings))
    for field in dataclasses.fields(settings):
        name, kind, value = field.name, kinds[field.name], values[field.name]
        if kind is bool:
            values[name] = parse_flag(name, value)
        elif kind is Mix:
            values[name] = Mix.parse(name, value)
        elif kind in (int, float):
            span = field.metadata.get("span", (kind is int, 4096))
            number = parse_number(name, value, *span)
            values[name] = require_integer(name, number) if kind is int else number
        elif typing.get_origin(kind) is Literal:
            values[name] = value.strip().lower() if isinstance(value, str) else value
            require_choice(name, values[name], typing.get_args(kind))
        elif kind in (str, str | None) and value is not None:
            if not isinstance(value, str | os.PathLike):
                raise CrossnavError(f"{name} is {value!r:.60}; give a name or a path.")
            values[name] = os.fspath(value)
    return values


def _robot_text(field: str, source: Any) -> str | None:
    """A preset's name, or the descriptor as JSON, so that a run depends on no file that may change."""
    if source is None or (isinstance(source, str) and source.lower() in ROBOTS):
        return source and source.lower()
    if not isinstance(descriptor := load_robot(source), Descriptor):
        raise CrossnavError(f"{field} is {source!r:.60}; give one body, or leave it out.")
    return json.dumps(descriptor.to_dict())


PRESETS = {
    "quick": Config(),
    "full": Config(
        scenes=Mix.parse(
            "scenes",
            "random=18,random-tight=30,random-hard=24,random-crowds=14,random-traffic=10,random-open=4",
        ),
        rounds=40,
        episodes=624,
        easy_share=0.4,
        memory=7,
        steps=800,
        batch_size=1024,
        learning_rate=0.005,
        validation_episodes=9,
    ),
}
