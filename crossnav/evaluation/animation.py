"""An episode as an animation, with several bodies side by side."""

import dataclasses
import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from crossnav.envs.backends import make_simulator
from crossnav.envs.drawing import FRAME_SECONDS, LOW_OVERHANG, SOLID, UNMAPPED, Gif
from crossnav.envs.rendering import BODY, CRASH, GOAL, PERSON, SCAN, VELOCITY, EpisodePainter
from crossnav.envs.settings import Settings
from crossnav.envs.simulator import Simulator
from crossnav.errors import CrossnavError
from crossnav.evaluation.rollout import Rollout, kept_random_state
from crossnav.policies.loading import action_mode_of
from crossnav.policies.views.wrappers import Wrapper

MAX_PANELS = 12
MAX_FRAMES = 400
"""A longer episode is shown faster, with fewer frames a second of its own time."""
_PIXEL_BUDGET = 100_000_000
_LAST_FRAME_SECONDS = 1.5
_COLOURS = (BODY, (13, 148, 136), (202, 120, 4), (124, 58, 237), (71, 85, 105), (2, 132, 199))
_GAP = 6
_Film = tuple[list[Image.Image], int]
"""Frames and their stride: they are that many times FRAME_SECONDS apart, but for the last."""


class Ending(NamedTuple):
    """How a body's episode ended: its outcome, at what time and pose, and the policy's fault if any."""

    outcome: str
    time: float
    pose: tuple[float, ...]
    message: str


def animate(
    policy: Any,
    robots: Mapping[str, Settings],
    seed: int,
    options: dict[str, Any] | None = None,
    shield: bool = False,
    deterministic: bool = True,
    size: int = 512,
    wrappers: Sequence[Wrapper] = (),
) -> tuple[bytes, dict[str, Ending]]:
    """A GIF of a loaded policy driving each robot, by name, from one start to one goal; and their endings."""
    if not 0 < len(robots) <= MAX_PANELS:
        raise CrossnavError(f"there are {len(robots)} robots; give from 1 to {MAX_PANELS}.")
    mode, gif = (
        action_mode_of(policy),
        Gif([SOLID, UNMAPPED, LOW_OVERHANG, GOAL, CRASH, PERSON, SCAN, VELOCITY, *_COLOURS]),
    )
    with kept_random_state(), ExitStack() as stack:
        simulators = [
            stack.enter_context(closing(make_simulator(dataclasses.replace(settings, action_mode=mode))))
            for settings in robots.values()
        ]
        if len(simulators) > 1:
            options = _shared_task(simulators, seed, options)
        routes = np.concatenate([simulator.reset(0, seed, options).route for simulator in simulators])
        most_frames = int(np.clip(_PIXEL_BUDGET / (len(robots) * size**2), 30, MAX_FRAMES))
        # One after another, because a policy may keep an episode's state in itself.
        films, endings = [], {}
        for name, simulator, colour in zip(robots, simulators, itertools.cycle(_COLOURS), strict=False):
            rollout = Rollout(simulator, policy, [seed], shield, deterministic, options, wrappers)
            painter = EpisodePainter(simulator.episodes[0], size, colour, routes)
            films.append(_film(rollout, partial(_shot, rollout, painter, gif, name), most_frames))
            endings[name] = _ending(rollout)
    return Gif.encode(list(_tiled(films)), _LAST_FRAME_SECONDS), endings


def _shared_task(simulators: list[Simulator], seed: int, options: dict[str, Any] | None) -> dict[str, Any]:
    """The start and goal of one body's episode, the largest body's first, that every body can join."""
    episodes = [simulator.reset(0, seed, options) for simulator in simulators]
    for episode in sorted(episodes, key=lambda episode: -episode.descriptor.turning_radius):
        # A benchmark's own start and goal are shared already, and naming them would drop its rules.
        shared = (options or {}) if episode.world.protocol else {"start": episode.start, "goal": episode.goal}
        with suppress(CrossnavError):
            for simulator in simulators:
                simulator.reset(0, seed, shared)
            return shared
    raise CrossnavError(f"no start and goal of seed {seed} suit every robot; try another seed.")


def _ending(rollout: Rollout) -> Ending:
    report = rollout.simulator.batch.reports[0]
    pose = tuple(float(report[name]) for name in ("x", "y", "yaw"))
    return Ending(rollout.outcome(0), float(report["time"]), pose, rollout.errors.get(0, ""))


def _film(rollout: Rollout, shot: Callable[[], Image.Image], most_frames: int) -> _Film:
    frames: list[Image.Image] = []
    stride, rate = 1, rollout.simulator.settings.control_hz
    while len(rollout.rows):
        due = int(rollout.steps / rate / (stride * FRAME_SECONDS) + 1e-6) + 1
        if due > len(frames):
            frames += [shot()] * (due - len(frames))  # Under 10 Hz, a step lasts several frames.
        if len(frames) > most_frames:
            frames, stride = frames[::2], 2 * stride
        rollout.step()
    return [*frames, shot()], stride


def _shot(rollout: Rollout, painter: EpisodePainter, gif: Gif, name: str) -> Image.Image:
    if rollout.simulator.settings.backend == "kinematic":
        picture = painter.frame(rollout.simulator).crop(painter.used_box())
    else:
        picture = Image.fromarray(rollout.simulator.render(0))
        picture.thumbnail((2 * painter.size, painter.size))
    outcome, seconds, _, _ = _ending(rollout)
    word = "" if len(rollout.rows) else "arrived" if outcome == "success" else outcome
    letters, ink = max((picture.width - 130) // 8, 4), {"": SOLID, "arrived": GOAL}.get(word, CRASH)
    name = name if len(name) <= letters else f"...{name[-letters:]}"
    return gif.frame(picture, (name, painter.colour), (f"{word}  {seconds:.1f} s", ink))


def _tiled(films: list[_Film]) -> Iterator[Image.Image]:
    """Every film's panel in one frame, at the coarsest stride. A film that has ended stands still."""
    stride, (width, height) = max(own for _, own in films), films[0][0][0].size
    reels = [[*frames[: -1 : stride // own], frames[-1]] for frames, own in films]
    rows = math.ceil(len(reels) / 4)
    columns = math.ceil(len(reels) / rows)
    for moment in range(max(map(len, reels))):
        frame = Image.new("P", (columns * (width + _GAP) - _GAP, rows * (height + _GAP) - _GAP))
        frame.putpalette(reels[0][0].getpalette() or [])
        for place, reel in enumerate(reels):
            row, column = divmod(place, columns)
            frame.paste(reel[min(moment, len(reel) - 1)], (column * (width + _GAP), row * (height + _GAP)))
        yield frame
