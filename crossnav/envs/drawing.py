"""A canvas in the map's frame, and the picture of a world on it."""

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

from crossnav.worlds.world import Floorplan, World

OVERSAMPLING = 2
"""Pillow draws hard edges, so everything is drawn this much larger and then reduced."""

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

    def finish(self) -> Image.Image:
        return self.image.reduce(OVERSAMPLING)


@cache
def font(size: int) -> Any:
    return ImageFont.load_default(size)


def placed(points: Any, x: float, y: float, yaw: float) -> np.ndarray:
    """Points in a pose's frame, (n, 2), in the map's."""
    cos, sin = math.cos(yaw), math.sin(yaw)
    return np.asarray(points) @ [[cos, sin], [-sin, cos]] + (x, y)


def body_outline(body: Any) -> np.ndarray:
    """The envelope as a polygon in the body's frame."""
    front, rear, side, rounding = (
        float(body[name]) for name in ("front", "rear", "half_width", "corner_radius")
    )
    corners = np.array([(front, side), (-rear, side), (-rear, -side), (front, -side)])
    if not rounding:
        return corners
    angles = (np.arange(4)[:, None] + np.linspace(0, 1, 7)) * (math.pi / 2)
    centres = corners - rounding * np.array([(1, 1), (-1, 1), (-1, -1), (1, -1)])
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
            corners = np.array([(1, 1), (-1, 1), (-1, -1), (1, -1)]) * (
                solid["half_length"],
                solid["half_width"],
            )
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
    pixel = view.span / view.size
    left, top = view.x - view.span / 2 - x, view.y + view.span / 2 - y
    cos, sin = math.cos(yaw) / floorplan.resolution, math.sin(yaw) / floorplan.resolution
    to_cells = (
        cos * pixel,
        -sin * pixel,
        cos * left + sin * top,
        -sin * pixel,
        -cos * pixel,
        cos * top - sin * left,
    )
    blocked = Image.fromarray(floorplan.blocked.astype(np.uint8) * 255).transform(
        canvas.image.size, Image.Transform.AFFINE, to_cells, fillcolor=255
    )
    inside = blocked.filter(ImageFilter.BoxBlur(2 if canvas.scale >= 8 else 1)).point([0] * 255 + [255])
    canvas.image.paste(SOLID, mask=blocked)
    canvas.image.paste(UNKNOWN, mask=inside)
