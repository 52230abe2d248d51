"""report.html: one page that needs nothing beside it."""

import base64
import itertools
from collections.abc import Iterator
from io import BytesIO
from numbers import Real
from typing import Any

import jinja2
import numpy as np

from crossnav.envs.drawing import body_outline, draw_world, placed
from crossnav.envs.episodes import Episode, EpisodeSource
from crossnav.envs.rendering import episode_view
from crossnav.errors import CrossnavError
from crossnav.evaluation import table
from crossnav.evaluation.conditions import load_robot
from crossnav.evaluation.episodes import Measures
from crossnav.evaluation.metrics import CONTACTS, METRICS, PAIRED
from crossnav.evaluation.summaries import Comparison, Summary
from crossnav.robot.coverage import sample_descriptor
from crossnav.worlds.scenes import load_scene

MAX_PICTURES = 300
MAX_FAILURES = 2000
"""Past these, failures are left to episodes.csv and results.json, so that the page still opens at once."""
COLOURS = ("#2563eb", "#dc2626", "#009e73", "#a23bc2", "#8a6d00", "#0891b2", "#db61a2", "#64748b")
_PICTURE = 320
_FAILED = ("collision", "timeout", "error")
_PLOTTED = ("success", "collision", "parity", "time")
_BY_FAMILY = ("success", "collision", *CONTACTS, "timeout", "time", "spl", "near_people")

_Failure = tuple[Summary, str, Measures]


def render_report(results: Comparison) -> str:
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("crossnav.evaluation", ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    policies = list(dict.fromkeys(summary.policy for summary in results.summaries))
    shown = _fair_share(results)
    colours = dict(zip(policies, itertools.cycle(COLOURS), strict=False))
    privileged = {one.policy for one in results.summaries + results.references if one.privileged}
    return pages.get_template("report.html.jinja").render(
        results=results,
        colours=colours,
        conditions=table.by_condition(results),
        references=table.references_by_condition(results),
        privileged=privileged,
        metrics=METRICS,
        by_family=_BY_FAMILY,
        paired=PAIRED,
        table=table,
        curves=list(_curves(results, colours)),
        cards=list(_cards(results, shown)),
        failure_count=sum(1 for summary in results.summaries for _ in summary.episodes(*_FAILED)),
        shown_count=sum(map(len, shown.values())),
    )


def _curves(results: Comparison, colours: dict[str, str]) -> Iterator[dict[str, str]]:
    """An SVG for each robot, scene and varied setting, with the other settings at their first values."""
    for (scene, robot), group in itertools.groupby(results.summaries, lambda one: (one.scene, one.robot)):
        summaries = [one for one in group if one.metrics]
        for name in summaries[0].settings if summaries else ():
            others = {key: value for key, value in summaries[0].settings.items() if key != name}
            line = [one for one in summaries if others.items() <= one.settings.items()]
            levels = {one.settings[name] for one in line}
            if len(levels) > 1 and all(isinstance(level, Real) for level in levels):
                from crossnav.evaluation.plots import picture_of, plot_intervals

                series = {
                    policy: {one.settings[name]: one.metrics for one in line if one.policy == policy}
                    for policy in colours
                }
                names = [metric for metric in _PLOTTED if metric in table.shown_metrics(line)]
                picture = picture_of(plot_intervals(series, names, name, list(colours.values())), "svg")
                caption = f"Against {name}: {table.title(robot, scene, others)}"
                yield {"title": caption, "picture": base64.b64encode(picture).decode()}


def _fair_share(results: Comparison) -> dict[Any, list[_Failure]]:
    """The failures that fit on the page, taken from each policy and condition in turn.

    Those that share a robot, a scene and a seed share a picture, and stand under that key.
    """
    failures: dict[Any, list[_Failure]] = {}
    queues: list[list[Any]] = [[] for _ in results.summaries]
    for summary, queue in zip(results.summaries, queues, strict=True):
        for run, one in summary.episodes(*_FAILED):
            queue.append((summary.robot, summary.scene, one.seed))
            failures.setdefault(queue[-1], []).append((summary, run, one))
    shown: dict[Any, list[_Failure]] = {}
    count = 0
    for key in itertools.chain.from_iterable(itertools.zip_longest(*queues)):
        if len(shown) >= MAX_PICTURES or count >= MAX_FAILURES:
            break
        if key is not None and key not in shown:
            shown[key], count = failures[key], count + len(failures[key])
    return dict(sorted(shown.items()))


def _cards(results: Comparison, failures: dict[Any, list[_Failure]]) -> Iterator[dict[str, Any]]:
    for (robot, scene), keys in itertools.groupby(failures, lambda key: key[:2]):
        place, body = results.sources.get((robot, scene)) or (scene, load_robot(results.robots[robot]))
        try:
            # A stored name must run no code, and a scene that was a Python object is gone.
            scenery = load_scene(place, may_import=False)
        except CrossnavError:
            continue
        source = EpisodeSource(scenery, sample_descriptor if isinstance(body, str) else body)
        for key in keys:
            card = _card(source.next(key[2], None), failures[key])
            yield card | {"robot": robot, "scene": scene, "seed": key[2], "failures": failures[key]}


def _card(episode: Episode, failures: list[_Failure]) -> dict[str, Any]:
    paths = [np.array(one.path) for _, _, one in failures]
    view = episode_view(episode, np.concatenate([episode.route, *(path[:, :2] for path in paths)]), _PICTURE)
    picture = BytesIO()
    draw_world(episode.world, episode.descriptor.height, view).finish().quantize(16, 2).save(picture, "PNG")

    def points(places: Any) -> str:
        rounded = map(tuple, view.pixels(places).round(1).tolist())
        return " ".join(f"{x:g},{y:g}" for (x, y), _ in itertools.groupby(rounded))

    def people(one: Measures) -> list[list[float]]:
        rows = np.reshape(one.people, (-1, 3))
        return np.c_[view.pixels(rows[:, :2]), rows[:, 2] * view.size / view.span].round(1).tolist()

    def arrows(one: Measures) -> list[str]:
        return [points([(x, y), (x + vx, y + vy)]) for x, y, vx, vy in one.velocities]

    return {
        "world": episode.world.name,
        "size": _PICTURE,
        "picture": base64.b64encode(picture.getvalue()).decode(),
        "route": points(episode.route[::2]),
        "start": view.pixels(episode.start[:2]).round(1),
        "goal": view.pixels(episode.goal).round(1),
        "paths": [points(path[:, :2]) for path in paths],
        "people": [people(one) for _, _, one in failures],
        "arrows": [arrows(one) for _, _, one in failures],
        "bodies": [points(placed(body_outline(episode.body), *path[-1])) for path in paths],
    }
