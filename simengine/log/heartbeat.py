"""A file that a log's writer keeps beside it: who is writing, how it is going, and when not to copy."""

import os
import platform
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import orjson

_SECONDS_BETWEEN_BEATS = 0.5


class Heartbeat(NamedTuple):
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


def heartbeat_path(log: Path) -> Path:
    return log.with_name(f"{log.name}.live")


def read_heartbeat(log: Path) -> Heartbeat | None:
    """The last heartbeat. Only the log's lock says whether its writer is still alive."""
    try:
        return Heartbeat(**orjson.loads(heartbeat_path(log).read_bytes()))
    except (OSError, ValueError, TypeError):
        return None


class HeartbeatWriter:
    """Keeps the heartbeat fresh, from a thread. Trouble with the heartbeat never reaches the run."""

    def __init__(self, log: Path, study: bool, status: Callable[[], dict[str, Any]]) -> None:
        self._path, self._status = heartbeat_path(log), status
        self._heartbeat = Heartbeat(os.getpid(), platform.node(), time.time(), time.time(), study, 0, {})
        self._posting = threading.Lock()
        self._over = threading.Event()
        self._post()
        self._thread = threading.Thread(target=self._beat, name="simengine-heartbeat", daemon=True)
        self._thread.start()

    def heartbeat(self) -> Heartbeat:
        # The status is read while the study changes it. If that fails, the last one stands.
        with suppress(Exception):
            status = orjson.loads(orjson.dumps(self._status(), default=str))
            return self._heartbeat._replace(status=status, updated=time.time())
        return self._heartbeat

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
        while not self._over.wait(_SECONDS_BETWEEN_BEATS):
            self._post()

    def _post(self, epochs: int = 0) -> None:
        draft = self._path.with_name(f"{self._path.name}.new")
        with self._posting:
            self._heartbeat = self.heartbeat()._replace(epoch=self._heartbeat.epoch + epochs)
            try:
                draft.unlink(missing_ok=True)
                with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                    file.write(orjson.dumps(self._heartbeat._asdict()))
                draft.replace(self._path)
            except OSError:
                # No heartbeat is safer than one with an old epoch.
                self._withdraw()

    def _withdraw(self) -> None:
        with suppress(OSError):
            self._path.unlink()
