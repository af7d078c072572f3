"""Scores by condition. Replicates are averaged within a world, then worlds with equal weight."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from simengine.log.records import Condition, Run, RunResult, to_json
from simengine.scoring.score import Score
from simengine.study.spec import flatten

Place = tuple[str, int]
"""A world and a replicate."""


@dataclass(eq=False)
class Group:
    """The runs that may be pooled: one condition, with one wording and one version of its code."""

    runs: list[Run]
    factors: dict[str, Any]
    values: dict[tuple[str, str, str], dict[Place, float]]
    """By predictor, metric and subset."""

    @property
    def condition(self) -> Condition:
        return self.runs[0].condition

    @cached_property
    def main_metric(self) -> str | None:
        scored = [metric for by, metric, subset in self.values if (by, subset) == ("model", "all")]
        return next(
            (metric for metric in (*self.condition.scenario["headline"], *scored) if metric in scored), None
        )


def varying_factors(conditions: Sequence[Condition]) -> dict[str, dict[str, Any]]:
    """By condition id: its values for the keys on which these conditions differ."""
    settings = {
        one.id: one.factors | flatten({"params": one.params}) | {"model": one.model["name"]}
        for one in conditions
    }
    if len({one.model["name"] for one in conditions}) == len({one.model["identity"] for one in conditions}):
        for values in settings.values():
            del values["model.identity"]
    keys = dict.fromkeys(key for values in settings.values() for key in values)
    varying = [key for key in keys if len({to_json(values.get(key)) for values in settings.values()}) > 1]
    return {name: {key: values.get(key) for key in varying} for name, values in settings.items()}


def group_runs(runs: Sequence[Run], scores: Mapping[str, Sequence[Score]]) -> list[Group]:
    """A condition that was edited between its runs gives one group for each `edition`."""
    listed: dict[str, list[Run]] = defaultdict(list)
    for run in runs:
        listed[run.condition.digest].append(run)
    factors = varying_factors([some[0].condition for some in listed.values()])
    editions: Counter[str] = Counter()
    groups = []
    for some in listed.values():
        values: dict[tuple[str, str, str], dict[Place, float]] = defaultdict(dict)
        for run in some:
            place = run.world, run.replicate
            for metric, value, predictor, subset in scores.get(run.run_id, ()):
                values[predictor, metric, subset][place] = value
        name = some[0].condition.id
        editions[name] += 1
        edition = {"edition": editions[name]} if len(listed) > len(factors) else {}
        groups.append(Group(some, factors[name] | edition, dict(values)))
    return groups


def estimate(values: Mapping[Place, float]) -> dict[str, Any]:
    """`mean`, `low`, `high`, `p`, `method`, `worlds`, `runs`, and in words what the interval `covers`."""
    # Imported here, so that a study run without scores never loads SciPy.
    from simengine.scoring.intervals import COVERS, estimate_mean

    by_world: dict[str, list[float]] = defaultdict(list)
    for (world, _), value in values.items():
        by_world[world].append(value)
    found = estimate_mean(by_world)
    return found._asdict() | {"covers": COVERS[found.method]}


def summarise(
    runs: Sequence[Run], run_results: Mapping[str, RunResult], scores: Mapping[str, Sequence[Score]]
) -> list[dict[str, Any]]:
    return [describe(group, run_results) for group in group_runs(runs, scores)]


def describe(group: Group, run_results: Mapping[str, RunResult]) -> dict[str, Any]:
    ended, condition = [run_results[run.run_id] for run in group.runs], group.condition
    counts: Counter[str] = Counter()
    for run_result in ended:
        counts.update(run_result.counts)
    scores = []
    for (predictor, metric, subset), values in group.values.items():
        scores.append({"predictor": predictor, "metric": metric, "subset": subset} | estimate(values))
        del scores[-1]["p"]
    return {
        "condition_id": condition.id,
        "condition_digest": condition.digest,
        "factors": group.factors,
        "scenario": condition.scenario["name"],
        "headline": condition.scenario["headline"],
        "main_metric": group.main_metric,
        "model": condition.model["name"],
        "model_kind": condition.model["kind"],
        "toy_model": condition.model["toy"],
        "synthetic": condition.data["synthetic"],
        "uses_truth": condition.uses_truth,
        "runs": dict(Counter(run_result.status for run_result in ended)),
        "turns": sum(run_result.turns for run_result in ended),
        "failed_turns": sum(run_result.failed_turns for run_result in ended),
        "counts": dict(counts),
        "scores": scores,
    }


def label(factors: Mapping[str, Any]) -> str:
    """Factors in a few words, such as `policy local, attributes 4`."""
    return ", ".join(f"{key.removeprefix('params.')} {level_name(value)}" for key, value in factors.items())


def level_name(value: Any) -> str:
    if isinstance(value, list):
        return "+".join(map(str, value)) or "none"
    return "unset" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
