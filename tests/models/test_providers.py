"""Each provider's caching, billing, batches and errors, as its documents describe them."""

import re
import socket
import ssl
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import anthropic
import pytest
import trustme
from aiohttp import web
from openai.types.chat import completion_create_params

import simengine as se
from simengine.digests import to_json
from simengine.errors import ModelError
from simengine.models import batch, batch_api, batch_openai, connection, gate
from simengine.models.embedded.weights import find_weights
from simengine.models.pace import Pace
from simengine.models.prices import look_up
from simengine.models.settings import SMALL_MODEL, ModelSettings
from simengine.testing import FakeServer
from simengine.testing.batches import FakeBatches
from tests.helpers import ROOT, rows, village_study
from tests.models.fakes import GOOD, Listener, error
from tests.models.providers import PRICE, Provider

BILLING = {
    "openai": ({"api": "openai", "name": "gpt-6-luna", "reasoning_effort": "none"}, {"implicit": True}),
    "azure": ({"api": "azure", "name": "our-deployment"}, {"implicit": True, "served": "gpt-6-luna"}),
    "anthropic": ({"api": "anthropic", "name": "claude-haiku-4-5"}, {}),
    "openrouter": ({"api": "openrouter", "name": "anthropic/claude-haiku-4.5"}, {"surcharge": 1.05}),
}


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(batch, "_QUIET_S", 0.1)
    monkeypatch.setattr(batch_api, "LIST_LAG_S", 0.1)
    monkeypatch.setattr(batch_api, "POLL_S", (0.01, 0.05))
    monkeypatch.setattr(gate, "FIRST_CONTACT_S", 0.2)


def spent(log):
    return rows(log, "SELECT sum(cost_usd) FROM calls")[0][0]


@pytest.mark.parametrize("provider", BILLING)
@pytest.mark.parametrize("village", ["made up", "real"])
def test_a_village_costs_a_third_of_its_uncached_price_and_what_was_estimated(
    request, log, provider, village
):
    model, habits = BILLING[provider]
    with Provider(**habits) as server:
        study = village_study(server.model(price=PRICE, **model), 200, params={"attributes": 11})
        if village == "real":
            path = request.getfixturevalue("real_data") / "karnataka/datav4.0.zip"
            study["data"] = {"source": "karnataka", "path": path, "worlds": [1]}
        low, high = se.estimate(study, log=log).cost_usd
        assert se.run(study, log=log, score=False).complete
    print(provider, village, f"{server.bill / server.uncached_bill:.3f}", low, server.bill, high)
    assert server.errors == []
    assert spent(log) == pytest.approx(server.bill) and low <= server.bill <= high
    assert server.bill <= server.uncached_bill / 3


@pytest.mark.parametrize("params", [{}, {"layout": "persona_first"}, {"policy": "iterative", "rounds": 1}])
def test_the_messages_api_gets_every_layout_whole_and_replies_from_the_compatible_layer_stay(
    log, monkeypatch, params
):
    monkeypatch.setenv("CLAUDE_KEY", "sk-ant-0123456789")
    with Provider() as server:
        model = server.model(api_key_env="CLAUDE_KEY", reasoning_effort="low", extra={"seed": 1})
        study = village_study(model, 6, params=params, max_failed_share=1)
        se.run(study, log=log, score=False)
        compatible = server.count
        assert se.run(study, log=log, set={"model.api": "anthropic"}, score=False).tally.calls_made == 0
        se.run(study, log=log, set={"model.api": "anthropic", "replicates": 2}, score=False)
    assert server.count == compatible and server.errors == []
    assert server.headers["x-api-key"] == "sk-ant-0123456789" and "Authorization" not in server.headers
    logged = rows(log, "SELECT messages FROM calls WHERE request LIKE '%output_config%'")
    for body in server.bodies:
        system = [{"role": "system", "content": one["text"]} for one in body.get("system", [])]
        assert (to_json([*system, *body["messages"]]),) in logged


@pytest.mark.parametrize("lost", [False, True])
def test_message_batches_cost_half_and_are_found_again_if_their_confirmation_is_lost(log, lost):
    with Provider() as server:
        server.lose_confirmations = lost
        model = server.model(api="anthropic", batch=True, price=PRICE)
        assert se.run(village_study(model, budget_usd=1), log=log, score=False).complete
        client = anthropic.Anthropic(base_url=server.url.removesuffix("/v1"), api_key="none")
        assert len(list(client.messages.batches.results("msgbatch_0"))) == 12
    first, *later = map(len, server.batches.values())  # Retries wait at random, so may not share a batch.
    assert (first, sum(later)) == (12, 2) and server.errors == []
    assert spent(log) == pytest.approx(server.bill) == pytest.approx(server.uncached_bill / 2)


def test_an_azure_deployment_takes_its_query_and_headers_from_the_environment(log, monkeypatch):
    monkeypatch.setenv("AZURE_KEY", "0123456789abcdef")
    monkeypatch.setenv("TEAM", "team-secret-42")
    with Provider() as server:
        url = server.url.replace("/v1", "/openai/deployments/d/chat/completions?api-version=2026-10-21")
        model = {"name": "d", "base_url": url, "api_key_env": "AZURE_KEY", "headers_env": {"X-Team": "TEAM"}}
        assert se.run(village_study(model), log=log, score=False).complete
        newer = {"model.base_url": url.replace("2026", "2027")}
        assert se.run(village_study(model), log=log, set=newer, score=False).tally.calls_made == 0
    assert server.chats[0].headers["X-Team"] == "team-secret-42" and b"team-secret" not in log.read_bytes()


def test_a_batch_queue_that_is_full_at_creation_makes_smaller_batches(log):
    server = FakeServer()
    batches = FakeBatches(server)
    full = error(400, "Enqueued tokens exceed the limit", code="token_limit_exceeded")
    batches.after = lambda step: full if step == "create" and len(batches.batches) == 1 else None
    with server:
        assert se.run(village_study(server.model(batch=True)), log=log, score=False).complete
    assert len(batches.answered) == 12 and len(batches.batches) > 2


def test_batches_keep_to_the_hourly_limit(log, monkeypatch):
    monkeypatch.setattr(batch, "MOST_REQUESTS", 2)
    throttle, made = batch_openai.Throttler, []
    monkeypatch.setattr(batch_openai, "Throttler", lambda *_, **__: throttle(1, period=0.2))
    server = FakeServer()
    FakeBatches(server).after = lambda step: made.append(time.monotonic()) if step == "upload" else None
    with server:
        se.run(village_study(server.model(batch=True), 8), log=log, score=False)
    assert len(made) == 4 and made[-1] - made[0] > 0.4


@pytest.mark.parametrize("api", ["gemini", "together"])
def test_batches_are_refused_where_they_cannot_work(server, api):
    with pytest.raises(se.StudyError, match=r"Remove model\.batch"):
        se.estimate(village_study(server.model(api=api, batch=True)))


def google(code, message, **more):
    return web.json_response([{"error": {"code": code, "message": message, **more}}], status=code)


@pytest.mark.parametrize("api", ["gemini", "generic"])
def test_a_bare_refusal_of_a_long_list_steps_down(log, api):
    def respond(chat):
        too_long = any(one.get("maxItems", 0) > 100 for one in chat.schema["properties"].values())
        return (
            google(400, "Request contains an invalid argument.", status="INVALID_ARGUMENT")
            if too_long
            else GOOD
        )

    with FakeServer(respond) as server:
        study = village_study(server.model(api=api), 40, params={"policy": "global"})
        assert se.run(study, log=log, score=False).complete
    assert server.count == (1 if api == "gemini" else 2)


def test_a_delay_and_a_daily_quota_are_read_from_the_body(log):
    delay = {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "1s"}
    daily = {"violations": [{"quotaId": "GenerateRequestsPerDayPerProjectPerModel"}]}

    def respond(chat):
        return google(429, "Quota exceeded.", details=[delay] if server.count == 1 else [daily, delay])

    with FakeServer(respond) as server, pytest.raises(ModelError, match="tomorrow"):
        se.run(village_study(server.model()), log=log)
    ((calls, apart),) = rows(log, "SELECT count(*), epoch(max(received_at) - min(received_at)) FROM calls")
    assert calls == 2 and apart > 0.9


@pytest.mark.parametrize(
    ("headers", "limit"),
    [
        (
            {
                "x-ratelimit-limit-requests": "14400",
                "x-ratelimit-remaining-requests": "14370",
                "x-ratelimit-reset-requests": "2m59.56s",
            },
            None,
        ),
        (
            {
                "x-ratelimit-limit-requests": "500",
                "x-ratelimit-remaining-requests": "499",
                "x-ratelimit-reset-requests": "120ms",
            },
            500,
        ),
        ({"anthropic-ratelimit-requests-limit": "50", "anthropic-ratelimit-requests-remaining": "49"}, 50),
    ],
)
def test_a_limit_for_the_day_is_not_taken_for_one_a_minute(headers, limit):
    pace = Pace(None, None)
    pace.answered(0, headers, 100, 100, 100)
    assert pace.describe() == (f"{limit} requests a minute" if limit else "a limit found from 429s")


def test_a_regional_host_is_counted_at_its_highest_price():
    usual, regional = (
        look_up(ModelSettings(name="gpt-6-luna", base_url=f"https://{region}api.openai.com/v1"))[0]
        for region in ("", "eu.")
    )
    assert regional.cost(1000, 100) == pytest.approx(1.2 * usual.cost(1000, 100))


def test_a_retired_model_gets_a_message_that_helps(log):
    gone = error(404, "The model `old` has been deprecated.", code="model_not_found")
    with FakeServer(lambda chat: gone) as server, pytest.raises(ModelError, match=r"retired.*still replay"):
        se.run(village_study(server.model()), log=log)


def test_no_example_names_a_model_whose_end_the_sdk_announces():
    announced = (ROOT / completion_create_params.__file__).read_text(encoding="utf-8")
    files = [
        ROOT / "README.md",
        *ROOT.glob("docs/*.md"),
        *ROOT.glob("scenarios/*.toml"),
        *ROOT.glob("simengine/template/*/*.toml"),
    ]
    named = {
        name for file in files for name in re.findall(r"gpt-[\w.-]*\w", file.read_text(encoding="utf-8"))
    }
    assert named and [name for name in named if f'"{name}"' in announced] == []


class Proxy(BaseHTTPRequestHandler):
    def do_CONNECT(self):
        self.send_error(407)

    do_POST = do_CONNECT

    def log_message(self, *parts):
        pass


@pytest.mark.parametrize("scheme", ["https", "http"])
@pytest.mark.parametrize("listens", [True, False])
def test_a_proxy_that_lets_nothing_through_is_named_and_nothing_is_booked(
    server, log, monkeypatch, scheme, listens
):
    proxy = HTTPServer(("127.0.0.1", 0), Proxy)
    threading.Thread(target=proxy.serve_forever, daemon=True).start()
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        port = proxy.server_port if listens else closed.getsockname()[1]
        monkeypatch.setattr(connection, "getproxies", lambda: {scheme: f"127.0.0.1:{port}"})
        for name in "is_this_machine", "proxy_bypass":
            monkeypatch.setattr(connection, name, lambda host: False)
        model = server.model(price=PRICE, base_url=server.url.replace("http", scheme))
        with pytest.raises(ModelError, match="proxy wants a login" if listens else "connection to the proxy"):
            se.run(village_study(model, budget_usd=5), log=log)
    proxy.shutdown()
    assert (
        server.count == 0 and rows(log, "SELECT ceiling FROM store.reserves ORDER BY position")[-1][0] < 1e-9
    )


@pytest.mark.parametrize("platform", ["linux", "darwin"])
def test_a_certificate_is_trusted_only_once_the_system_has_it(tmp_path, log, monkeypatch, platform):
    """As darwin, it goes through truststore, which on this machine asks OpenSSL."""
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    site = web.SockSite
    monkeypatch.setattr(web, "SockSite", lambda *given, **more: site(*given, ssl_context=context, **more))
    monkeypatch.setattr(connection, "sys", type("System", (), {"platform": platform}))
    with FakeServer() as server:
        study = village_study(server.model(base_url=server.url.replace("http", "https")), 3)
        with pytest.raises(ModelError, match="SSL_CERT_FILE"):
            se.run(study, log=log)
        authority.cert_pem.write_to_path(tmp_path / "ours.pem")
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ours.pem"))
        assert se.run(study, log=log, score=False).complete


def test_an_embedded_model_is_found_under_a_name_that_the_code_page_would_garble(tmp_path, log, monkeypatch):
    (folder := tmp_path / "José 世界").mkdir()
    (folder / "m.gguf").symlink_to(find_weights(SMALL_MODEL, Listener()))
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    params = {"policy": "pairs", "attributes": 0}
    assert se.run(
        village_study(str(folder / "m.gguf"), 2, params=params, max_failed_share=1), log=log, score=False
    ).complete


def test_without_xllamacpp_hosted_models_work_and_embedded_ones_say_why_not(server, tmp_path):
    program = f"""
import importlib.metadata as metadata, sys
sys.modules["xllamacpp"], version = None, metadata.version
metadata.version = lambda name: version(name.replace("xllamacpp", "no-such-package"))
import simengine as se
study = {village_study(server.model(), 3)!r}
assert se.run(study, log="a.duckdb", score=False).complete
se.run(study | {{"model": {{}}}}, log="b.duckdb")
"""
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True)
    assert "no ready build for this system" in done.stderr and server.count == 3
