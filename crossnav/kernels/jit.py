"""How kernels are compiled."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import numba

_Function = TypeVar("_Function", bound=Callable[..., Any])
# No "nnan" or "ninf": real scans hold both.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": {"contract", "arcp", "nsz"}}


def _compile(function: Any, **options: Any) -> Any:
    dispatcher = numba.njit(**_OPTIONS, **options)(function)
    # With no folder to write to, a source outside crossnav or a changed numba, it compiles at each start.
    with suppress(RuntimeError, KeyError, ImportError, AttributeError, TypeError):
        from crossnav.kernels.cache import KernelCache

        dispatcher._cache = KernelCache(function)
    return dispatcher


def kernel(function: _Function) -> _Function:
    """Compile a function that allocates nothing, so that it pays for no reference counts."""
    return _compile(function, _nrt=False)


def allocating_kernel(function: _Function) -> _Function:
    """Compile a function that creates or returns arrays."""
    return _compile(function)


def inline(function: _Function) -> _Function:
    """Compile a small function into the kernels that call it. Python cannot call it."""
    return numba.extending.register_jitable(**_OPTIONS, _nrt=False, forceinline=True)(function)


class Precompiled:
    """A kernel that skips numba's check of its arguments' types, which takes longer than a small kernel.

    It is compiled for the types of its first call, and every later call must pass those same types.
    """

    def __init__(self, function: Any) -> None:
        self._function = function
        self._entry: Any = None

    def __call__(self, *arguments: Any) -> Any:
        if self._entry is None:
            self._entry = self._function.compile(tuple(map(numba.typeof, arguments)))
        return self._entry(*arguments)
