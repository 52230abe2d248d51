"""Compiled kernels on disk. This uses numba's private members, and kernels work without it."""

import hashlib
import inspect
import pickle
import re
from contextlib import suppress
from functools import cache
from importlib.util import resolve_name
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import CompileResultCacheImpl, FunctionCache
from numba.core.runtime import rtsys
from numba.core.serialize import dumps

_ROOT = Path(__file__).parents[2]
_SOURCES = {
    ".".join(path.relative_to(_ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in _ROOT.glob("crossnav/**/*.py")
}
# Parsing every module with `ast` would add a tenth of a second to each start.
_IMPORT = re.compile(r"^[ \t]*(?:from +([\w.]+) +)?import +(\([^)]*|.*)", re.MULTILINE)


@cache
def _read(module: str) -> tuple[bytes, set[str]]:
    """A digest of a module's source, and the crossnav modules that it imports."""
    source = _SOURCES[module].read_text(encoding="utf-8")
    package = ".".join(_SOURCES[module].parent.relative_to(_ROOT).parts)
    imported = set()
    for origin, names in _IMPORT.findall(re.sub(r"#.*|\\\n", "", source)):
        origin = resolve_name(origin, package)
        imported |= {origin, *(f"{origin}.{name}".lstrip(".") for name in re.findall(r"[\w.]+", names))}
    return hashlib.sha256(source.encode()).digest(), imported & _SOURCES.keys()


@cache
def _source_digest(module: str) -> bytes:
    """The digests of a module, and of all that it reaches by imports."""
    reached = [module]
    for name in reached:
        reached += sorted(_read(name)[1].difference(reached))
    return b"".join(_read(name)[0] for name in reached)


_NAMED, _IN_TREE, *_OTHERS = CompileResultCacheImpl._locator_classes


class _ReadOnly(_IN_TREE):  # type: ignore[misc, valid-type]
    """The last resort, since numba gives up where it can write to no folder."""

    def ensure_cache_path(self) -> None:
        pass


class _Storage(CompileResultCacheImpl):
    _locator_classes = [_NAMED, _IN_TREE, *_OTHERS, _ReadOnly]


class KernelCache(FunctionCache):
    """A file for each signature, which counts only if its checksum fits its content and today's sources.

    Numba's own cache serves stale code after a callee in another file changes, runs damaged files, and
    numbers its files in turn, so that two processes that compile at once can swap their code.
    """

    _impl_class = _Storage

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        # An image's kernels lie in the first choice of folder, which its user may not be able to write to.
        locator: Any = _NAMED if vars(numba.config)["CACHE_DIR"] else _IN_TREE
        first = locator(function, inspect.getfile(function))
        self._folders = dict.fromkeys([first.get_cache_path(), self.cache_path])
        self._stamp = _source_digest(function.__module__) + numba.__version__.encode()

    def load_overload(self, signature: Any, context: Any) -> Any:
        for folder in self._folders:
            with suppress(OSError, AttributeError, TypeError):
                # Numba's own imports its whole compiler and SciPy's BLAS, which cached code does not need.
                rtsys.initialize(context)
                content = Path(folder, self._file_name(signature, context.codegen())).read_bytes()
                if content[:32] == self._checksum(content[32:]):
                    saved_signature, code = pickle.loads(content[32:])
                    return self._impl.rebuild(context, code) if saved_signature == signature else None
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError, AttributeError, TypeError):
            if self._impl.check_cachable(compiled):
                content = dumps((signature, self._impl.reduce(compiled)))
                path = Path(self.cache_path, self._file_name(signature, compiled.codegen))
                path.write_bytes(self._checksum(content) + content)

    def _file_name(self, signature: Any, codegen: Any) -> str:
        key = repr((self._index_key(signature, codegen), vars(numba.config).get("BOUNDSCHECK"))).encode()
        return f"{self._impl.filename_base}.{hashlib.sha256(key).hexdigest()[:12]}.nbc"

    def _checksum(self, content: bytes) -> bytes:
        return hashlib.sha256(self._stamp + content).digest()
