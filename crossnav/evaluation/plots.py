"""Metrics with their intervals, as pictures."""

from collections.abc import Mapping, Sequence
from io import BytesIO
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.transforms import offset_copy

from crossnav.evaluation.metrics import METRICS

Series = Mapping[Any, Mapping[str, Sequence[float]]]
"""At each x, which is a number or a name, each metric's value and bounds."""


def plot_intervals(
    series: Mapping[str, Series],
    names: Sequence[str],
    x_label: str,
    colours: Sequence[str] = (),
    spare: int = 0,
) -> Figure:
    """A panel for each metric, then `spare` empty ones.

    With `colours` the caller shows the legend, so that no user's text passes through mathtext.
    """
    figure = Figure((3.1 * (len(names) + spare) + 2 * (not colours), 3.2), layout="constrained")
    figure.subplots(1, len(names) + spare, subplot_kw={"xlabel": x_label})
    for name, panel in zip(names, figure.axes, strict=False):
        metric = METRICS[name]
        for index, (label, points) in enumerate(series.items()):
            is_named = any(isinstance(x, str) for x in points)
            places = list(points) if is_named else sorted(points)
            value, low, high = metric.scale * np.array([points[x].get(name, [np.nan] * 3) for x in places]).T
            marks, colour = "o" if is_named else ".-", colours[index] if colours else None
            panel.errorbar(places, value, (value - low, high - value), fmt=marks, color=colour, label=label)
            for part in panel.containers[-1].get_children():  # Set apart, so that no bar hides another.
                part.set_transform(offset_copy(panel.transData, figure, 2 * index, units="points"))
            panel.tick_params("x", labelrotation=45 * is_named)
        panel.set_title(f"{metric.label} ({metric.unit})")
        panel.grid(alpha=0.3)
    if series and not colours:
        figure.legend(*panel.get_legend_handles_labels(), loc="outside right upper")
    return figure


def picture_of(figure: Figure, kind: str = "png") -> bytes:
    """A PNG or an SVG that holds no date and no version, so that the same figure gives the same file."""
    content, unstamped = BytesIO(), dict.fromkeys(["Software"] if kind == "png" else ["Date", "Creator"])
    figure.savefig(content, format=kind, dpi=110, metadata=unstamped)
    return content.getvalue()
