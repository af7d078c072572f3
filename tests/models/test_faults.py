import asyncio
import resource
import signal
import socket
import subprocess
import time
from collections import Counter
from itertools import cycle
from random import Random

import pytest
from aiohttp import web

import simengine as se
from simengine.errors import ModelError
from simengine.models import gate, retry
from simengine.testing import FakeServer
from simengine.testing.server import from_schema
from tests.helpers import COMMAND, POLICIES, outcome, rows, village_study, write_study
from tests.models.fakes import GOOD, Listener, altered, error


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(retry, "_backoff", lambda retries: 0.01)
    monkeypatch.setattr(gate, "_SECONDS_BETWEEN_PROBES", 0.05)


def statuses(log):
    return Counter(status for (status,) in rows(log, "SELECT status FROM calls"))


def test_a_fifth_of_calls_failing_in_every_way_loses_nothing(log):
    random, busy = Random(1), cycle([529, 408, 409])

    async def respond(chat):
        kind = random.randrange(50)
        if kind == 0:
            await asyncio.sleep(60)
        if kind == 1:
            chat.transport.abort()
        faults = {
            2: lambda: error(500, "oops"),
            3: lambda: web.Response(text="<html>Bad gateway</html>", status=502),
            4: lambda: web.Response(text="<html>Log in to the wifi</html>"),
            5: lambda: error(200, "upstream failed", code=502),
            6: lambda: '{"friends": [1,',
            7: lambda: {"friends": "everyone"},
            8: lambda: web.Response(body=b'{"choices": [{"message": {"content": "\\ud83d \\u0000 \xff"}}]}'),
            9: lambda: error(next(busy), "busy"),
        }
        return faults.get(kind, lambda: from_schema(chat))()

    with FakeServer(respond) as server:
        study = village_study(
            server.model(timeout_s=1, concurrency=64), size=20, replicates=10, sweep=POLICIES
        )
        results = se.run(study | {"repairs": 4}, log=log, score=False)
    seen = statuses(log)
    assert results.complete
    assert sum(seen.values()) == server.count
    assert {"timeout", "connection_lost", "server_error", "bad_body", "invalid", "overloaded"} <= seen.keys()
    unanswered = "SELECT max(attempt) FROM calls GROUP BY run_id, turn HAVING NOT bool_or(status = 'ok')"
    assert rows(log, unanswered) == [(4,)] * (410 - seen["ok"])
    assert se.replay(log, score=False).differences == {}


def test_keep_alive_padding_does_not_outlast_the_deadline(log):
    async def pad(transport):
        transport.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
        for _ in range(600):
            transport.write(b"1\r\n\n\r\n")
            await asyncio.sleep(0.05)

    with FakeServer(lambda chat: pad(chat.transport) if server.count == 1 else GOOD) as server:
        se.run(village_study(server.model(timeout_s=1), size=3), log=log, score=False)
    assert statuses(log) == {"timeout": 1, "ok": 3}


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (lambda: error(401, "Incorrect API key provided"), ["Incorrect API key provided", "api_key_env"]),
        (lambda: error(404, "The model does not exist"), ["does not exist", "model.name"]),
        (lambda: error(429, "Quota exceeded", type="insufficient_quota"), ["Quota exceeded", "Add credit"]),
        (lambda: error(429, "Cap", code="project_spend_limit_exceeded"), ["Add credit"]),
        (lambda: error(403, "Blocked: this may violate our content policy"), ["Blocked"]),
        (lambda: error(402, "No credit left"), ["No credit left", "Add credit"]),
        (lambda: error(429, "Request too large on tokens per min"), ["above the limit"]),
        (lambda: error(429, "Daily limit", {"retry-after": "7200"}), ["120 minutes"]),
        (lambda: error(500, "Never", {"x-should-retry": "false"}), ["Never"]),
        (lambda: error(400, "Unsupported value: 'temperature'"), ["Change or remove temperature"]),
        (
            lambda: web.json_response([{"error": {"message": "API key not valid"}}], status=400),
            ["not valid", "key"],
        ),
        (lambda: web.Response(status=307, headers={"location": "/elsewhere"}), ["307", "base_url"]),
    ],
)
def test_what_cannot_pass_costs_one_request(log, answer, words):
    with FakeServer(lambda chat: answer()) as server, pytest.raises(ModelError) as caught:
        se.run(village_study(server.model(concurrency=64, temperature=0.2), replicates=9), log=log)
    assert all(word in str(caught.value) for word in words)
    assert (server.count, statuses(log)) == (1, {"rejected": 1})
    assert rows(log, "SELECT DISTINCT status FROM runs") == [("incomplete",)]


def test_each_kind_of_reply_has_its_own_status(log):
    text = '{"friends": [1, 2]}'
    firsts = {
        1: lambda chat: altered(chat, message={"content": None, "refusal": "I cannot"}),
        2: lambda chat: web.json_response({"choices": [{"finish_reason": "content_filter: PROHIBITED"}]}),
        3: lambda chat: error(400, "The prompt was filtered", code="content_filter"),
        4: lambda chat: altered(chat, text, "length"),
        5: lambda chat: altered(chat, message={"content": None}),
        6: lambda chat: f'<think>maybe {{"friends": [9]}}</think>\n```json\n{text}\n```',
        7: lambda chat: f"Here you are:\n```json\n{text}\n```",
        8: lambda chat: '{"friends": [true]}',
        9: lambda chat: '<think>{"friends": [9]}',
    }

    def respond(chat):
        return firsts[chat.own_number](chat) if len(chat.messages) == 2 else GOOD

    with FakeServer(respond) as server:
        se.run(village_study(server.model(), size=9, params={"roster": "per_run"}), log=log, score=False)
    once = dict.fromkeys(["refused", "truncated", "ok_thinking", "ok_fenced", "invalid"], 1)
    assert statuses(log) == once | {"filtered": 2, "empty": 2, "ok": 5}
    assert rows(log, "SELECT failed_turns FROM runs") == [(2,)]
    assert rows(log, "SELECT count(DISTINCT target) FROM ties") == [(2,)]
    assert se.replay(log, score=False).differences == {}


def test_a_model_that_thinks_its_tokens_away_gets_more_room(log):
    def respond(chat):
        return GOOD if chat.body["max_tokens"] > 2000 else altered(chat, "", "length")

    with FakeServer(respond) as server:
        assert se.run(village_study(server.model()), log=log, score=False).complete
    assert statuses(log) == {"needed_room": 1, "ok": 12}


def test_an_outage_loses_nothing_and_a_lasting_one_stops_resumably(tmp_path, log, monkeypatch):
    monkeypatch.setattr(gate, "OUTAGE_S", 2.0)
    back_at = []

    def respond(chat):
        if server.count == 20:
            back_at.append(time.monotonic() + lasting)
        return error(503, "down") if back_at and time.monotonic() < back_at[-1] else from_schema(chat)

    with FakeServer(respond) as server:
        study, lasting = village_study(server.model(), replicates=4, sweep=POLICIES), 0.7
        assert se.run(study, log=tmp_path / "short.duckdb", score=False).complete
        server.count, lasting = 0, 600
        with pytest.raises(ModelError, match="Run again to resume"):
            se.run(study, log=log, score=False)
        assert server.count < 150
        back_at.clear()
        assert se.run(study, log=log, score=False).complete
    assert outcome(log) == outcome(tmp_path / "short.duckdb")
    assert statuses(log)["ok"] == 100


def test_an_address_where_nothing_listens(log, monkeypatch):
    monkeypatch.setattr(gate, "FIRST_CONTACT_S", 0.2)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        model = {"name": "x", "base_url": f"http://127.0.0.1:{ours.getsockname()[1]}/v1"}
        with pytest.raises(ModelError, match=r"Check model\.base_url"):
            se.run(village_study(model), log=log)


def test_one_call_that_always_fails_leaves_only_its_run_incomplete(log):
    def respond(chat):
        return GOOD if chat.own_number else error(500, "this prompt crashes the server")

    with FakeServer(respond, delay=lambda: 0.02) as server:
        sweep = {"params.policy": ["global", "sequential"]}
        se.run(village_study(server.model(), size=80, sweep=sweep), log=log, score=False)
    assert rows(log, "SELECT status FROM runs ORDER BY params") == [("incomplete",), ("complete",)]


def test_a_full_disk_stops_the_spending(tmp_path, log):
    def small_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (600_000, 600_000))

    with FakeServer() as server:
        study = write_study(
            tmp_path / "s.toml", village_study(server.model(concurrency=8), size=40, replicates=50)
        )
        command = [*COMMAND, "run", study, "--log", log, "--no-score"]
        result = subprocess.run(command, preexec_fn=small_disk, capture_output=True, text=True, timeout=120)
        assert (result.returncode, "free space" in result.stderr, "Traceback" in result.stderr) == (
            1,
            True,
            False,
        )
        assert 0 < server.count <= statuses(log)["ok"] + 8 < 2000
        assert se.run(study, log=log, score=False).complete
        assert server.count <= 2008


def test_another_model_answering_stops_the_study_unless_an_id_is_set(log):
    served = "fake-2026"
    with FakeServer(lambda chat: altered(chat, model=served)) as server:
        study = village_study(server.model())
        se.run(study, log=log, score=False)
        served = "fake-2027"
        with pytest.raises(ModelError, match="fake-2026, but fake-2027") as caught:
            se.run(study, log=log, set={"replicates": 2}, score=False)
        assert server.count == 13
        pooled = {"replicates": 2, "model.id": str(caught.value).split('"')[1]}
        assert se.run(study, log=log, set=pooled, score=False).complete
    assert server.count == 24
    assert se.replay(log, score=False).differences == {}


def test_a_moved_endpoint_is_pointed_out_before_spending(log):
    with FakeServer() as old, FakeServer() as new:
        se.run(village_study(old.model()), log=log, score=False)
        user = Listener(answer=False)
        with pytest.raises(se.StudyError, match="Nothing was sent"):
            se.run(village_study(new.model()), log=log, observer=user)
        assert se.run(village_study(new.model(id=user.said.split('"')[1])), log=log, score=False).complete
    assert new.count == 0
