"""One batch's way through the OpenAI Batch API. Each step is logged before the next is taken."""

import asyncio
from collections.abc import Awaitable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import openai
import orjson

from simengine.errors import ModelError
from simengine.models.answers import Interpreter, parse_json

_POLL_S = (0.1, 60.0)
_LIST_LAG_S = 5
_OVER = ("completed", "failed", "expired", "cancelled")
_TRANSIENT = (openai.APIConnectionError, openai.InternalServerError, openai.RateLimitError)

QUOTA, REFUSED, LOST = "token_limit_exceeded", "refused", "lost"


@dataclass(eq=False)
class Batch:
    name: str
    items: dict[bytes, str] = field(default_factory=dict)
    """By key: what was sent, less the messages."""
    file_id: str | None = None
    batch_id: str | None = None
    still_running: asyncio.Event = field(default_factory=asyncio.Event)


class Ledger(Protocol):
    """The log's record of batches."""

    open_batches: list[Batch]
    results: dict[bytes, tuple[str, bytes]]
    """Collected but not yet used, by key: what was sent, and the line that came back."""

    def uploaded(self, batch: Batch, reserved: dict[bytes, float]) -> Awaitable[None]: ...

    def submitted(self, batch: Batch) -> Awaitable[None]: ...

    def closed(self, batch: Batch, lines: dict[bytes, dict[str, Any]]) -> Awaitable[None]: ...


class Collected(NamedTuple):
    lines: dict[bytes, dict[str, Any]]
    """By key. Each has its `cost_usd` added."""
    code: str
    message: str
    """Both say why any other call has no line. Only LOST calls may have been billed."""


class BatchApi:
    def __init__(self, url: str, key: str | None, interpreter: Interpreter, ledger: Ledger) -> None:
        self._client = openai.AsyncOpenAI(base_url=url, api_key=key or "none", max_retries=4)
        self._interpreter, self._ledger = interpreter, ledger

    async def upload(self, batch: Batch, content: bytes, reserved: dict[bytes, float]) -> None:
        file = await self._client.files.create(file=(f"{batch.name}.jsonl", content), purpose="batch")
        batch.file_id = file.id
        await self._ledger.uploaded(batch, reserved)

    async def create(self, batch: Batch) -> Collected | None:
        """Sent once only: if the answer is lost, the batch may exist all the same. Returns a refusal."""
        try:
            created = await self._client.with_options(max_retries=0).batches.create(
                input_file_id=str(batch.file_id),
                endpoint="/v1/chat/completions",
                completion_window="24h",
                metadata={"simengine": batch.name},
            )
        except _TRANSIENT:
            return None
        except openai.APIStatusError as error:
            return Collected({}, REFUSED, self._message(error))
        batch.batch_id = created.id
        await self._ledger.submitted(batch)
        return None

    async def collect(self, batch: Batch) -> Collected:
        if batch.batch_id is None and not await self._find(batch):
            return Collected({}, "not_submitted", "the provider never took the batch")
        state = await self._until_over(batch)
        lines: dict[bytes, dict[str, Any]] = {}
        for file_id in filter(None, (state.error_file_id, state.output_file_id)):
            try:
                content = (await self._client.files.content(file_id)).content
            except openai.NotFoundError:
                return Collected(lines, LOST, f"the provider no longer has the results of {batch.batch_id}")
            lines |= {key: line for key, line in map(self._read, content.splitlines()) if key in batch.items}
        if state.status != "failed":
            return Collected(lines, LOST if state.status == "completed" else state.status, "no result")
        problem = state.errors.data[0] if state.errors and state.errors.data else None
        code = QUOTA if problem and problem.code == QUOTA else REFUSED
        return Collected(lines, code, str(problem.message) if problem else "no reason given")

    async def close(self) -> None:
        await self._client.close()

    def explained(self, error: Exception) -> Exception:
        if not isinstance(error, openai.OpenAIError):
            return error
        return ModelError(
            f'The Batch API answered: "{self._message(error)}" Check the key, and that the endpoint has this '
            "API. Batches already submitted are collected when you run again."
        )

    async def _find(self, batch: Batch) -> bool:
        for lag in (0, _LIST_LAG_S):
            await asyncio.sleep(lag)
            async for listed in self._client.batches.list(limit=100):
                if listed.input_file_id == batch.file_id:
                    batch.batch_id = listed.id
                    await self._ledger.submitted(batch)
                    return True
        return False

    async def _until_over(self, batch: Batch) -> Any:
        pause, longest = _POLL_S
        failures = 0
        while True:
            try:
                state, failures = await self._client.batches.retrieve(str(batch.batch_id)), 0
                if state.status in _OVER:
                    return state
            except _TRANSIENT:
                if (failures := failures + 1) >= 10:
                    raise
            batch.still_running.set()
            await asyncio.sleep(pause := min(pause * 1.3, longest))

    def _read(self, raw: bytes) -> tuple[bytes, dict[str, Any]]:
        try:
            line = parse_json(self._interpreter.redact(raw))
            orjson.dumps(line)
            answer = line.get("response") or {}
            cost = self._interpreter.cost(answer.get("body")) if answer.get("status_code") == 200 else 0.0
            return bytes.fromhex(line["custom_id"]), line | {"cost_usd": cost}
        except (ValueError, KeyError, TypeError, AttributeError):
            return b"", {}

    def _message(self, error: Exception) -> str:
        return self._interpreter.redact(str(error).encode()).decode()[:400]
