"""Says on stderr that kernels are compiling, since a first start would otherwise seem to hang."""

import multiprocessing
import sys
import time
from contextlib import suppress
from typing import Any

from numba.core import event

NOTICE = "crossnav: compiling kernels for this processor. Later starts reuse them; see `crossnav compile`."
_LOG_PERIOD = 20.0


class Progress(event.Listener):
    """A notice, and then a count: redrawn in place on a terminal, and now and then in a log.

    A worker shares its parent's stderr with others, so it gives only the notice.

    Attributes:
        count: How many of crossnav's functions this process has compiled.
    """

    def __init__(self) -> None:
        self.count = self._depth = 0
        self._logged_at: float | None = None
        self._bar: Any = None

    def on_start(self, compilation: Any) -> None:
        if not _is_ours(compilation):
            return
        self._depth += 1
        if self._logged_at is None:
            self._log(NOTICE)

    def on_end(self, compilation: Any) -> None:
        if not _is_ours(compilation):
            return
        self._depth, self.count = self._depth - 1, self.count + 1
        if multiprocessing.parent_process() is None:
            with suppress(OSError, ValueError, AttributeError):  # stderr may be closed, or None.
                self._show(f"crossnav: compiled {self.count} functions so far")

    def _show(self, text: str) -> None:
        if not sys.stderr.isatty():
            if time.monotonic() - (self._logged_at or 0) > _LOG_PERIOD:
                self._log(text)
        elif self._depth:
            from tqdm import tqdm

            if self._bar is None:
                self._bar = tqdm(bar_format="{desc}", leave=False)
            self._bar.set_description_str(text)
        elif self._bar is not None:
            self._bar.close()
            self._bar = None

    def _log(self, line: str) -> None:
        self._logged_at = time.monotonic()
        with suppress(OSError, ValueError, AttributeError):
            sys.stderr.write(line + "\n")
            sys.stderr.flush()


def _is_ours(compilation: Any) -> bool:
    return str(compilation.data["dispatcher"].py_func.__module__).startswith("crossnav.")


progress = Progress()
