"""The local planners of Nav2 and move_base: their limits' names and defaults."""

from typing import NamedTuple

GROUND_SPEEDS = ("max_speed_xy", "max_vel_trans", "max_trans_vel")


class Controller(NamedTuple):
    """One kind of controller.

    Attributes:
        names: The parameters that limit each field. "-name" is a lower bound, which limits only if negative.
        defaults: What it uses in place of each that is left out. "a b" are two spellings of one parameter.
    """

    title: str
    names: dict[str, tuple[str, ...]]
    defaults: dict[str, float]


DYNAMIC_WINDOW = {
    "max_vx": ("max_vel_x", *GROUND_SPEEDS),
    "max_vy": ("max_vel_y", "-min_vel_y"),
    "max_reverse": ("-min_vel_x", "max_vel_x_backwards"),
    "max_yaw_rate": ("max_vel_theta", "-min_vel_theta", "max_rot_vel", "max_rotational_vel"),
    "max_ax": ("acc_lim_x", "decel_lim_x"),
    "max_ay": ("acc_lim_y", "decel_lim_y"),
    "max_yaw_accel": ("acc_lim_theta", "acc_lim_th", "decel_lim_theta"),
}
_MOVE_BASE_DEFAULTS = {
    "max_vel_theta max_rot_vel max_rotational_vel": 1.0,
    "acc_lim_x": 2.5,
    "acc_lim_y": 2.5,
    "acc_lim_theta acc_lim_th": 3.2,
}
DWB = Controller("DWB", DYNAMIC_WINDOW, {})  # All its defaults are 0.
DWA = Controller(
    "DWA", DYNAMIC_WINDOW, _MOVE_BASE_DEFAULTS | {"max_vel_x": 0.55, "max_vel_trans max_trans_vel": 0.55}
)
TRAJECTORY = Controller("the trajectory planner", DYNAMIC_WINDOW, _MOVE_BASE_DEFAULTS | {"max_vel_x": 0.5})
TEB = Controller(
    "TEB",
    DYNAMIC_WINDOW,
    {"max_vel_x": 0.4, "max_vel_x_backwards": 0.2, "max_vel_theta": 0.3}
    | dict.fromkeys(("acc_lim_x", "acc_lim_y", "acc_lim_theta"), 0.5),
)
MPPI = Controller(
    "MPPI",
    {
        "max_vx": ("vx_max",),
        "max_vy": ("vy_max",),
        "max_reverse": ("-vx_min",),
        "max_yaw_rate": ("wz_max",),
        "max_ax": ("ax_max", "ax_min"),
        "max_ay": ("ay_max", "ay_min"),
        "max_yaw_accel": ("az_max",),
    },
    {"vx_max": 0.5, "vx_min": -0.35, "vy_max": 0.5, "wz_max": 1.9, "az_max": 3.5}
    | {"ax_max": 3.0, "ax_min": -3.0, "ay_max": 3.0, "ay_min": -3.0},
)
PURSUIT = Controller(
    "pure pursuit",
    {
        "max_vx": ("desired_linear_vel", "max_linear_vel"),
        "max_reverse": ("-min_linear_vel",),
        "max_yaw_rate": ("rotate_to_heading_angular_vel", "max_angular_vel", "-min_angular_vel"),
        "max_ax": ("max_linear_accel", "max_linear_decel"),
        "max_yaw_accel": ("max_angular_accel", "max_angular_decel"),
    },
    {
        "desired_linear_vel max_linear_vel": 0.5,
        "rotate_to_heading_angular_vel": 1.8,
        "max_angular_accel": 3.2,
    },
)
WINDOWED_PURSUIT_DEFAULTS = {
    "min_linear_vel": -0.5,
    "max_angular_vel": 2.5,
    "min_angular_vel": -2.5,
    "max_linear_accel": 2.5,
    "max_linear_decel": -2.5,
    "max_angular_decel": -3.2,
}
"""Pure pursuit has these too with `use_dynamic_window`."""
GRACEFUL = Controller(
    "the graceful controller",
    {"max_vx": ("v_linear_max",), "max_yaw_rate": ("v_angular_max",), "max_ax": ("deceleration_max",)},
    {"v_linear_max": 0.5, "v_angular_max": 1.0},
)
