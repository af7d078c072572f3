"""Worlds, conditions, runs and outcomes, as they go into a log and come back."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from hashlib import sha256
from typing import Any, NamedTuple

import orjson

from simengine.digests import digest, to_json
from simengine.engine.effects import Failure, NodeValue, Outcome
from simengine.engine.world import Truth, World


@dataclass(frozen=True)
class Condition:
    """All that the runs of one cell of a sweep have in common. JSON-like throughout."""

    scenario: dict[str, Any]
    """`name`, `version`, and for a plug-in the digest of its `source`."""
    seed: int
    data: dict[str, Any]
    """`settings`, `synthetic`, `citation`."""
    model: dict[str, Any]
    """`name`, `identity`, `sampling`, `kind` (`endpoint`, `embedded` or `scripted`) and `toy`."""
    params: dict[str, Any]
    factors: dict[str, Any]
    """What tells conditions apart, by dotted key, with defaults left out."""
    wording: str
    fitted: str
    """Both are digests of documents."""
    repairs: int
    max_failed_share: float
    uses_truth: str | None

    @cached_property
    def id(self) -> str:
        """Stays when a wording, a plug-in's code or a data file is edited."""
        return digest(self.factors)

    @cached_property
    def digest(self) -> str:
        return digest(self.document())

    def document(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}


class Run(NamedTuple):
    """One world under one condition, one replicate."""

    run_id: str
    condition: Condition
    world: str
    world_key: str
    replicate: int


@dataclass
class RunResult:
    """How a run stands in the log."""

    status: str = "incomplete"
    reason: str | None = "stopped before its end"
    digest: str | None = None
    turns: int = 0
    failed_turns: int = 0
    counts: dict[str, int] = field(default_factory=dict)


def world_row(world: World, truth: Truth) -> tuple[str, list[str], str, str]:
    texts = to_json(world), to_json(truth)
    return (sha256("\n".join(texts).encode()).hexdigest()[:16], list(world.nodes), *texts)


def read_world(world: str, truth: str) -> tuple[World, Truth]:
    known, real = orjson.loads(world), orjson.loads(truth)
    for part in (known, real):
        if part["ties"] is not None:
            part["ties"] = list(map(tuple, part["ties"]))
    return World(**known), Truth(**real)


def run_row(run: Run, position: int, edition: int) -> tuple[Any, ...]:
    condition = run.condition
    return (
        *(run.run_id, position, condition.id, condition.digest, run.world, run.world_key, run.replicate),
        *(condition.scenario["name"], condition.model["name"], to_json(condition.params), condition.seed),
        *(condition.data["synthetic"], condition.uses_truth, edition),
    )


def outcome_digest(outcome: Outcome) -> str:
    compared = {one.name: getattr(outcome, one.name) for one in fields(outcome) if one.compare}
    return sha256(to_json(compared).encode()).hexdigest()[:16]


def outcome_row(
    run_id: str, run_result: RunResult, outcome: Outcome, call_ids: Sequence[int]
) -> tuple[Any, ...]:
    sources, targets = zip(*outcome.ties, strict=True) if outcome.ties else ((), ())
    values = [(step, node, name, to_json(value)) for step, node, name, value in outcome.values]
    return (
        *(
            run_id,
            run_result.status,
            run_result.reason,
            run_result.digest,
            outcome.turns,
            len(outcome.failures),
        ),
        *(to_json(outcome.counts), to_json(outcome.failures), sources, targets, values, sorted(call_ids)),
        *(outcome.tie_steps, list(map(tuple, outcome.dropped_ties))),
    )


OUTCOME_COLUMNS = "sources, targets, node_values, counts, turns, failures"


def read_outcome(
    sources: list[int],
    targets: list[int],
    values: list[dict[str, Any]],
    counts: str,
    turns: int,
    failures: str,
) -> Outcome:
    return Outcome(
        list(zip(sources, targets, strict=True)),
        [NodeValue(one["step"], one["node"], one["name"], orjson.loads(one["value"])) for one in values],
        orjson.loads(counts),
        turns,
        [Failure(*failure) for failure in orjson.loads(failures)],
    )
