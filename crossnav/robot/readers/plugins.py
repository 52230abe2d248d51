"""Which controller the parameters of Nav2 or move_base put to use."""

import re
from collections.abc import Iterable

from crossnav.files import fold_key
from crossnav.robot.readers.controllers import DWA, DWB, GRACEFUL, MPPI, PURSUIT, TEB, TRAJECTORY, Controller
from crossnav.robot.readers.ros_parameters import Parameters, Section

SPEED_NAME = re.compile(r"(?=.*(max|desired))(?=.*(vel|speed|\bvx))(?!.*(accel|decel|back|rev|_y$|_z$)).*")
"""How an unknown planner would name a limit on its forward speed or its turning."""
TURN_NAME = re.compile(r"_th$|theta|rot|ang|yaw")
_PLUGINS = {
    "dwb_core::DWBLocalPlanner": DWB,
    "nav2_mppi_controller::MPPIController": MPPI,
    "nav2_regulated_pure_pursuit_controller::RegulatedPurePursuitController": PURSUIT,
    "nav2_graceful_controller::GracefulController": GRACEFUL,
    "teb_local_planner::TebLocalPlannerROS": TEB,
}
_SHIM = "nav2_rotation_shim_controller::RotationShimController"
_PLANNERS = {"dwaplannerros": DWA, "trajectoryplannerros": TRAJECTORY, "teblocalplannerros": TEB}

InUse = list[tuple[Section, Controller | None]]
"""Where each controller's parameters are, and its kind, if that is known."""


def controllers_in_use(parameters: Parameters) -> InUse:
    """Nav2's FollowPath or first controller; else move_base's local planner, or all if none is chosen."""
    listed = parameters.of_node("controller_server", "controller_plugins")
    names = [fold_key(name) for name in listed.value] if listed and isinstance(listed.value, list) else []
    name = names[0] if names and "followpath" not in names else "followpath"
    for section in (("controller_server", name), (name,)):
        # Newer rotation shims nest the controller that they wrap.
        for inner in ((*section, "primary_controller"), section):
            if inner in parameters.sections:
                return [(inner, _nav2_kind(parameters, inner))]
    return _move_base_planners(parameters)


def states_speed(names: Iterable[str]) -> bool:
    """Whether one of these parameters limits a forward speed."""
    return any(SPEED_NAME.fullmatch(name) and not TURN_NAME.search(name) for name in names)


def _nav2_kind(parameters: Parameters, section: Section) -> Controller | None:
    """Files keep the keys of controllers that they once used, so only with no plugin do the keys decide."""
    plugins = (parameters.get(section, key) for key in ("plugin", "primary_controller"))
    if names := [str(plugin.value).strip().replace("/", "::") for plugin in plugins if plugin]:
        return _PLUGINS.get(names[-1] if names[0] == _SHIM else names[0])
    keys = parameters.sections[section].keys()
    return next((kind for kind in _PLUGINS.values() if keys & kind.names["max_vx"]), None)


def _move_base_planners(parameters: Parameters) -> InUse:
    sections = parameters.sections
    unlabelled = [
        section for section in ((), ("controller_server",)) if "max_vel_x" in sections.get(section, ())
    ]
    planners = unlabelled + [
        section
        for section in filter(None, sections)
        if section[-1] in _PLANNERS or ("planner" in section[-1] and "max_vel_x" in sections[section])
    ]
    others = [section for section in sections if section not in planners and states_speed(sections[section])]
    given = [section for section in planners if parameters.is_named(section)]
    given = given or [section for section in others if parameters.is_named(section)]
    chosen = parameters.get((), "base_local_planner")
    if chosen and (chosen.named or not given):
        name = fold_key(re.split("/|::", str(chosen.value))[-1])
        own = [section for section in sections if name in section]
        # A launch file can load a file into the planner's namespace, so keys with no section may be its own.
        own = own or [section for section in unlabelled if parameters.is_named(section)]
        if name in _PLANNERS:
            outermost = [section for section in own if section[-1:] in ((name,), ())] or [
                (name,),
                *unlabelled,
            ]
            return [(section, _PLANNERS[name]) for section in outermost]
        planners = own or [(name,)]
    else:
        planners = given or planners
    return [(section, _planner_kind(parameters, section)) for section in planners]


def _planner_kind(parameters: Parameters, section: Section) -> Controller | None:
    by_keys = DWB if "max_vel_x" in parameters.sections.get(section, ()) else None
    return _PLANNERS.get(section[-1], by_keys) if section else by_keys
