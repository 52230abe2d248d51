"""Drives among walkers. DynaBARN and the recordings are for figures, and the generated ones for tuning."""

import math
from functools import cache

import numpy as np

import crossnav
from tests.outside.drives import Drive
from tests.outside.faults import stream
from tests.outside.lidars import Lidar
from tests.outside.walkers import (
    Walkers,
    dynabarn_keys,
    looping,
    random_keys,
    random_people,
    recorded,
    sampled,
    times_of,
)
from tests.outside.world import as_solids, box, room

PERSON, ENTRY_GAP = 0.25, 1.5
"""Recorded people appear out of nothing at the picture's edge. The `people:` scene has the same gap."""
_SECONDS = 60.0
_LOOP = {"hz": 20, "delay": 0.05}
_LEVELS = (((5, 15), (0.5, 1)), ((15, 20), (1, 1.5)), ((20, 25), (1.5, 2)))


def _arena(seed, cylinders, label):
    """The challenge's Jackal, lidar, walls, start and goal. The cylinders have moved for 3 to 15 s."""
    times, jackal = times_of(stream(seed, "clock").uniform(3, 15), 100), crossnav.Descriptor.load("jackal")
    lidar = Lidar(
        (0.055, 0.0, jackal.sensor_height, 0.0, 0.0, 0.0), 30.0, fov=1.5 * math.pi, hz=20, min_range=0.1
    )
    walls = as_solids([box(-10, 0, 0.5, 20), box(0, 10, 20, 0.5), box(0, -10, 20, 0.5)])
    walkers = Walkers(np.stack([looping(keys, times) for keys in cylinders], 1), 0.5)
    place = {"start": (11.0, 0.0, 3.14), "tolerance": 1.0, "seconds": 100.0}
    return Drive(
        jackal, lidar, walls, (-9.0, 0.0), walkers=walkers, seed=seed, labels=(label,), **place, **_LOOP
    )


def dynabarn(path, seed):
    """World `seed` mod 60."""
    worlds = _read(dynabarn_keys, path)
    return _arena(seed, worlds[seed % len(worlds)], ("easy", "medium", "hard")[seed % len(worlds) // 20])


def random_arena(seed):
    rng, (counts, speeds) = stream(seed, "arena"), _LEVELS[seed % 3]
    return _arena(seed, [random_keys(rng, speeds) for _ in range(rng.integers(*counts))], f"level {seed % 3}")


def _walk(seed, people, ends, label, legs):
    """A Go2 goes from one end to the other, at a time when people are about but none is at its start."""
    rng, go2 = stream(seed, "walk"), crossnav.Descriptor.load("go2")
    start, goal = ends[:: rng.choice([-1, 1])]
    while True:
        begin = people[rng.integers(len(people))][0, 0]
        tracks = sampled(people, times_of(begin, _SECONDS))
        if not (np.hypot(*(tracks[:50] - start).T) < 1.2).any():
            break
    lidar = Lidar((0.0, 0.0, go2.sensor_height, 0.0, 0.0, 0.0), go2.max_range, noise=0.01)
    (left, bottom), (right, top) = ends.min(0) - 40, ends.max(0) + 40
    return Drive(
        go2,
        lidar,
        as_solids(room(left, bottom, right, top)),
        tuple(goal),
        (*start, math.atan2(*(goal - start)[::-1])),
        _SECONDS,
        walkers=Walkers(tracks, PERSON, legs, ENTRY_GAP),
        seed=seed,
        labels=(label,),
        **_LOOP,
    )


def among_recorded(paths, seed, legs=False):
    """Along the middle of the recording `seed` mod their number, over the length that holds 90% of it."""
    people = _read(recorded, path := paths[seed % len(paths)])
    places = np.concatenate(people)[:, 1:]
    middle, axis = np.median(places, 0), np.linalg.eigh(np.cov(places.T))[1][:, -1]
    ends = middle + np.outer(np.percentile((places - middle) @ axis, (5, 95)), axis)
    return _walk(seed, people, ends, path.parent.name, legs)


def random_plaza(seed, legs=False):
    people = random_people(stream(seed, "plaza"), 2 * _SECONDS, rate := (0.3, 0.5, 0.7)[seed % 3])
    return _walk(seed, people, np.array([(-7.0, 0.0), (7.0, 0.0)]), f"{rate} groups a second", legs)


@cache
def _read(reader, path):
    return reader(path)
