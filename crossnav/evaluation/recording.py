"""An episode as an animation, with several bodies side by side."""

import dataclasses
import itertools
import math
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, suppress
from io import BytesIO
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from crossnav.envs.backends import make_simulator
from crossnav.envs.drawing import FLOOR, LOW_OVERHANG, SOLID, UNMAPPED, font
from crossnav.envs.rendering import BODY, CRASH, GOAL, PERSON, SCAN, EpisodePainter
from crossnav.envs.settings import Settings
from crossnav.envs.simulator import Simulator
from crossnav.errors import CrossnavError
from crossnav.evaluation.rollout import Rollout, kept_random_state
from crossnav.policies.loading import action_mode_of

MAX_PANELS = 12
MAX_FRAMES = 400
"""A longer episode is shown faster, with fewer frames a second of its own time."""
_PIXEL_BUDGET = 100_000_000
_FRAME_SECONDS = 0.1
_LAST_FRAME_SECONDS = 1.5
_COLOURS = (BODY, (13, 148, 136), (202, 120, 4), (124, 58, 237), (71, 85, 105), (2, 132, 199))
_HEADER, _GAP = 26, 6


class Ending(NamedTuple):
    """How a body's episode ended: one of `OUTCOMES`, at what time and pose, and the policy's fault if any."""

    outcome: str
    time: float
    pose: tuple[float, ...]
    message: str


def record(
    policy: Any,
    robots: Mapping[str, Any],
    settings: Settings,
    seed: int,
    options: dict[str, Any] | None = None,
    shield: bool = False,
    deterministic: bool = True,
    size: int = 512,
) -> tuple[bytes, dict[str, Ending]]:
    """A GIF of a loaded policy driving each robot, by name, from one start to one goal; and their endings."""
    if not 0 < len(robots) <= MAX_PANELS:
        raise CrossnavError(f"there are {len(robots)} robots; give from 1 to {MAX_PANELS}.")
    settings = dataclasses.replace(settings, action_mode=action_mode_of(policy))
    with ExitStack() as stack:
        stack.enter_context(kept_random_state())
        simulators = [
            stack.enter_context(closing(make_simulator(dataclasses.replace(settings, descriptor=robot))))
            for robot in robots.values()
        ]
        if len(simulators) > 1:
            options = _shared_task(simulators, seed, options)
        routes = np.concatenate([simulator.reset(0, seed, options).route for simulator in simulators])
        camera = _Camera(size, routes, int(np.clip(_PIXEL_BUDGET / (len(robots) * size**2), 30, MAX_FRAMES)))
        # One after another, because a policy may keep an episode's state in itself.
        films, endings = [], {}
        for name, simulator, colour in zip(robots, simulators, itertools.cycle(_COLOURS), strict=False):
            rollout = Rollout(simulator, policy, [seed], shield, deterministic, options)
            films.append(camera.film(rollout, name, colour))
            endings[name] = _ending(rollout)
    return _as_gif(list(_tiled(films))), endings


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


class _Film(NamedTuple):
    """Frames that are `stride` times _FRAME_SECONDS apart, and then the last."""

    frames: list[Image.Image]
    stride: int


class _Camera:
    """Films with one palette and no dithering, so that each of a GIF's frames stores only what moved."""

    def __init__(self, size: int, places: np.ndarray, most_frames: int) -> None:
        self._size, self._places, self._most_frames = size, places, most_frames
        self._palette: Image.Image | None = None

    def film(self, rollout: Rollout, name: str, colour: tuple[int, int, int]) -> _Film:
        simulator = rollout.simulator
        painter = EpisodePainter(simulator.episodes[0], self._size, colour, self._places)
        first, last = painter.used_rows()

        def shot() -> Image.Image:
            if simulator.settings.backend == "kinematic":
                picture = painter.frame(simulator.batch).crop((0, first, self._size, last))
            else:
                picture = Image.fromarray(simulator.render(0))
                picture.thumbnail((2 * self._size, self._size))
            panel = _captioned(picture, name, colour, rollout)
            self._palette = self._palette or _palette_for(panel)
            return panel.quantize(palette=self._palette, dither=Image.Dither.NONE)

        frames: list[Image.Image] = []
        stride = 1
        while len(rollout.rows):
            due = int(rollout.steps / simulator.settings.control_hz / (stride * _FRAME_SECONDS) + 1e-6) + 1
            if due > len(frames):
                frames += [shot()] * (due - len(frames))  # Under 10 Hz, a step lasts several frames.
            if len(frames) > self._most_frames:
                frames, stride = frames[::2], 2 * stride
            rollout.step()
        return _Film([*frames, shot()], stride)


def _palette_for(picture: Image.Image) -> Image.Image:
    """White, each ink in four strengths on the floor, and the picture's own colours."""
    inks = np.array([SOLID, UNMAPPED, LOW_OVERHANG, GOAL, CRASH, PERSON, SCAN, *_COLOURS])
    blends = FLOOR + (inks[:, None] - FLOOR) * np.array([1, 0.75, 0.5, 0.25])[:, None]
    own = picture.quantize(64, Image.Quantize.MEDIANCUT).getpalette() or []
    palette = Image.new("P", (1, 1))
    palette.putpalette([255, 255, 255, *blends.round().astype(int).ravel().tolist(), *own])
    return palette


def _captioned(picture: Image.Image, name: str, colour: Any, rollout: Rollout) -> Image.Image:
    panel = Image.new("RGB", (picture.width, picture.height + _HEADER), "white")
    panel.paste(picture, (0, _HEADER))
    outcome, seconds, _, _ = _ending(rollout)
    word = "" if len(rollout.rows) else "arrived" if outcome == "success" else outcome
    pen, middle = ImageDraw.Draw(panel), _HEADER // 2
    room = max((picture.width - 130) // 8, 4)
    pen.text((6, middle), name if len(name) <= room else f"...{name[-room:]}", colour, font(15), "lm")
    ink = {"": SOLID, "arrived": GOAL}.get(word, CRASH)
    pen.text((picture.width - 6, middle), f"{word}  {seconds:.1f} s", ink, font(14), "rm")
    return panel


def _tiled(films: list[_Film]) -> Iterator[Image.Image]:
    """Every film's panel in one frame, at the coarsest stride. A film that has ended stands still."""
    stride, (width, height) = max(film.stride for film in films), films[0].frames[0].size
    reels = [[*film.frames[: -1 : stride // film.stride], film.frames[-1]] for film in films]
    rows = math.ceil(len(reels) / 4)
    columns = math.ceil(len(reels) / rows)
    for moment in range(max(map(len, reels))):
        frame = Image.new("P", (columns * (width + _GAP) - _GAP, rows * (height + _GAP) - _GAP))
        frame.putpalette(reels[0][0].getpalette() or [])
        for place, reel in enumerate(reels):
            row, column = divmod(place, columns)
            frame.paste(reel[min(moment, len(reel) - 1)], (column * (width + _GAP), row * (height + _GAP)))
        yield frame


def _as_gif(frames: list[Image.Image]) -> bytes:
    milliseconds = [1000 * _FRAME_SECONDS] * (len(frames) - 1) + [1000 * _LAST_FRAME_SECONDS]
    content = BytesIO()
    frames[0].save(content, "GIF", save_all=True, append_images=frames[1:], duration=milliseconds, loop=0)
    return content.getvalue()
