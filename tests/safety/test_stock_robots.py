"""The default Navigator drives robots from makers' and tutorials' files, in the student's range or not."""

import pytest

import crossnav
from tests.outside.drives import Drive, run
from tests.outside.faults import ideal_lidar
from tests.outside.world import as_solids, box, cylinder, room

FIELDS = (
    "front",
    "rear",
    "half_width",
    "max_vx",
    "max_vy",
    "max_yaw_rate",
    "max_ax",
    "max_ay",
    "max_yaw_accel",
)
ROBOTS = {
    "MP-400": (0.3, 0.3, 0.3, 0.5, 0, 0.6, 0.2, None, 0.6),
    "MPO-700": (0.45, 0.45, 0.4, 0.8, 0.5, 0.8, 0.25, 0.25, 0.8),
    "Freight": (0.3, 0.3, 0.3, 2.0, 0, 1.5, 0.35, None, 0.8),
    "TEB's omnidirectional tutorial": (0.17, 0.17, 0.17, 0.4, 0.1, 0.3, 0.5, None, 0.5),
    "TurtleBot 3 Burger": (0.038, 0.102, 0.089, 0.3, 0, 0.8, None, None, None),
}


@pytest.mark.parametrize("reach", [8, 40])
@pytest.mark.parametrize("name", ROBOTS)
def test_it_drives_round_a_box_to_the_goal(name, reach):
    fields = dict(zip(FIELDS, ROBOTS[name], strict=True))
    body = crossnav.Descriptor(**fields, height=0.5, sensor_height=0.18, max_range=reach)
    solids = as_solids([*room(-2, -3, 8, 3), box(2.5, 0, 0.8, 0.8, 0.4), cylinder(4.5, 1, 0.1)])
    drive = Drive(body, ideal_lidar(body), solids, (6, 0), (0, 0, 1), seconds=90, hz=10, delay=0.05)
    assert run(drive).end == "arrived"
