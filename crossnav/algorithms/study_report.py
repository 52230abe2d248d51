"""The study's tables and plots."""

from typing import Any, NamedTuple

from crossnav.evaluation import metrics
from crossnav.evaluation.metrics import METRICS
from crossnav.evaluation.plots import picture_of, plot_intervals
from crossnav.evaluation.summaries import Summary
from crossnav.evaluation.table import interval_text
from crossnav.worlds.scenes import SUITES


class Condition(NamedTuple):
    robot: str
    dropout: float = 0.0
    control_hz: int = 10
    scene: str = "standard"


Findings = dict[Condition, dict[str, Summary]]
"""By condition, then by variant."""
THROTTLED = "throttled-teacher"

_REPORTED = {
    "paper": {"parity": "94.3", "success": "91.7", "dropout": "88.1", "b2": "89.6"},
    "no-conditioning": {"parity": "83.3", "success": "88.5, 80.4"},
    "no-consistency": {"parity": "80.5", "success": "82.3, 82.6", "dropout": "79.4"},
    "twist-head": {"success": "81.7"},
    THROTTLED: {"parity": "84.2", "success": "86.3"},
}
"""The paper's own figures, in percent. Where its two tables differ, both are given."""
_MAIN = ("success", "collision", "parity", "switch_parity", "repeat_parity")
_PLOTTED = ("success", "parity")


def report_files(
    findings: Findings, histories: dict[str, list[Any]], plan: dict[str, Any]
) -> dict[str, bytes]:
    """The content of each file of the report, by name. `histories` has each variant's first run."""
    clean = findings[Condition("go2")]
    levels = [one.dropout for one in findings if one == Condition("go2", one.dropout)]
    states = plan["rounds"] * plan["steps"] * plan["batch_size"]
    changes = {name: [_change(findings[Condition("go2", 0.05)][name], one)] for name, one in clean.items()}
    sections = [
        "# The study",
        f"Each variant was trained from {plan['seeds']} seeds, on {plan['rounds'] * plan['episodes']:,} "
        f"episodes and {states:,} presented states each; the paper's network had "
        f"{plan['paper_steps']} times as many states. Unless its heading says otherwise, every figure"
        f" is a percentage over "
        f"{plan['test_episodes']} episodes of `standard` for each seed, at 10 Hz with no shield. Its 95% "
        f"interval is bootstrapped by scene and by seed. "
        f"The throttled teacher is `teacher:{plan['throttle']}`. "
        "The paper's figures come from other scenes and another simulator.",
        "## go2",
        _overview(clean, {"Paper's success": "success", "Paper's parity": "parity"}),
        "![Each variant on go2 and b2](variants.png)",
        "## Range dropout on go2",
        _by_dropout(findings, levels, "parity", {"Paper's, at 10%": "dropout"}),
        _by_dropout(findings, levels, "success", {}),
        _by_variant(["Variant", "Change in success at 5% dropout"], changes, {}),
        "![Success and parity against dropout](dropout.png)",
        "## Transfer to b2",
        _overview(findings[Condition("b2")], {"Paper's parity": "b2"}),
        "## At the paper's 100 Hz, on a tenth of the episodes",
        _at_100_hz(findings),
        "## go2 in `crowds`",
        _overview(findings[Condition("go2", scene="crowds")], {}),
        "## Learning curves",
        "![Success and parity on `validation` after each round, as go2](curves.png)",
    ]
    by_robot = {
        robot: {name: findings[Condition(robot)][name].metrics for name in clean} for robot in ("go2", "b2")
    }
    by_level = {
        name: {100 * one: findings[Condition("go2", one)][name].metrics for one in levels} for name in clean
    }
    curves = {
        name: {
            one["round"]: {key: list(it.values()) for key, it in one["validation"]["go2"].items()}
            for one in rounds
        }
        for name, rounds in histories.items()
        if rounds[-1]["validation"]
    }
    return {
        "curves.png": picture_of(plot_intervals(curves, _PLOTTED, "Round")),
        "variants.png": picture_of(plot_intervals(by_robot, _PLOTTED, "")),
        "dropout.png": picture_of(plot_intervals(by_level, _PLOTTED, "Range dropout on go2 (%)")),
        "study.md": "\n\n".join(sections).encode() + b"\n",
    }


def _cell(summary: Summary, name: str) -> str:
    return interval_text(name, summary.metrics[name]) if name in summary.metrics else ""


def _by_variant(headings: list[str], cells: dict[str, list[str]], reported: dict[str, str]) -> str:
    """A row for each variant: its cells, then the paper's figures under the headings of `reported`."""
    rows = [[*headings, *reported], ["---"] * (len(headings) + len(reported))]
    for variant, own in cells.items():
        rows.append([variant, *own, *(_REPORTED.get(variant, {}).get(key, "") for key in reported.values())])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _overview(summaries: dict[str, Summary], reported: dict[str, str]) -> str:
    headings = ["Variant", *(METRICS[name].label for name in _MAIN), "Success less `paper`'s"]
    cells = {}
    for variant, summary in summaries.items():
        change = _change(summary, summaries["paper"]) if "paper" in summaries.keys() - {variant} else ""
        cells[variant] = [*(_cell(summary, name) for name in _MAIN), change]
    return _by_variant(headings, cells, reported)


def _by_dropout(findings: Findings, levels: list[float], name: str, reported: dict[str, str]) -> str:
    cells = {
        one: [_cell(findings[Condition("go2", level)][one], name) for level in levels]
        for one in findings[Condition("go2")]
    }
    return _by_variant([METRICS[name].label, *(f"{level:.0%}" for level in levels)], cells, reported)


def _at_100_hz(findings: Findings) -> str:
    conditions = [one for one in findings if one.control_hz == 100]
    headings = [
        f"Parity, {one.robot}" + f" at {one.dropout:.0%} dropout" * (one.dropout > 0) for one in conditions
    ]
    cells = {
        variant: [_cell(summary, name) for name in ("success", "repeat_parity")]
        + [_cell(findings[one][variant], "parity") for one in conditions]
        for variant, summary in findings[conditions[0]].items()
    }
    return _by_variant(["Variant", "Success, go2", "Repeat-previous parity, go2", *headings], cells, {})


def _change(summary: Summary, baseline: Summary) -> str:
    """The paired difference in success."""
    scenes = metrics.scene_numbers(summary.runs, SUITES[summary.scene].size)
    ours, theirs = (metrics.tabulate(one.runs.values()) for one in (summary, baseline))
    difference = metrics.compare(ours, theirs, scenes)
    return interval_text("success", difference["success"], signed=True)
