"""How kernels are compiled and cached."""

import hashlib
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.runtime import rtsys

Record = Any
"""One element of a structured array. Kernels read its fields as attributes, Python as items."""

_Function = TypeVar("_Function", bound=Callable[..., Any])
_ROOT = Path(__file__).parent.parent
# No "nnan" or "ninf": real scans hold both.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": {"contract", "arcp", "nsz"}}


@cache
def _source_digest(module: str) -> str:
    """A digest of a module's source, and of every crossnav module that it imports."""
    path = _ROOT.joinpath(*module.split("."))
    source = (path / "__init__.py" if path.is_dir() else path.with_suffix(".py")).read_text(encoding="utf-8")
    imported = re.findall(r"^from (crossnav\.[\w.]+) import", source, re.MULTILINE)
    return hashlib.sha256("".join([source, *map(_source_digest, imported)]).encode()).hexdigest()


class _FilesNamedByKey(IndexDataCacheFile):
    """Numba numbers its files in turn, so two processes that compile at once can swap their code."""

    def save(self, key: Any, data: Any) -> None:
        name = self._data_name(int(hashlib.sha256(repr(key).encode()).hexdigest()[:12], 16))
        self._save_data(name, data)
        self._save_index(self._load_index() | {key: name})


class _ImportAwareCache(FunctionCache):
    """Numba's own cache watches one file, so it serves stale code after a callee changes."""

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        self._cache_file.__class__ = _FilesNamedByKey

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        return super()._index_key(signature, codegen), _source_digest(self._py_func.__module__)

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Numba's own first imports its whole compiler and SciPy's BLAS, which cached code does not need."""
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


def _compile(function: Any, **options: Any) -> Any:
    dispatcher = numba.njit(**_OPTIONS, **options)(function)
    # With no folder to write to, kernels compile at each start.
    with suppress(RuntimeError):
        dispatcher._cache = _ImportAwareCache(function)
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
