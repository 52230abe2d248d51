"""The metrics, each a ratio of sums over episodes, with their intervals and paired differences."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from crossnav.evaluation.episodes import NEAR_PERSON, Measures
from crossnav.evaluation.intervals import Estimate, bonett_price, estimate, resampled_ratios, wilson

BARN_CAVEAT = "BARN's score comes from a planar replica of its worlds and rules, not from Gazebo."
ROUTE_CAVEAT = (
    "These results are of version 1, whose SPL is against the planned route, not the shortest path."
)
PRIVILEGED_CAVEAT = "A privileged policy is given the true state of the world, which no robot has."


class Metric(NamedTuple):
    """Attributes:
    label, heading: Its name in the report, and in the terminal.
    parts: An episode's numerator and denominator. One whose numerator is None is left out.
    unit: "%" for a share of episodes or of steps.
    sign: 1 if more is better, -1 if less is, and 0 if neither.
    """

    label: str
    heading: str
    parts: Callable[[Measures], tuple[float | None, float | None]]
    unit: str
    sign: int
    digits: int = 1

    @property
    def scale(self) -> int:
        return 100 if self.unit == "%" else 1

    def text(self, value: float, signed: bool = False) -> str:
        return f"{value * self.scale:{'+' if signed else ''}.{self.digits}f}"


def _share_ending(outcome: str) -> Callable[[Measures], tuple[float, float]]:
    return lambda one: (one.outcome == outcome, 1)


def _on_arrival(name: str) -> Callable[[Measures], tuple[float | None, float]]:
    return lambda one: (getattr(one, name) if one.outcome == "success" else None, 1)


def _repeats(one: Measures) -> tuple[float | None, float]:
    return None if one.switches is None else one.steps - one.switches, one.steps


METRICS = {
    "success": Metric("Success", "success %\n[95% interval]", _share_ending("success"), "%", 1),
    "collision": Metric("Collision", "coll.\n%", _share_ending("collision"), "%", -1),
    "drove_into": Metric("Drove into", "drove\ninto %", lambda one: (one.drove_into, 1), "%", -1),
    "struck": Metric("Was struck", "struck\n%", lambda one: (one.struck, 1), "%", -1),
    "timeout": Metric("Timeout", "timeout\n%", _share_ending("timeout"), "%", -1),
    "error": Metric("Error", "error\n%", _share_ending("error"), "%", -1),
    "time": Metric("Time to goal", "time\ns", _on_arrival("time"), "s", -1),
    "spl": Metric("SPL", "SPL", lambda one: (one.spl, 1), "", 1, 3),
    "clearance": Metric("Least clearance", "clear.\nm", _on_arrival("clearance"), "m", 1, 3),
    "near_people": Metric(
        f"Within {NEAR_PERSON} m of a person", "near\nppl. s", _on_arrival("near_people"), "s", -1, 2
    ),
    "smoothness": Metric("Smoothness", "smooth.\n1/s", _on_arrival("smoothness"), "1/s", -1, 2),
    "parity": Metric("Parity", "parity\n%", lambda one: (one.agreed, one.steps), "%", 0),
    "switch_parity": Metric(
        "Switch parity", "switch\npar. %", lambda one: (one.switches_agreed, one.switches), "%", 0
    ),
    "repeat_parity": Metric("Repeat-previous parity", "repeat\npar. %", _repeats, "%", 0),
    "shield": Metric("Shield stepped in", "shield\n%", lambda one: (one.interventions, one.steps), "%", -1),
    "barn_score": Metric(
        "BARN score (planar replica)", "BARN\nscore", lambda one: (one.barn_score, 1), "", 1, 4
    ),
}
CONTACTS = ("drove_into", "struck")
PAIRED = (
    *("success", "collision", *CONTACTS, "time", "spl"),
    *("clearance", "near_people", "smoothness", "barn_score"),
)


def tabulate(runs: Iterable[Sequence[Measures]]) -> np.ndarray:
    """(runs, episodes, metrics, 2): the parts of each metric, for runs over the same fit episodes."""
    fit = [[one for one in run if one.outcome != "unfit"] for run in runs]
    parts = np.array(
        [[[metric.parts(one) for metric in METRICS.values()] for one in run] for run in fit], float
    )
    return np.where(np.isnan(parts).any(axis=-1, keepdims=True), 0, parts)


def scene_numbers(runs: Mapping[str, Sequence[Measures]], scenes: int | None) -> np.ndarray:
    """What each fit episode is resampled with: its world of a suite, or in any other scene nothing."""
    seeds = np.array([one.seed for one in next(iter(runs.values())) if one.outcome != "unfit"])
    worlds = seeds % (scenes or 1)
    return np.unique(worlds if len(set(worlds)) > 1 else seeds, return_inverse=True)[1]


def summarize(parts: np.ndarray, scenes: np.ndarray) -> dict[str, Estimate]:
    """Each metric that has a value. `scenes` numbers each episode's scene, from 0."""
    resampled, totals = resampled_ratios(_by_scene(parts, scenes)), parts.sum(axis=(0, 1))
    estimates = {}
    for index, (name, metric) in enumerate(METRICS.items()):
        if count := totals[index, 1]:
            value = totals[index, 0] / count
            # Several runs repeat the same episodes, so they add no independent trials.
            floor = wilson(value, count / len(parts)) if metric.unit == "%" else None
            estimates[name] = estimate(value, resampled[:, index], floor)
    return estimates


def by_family(runs: Mapping[str, Sequence[Measures]], scenes: int | None) -> dict[str, dict[str, Estimate]]:
    """Each family's metrics, if the episodes are of several families."""
    families = sorted({one.family for run in runs.values() for one in run} - {""})
    estimates = {}
    for family in families if len(families) > 1 else ():
        own = {name: [one for one in run if one.family == family] for name, run in runs.items()}
        estimates[family] = summarize(tabulate(own.values()), scene_numbers(own, scenes))
    return estimates


def compare(parts: np.ndarray, baseline: np.ndarray, scenes: np.ndarray) -> dict[str, Estimate]:
    """One policy's metrics less another's, on the episodes in which both have a value."""
    shared = parts[..., 1:].sum(axis=0) * baseline[..., 1:].sum(axis=0) > 0
    ours, theirs = parts * shared, baseline * shared
    resampled = resampled_ratios(_by_scene(ours, scenes)) - resampled_ratios(_by_scene(theirs, scenes), 1)
    estimates = {}
    for index, (name, metric) in enumerate(METRICS.items()):
        if name in PAIRED and shared[:, index].any():
            own, other = ours[:, :, index], theirs[:, :, index]
            value = own[..., 0].sum() / own[..., 1].sum() - other[..., 0].sum() / other[..., 1].sum()
            gaps = own[..., 0].mean(axis=0) - other[..., 0].mean(axis=0)
            wins, losses = gaps.clip(min=0).sum(), -gaps.clip(max=0).sum()
            floor = bonett_price(wins, losses, len(gaps)) if metric.unit == "%" else None
            estimates[name] = estimate(value, resampled[:, index], floor)
    return estimates


def latency_percentiles(seconds: np.ndarray) -> dict[str, float]:
    """Microseconds by percentile, for those percentiles that there are enough samples for."""
    needs = {"p50": (50, 1), "p95": (95, 20), "p99.9": (99.9, 1000)}
    return {
        name: round(float(np.percentile(seconds, share)) * 1e6, 1)
        for name, (share, least) in needs.items()
        if len(seconds) >= least
    }


def _by_scene(parts: np.ndarray, scenes: np.ndarray) -> np.ndarray:
    totals = np.zeros((len(parts), scenes.max() + 1, *parts.shape[2:]))
    np.add.at(totals.swapaxes(0, 1), scenes, parts.swapaxes(0, 1))
    return totals
