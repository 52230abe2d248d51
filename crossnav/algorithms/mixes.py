"""Settings that list choices with weights, such as "random=3,warehouse.yaml"."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from crossnav.errors import CrossnavError
from crossnav.files import parse_number
from crossnav.policies.loading import recorded_name
from crossnav.worlds.scenes import Scene
from crossnav.worlds.world import World


class Mix(tuple):
    """Pairs of a choice and its weight. A choice is text, or an object given from Python."""

    @classmethod
    def parse(cls, field: str, value: Any) -> "Mix":
        """From text with commas, a mapping, or a list of "CHOICE=WEIGHT", choices and pairs."""
        if isinstance(value, Mapping):
            value = list(value.items())
        elif isinstance(value, str):
            value = [entry for entry in value.split(",") if entry.strip()]
        elif not isinstance(value, list | tuple):
            value = [value]
        return cls(_entry(field, entry) for entry in value)

    @property
    def choices(self) -> tuple[Any, ...]:
        return tuple(choice for choice, _ in self)

    def texts(self) -> list[str]:
        return [f"{_name_of(choice)}={weight:g}".removesuffix("=1") for choice, weight in self]

    def draw(self, rng: np.random.Generator) -> Any:
        choices, weights = zip(*self, strict=True)
        return choices[rng.choice(len(self), p=np.divide(weights, sum(weights)))]


def _name_of(choice: Any) -> str:
    return f"<{choice.name}>" if isinstance(choice, World | Scene) else recorded_name(choice)


def _entry(field: str, entry: Any) -> tuple[Any, float]:
    if isinstance(entry, Mapping) and len(entry) == 1:
        (entry,) = entry.items()
    if isinstance(entry, str) and "=" in entry and not os.path.exists(entry):  # noqa: PTH110
        entry = tuple(entry.rsplit("=", 1))
    choice, weight = entry if isinstance(entry, tuple) and len(entry) == 2 else (entry, 1)
    if choice is None or isinstance(choice, Mapping):
        raise CrossnavError(f"{field} has the entry {entry!r:.60}; write each as CHOICE or CHOICE=WEIGHT.")
    choice = str(choice).strip() if isinstance(choice, str | int | float | os.PathLike) else choice
    return choice, parse_number(f"{field}: the weight of {_name_of(choice)}", weight, 0, 1e9)
