"""Handing each lidar's new scans to the kernels."""

import logging
import math
from typing import Any

import numpy as np

from crossnav.deploy.observations import take_cloud, take_scan
from crossnav.errors import CrossnavError
from crossnav.kernels.jit import Precompiled
from crossnav.perception.lidar.local_map import MAX_LIDARS, forget_lidars
from crossnav.perception.scans import Cloud, Scan
from crossnav.robot.descriptor import Descriptor

UNPLACED = (
    "the lidar's pose on the body is only assumed; give the scan a sensor_pose, or state sensor_yaw and the "
    "other sensor_ fields in the descriptor."
)
_take_scan, _take_cloud = Precompiled(take_scan), Precompiled(take_cloud)
MOUNTING = ("sensor_x", "sensor_y", "sensor_height", "sensor_roll", "sensor_pitch", "sensor_yaw")
_SCAN_TYPES = Scan, Cloud
_log = logging.getLogger(__name__)


class Lidars:
    """The lidars of a NavigatorState, with nothing known of them yet.

    Attributes:
        are_placed: False while the first one's pose is only assumed.
    """

    def __init__(self, states: np.ndarray, robot: Descriptor) -> None:
        self._states, self._is_assumed, self.are_placed = states, robot.lidar_pose_assumed, True
        self._mounting = tuple(float(getattr(robot, name)) for name in MOUNTING)
        self._latest: list[tuple[Scan | Cloud | None, float]] = [(None, math.nan)]
        forget_lidars(states[0]["local"])

    def take(self, scans: Any, now: float) -> None:
        """Take one lidar's scan, or a list with each lidar's scan or None."""
        if isinstance(scans, _SCAN_TYPES):
            self._take(0, scans, now)
            return
        is_list = isinstance(scans, (list, tuple)) and len(scans) > 0
        if not (is_list and all(scan is None or isinstance(scan, _SCAN_TYPES) for scan in scans)):
            raise CrossnavError(
                f"scan is a {type(scans).__name__}; give a Scan, a Cloud or None, or a list of those."
            )
        if len(scans) > MAX_LIDARS:
            raise CrossnavError(f"scan has {len(scans)} entries; give at most {MAX_LIDARS} lidars.")
        if (more := len(scans) - len(self._latest)) > 0:
            self._latest += [(None, math.nan)] * more
            self._states[0]["local"]["count"] = len(scans)
        for index, scan in enumerate(scans):
            if scan is not None:
                self._take(index, scan, now)

    def dead(self) -> list[int]:
        lidars = self._states[0]["local"]["lidars"][: len(self._latest)]
        return np.flatnonzero(lidars["has_scan"] & ~lidars["is_valid"]).tolist()

    def warm_up(self) -> None:
        _take_cloud(self._states, 0, np.zeros((1, 3), np.float32), (0.0, 0.0, -1.0), self._mounting, 0.0)

    def _take(self, index: int, scan: Scan | Cloud, now: float) -> None:
        last_scan, last_stamp = self._latest[index]
        if scan is last_scan and scan.stamp is last_stamp:
            return
        if index and scan.sensor_pose is None:
            raise CrossnavError(f"scan[{index}] has no sensor_pose; the descriptor places only the first.")
        numbers, self._latest[index] = scan.check(), (scan, scan.stamp)
        if scan.sensor_pose is None and self._is_assumed:
            if self.are_placed:
                _log.warning("Standing still: %s", UNPLACED)
            self.are_placed = False
            return
        self.are_placed |= index == 0
        if isinstance(scan, Scan):
            _take_scan(self._states, index, scan.ranges, numbers, scan.sensor_pose or self._mounting, now)
        else:
            _take_cloud(self._states, index, scan.points, numbers, scan.sensor_pose or self._mounting, now)
