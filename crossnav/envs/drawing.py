"""A canvas in the map's frame, and the picture of a world on it."""

import math
from functools import cache
from io import BytesIO
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

from crossnav.perception.observation import Observation
from crossnav.perception.sectors import directions
from crossnav.robot.body import as_bodies
from crossnav.worlds.world import Floorplan, World

OVERSAMPLING = 2
"""Pillow draws hard edges, so everything is drawn this much larger and then reduced."""

FRAME_SECONDS = 0.1
_HEADER = 26
_SLOWEST_DRAWN = 0.05
_CORNERS = np.array([(1, 1), (-1, 1), (-1, -1), (1, -1)])

FLOOR = (250, 249, 246)
GRID = (237, 235, 230)
SOLID = (61, 70, 86)
UNKNOWN = (203, 207, 214)
UNMAPPED = (230, 145, 56)
LOW_OVERHANG = (126, 104, 168)
HIGH_OVERHANG = (229, 222, 243)


class Viewport(NamedTuple):
    """A square of the map, `span` metres and `size` pixels wide."""

    x: float
    y: float
    span: float
    size: int

    @classmethod
    def around(cls, points: Any, margin: float, size: int) -> "Viewport":
        low, high = np.min(points, axis=0), np.max(points, axis=0)
        x, y = (low + high) / 2
        return cls(float(x), float(y), float((high - low).max()) + 2 * margin, size)

    @classmethod
    def of_world(cls, world: World, size: int) -> "Viewport":
        return cls.around(np.reshape(world.bounds, (2, 2)), 0.1, size)

    def pixels(self, points: Any) -> np.ndarray:
        """Points, (..., 2), as columns and rows."""
        return (np.asarray(points, float) - self[:2]) * (1, -1) * (self.size / self.span) + self.size / 2

    def holds(self, x: float, y: float, margin: float) -> bool:
        return max(abs(x - self.x), abs(y - self.y)) <= self.span / 2 - margin


class Canvas:
    """Draws on an oversampled image. Places are in metres, and widths in pixels of the finished picture."""

    def __init__(self, view: Viewport, image: Image.Image | None = None) -> None:
        self.view = view._replace(size=view.size * OVERSAMPLING)
        self.image = Image.new("RGB", (self.view.size,) * 2, FLOOR) if image is None else image.copy()
        self.scale = view.size / view.span
        self.pen = ImageDraw.Draw(self.image, "RGBA")

    def polygon(self, points: Any, fill: Any, outline: Any = None, width: float = 1) -> None:
        self.pen.polygon(self.view.pixels(points).ravel().tolist(), fill)
        if outline:
            self.line([*points, *points[:2]], outline, width)

    def line(self, points: Any, colour: Any, width: float = 1) -> None:
        self.pen.line(self.view.pixels(points).ravel().tolist(), colour, round(width * OVERSAMPLING))

    def discs(self, centres: Any, radius: float, fill: Any, outline: Any = None, width: float = 1) -> None:
        """`radius` is in pixels."""
        reach, thickness = radius * OVERSAMPLING, round(width * OVERSAMPLING)
        for x, y in self.view.pixels(np.reshape(centres, (-1, 2))).tolist():
            self.pen.ellipse((x - reach, y - reach, x + reach, y + reach), fill, outline, thickness)

    def arrows(self, ends: np.ndarray, colour: Any) -> None:
        """`ends` is (n, 2, 2): each arrow's tail and tip."""
        for tail, tip in ends:
            back = (tail - tip) * min(5 / (self.scale * math.dist(tail, tip)), 0.5)
            side = np.array([-back[1], back[0]]) / 2.5
            self.line([tail, tip], colour)
            self.polygon([tip, tip + back + side, tip + back - side], colour)

    def finish(self) -> Image.Image:
        return self.image.reduce(OVERSAMPLING)


class Gif:
    """Frames with one palette and no dithering, so that each stores only what moved."""

    def __init__(self, inks: Any, papers: Any = (FLOOR,)) -> None:
        """The palette is white, each ink in four strengths on each paper, and the first frame's colours."""
        inks, strengths = np.array(inks)[:, None], np.array([1, 0.75, 0.5, 0.25])[:, None]
        blends = np.ravel([paper + (inks - paper) * strengths for paper in papers])
        self._colours = [255, 255, 255, *blends.round().astype(int).tolist()]
        self._palette: Image.Image | None = None

    def frame(self, picture: Image.Image, left: tuple[str, Any], right: tuple[str, Any]) -> Image.Image:
        """A picture in the palette, under two captions, each a text and its colour."""
        panel = Image.new("RGB", (picture.width, picture.height + _HEADER), "white")
        panel.paste(picture, (0, _HEADER))
        pen = ImageDraw.Draw(panel)
        pen.text((6, _HEADER // 2), *left, font(15), "lm")
        pen.text((picture.width - 6, _HEADER // 2), *right, font(14), "rm")
        if self._palette is None:
            self._palette = Image.new("P", (1, 1))
            self._palette.putpalette(self._colours + (panel.quantize(64).getpalette() or []))
        return panel.quantize(palette=self._palette, dither=Image.Dither.NONE)

    @staticmethod
    def encode(frames: list[Image.Image], last_seconds: float = FRAME_SECONDS) -> bytes:
        content, times = BytesIO(), [1000 * FRAME_SECONDS] * (len(frames) - 1) + [1000 * last_seconds]
        frames[0].save(content, "GIF", save_all=True, append_images=frames[1:], duration=times, loop=0)
        return content.getvalue()


@cache
def font(size: int) -> Any:
    return ImageFont.load_default(size)


def placed(points: Any, x: float, y: float, yaw: float) -> np.ndarray:
    """Points in a pose's frame, (n, 2), in the map's."""
    cos, sin = math.cos(yaw), math.sin(yaw)
    return np.asarray(points) @ [[cos, sin], [-sin, cos]] + (x, y)


def velocity_arrows(observation: Observation, pose: tuple[float, ...] = (0.0, 0.0, 0.0)) -> np.ndarray:
    """(n, 2, 2): each moving return of a body at `pose`, and where it is expected in a second."""
    ranges, velocities = observation["ranges"], observation.get("velocities")
    if velocities is None:
        return np.empty((0, 2, 2))
    moves = np.hypot(*velocities.T) >= _SLOWEST_DRAWN
    moves &= ranges < as_bodies(observation["descriptor"])["max_range"]
    tails = (ranges * directions(len(ranges))).T[moves]
    return placed(np.stack([tails, tails + velocities[moves]], axis=1), *pose)


def body_outline(body: Any) -> np.ndarray:
    """The envelope as a polygon in the body's frame."""
    front, rear, side, rounding = (
        float(body[name]) for name in ("front", "rear", "half_width", "corner_radius")
    )
    corners = np.array([(front, side), (-rear, side), (-rear, -side), (front, -side)])
    if not rounding:
        return corners
    angles = (np.arange(4)[:, None] + np.linspace(0, 1, 7)) * (math.pi / 2)
    centres = corners - rounding * _CORNERS
    return (centres[:, None] + rounding * np.stack([np.cos(angles), np.sin(angles)], axis=-1)).reshape(-1, 2)


def draw_world(world: World, height: float, view: Viewport) -> Canvas:
    """The obstacles, coloured by what they are to a body of this height."""
    canvas = Canvas(view)
    _draw_grid(canvas, view)
    if world.floorplan is not None:
        _draw_floorplan(canvas, world.floorplan)
    solids = [*world.boxes, *world.posts]
    # What the body passes under goes first, so that it hides nothing that stops the body.
    for solid in sorted(solids, key=lambda solid: -solid["bottom"]):
        passes = solid["bottom"] >= height
        blocking = UNMAPPED if not solid["mapped"] else LOW_OVERHANG if solid["bottom"] > 0 else SOLID
        fill, outline = (HIGH_OVERHANG, (*LOW_OVERHANG, 110)) if passes else (blocking, None)
        if "radius" in solid.dtype.names:
            canvas.discs((solid["x"], solid["y"]), solid["radius"] * canvas.scale, fill, outline)
        else:
            corners = _CORNERS * (solid["half_length"], solid["half_width"])
            canvas.polygon(placed(corners, solid["x"], solid["y"], solid["yaw"]), fill, outline)
    return canvas


def _draw_grid(canvas: Canvas, view: Viewport) -> None:
    """A line every metre, while those can be told apart."""
    if canvas.scale >= 8:
        for step in range(-math.ceil(view.span / 2) - 1, math.ceil(view.span / 2) + 2):
            x, y = round(view.x) + step, round(view.y) + step
            canvas.line([(x, view.y - view.span), (x, view.y + view.span)], GRID)
            canvas.line([(view.x - view.span, y), (view.x + view.span, y)], GRID)


def _draw_floorplan(canvas: Canvas, floorplan: Floorplan) -> None:
    """Blocked space in grey, with a dark edge where it meets free space."""
    view, (x, y, yaw) = canvas.view, floorplan.origin
    pixel, left, top = view.span / view.size, view.x - view.span / 2 - x, view.y + view.span / 2 - y
    turn = np.array([(math.cos(yaw), math.sin(yaw)), (-math.sin(yaw), math.cos(yaw))]) / floorplan.resolution
    to_cells = (turn @ [(pixel, 0, left), (0, -pixel, top)]).ravel().tolist()
    blocked = Image.fromarray(floorplan.blocked.astype(np.uint8) * 255).transform(
        canvas.image.size, Image.Transform.AFFINE, to_cells, fillcolor=255
    )
    inside = blocked.filter(ImageFilter.BoxBlur(2 if canvas.scale >= 8 else 1)).point([0] * 255 + [255])
    canvas.image.paste(SOLID, mask=blocked)
    canvas.image.paste(UNKNOWN, mask=inside)
