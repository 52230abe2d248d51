"""Results as tables of text, for the terminal and the report."""

from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from crossnav.evaluation.intervals import Estimate
from crossnav.evaluation.metrics import CONTACTS, METRICS
from crossnav.evaluation.summaries import Comparison, Summary


def by_condition(results: Comparison) -> dict[str, list[Summary]]:
    """The summaries that share their episodes, under a title."""
    groups: dict[str, list[Summary]] = {}
    for summary in results.summaries:
        groups.setdefault(title(summary.robot, summary.scene, summary.settings), []).append(summary)
    return groups


def references_by_condition(results: Comparison) -> dict[str, list[Summary]]:
    """The ceiling and the floor under each title of `by_condition`, where there are any."""
    groups: dict[str, list[Summary]] = {heading: [] for heading in by_condition(results)}
    for summary in results.references:
        groups[title(summary.robot, summary.scene, summary.settings)].append(summary)
    return groups


def title(robot: str, scene: str, settings: dict[str, Any]) -> str:
    values = (f"{value:.12g}" if isinstance(value, float) else value for value in settings.values())
    return ", ".join([f"{robot} in {scene}", *map("{} {}".format, settings, values)])


def shown_metrics(summaries: list[Summary]) -> list[str]:
    """The metrics that have a value; errors only where there were any, and kinds of contact among people."""
    present = {name for one in summaries for name, it in one.metrics.items() if name != "error" or it.value}
    if all(one.near_people is None for summary in summaries for _, one in summary.episodes()):
        present -= set(CONTACTS)
    return [name for name in METRICS if name in present]


def count_text(summary: Summary) -> str:
    episodes = next(iter(summary.runs.values()))
    unfit = sum(one.outcome == "unfit" for one in episodes)
    return f"{len(episodes) - unfit} episodes" + f", and {unfit} with no route for this body" * bool(unfit)


def family_size(summary: Summary, family: str) -> int:
    return sum(one.family == family for one in next(iter(summary.runs.values())))


def interval_text(name: str, estimate: Estimate, signed: bool = False) -> str:
    value, low, high = (METRICS[name].text(number, signed) for number in estimate)
    return f"{value} [{low}, {high}]"


def as_text(results: Comparison) -> str:
    console = Console(width=1000, color_system=None, markup=False, emoji=False, highlight=False)
    references = references_by_condition(results)
    with console.capture() as captured:
        for heading, summaries in by_condition(results).items():
            console.print(f"{heading}{', shielded' * results.shield}: {count_text(summaries[0])}")
            console.print(_table(rows := summaries + references[heading]))
            for summary in summaries[1:]:
                if difference := summary.versus.get(summaries[0].policy):
                    text = interval_text("success", difference["success"], signed=True)
                    console.print(f"{summary.policy} less {summaries[0].policy}: {text} points of success")
            if summaries[0].families:
                console.print("", _family_table(rows))
            console.print()
        console.print(*results.caveats, sep="\n")
    return "\n".join(line.rstrip() for line in captured.get().splitlines()).strip()


def _table(summaries: list[Summary]) -> Table:
    names = shown_metrics(summaries)
    table = Table("policy", box=None, pad_edge=False, padding=(0, 1))
    for heading in [*(METRICS[name].heading for name in names), "latency us\np50/p95/p99.9"]:
        table.add_column(heading, justify="right")
    for summary in summaries:
        texts = {name: METRICS[name].text(one.value) for name, one in summary.metrics.items()}
        if texts:
            texts["success"] = interval_text("success", summary.metrics["success"])
        latency = "/".join(f"{value:.0f}" for value in summary.latency_us.values())
        table.add_row(_label(summary), *(texts.get(name, "-") for name in names), latency or "-")
    return table


def _family_table(summaries: list[Summary]) -> Table:
    table = Table("success %\nby family", box=None, pad_edge=False, padding=(0, 1))
    table.add_column("episodes", justify="right")
    for summary in summaries:
        table.add_column(_label(summary), justify="right")
    for family in summaries[0].families:
        shares = (METRICS["success"].text(one.families[family]["success"].value) for one in summaries)
        table.add_row(Text(family), str(family_size(summaries[0], family)), *shares)
    return table


def _label(summary: Summary) -> Text:
    return Text(summary.policy + " [privileged]" * summary.privileged)
