"""Both protocols through parts that others wrote: LiteLLM's proxy, in front of llama.cpp's server."""

import json
import os
import socket
import subprocess
import time
from contextlib import ExitStack, suppress
from urllib.request import ProxyHandler, build_opener

import pytest

import simengine as se
from simengine.models.embedded.weights import find_weights
from simengine.models.settings import SMALL_MODEL
from tests.helpers import rows, village_study
from tests.models.fakes import Listener

KEY = "sk-for-the-gateway"
OFFLINE = {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_MASTER_KEY": KEY,
}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return str(probe.getsockname()[1])


def start(stack, command, health, **more):
    process = stack.enter_context(subprocess.Popen(command, **more))
    stack.callback(process.kill)
    for _ in range(600):
        with suppress(OSError), build_opener(ProxyHandler({})).open(health, timeout=1):
            return
        assert process.poll() is None
        time.sleep(0.2)
    pytest.fail(f"{command[0]} did not start")


def test_a_study_runs_through_a_real_gateway_in_both_protocols(tmp_path, monkeypatch):
    litellm, llama = map(os.environ.get, ("SIMENGINE_LITELLM", "SIMENGINE_LLAMA_SERVER"))
    if not (litellm and llama):
        pytest.skip("name litellm in SIMENGINE_LITELLM, and llama-server in SIMENGINE_LLAMA_SERVER")
    inner, outer, weights = free_port(), free_port(), find_weights(SMALL_MODEL, Listener())
    route = {"model": "hosted_vllm/smol", "api_base": f"http://127.0.0.1:{inner}/v1", "api_key": "none"}
    (tmp_path / "config.yaml").write_text(
        json.dumps({"model_list": [{"model_name": "smol", "litellm_params": route}]})
    )
    monkeypatch.setenv("GATEWAY_KEY", KEY)
    with ExitStack() as stack:
        where = ["--host", "127.0.0.1", "--port"]
        start(
            stack,
            [llama, "-m", weights, "-c", "1024", "-np", "1", *where, inner],
            f"http://127.0.0.1:{inner}/health",
        )
        command = [litellm, "--config", tmp_path / "config.yaml", "--telemetry", "False", *where, outer]
        start(stack, command, f"http://127.0.0.1:{outer}/health/liveliness", env=os.environ | OFFLINE)
        for api in "generic", "anthropic":
            model = {
                "name": "smol",
                "base_url": f"http://127.0.0.1:{outer}/v1",
                "api": api,
                "api_key_env": "GATEWAY_KEY",
            }
            log, params = tmp_path / f"{api}.duckdb", {"attributes": 1, "max_choices": 3}
            assert se.run(
                village_study(model, 6, params=params, repairs=4, max_failed_share=0.4), log=log
            ).complete
            ((tokens, faults),) = rows(
                log, "SELECT min(input_tokens), count(*) FILTER (finish = 'error') FROM calls"
            )
            print(api, rows(log, "SELECT status, count(*), sum(cached_tokens) FROM calls GROUP BY ALL"))
            assert tokens > 100 and not faults and se.replay(log).differences == {}
