"""Playing runs with made-up replies in place of the calls that the log lacks, to count those calls."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from random import Random

import orjson

from simengine.collector import rare_collections
from simengine.engine.effects import Outcome
from simengine.engine.scheduler import Scheduler
from simengine.log.database import Database
from simengine.log.records import Run, RunResult
from simengine.log.replies import load_replies, sample_of
from simengine.log.spending import read_spending
from simengine.models.caller import Caller, Replies
from simengine.models.choice import ModelChoice
from simengine.models.example import example
from simengine.models.protocol import Request, Response
from simengine.models.tokens import estimate_tokens, part_tokens
from simengine.observer import Tally
from simengine.runs.job import Channel, RecordedInputs, RunJob, key_stem
from simengine.scenarios.base import Scenario
from simengine.study.design import Design

_LEAST_CACHED_PREFIX = 1024
"""Hosted providers cache no prefix that is shorter."""
_TOKENS_PER_REPLY_BYTE = 0.6


@dataclass
class Demand:
    """What one run still has to ask for."""

    calls: int = 0
    input_tokens: int = 0
    reusable_tokens: int = 0
    """Of the input: a prefix that the run has sent before."""
    least_output: int = 0
    most_output: int = 0
    least_usd: float = 0.0
    most_usd: float = 0.0
    debited_tokens: int = 0
    """Against a limit on tokens a minute."""
    chain: int = 0
    grows: bool = False
    tight: bool = False
    """A prompt fills most of the window."""
    problem: str | None = None
    prefixes: set[int] = field(default_factory=set)


class Rehearsal:
    def __init__(self, design: Design, database: Database | None) -> None:
        self.tally = Tally()
        self._design, self._database = design, database
        self.in_batches = {call.key for call in read_spending(database, {}).pending} if database else set()
        """The keys of calls that are already paid for."""
        self._demands: dict[str, Demand] = {}
        self._held: tuple[int, Replies] = (-1, {})

    async def play(self, runs: Sequence[Run]) -> dict[str, Demand]:
        """By run id. A call that two runs share counts for the first."""
        jobs = [RunJob(run, self, 0, 0) for run in sorted(runs, key=sample_of)]
        with rare_collections():
            await Scheduler(jobs, lambda: 1, warm=False).run()
        for job in jobs:
            demand = self._demands[job.run.run_id]
            demand.chain, demand.grows = min(job.depth, demand.calls), job.grows
        return self._demands

    def scenario_for(self, run: Run) -> Scenario:
        return self._design.scenario_for(run)

    async def caller(self, run: Run) -> Caller:
        if (sample := sample_of(run)) != self._held[0]:
            pinned = self._design.models[run.condition.id].settings.id is not None
            self._held = sample, load_replies(self._database, [sample], pinned) if self._database else {}
        demand = self._demands[run.run_id] = Demand()
        backend = _Understudy(self._design.models[run.condition.id], demand, self.in_batches)
        return Caller(key_stem(run), run.condition.repairs, self._held[1], backend)

    async def channel(self, run: Run) -> Channel:
        return RecordedInputs([])

    def end(self, run: Run, run_result: RunResult, outcome: Outcome, call_ids: list[int]) -> None:
        if run_result.status == "incomplete":
            self._demands[run.run_id].problem = run_result.reason


class _Understudy:
    def __init__(self, model: ModelChoice, demand: Demand, paid: set[bytes]) -> None:
        self._model, self._demand, self._paid = model, demand, paid
        self._random = Random(0)
        self._last_turn = ""

    async def complete(self, request: Request) -> Response:
        text = orjson.dumps(example(request.schema.json, self._random)).decode()
        # A made-up reply may earn a repair that a real one would not.
        if request.turn != self._last_turn and request.key not in self._paid:
            self._last_turn = request.turn
            self._count(request, round(len(text) * _TOKENS_PER_REPLY_BYTE))
        return Response(text)

    def _count(self, request: Request, least_output: int) -> None:
        demand, prompt, builder = self._demand, request.prompt, self._model.builder
        most_output = builder.token_limit(request)
        tokens = estimate_tokens(prompt, builder.dialect.per_digit)
        seen = prompt.opens_with_part and prompt.part.id in demand.prefixes
        reusable = round(part_tokens(prompt.part, builder.dialect.per_digit)) if seen else 0
        demand.prefixes.add(prompt.part.id)
        demand.tight |= builder.window is not None and tokens > 0.7 * builder.window
        demand.calls += 1
        demand.input_tokens += tokens
        demand.reusable_tokens += reusable
        demand.least_output += min(least_output, most_output)
        demand.most_output += most_output
        demand.debited_tokens += max(tokens, most_output)
        if tariff := self._model.tariff:
            cached = reusable if reusable >= _LEAST_CACHED_PREFIX else 0
            demand.least_usd += tariff.cost(tokens, min(least_output, most_output), cached)
            demand.most_usd += tariff.most(tokens, most_output)

    def record(self, request: Request, response: Response, status: str, problem: str | None) -> int:
        return 0

    async def committed(self) -> None:
        """A rehearsal keeps nothing."""
