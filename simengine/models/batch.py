"""Calls gathered into batches. A killed process collects its batches rather than submitting them again."""

import asyncio
import secrets
from collections.abc import Callable
from time import monotonic

import orjson

from simengine.errors import ModelError
from simengine.models.answers import Interpreter
from simengine.models.batch_api import LOST, QUOTA, REFUSED, Batch, BatchApi, Collected, Ledger
from simengine.models.budget import Budget
from simengine.models.protocol import Fault, Model, Request, Response
from simengine.models.requests import RequestBuilder

MOST_REQUESTS = 50_000
MOST_BYTES = 190_000_000
MOST_SUBMISSIONS = 5
"""Of one call, in one sitting."""
_QUIET_S = 0.3

Gathered = dict[bytes, tuple[Request, bytes, str]]
"""By key: the request, its line in the batch's file, and its body less the messages."""


class BatchModel:
    """Calls gather until no more arrive, and go as one batch."""

    def __init__(
        self,
        api: BatchApi,
        builder: RequestBuilder,
        interpreter: Interpreter,
        ledger: Ledger,
        budget: Budget,
        most_cost: Callable[[Request], float],
    ) -> None:
        self.direct: Model | None = None
        """With batching switched off: where the calls go that no earlier batch has answered."""
        self._api, self._builder, self._interpreter = api, builder, interpreter
        self._ledger, self._budget, self._most_cost = ledger, budget, most_cost
        self._gathered: Gathered = {}
        self._bytes, self._most_bytes = 0, MOST_BYTES
        self._waiters: dict[bytes, asyncio.Future[tuple[str, bytes]]] = {}
        self._submitted_keys = {key for batch in ledger.open_batches for key in batch.items}
        self._tasks: dict[Batch, asyncio.Task[None]] = {}
        self._timer: asyncio.TimerHandle | None = None
        self._error: BaseException | None = None

    async def resume(self) -> None:
        """Follow the batches of an earlier sitting, needed or not. Those that are over are collected now."""
        for batch in self._ledger.open_batches:
            self._budget.expect_refund()
            self._start(batch, {})
        for batch in self._ledger.open_batches:
            await batch.still_running.wait()
        if self._error:
            raise self._error

    def waiting_for(self) -> str:
        return f"{len(self._tasks)} batches with the provider" if self._tasks else ""

    def halt(self, error: BaseException) -> None:
        """Batches that are with the provider stay there, and the next run collects them."""
        self._error = self._error or error
        for waiter in self._waiters.values():
            if not waiter.done():
                waiter.set_exception(self._error)

    async def complete(self, request: Request) -> Response:
        start, collected = monotonic(), self._ledger.results.pop(request.key, None)
        if self.direct and not collected:
            return await self.direct.complete(request)
        sent, raw = collected or await self._await_result(request)
        line = orjson.loads(raw)
        answer, error = line.get("response") or {}, line.get("error") or {}
        latency = monotonic() - start
        response = Response("", latency_s=latency, http_status=answer.get("status_code"), sent=sent)
        try:
            if answer:
                return self._interpreter.read(request, orjson.dumps(answer.get("body")), response)
            response.text = f"{error.get('code')}: {error.get('message')}"
            raise Fault("batch_unanswered", response, maybe_billed=error.get("code") == LOST)
        except Fault as fault:
            exhausted = request.retry >= MOST_SUBMISSIONS and error.get("code") != QUOTA
            if not fault.stop and (exhausted or error.get("code") == REFUSED):
                fault.stop = ModelError(
                    f'The provider did not run a batch: "{response.text[:400]}" Check [model], and run again.'
                )
            raise

    async def close(self) -> None:
        if self._timer:
            self._timer.cancel()
        for task in self._tasks.values():
            task.cancel()
        await asyncio.gather(*self._tasks.values(), return_exceptions=True)
        await self._api.close()
        if self.direct:
            await self.direct.close()

    async def _await_result(self, request: Request) -> tuple[str, bytes]:
        request.under_way = request.key in self._submitted_keys
        if self._error:
            raise self._error
        waiter = self._waiters[request.key] = asyncio.get_running_loop().create_future()
        if not request.under_way:
            self._gather(request)
        try:
            return await waiter
        finally:
            del self._waiters[request.key]

    def _gather(self, request: Request) -> None:
        body, sent = self._builder.body(request)
        line = self._api.line(request.key, body)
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

    def _start(self, batch: Batch, gathered: Gathered) -> None:
        self._tasks[batch] = asyncio.create_task(self._run_batch(batch, gathered))

    async def _run_batch(self, batch: Batch, gathered: Gathered) -> None:
        size = sum(len(line) for _, line, _ in gathered.values())
        costs: dict[bytes, float | None] = {}
        try:
            refusal = await self._submit(batch, gathered) if gathered else None
            collected = refusal or await self._api.collect(batch)
            if collected.code == QUOTA:
                collected = await self._make_room(batch, size, collected)
            await self._ledger.closed(batch, collected.lines)
            unanswered = {"cost_usd": None if collected.code == LOST else 0.0}
            costs = {key: collected.lines.get(key, unanswered)["cost_usd"] for key in batch.items}
            self._deliver(batch, collected)
        except Exception as error:
            self.halt(self._api.explained(error))
        finally:
            del self._tasks[batch]
            if not size:
                self._budget.refund(costs)
            batch.still_running.set()

    async def _submit(self, batch: Batch, gathered: Gathered) -> Collected | None:
        reserved = {key: self._most_cost(request) for key, (request, _, _) in gathered.items()}
        await self._api.upload(batch, b"".join(line for _, line, _ in gathered.values()), reserved)
        for request, _, _ in gathered.values():
            request.under_way = True
        gathered.clear()
        return await self._api.create(batch)

    def _deliver(self, batch: Batch, collected: Collected) -> None:
        unanswered = {"error": {"code": collected.code, "message": collected.message}}
        for key, sent in batch.items.items():
            self._submitted_keys.discard(key)
            line = collected.lines.get(key, unanswered)
            if key in self._waiters and not self._waiters[key].done():
                self._waiters[key].set_result((sent, orjson.dumps(line)))
            elif (line.get("response") or {}).get("status_code") == 200:
                self._ledger.results[key] = sent, orjson.dumps(line)

    async def _make_room(self, batch: Batch, size: int, collected: Collected) -> Collected:
        """Too many tokens are queued: wait for the batches ahead, or else send less at a time."""
        batch.still_running.set()
        order = list(self._tasks)
        if ahead := [self._tasks[other] for other in order[: order.index(batch)]]:
            await asyncio.wait(ahead)
        elif len(batch.items) == 1:
            return collected._replace(code=REFUSED)
        elif size:
            self._most_bytes = min(self._most_bytes, size // 2 + 1)
        return collected
