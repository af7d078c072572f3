import asyncio
import tempfile
from collections import Counter
from pathlib import Path
from random import Random

import pytest
from pydantic import BaseModel

import simengine as se
from simengine.models.embedded import model as embedded
from simengine.models.embedded.server import Server
from simengine.models.embedded.shape import CACHE_BYTES, MOST_SLOTS, Shape, Sizing
from simengine.models.embedded.weights import find_weights, layout
from simengine.models.gate import Gate
from simengine.models.prompt import Prompt
from simengine.models.protocol import Request, Response
from simengine.models.requests import RequestBuilder
from simengine.models.schema import reply_schema
from simengine.models.settings import SMALL_MODEL, ModelSettings
from tests.helpers import SMALL, rows, village_study
from tests.models.fakes import Listener

WINDOW = 8192


class Word(BaseModel):
    word: str


class PretendServer:
    """Keeps what llama.cpp would, and objects to what it would get wrong. A token is a byte."""

    started = []

    def __init__(self, weights, shape, threads):
        self.shape, self.busy, self.holds, self.copies = shape, set(), {}, 0
        self.readings, self.most_busy, self.closed = Counter(), 0, False
        assert all(other.closed for other in self.started)
        self.started.append(self)

    async def start(self, connect):
        await asyncio.sleep(0)

    async def count_tokens(self, body):
        await asyncio.sleep(0)
        return len(body.partition(b',"seed"')[0])

    async def copy(self, source, targets):
        assert not self.busy & {source, *targets} and source not in targets
        await asyncio.sleep(0)
        self.copies += 1
        self.holds |= dict.fromkeys(targets, self.holds[source])

    async def complete(self, request):
        slot, part = request.slot or 0, request.prompt.part.id
        assert slot < self.shape.slots and slot not in self.busy and not self.closed
        assert len(request.prompt.json()) + request.token_limit < self.shape.room
        self.busy.add(slot)
        self.most_busy = max(self.most_busy, len(self.busy))
        self.readings[part] += self.holds.get(slot) != part
        for _ in range(Random(request.key).randrange(200)):
            await asyncio.sleep(0)
        self.holds[slot] = part
        self.busy.remove(slot)
        return Response(request.turn)

    async def close(self):
        assert not self.busy
        self.closed = True


@pytest.fixture
def servers(monkeypatch):
    monkeypatch.setattr(embedded, "Server", PretendServer)
    monkeypatch.setattr(PretendServer, "started", [])
    return PretendServer.started


def request_for(number, ask):
    key, schema = number.to_bytes(4, "big"), reply_schema(Word)
    return Request(key, str(number), Prompt.of(ask), schema, 0, 0, print, token_limit=ask.max_tokens)


def play(*runs, slots=None):
    """Each run is a list of asks, which go as the scheduler would send them."""
    bodies = RequestBuilder(ModelSettings(), "embedded", WINDOW, print)
    gate, sizing = Gate("model", None, None, MOST_SLOTS), Sizing(WINDOW, 40_960, slots)
    model = embedded.EmbeddedModel(Path("model.gguf"), sizing, embedded.Machine(), gate, bodies, None)

    async def work(asks):
        for number, ask in asks:
            assert (await model.complete(request_for(number, ask))).text == str(number)

    async def main():
        for asks in map(enumerate, runs):
            await asyncio.gather(*(work(asks) for _ in range(slots or MOST_SLOTS)))
        await model.close()

    asyncio.run(asyncio.wait_for(main(), 60))


def roster_run(letter, size=1500):
    return [se.Ask(f"You are {number}.", Word, shared=letter * size, max_tokens=100) for number in range(60)]


@pytest.mark.parametrize("seed", range(40))
def test_any_mix_of_calls_gets_slots_that_are_free_and_long_enough(servers, seed):
    random = Random(seed)
    texts = ["", *(letter * random.randrange(10, 4000) for letter in "abc")]

    def ask():
        own, lead = "q" * random.randrange(1, 2000), random.choice(["", "", "", "You"])
        return se.Ask(own, Word, random.choice(texts), lead, max_tokens=random.randrange(10, 1500))

    play([ask() for _ in range(40)], [ask() for _ in range(40)], slots=random.choice([None, None, 1, 3]))
    assert servers and all(server.closed for server in servers)


def test_each_roster_is_read_once_and_then_fills_the_slots(servers):
    play(roster_run("a"), roster_run("b"))
    assert [count for server in servers for count in server.readings.values()] == [1, 1]
    assert servers[-1].most_busy > 8


def test_two_texts_that_alternate_share_the_slots(servers):
    play([ask for pair in zip(roster_run("a"), roster_run("b"), strict=True) for ask in pair])
    assert list(servers[-1].readings.values()) == [1, 1]
    assert servers[-1].most_busy > 8 and servers[-1].copies < 30


def test_slots_become_short_again_after_a_long_call(servers):
    play([se.Ask("All pairs.", Word, shared="a" * 1500, max_tokens=4000)], roster_run("b"))
    assert (
        servers[0].shape == Shape(CACHE_BYTES // (WINDOW * 40_960), WINDOW)
        and servers[-1].shape.slots == MOST_SLOTS
    )


@pytest.mark.parametrize("bytes_a_token", [0, 10_000, 40_960, 131_072, 800_000])
def test_several_slots_never_take_more_than_their_share_of_memory(bytes_a_token):
    for tokens in range(1, 20_000, 97):
        slots, room, _ = Sizing(WINDOW, bytes_a_token, None).shape(tokens)
        assert min(tokens, WINDOW) <= room <= WINDOW
        assert slots == 1 or 0 < slots * room * bytes_a_token <= CACHE_BYTES


def test_the_size_of_a_models_cache_is_read_from_its_file():
    assert layout(find_weights(SMALL_MODEL, Listener())) == (8192, 32 * 5 * 64 * 2 * 2)


def test_real_calls_overlap_and_all_but_the_first_find_the_roster_cached(log):
    assert se.run(village_study(SMALL, size=8, max_failed_share=0.5), log=log, score=False).complete
    calls = rows(
        log,
        "SELECT cached_tokens / input_tokens, epoch(received_at) - latency_s, epoch(received_at) "
        "FROM calls WHERE attempt = 0 ORDER BY call_id",
    )
    shares, starts, ends = zip(*calls, strict=True)
    assert shares[0] == 0 and min(shares[1:]) > 0.7
    assert sum(start < ends[1] for start in starts[1:]) > 1
    assert rows(log, "FROM calls WHERE request LIKE '%slot%' OR finish = 'error'") == []
    busy = se.estimate(village_study(SMALL, size=8, replicates=2), log=log).models[0].seconds
    assert busy == pytest.approx(max(ends) - min(starts), rel=0.4)


class Lengthening(se.Scenario):
    """Digits take a token each, and these letters far more than our estimate of them."""

    def plan(self):
        return se.policies.sequential([0, 1])

    def ask(self, turn, view):
        return se.Ask("qz " * 400 * turn.node + "Say yes.", Word, shared="Reply in JSON.", max_tokens=12)

    def apply(self, turn, view, reply):
        return []


def test_a_real_prompt_that_outgrows_its_slot_is_read_whole(log):
    study = village_study(SMALL, size=2, repairs=0, max_failed_share=1) | {"scenario": Lengthening}
    assert se.run(study, log=log, score=False).complete
    (short, _), (long, finish) = rows(log, "SELECT input_tokens, finish FROM calls ORDER BY call_id")
    assert short < 100 and long > 800 and finish != "error"


def test_the_copy_of_a_slot_is_private_and_brief(tmp_path, log, monkeypatch):
    scratch, seen, ask = tmp_path / "scratch", [], Server._ask
    scratch.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))

    async def looking(self, path, body):
        if "restore" in path:
            seen.extend(file.stat() for file in scratch.iterdir())
        elif "input_tokens" in path:
            assert not list(scratch.iterdir())
        return await ask(self, path, body)

    monkeypatch.setattr(Server, "_ask", looking)
    assert se.run(village_study(SMALL, size=4, max_failed_share=1), log=log, score=False).complete
    assert seen and all(one.st_size > 10**6 and not one.st_mode & 0o077 for one in seen)
    assert not list(scratch.iterdir())


def test_several_embedded_models_never_run_at_once(servers, tmp_path, log):
    twin = tmp_path / "twin.gguf"
    twin.symlink_to(find_weights(SMALL_MODEL, Listener()))
    models = [SMALL | {"temperature": 0.1}, SMALL | {"temperature": 0.2, "concurrency": 2}]
    models.append({"name": str(twin), "id": "twin"})
    se.run(village_study(models, size=4, replicates=2, repairs=0), log=log, score=False)
    assert {server.shape.slots for server in servers} == {2, MOST_SLOTS} and len(servers) >= 3
    assert rows(log, "SELECT count(*) FROM calls") == [(24,)]


def test_calls_that_queue_for_a_slot_are_dropped_when_the_study_stops(servers):
    gate = Gate("model", None, None, MOST_SLOTS)
    bodies = RequestBuilder(ModelSettings(), "embedded", WINDOW, print)
    model = embedded.EmbeddedModel(Path("m"), Sizing(WINDOW, 0, None), embedded.Machine(), gate, bodies, None)

    async def main():
        calls = [asyncio.create_task(model.complete(request_for(*one))) for one in enumerate(roster_run("a"))]
        await calls[0]
        gate.halt(se.StudyError("stop"))
        return await asyncio.gather(*calls, return_exceptions=True)

    assert sum(isinstance(one, Response) for one in asyncio.run(main())) <= 2
