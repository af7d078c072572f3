"""A private copy of a log that another process is writing, or that must be migrated to be read.

Between checkpoints DuckDB only appends: to the write-ahead file, and to blocks that nothing uses yet.
So a copy made within one epoch is what `kill -9` would have left, and DuckDB recovers it the same way.
The run does no work for its readers and never waits for them.
"""

import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from simengine.log.heartbeat import Heartbeat, read_heartbeat

_PREFIX = "simengine-snapshot-"
_HEADER_BYTES = 3 * 4096


def wal_path(log: Path) -> Path:
    return log.with_name(f"{log.name}.wal")


class Snapshot:
    def __init__(self) -> None:
        _sweep()
        self.folder = Path(tempfile.mkdtemp(prefix=f"{_PREFIX}{os.getpid()}-"))
        self.path = self.folder / "log.duckdb"

    def take(self, log: Path, before: Heartbeat) -> bool:
        """False if a checkpoint came in between, or the writer left: try again."""
        if before.epoch % 2:
            return False
        header = _header(log)
        self.copy(log)
        after = read_heartbeat(log)
        same = after is not None and (after.started, after.epoch) == (before.started, before.epoch)
        return same and _header(log) == header

    def copy(self, log: Path) -> None:
        # The write-ahead file goes first, so that every block that it names is in the copy.
        with suppress(FileNotFoundError):
            shutil.copyfile(wal_path(log), wal_path(self.path))
        shutil.copyfile(log, self.path)

    def unlink(self) -> None:
        """Once DuckDB has the files open they need no name, and so vanish even if this process is killed."""
        for file in (self.path, wal_path(self.path)):
            with suppress(OSError):
                file.unlink()

    def close(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)


def _header(log: Path) -> bytes:
    """Every checkpoint changes it, even one by a writer that has yet to post its heartbeat."""
    with log.open("rb") as file:
        return file.read(_HEADER_BYTES)


def _sweep() -> None:
    """Remove what killed readers left behind."""
    if os.name != "posix":
        return
    for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        try:
            os.kill(int(folder.name.removeprefix(_PREFIX).partition("-")[0]), 0)
        except ProcessLookupError:
            shutil.rmtree(folder, ignore_errors=True)
        except (OSError, ValueError, OverflowError):
            continue
