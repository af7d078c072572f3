"""Questions for token probabilities, sent in the order that leaves the least to read.

Such a call writes nothing, so its whole cost is the part of its prompt that its slot has not just read.
"""

import asyncio
from collections.abc import Awaitable, Sequence
from itertools import pairwise
from os.path import commonprefix

from simengine.models.embedded.shape import ROOM_FOR_A_REPAIR, Sizing
from simengine.models.protocol import Model, Request, Response
from simengine.models.tokens import estimate_tokens

_QUIET_S = 0.02
_TEMPLATE_BYTES = 24
"""Stands for the tokens that close every prompt."""
_REREADING = 0.1
"""Each chain reads its first prompt whole. So many run side by side as add this share to the work."""

Waiting = tuple[bytes, Request, asyncio.Future[Response]]


def chains(waiting: list[Waiting], most: int) -> list[Sequence[Waiting]]:
    """Sorted by prompt, and cut into stretches."""
    waiting.sort(key=lambda one: one[0])
    prompts = [prompt for prompt, _, _ in waiting]
    new = sum(
        len(one) - len(commonprefix([before, one])) + _TEMPLATE_BYTES for before, one in pairwise(prompts)
    )
    count = max(1, min(most, len(waiting), int(_REREADING * new / max(map(len, prompts)))))
    ends = [at * len(waiting) // count for at in range(count + 1)]
    return [waiting[start:end] for start, end in pairwise(ends)]


class InPrefixOrder:
    def __init__(self, model: Model, sizing: Sizing) -> None:
        self._model, self._sizing = model, sizing
        self._waiting: list[Waiting] = []
        self._sender: asyncio.Task[None] | None = None

    def complete(self, request: Request) -> Awaitable[Response]:
        if request.schema.source != "tokens":
            return self._model.complete(request)
        reply = asyncio.get_running_loop().create_future()
        self._waiting.append((request.prompt.json(), request, reply))
        if self._sender is None:
            self._sender = asyncio.create_task(self._send_all())
        return reply

    async def close(self) -> None:
        if sender := self._sender:
            sender.cancel()
            await asyncio.gather(sender, return_exceptions=True)
        await self._model.close()

    async def _send_all(self) -> None:
        while gathered := len(self._waiting):
            await asyncio.sleep(_QUIET_S)
            if len(self._waiting) == gathered:
                waiting, self._waiting = self._waiting, []
                _, longest, _ = max(waiting, key=lambda one: len(one[0]))
                slots = self._sizing.shape(2 * estimate_tokens(longest.prompt) + ROOM_FOR_A_REPAIR).slots
                await asyncio.gather(*map(self._send, chains(waiting, slots)))
        self._sender = None

    async def _send(self, chain: Sequence[Waiting]) -> None:
        for _, request, reply in chain:
            if reply.done():
                continue
            try:
                response = await self._model.complete(request)
            except BaseException as error:
                if not reply.done():
                    reply.set_exception(error)
                if (task := asyncio.current_task()) and task.cancelling():
                    raise
            else:
                if not reply.done():
                    reply.set_result(response)
