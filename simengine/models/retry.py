"""Trying again after what may pass. Every try is logged, and none of them ever settles a turn."""

from tenacity import AsyncRetrying, RetryCallState, retry_if_exception_type, wait_random_exponential

from simengine.errors import RunError
from simengine.models.gate import Gate
from simengine.models.protocol import Fault, Model, Request, Response
from simengine.models.requests import RequestBuilder

MOST_TRIES = 12
"""For one call, counting only tries between which other calls got answers. An outage is the gate's to end."""
_THE_GATE_WAITS = ("rate_limited", "adapted")
_BACKOFF = wait_random_exponential(multiplier=0.25, max=8)


class Retrying:
    def __init__(self, model: Model, gate: Gate, builder: RequestBuilder) -> None:
        self._model, self._gate, self._builder = model, gate, builder

    async def complete(self, request: Request) -> Response:
        try:
            return await self._try(request)
        except Fault as fault:
            first = fault
        # Setting up tenacity costs as much as the rest of a call, so only calls that failed pay for it.
        return await self._retry(request, first)

    async def _retry(self, request: Request, fault: Fault) -> Response:
        own_failures, answers = 0, self._gate.answers

        def wait(state: RetryCallState) -> float:
            return 0 if fault.status in _THE_GATE_WAITS else _BACKOFF(state)

        attempts = AsyncRetrying(sleep=self._gate.rest, wait=wait, retry=retry_if_exception_type(Fault))
        async for attempt in attempts:
            with attempt:
                if attempt.retry_state.attempt_number == 1:
                    raise fault
                try:
                    return await self._try(request)
                except Fault as latest:
                    fault = latest
                own_failures += fault.status not in _THE_GATE_WAITS and answers != self._gate.answers
                answers = self._gate.answers
                if own_failures >= MOST_TRIES:
                    break
                raise fault
        raise RunError(f"one call failed {MOST_TRIES} times while others passed ({fault.status}). Run again.")

    async def _try(self, request: Request) -> Response:
        request.token_limit, request.under_way = self._builder.token_limit(request), False
        request.edition = self._builder.edition
        try:
            return await self._model.complete(request)
        except Fault as fault:
            request.note_fault(request, fault.response, fault.status)
            request.retry += 1
            if fault.stop:
                raise fault.stop from None
            raise

    async def close(self) -> None:
        await self._model.close()
