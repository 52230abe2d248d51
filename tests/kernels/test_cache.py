"""Kernels in a copy of the package, each start a process of its own."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import crossnav
from crossnav.kernels.progress import NOTICE

CALLEE = "from crossnav.kernels.jit import inline\n\n@inline\ndef value():\n    return {}\n"
CALLER = "from crossnav.kernels.jit import kernel\n{}\n\n@kernel\ndef call():\n    return {}()\n"
WAYS = {
    "absolute": ("from crossnav.sample.callee import value", "value"),
    "relative": ("from .callee import value", "value"),
    "from_above": ("from ..sample.callee import value as renamed", "renamed"),
    "plain": ("import math, crossnav.sample.callee as other", "other.value"),
    "module": ("from crossnav.sample import callee", "callee.value"),
    "sibling": ("from . import callee", "callee.value"),
    "bracketed": (
        "from crossnav.sample import (\n    bystander,  # (unused)\n    callee,\n)",
        "callee.value",
    ),
    "continued": ("from crossnav.sample import bystander, \\\n    callee", "callee.value"),
    "guarded": ("try:\n    from .callee import value\nexcept ImportError:\n    pass", "value"),
    "indirect": ("from .absolute import call as inner", "inner"),
    "circular": ("from . import circular\nfrom .callee import value", "value"),
}
START = """
import importlib, json, sys
calls = [importlib.import_module(f"crossnav.sample.{name}").call for name in sys.argv[1:]]
print(json.dumps([(call(), bool(call.stats.cache_hits)) for call in calls]))
"""


@pytest.fixture
def sample(tmp_path):
    package, folder = Path(crossnav.__file__).parent, tmp_path / "crossnav" / "sample"
    shutil.copytree(package / "kernels", folder.parent / "kernels", ignore=shutil.ignore_patterns("__py*"))
    folder.mkdir()
    for name in ("../__init__.py", "__init__.py", "bystander.py", "unrelated.py"):
        (folder / name).touch()
    (folder / "callee.py").write_text(CALLEE.format(1))
    for name, way in WAYS.items():
        (folder / f"{name}.py").write_text(CALLER.format(*way))
    return folder


def start(sample, names=("absolute",), before="", **variables):
    """Each kernel's result, and whether it came from the cache."""
    environment = {**os.environ, "NUMBA_CACHE_DIR": str(sample / "cache"), **variables}
    command = [sys.executable, "-B", "-c", before + START, *names]
    done = subprocess.run(command, cwd=sample.parents[1], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    outcomes = [tuple(outcome) for outcome in json.loads(done.stdout)]
    assert done.stderr.count(NOTICE) == (not all(is_cached for _, is_cached in outcomes))
    return outcomes


def test_an_edited_callee_renews_the_cache_however_it_is_imported(sample):
    assert start(sample, WAYS) == [(1, False)] * len(WAYS)
    (sample / "unrelated.py").write_text("EDITED = True")
    assert start(sample, WAYS) == [(1, True)] * len(WAYS)
    (sample / "callee.py").write_text(CALLEE.format(2))
    assert start(sample, WAYS) == [(2, False)] * len(WAYS)
    assert len(list(sample.rglob("*.nb?"))) == len(WAYS)


@pytest.mark.parametrize(
    "removed",
    ["FunctionCache", "Cache._index_key", "CacheImpl.locator", "CompileResultCacheImpl.rebuild"],
)
def test_kernels_compile_when_a_private_member_of_numba_is_missing(sample, removed):
    start(sample)
    before = f"from numba.core import caching\ncaching.{removed} = None\n"
    assert start(sample, before=before) == [(1, False)]


def test_a_damaged_file_is_compiled_again_and_mended(sample):
    def zeroed(start, end):
        return lambda content: content[:start] + bytes(len(content[start:end])) + content[end:]

    damages = {
        "absolute": lambda content: b"",
        "relative": lambda content: content[:20],
        "plain": lambda content: content[: len(content) // 2],
        "module": lambda content: content[:-1],
        "sibling": zeroed(0, 512),
        "guarded": zeroed(512, 1024),
        "bracketed": zeroed(0, 10**9),
    }
    start(sample, damages)
    for name, damage in damages.items():
        (path,) = sample.rglob(f"{name}.call-*")
        path.write_bytes(damage(path.read_bytes()))
    assert start(sample, damages) == [(1, False)] * len(damages)
    assert start(sample, damages) == [(1, True)] * len(damages)


@pytest.mark.parametrize("writable", ["no folder", "home"])
@pytest.mark.parametrize("named", [True, False])
def test_an_image_that_cannot_be_written_to_serves_its_kernels(sample, named, writable):
    variables = {"XDG_CACHE_HOME": str(sample / "home")} | ({} if named else {"NUMBA_CACHE_DIR": ""})
    start(sample, **variables)
    # Numba probes a folder so. Permissions would not stop root.
    before = f"""
import tempfile
def probe(dir, real=tempfile.TemporaryFile):
    if not dir.startswith({str(sample / writable)!r}):
        raise PermissionError
    return real(dir=dir)
tempfile.TemporaryFile = probe
"""
    assert start(sample, before=before, **variables) == [(1, True)]


def test_bounds_checks_are_never_served_unchecked_code(sample):
    start(sample, NUMBA_BOUNDSCHECK="0")
    assert start(sample, NUMBA_BOUNDSCHECK="1") == [(1, False)]
