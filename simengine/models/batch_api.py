"""One batch's way through a provider's API. Each step is logged before the next is taken."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol, TypeVar

T = TypeVar("T")
POLL_S = (0.1, 60.0)
LIST_LAG_S = 5
_MOST_FAILED_POLLS = 10

QUOTA, REFUSED, LOST = "token_limit_exceeded", "refused", "lost"


@dataclass(eq=False)
class Batch:
    name: str
    items: dict[bytes, str] = field(default_factory=dict)
    """By key: what was sent, less the messages."""
    file_id: str | None = None
    batch_id: str | None = None
    still_running: asyncio.Event = field(default_factory=asyncio.Event)


class Ledger(Protocol):
    """The log's record of batches."""

    open_batches: list[Batch]
    results: dict[bytes, tuple[str, bytes]]
    """Collected but not yet used, by key: what was sent, and the line that came back."""

    def uploaded(self, batch: Batch, reserved: dict[bytes, float]) -> Awaitable[None]: ...

    def submitted(self, batch: Batch) -> Awaitable[None]: ...

    def closed(self, batch: Batch, lines: dict[bytes, dict[str, Any]]) -> Awaitable[None]: ...


class Collected(NamedTuple):
    lines: dict[bytes, dict[str, Any]]
    """By key. Each has its `cost_usd` added."""
    code: str
    message: str
    """Both say why any other call has no line. Only LOST calls may have been billed."""


class BatchApi(Protocol):
    def line(self, key: bytes, body: bytes) -> bytes:
        """One call, with its line break."""

    def upload(self, batch: Batch, content: bytes, reserved: dict[bytes, float]) -> Awaitable[None]: ...

    def create(self, batch: Batch) -> Awaitable[Collected | None]:
        """Sent once only: if the answer is lost, the batch may exist all the same. Returns a refusal."""

    def collect(self, batch: Batch) -> Awaitable[Collected]:
        """Lines have OpenAI's shape, whoever the provider is."""

    def close(self) -> Awaitable[None]: ...

    def explained(self, error: Exception) -> Exception: ...


async def until_over(
    batch: Batch, look: Callable[[], Awaitable[T | None]], transient: tuple[type[Exception], ...]
) -> T:
    """`look` gives None while the batch runs."""
    pause, longest = POLL_S
    failures = 0
    while True:
        try:
            if (state := await look()) is not None:
                return state
            failures = 0
        except transient:
            if (failures := failures + 1) >= _MOST_FAILED_POLLS:
                raise
        batch.still_running.set()
        await asyncio.sleep(pause := min(pause * 1.3, longest))
