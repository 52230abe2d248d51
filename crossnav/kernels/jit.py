"""How kernels are compiled."""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import Any, TypeVar

import numba
from numba.core import event
from numba.core.registry import CPUDispatcher

from crossnav.kernels.progress import progress

_Function = TypeVar("_Function", bound=Callable[..., Any])
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"contract", "arcp", "nsz"},  # No "nnan" or "ninf": real scans hold both.
    "no_cfunc_wrapper": True,
}
_AS_ENTRY: dict[str, Any] = {**_OPTIONS}
_AS_CALLEE: dict[str, Any] = {**_OPTIONS, "no_cpython_wrapper": True}
with suppress(ImportError):
    from crossnav.kernels.pipelines import CalleeCompiler, EntryCompiler

    _AS_ENTRY["pipeline_class"], _AS_CALLEE["pipeline_class"] = EntryCompiler, CalleeCompiler
event.register("numba:compile", progress)


class _Kernel(CPUDispatcher):
    """What Python calls. Other kernels get `callee` in its place, which is much quicker to compile."""

    options: dict[str, Any]

    @cached_property
    def callee(self) -> Any:
        # Left unsaid, `forceinline` is inherited from whichever function calls this one first.
        return numba.njit(**_AS_CALLEE, **self.options, forceinline=False)(self.py_func)

    @property
    def _numba_type_(self) -> Any:
        return numba.typeof(self.callee)


def _compile(function: Any, **options: Any) -> Any:
    dispatcher: Any = numba.njit(**_AS_ENTRY, **options)(function)
    if dispatcher is function:  # NUMBA_DISABLE_JIT
        return function
    dispatcher.__class__, dispatcher.options = _Kernel, options
    # With a source outside crossnav or a changed numba, it compiles at each start.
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
    return numba.extending.register_jitable(**_AS_CALLEE, _nrt=False, forceinline=True)(function)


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
