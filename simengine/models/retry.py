"""Trying again after what may pass. Every try is logged, and none of them ever settles a turn."""

import random

from simengine.errors import RunError
from simengine.models.gate import Gate
from simengine.models.protocol import Fault, Model, Request, Response
from simengine.models.requests import RequestBuilder

MOST_TRIES = 12
"""For one call, counting only tries between which other calls got answers. An outage is the gate's to end."""
_THE_GATE_WAITS = ("rate_limited", "adapted", "needed_room")


def _backoff(retries: int) -> float:
    """Seconds, drawn from a window that doubles from 0.25 to 8."""
    return random.uniform(0, 0.25 * 2 ** min(retries, 5))


class Retrying:
    def __init__(self, model: Model, gate: Gate, builder: RequestBuilder) -> None:
        self._model, self._gate, self._builder = model, gate, builder

    async def complete(self, request: Request) -> Response:
        retries = own_failures = answers = 0
        while True:
            request.token_limit, request.under_way = self._builder.token_limit(request), False
            request.edition = self._builder.edition
            try:
                return await self._model.complete(request)
            except Fault as fault:
                request.note_fault(request, fault.response, fault.status)
                request.retry += 1
                if fault.stop:
                    raise fault.stop from None
                status = fault.status
            if retries and status not in _THE_GATE_WAITS and answers != self._gate.answers:
                own_failures += 1
            if own_failures >= MOST_TRIES:
                failed = f"one call failed {MOST_TRIES} times while others passed"
                raise RunError(f"{failed} ({status}). Run again.")
            answers = self._gate.answers
            await self._gate.rest(0 if status in _THE_GATE_WAITS else _backoff(retries))
            retries += 1

    async def close(self) -> None:
        await self._model.close()
