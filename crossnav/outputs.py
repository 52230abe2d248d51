"""Writing results, so that none replaces earlier work and a kill or a full disk damages none."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from crossnav.errors import CrossnavError

_LOCK_FILE, _PARTIAL = ".lock", ".partial"


def require_new(*paths: Path) -> None:
    """Refuse, before any work is done, files that exist or that could not be made."""
    for path in paths:
        _require_folder(path.parent)
        if os.path.lexists(path):
            raise CrossnavError(f"{path} exists already; give --out a new name.")


def write_new(path: Path, content: bytes) -> None:
    require_new(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(exist_ok=False)  # Of two processes that want the name, only one gets it.
    try:
        write_atomically(path, content)
    except BaseException:
        path.unlink()
        raise


def _require_folder(folder: Path) -> None:
    nearest = next(one for one in (folder, *folder.absolute().parents) if one.exists())
    if not nearest.is_dir():
        raise CrossnavError(f"{nearest} is a file; give --out a folder.")
    if not os.access(nearest, os.W_OK):
        raise CrossnavError(f"{nearest} is read-only; give --out a folder that can be written.")


@contextmanager
def atomic_file(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is wholly on the disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}{_PARTIAL}")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        cause = error.strerror or error
        raise CrossnavError(f"{path} cannot be written ({cause}); check the disk's free space.") from error
    finally:
        partial.unlink(missing_ok=True)


def write_atomically(path: Path, content: bytes) -> None:
    with atomic_file(path) as file:
        file.write(content)


@contextmanager
def claimed(folder: Path, marker: str, resume: bool) -> Iterator[bool]:
    """Hold a folder against other processes, and say whether it has been begun: whether `marker` is in it."""
    import filelock

    _require_folder(folder)
    folder.mkdir(parents=True, exist_ok=True)
    _has_begun(folder, marker, resume)  # A folder that is refused gets no lock file.
    try:
        # The system frees this lock when its process dies.
        lock = filelock.FileLock(folder / _LOCK_FILE).acquire(blocking=False)
    except filelock.Timeout as error:
        raise CrossnavError(f"{folder} is in use by another process; wait, or give another --out.") from error
    with lock:
        yield _has_begun(folder, marker, resume)


def _has_begun(folder: Path, marker: str, resume: bool) -> bool:
    names = {path.name for path in folder.iterdir()} - {_LOCK_FILE, f".{marker}{_PARTIAL}"}
    if marker in names and not resume:
        raise CrossnavError(f"{folder} holds a run already; add --resume, or give --out a new folder.")
    if names and marker not in names:
        raise CrossnavError(f"{folder} holds other files; give --out a new or empty folder.")
    return marker in names


def require_same(folder: Path, begun: Mapping[str, Any], wanted: Mapping[str, Any]) -> None:
    """Refuse to resume the work in a folder with other settings than it began with."""
    for name, value in begun.items():
        if value != wanted.get(name):
            raise CrossnavError(f"{folder} was begun with {name} {value}; use that, or a new --out.")
