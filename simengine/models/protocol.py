"""What passes between the layers of a call."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import orjson

from simengine.models.prompt import Prompt
from simengine.models.schema import ReplySchema


@dataclass(slots=True)
class Response:
    """What came back for one request, valid or not."""

    text: str
    finish: str = "stop"
    """`stop`, `length`, `refusal` or `content_filter`; or `error` for a try that brought no reply."""
    served: str | None = None
    """The model that answered, in the provider's words."""
    fingerprint: str | None = None
    reasoning: str | None = None
    input_tokens: int | None = None
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    output_tokens: int | None = None
    cost_usd: float | None = None
    latency_s: float = 0.0
    http_status: int | None = None
    sent: str | None = None
    """The request's JSON body, less its messages."""


@dataclass(slots=True)
class Request:
    key: bytes
    turn: str
    prompt: Prompt
    schema: ReplySchema
    max_tokens: int
    attempt: int
    """0, then 1 and up for repairs."""
    note_fault: Callable[["Request", Response], object]
    """Logs a try that brought no usable reply."""
    retry: int = 0

    @property
    def messages(self) -> list[dict[str, Any]]:
        return orjson.loads(self.prompt.json())


class Model(Protocol):
    async def complete(self, request: Request) -> Response:
        """Raise Fault for what may pass, RunError for what ends one run, ModelError for what ends all."""

    async def close(self) -> None: ...


class Fault(Exception):
    """A try that failed in a way that may pass."""

    def __init__(self, response: Response, retry_after: float | None = None) -> None:
        super().__init__(response.text)
        self.response = response
        self.retry_after = retry_after
