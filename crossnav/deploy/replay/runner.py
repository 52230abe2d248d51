"""Running a Navigator on a recording, and the files that this leaves."""

import csv
import json
import os
import time
from array import array
from collections import Counter
from io import StringIO
from pathlib import Path
from typing import Any, TextIO

import numpy as np
from scipy.ndimage import minimum_filter1d
from tqdm import tqdm

from crossnav.deploy.navigator import Command, Navigator
from crossnav.deploy.replay.animation import Animation
from crossnav.deploy.replay.playback import GOAL_DISTANCE, Playback
from crossnav.deploy.ros.messages import STOP
from crossnav.envs.drawing import Gif
from crossnav.errors import CrossnavError
from crossnav.files import read_stored
from crossnav.outputs import write_new
from crossnav.perception.sectors import directions

FORMAT_VERSION = 1
FILES = COMMANDS, ANIMATION, SUMMARY = "commands.csv", "replay.gif", "replay.json"
COLUMNS = (
    *("time", "vx", "vy", "yaw_rate", "status", "intervened", "latency_us"),
    *("goal_x", "goal_y", "measured_vx", "measured_vy", "measured_yaw_rate"),
)


def replay(navigator: Navigator, playback: Playback, out: Path, about: dict[str, Any]) -> dict[str, Any]:
    """Step once a scan, write FILES into `out`, and return the summary, which begins with `about`.

    The robot goes where it went when it was recorded, whatever is commanded.
    """
    animation, table = Animation(navigator, len(playback)), StringIO()
    summary = {
        "version": FORMAT_VERSION,
        **about,
        "robot": navigator.descriptor.to_dict(),
        "scan_topic": playback.scan_topic,
        **playback.notes,
        **_run(navigator, playback, table, animation),
    }
    write_new(out / COMMANDS, table.getvalue().encode())
    write_new(out / ANIMATION, Gif.encode(animation.frames))
    write_new(out / SUMMARY, json.dumps(summary, indent=2).encode() + b"\n")
    return summary


def read_replay(folder: str | os.PathLike) -> tuple[dict[str, Any], np.ndarray]:
    """A replay's summary, and its commands as records with the fields of COLUMNS.

    Returns:
        The content of replay.json, and the rows of commands.csv.
    """
    summary = read_stored(Path(folder) / SUMMARY, FORMAT_VERSION, "replay")
    fields = [(name, {"status": "U8", "intervened": int}.get(name, float)) for name in COLUMNS]
    return summary, np.loadtxt(Path(folder) / COMMANDS, fields, delimiter=",", skiprows=1, ndmin=1)


def _into_the_open(ranges: np.ndarray) -> tuple[float, float]:
    """A goal a little short of the last scan's returns, the farther and the more ahead the better."""
    depths = np.clip(minimum_filter1d(ranges, len(ranges) // 16 + 1, mode="wrap") - 0.5, 1.0, GOAL_DISTANCE)
    cos, sin = directions(len(ranges))
    best = np.argmax(depths * (1.5 + cos))
    return float(depths[best] * cos[best]), float(depths[best] * sin[best])


def _run(navigator: Navigator, playback: Playback, table: TextIO, animation: Animation) -> dict[str, Any]:
    writer, latencies, start, interventions = csv.writer(table), array("f"), None, 0
    statuses, faults = Counter[str](), Counter[str]()
    writer.writerow(COLUMNS)
    for scan, goal, twist, now, pose, fault in tqdm(playback, unit="scan", leave=False, disable=None):
        start, latency = now if start is None else start, np.nan
        goal = goal or _into_the_open(navigator.observation["ranges"])
        if fault:
            command = Command(STOP, "invalid")
            faults[fault] += 1
        else:
            began = time.perf_counter()
            command = navigator.step(scan, goal, twist, now, pose)
            latencies.append(latency := 1e6 * (time.perf_counter() - began))
            if command.reason:
                faults[command.reason] += 1
        statuses[command.status] += 1
        interventions += command.intervened
        decided = *np.round(command.twist, 4), command.status, int(command.intervened), round(latency, 1)
        writer.writerow([round(now - start, 6), *decided, *np.round((*goal, *twist), 4)])
        animation.add(now - start, scan, goal, command)
    if not latencies:
        raise CrossnavError(f"no message of {playback.scan_topic} can be used: {faults.most_common(1)[0][0]}")
    quantiles = np.percentile(latencies, (50, 95, 99.9, 100)).astype(float).round(1).tolist()
    return {
        "first_stamp": start,
        "scans": statuses.total(),
        "statuses": dict(statuses.most_common()),
        "interventions": interventions,
        "faults": dict(faults.most_common(10)),
        "latency_us": dict(zip(("p50", "p95", "p99.9", "max"), quantiles, strict=True)),
    }
