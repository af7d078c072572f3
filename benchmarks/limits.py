"""How much of a provider's limit is used with nothing set: python -m benchmarks limits

The server keeps a bucket of one second, and answers in 50 ms, 429s too. With no headers it also
gives no Retry-After.
The share counts from its first request to its last, less the bucket's starting content where that was used.
"""

import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from aiohttp import web

import simengine as se
from benchmarks.harness import target
from simengine.testing import Chat, FakeServer
from simengine.testing.limits import Limited, RateLimit

CALLS, SIZE = 3000, 50


def run(respond, calls: int) -> None:
    with FakeServer(respond, delay=lambda: 0.05, keep=False) as server, TemporaryDirectory() as folder:
        data = {"source": "synthetic", "size": SIZE}
        study = {"scenario": "ties", "replicates": calls // SIZE, "data": data, "model": server.model()}
        results = se.run(study, log=Path(folder, "log.duckdb"), score=False)
    assert results.complete and results.tally.calls_made == calls


def case(
    name: str, per_minute: float, unit: str, headers: bool, halves: bool, least: float, most: float
) -> bool:
    limited = Limited(RateLimit(per_minute), unit, headers=headers)

    def respond(chat: Chat):
        if halves and len(limited.granted) == CALLS // 2:
            limited.limit.per_minute = per_minute / 2
        return limited(chat)

    run(respond, CALLS)
    granted = limited.granted[CALLS // 2 :] if halves else limited.granted
    rate = limited.limit.per_minute / 60
    allowed = rate * (granted[-1][0] - granted[0][0]) + (0 if headers else rate)
    used = target(f"{name}: share of the limit", sum(cost for _, cost in granted[1:]) / allowed, least=least)
    return target(f"{name}: share of 429s", limited.refused / (CALLS + limited.refused), most=most) and used


def outage() -> bool:
    tries: list[float] = []

    def respond(chat: Chat):
        tries.append(time.monotonic())
        return (
            web.Response(status=503) if len(tries) > 200 and tries[-1] < tries[200] + 60 else {"friends": [1]}
        )

    run(respond, 1000)
    return target("a minute's outage, nothing lost: failed tries a call", len(tries) / 1000 - 1, most=0.5)


if __name__ == "__main__":
    met = [
        case("3,000 requests a minute", 3000, "requests", True, False, 0.98, 0.005),
        case("2.5 million tokens a minute", 2.5e6, "tokens", True, False, 0.98, 0.005),
        case("no headers", 3000, "requests", False, False, 0.92, 0.05),
        case("after halving", 3000, "requests", True, True, 0.98, 0.005),
        case("after halving, no headers", 3000, "requests", False, True, 0.92, 0.05),
        outage(),
    ]
    sys.exit(not all(met))
