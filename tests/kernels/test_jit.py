"""Kernels as other kernels call them, and what compiling shows."""

import gc
import io

import numpy as np
import pytest
from numba.core import event

from crossnav.kernels import progress
from crossnav.kernels.jit import allocating_kernel, inline, kernel


@kernel
def halve(value):
    print("halving", value)
    if value < 0:
        raise ValueError("negative")
    return value / 2


@inline
def quarter(value):
    return halve(halve(value))


@allocating_kernel
def quarters(value):
    return np.full(2, quarter(value))


def test_a_callee_prints_and_raises_and_python_can_still_call_it(capsys):
    thresholds = gc.get_threshold()
    assert quarters(8.0).tolist() == [2, 2] and capsys.readouterr().out == "halving 8.0\nhalving 4.0\n"
    with pytest.raises(ValueError, match="negative"):
        quarters(-1.0)
    assert not halve.signatures and halve(1.0) == 0.5
    assert gc.get_threshold() == thresholds


def shown(monkeypatch, stream, module="crossnav.sample"):
    """Compile a kernel and its callee with `stream` as stderr."""
    names = {"__name__": module, "kernel": kernel}
    exec("@kernel\ndef inner(): return 1\n@kernel\ndef outer(): return inner()", names)
    monkeypatch.setattr("sys.stderr", stream)
    monkeypatch.setitem(event._registered, "numba:compile", [progress.Progress()])
    assert names["outer"]() == 1
    return stream.getvalue() if stream else None


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_a_terminal_gets_a_count_that_is_then_erased(monkeypatch):
    notice, counts = shown(monkeypatch, Terminal()).split("\n")
    assert notice == progress.NOTICE and "\rcrossnav: compiled 1 " in counts
    assert not counts.split("\r")[-2].strip()


def test_a_log_gets_whole_lines_and_few(monkeypatch):
    assert shown(monkeypatch, io.StringIO()) == progress.NOTICE + "\n"
    monkeypatch.setattr(progress, "_LOG_PERIOD", -1)
    assert shown(monkeypatch, io.StringIO()).endswith("far\ncrossnav: compiled 2 functions so far\n")


def test_a_worker_gives_only_the_notice(monkeypatch):
    monkeypatch.setattr("multiprocessing.parent_process", object)
    assert shown(monkeypatch, Terminal()) == progress.NOTICE + "\n"


def test_other_code_compiles_in_silence_and_stderr_may_be_missing(monkeypatch):
    assert shown(monkeypatch, Terminal(), module="theirs") == ""
    shown(monkeypatch, None)
