"""The parameters in ROS 1 and ROS 2 files, looked up by node and name whatever their namespace."""

import re
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from crossnav.errors import CrossnavError
from crossnav.files import fold_key, parse_flag, parse_number

_NODE = re.compile(r"controller_server|velocity_smoother|(local|global)_costmap|move_base\w*")
_LIMIT = re.compile(r"vel|speed|vx|acc")
_NO_NAME = ("", "*", "**", "~", "ros__parameters")

Section = tuple[str, ...]
"""The folded names that lead to a parameter, from its node on."""


class Parameter(NamedTuple):
    """One value of one file. `name` is as typed, and `named` says whether the user named the file."""

    value: Any
    path: Path
    namespace: Section
    name: str
    named: bool

    @property
    def source(self) -> str:
        return f"{self.path.name}: {self.name}"

    def number(self) -> float:
        return parse_number(self.source, self.value)

    def flag(self) -> bool:
        return parse_flag(self.source, self.value)


class Parameters:
    """The parameters of several files. Of the files that the user named, the last one wins, as in ROS."""

    def __init__(self) -> None:
        self.sections: dict[Section, dict[str, list[Parameter]]] = defaultdict(lambda: defaultdict(list))

    def add(self, path: Path, content: Mapping[str, Any], named: bool, names: tuple[str, ...] = ()) -> None:
        """Take in a file's content, or the part of it under `names`."""
        for key, value in content.items():
            inner = (*names, *(name for name in re.split(r"[/.]", key) if fold_key(name) not in _NO_NAME))
            if isinstance(value, dict) and value:
                self.add(path, value, named, inner)
            elif inner:
                namespace, (*section, last) = _split_at_node(tuple(map(fold_key, inner)))
                typed = ".".join(inner[len(inner) - len(section) - 1 :])
                self.sections[tuple(section)][last].append(Parameter(value, path, namespace, typed, named))

    def get(self, section: Section, name: str) -> Parameter | None:
        """The parameter in force, or None. Refuses when the files describe more than one robot."""
        entries = self.sections.get(section, {}).get(name)
        if not entries:
            return None
        entries = [entry for entry in entries if entry.named] or entries
        chosen = entries[-1]
        if chosen.value is None:
            raise CrossnavError(f"{chosen.source} is left empty; give it a value, or remove the line.")
        for other in entries:
            if other.value == chosen.value:
                continue
            if other.namespace and chosen.namespace and other.namespace != chosen.namespace:
                robots = " and ".join("/".join(entry.namespace) for entry in (other, chosen))
                raise CrossnavError(f"{chosen.source} differs between {robots}; keep one robot in the file.")
            if not chosen.named:
                raise rival_files(other, chosen)
        return chosen

    def is_named(self, section: Section) -> bool:
        """Whether a file that the user named has a speed or an acceleration in this section."""
        values = self.sections.get(section, {}).items()
        return any(entry.named for name, entries in values if _LIMIT.search(name) for entry in entries)

    def of_node(self, node: str, name: str) -> Parameter | None:
        """A node's own parameter, or the one common to all: under `/**`, or at the top of a ROS 1 file."""
        return self.get((node,), name) or self.get((), name)


def rival_files(one: Parameter, other: Parameter) -> CrossnavError:
    return CrossnavError(
        f"{one.source} and {other.source} disagree; give `crossnav robot` the files that this robot uses."
    )


def _split_at_node(names: Section) -> tuple[Section, Section]:
    """The namespace, and the names from the node on, less move_base's own, which its files omit."""
    start = next((index for index, name in enumerate(names[:-1]) if _NODE.fullmatch(name)), None)
    if start is None:
        return (), names
    # A Nav2 costmap's node lies in a namespace of its own name.
    skipped = names[start].startswith("move_base") or names[start] == names[start + 1]
    return names[:start], names[start + skipped :]
