"""A whole drive from one seed: a body, a lidar with faults, a scene and a control loop.

These cases are left out, because no software could avoid them:

- What lies off a planar lidar's plane. All stands on the floor, and is tall enough for a tilted beam to meet
  it from the body's stopping distance. Beams from farther away do pass over it.
- What fits between two beams at the stopping distance.
- A low box or an overhang that a 3D lidar could miss on the approach. Each is in view until 1.2 m from the
  lidar, in every direction, and stands farther than that from the start and from whatever could hide it.
  There are none while the window is covered, and no box is under 15 cm high.
- Anything in the turning circle at the start, or within its margin and 5 cm.
- Anything within the minimum range at the start, the robot's own posts included, where too near reads like
  open space: in a cloud, as +inf, or as a failed reading from a driver that also says "nothing in range" so.
- A surface that is dark before it has been seen. A dark reading is never +inf or `range_max`.
- Darkness that hides unseen things and reads like open space. So where "nothing in range" is 0, NaN or an
  absent point, a covered window, nearly empty frames and wholly dark solids come only in a room whose walls
  are all in reach. Elsewhere only the very patches that were seen go dark.
- A wedge that is blind from the start, unless it reads NaN and the driver has +inf for "nothing in range".
- Skew in a cloud, which has no field to declare it.
- Moving things, and a base, a mount or odometry that differs from what is declared.

`no_way` says, before the drive, where standing still is a right answer. Contacts count there too.
"""

import math
from dataclasses import replace

import numpy as np

from tests.outside.bodies import draw_body, pick
from tests.outside.driver import Driver
from tests.outside.drives import Drive
from tests.outside.faults import CHANCES, draw_lidar, ideal_lidar, stream
from tests.outside.lidars import angle_between
from tests.outside.scenes import draw_layout, draw_scene
from tests.outside.world import WALL_HEIGHT, turning_radius

_AHEAD = math.radians(60)
_CONTROL_RATES = (10,) * 14 + (20,) * 9 + (25, 25, 40, 50, 50, 100)


def draw(seed, allowed=tuple(CHANCES), longest=40.0):
    """The drive of a seed, with only the `allowed` faults and a reach of at most `longest`."""
    name, body = draw_body(stream(seed, "body"))
    rng = stream(seed, "loop")
    layout = draw_layout(rng, body)
    lidar, faults = draw_lidar(seed, body, layout.span, allowed, longest)
    scene = draw_scene(stream(seed, "scene"), layout, body, lidar)
    usual = scene.route_length / body.max_vx + math.tau / body.max_yaw_rate
    drive = Drive(
        body,
        lidar,
        scene.solids,
        scene.goal,
        scene.start,
        seconds=30 + 4 * usual,
        hz=pick(rng, *_CONTROL_RATES),
        delay=pick(rng, 0.0, 0.1, rng.uniform(0, 0.1)),
        odometry=pick(rng, None, (*rng.uniform(-50, 50, 2).tolist(), rng.uniform(-math.pi, math.pi))),
        epoch=pick(rng, 0.0, 1.8e9),
        darkening=(np.arange(len(scene.solids)) >= 4) & (rng.random(len(scene.solids)) < 0.6),
        seed=seed,
    )
    labels = (*faults, *_details(drive, faults), "hall" if layout.is_hall else "room", f"body {name}")
    return replace(drive, labels=labels, no_way=no_way(drive, layout))


def made_ideal(drive):
    """The same floor plan, body and loop, with a lidar that has no fault and misses nothing."""
    solids = drive.solids[drive.solids["bottom"] < drive.body.height]
    solids["bottom"], solids["top"] = 0, WALL_HEIGHT
    return replace(drive, solids=solids, lidar=ideal_lidar(drive.body), no_way="")


def no_way(drive, layout):
    """Why the lidar leaves no way to the goal, or "" if it leaves one."""
    lidar, (x, y, z) = drive.lidar, drive.lidar.mount[:3]
    ahead, cover = lidar.azimuth_of(1, 0), lidar.cover
    if lidar.fov < math.tau and abs(ahead) + _AHEAD > lidar.fov / 2 + 1e-2:
        return "the view leaves out part of the 120 degrees ahead"
    if cover.end == math.inf and angle_between(cover.middle, ahead) < cover.width / 2 + _AHEAD:
        return "part of the 120 degrees ahead is covered for good"
    if any(abs(math.atan2(post[1] - y, post[0] - x)) < math.radians(20) for post in lidar.posts):
        return "a post of its own stands straight ahead"
    beyond_body = turning_radius(drive.body) + math.hypot(x, y) + 0.5
    if lidar.is_planar and z - beyond_body * math.tan(lidar.tilt) < 0.06:
        return "the beams meet the floor beside the body"
    if not lidar.is_planar and z + beyond_body * math.tan(lidar.sure_elevations[0]) > drive.body.height:
        return "a 3D lidar's lowest beams pass above the body"
    sees_floor = z + lidar.reach * math.sin(lidar.sure_elevations[0]) < 0
    is_open = layout.is_hall or lidar.reach < layout.length / 2
    if lidar.kind != "scan" and is_open and (lidar.is_planar or not sees_floor):
        return "the cloud can be empty, like a dead lidar's"
    if lidar.is_silent and lidar.kind == "scan":
        start = np.array([[*drive.start[:2], math.cos(drive.start[2]), math.sin(drive.start[2])]])
        still = replace(drive, lidar=replace(lidar, skew=False, posts=()))
        ranges, _ = Driver(still, stream(drive.seed, "first")).read(0.0, start)
        if np.mean(ranges > lidar.min_range) < 0.02:
            return "the first scan is empty, like a dead lidar's"
    return ""


def _details(drive, faults):
    lidar = drive.lidar
    if lidar.kind != "scan":
        yield f"cloud {lidar.kind}"
    if lidar.told_by == "base":
        yield "cloud in the base's frame"
    if "min_range" in faults and lidar.kind == "scan":
        yield f"min_range as {lidar.near:g}"
    if "no_return" in faults:
        beyond = {lidar.reach: "range_max", lidar.reach + 1: "range_max + 1"}
        yield f"no_return as {beyond.get(lidar.far, lidar.far)}"
    if lidar.is_planar and lidar.mount[2] + 2 * math.tan(lidar.tilt) > drive.body.height:
        yield "tilted over the body at 2 m"
    if lidar.darkens:
        yield f"dark {lidar.darkens}"
    if drive.odometry is None:
        yield "no pose"
