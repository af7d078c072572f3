import asyncio
import time

import pytest

import simengine as se
from simengine.models.concurrency import MOST_CONCURRENT, Concurrency
from simengine.testing import FakeServer
from simengine.testing.limits import Limited, RateLimit
from tests.helpers import rows, village_study
from tests.models.fakes import GOOD, error
from tests.models.simulation import DEBITS, share_used, simulate

BUCKETS = [("bucket", 1), ("bucket", 10), ("bucket", 60)]
WINDOWS = [("sliding", 1), ("fixed", 1), ("sliding", 10), ("sliding", 60)]


def refused_share(granted, refused):
    return len(refused) / (len(granted) + len(refused))


@pytest.mark.parametrize("policing", BUCKETS + WINDOWS)
def test_a_stated_request_limit_is_used_evenly(policing):
    granted, refused = simulate(RateLimit(3000, *policing))
    assert share_used(granted, 3000, 0, 60) >= 0.98 and not refused
    assert max(share_used(granted, 3000, second, second + 1) for second in range(60)) < 1.1


@pytest.mark.parametrize("policing", BUCKETS)
@pytest.mark.parametrize("debit", DEBITS)
def test_a_token_limit_is_used_however_the_provider_counts(policing, debit):
    granted, refused = simulate(RateLimit(4.5e6, *policing), debit=debit)
    assert share_used(granted, 4.5e6, 0, 60) >= 0.98 and refused_share(granted, refused) < 0.005


@pytest.mark.parametrize("policing", BUCKETS + WINDOWS)
@pytest.mark.parametrize("retry_after", [True, False])
def test_a_limit_is_found_from_429s_alone(policing, retry_after):
    granted, refused = simulate(RateLimit(3000, *policing), 240, headers=False, retry_after=retry_after)
    least = 0.85 if policing == ("sliding", 10) and not retry_after else 0.92
    assert share_used(granted, 3000, 0, 240) >= least and refused_share(granted, refused) < 0.05


@pytest.mark.parametrize("headers", [True, False])
@pytest.mark.parametrize("changed", [1500, 6000])
def test_a_limit_that_changes_is_followed(headers, changed):
    granted, refused = simulate(RateLimit(3000), 240, headers=headers, change=(30, changed))
    assert share_used(granted, changed, 180, 240) >= 0.92 and refused_share(granted, refused) < 0.05


def test_stray_429s_do_not_throttle_a_study_to_a_crawl():
    granted, _ = simulate(RateLimit(3000), 120, noise=0.05, retry_after=False)
    assert share_used(granted, 3000, 0, 120) > 0.8


def settle(latency_at):
    width = Concurrency(None)
    for _ in range(5000):
        width.note(width.round, width.limit, latency_at(width.limit))
    return width.limit


def test_concurrency_follows_the_server():
    assert settle(lambda calls: 2.0) == MOST_CONCURRENT
    assert settle(lambda calls: 10.0 * calls) <= 16
    assert 32 <= settle(lambda calls: max(1.0, calls / 32)) <= 100


def test_a_one_slot_server_with_a_short_queue_needs_no_settings(log):
    slot = asyncio.Lock()

    async def respond(chat):
        if server.in_flight > 3:
            return error(503, "server busy")
        async with slot:
            await asyncio.sleep(0.01)
        return GOOD

    with FakeServer(respond) as server:
        assert se.run(village_study(server.model(), size=40, replicates=5), log=log, score=False).complete
    assert server.count < 1.5 * 200


def test_a_retry_after_pauses_every_call(log):
    arrivals = []

    def respond(chat):
        arrivals.append(time.monotonic())
        return (
            error(429, "slow down", {"retry-after-ms": "700", "retry-after": "60"})
            if len(arrivals) == 9
            else GOOD
        )

    with FakeServer(respond) as server:
        assert se.run(village_study(server.model(concurrency=4), size=30), log=log, score=False).complete
    assert min(arrivals[9 + 8 :]) >= arrivals[8] + 0.7


@pytest.mark.parametrize("settings", [{"rpm": 6000}, {}])
def test_runs_share_one_limit_from_the_study_or_the_headers(log, settings):
    limited = Limited(RateLimit(6000, window=0.2), headers=not settings)
    with FakeServer(limited) as server:
        sweep = {"model.temperature": [0, 1]}
        se.run(
            village_study(server.model(**settings), size=30, replicates=2, sweep=sweep), log=log, score=False
        )
    assert limited.refused == 0
    assert rows(log, "SELECT count(*) FROM calls") == [(120,)]
