"""95% intervals of ratios, bootstrapped by scene and by training seed."""

import math
from typing import NamedTuple

import numpy as np

RESAMPLES = 2000
_Z = 1.959964
_BLOCK = 1 << 21
"""At most this many weights are held at once."""


class Estimate(NamedTuple):
    """A figure and its 95% interval."""

    value: float
    low: float
    high: float


def resampled_ratios(totals: np.ndarray, stream: int = 0) -> np.ndarray:
    """(RESAMPLES, metrics): each metric's ratio, with scenes and runs drawn with replacement.

    Args:
        totals: (runs, scenes, metrics, 2) sums of numerators and denominators.
        stream: Seeds the draw of runs. Scenes are drawn alike in every call, which pairs two policies.
    """
    runs, scenes = totals.shape[:2]
    by_scene = totals.swapaxes(0, 1).reshape(scenes, -1)
    rng, block = np.random.default_rng(0), max(_BLOCK // scenes, 1)
    sizes = np.diff([*range(0, RESAMPLES, block), RESAMPLES])
    sums = np.concatenate([_counts(rng, size, scenes) @ by_scene for size in sizes])
    weights = _counts(np.random.default_rng([1, stream]), RESAMPLES, runs)
    sums = np.einsum("br,brmp->bmp", weights, sums.reshape(RESAMPLES, runs, -1, 2))
    with np.errstate(invalid="ignore"):
        return sums[..., 0] / sums[..., 1]


def _counts(rng: np.random.Generator, draws: int, size: int) -> np.ndarray:
    """(draws, size): how often each item comes up in each resample."""
    picks = rng.integers(size, size=(draws, size)) + size * np.arange(draws)[:, None]
    return np.bincount(picks.ravel(), minlength=draws * size).reshape(draws, size).astype(float)


def estimate(value: float, resampled: np.ndarray, at_least: tuple[float, float] | None = None) -> Estimate:
    """A value with its percentile interval, widened to cover `at_least`."""
    low, high = np.percentile(np.append(resampled[~np.isnan(resampled)], value), [2.5, 97.5])
    least, most = at_least or (value, value)
    return Estimate(float(value), float(min(low, least, value)), float(max(high, most, value)))


def wilson(share: float, count: float) -> tuple[float, float]:
    """Wilson's interval of a share. It has a width at 0 and at 1, where every resample is the same."""
    centre = (share * count + _Z**2 / 2) / (count + _Z**2)
    half = _Z * math.sqrt(count * share * (1 - share) + _Z**2 / 4) / (count + _Z**2)
    return max(centre - half, 0.0), min(centre + half, 1.0)


def bonett_price(wins: float, losses: float, count: float) -> tuple[float, float]:
    """Bonett and Price's interval of the difference between paired shares, which also never collapses."""
    up, down = (wins + 1) / (count + 2), (losses + 1) / (count + 2)
    half = _Z * math.sqrt((up + down - (up - down) ** 2) / (count + 2))
    return max(up - down - half, -1.0), min(up - down + half, 1.0)
