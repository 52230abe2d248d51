"""The one error that bad input raises."""

import math
from collections.abc import Collection
from numbers import Real


class CrossnavError(ValueError):
    """Bad input. The message is one sentence that names the field and the remedy."""


def missing_extra(need: str, extra: str) -> CrossnavError:
    """The error for an optional library that is absent. The package is installed from its checkout."""
    return CrossnavError(f'{need}; run pip install ".[{extra}]" in crossnav\'s checkout.')


def require_choice(field: str, value: object, choices: Collection[object]) -> None:
    """Refuse a value that is not one of `choices`."""
    if value not in tuple(choices):
        raise CrossnavError(f"{field} {value!r} is unknown; use one of {', '.join(map(str, choices))}.")


def require_number(field: str, value: object, low: float = -math.inf, high: float = math.inf) -> float:
    """Return `value` as a float, or refuse it unless it is a finite number in [low, high]."""
    if isinstance(value, Real) and not isinstance(value, bool):
        is_huge = isinstance(value, int) and value.bit_length() > 1000
        number = math.inf if is_huge else float(value)
        if math.isfinite(number) and low <= number <= high:
            return number
    span = "" if (low, high) == (-math.inf, math.inf) else f" from {low:g} to {high:g}"
    raise CrossnavError(f"{field} is {value!r}; give a finite number{span}.")


def require_integer(field: str, value: object, low: float = 0, high: float = math.inf) -> int:
    """Return `value` as an int, or refuse it unless it is a whole number in [low, high]."""
    number = require_number(field, value, low, high)
    if not number.is_integer():
        raise CrossnavError(f"{field} is {value!r}; give a whole number.")
    return int(number)
