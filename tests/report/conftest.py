import pytest
from aiohttp import web

import simengine as se
from simengine.testing import FakeServer
from simengine.testing.server import from_schema
from tests.helpers import POLICIES
from tests.report.pages import HOSTILE, SCRIPTED, Hostile


@pytest.fixture(scope="session")
def sweep(tmp_path_factory):
    """A sweep's log, and its report with figures."""
    study = {
        "scenario": "ties",
        "replicates": 2,
        "data": {"source": "synthetic", "size": 20, "worlds": [1, 2, 3]},
        "model": SCRIPTED,
        "sweep": POLICIES | {"params.attributes": [2, 4]},
    }
    results = se.run(study, log=tmp_path_factory.mktemp("sweep") / "sweep.duckdb")
    return results.log, se.report(results, figures="svg")


@pytest.fixture(scope="session")
def hostile(tmp_path_factory):
    """Markup everywhere, with repairs, a fault, failed turns, and two conditions that share their calls."""
    faults = [web.Response(status=500, text=HOSTILE[0], headers={"retry-after-ms": "1"})]

    def respond(chat):
        if faults:
            return faults.pop()
        stubborn = chat.own_number == 1 or (chat.own_number == 2 and len(chat.messages) == 2)
        return "\n".join(HOSTILE) if stubborn else from_schema(chat)

    with FakeServer(respond) as server:
        study = {
            "scenario": "ties",
            "data": Hostile(source="hostile"),
            "model": server.model(name=HOSTILE[1], price={"input": 100, "output": 200}),
            "params": {"attributes": 6},
            "sweep": {"repairs": [1, 2], "params.question": HOSTILE[2:4]},
        }
        study["params"]["prompt"] = {"task": "{question} {limit}"}
        results = se.run(study, log=tmp_path_factory.mktemp("hostile") / "log.duckdb", yes=True)
    assert results.complete
    return results.log, se.report(results, figures="svg")


@pytest.fixture(scope="session")
def signal(tmp_path_factory):
    study = {"scenario": "signal", "replicates": 3, "data": {"source": "field", "size": 12, "steps": 6}}
    results = se.run(study | {"model": SCRIPTED}, log=tmp_path_factory.mktemp("signal") / "log.duckdb")
    return results.log, se.report(results)


@pytest.fixture(scope="session")
def audited(tmp_path_factory, hostile):
    result = se.audit(hostile[0], group=HOSTILE[3], permutations=99, splits=2)
    return result, se.report(result, tmp_path_factory.mktemp("audit"))
