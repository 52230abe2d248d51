"""An evaluation's results, and their stored forms."""

import csv
import json
import os
from collections.abc import Iterator
from dataclasses import fields
from io import StringIO
from pathlib import Path
from typing import Any

from crossnav.errors import CrossnavError
from crossnav.evaluation.episodes import Measures
from crossnav.evaluation.intervals import Estimate
from crossnav.evaluation.metrics import BARN_CAVEAT
from crossnav.evaluation.summaries import Comparison, Summary
from crossnav.evaluation.table import as_text
from crossnav.files import read_stored
from crossnav.outputs import require_new, write_new

FORMAT_VERSION = 3
"""Version 2 takes SPL against the shortest path, and adds families, references and measures of people.

Version 3 names the teachers of parity, and the wrappers.
"""
FILES = ("results.json", "episodes.csv", "report.html")


class Results(Comparison):
    """A comparison that prints as a table, and that can be stored."""

    def __str__(self) -> str:
        return as_text(self)

    def to_dict(self) -> dict[str, Any]:
        """The content of results.json."""
        stored = {name: value for name, value in vars(self).items() if name != "sources"}
        return {"version": FORMAT_VERSION, "caveats": self.caveats, **_plain(stored)}

    def save(self, folder: str | os.PathLike) -> None:
        """Write results.json, episodes.csv and report.html into a folder that has none of them.

        Raises:
            CrossnavError: One of those files exists already.
        """
        folder = Path(folder).expanduser()
        require_new(*(folder / name for name in FILES))
        for name, content in zip(FILES, self.contents(), strict=True):
            write_new(folder / name, content)

    def contents(self) -> Iterator[bytes]:
        """Each of FILES in turn, so that a fault in the report loses no result."""
        from crossnav.evaluation.report import render_report  # Its libraries are slow to import.

        yield json.dumps(self.to_dict(), allow_nan=False).encode() + b"\n"
        csv.writer(table := StringIO()).writerows(map(_inert, row) for row in self._rows())
        # Spreadsheets take a file for UTF-8 only if it begins with a byte order mark.
        yield table.getvalue().encode("utf-8-sig", "replace")
        yield render_report(self).encode(errors="replace")

    def _rows(self) -> Iterator[list[Any]]:
        settings = list(dict.fromkeys(name for summary in self.summaries for name in summary.settings))
        left_out = ["path", "people", "velocities"] + ["barn_score"] * (BARN_CAVEAT not in self.caveats)
        names = [entry.name for entry in fields(Measures) if entry.name not in left_out]
        titles = [name + "_planar_replica" * (name == "barn_score") for name in names]
        yield ["policy", "run", "robot", "scene", *settings, *titles, "replay", "version"]
        for summary in self.summaries:
            condition = [summary.robot, summary.scene, *map(summary.settings.get, settings)]
            for run, one in summary.episodes():
                values = [getattr(one, name) for name in names]
                command = self.show_command(summary, run, one)
                yield [summary.policy, run, *condition, *values, command, FORMAT_VERSION]


def read_results(path: str | os.PathLike) -> Results:
    """The results in a results.json, or in the folder that holds one.

    Returns:
        What `evaluate` returned, from this release or an earlier one.

    Raises:
        CrossnavError: The file is not crossnav's results, or is from a later release.
    """
    path = Path(path).expanduser()
    path = path / "results.json" if path.is_dir() else path
    stored = read_stored(path, FORMAT_VERSION, "results")
    try:
        if stored.pop("version") == 1:
            stored |= {"references": [], "spl_basis": "route"}
        del stored["caveats"]
        for name in ("summaries", "references"):
            stored[name] = [_summary(one) for one in stored[name]]
        return Results(**stored)
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise CrossnavError(
            f"{path} is not crossnav's results; give a file from `crossnav evaluate`."
        ) from error


def _summary(stored: dict[str, Any]) -> Summary:
    def estimates(values: dict[str, Any]) -> dict[str, Estimate]:
        return {name: Estimate(**value) for name, value in values.items()}

    for group in ("versus", "families"):
        stored[group] = {name: estimates(values) for name, values in stored.get(group, {}).items()}
    runs = {name: [Measures(**one) for one in run] for name, run in stored.pop("runs").items()}
    return Summary(metrics=estimates(stored.pop("metrics")), runs=runs, **stored)


def _plain(value: Any) -> Any:
    if isinstance(value, Measures):
        return vars(value).copy()
    if isinstance(value, Estimate):
        return value._asdict()
    value = vars(value) if isinstance(value, Summary) else value
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, list) else value


def _inert(cell: Any) -> Any:
    """Text that a spreadsheet would take for a formula, behind an apostrophe."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip()[:1] in ("=", "+", "-", "@") else cell
