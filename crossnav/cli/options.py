"""What several commands share: the environment's settings as options, and the check for an extra."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import field, make_dataclass
from typing import Annotated, Any, TypeVar

import tyro

from crossnav.errors import missing_extra

_Value = TypeVar("_Value")
Several = Annotated[
    list[list[_Value]], tyro.conf.UseAppendAction, tyro.conf.arg(metavar="VALUE...", help_behavior_hint="")
]
"""An option that takes several values, and that may be repeated."""

_SETTINGS: dict[str, tuple[Any, str]] = {
    "backend": (str, "kinematic (the default), mujoco or isaaclab."),
    "guidance": (str, "Where the local goal comes from: map (the default), scans (BARN's default) or none."),
    "beams": (int, "The number of ranges. Default: 128."),
    "control_hz": (float, "Decisions a second. Default: 10."),
    "dropout": (float, "Each range's chance of going missing."),
    "range_noise": (float, "The standard deviation of each return, in metres."),
    "spurious": (float, "Each range's chance of reading short."),
    "blocked_sector": (float, "The width of a blind wedge, in radians."),
    "turn_error": (float, "The greatest share by which the base turns more or less than it is told."),
    "weak_brakes": (float, "The greatest share by which its accelerations fall short."),
    "skid": (float, "Seconds by which its velocity lags its heading. Odometry then reports the wheels."),
    "odometry_drift": (float, "Odometry's greatest error of scale, and its greatest veer in rad/m."),
    "delay": (float, "Seconds before a command takes effect."),
    "people": (int, "How many walk across the route. Default: as the scene says."),
    "motion": (bool, "True adds the estimated velocities to the observation. Default: as the scene says."),
}


def _option(name: str, several: bool) -> tuple[str, Any, Any]:
    kind, text = _SETTINGS[name]
    option = tyro.conf.arg(help=text, help_behavior_hint="", prefix_name=False)
    if several:
        return name, Annotated[Several[kind], option], field(default_factory=list)  # type: ignore[valid-type]
    return name, Annotated[kind | None, option], None


OneOfEach: Any = make_dataclass("OneOfEach", [_option(name, several=False) for name in _SETTINGS])
SeveralOfEach: Any = make_dataclass("SeveralOfEach", [_option(name, several=True) for name in _SETTINGS])


def given(options: Any) -> dict[str, Any]:
    """The options of a group that were typed, by name."""
    typed = {name: value for name, value in vars(options).items() if value not in (None, [])}
    return {name: flattened(value) if isinstance(value, list) else value for name, value in typed.items()}


def flattened(groups: list[list[Any]]) -> list[Any]:
    return [value for group in groups for value in group]


@contextmanager
def needing_extra(extra: str) -> Iterator[None]:
    """Around imports that only an extra of the package provides."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise missing_extra(f"{error.name} is not installed", extra) from error
