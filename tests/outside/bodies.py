"""Presets, and random bodies within the student's range."""

import math
from functools import cache

import crossnav

PRESETS = ("go1", "go2", "go2-trot", "b2", "spot", "husky", "jackal", "ridgeback", "turtlebot4")
preset = cache(crossnav.Descriptor.load)


def log_uniform(rng, low, high):
    return low * (high / low) ** rng.random()


def pick(rng, *choices):
    return choices[rng.integers(len(choices))]


def draw_body(rng):
    """A name and a Descriptor, whose lidar is yet to be drawn."""
    if rng.random() < 0.5:
        name = pick(rng, *PRESETS)
        return name, preset(name)
    is_usual = rng.random() < 0.7
    front, rear = (log_uniform(rng, *((0.2, 0.6) if is_usual else (0.1, 1.2))) for _ in range(2))
    half_width, height = log_uniform(rng, 0.1, 0.5), log_uniform(rng, 0.2, 1.2)
    radius = pick(rng, 0, 0, 0, rng.random() * min(front, rear, half_width))
    if rng.random() < 0.1:
        front = rear = radius = half_width
    vx, vy = log_uniform(rng, 0.6 if is_usual else 0.2, 2), pick(rng, 0, log_uniform(rng, 0.15, 1))
    yaw_rate = log_uniform(rng, 0.5, 4)
    fields = {
        "corner_radius": radius,
        "max_reverse": vx * pick(rng, 1, 1, 0, rng.uniform(0.2, 1)),
        "margin": pick(rng, 0.04, 0.04, 0.04, log_uniform(rng, 0.02, 0.2)),
    }
    if rng.random() < 0.5:
        for name, speed in (("max_ax", vx), ("max_ay", vy), ("max_yaw_accel", yaw_rate)):
            fields[name] = speed / log_uniform(rng, 0.15, 1.99)
        fields["lag"] = pick(rng, 0, rng.uniform(0, 0.3))
    sizes = front, rear, half_width, height
    reach = min(math.ceil(log_uniform(rng, 6, 30)), 30)
    return "random", crossnav.Descriptor(*sizes, vx, vy, yaw_rate, 0.8 * height, reach, **fields)
