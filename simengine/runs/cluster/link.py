"""Calls in both directions between the driver and one worker, carried in batches."""

import asyncio
from collections.abc import Awaitable, Callable
from itertools import count
from typing import Any

from simengine.errors import SimengineError

Message = tuple[int, str, Any]
"""A call (number, handler's name, arguments), or its end (number, `return` or `raise`, value)."""


class WorkerLost(SimengineError):
    """The other side has gone."""


class Link:
    def __init__(self, handlers: dict[str, Callable[..., Awaitable[Any]]]) -> None:
        self.tasks: set[asyncio.Task[None]] = set()
        """The calls from the other side that are being served."""
        self._handlers = handlers
        self._numbers = count()
        self._waiting: dict[int, asyncio.Future[Any]] = {}
        self._outbox: list[Message] = []
        self._has_mail = asyncio.Event()
        self._broken = False

    async def call(self, name: str, *arguments: Any) -> Any:
        if self._broken:
            raise WorkerLost("a worker was lost")
        number = next(self._numbers)
        answer = self._waiting[number] = asyncio.get_running_loop().create_future()
        self._post((number, name, arguments))
        return await answer

    async def collect(self) -> list[Message]:
        await self._has_mail.wait()
        self._has_mail.clear()
        batch, self._outbox = self._outbox, []
        return batch

    def deliver(self, batch: list[Message]) -> None:
        for number, name, value in batch:
            if name not in ("return", "raise"):
                task = asyncio.create_task(self._serve(number, name, value))
                self.tasks.add(task)
                task.add_done_callback(self.tasks.discard)
            elif (answer := self._waiting.pop(number, None)) and not answer.done():
                answer.set_result(value) if name == "return" else answer.set_exception(value)

    def break_off(self) -> None:
        self._broken = True
        self.deliver([(number, "raise", WorkerLost("a worker was lost")) for number in self._waiting])

    async def _serve(self, number: int, name: str, arguments: tuple[Any, ...]) -> None:
        try:
            self._post((number, "return", await self._handlers[name](*arguments)))
        except SimengineError as error:
            self._post((number, "raise", error))
        except Exception as error:
            self._post((number, "raise", SimengineError(f"On the cluster: {type(error).__name__}: {error}")))

    def _post(self, message: Message) -> None:
        self._outbox.append(message)
        self._has_mail.set()
