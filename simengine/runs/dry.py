"""Taking a run's turns with made-up replies, to see what it would send. Nothing is sent or kept."""

from collections.abc import Coroutine, Iterator
from random import Random
from typing import Any, NamedTuple, TypeVar

from simengine.digests import to_json
from simengine.engine.effects import Outcome
from simengine.engine.steps import Turn
from simengine.log.records import Run, RunResult
from simengine.models.caller import Caller, Replies
from simengine.models.example import example
from simengine.models.protocol import Request, Response
from simengine.observer import Observer, Tally
from simengine.runs.job import Channel, RecordedInputs, RunJob, key_stem
from simengine.scenarios.base import Scenario
from simengine.study.design import Design, resolve
from simengine.study.spec import Study

T = TypeVar("T")
_MOST_TURNS_OF_A_GROWING_PLAN = 10_000
"""For examples. Made-up replies may never end a plan that waits for agreement."""


class DryCall(NamedTuple):
    turn: Turn
    request: Request
    reply: str


class DryRun:
    """It stands in for the session and for the model. Turns whose replies are in `logged` use those."""

    def __init__(self, run: Run, scenario: Scenario, logged: Replies | None = None) -> None:
        self.tally, self.received = Tally(), False
        self._scenario, self._logged = scenario, {} if logged is None else logged
        self._random, self._calls = Random(0), list[tuple[Request, str]]()
        self._job = RunJob(run, self, 0, 0)
        self.state = _at_once(self._job.open())

    def requests(self) -> Iterator[DryCall]:
        """Each turn's first call. A made-up reply may earn repairs that a real one would not."""
        while not self.state.finished:
            if not self.state.ready:
                _at_once(self._job.receive())
            turns, self.state.ready = self.state.ready, []
            for turn in turns:
                self._calls.clear()
                _at_once(self._job.take(turn))
                if self._calls:
                    yield DryCall(turn, *self._calls[0])
        self._job.close(None)

    def examples(self, first: int = 1) -> Iterator[DryCall]:
        """The `first` calls that wait for no reply, and one of every other variety of turn."""
        seen: set[tuple[str, bool, bool]] = set()
        for taken, call in enumerate(self.requests()):
            *_, later = variety = call.turn.variety
            if variety not in seen or (taken < first and not later):
                yield call
            seen.add(variety)
            all_seen = self.state.planned and seen == self.state.kinds and taken + 1 >= first
            if all_seen or (self.state.grows and taken > _MOST_TURNS_OF_A_GROWING_PLAN):
                return

    def scenario_for(self, run: Run) -> Scenario:
        return self._scenario

    async def caller(self, run: Run) -> Caller:
        return Caller(key_stem(run), run.condition.repairs, self._logged, self)

    async def channel(self, run: Run) -> Channel:
        self.received = True
        return RecordedInputs([])

    async def complete(self, request: Request) -> Response:
        self._calls.append((request, to_json(example(request.schema.json, self._random))))
        return Response(self._calls[-1][1])

    def record(self, request: Request, response: Response, status: str, problem: str | None) -> int:
        return 0

    async def committed(self) -> None:
        """There is no log to wait for."""

    def end(self, run: Run, run_result: RunResult, outcome: Outcome, call_ids: list[int]) -> None:
        """The outcome of made-up replies is of no use."""


def resolve_without_model(study: Study, observer: Observer) -> Design:
    """Prompts do not depend on the model, so nothing has to be downloaded and no key is needed."""
    return resolve(study.override({"model": {"name": "scripted"}}), observer)


def _at_once(work: Coroutine[Any, Any, T]) -> T:
    """Nothing in a dry run waits, so it needs no event loop."""
    try:
        work.send(None)
    except StopIteration as done:
        return done.value
    raise AssertionError("a dry run waited")
