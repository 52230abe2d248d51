"""Structured dtypes declared as classes, so that readers, editors and mypy see what a kernel takes."""

from typing import Any, ClassVar

import numpy as np

FLOAT32: float = np.float32(0)  # type: ignore[assignment]
"""Declares a single-precision field."""


def floats(*shape: int) -> np.ndarray:
    """Declares a float32 array, which lanes can load."""
    return np.zeros(shape, np.float32)


class Record:
    """One element of a structured array. Kernels read its fields as attributes, and Python as items.

    Each attribute of a subclass declares a field by its first value: a number, a bool, an array or another
    record. Real records are numpy's, and come from `array` or `dtype`.
    """

    dtype: ClassVar[np.dtype]
    _first: ClassVar[dict[str, np.ndarray]]

    def __init_subclass__(cls) -> None:
        cls._first = {
            name: value.array(()) if isinstance(value, Record) else np.asarray(value)
            for base in reversed(cls.__mro__[:-2])
            for name, value in vars(base).items()
            if not name.startswith("_") and name != "dtype"
        }
        cls.dtype = np.dtype(
            [(name, part.dtype, part.shape) for name, part in cls._first.items()], align=True
        )

    @classmethod
    def array(cls, shape: int | tuple[int, ...] = 1) -> np.ndarray:
        """Records that hold the declared values. Zeros are not written, so they take no memory yet."""
        records = np.zeros(shape, cls.dtype)
        for name, value in cls._first.items():
            if value.tobytes().strip(b"\0"):
                records[name] = value
        return records

    def __getitem__(self, field: str) -> Any: ...

    def __setitem__(self, field: str, value: Any) -> None: ...
