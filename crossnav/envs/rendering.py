"""Pictures of an episode from above, and a window to watch them in."""

import logging
import math
import time
from typing import Any, Protocol
from weakref import WeakKeyDictionary

import numpy as np
from PIL import Image

from crossnav.envs.drawing import (
    OVERSAMPLING,
    SOLID,
    Canvas,
    Viewport,
    body_outline,
    draw_world,
    placed,
    velocity_arrows,
)
from crossnav.envs.episodes import Episode
from crossnav.envs.state import Batch
from crossnav.perception.observation import Observation

SIZE = 512
BODY = (37, 99, 235)
GOAL = (22, 150, 90)
ROUTE = (150, 190, 165)
SCAN = (232, 72, 85)
PERSON = (214, 64, 159)
VELOCITY = (17, 24, 39)
CRASH = (200, 30, 30)
WHITE = (255, 255, 255)
_WIDEST = 24.0
"""A view spans at most this many metres, so that the body stays readable; past that it follows the body."""
_MARGIN = 2.0

_painters: "WeakKeyDictionary[object, dict[int, EpisodePainter]]" = WeakKeyDictionary()


class Pictured(Protocol):
    """What is drawn of a `Simulator`."""

    batch: Batch
    episodes: dict[int, Episode]

    def people(self, index: int) -> Any: ...

    def observations(self, rows: Any) -> Observation: ...


def render(simulator: Pictured, index: int) -> np.ndarray:
    """One environment now, (SIZE, SIZE, 3) uint8. Its trail joins the poses at which it was rendered."""
    painters, episode = _painters.setdefault(simulator, {}), simulator.episodes[index]
    if index not in painters or painters[index].episode is not episode:
        painters[index] = EpisodePainter(episode)
    return np.array(painters[index].frame(simulator, index))


def episode_view(episode: Episode, points: Any, size: int) -> Viewport:
    """The whole world if that is little more than what shows `points`; otherwise a square around those."""
    whole, near = Viewport.of_world(episode.world, size), Viewport.around(points, _MARGIN, size)
    return whole if whole.span <= 1.25 * near.span else near._replace(span=max(near.span, 8.0))


class EpisodePainter:
    """The pictures of one episode. What stands still is drawn once.

    Args:
        places: What the view should hold, (n, 2). Default: the route.
    """

    def __init__(
        self, episode: Episode, size: int = SIZE, colour: tuple[int, int, int] = BODY, places: Any = None
    ) -> None:
        self.episode, self.size, self.colour = episode, size, colour
        self._outline, self._trail = body_outline(episode.body), [episode.start[:2]]
        self._overview: Image.Image | None = None
        view = episode_view(episode, episode.route if places is None else places, size)
        self._follows = view.span > _WIDEST
        self._set_view(Viewport(*episode.start[:2], _WIDEST * 0.75, size) if self._follows else view)

    def frame(self, simulator: Pictured, index: int = 0) -> Image.Image:
        batch, people = simulator.batch, simulator.people(index)
        report, state = batch.reports[index], batch.states[index]
        pose = x, y, yaw = float(report["x"]), float(report["y"]), float(report["yaw"])
        if math.dist((x, y), self._trail[-1]) > 0.03:
            self._trail.append((x, y))
        if not self._view.holds(x, y, _MARGIN * 1.5 if self._follows else 0):
            self._set_view(self._view._replace(x=x, y=y))
        canvas, corner = Canvas(self._view, self._backdrop), np.array(self.episode.terrain.corner)

        route = batch.routes[index, : state["progress"]["count"]] + corner
        if batch.rules["map_guidance"][0] and len(route):
            stride = round(7 / (canvas.scale * max(state["progress"]["spacing"], 1e-3)))
            canvas.discs(route[:: max(stride, 1)], 1.2, ROUTE)
        canvas.line([*self._trail, (x, y)], (*self.colour, 150), 2.5)
        for centre, radius in zip(people.centres, people.radii * canvas.scale, strict=True):
            canvas.discs(centre, radius, PERSON)
            canvas.discs(centre, 0.45 * radius, (*WHITE, 170))
        ranges = batch.observed.ranges[index]
        returns = (ranges * batch.directions[:, : len(ranges)]).T[ranges < self.episode.body["max_range"]]
        canvas.discs(placed(returns, *pose), 1.5, SCAN)
        canvas.arrows(velocity_arrows(simulator.observations(index), pose), VELOCITY)
        distance, bearing = batch.observed.goals[index]
        local_goal = placed([(distance, 0)], x, y, yaw + bearing)
        canvas.discs(local_goal, 3.5, WHITE, self.colour, 1.5)
        self._draw_body(canvas, pose, CRASH if report["collided"] else self.colour)
        if self._overview is not None:
            self._draw_overview(canvas, x, y)
        return canvas.finish()

    def used_box(self) -> tuple[int, int, int, int]:
        """The part that any frame needs, as Pillow's box: a wide world leaves some rows empty."""
        view, (left, bottom, right, top) = self._view, self.episode.world.bounds
        if view != Viewport.of_world(self.episode.world, view.size) or self._follows:
            return 0, 0, view.size, view.size
        first, last = view.pixels([(left, top), (right, bottom)])[:, 1].round().astype(int).tolist()
        return 0, max(first - 3, 0), view.size, min(last + 3, view.size)

    def _set_view(self, view: Viewport) -> None:
        episode = self.episode
        canvas = draw_world(episode.world, episode.descriptor.height, view)
        canvas.discs(episode.goal, max(episode.tolerance * canvas.scale, 6), (*GOAL, 50), GOAL, 1.5)
        canvas.discs(episode.goal, 2.5, GOAL)
        canvas.discs(episode.start[:2], 3, self.colour)
        self._view, self._backdrop = view, canvas.image
        self._whole = Viewport.of_world(episode.world, view.size * OVERSAMPLING // 4)
        if self._overview is None and self._whole.span > max(2 * view.span, _WIDEST):
            overview = draw_world(episode.world, episode.descriptor.height, self._whole)
            overview.line(episode.route, GOAL, 3)
            self._overview = overview.finish()

    def _draw_body(self, canvas: Canvas, pose: tuple[float, float, float], colour: Any) -> None:
        front, side = float(self.episode.body["front"]), float(self.episode.body["half_width"])
        canvas.polygon(placed(self._outline, *pose), colour)
        reach = 0.55 * min(side, front + float(self.episode.body["rear"]))
        tip = front - 0.6 * reach
        arrow = [(tip, 0), (tip - 1.4 * reach, reach), (tip - reach, 0), (tip - 1.4 * reach, -reach)]
        canvas.polygon(placed(arrow, *pose), WHITE)

    def _draw_overview(self, canvas: Canvas, x: float, y: float) -> None:
        """The whole map, in the lower corner that is farther from the body."""
        side, gap = self._whole.size, 6 * OVERSAMPLING
        far = canvas.view.size - side - gap
        left = gap if x > self._view.x else far
        canvas.image.paste(self._overview, (left, far))  # type: ignore[arg-type]
        canvas.pen.rectangle((left, far, left + side, far + side), None, SOLID, OVERSAMPLING)
        column, row = self._whole.pixels((x, y)) + (left, far)
        canvas.pen.ellipse((column - 7, row - 7, column + 7, row + 7), self.colour, WHITE, 2)


class Window:
    """Shows frames at their own pace. Where there is no display, it says so once and shows nothing."""

    def __init__(self) -> None:
        from matplotlib import pyplot

        self._pyplot, self._figure = pyplot, pyplot.figure(figsize=(SIZE / 100,) * 2, dpi=100)
        self._picture: Any = None
        self._due = 0.0
        self._is_visible = self._figure.canvas.required_interactive_framework is not None
        if self._is_visible:
            self._figure.show()
        else:
            logging.getLogger(__name__).warning(
                'There is no display to render on; use render_mode="rgb_array".'
            )

    def show(self, frame: np.ndarray, seconds: float) -> None:
        """Show a frame, no sooner than the one before has had its `seconds`."""
        if not (self._is_visible and self._pyplot.fignum_exists(self._figure.number)):
            return
        if self._picture is None:
            axes = self._figure.add_axes((0, 0, 1, 1))
            axes.set_axis_off()
            self._picture = axes.imshow(frame)
        self._picture.set_data(frame)
        time.sleep(max(self._due - time.monotonic(), 0))
        self._due = time.monotonic() + seconds
        self._figure.canvas.draw_idle()
        self._figure.canvas.flush_events()

    def close(self) -> None:
        self._pyplot.close(self._figure)
