import json
import os
import shutil
import socket
import subprocess

import pytest

import simengine as se
from simengine.errors import ModelError
from simengine.models.dialects import dialect_at
from simengine.models.embedded.weights import find_weights
from simengine.models.prices import look_up
from simengine.models.settings import SMALL_MODEL, ModelSettings
from simengine.testing import FakeServer
from tests.helpers import POLICIES, SMALL, cli, rows, village_study, write_study
from tests.models.fakes import GOOD, Listener, altered, error
from tests.models.providers import Provider

KEY = "sk-test/0123456789+abcdef"


@pytest.mark.parametrize(
    ("url", "api"),
    [
        ("https://api.openai.com/v1", "openai"),
        ("https://mine.openai.azure.com/openai/v1", "azure"),
        ("https://api.anthropic.com/v1", "anthropic"),
        ("https://generativelanguage.googleapis.com/v1beta/openai", "gemini"),
        ("https://openrouter.ai/api/v1", "openrouter"),
        ("http://localhost:11434/v1", "ollama"),
        ("https://api.openai.com.example/v1", "generic"),
    ],
)
def test_an_address_tells_the_kind_of_endpoint(url, api):
    assert dialect_at(url) == api


@pytest.mark.parametrize(
    ("model", "has", "lacks"),
    [
        ({"api": "openai"}, ["max_completion_tokens", "maxItems", "prompt_cache_key"], ['"max_tokens']),
        ({"api": "openai", "name": "gpt-5.6"}, ["prompt_cache_breakpoint", "explicit"], []),
        ({"api": "azure"}, ["max_completion_tokens"], ["maxItems", "maximum"]),
        ({"api": "openrouter"}, ["require_parameters", '"transforms": []'], []),
        ({"api": "ollama"}, ['"max_tokens'], ["max_completion_tokens"]),
        ({"api": "gemini"}, ["json_schema"], ["seed", "temperature"]),
    ],
)
def test_each_endpoint_gets_its_form_and_the_log_has_what_was_sent(server, log, model, has, lacks):
    se.run(village_study(server.model(**model), size=3), log=log, score=False)
    body = server.chats[0].body
    assert all(word in json.dumps(body) for word in has)
    assert not any(word in json.dumps(body) for word in lacks)
    ((request, served),) = rows(log, "SELECT request, served_model FROM calls WHERE call_id = 1")
    assert json.loads(request) | {"messages": body["messages"]} == body
    assert served == body["model"]


def test_a_setting_that_would_have_no_effect_is_said(log):
    user = Listener()
    with Provider() as server:
        model = server.model(api="anthropic", temperature=1.5, extra={"seed": 1})
        se.run(village_study(model, size=3), log=log, score=False, observer=user)
    assert "ignores the parameter 'seed'" in user.said and "lowers the temperature" in user.said
    assert server.bodies[0]["temperature"] == 1


def test_what_an_endpoint_refuses_is_learnt_once_said_and_no_part_of_a_key(log):
    def respond(chat):
        kind = chat.body.get("response_format", {}).get("type")
        if "max_tokens" in chat.body:
            return error(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
        return error(400, "This response_format type is unavailable") if kind == "json_schema" else GOOD

    user = Listener()
    with FakeServer(respond) as server:
        study = village_study(server.model(concurrency=16), replicates=3)
        assert se.run(study, log=log, score=False, observer=user).complete
    assert server.count == 36 + 3
    assert "max_completion_tokens" in user.said and "takes no schema" in user.said
    assert se.replay(log, score=False).differences == {}


def test_a_prompt_too_long_for_a_known_window_is_refused_before_any_call(server, log):
    study = village_study(server.model(context_window=2000), sweep={"data.size": [10, 200]})
    with pytest.raises(se.StudyError, match=r"too long.*fewer attributes.*Nothing was sent"):
        se.run(study, log=log)
    assert server.count == 0


def test_a_window_is_learnt_from_a_refusal(log):
    def respond(chat):
        fits = len(chat.text) // 4 + chat.body["max_tokens"] <= 1000
        return GOOD if fits else error(400, "This model's maximum context length is 1000 tokens.")

    with FakeServer(respond) as server:
        study = village_study(server.model(), params={"policy": "global"}, sweep={"data.size": [25, 200]})
        results = se.run(study, log=log, score=False)
    small, large = results.run_results.values()
    assert (small.status, large.status, "too long" in large.reason) == ("complete", "incomplete", True)


def test_a_prompt_that_the_server_cut_is_never_a_result(log):
    usage = {"prompt_tokens": 2048, "completion_tokens": 5}
    with FakeServer(lambda chat: altered(chat, usage=usage)) as server:
        with pytest.raises(ModelError, match="OLLAMA_CONTEXT_LENGTH"):
            se.run(village_study(server.model(), size=100, params={"attributes": 11}), log=log)
        assert rows(log, "SELECT status FROM calls") == [("prompt_cut",)]
        assert rows(log, "FROM ties") == []


def test_the_openai_key_goes_only_where_it_is_meant(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    with FakeServer() as named, FakeServer() as other:
        monkeypatch.setenv("OPENAI_BASE_URL", named.url)
        se.run(
            village_study([{"name": "a"}, other.model()], size=3), log=tmp_path / "log.duckdb", score=False
        )
    assert {chat.headers.get("Authorization") for chat in named.chats} == {f"Bearer {KEY}"}
    assert {chat.headers.get("Authorization") for chat in other.chats} == {None}


def test_a_key_from_dotenv_reaches_no_log_or_message(tmp_path, log):
    (tmp_path / ".env").write_text(f"MY_KEY={KEY}\n")

    def echo(chat):
        answer = error(500 if server.count == 1 else 401, f"Bad key: {chat.headers['Authorization']}")
        if server.count > 1:
            answer.text = answer.text.replace("/", "\\/").replace("+", "\\u002B")
        return answer

    with FakeServer(echo) as server:
        study = write_study(tmp_path / "s.toml", village_study(server.model(api_key_env="MY_KEY")))
        result = cli("run", study, "--log", log)
    assert server.chats[0].headers["Authorization"] == f"Bearer {KEY}"
    assert "Bad key: Bearer [key removed]" in result.stderr
    tables = rows(log, "SELECT table_name FROM duckdb_tables WHERE schema_name = 'store'")
    assert "0123456789" not in str([rows(log, f"FROM store.{name}") for (name,) in tables]) + result.stderr


@pytest.mark.parametrize(
    "pasted", [{"api_key_env": KEY}, {"api_key": KEY}, {"base_url": f"http://me:{KEY}@127.0.0.1/v1"}]
)
def test_a_key_pasted_into_the_study_is_refused_and_not_repeated(server, log, pasted):
    with pytest.raises(se.StudyError) as caught:
        se.run(village_study(server.model(**pasted)), log=log)
    assert KEY not in str(caught.value)


def test_listed_prices_follow_tiers_caches_and_batches():
    from genai_prices import Usage, calc_price

    for name, tokens in (("gpt-4o-mini", 5000), ("claude-sonnet-4-5", 5000), ("claude-sonnet-4-5", 300_000)):
        usage = Usage(input_tokens=tokens, output_tokens=70, cache_read_tokens=2000, cache_write_tokens=1000)
        expected = float(calc_price(usage, name).total_price)
        assert look_up(ModelSettings(name=name))[0].cost(tokens, 70, 2000, 1000) == pytest.approx(expected)
        halved = look_up(ModelSettings(name=name, batch=True))[0]
        assert halved.cost(tokens, 70, 2000, 1000) == pytest.approx(expected / 2)


def real_study(model):
    return village_study(model, size=5, sweep=POLICIES, max_failed_share=0.5)


def test_the_embedded_model_runs_reuses_its_prefix_and_matches_the_estimate(log):
    user, expected = Listener(), se.estimate(real_study(SMALL), log=log)
    results = se.run(real_study(SMALL), log=log, observer=user, score=False)
    assert results.complete and "predicts little" in user.said
    ((calls, tokens, cached),) = rows(
        log, "SELECT count(*), sum(input_tokens), sum(cached_tokens) FROM calls WHERE attempt = 0"
    )
    assert calls == expected.calls == 11
    assert expected.input_tokens == pytest.approx(tokens, rel=0.15)
    assert cached > tokens / 2
    # A tighter grammar once pushed the model into empty answers.
    assert rows(log, "SELECT count(*) FROM calls WHERE response LIKE '%\n%'")[0][0] > 0
    assert se.replay(log, score=False).differences == {}


def test_a_stand_alone_llama_server(log):
    program = os.environ.get("SIMENGINE_LLAMA_SERVER") or shutil.which("llama-server")
    if not program:
        pytest.skip("put llama-server on PATH, or name it in SIMENGINE_LLAMA_SERVER")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    weights = find_weights(SMALL_MODEL, Listener())
    command = [program, "-m", weights, "--host", "127.0.0.1", "--port", str(port), "-c", "1024", "-np", "1"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            model = {"name": "smol", "base_url": f"http://127.0.0.1:{port}/v1"}
            assert se.run(real_study(model), log=log, score=False).complete
            too_long = se.run(
                village_study(model, size=100, params={"policy": "global"}), log=log, score=False
            )
        finally:
            process.kill()
    assert all("too long" in ending.reason for ending in too_long.run_results.values())
    assert rows(log, "SELECT sum(cached_tokens) > 0 FROM calls") == [(True,)]
    assert se.replay(log, score=False).differences == {}


@pytest.mark.parametrize("overcount", [1.0, 1.4])
def test_our_own_limit_on_output_never_makes_a_prompt_too_long(log, overcount):
    def respond(chat):
        fits = len(chat.text) / 4 * overcount + chat.body["max_tokens"] <= 4096
        return GOOD if fits else error(400, "This model's maximum context length is 4096 tokens.")

    with FakeServer(respond) as server:
        assert se.run(
            village_study(server.model(reasoning_effort="low"), replicates=8), log=log, score=False
        ).complete


def test_a_list_price_is_taken_only_where_it_must_hold():
    assert look_up(ModelSettings(name="deepseek-r1:8b", base_url="http://lab.example:11434/v1")) == (
        None,
        None,
    )
    assert look_up(ModelSettings(name="gpt-4o-mini", extra={"service_tier": "priority"}))[0] is None


def test_a_prompt_in_another_script_is_not_mistaken_for_a_cut_one(tmp_path, log):
    (tmp_path / "words.toml").write_text(
        f'attributes.religion.template = "{"исповедует религию " * 5}"', encoding="utf-8"
    )

    def respond(chat):
        return altered(chat, usage={"prompt_tokens": len(chat.text) // 4, "completion_tokens": 5})

    with FakeServer(respond) as server:
        study = village_study(server.model(), size=40, personas=str(tmp_path / "words.toml"))
        assert se.run(study, log=log, score=False).complete
