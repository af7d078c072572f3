"""Group commits, off the event loop."""

import asyncio
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from hashlib import sha256
from typing import Any, TypeVar

from simengine.errors import LogError
from simengine.log.database import Database
from simengine.models.protocol import Request, Response

T = TypeVar("T")

_GLANCE_S, _LONGEST_LINGER_S = 0.003, 0.02
_POURING = 6
"""Replies within one glance."""

REPLY_FINISHES = frozenset({"stop", "length", "refusal", "content_filter"})
"""A try that ended any other way is history, and never settles a turn."""


class Writer:
    """Rows gather while a commit is under way, and go out together in the next."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._thread = ThreadPoolExecutor(1, "simengine-log")
        self._rows: dict[str, list[Sequence[Any]]] = {}
        self._forget: dict[str, list[str]] = {}
        self._waiters: list[asyncio.Future[None]] = []
        self._flusher: asyncio.Task[None] | None = None
        self._parts = {part for (part,) in database.rows("SELECT part_id FROM store.parts")}
        self._sent: dict[str, int] = {}
        ((self._last_call,),) = database.rows("SELECT coalesce(max(call_id), 0) FROM store.attempts")
        self.error: LogError | None = None

    def add(self, table: str, row: Sequence[Any]) -> None:
        self._rows.setdefault(table, []).append(row)
        self._wake()

    def forget(self, table: str, run_id: str) -> None:
        self._forget.setdefault(table, []).append(run_id)
        self._wake()

    def add_call(
        self,
        origin: tuple[int, str, str],
        request: Request,
        response: Response,
        status: str,
        problem: str | None,
    ) -> int:
        """`origin` is the run's sample, its id, and its model's identity."""
        head, part, tail = request.prompt
        if part.id not in self._parts:
            self._add_part(part.id, part.json)
        sent = response.sent and (self._sent.get(response.sent) or self._add_sent(response.sent))
        sample, run_id, identity = origin
        self._last_call += 1
        self.add(
            "attempts",
            (
                *(self._last_call, request.key, sample, run_id, request.turn, request.attempt, request.retry),
                *(head, part.id, tail, sent, response.text, response.reasoning, response.finish),
                *(
                    response.finish in REPLY_FINISHES and status != "other_model",
                    status,
                    problem,
                    response.http_status,
                ),
                *(identity, response.served, response.fingerprint),
                *(response.input_tokens, response.cached_tokens, response.cache_write_tokens),
                *(response.output_tokens, response.cost_usd, response.latency_s, time.time_ns() // 1000),
            ),
        )
        return self._last_call

    def committed(self) -> asyncio.Future[None]:
        """Done once everything added so far is on disk."""
        waiter = asyncio.get_running_loop().create_future()
        self._waiters.append(waiter)
        self._wake()
        return waiter

    async def read(self, query: Callable[[Database], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._thread, query, self._database)

    async def close(self) -> None:
        """Commit what is left. It waits without the event loop, so no cancellation can cut it short."""
        if self._flusher:
            self._flusher.cancel()
        last = self._thread.submit(self._write, self._rows, self._forget)
        self._thread.shutdown()
        last.result()
        if self.error:
            raise self.error

    def _add_part(self, part_id: int, text: bytes | str) -> None:
        self._parts.add(part_id)
        self.add("parts", (part_id, text))

    def _add_sent(self, sent: str) -> int:
        part_id = self._sent[sent] = int.from_bytes(sha256(sent.encode()).digest()[:8], "big", signed=True)
        if part_id not in self._parts:
            self._add_part(part_id, sent)
        return part_id

    def _wake(self) -> None:
        if self._flusher is None:
            self._flusher = asyncio.create_task(self._flush())

    async def _linger(self) -> None:
        """A commit costs about as much CPU as ten calls. While replies pour in, it pays to wait for more."""
        gathered, until = 0, time.monotonic() + _LONGEST_LINGER_S
        while len(self._waiters) >= gathered + _POURING and time.monotonic() < until:
            gathered = len(self._waiters)
            await asyncio.sleep(_GLANCE_S)

    async def _flush(self) -> None:
        loop = asyncio.get_running_loop()
        while self._rows or self._forget or self._waiters:
            await self._linger()
            rows, forget, waiters = self._rows, self._forget, self._waiters
            self._rows, self._forget, self._waiters = {}, {}, []
            await asyncio.shield(loop.run_in_executor(self._thread, self._write, rows, forget))
            for waiter in waiters:
                if not waiter.done():
                    waiter.set_exception(self.error) if self.error else waiter.set_result(None)
        self._flusher = None

    def _write(self, rows: dict[str, list[Sequence[Any]]], forget: dict[str, list[str]]) -> None:
        if self.error is None and (rows or forget):
            try:
                self._database.write(rows, forget)
            except Exception as error:
                self.error = error if isinstance(error, LogError) else LogError(f"Cannot log: {error}")
