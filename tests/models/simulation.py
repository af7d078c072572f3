"""The gate's pace against a rate limit, in simulated time."""

import heapq
from math import ceil
from random import Random

from simengine.models.pace import Pace

DEBITS = {
    "larger": lambda size, limit: max(size / 4, limit),
    "sum": lambda size, limit: size / 4 + limit,
    "less": lambda size, limit: size / 5,
    "more": lambda size, limit: size / 3.3,
}


def simulate(limit, seconds=60, debit=None, headers=True, retry_after=True, change=None, noise=0, seed=0):
    """Returns (time, cost) of what was granted, and the times of the 429s."""
    random, pace = Random(seed), Pace(None, None)
    now, width, landing, granted, refused = 1000.3, 1, [], [], []
    start = now
    while now - start < seconds:
        if change and now - start > change[0]:
            limit.per_minute = change[1]
        if landing and (landing[0][0] <= max(pace.next_at, now) or len(landing) >= width):
            arrival, sent_at, wait, stated, size = heapq.heappop(landing)
            now = max(now, arrival)
            if wait:
                pace.refused(now, sent_at, stated, ceil(wait) if retry_after else None)
            else:
                width = min(max(width + 3, 4), 512)
                pace.answered(now, stated, size, 200, 0)
            continue
        now = max(now, pace.next_at) + random.uniform(0.0002, 0.001)
        size = random.randint(3000, 9000)
        pace.sent(now, size, 200)
        cost = DEBITS[debit](size, 200) if debit else 1
        wait = 0.01 if random.random() < noise else limit.take(now, cost)
        stated = limit.headers("tokens" if debit else "requests") if headers else {}
        refused.append(now - start) if wait else granted.append((now - start, cost))
        heapq.heappush(
            landing, (now + (0.005 if wait else random.uniform(0.04, 0.08)), now, wait, stated, size)
        )
    return granted, refused


def share_used(granted, per_minute, start, end):
    return sum(cost for at, cost in granted if start <= at < end) / (per_minute / 60 * (end - start))
