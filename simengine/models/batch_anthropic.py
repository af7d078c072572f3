"""Anthropic's Message Batches. A batch has no label, so one whose id was lost is known by its results."""

import asyncio
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

import aiohttp
from asyncio_throttle import Throttler
from yarl import URL

from simengine.errors import ModelError
from simengine.models import batch_api
from simengine.models.answers import Interpreter
from simengine.models.batch_api import LOST, REFUSED, Batch, Collected, Ledger, until_over
from simengine.models.bodies import parse_json
from simengine.models.connection import open_session

REQUESTS_A_MINUTE = 50
"""To these endpoints together, at the lowest tier."""
_CLOCKS_DIFFER = timedelta(hours=1)
_STATUSES = {"invalid_request_error": 400, "authentication_error": 401, "billing_error": 402}
_STATUSES |= {"permission_error": 403, "not_found_error": 404, "overloaded_error": 529}


class _Refused(Exception):
    """With the status and the endpoint's words."""


class _Busy(_Refused):
    """It may pass."""


_TRANSIENT = (_Busy, aiohttp.ClientError, TimeoutError)


class MessageBatches:
    def __init__(
        self, url: str, headers: Mapping[str, str], interpreter: Interpreter, ledger: Ledger
    ) -> None:
        self._url = URL(url) / "messages" / "batches"
        self._session = open_session(self._url, headers)
        self._interpreter, self._ledger = interpreter, ledger
        self._minutely = Throttler(REQUESTS_A_MINUTE, period=60, retry_interval=0.25)
        self._contents: dict[str, bytes] = {}

    def line(self, key: bytes, body: bytes) -> bytes:
        return b'{"custom_id":"%b","params":%b}\n' % (key.hex().encode(), body)

    async def upload(self, batch: Batch, content: bytes, reserved: dict[bytes, float]) -> None:
        """Nothing is sent yet. The time stands for a file's id."""
        self._contents[batch.name] = b'{"requests":[%b]}' % content.rstrip().replace(b"\n", b",")
        batch.file_id = datetime.now(UTC).isoformat()
        await self._ledger.uploaded(batch, reserved)

    async def create(self, batch: Batch) -> Collected | None:
        try:
            created = parse_json(await self._send(self._url, self._contents.pop(batch.name)))
        except _TRANSIENT:
            return None
        except _Refused as error:
            return Collected({}, REFUSED, error.args[1])
        if isinstance(created, dict) and isinstance(created.get("id"), str):
            batch.batch_id = created["id"]
            await self._ledger.submitted(batch)
        return None

    async def collect(self, batch: Batch) -> Collected:
        if batch.batch_id:
            return await self._results(batch, batch.batch_id)
        for lag in (0, batch_api.LIST_LAG_S):
            await asyncio.sleep(lag)
            for candidate in await self._candidates(batch):
                if (collected := await self._results(batch, candidate)).lines or collected.code == LOST:
                    return collected
        return Collected({}, "not_submitted", "the provider never took the batch")

    async def close(self) -> None:
        await self._session.close()

    def explained(self, error: Exception) -> Exception:
        if not isinstance(error, (_Refused, *_TRANSIENT)):
            return error
        words = error.args[1] if isinstance(error, _Refused) else type(error).__name__
        return ModelError(
            f'The Message Batches API answered: "{words}" Check the key and the connection. Batches already '
            "submitted are collected when you run again."
        )

    async def _candidates(self, batch: Batch) -> list[str]:
        """Those of its size that were made since about then, newest first."""
        since, found, url = (
            datetime.fromisoformat(str(batch.file_id)) - _CLOCKS_DIFFER,
            [],
            self._url % {"limit": 1000},
        )
        while True:
            page = parse_json(await self._send(url))
            recent = [one for one in page["data"] if datetime.fromisoformat(one["created_at"]) >= since]
            found += [one["id"] for one in recent if sum(one["request_counts"].values()) == len(batch.items)]
            if len(recent) < len(page["data"]) or not page["has_more"]:
                return found
            url %= {"after_id": page["last_id"]}

    async def _results(self, batch: Batch, name: str) -> Collected:
        async def if_ended() -> bytes | None:
            state = parse_json(await self._send(self._url / name))
            ended = isinstance(state, dict) and state.get("processing_status") == "ended"
            return await self._send(self._url / name / "results") if ended else None

        try:
            content = await until_over(batch, if_ended, _TRANSIENT)
        except _Refused as error:
            if error.args[0] not in (404, 410):
                raise
            return Collected({}, LOST, f"the provider no longer has the results of {name}")
        lines = {key: line for key, line in map(self._read, content.splitlines()) if key in batch.items}
        return Collected(lines, LOST if batch.batch_id or lines else "another's", "no result")

    def _read(self, raw: bytes) -> tuple[bytes, dict[str, Any]]:
        try:
            line = parse_json(raw)
            key, result = bytes.fromhex(line["custom_id"]), line["result"]
            if result["type"] == "succeeded":
                answer = {"status_code": 200, "body": result["message"]}
                return key, {"response": answer, "cost_usd": self._interpreter.cost(result["message"])}
            if result["type"] == "errored":
                status = _STATUSES.get(result["error"]["error"]["type"], 500)
                return key, {"response": {"status_code": status, "body": result["error"]}, "cost_usd": 0.0}
            return key, {"error": {"code": result["type"], "message": "it was not run"}, "cost_usd": 0.0}
        except (ValueError, KeyError, TypeError):
            return b"", {}

    async def _send(self, url: URL, data: bytes | None = None) -> bytes:
        await self._minutely.acquire()
        method = "GET" if data is None else "POST"
        async with (
            asyncio.timeout(600),
            self._session.request(method, url, data=data, allow_redirects=False) as reply,
        ):
            raw = self._interpreter.redact(await reply.read())
        if reply.status != 200:
            kind = _Busy if reply.status == 429 or reply.status >= 500 else _Refused
            raise kind(reply.status, raw[:400].decode(errors="replace"))
        return raw
