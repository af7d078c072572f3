"""The embedded model: which of llama.cpp's slots takes each call, so that a roster is read only once.

Slots share nothing. So one reads the text that calls open with, and the others get a copy of its cache.
"""

import asyncio
import os
from collections.abc import Callable
from pathlib import Path

from simengine.models.bodies import Bodies
from simengine.models.embedded.server import Connect, Server
from simengine.models.embedded.shape import Shape, Sizing
from simengine.models.protocol import Request, Response
from simengine.models.tokens import estimate_tokens

_TOKENS_IN_A_COMPLAINT = 480
_GROWTH = 1.25


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class EmbeddedModel:
    def __init__(self, weights: Path, sizing: Sizing, threads: int, bodies: Bodies, connect: Connect) -> None:
        self._weights, self._sizing, self._threads = weights, sizing, threads
        self._bodies, self._connect = bodies, connect
        self._server: Server | None = None
        self._queue = asyncio.Lock()
        self._queueing = 0
        self._freed = asyncio.Event()
        self._free: list[int] = []
        """The slots that are idle, longest first."""
        self._holds: dict[int, int | None] = {}
        """By slot, the shared text that its last prompt opened with."""
        self._saved: int | None = None

    async def complete(self, request: Request) -> Response:
        self._queueing += 1
        try:
            async with self._queue:
                server = await self._server_for(request)
                slot = await self._take_slot(server, _opening(request))
        finally:
            self._queueing -= 1
        request.slot = slot if server.shape.slots > 1 else None
        try:
            response = await server.complete(request)
        finally:
            self._free.append(slot)
            self._freed.set()
        # The server names the model by its path, and the weights' checksum is its identity anyway.
        response.served, response.cost_usd = self._weights.name, 0.0
        return response

    async def close(self) -> None:
        server, self._server = self._server, None
        if server:
            await server.close()

    async def _server_for(self, request: Request) -> Server:
        """A slot that is too short would cut the reply off, so the prompt is counted, not estimated."""
        sizing, limit = self._sizing, request.token_limit
        # Reshaping empties the cache, so slots are made long enough for a repair.
        after_prompt = 2 * limit + _TOKENS_IN_A_COMPLAINT
        server = self._server or await self._restart(
            sizing.shape(estimate_tokens(request.prompt) + after_prompt)
        )
        counted = await server.count_tokens(self._bodies.body(request)[0])
        tokens = sizing.window if counted is None else counted
        unread = _opening(request) not in self._holds.values()
        best = sizing.shape((tokens + after_prompt) * (1 if unread else _GROWTH))
        too_few = min(best.slots, self._queueing) > 1.5 * server.shape.slots
        too_short = server.shape.room < min(tokens + limit + 1, sizing.window)
        if too_short or (unread and too_few and self._idle()):
            return await self._restart(best)
        return server

    async def _restart(self, shape: Shape) -> Server:
        await self._until(self._idle)
        await self.close()
        self._free, self._holds, self._saved = list(range(shape.slots)), {}, None
        server = self._server = Server(self._weights, shape, self._threads)
        try:
            await server.start(self._connect)
        except BaseException:
            await self.close()
            raise
        return server

    async def _take_slot(self, server: Server, opening: int | None) -> int:
        def holders() -> list[int]:
            return [slot for slot in self._free if self._holds.get(slot) == opening]

        shared = opening is not None and server.shape.slots > 1
        if shared and opening != self._saved and opening in self._holds.values():
            await self._until(holders)
            await server.save(holders()[0])
            self._saved = opening
        await self._until(lambda: self._free)
        slot = (holders() or self._free)[0]
        if shared and opening == self._saved and not holders():
            await server.restore(slot)
        self._free.remove(slot)
        self._holds[slot] = opening
        return slot

    def _idle(self) -> bool:
        return self._server is None or len(self._free) == self._server.shape.slots

    async def _until(self, holds: Callable[[], object]) -> None:
        while not holds():
            self._freed.clear()
            await self._freed.wait()


def _opening(request: Request) -> int | None:
    return request.prompt.part.id if request.prompt.opens_with_part else None
