"""A replay as a GIF, seen from the body with its front to the right."""

import math

import numpy as np
from PIL import Image, ImageDraw
from scipy.spatial.transform import Rotation

from crossnav.deploy.navigator import Command, Navigator
from crossnav.envs.drawing import (
    FLOOR,
    FRAME_SECONDS,
    SOLID,
    UNKNOWN,
    Canvas,
    Gif,
    Viewport,
    body_outline,
    font,
    velocity_arrows,
)
from crossnav.envs.rendering import BODY, CRASH, GOAL, SCAN, VELOCITY, WHITE
from crossnav.perception.odometry import pose_after
from crossnav.perception.scans import Cloud, Scan
from crossnav.perception.sectors import directions

MAX_FRAMES = 200
"""A longer recording is shown faster."""
_VIEW = Viewport(0, 0, 9.0, 480)
_ARC_SECONDS = 1.5
_MAX_DOTS = 1500


class Animation:
    """Frames of the lidar's returns, all that the policy is given, and its command."""

    def __init__(self, navigator: Navigator, scans: int) -> None:
        body = navigator.descriptor.to_body()
        self._navigator, self._outline, self._max_range = navigator, body_outline(body), body["max_range"]
        self._stride, self._skipped, self._shown = math.ceil(scans / MAX_FRAMES), math.inf, -math.inf
        self.frames: list[Image.Image] = []
        self._gif = Gif([SOLID, UNKNOWN, BODY, CRASH, GOAL, SCAN, VELOCITY], (FLOOR, UNKNOWN))

    def add(
        self, time: float, scan: Scan | Cloud | None, goal: tuple[float, float], command: Command
    ) -> None:
        self._skipped += 1
        if self._skipped < self._stride or 0 <= time - self._shown < 0.9 * FRAME_SECONDS:
            return
        self._skipped, self._shown = 0, time
        canvas, observation = Canvas(_VIEW), self._navigator.observation
        canvas.image.paste(UNKNOWN, (0, 0, *canvas.image.size))
        ranges, reach = observation["ranges"], self._max_range
        ends = (ranges * directions(len(ranges))).T
        canvas.polygon(ends, FLOOR)
        if scan is not None:
            canvas.discs(self._returns(scan), 1, SOLID)
        canvas.discs(ends[ranges < reach], 1.8, SCAN)
        canvas.arrows(velocity_arrows(observation), VELOCITY)
        canvas.polygon(self._outline, BODY)
        canvas.discs(goal, 7, None, GOAL, 2)
        distance, bearing = observation["goal"]
        canvas.discs((distance * math.cos(bearing), distance * math.sin(bearing)), 3.5, WHITE, BODY, 1.5)
        ink = CRASH if command.intervened else GOAL
        times = np.linspace(0, _ARC_SECONDS, 16)
        canvas.line([pose_after((0.0, 0.0, 0.0), command.twist, time)[:2] for time in times], ink, 3)
        frame = canvas.finish()
        pen, size = ImageDraw.Draw(frame), _VIEW.size
        pen.line((10, size - 10, 10 + canvas.scale, size - 10), SOLID, 2)
        pen.text((10, size - 14), "1 m", SOLID, font(12), "lb")
        status = f"{time:.1f} s   {command.status}{', shielded' * command.intervened}"
        twist = "{:+.2f}, {:+.2f} m/s   {:+.2f} rad/s".format(*command.twist)
        self.frames.append(self._gif.frame(frame, (status, SOLID), (twist, ink)))

    def _returns(self, scan: Scan | Cloud) -> np.ndarray:
        """(n, 2): some of the lidar's returns, at any height."""
        robot = self._navigator.descriptor
        x, y, _, *angles = scan.sensor_pose or (
            *(robot.sensor_x, robot.sensor_y, robot.sensor_height),
            *(robot.sensor_roll, robot.sensor_pitch, robot.sensor_yaw),
        )
        if isinstance(scan, Cloud):
            points = scan.points[:, :3]
        else:
            beams = np.flatnonzero((scan.ranges >= scan.range_min) & (scan.ranges < scan.range_max))
            ends = scan.ranges[beams] * np.exp(1j * (scan.angle_min + scan.angle_increment * beams))
            points = np.stack([ends.real, ends.imag, 0 * beams], axis=1)
        points = points[:: len(points) // _MAX_DOTS + 1]
        points = points[np.abs(points).max(axis=1) < 100]
        return (points @ Rotation.from_euler("xyz", angles).as_matrix().T)[:, :2] + (x, y)
