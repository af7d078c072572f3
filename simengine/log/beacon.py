"""The note that a log's writer keeps beside it: who is writing, how it is going, and when not to copy."""

import os
import platform
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import orjson

_SECONDS_BETWEEN_NOTES = 0.5


class Note(NamedTuple):
    pid: int
    host: str
    started: float
    updated: float
    study: bool
    """False for a writer that is done in a moment, such as `score`."""
    epoch: int
    """Rises before and after each checkpoint, so it is odd while the log's file is being rewritten."""
    status: dict[str, Any]

    def writer(self) -> str:
        since = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(self.started))
        return f"process {self.pid} on {self.host}, since {since}"


def note_path(log: Path) -> Path:
    return log.with_name(f"{log.name}.live")


def read_note(log: Path) -> Note | None:
    """The last note. Only the log's lock says whether its writer is still alive."""
    try:
        return Note(**orjson.loads(note_path(log).read_bytes()))
    except (OSError, ValueError, TypeError):
        return None


class Beacon:
    """Keeps the note fresh, from a thread. Trouble with the note never reaches the run."""

    def __init__(self, log: Path, study: bool, status: Callable[[], dict[str, Any]]) -> None:
        self._path, self._status = note_path(log), status
        self._note = Note(os.getpid(), platform.node(), time.time(), time.time(), study, 0, {})
        self._posting = threading.Lock()
        self._over = threading.Event()
        self._post()
        self._thread = threading.Thread(target=self._beat, name="simengine-beacon", daemon=True)
        self._thread.start()

    def note(self) -> Note:
        # The status is read while the study changes it. If that fails, the last one stands.
        with suppress(Exception):
            status = orjson.loads(orjson.dumps(self._status(), default=str))
            return self._note._replace(status=status, updated=time.time())
        return self._note

    @contextmanager
    def rewriting(self) -> Iterator[None]:
        self._post(epochs=1)
        try:
            yield
        finally:
            self._post(epochs=1)

    def close(self) -> None:
        self._over.set()
        self._thread.join()
        self._withdraw()

    def _beat(self) -> None:
        while not self._over.wait(_SECONDS_BETWEEN_NOTES):
            self._post()

    def _post(self, epochs: int = 0) -> None:
        draft = self._path.with_name(f"{self._path.name}.new")
        with self._posting:
            self._note = self.note()._replace(epoch=self._note.epoch + epochs)
            try:
                draft.unlink(missing_ok=True)
                with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                    file.write(orjson.dumps(self._note._asdict()))
                draft.replace(self._path)
            except OSError:
                # No note is safer than one with an old epoch.
                self._withdraw()

    def _withdraw(self) -> None:
        with suppress(OSError):
            self._path.unlink()
