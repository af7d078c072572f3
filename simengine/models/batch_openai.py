"""OpenAI's Files and Batch APIs, through its own SDK."""

import asyncio
from collections.abc import Mapping
from typing import Any
from urllib.parse import parse_qsl

import openai
import orjson
from asyncio_throttle import Throttler

from simengine.errors import ModelError
from simengine.models import batch_api
from simengine.models.answers import Interpreter
from simengine.models.batch_api import LOST, QUOTA, REFUSED, Batch, Collected, Ledger, until_over
from simengine.models.bodies import parse_json

_OVER = ("completed", "failed", "expired", "cancelled")
_TRANSIENT = (openai.APIConnectionError, openai.InternalServerError, openai.RateLimitError)
BATCHES_AN_HOUR = 2000


class OpenAIBatches:
    def __init__(
        self, url: str, headers: Mapping[str, str], interpreter: Interpreter, ledger: Ledger
    ) -> None:
        base, _, query = url.partition("?")
        own = {name: value for name, value in headers.items() if name != "Content-Type"}
        self._client = openai.AsyncOpenAI(
            base_url=base,
            api_key="none",
            default_headers=own,
            default_query=dict(parse_qsl(query)),
            max_retries=4,
        )
        self._hourly = Throttler(BATCHES_AN_HOUR, period=3600, retry_interval=1)
        self._interpreter, self._ledger = interpreter, ledger

    def line(self, key: bytes, body: bytes) -> bytes:
        return b'{"custom_id":"%b","method":"POST","url":"/v1/chat/completions","body":%b}\n' % (
            key.hex().encode(),
            body,
        )

    async def upload(self, batch: Batch, content: bytes, reserved: dict[bytes, float]) -> None:
        await self._hourly.acquire()  # Each file makes one batch.
        file = await self._client.files.create(file=(f"{batch.name}.jsonl", content), purpose="batch")
        batch.file_id = file.id
        await self._ledger.uploaded(batch, reserved)

    async def create(self, batch: Batch) -> Collected | None:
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
            return Collected({}, QUOTA if error.code == QUOTA else REFUSED, self._message(error))
        batch.batch_id = created.id
        await self._ledger.submitted(batch)
        return None

    async def collect(self, batch: Batch) -> Collected:
        if batch.batch_id is None and not await self._find(batch):
            return Collected({}, "not_submitted", "the provider never took the batch")
        state = await until_over(batch, lambda: self._if_over(batch), _TRANSIENT)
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
        for lag in (0, batch_api.LIST_LAG_S):
            await asyncio.sleep(lag)
            async for listed in self._client.batches.list(limit=100):
                if listed.input_file_id == batch.file_id:
                    batch.batch_id = listed.id
                    await self._ledger.submitted(batch)
                    return True
        return False

    async def _if_over(self, batch: Batch) -> Any:
        state = await self._client.batches.retrieve(str(batch.batch_id))
        return state if state.status in _OVER else None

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
