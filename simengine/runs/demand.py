"""What runs still have to ask of their models, counted in dry runs."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from simengine.collector import rare_collections
from simengine.errors import RunError
from simengine.log.database import Database
from simengine.log.records import Run
from simengine.log.replies import load_replies, sample_of
from simengine.models.choice import ModelChoice
from simengine.models.protocol import Request
from simengine.models.tokens import estimate_tokens, part_tokens
from simengine.runs.dry import DryRun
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

    def add(self, model: ModelChoice, request: Request, least_output: int) -> None:
        prompt, builder = request.prompt, model.builder
        most_output = builder.token_limit(request)
        tokens = estimate_tokens(prompt, builder.dialect.per_digit)
        seen = prompt.opens_with_part and prompt.part.id in self.prefixes
        reusable = round(part_tokens(prompt.part, builder.dialect.per_digit)) if seen else 0
        self.prefixes.add(prompt.part.id)
        self.tight |= builder.window is not None and tokens > 0.7 * builder.window
        self.calls += 1
        self.input_tokens += tokens
        self.reusable_tokens += reusable
        self.least_output += min(least_output, most_output)
        self.most_output += most_output
        self.debited_tokens += max(tokens, most_output)
        if tariff := model.tariff:
            cached = reusable if reusable >= _LEAST_CACHED_PREFIX else 0
            self.least_usd += tariff.cost(tokens, min(least_output, most_output), cached)
            self.most_usd += tariff.most(tokens, most_output)


@rare_collections()
def demands_of(
    design: Design, runs: Sequence[Run], database: Database | None = None, paid: Collection[bytes] = ()
) -> dict[str, Demand]:
    """By run id, less the replies in the log and the `paid` keys. A shared call counts for the first run."""
    demands = {}
    for sample, sharing in groupby(sorted(runs, key=sample_of), sample_of):
        logged = None
        for run in sharing:
            model = design.models[run.condition.id]
            if logged is None:
                logged = load_replies(database, [sample], model.settings.id is not None) if database else {}
            demand = demands[run.run_id] = Demand()
            dry = DryRun(run, design.scenario_for(run), logged)
            try:
                for _, request, reply in dry.requests():
                    if request.key not in paid:
                        demand.add(model, request, round(len(reply) * _TOKENS_PER_REPLY_BYTE))
            except RunError as error:
                demand.problem = str(error)
            demand.chain, demand.grows = min(dry.state.depth, demand.calls), dry.state.grows
    return demands
