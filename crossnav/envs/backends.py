"""The choice of what moves the body."""

from crossnav.envs.physics import require_backend
from crossnav.envs.settings import Settings
from crossnav.envs.simulator import Simulator


def make_simulator(settings: Settings, count: int = 1) -> Simulator:
    """`count` environments on the settings' back end."""
    if settings.backend == "kinematic":
        return Simulator(settings, count)
    require_backend(settings.backend)
    from crossnav.envs.physics.simulator import LeggedSimulator

    return LeggedSimulator(settings, count)
