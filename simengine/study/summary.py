"""Scores by condition. Replicates are averaged within a world, then worlds with equal weight."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

from simengine.log.records import Condition, Ending, Run, to_json
from simengine.scoring.score import Score
from simengine.study.spec import flatten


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


def summarise(
    runs: Sequence[Run], endings: Mapping[str, Ending], scores: Mapping[str, Sequence[Score]]
) -> list[dict[str, Any]]:
    groups: dict[str, list[Run]] = defaultdict(list)
    for run in runs:
        groups[run.condition.id].append(run)
    factors = varying_factors([group[0].condition for group in groups.values()])
    return [_condition(group, endings, scores) | {"factors": factors[name]} for name, group in groups.items()]


def _condition(
    runs: Sequence[Run], endings: Mapping[str, Ending], scores: Mapping[str, Sequence[Score]]
) -> dict[str, Any]:
    values: dict[tuple[str, str, str], dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    counts: Counter[str] = Counter()
    for run in runs:
        counts.update(endings[run.run_id].counts)
        for score in scores.get(run.run_id, ()):
            values[score.predictor, score.metric, score.subset][run.world].append(score.value)
    condition = runs[0].condition
    return {
        "condition_id": condition.id,
        "scenario": condition.scenario["name"],
        "headline": condition.scenario["headline"],
        "model": condition.model["name"],
        "model_kind": condition.model["kind"],
        "toy_model": condition.model["toy"],
        "synthetic": condition.data["synthetic"],
        "uses_truth": condition.uses_truth,
        "runs": dict(Counter(endings[run.run_id].status for run in runs)),
        "turns": sum(endings[run.run_id].turns for run in runs),
        "failed_turns": sum(endings[run.run_id].failed_turns for run in runs),
        "counts": dict(counts),
        "scores": [
            {"predictor": predictor, "metric": metric, "subset": subset}
            | {"mean": fmean(map(fmean, by_world.values())), "worlds": len(by_world)}
            for (predictor, metric, subset), by_world in values.items()
        ],
    }
