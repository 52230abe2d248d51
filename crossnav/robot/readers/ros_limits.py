"""The speed and acceleration limits in Nav2 or move_base parameters: the lowest one stated wins."""

from collections.abc import Iterator

from crossnav.errors import CrossnavError
from crossnav.files import fold_key, parse_number
from crossnav.robot.fields import ASSUMED, BOUNDS, Reading, Readings
from crossnav.robot.readers.ros_parameters import Parameter, Parameters, Section

Limits = Iterator[tuple[str, Reading]]

# Each controller's names for each limit. "-name" is a lower bound, which limits only when negative.
_GROUND_SPEEDS = ("max_speed_xy", "max_vel_trans", "max_trans_vel")
_DYNAMIC_WINDOW = {
    "max_vx": ("max_vel_x", *_GROUND_SPEEDS),
    "max_vy": ("max_vel_y", "-min_vel_y"),
    "max_reverse": ("-min_vel_x", "max_vel_x_backwards"),
    "max_yaw_rate": ("max_vel_theta", "-min_vel_theta", "max_rot_vel", "max_rotational_vel"),
    "max_ax": ("acc_lim_x", "decel_lim_x"),
    "max_ay": ("acc_lim_y", "decel_lim_y"),
    "max_yaw_accel": ("acc_lim_theta", "acc_lim_th", "decel_lim_theta"),
}
_MPPI = {
    "max_vx": ("vx_max",),
    "max_vy": ("vy_max",),
    "max_reverse": ("-vx_min",),
    "max_yaw_rate": ("wz_max",),
    "max_ax": ("ax_max", "ax_min"),
    "max_ay": ("ay_max", "ay_min"),
    "max_yaw_accel": ("az_max",),
}
_PURE_PURSUIT = {
    "max_vx": ("desired_linear_vel", "max_linear_vel"),
    "max_reverse": ("-min_linear_vel",),
    "max_yaw_rate": ("rotate_to_heading_angular_vel", "max_angular_vel", "-min_angular_vel"),
    "max_ax": ("max_linear_accel", "max_linear_decel"),
    "max_yaw_accel": ("max_angular_accel", "max_angular_decel"),
}
_GRACEFUL: dict[str, tuple[str, ...]] = {"max_vx": ("v_linear_max",), "max_yaw_rate": ("v_angular_max",)}
_CONTROLLERS = {"dwb": _DYNAMIC_WINDOW, "mppi": _MPPI, "pursuit": _PURE_PURSUIT, "graceful": _GRACEFUL}
_SMOOTHER = {
    "max_velocity": ("max_vx", "max_vy", "max_yaw_rate"),
    "-min_velocity": ("max_reverse", "max_vy", "max_yaw_rate"),
    "max_accel": ("max_ax", "max_ay", "max_yaw_accel"),
    "max_decel": ("max_ax", "max_ay", "max_yaw_accel"),
}
_MPPI_DEFAULT_REVERSE = 0.35


def read_limits(parameters: Parameters) -> Readings:
    """The limits of the path-following controller and the velocity smoother; empty if there is neither."""
    stated = [limit for section in _controllers(parameters) for limit in _of_controller(parameters, section)]
    lowest: Readings = {}
    for field, reading in [*stated, *_of_smoother(parameters)]:
        if field not in lowest or reading.value < lowest[field].value:
            lowest[field] = reading._replace(value=min(reading.value, BOUNDS[field][1]))
    if "max_ay" in lowest and lowest["max_ay"].value == 0 and "max_vy" in lowest and lowest["max_vy"].value:
        lowest["max_vy"] = lowest["max_ay"]
    if "max_vy" not in lowest or lowest["max_vy"].value == 0:
        lowest.pop("max_ay", None)
    if (reverse := lowest.pop("max_reverse", None)) and "max_vx" in lowest:
        lowest["max_reverse"] = min(reverse, lowest["max_vx"], key=lambda limit: limit.value)
    return lowest


def _controllers(parameters: Parameters) -> list[Section]:
    """Nav2's FollowPath or first controller; else move_base's local planner, or all if none is chosen."""
    listed = parameters.of_node("controller_server", "controller_plugins")
    names = [fold_key(name) for name in listed.value] if listed and isinstance(listed.value, list) else []
    name = names[0] if names and "followpath" not in names else "followpath"
    for section in (("controller_server", name), (name,)):
        # Newer rotation shims nest the controller that they wrap.
        for inner in ((*section, "primary_controller"), section):
            if inner in parameters.sections:
                return [inner]
    planners = [
        section
        for section, values in parameters.sections.items()
        if "max_vel_x" in values and (section in ((), ("controller_server",)) or "planner" in section[-1])
    ]
    if chosen := parameters.get((), "base_local_planner"):
        planner = fold_key(str(chosen.value).rpartition("/")[2])
        return [section for section in planners if section[-1:] == (planner,)] or planners
    return planners


def _kind(parameters: Parameters, section: Section) -> str | None:
    """Files keep the keys of controllers that they once used, so the plugin's name decides where it can."""
    plugin = parameters.get(section, "primary_controller") or parameters.get(section, "plugin")
    by_name = [kind for kind in _CONTROLLERS if plugin and kind in str(plugin.value).lower()]
    values = parameters.sections[section]
    by_keys = [kind for kind, names in _CONTROLLERS.items() if values.keys() & names["max_vx"]]
    return next(iter(by_name + by_keys), None)


def _of_controller(parameters: Parameters, section: Section) -> Limits:
    if (kind := _kind(parameters, section)) is None:
        return
    yield from _of_drive(parameters, section, kind)
    for field, names in _CONTROLLERS[kind].items():
        for name in names:
            parameter = parameters.get(section, name.lstrip("-"))
            # A ground speed that is not positive is switched off.
            if parameter and (name not in _GROUND_SPEEDS or parameter.number() > 0):
                yield from _limit(field, name, parameter.number(), parameter.source)


def _of_drive(parameters: Parameters, section: Section, kind: str) -> Limits:
    """Whether the controller sidesteps and reverses at all."""
    values = parameters.sections[section]
    if kind == "mppi":
        model = parameters.get(section, "motion_model")
        model = (model and parameters.get((*section, fold_key(model.value)), "plugin")) or model
        if model and "ackermann" in str(model.value).lower():
            raise CrossnavError(f"{model.source} is Ackermann; give a robot that can turn on the spot.")
        if not (model and "omni" in str(model.value).lower()):
            yield _zero("max_vy", model, "MPPI's default motion model")
        if "vx_min" not in values:
            yield "max_reverse", Reading(_MPPI_DEFAULT_REVERSE, f"{ASSUMED}: MPPI's default")
    elif kind == "dwb":
        if (steering := parameters.get(section, "min_turning_radius")) and steering.number() > 0:
            raise CrossnavError(f"{steering.source} is a car's; give a robot that can turn on the spot.")
        holonomic = parameters.get(section, "holonomic_robot")
        if "max_vel_y" not in values or (holonomic and not holonomic.flag()):
            yield _zero("max_vy", holonomic, "the controller states no sideways speed")
        if not values.keys() & {"min_vel_x", "max_vel_x_backwards"}:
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
    for name, fields in _SMOOTHER.items():
        parameter = parameters.of_node("velocity_smoother", name.lstrip("-"))
        # Under `/**`, a single number of that name is some other node's.
        if not parameter or not (isinstance(parameter.value, list) or "." in parameter.name):
            continue
        values, source = parameter.value, parameter.source
        if not isinstance(values, list) or len(values) not in (3, 6):
            raise CrossnavError(f"{source} is malformed; give [x, y, yaw], with points for decimals.")
        # Six values are x, y, z, roll, pitch and yaw.
        for field, value in zip(fields, (values[0], values[1], values[-1]), strict=True):
            yield from _limit(field, name, parse_number(source, value), source)


def _limit(field: str, name: str, value: float, source: str) -> Limits:
    """What one number limits. Zero forbids reverse and sidesteps; for any other limit it means unset."""
    if name.startswith("-"):
        if value < 0 or field == "max_reverse":
            yield field, Reading(max(0.0, -value), source)
    elif value != 0 or field in ("max_vy", "max_ay", "max_reverse"):
        yield field, Reading(abs(value), source)
