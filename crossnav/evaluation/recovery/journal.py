"""The episodes of an evaluation under way, kept as they finish so that it can be resumed."""

import base64
import json
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from crossnav.errors import CrossnavError
from crossnav.evaluation.episodes import Measures
from crossnav.evaluation.jobs import Done, Job
from crossnav.evaluation.recovery.plan import require_plan
from crossnav.evaluation.results import FILES
from crossnav.files import parse_stored
from crossnav.outputs import require_new

FORMAT_VERSION = 1
JOURNAL_FILE = "unfinished.jsonl"
"""A line with the version and the plan, then one for each job that has finished."""


class Journal:
    """Attributes:
    episodes, latencies: By condition and run, each finished seed's measures, and each job's seconds.
    """

    def __init__(self, file: BinaryIO) -> None:
        self.file = file
        self.episodes: dict[tuple[int, str], dict[int, Measures]] = defaultdict(dict)
        self.latencies: dict[tuple[int, str], list[np.ndarray]] = defaultdict(list)

    def __len__(self) -> int:
        return sum(map(len, self.episodes.values()))

    def add(self, job: Job, done: Done) -> None:
        seconds = base64.b64encode(done[1].astype("<f4").tobytes()).decode()
        episodes = [vars(one) for one in done[0]]
        self.write({"condition": job.condition, "run": job.run, "episodes": episodes, "latencies": seconds})
        self._keep(job[:2], *done)

    def write(self, record: dict[str, Any]) -> None:
        self.file.write(json.dumps(record).encode() + b"\n")
        self.file.flush()

    def read(self, line: bytes) -> None:
        """A line that is damaged is passed over, so that its episodes are driven again."""
        with suppress(ValueError, TypeError, KeyError):
            record = json.loads(line)
            seconds = np.frombuffer(base64.b64decode(record["latencies"]), "<f4")
            self._keep(
                (record["condition"], record["run"]), [Measures(**one) for one in record["episodes"]], seconds
            )

    def _keep(self, key: tuple[int, str], measures: list[Measures], seconds: np.ndarray) -> None:
        self.episodes[key].update((one.seed, one) for one in measures)
        self.latencies[key].append(seconds)


@contextmanager
def memory_journal(plan: dict[str, Any], rescue: bool) -> Iterator[Journal]:
    """The journal of an evaluation that has no folder. With `rescue`, Ctrl-C saves it in a temporary one."""
    journal = Journal(memory := BytesIO())
    journal.write({"version": FORMAT_VERSION, "plan": plan})
    try:
        yield journal
    except KeyboardInterrupt:
        if rescue and len(journal):
            folder = Path(tempfile.mkdtemp(prefix="crossnav-evaluate-"))
            (folder / JOURNAL_FILE).write_bytes(memory.getvalue())
            _say_kept(journal, folder)
        raise


@contextmanager
def open_journal(folder: Path, plan: dict[str, Any], resume: bool) -> Iterator[Journal]:
    """A folder's journal, held against other processes. It is deleted once the block ends well."""
    path, is_new = folder / JOURNAL_FILE, not folder.exists()
    if not path.exists():
        require_new(*(folder / name for name in FILES))
        folder.mkdir(parents=True, exist_ok=True)
    with path.open("a+b") as file:
        journal = _taken_up(file, path, plan, resume)
        try:
            yield journal
        except BaseException:
            if len(journal):
                _say_kept(journal, folder)
            else:
                _discard(file, path, is_new)
            raise
        _discard(file, path, is_new)


def _taken_up(file: BinaryIO, path: Path, plan: dict[str, Any], resume: bool) -> Journal:
    if sys.platform != "win32":
        import fcntl

        try:
            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)  # The system frees it when this process dies.
        except (BlockingIOError, PermissionError) as error:
            raise CrossnavError(
                f"{path.parent} is in use by another process; wait, or give another --out."
            ) from error
        except OSError:
            pass  # Some network file systems have no locks.
    file.seek(0)
    *lines, torn = file.read().split(b"\n")
    journal = Journal(file)
    if lines:
        begun = parse_stored(lines[0], path, FORMAT_VERSION, "unfinished evaluation")
    if len(lines) < 2:
        require_new(*(path.parent / name for name in FILES))
        file.truncate(0)
        journal.write({"version": FORMAT_VERSION, "plan": plan})
        return journal
    if not resume:
        raise CrossnavError(
            f"{path.parent} holds an unfinished evaluation; add --resume, or give a new --out."
        )
    require_plan(path.parent, begun["plan"], plan)
    file.truncate(file.tell() - len(torn))
    for line in lines[1:]:
        journal.read(line)
    return journal


def _discard(file: BinaryIO, path: Path, with_folder: bool) -> None:
    file.close()
    path.unlink()
    if with_folder and not any(path.parent.iterdir()):
        path.parent.rmdir()


def _say_kept(journal: Journal, folder: Path) -> None:
    print(f"{len(journal):,} episodes are kept; go on with --out {folder} --resume.", file=sys.stderr)
