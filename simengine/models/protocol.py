"""What passes between the layers of a call."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import orjson

from simengine.errors import RunError, SimengineError
from simengine.models.prompt import Prompt
from simengine.models.schema import SentSchema


@dataclass(slots=True)
class Response:
    """What came back for one request, valid or not."""

    text: str
    finish: str = "stop"
    """`stop`, `length`, `refusal`, `content_filter`, `declined` or `out_of_room`.

    It is `error` for a try that brought no usable reply.
    """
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
    headers: Mapping[str, str] | None = None
    logprobs: list[dict[str, float]] | None = None
    """For each token of the reply, if they were asked for: the likeliest tokens' log probabilities."""
    thought_tokens: int = 0
    """Of the output: those that went on reasoning."""
    billed: bool = False
    """The cost is the provider's own figure."""


@dataclass(slots=True)
class Request:
    key: bytes
    turn: str
    prompt: Prompt
    schema: SentSchema
    max_tokens: int
    """Room for the longest valid reply."""
    attempt: int
    """0, then 1 and up for repairs."""
    note_fault: Callable[["Request", Response, str], object]
    """Logs a try that brought no usable reply, with its status."""
    retry: int = 0
    under_way: bool = False
    """This try has left the gate, and may be billed."""
    edition: int = 0
    """Which of the endpoint's adaptations this try was made under."""
    token_limit: int = 0
    """The limit on output that this try is sent with."""
    slot: int | None = None
    """Which of the embedded model's slots takes it."""
    room_to_think: int = 0
    """What it needs, after a try that ran out of room."""
    stored: Response | None = None
    """An earlier reply that serves, so that nothing is sent."""

    @property
    def messages(self) -> list[dict[str, Any]]:
        return orjson.loads(self.prompt.json())


class Model(Protocol):
    def complete(self, request: Request) -> Awaitable[Response]: ...

    async def close(self) -> None: ...


class NoTokenProbabilities(RunError):
    """The endpoint refused to give them, or answered without them. The message has its words."""


@dataclass(eq=False)
class Fault(Exception):
    """A try that brought no usable reply. It may pass, unless it carries a reason to stop."""

    status: str
    response: Response
    stop: SimengineError | None = None
    retry_after: float | None = None
    maybe_billed: bool = False

    def __post_init__(self) -> None:
        super().__init__(self.response.text)
        self.response.finish = "error"
