import pytest

import simengine as se
from simengine.testing import FakeServer
from simengine.testing.server import from_schema

HOSTILE = [
    "=cmd|' /C calc'!A0",
    "+1+1",
    "@SUM(1)",
    "\x1b]0;title\x07\x1b[31m[bold red]red[/]",
    'a "b", <c> & d\r\n=e',
    "'quoted",
    "ಕನ್ನಡ é 🙂",
    "NA",
]
IDS = ["007", "7", "=1+1", "a&b", "9007199254740993", "<n>", "NA", "-3"]


class People(se.Source):
    def load(self):
        columns = {"note": HOSTILE, "=age": [30, None, *range(6)], "node": [1.5] * 8, "if": [1, "a"] * 4}
        worlds = [se.World(name, IDS, columns) for name in ("north", "../south")]
        truth = se.Truth([(0, 1), (2, 3), (3, 7)], {"household": list("aabbccdd")})
        return se.Dataset(worlds, {world.name: truth for world in worlds}, citation="Nobody (2000)")


@pytest.fixture(scope="session")
def hostile(tmp_path_factory):
    """A log whose ids, attributes and replies are all awkward. Its two conditions share every call."""

    def respond(chat):
        return (
            "=HYPERLINK(1)\x1b[2J" if len(chat.messages) == 2 and chat.own_number == 1 else from_schema(chat)
        )

    with FakeServer(respond) as server:
        study = {
            "scenario": "ties",
            "seed": 2**62 + 1,
            "data": People(source="people"),
            "model": server.model(price={"input": 1, "output": 2}),
            "sweep": {"repairs": [1, 2]},
        }
        results = se.run(study, log=tmp_path_factory.mktemp("hostile") / "log.duckdb", yes=True)
    assert results.complete
    return results.log


@pytest.fixture
def awkward():
    return IDS, HOSTILE
