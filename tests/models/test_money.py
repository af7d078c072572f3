import asyncio
import json
import subprocess
import threading
from random import Random

import pytest

import simengine as se
from simengine.errors import ModelError
from simengine.models import batch, batch_api
from simengine.testing import FakeServer
from simengine.testing.batches import FakeBatches
from simengine.testing.server import Chat, completion, from_schema
from tests.helpers import (
    COMMAND,
    POLICIES,
    assert_clear_error,
    cli,
    outcome,
    rows,
    village_study,
    write_study,
)
from tests.models.fakes import GOOD, Listener, altered, error

PRICE = {"input": 10, "output": 30}


def bill(chats):
    usages = [completion(chat, from_schema(Chat(chat.body, {})))["usage"] for chat in chats]
    return sum(usage["prompt_tokens"] * 10 + usage["completion_tokens"] * 30 for usage in usages) / 1e6


def spent(log):
    return rows(log, "SELECT sum(cost_usd) FROM calls")[0][0]


def test_the_budget_is_never_passed_and_raising_it_resumes(log):
    with FakeServer(delay=lambda: 0.01) as server:
        study = village_study(server.model(price=PRICE, concurrency=256), size=40, replicates=25)
        for budget in (2, 2, 4):
            with pytest.raises(ModelError, match="Raise budget_usd"):
                se.run(study, log=log, set={"budget_usd": budget}, score=False)
            assert 0.97 * budget < bill(server.chats) <= budget
        assert se.run(study, log=log, set={"budget_usd": 50}, score=False).complete
    assert (server.count, spent(log)) == (1000, pytest.approx(bill(server.chats)))
    assert server.most_in_flight > 20


def test_calls_of_unknown_fate_count_as_spent_across_kills(tmp_path, log):
    running = []

    async def respond(chat):
        if server.count % 40 == 0:
            running[-1].kill()
        if server.count % 7 == 0:
            chat.transport.abort()
        await asyncio.sleep(0.02)
        return from_schema(chat)

    with FakeServer(respond) as server:
        model = server.model(price=PRICE, concurrency=16)
        study = write_study(tmp_path / "s.toml", village_study(model, size=40, replicates=9, budget_usd=1.5))
        while len(running) < 12 and (not running or running[-1].returncode < 0):
            running.append(
                subprocess.Popen([*COMMAND, "run", study, "--log", log], stderr=subprocess.PIPE, text=True)
            )
            said = running[-1].communicate(timeout=120)[1]
    assert len(running) > 1 and "unknown fate" in said
    assert spent(log) < bill(server.chats) <= 1.5


def test_a_budget_counts_what_was_spent_before_a_price_was_known(server, log):
    se.run(village_study(server.model(), size=40), log=log, score=False)
    study = village_study(server.model(price=PRICE), size=40, replicates=2, budget_usd=bill(server.chats))
    with pytest.raises(ModelError, match="used up"):
        se.run(study, log=log)
    assert server.count == 40


def test_cache_reads_and_writes_are_logged_and_priced(log):
    details = {"cached_tokens": 600, "cache_write_tokens": 100}
    usage = {"prompt_tokens": 1000, "completion_tokens": 10, "prompt_tokens_details": details}
    with FakeServer(lambda chat: altered(chat, usage=usage)) as server:
        price = PRICE | {"cached_input": 1, "cache_write": 12.5}
        se.run(village_study(server.model(price=price), size=2), log=log, score=False)
    cost = (300 * 10 + 600 * 1 + 100 * 12.5 + 10 * 30) / 1e6
    query = "SELECT DISTINCT cached_tokens, cache_write_tokens, cost_usd FROM calls"
    assert rows(log, query) == [(600, 100, pytest.approx(cost))]


def test_the_estimate_sends_nothing_and_leaves_out_what_the_log_holds(tmp_path, server, log):
    study = write_study(
        tmp_path / "s.toml", village_study(server.model(price=PRICE, rpm=60), sweep=POLICIES, replicates=3)
    )
    first = json.loads(cli("estimate", study, "--log", log, "--json").stdout)
    assert (first["calls"], first["models"][0]["seconds"], server.count, log.exists()) == (75, 75, 0, False)
    unpaced = {"model.rpm": 1e6}
    se.run(study, log=log, set=unpaced | {"replicates": 1}, score=False)
    assert se.estimate(study, log=log).calls == 50
    with pytest.raises(ModelError):
        se.run(study, log=log, set=unpaced | {"budget_usd": spent(log) * 2}, score=False)
    assert 0 < se.estimate(study, log=log).calls == 75 - server.count < 50
    se.run(study, log=log, set=unpaced, score=False)
    assert se.estimate(study, log=log).calls == 0
    assert 0.8 * first["cost_usd"][0] < spent(log) < first["cost_usd"][1]


def test_a_dear_study_asks_first(tmp_path, server, log):
    study = write_study(tmp_path / "s.toml", village_study(server.model(price={"input": 3000, "output": 1})))
    assert_clear_error(cli("run", study, "--log", log, stdin=subprocess.DEVNULL), "--yes", "$")
    with pytest.raises(se.StudyError):
        se.run(study, log=log, observer=Listener(answer=False))
    assert server.count == 0
    se.run(study, log=log, observer=Listener(answer=True), score=False)
    se.run(study, log=log, set={"replicates": 2}, yes=True, score=False)
    assert se.run(study, log=log, set={"replicates": 2}, score=False).complete
    assert server.count == 24


@pytest.fixture
def provider(monkeypatch):
    monkeypatch.setattr(batch, "_QUIET_S", 0.1)
    monkeypatch.setattr(batch_api, "LIST_LAG_S", 0.1)
    monkeypatch.setattr(batch_api, "POLL_S", (0.01, 0.05))
    server = FakeServer()
    batches = FakeBatches(server)
    with server:
        yield server, batches


def test_batches_give_the_same_outcome_at_half_the_price(provider, tmp_path, log):
    server, batches = provider
    study = village_study(server.model(price=PRICE), size=5, sweep=POLICIES, replicates=2)
    assert se.estimate(study, log=log, set={"model.batch": True}).models[0].rounds == 5
    se.run(study, log=log, set={"model.batch": True}, score=False)
    assert (server.count, len(batches.answered)) == (0, 22)
    assert 5 <= len(batches.batches) < 10
    se.run(study, log=tmp_path / "direct.duckdb", score=False)
    assert outcome(log) == outcome(tmp_path / "direct.duckdb")
    assert spent(log) == pytest.approx(spent(tmp_path / "direct.duckdb") / 2)


def test_expired_and_failed_lines_go_into_a_later_batch(provider, log):
    server, batches = provider
    random = Random(0)
    batches.expires = lambda custom_id: random.random() < 0.2
    server.respond = lambda chat: error(500, "oops") if random.random() < 0.1 else GOOD
    assert se.run(village_study(server.model(batch=True), size=30), log=log, score=False).complete
    assert len(batches.answered) == len(set(batches.answered)) == 30
    assert {status for (status,) in rows(log, "SELECT status FROM calls")} == {
        "ok",
        "batch_unanswered",
        "server_error",
    }


@pytest.mark.parametrize("limit", ["requests", "bytes", "queue"])
def test_batches_keep_to_the_size_limits(provider, log, monkeypatch, limit):
    server, batches = provider
    if limit == "queue":
        batches.most_queued = 8
    else:
        monkeypatch.setattr(batch, *(("MOST_REQUESTS", 8) if limit == "requests" else ("MOST_BYTES", 20_000)))
    assert se.run(village_study(server.model(batch=True), size=30), log=log, score=False).complete
    assert len(batches.answered) == 30
    assert sum(one["status"] == "completed" for one in batches.batches.values()) >= 4


def test_a_batch_whose_confirmation_was_lost_is_found_not_sent_again(provider, log):
    server, batches = provider
    batches.after = lambda step: error(500, "lost") if step == "create" else None
    assert se.run(village_study(server.model(batch=True)), log=log, score=False).complete
    assert len(batches.batches) == 1


@pytest.mark.parametrize("moment", ["upload", "create", "waiting", "download"])
def test_a_killed_process_collects_its_batch(provider, tmp_path, log, moment):
    server, batches = provider
    study = village_study(server.model(batch=True, price=PRICE), budget_usd=0.25)
    killed = threading.Event()

    def kill_at(step):
        if step == moment and not killed.is_set():
            process.kill()
            killed.set()

    batches.after, batches.ready = kill_at, lambda: kill_at("waiting") or True
    with subprocess.Popen(
        [*COMMAND, "run", write_study(tmp_path / "s.toml", study), "--log", log]
    ) as process:
        assert killed.wait(60)
    if moment != "upload":
        with pytest.raises(se.StudyError, match="in a batch that is paid for"):
            se.run(study, log=log, set={"model.batch": False})
    assert se.run(study, log=log, set={"budget_usd": 0.5}, score=False).complete
    assert (len(batches.batches), len(batches.answered), server.count) == (1, 12, 0)


def test_a_batch_that_the_provider_refuses_costs_nothing_and_blocks_nothing(provider, log):
    server, batches = provider
    batches.after = lambda step: error(403, "Missing scope") if step == "create" else None
    study = village_study(server.model(price=PRICE), budget_usd=0.3)
    with pytest.raises(ModelError, match="Missing scope"):
        se.run(study, log=log, set={"model.batch": True})
    assert rows(log, "SELECT ceiling FROM store.reserves ORDER BY position")[-1][0] < 1e-9
    assert se.run(study, log=log, score=False).complete


def abandon_a_batch(batches, study, log):
    async def stop_once_submitted():
        batches.ready = lambda: False
        running = asyncio.create_task(se.run_async(study, log=log))
        for _ in range(3000):
            await asyncio.sleep(0.01)
            if batches.batches:
                break
        running.cancel()
        await asyncio.gather(running, return_exceptions=True)
        batches.ready = lambda: True

    asyncio.run(stop_once_submitted())


def test_an_open_batch_is_collected_and_charged_at_its_cost_even_if_the_study_changed(provider, log):
    server, batches = provider
    study = village_study(server.model(batch=True, price=PRICE), budget_usd=0.13)
    abandon_a_batch(batches, study, log)
    assert se.estimate(study, log=log).calls == 0
    assert se.run(study, log=log, set={"seed": 1}, score=False).complete
    assert len(batches.answered) == 24
    assert se.run(study, log=log, set={"model.batch": False}, score=False).complete
    assert (len(batches.answered), server.count) == (24, 0)
    last = rows(log, "SELECT ceiling, unlogged FROM store.reserves ORDER BY position")[-1]
    assert last == (pytest.approx(spent(log)), pytest.approx(0, abs=1e-9))


def test_results_that_the_provider_has_deleted_are_asked_for_again(provider, log):
    server, batches = provider
    study = village_study(server.model(batch=True, price=PRICE))
    abandon_a_batch(batches, study, log)
    batches.after = lambda step: (
        error(404, "Gone") if step == "download" and len(batches.batches) == 1 else None
    )
    assert se.run(study, log=log, score=False).complete
    assert rows(log, "SELECT max(unlogged) > 0 FROM store.reserves") == [(True,)]


def test_a_result_with_half_a_surrogate_pair_is_paid_for_once(provider, log):
    server, batches = provider
    server.respond = lambda chat: '{"friends": [1], "note": "HALF"}'
    store = batches._store
    batches._store = lambda content: store(content.replace(b"HALF", rb"\ud83d"))
    assert se.run(village_study(server.model(batch=True)), log=log, score=False).complete
    assert len(batches.answered) == 12


def test_reasoning_billed_beyond_the_limit_does_not_break_the_budget(log):
    usage = {"prompt_tokens": 300, "completion_tokens": 8, "total_tokens": 2308}
    with (
        FakeServer(lambda chat: altered(chat, usage=usage)) as server,
        pytest.raises(ModelError, match="used up"),
    ):
        se.run(village_study(server.model(price=PRICE, concurrency=64), replicates=40, budget_usd=1), log=log)
    assert 0.5 < spent(log) <= 1
