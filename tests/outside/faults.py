"""Random lidars. Each fault has its own random stream, so switching one off leaves the others as drawn."""

import math
import zlib
from dataclasses import replace

import numpy as np

from tests.outside.bodies import log_uniform, pick
from tests.outside.lidars import Cover, Lidar

CHANCES = {
    "cloud": 0.25,
    "reach": 0.5,
    "rate": 0.5,
    "off_centre": 0.5,
    "partial": 0.35,
    "yawed": 0.3,
    "upside_down": 0.15,
    "tilted": 0.3,
    "sensor_pose": 0.4,
    "min_range": 0.5,
    "no_return": 0.5,
    "dropout": 0.35,
    "noise": 0.5,
    "own_posts": 0.2,
    "skew": 0.4,
    "latency": 0.5,
    "dark": 0.2,
    "cover": 0.15,
    "blind_wedge": 0.15,
    "sparse": 0.12,
}
"""How often each fault is tried, in this order. One that does not apply, or would be unfair, is dropped."""


def stream(seed, name):
    return np.random.default_rng([seed, zlib.crc32(name.encode())])


def ideal_lidar(body):
    return Lidar((0.0, 0.0, body.sensor_height, 0.0, 0.0, 0.0), body.max_range)


def draw_lidar(seed, body, span, allowed, longest):
    """A Lidar and the names of its faults.

    Args:
        span: No wall is farther than this from the lidar.
        allowed: The faults that may be drawn.
        longest: The most that the reach may be.
    """
    rng, names = stream(seed, "lidar"), []
    lidar = replace(ideal_lidar(body), dark=pick(rng, 0.0, math.nan, 0.005))
    for (name, chance), luck in zip(CHANCES.items(), rng.random(len(CHANCES)), strict=True):
        if name in allowed and luck < chance:
            tells_dark = not lidar.is_silent or lidar.reach > span
            if changes := _changes(name, stream(seed, name), lidar, body, tells_dark):
                lidar = replace(lidar, **changes)
                lidar = replace(lidar, reach=min(lidar.reach, longest))
                names.append(name)
    return lidar, names


def _changes(name, rng, lidar, body, tells_dark):
    """The fields that a fault sets. `tells_dark` is whether a failed reading can be told from open space."""
    x, y, z, roll, pitch, yaw = lidar.mount
    is_scan, is_dome = lidar.kind == "scan", lidar.kind == "dome"
    match name:
        case "cloud":
            kind, beams = pick(rng, "flat", "rings", "livox", "dome"), int(rng.integers(2000, 6001))
            mount = (0.85 * body.front, 0.0, 0.72 * body.height, 0.0, 2.878, 0.0)
            return {"kind": kind, "beams": beams, "mount": mount if kind == "dome" else lidar.mount}
        case "reach":
            return {"reach": float(np.float32(log_uniform(rng, 3 if lidar.is_planar else 8, 40)))}
        case "rate" if is_scan:
            hz, beams = pick(rng, 5, 5.5, 7, 10, 12, 15, 20, 25, 40), int(rng.integers(240, 1441))
            return {"hz": hz, "beams": beams, "clockwise": pick(rng, False, True)}
        case "rate":
            return {"hz": pick(rng, 5, 10, 15, 20)}
        case "off_centre" if not is_dome:
            x = pick(rng, body.front, rng.uniform(-0.8 * body.rear, body.front))
            y = pick(rng, 0, rng.uniform(-1, 1)) * (body.half_width - body.corner_radius)
            return {"mount": (x, y, max(0.12, rng.uniform(0.4, 1) * body.height), roll, pitch, yaw)}
        case "partial" if not is_dome:
            return {"fov": math.radians(pick(rng, 180.01, 270, rng.uniform(181, 350)))}
        case "yawed" if not is_dome:
            # Most makers leave the way ahead in view.
            most = math.pi if lidar.fov == math.tau or rng.random() < 0.2 else lidar.fov / 2 - math.pi / 3
            return {"mount": (x, y, z, roll, pitch, rng.uniform(-most, most))}
        case "upside_down" if lidar.kind in ("scan", "flat", "rings"):
            return {"mount": (x, y, z, math.pi, pitch, yaw)}
        case "tilted":
            more_roll, more_pitch = np.radians(rng.uniform(-5, 5, 2) * pick(rng, (0, 1), (0.3, 0.3), (1, 1)))
            return {"mount": (x, y, z, roll + float(more_roll), pitch + float(more_pitch), yaw)}
        case "sensor_pose":
            return {"told_by": "sensor_pose" if is_scan else pick(rng, "sensor_pose", "sensor_pose", "base")}
        case "min_range":
            least = 0.9 if rng.random() < 0.1 else rng.uniform(0.02, 0.6)
            return {"min_range": least, "near": pick(rng, 0.0, math.nan, -math.inf, math.inf, 0.01)}
        case "no_return" if is_scan:
            return {"far": pick(rng, 0.0, math.nan, lidar.reach, lidar.reach + 1)}
        case "dropout":
            return {"dropout": rng.uniform(0.01, 0.1), "dropped": pick(rng, lidar.dark, lidar.far)}
        case "noise":
            return {"noise": 0.03 if rng.random() < 0.1 else rng.uniform(0.003, 0.02)}
        case "own_posts":
            posts = _posts(rng, lidar, body)
            return posts and {"posts": posts}
        case "skew" if is_scan:
            return {"skew": True}
        case "latency":
            return {"latency": rng.uniform(0.01, 0.15)}
        case "dark":
            return {"darkens": pick(rng, "patch", "whole") if tells_dark else "patch"}
        case "cover" if tells_dark:
            middle = pick(rng, lidar.azimuth_of(1, 0), rng.uniform(-math.pi, math.pi))
            begin, lasting = rng.uniform(0.6, 4), pick(rng, math.inf, rng.uniform(1, 5))
            return {"cover": Cover(middle, rng.uniform(0.15, 2.5), begin, begin + lasting)}
        case "blind_wedge" if is_scan and lidar.far == math.inf and not lidar.cover.width:
            middle = pick(rng, lidar.azimuth_of(1, 0), *rng.uniform(-math.pi, math.pi, 2).tolist())
            return {"cover": Cover(middle, log_uniform(rng, 0.1, 1.2)), "dark": math.nan}
        case "sparse" if tells_dark:
            begin = rng.uniform(0.6, 4)
            return {"sparse": (begin, begin + rng.uniform(0.3, 4))}
    return None


def _posts(rng, lidar, body):
    """At some of the envelope's corners, flush with it or set in."""
    radius, posts = rng.uniform(0.008, 0.02), []
    inset = radius + 0.3 * body.corner_radius + pick(rng, 0, rng.uniform(0, 0.04))
    least = max(0.15, lidar.hides_near * lidar.min_range + radius + 3 * lidar.noise)
    for x in (body.front - inset, inset - body.rear):
        for y in (body.half_width - inset, inset - body.half_width):
            if rng.random() < 0.6 and math.dist((x, y), lidar.mount[:2]) > least:
                posts.append((x, y, radius))
    return tuple(posts)
