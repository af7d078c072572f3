"""The OpenAI Batch API. Each step is logged first, so a killed process collects rather than resubmits."""

import asyncio
import secrets
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from time import monotonic
from typing import Any, Protocol

import openai
import orjson

from simengine.errors import ModelError
from simengine.models.answers import Interpreter
from simengine.models.bodies import Bodies
from simengine.models.protocol import Fault, Request, Response

MOST_REQUESTS = 50_000
MOST_BYTES = 190_000_000
MOST_SUBMISSIONS = 5
"""Of one call, in one sitting."""
_QUIET_S = 0.3
_POLL_S = (0.1, 60.0)
_OVER = ("completed", "failed", "expired", "cancelled")
_MAY_PASS = (openai.APIConnectionError, openai.InternalServerError, openai.RateLimitError)
_QUOTA = "token_limit_exceeded"


@dataclass(eq=False)
class Batch:
    name: str
    items: dict[bytes, str] = field(default_factory=dict)
    """By key: what was sent, less the messages."""
    file_id: str | None = None
    batch_id: str | None = None


class Ledger(Protocol):
    """The log's record of batches."""

    open_batches: list[Batch]
    results: dict[bytes, tuple[str, bytes]]
    """Collected but not yet used, by key: what was sent, and the line that came back."""

    def uploaded(self, batch: Batch, reserved: dict[bytes, float]) -> Awaitable[None]: ...

    def submitted(self, batch: Batch) -> Awaitable[None]: ...

    def closed(self, batch: Batch, lines: dict[bytes, bytes]) -> Awaitable[None]: ...


class BatchModel:
    """Calls gather until no more arrive, and go as one batch."""

    def __init__(
        self,
        url: str,
        key: str | None,
        bodies: Bodies,
        interpreter: Interpreter,
        ledger: Ledger,
        most_cost: Callable[[Request], float],
    ) -> None:
        self._client = openai.AsyncOpenAI(base_url=url, api_key=key or "none", max_retries=4)
        self._bodies, self._interpreter = bodies, interpreter
        self._ledger, self._most_cost = ledger, most_cost
        self._gathered: dict[bytes, tuple[Request, bytes, str]] = {}
        self._bytes, self._most_bytes = 0, MOST_BYTES
        self._waiters: dict[bytes, asyncio.Future[tuple[str, bytes]]] = {}
        self._away = {key: batch for batch in ledger.open_batches for key in batch.items}
        self._following: dict[Batch, asyncio.Task[None]] = {}
        self._timer: asyncio.TimerHandle | None = None
        self._error: BaseException | None = None

    def waiting_for(self) -> str:
        return f"{len(self._following)} batches with the provider" if self._following else ""

    def halt(self, error: BaseException) -> None:
        """Batches that are with the provider stay there, and the next run collects them."""
        self._error = self._error or error
        for waiter in self._waiters.values():
            if not waiter.done():
                waiter.set_exception(self._error)

    async def complete(self, request: Request) -> Response:
        edition, start = self._bodies.edition, monotonic()
        collected = self._ledger.results.pop(request.key, None)
        sent, raw = collected or await self._await_result(request)
        line = orjson.loads(raw)
        answer, error = line.get("response") or {}, line.get("error") or {}
        response = Response(
            "", latency_s=monotonic() - start, http_status=answer.get("status_code"), sent=sent
        )
        try:
            if not answer:
                response.text = f"{error.get('code')}: {error.get('message')}"
                raise Fault("batch_unanswered", response, maybe_billed=error.get("code") == "missing")
            return self._interpreter.read(request, edition, orjson.dumps(answer.get("body")), response)
        except Fault as fault:
            if not fault.stop and error.get("code") != _QUOTA and request.retry >= MOST_SUBMISSIONS:
                fault.stop = ModelError(
                    f"A call failed in batch after batch ({response.text[:300]}). Run again."
                )
            raise

    async def close(self) -> None:
        if self._timer:
            self._timer.cancel()
        for task in self._following.values():
            task.cancel()
        await asyncio.gather(*self._following.values(), return_exceptions=True)
        await self._client.close()

    async def _await_result(self, request: Request) -> tuple[str, bytes]:
        if self._error:
            raise self._error
        waiter = self._waiters[request.key] = asyncio.get_running_loop().create_future()
        if (batch := self._away.get(request.key)) is None:
            self._gather(request)
        else:
            request.under_way = True
            if batch not in self._following:
                self._start(batch, {})
        try:
            return await waiter
        finally:
            del self._waiters[request.key]

    def _gather(self, request: Request) -> None:
        body, sent = self._bodies.body(request)
        line = b'{"custom_id":"%b","method":"POST","url":"/v1/chat/completions","body":%b}\n'
        line %= (request.key.hex().encode(), body)
        if len(self._gathered) >= MOST_REQUESTS or self._bytes + len(line) > self._most_bytes:
            self._flush()
        self._gathered[request.key] = (request, line, sent)
        self._bytes += len(line)
        if self._timer:
            self._timer.cancel()
        self._timer = asyncio.get_running_loop().call_later(_QUIET_S, self._flush)

    def _flush(self) -> None:
        gathered, self._gathered, self._bytes = self._gathered, {}, 0
        if gathered and not self._error:
            self._start(Batch(secrets.token_hex(8), {key: one[2] for key, one in gathered.items()}), gathered)

    def _start(self, batch: Batch, gathered: dict[bytes, tuple[Request, bytes, str]]) -> None:
        self._following[batch] = asyncio.create_task(self._see_through(batch, gathered))

    async def _see_through(self, batch: Batch, gathered: dict[bytes, tuple[Request, bytes, str]]) -> None:
        try:
            size = await self._submit(batch, gathered) if gathered else 0
            lines, reason = await self._collect(batch, size)
            await self._ledger.closed(batch, lines)
        except Exception as error:
            self.halt(self._explained(error))
            return
        finally:
            del self._following[batch]
        for key, sent in batch.items.items():
            self._away.pop(key, None)
            result = sent, lines.get(key) or orjson.dumps({"error": reason})
            if key in self._waiters and not self._waiters[key].done():
                self._waiters[key].set_result(result)
            elif key in lines:
                self._ledger.results[key] = result

    async def _submit(self, batch: Batch, gathered: dict[bytes, tuple[Request, bytes, str]]) -> int:
        content = b"".join(line for _, line, _ in gathered.values())
        batch.file_id = (
            await self._client.files.create(file=(f"{batch.name}.jsonl", content), purpose="batch")
        ).id
        await self._ledger.uploaded(batch, {key: self._most_cost(one[0]) for key, one in gathered.items()})
        for request, _, _ in gathered.values():
            request.under_way = True
        gathered.clear()
        try:
            # Sent once only: if the answer is lost, the batch may exist all the same.
            created = await self._client.with_options(max_retries=0).batches.create(
                input_file_id=batch.file_id,
                endpoint="/v1/chat/completions",
                completion_window="24h",
                metadata={"simengine": batch.name},
            )
        except _MAY_PASS:
            await asyncio.sleep(1)
            return len(content)
        batch.batch_id = created.id
        await self._ledger.submitted(batch)
        return len(content)

    async def _collect(self, batch: Batch, size: int) -> tuple[dict[bytes, bytes], dict[str, str]]:
        """The lines that came back, by key, and why any others did not."""
        if batch.batch_id is None:
            async for listed in self._client.batches.list(limit=100):
                if listed.input_file_id == batch.file_id:
                    batch.batch_id = listed.id
                    break
            else:
                return {}, {"code": "not_submitted", "message": "the provider never took the batch"}
            await self._ledger.submitted(batch)
        state = await self._until_over(batch.batch_id)
        lines = {}
        for file_id in filter(None, (state.error_file_id, state.output_file_id)):
            for line in (await self._client.files.content(file_id)).content.splitlines():
                if (key := _key_of(line)) in batch.items:
                    lines[key] = self._interpreter.redact(line)
        if state.status != "failed":
            return lines, {
                "code": "missing" if state.status == "completed" else state.status,
                "message": "no result",
            }
        problem = state.errors.data[0] if state.errors and state.errors.data else None
        code, message = (problem.code, problem.message) if problem else (None, "no reason given")
        if code != _QUOTA or (len(batch.items) == 1 and len(self._following) == 1):
            await self._ledger.closed(batch, lines)
            raise ModelError(
                f'The provider failed batch {batch.batch_id}: "{message}" Check [model], and run again.'
            )
        await self._make_room(batch, size)
        return lines, {"code": _QUOTA, "message": str(message)}

    async def _make_room(self, batch: Batch, size: int) -> None:
        """Too many tokens are queued: wait for the batches ahead, or else send less at a time."""
        order = list(self._following)
        if ahead := [self._following[other] for other in order[: order.index(batch)]]:
            await asyncio.wait(ahead)
        elif size:
            self._most_bytes = min(self._most_bytes, size // 2 + 1)

    async def _until_over(self, batch_id: str) -> Any:
        pause, longest = _POLL_S
        failures = 0
        while True:
            try:
                state, failures = await self._client.batches.retrieve(batch_id), 0
                if state.status in _OVER:
                    return state
            except _MAY_PASS:
                if (failures := failures + 1) >= 10:
                    raise
            await asyncio.sleep(pause := min(pause * 1.3, longest))

    def _explained(self, error: Exception) -> Exception:
        if not isinstance(error, openai.OpenAIError):
            return error
        words = self._interpreter.redact(str(error).encode()).decode()
        return ModelError(
            f'The Batch API answered: "{words[:400]}" Check the key, and that the endpoint has this API. '
            "Batches already submitted are collected when you run again."
        )


def _key_of(line: bytes) -> bytes:
    try:
        return bytes.fromhex(orjson.loads(line)["custom_id"])
    except (ValueError, KeyError, TypeError):
        return b""
