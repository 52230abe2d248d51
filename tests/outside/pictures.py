"""A drive from above."""

import numpy as np
import shapely
from matplotlib.figure import Figure
from shapely.affinity import affine_transform

from tests.outside.world import envelope_of


def _rounded(x, y, cos, sin, half_length, half_width, radius):
    corners = [(a * half_length, b * half_width) for a in (-1, 1) for b in (-1, 1)]
    shape = shapely.MultiPoint(corners).convex_hull
    return affine_transform(shape.buffer(radius, 64) if radius else shape, (cos, -sin, sin, cos, x, y))


def solid_outline(solid):
    return _rounded(*solid.tolist()[:7])


def body_outline(body, pose):
    ahead, *sizes, _ = envelope_of(body)
    cos, sin = np.cos(pose[2]), np.sin(pose[2])
    return _rounded(pose[0] + ahead * cos, pose[1] + ahead * sin, cos, sin, *sizes)


def save_picture(drive, outcome, path):
    """The whole track, and its end from near by. Red dots are the ranges that the policy last saw."""
    figure, track = Figure(figsize=(14, 6), layout="tight"), np.array([step.pose for step in outcome.steps])
    (x, y, yaw), ranges = track[-1], outcome.navigator.observation["ranges"]
    bearings = yaw + np.linspace(-np.pi, np.pi, len(ranges), endpoint=False)
    whole, near = figure.subplots(1, 2)
    for axes in (whole, near):
        for index, solid in enumerate(drive.solids):
            is_dark = drive.lidar.darkens and drive.darkening[index]
            colour = "black" if is_dark else "tan" if solid["top"] < drive.body.height else "grey"
            colour = "skyblue" if solid["bottom"] else colour
            is_in_the_way = solid["bottom"] < drive.body.height
            axes.fill(*solid_outline(solid).exterior.xy, color=colour, fill=is_in_the_way)
        axes.plot(*track[:, :2].T, "b", *drive.goal, "g*")
        axes.plot(*body_outline(drive.body, track[-1]).exterior.xy, "b")
        axes.arrow(x, y, drive.body.front * np.cos(yaw), drive.body.front * np.sin(yaw), color="b")
        axes.plot(x + ranges * np.cos(bearings), y + ranges * np.sin(bearings), "r.", markersize=3)
    places = np.vstack([track[:, :2], drive.goal])
    (left, bottom), (right, top) = places.min(0) - 3, places.max(0) + 3
    whole.set(xlim=(left, right), ylim=(bottom, top), aspect=1, title=f"seed {drive.seed}: {outcome.end}")
    legend = "tan: lower than the body; blue: overhang; black: darkens"
    near.set(xlim=(x - 2, x + 2), ylim=(y - 2, y + 2), aspect=1, title=legend)
    figure.savefig(path, dpi=80)
