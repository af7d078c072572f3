import asyncio

import pytest

import simengine as se
from simengine.log import attachment, writer
from simengine.log.database import Database
from simengine.runs import replay
from simengine.testing import FakeServer
from tests.helpers import POLICIES, rows, village_study


@pytest.fixture
def commits(monkeypatch):
    """How many calls each commit held."""
    sizes, write = [], Database.write

    def counting(self, rows, forget=None):
        write(self, rows, forget)
        sizes.extend([len(rows["attempts"])] if "attempts" in rows else [])

    monkeypatch.setattr(Database, "write", counting)
    return sizes


@pytest.fixture
def endless_patience(monkeypatch):
    for name in ("_LONGEST_LINGER_S", "_LINGER_WHILE_POURING_S"):
        monkeypatch.setattr(writer, name, 3600)
    monkeypatch.setattr(writer, "_SHARE_OF_LATENCY", 1e9)


def test_replies_that_trickle_in_share_a_commit(log, commits, endless_patience):
    one_by_one = asyncio.Lock()

    async def respond(chat):
        async with one_by_one:
            await asyncio.sleep(0.01)
        return {"friends": []}

    with FakeServer(respond) as server:
        study = village_study(server.model(concurrency=100), size=101, params={"roster": "per_run"})
        assert se.run(study, log=log, score=False).complete
    assert sum(commits) == 101 and max(commits) >= 40


def test_a_chain_never_waits_for_company(log, commits, endless_patience):
    with FakeServer() as server:
        study = village_study(server.model(), size=40, params={"policy": "sequential"})
        assert se.run(study, log=log, score=False).complete
    assert commits == [1] * 40


def test_an_outcome_reaches_the_log_while_other_runs_wait(log):
    async def respond(chat):
        for _ in range(600):
            if server.count == 1 or rows(log, "FROM runs WHERE status = 'complete'"):
                return {"pairs": []}
            await asyncio.sleep(0.05)
        return "The first run never showed."

    with FakeServer(respond) as server:
        study = village_study(
            server.model(concurrency=1), replicates=2, repairs=0, params={"policy": "global"}
        )
        assert se.run(study, log=log, score=False).complete


def test_written_blocks_do_not_pile_up_in_memory(log, monkeypatch):
    monkeypatch.setattr(attachment, "CHECKPOINT_BYTES", 1)
    used = "SELECT sum(memory_usage_bytes), current_setting('memory_limit') FROM duckdb_memory()"
    with Database(log, write=True, create=True) as database:
        ((_, limit),) = database.rows(used)
        for _ in range(10):
            noise = "SELECT '' AS a, '' AS b, '' AS c, md5(random()::TEXT)::BLOB, '' AS e FROM range(250_000)"
            database.write({"batches": database.table(noise)})
        ((memory, limit_now),) = database.rows(used)
    assert memory < log.stat().st_size / 2 and limit_now == limit


@pytest.mark.parametrize("turns", [0, 30, 10_000])
def test_replay_does_not_depend_on_how_many_replies_are_loaded_at_once(log, monkeypatch, turns):
    monkeypatch.setattr(replay, "_TURNS_LOADED_AT_ONCE", turns)
    made = se.run(
        village_study({"name": "scripted"}, replicates=5, sweep=POLICIES), log=log, score=False
    ).tally
    again = se.replay(log, score=False)
    assert again.differences == {} and again.tally.calls_reused == made.calls_made + made.calls_reused
