"""The paper's features, with the teacher's guide and each promising primitive's geometry added."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from crossnav.errors import require_number
from crossnav.kernels.jit import Precompiled, kernel
from crossnav.kernels.records import Record
from crossnav.perception.observation import ObservationArrays
from crossnav.perception.points import COS, SECTORS, SIN
from crossnav.policies.features import Encoder, Features, encode_plainly
from crossnav.policies.geometry.options import OptionWork, describe_options
from crossnav.robot.envelope import point_clearance
from crossnav.teachers.planner.cost import set_up_problem
from crossnav.teachers.planner.guide import Workspace
from crossnav.teachers.planner.weights import Weights


class _GeometryWorkspace(Record):
    scan, options = Workspace(), OptionWork()


@Precompiled
@kernel
def _encode(weights: np.ndarray, rows: ObservationArrays, workspace: np.ndarray, features: Features) -> None:
    w, scan, work = weights[0], workspace[0].scan, workspace[0].options
    for row in range(len(rows.bodies)):
        body, twist, previous = rows.bodies[row], rows.twists[row], rows.previous[row]
        problem = set_up_problem(w, body, rows.ranges[row], rows.goals[row], twist, scan, 0.0)
        encode_plainly(rows, row, scan.ranges, features)
        for sector in range(SECTORS):
            x, y = scan.ranges[sector] * COS[sector], scan.ranges[sector] * SIN[sector]
            features.scan[row, sector, 1] = 0.3 / (
                0.3 + max(point_clearance(problem.check.envelope, x, y), 0)
            )
        state, guide = features.state[row], problem.guide
        state[6], state[7], state[8], state[9] = guide.in_x, guide.in_y, guide.out_y, min(guide.onward, 3)
        state[10], state[11] = guide.bend, problem.unavoidable
        state[12] = 0.1 / (0.1 + max(problem.clearance, 0))
        describe_options(w, body, problem, scan.points, twist, previous, work, features.options[row])


class GeometryEncoder(Encoder):
    """Its settings are the teacher's weights. Any that they lack is today's."""

    name, workspace = "geometry", _GeometryWorkspace

    def __init__(self, settings: Mapping[str, Any] | None = None) -> None:
        self._weights, self.settings = Weights.array(), {}
        for name in Weights.dtype.names or ():
            value = require_number(name, (settings or {}).get(name, self._weights[name][0]))
            self._weights[name] = self.settings[name] = value

    def write(self, rows: ObservationArrays, workspace: np.ndarray, features: Features) -> None:
        _encode(self._weights, rows, workspace, features)
