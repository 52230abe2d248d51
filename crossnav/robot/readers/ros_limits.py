"""The speed and acceleration limits in Nav2 or move_base parameters: the lowest one wins."""

from collections.abc import Iterator
from contextlib import suppress

from crossnav.errors import CrossnavError
from crossnav.files import fold_key, parse_number
from crossnav.robot.fields import ASSUMED, BOUNDS, Reading, Readings
from crossnav.robot.readers.controllers import (
    DYNAMIC_WINDOW,
    GROUND_SPEEDS,
    MPPI,
    PURSUIT,
    WINDOWED_PURSUIT_DEFAULTS,
    Controller,
)
from crossnav.robot.readers.plugins import SPEED_NAME, TURN_NAME, controllers_in_use
from crossnav.robot.readers.ros_parameters import Parameter, Parameters, Section

Limits = Iterator[tuple[str, Reading]]

SLOW = {
    "max_vx": Reading(0.3, f"{ASSUMED}: a slow pace"),
    "max_yaw_rate": Reading(0.8, f"{ASSUMED}: a slow turn"),
}
"""Where no known controller or smoother gives a speed."""
_SMOOTHER = {
    "max_velocity": (("max_vx", "max_vy", "max_yaw_rate"), [0.5, 0.0, 2.5]),
    "-min_velocity": (("max_reverse", "max_vy", "max_yaw_rate"), [-0.5, 0.0, -2.5]),
    "max_accel": (("max_ax", "max_ay", "max_yaw_accel"), [2.5, 0.0, 3.2]),
    "max_decel": (("max_ax", "max_ay", "max_yaw_accel"), [-2.5, 0.0, -3.2]),
}
"""The fields that each of its parameters limits, and its default."""


def read_limits(parameters: Parameters) -> Readings:
    """The limits of the path-following controller and the velocity smoother; empty if there is neither."""
    smoothed, limits = list(_of_smoother(parameters)), list[tuple[str, Reading]]()
    for section, kind in controllers_in_use(parameters):
        if kind is not None:
            limits += [*_of_drive(parameters, section, kind), *_of_controller(parameters, section, kind)]
        elif not smoothed:
            limits += _of_unknown(parameters, section)
    lowest: Readings = {}
    # Of two that are equal, the one that a file states is named.
    for field, reading in sorted(limits + smoothed, key=lambda limit: limit[1].source.startswith(ASSUMED)):
        if field not in lowest or reading.value < lowest[field].value:
            lowest[field] = reading._replace(value=min(reading.value, BOUNDS[field][1]))
    if "max_ay" in lowest and lowest["max_ay"].value == 0 and "max_vy" in lowest and lowest["max_vy"].value:
        lowest["max_vy"] = lowest["max_ay"]
    if "max_vy" not in lowest or lowest["max_vy"].value == 0:
        lowest.pop("max_ay", None)
    if (reverse := lowest.pop("max_reverse", None)) and "max_vx" in lowest:
        lowest["max_reverse"] = min(reverse, lowest["max_vx"], key=lambda limit: limit.value)
    return lowest


def _of_controller(parameters: Parameters, section: Section, kind: Controller) -> Limits:
    window = parameters.get(section, "use_dynamic_window") if kind is PURSUIT else None
    defaults = kind.defaults | (WINDOWED_PURSUIT_DEFAULTS if window and window.flag() else {})
    stated = parameters.sections.get(section, {}).keys()
    unstated = {
        names.split()[0]: value for names, value in defaults.items() if stated.isdisjoint(names.split())
    }
    for field, names in kind.names.items():
        for name in names:
            key = name.lstrip("-")
            if key in unstated:
                yield from _limit(field, name, unstated[key], f"{ASSUMED}: {kind.title}'s default {key}")
            # A ground speed that is not positive is switched off.
            elif (parameter := parameters.get(section, key)) and (
                key not in GROUND_SPEEDS or parameter.number() > 0
            ):
                yield from _limit(field, name, parameter.number(), parameter.source)


def _of_unknown(parameters: Parameters, section: Section) -> Limits:
    """What an unknown controller's parameters seem to mean can only slow the robot."""
    yield from SLOW.items()
    for name in filter(SPEED_NAME.fullmatch, parameters.sections.get(section, ())):
        with suppress(CrossnavError):
            if (parameter := parameters.get(section, name)) and parameter.number() >= BOUNDS["max_vx"][0]:
                field = "max_yaw_rate" if TURN_NAME.search(name) else "max_vx"
                yield field, Reading(parameter.number(), parameter.source)


def _of_drive(parameters: Parameters, section: Section, kind: Controller) -> Limits:
    """Whether the controller sidesteps and reverses at all."""
    values = parameters.sections.get(section, {})
    if kind is MPPI:
        model = parameters.get(section, "motion_model")
        model = (model and parameters.get((*section, fold_key(model.value)), "plugin")) or model
        if model and "ackermann" in str(model.value).lower():
            raise CrossnavError(f"{model.source} is Ackermann; give a robot that can turn on the spot.")
        if not (model and "omni" in str(model.value).lower()):
            yield _zero("max_vy", model, "MPPI's default motion model")
    elif kind.names is DYNAMIC_WINDOW:
        if (steering := parameters.get(section, "min_turning_radius")) and steering.number() > 0:
            raise CrossnavError(f"{steering.source} is a car's; give a robot that can turn on the spot.")
        holonomic = parameters.get(section, "holonomic_robot")
        if "max_vel_y" not in values or (holonomic and not holonomic.flag()):
            yield _zero("max_vy", holonomic, "the controller states no sideways speed")
        if not {*values, *kind.defaults} & {"min_vel_x", "max_vel_x_backwards"}:
            yield _zero("max_reverse", None, "the controller states no reverse speed")
    else:
        yield _zero("max_vy", None, "this controller never sidesteps")
        allowed = parameters.get(section, "allow_reversing") or parameters.get(section, "allow_backward")
        if allowed and allowed.flag():
            yield "max_reverse", Reading(BOUNDS["max_reverse"][1], allowed.source)
        else:
            yield _zero("max_reverse", allowed, "this controller does not reverse by default")


def _zero(field: str, parameter: Parameter | None, otherwise: str) -> tuple[str, Reading]:
    return field, Reading(0.0, parameter.source if parameter else f"{ASSUMED}: {otherwise}")


def _of_smoother(parameters: Parameters) -> Limits:
    """Nothing if the files do not mention it."""
    stated = {}
    for name in _SMOOTHER:
        parameter = parameters.of_node("velocity_smoother", name.lstrip("-"))
        # Under `/**`, a single number of that name is some other node's.
        if parameter and (isinstance(parameter.value, list) or "." in parameter.name):
            stated[name] = parameter.value, parameter.source
    sections = parameters.sections
    if not (stated or ("velocity_smoother",) in sections or "velocity_smoother" in sections.get((), ())):
        return
    for name, (fields, default) in _SMOOTHER.items():
        values, source = stated.get(name, (default, f"{ASSUMED}: the smoother's default {name.lstrip('-')}"))
        if not isinstance(values, list) or len(values) not in (3, 6):
            raise CrossnavError(f"{source} is malformed; give [x, y, yaw], with points for decimals.")
        # Six values are x, y, z, roll, pitch and yaw.
        for field, value in zip(fields, (values[0], values[1], values[-1]), strict=True):
            yield from _limit(field, name, parse_number(source, value), source)


def _limit(field: str, name: str, value: float, source: str) -> Limits:
    """What one number limits. Zero forbids reverse and sidesteps; for any other limit it means unset."""
    if name.startswith("-"):
        if value < 0 or field == "max_reverse" or (name, field) == ("-min_velocity", "max_vy"):
            yield field, Reading(max(0.0, -value), source)
    elif value != 0 or field in ("max_vy", "max_ay", "max_reverse"):
        yield field, Reading(abs(value), source)
