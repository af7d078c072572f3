"""Answering one turn: from the log where it can, else from the model, with bounded repairs."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Protocol

from simengine.engine.effects import Effect
from simengine.engine.steps import Ask
from simengine.errors import RunError
from simengine.models.prompt import Prompt
from simengine.models.protocol import Request, Response
from simengine.models.schema import reply_schema
from simengine.models.verdict import Accept, Verdict, judge, repair_messages

Logged = tuple[int, str, str]
"""A reply in the log: its call id, text and finish reason."""

Replies = dict[bytes, "Logged | asyncio.Event"]
"""Replies by key. An event stands for a request that is in flight."""

Review = Callable[[str, str], Awaitable[Verdict]]
"""Judges a reply by its text and finish reason."""


class Backend(Protocol):
    """The way to the model, and to the log."""

    def complete(self, request: Request) -> Awaitable[Response]: ...

    def record(self, request: Request, response: Response, status: str, problem: str | None) -> int:
        """Queue a call for the log, and return its id."""

    def committed(self) -> Awaitable[None]:
        """Done once everything recorded so far is on disk."""


class Caller:
    """The calls of one run. `stem` is what all their keys cover: the model and the run's place."""

    def __init__(self, stem: bytes, repairs: int, replies: Replies, backend: Backend | None = None) -> None:
        self._stem = stem
        self._repairs = repairs
        self._replies = replies
        self._backend = backend
        self.used: list[int] = []
        """The ids of the calls that the run has drawn on."""

    def key(self, prompt: Prompt, schema: bytes, turn: str, attempt: int) -> bytes:
        return prompt.key(b"%b%b\n%d\n%b" % (self._stem, schema, attempt, turn.encode()))

    async def answer(self, turn: str, ask: Ask, accept: Accept) -> tuple[Sequence[Effect] | None, int, int]:
        """The turn's effects (None if it failed), the calls made, and the calls reused."""
        schema = reply_schema(ask.reply)
        first = prompt = Prompt.of(ask)
        made = 0

        async def review(text: str, finish: str) -> Verdict:
            return judge(text, finish, schema, accept)

        for attempt in range(self._repairs + 1):
            key = self.key(prompt, schema.digest, turn, attempt)
            logged = self._replies.get(key)
            if isinstance(logged, tuple):
                verdict = judge(logged[1], logged[2], schema, accept)
                self.used.append(logged[0])
            else:
                request = Request(key, turn, prompt, schema, ask.max_tokens, attempt, self.note_fault)
                logged, verdict, fresh = await self.fetch(request, review)
                made += fresh
            if verdict.complaint is None:
                break
            prompt = first.repaired(*repair_messages(logged[1], verdict.complaint, schema))
        return verdict.effects, made, attempt + 1 - made

    async def fetch(self, request: Request, review: Review) -> tuple[Logged, Verdict, bool]:
        """The reply to one request, its verdict, and whether the model was called for it."""
        while isinstance(logged := self._replies.get(request.key), asyncio.Event):
            await logged.wait()
        fresh = logged is None
        if logged is None:
            logged, verdict = await self._call(request, review)
        else:
            verdict = await review(*logged[1:])
        self.used.append(logged[0])
        return logged, verdict, fresh

    def note_fault(self, request: Request, response: Response, status: str) -> None:
        if self._backend:
            self._backend.record(request, response, status, None)

    async def _call(self, request: Request, review: Review) -> tuple[Logged, Verdict]:
        if (backend := self._backend) is None:
            raise RunError(f"the log has no reply to the prompt of turn {request.turn}")
        landed = self._replies[request.key] = asyncio.Event()
        try:
            response = await backend.complete(request)
            verdict = Verdict("unchecked")
            try:
                verdict = await review(response.text, response.finish)
            finally:
                # Even a crash in the scenario must not lose the reply.
                call_id = backend.record(request, response, verdict.status, verdict.complaint)
            await backend.committed()
            logged = self._replies[request.key] = (call_id, response.text, response.finish)
            return logged, verdict
        finally:
            if self._replies[request.key] is landed:
                del self._replies[request.key]
            landed.set()
