"""Which teacher each policy's parity is measured against, and which one it learned from."""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from crossnav.errors import CrossnavError
from crossnav.evaluation.conditions import names_file
from crossnav.evaluation.rollout import unshielded
from crossnav.files import MAX_BYTES, read_bytes
from crossnav.policies.labeller import Labeller
from crossnav.policies.loading import is_built_in, load_policy, recorded_name

OWN_TEACHER = "auto"
"""Asks for the teacher that each policy learned from, or the built-in one where none is recorded."""


class Parity(NamedTuple):
    """For one policy: what its parity is measured against, if anything, and what it learned from."""

    source: Any
    teacher: str | None
    learned_from: str | None


def choose_parity(runs: Mapping[str, Any], teacher: Any) -> Parity:
    """For the runs of one policy."""
    if teacher is None:
        return Parity(None, None, None)
    recorded = dict.fromkeys(map(_learned_from, runs.values()))
    learned = " and ".join(name or "an unknown teacher" for name in recorded) if any(recorded) else None
    if isinstance(teacher, str) and teacher == OWN_TEACHER:
        teacher = learned or "teacher"
        # A name that a policy's file holds must run no code.
        if not is_built_in(teacher):
            return Parity(None, None, learned)
    return Parity(teacher, teacher_name(teacher), learned)


def teacher_name(teacher: Any) -> str:
    """As a run records it."""
    teacher = teacher.teacher if isinstance(teacher, Labeller) else teacher
    name = recorded_name(teacher)
    return name.lower() if is_built_in(name) else name


def _learned_from(source: Any) -> str | None:
    """What a distilled policy's card, or the configuration beside it, records. No user's code is run."""
    is_shipped = isinstance(source, str) and source.lower() == "student"
    policy = load_policy(source) if is_shipped or names_file(source) else unshielded(source)
    if (card := getattr(policy, "card", None)) is None:
        return None
    name = card.teacher or ("teacher" if is_shipped else None)
    if name is None and names_file(source):
        folder = Path(source) if Path(source).is_dir() else Path(source).parent
        with suppress(CrossnavError, ValueError, KeyError, TypeError, RecursionError):
            name = json.loads(read_bytes(folder / "config.json", MAX_BYTES))["teacher"]
    return teacher_name(name) if isinstance(name, str) else None


def parity_notes(policies: Iterable[tuple[str, str | None, str | None]]) -> list[str]:
    """What a table's parity means, from each policy's name, `teacher` and `learned_from`."""
    groups: dict[tuple[str | None, str | None], list[str]] = {}
    for policy, teacher, learned_from in dict.fromkeys(policies):
        groups.setdefault((teacher, learned_from), []).append(policy)
    notes = []
    for (teacher, learned_from), names in groups.items():
        subject = f"Parity of {', '.join(names)} is"
        if teacher is None and learned_from:
            notes.append(f"{subject} not measured: give --teacher the one learned from, '{learned_from}'.")
        elif teacher and teacher == learned_from:
            notes.append(f"{subject} against '{teacher}', the teacher learned from.")
        elif teacher and learned_from:
            notes.append(f"{subject} against '{teacher}', not the teacher learned from, '{learned_from}'.")
        elif teacher:
            notes.append(f"{subject} against '{teacher}', as a likeness only: no teacher is on record.")
    return notes
