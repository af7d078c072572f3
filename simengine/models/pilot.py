"""A model's first calls go one at a time, until they show that its replies can be read and what they cost."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from simengine.errors import ModelError
from simengine.models.choice import ModelChoice
from simengine.models.habits import PILOT_REPLIES
from simengine.models.protocol import Request, Response

Complete = Callable[[Request], Awaitable[Response]]


class CostChanged(ModelError):
    """The study stops sending, so that it can be estimated again."""


class Pilot:
    def __init__(self, model: ModelChoice, watches_cost: bool) -> None:
        self._habits, batch = model.builder.habits, model.settings.batch
        self._watches_cost = watches_cost and model.tariff is not None
        self.has_answered = False
        """With a reply that could be used."""
        # A batch takes hours, and an embedded model sorts its questions, so neither can go call by call.
        self._open = batch or model.weights is not None
        self._surprised = False
        self._one_at_a_time = asyncio.Lock()
        self._turn_over, self._patience_s = asyncio.Event(), 0.0
        self._turn_over.set()

    def complete(self, send: Complete, request: Request) -> Awaitable[Response]:
        if self._surprised:
            raise CostChanged("The calls cost more than was estimated. Run again to resume.")
        # A repair must not wait behind all the first attempts, or each would be paid before one turn ended.
        return send(request) if self._open or request.attempt else self._alone(send, request)

    def note(self, usable: bool, ends_turn: bool, latency_s: float) -> None:
        if not self._open:
            self._patience_s = 1 + 3 * latency_s
            (self._turn_over.set if ends_turn else self._turn_over.clear)()
        self.has_answered |= usable
        if self._watches_cost and self._habits.surprising():
            self._surprised = self._habits.replies >= PILOT_REPLIES
        else:
            self._open |= self.has_answered

    async def _alone(self, send: Complete, request: Request) -> Response:
        async with self._one_at_a_time:
            # Not for ever, since the repair may be in the log already, or its run may have stopped.
            if not (self._open or self._turn_over.is_set()):
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._turn_over.wait(), self._patience_s)
                self._turn_over.set()
            if not (self._open or self._surprised):
                return await send(request)
        return await self.complete(send, request)
