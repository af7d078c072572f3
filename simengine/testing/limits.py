"""Rate limits as providers keep them. The clock is passed in, so they also run in simulated time."""

from collections import deque
from math import ceil
from time import monotonic
from typing import Any, Literal

from aiohttp import web

from simengine.testing.server import Chat, completion, from_schema


class RateLimit:
    """`per_minute` units, policed over `window` seconds by a bucket, a sliding window or a fixed one."""

    def __init__(
        self, per_minute: float, kind: Literal["bucket", "sliding", "fixed"] = "bucket", window: float = 1.0
    ) -> None:
        self.per_minute, self._kind, self._window = per_minute, kind, window
        self._used = self._last = 0.0
        self._taken: deque[tuple[float, float]] = deque()

    @property
    def remaining(self) -> float:
        return max(self.per_minute / 60 * self._window - self._used, 0)

    def take(self, now: float, cost: float) -> float:
        """0 if the cost is granted, else the seconds until it would be."""
        rate = self.per_minute / 60
        if self._kind == "bucket":
            self._used = min(max(self._used - (now - self._last) * rate, 0), rate * self._window)
            self._last = now
        while self._taken and self._taken[0][0] <= now:
            self._used -= self._taken.popleft()[1]
        if cost > self.remaining:
            return self._taken[0][0] - now if self._taken else (cost - self.remaining) / rate
        self._used += cost
        if self._kind != "bucket":
            start = now if self._kind == "sliding" else now // self._window * self._window
            self._taken.append((start + self._window, cost))
        return 0.0

    def headers(self, unit: str) -> dict[str, str]:
        return {
            f"x-ratelimit-limit-{unit}": str(int(self.per_minute)),
            f"x-ratelimit-remaining-{unit}": str(int(self.remaining)),
        }


class Limited:
    """A responder behind a rate limit. Tokens are debited as OpenAI documents it."""

    def __init__(self, limit: RateLimit, unit: str = "requests", *, headers: bool = True) -> None:
        self.limit, self._unit, self._headers = limit, unit, headers
        self.granted: list[tuple[float, float]] = []
        """(time, cost) of each request that passed."""
        self.refused = 0

    def __call__(self, chat: Chat) -> Any:
        cost = 1 if self._unit == "requests" else max(len(chat.text) // 4, chat.body.get("max_tokens", 0))
        wait = self.limit.take(monotonic(), cost)
        headers = self.limit.headers(self._unit) | ({"retry-after": str(ceil(wait))} if wait else {})
        sent = headers if self._headers else None
        if wait:
            self.refused += 1
            error = {"message": "Rate limit reached", "code": "rate_limit_exceeded"}
            return web.json_response({"error": error}, status=429, headers=sent)
        self.granted.append((monotonic(), cost))
        return web.json_response(completion(chat, from_schema(chat)), headers=sent)
