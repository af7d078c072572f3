"""Scores by condition. Replicates are averaged within a world, then worlds with equal weight."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import orjson

from simengine.digests import to_json
from simengine.document.marks import Value
from simengine.log.records import Condition, Run, RunResult
from simengine.scenarios.declaration import Declaration
from simengine.scoring.score import Score
from simengine.study.spec import flatten

Place = tuple[str, int]
"""A world and a replicate."""
Key = tuple[str, str, str]
"""A predictor, a metric and a subset."""


@dataclass(kw_only=True)
class Mean:
    """With its 95% interval. `covers` says in words what that covers."""

    mean: float
    low: float | None
    high: float | None
    p: float | None
    method: str
    covers: str
    worlds: int
    runs: int

    @property
    def value(self) -> Value:
        return Value(self.mean, self.low, self.high)


@dataclass(eq=False)
class ConditionSummary:
    """The runs that may be pooled: one condition, with one wording and one version of its code."""

    condition: Condition
    declaration: Declaration
    factors: dict[str, Any]
    """What tells it from the others."""
    values: dict[Key, dict[Place, float]] = field(default_factory=lambda: defaultdict(dict))
    runs: Counter[str] = field(default_factory=Counter)
    """By status."""
    counts: Counter[str] = field(default_factory=Counter)
    turns: int = 0
    failed_turns: int = 0

    @cached_property
    def scores(self) -> dict[Key, Mean]:
        return {key: mean_of(values) for key, values in self.values.items()}

    @cached_property
    def main_metric(self) -> str | None:
        scored = [metric for by, metric, subset in self.values if (by, subset) == ("model", "all")]
        return next((metric for metric in (*self.declaration.headline, *scored) if metric in scored), None)

    @cached_property
    def rivals(self) -> dict[str, str]:
        """The baselines that the model is tested against, by role. Only the first chance is among them."""
        scored = [by for by, *rest in self.values if rest == [self.main_metric, "all"] and by != "model"]
        roles = {name: self.declaration.predictor(name).role for name in scored}
        chance = self.first_in_role("chance", roles)
        return {
            name: role
            for name, role in roles.items()
            if role not in ("reference", "truth") and (role != "chance" or name == chance)
        }

    def first_in_role(self, role: str, roles: Mapping[str, str] | None = None) -> str | None:
        roles = self.rivals if roles is None else roles
        if role not in roles.values():
            return None
        return next(one.name for one in self.declaration.known_predictors() if roles.get(one.name) == role)

    def main_score(self, predictor: str | None) -> Mean | None:
        return self.scores.get((predictor or "", self.main_metric or "", "all"))

    def score_rows(self) -> list[dict[str, Any]]:
        return [
            dict(zip(("predictor", "metric", "subset"), key, strict=True))
            | {name: value for name, value in vars(one).items() if name != "p"}
            for key, one in self.scores.items()
        ]

    def to_json(self) -> dict[str, Any]:
        condition, names = self.condition, dict.fromkeys(metric for _, metric, _ in self.values)
        return {
            "condition_id": condition.id,
            "condition_digest": condition.digest,
            "factors": self.factors,
            "scenario": condition.scenario["name"],
            "headline": list(self.declaration.headline),
            "main_metric": self.main_metric,
            "metrics": [orjson.loads(to_json(self.declaration.metric(name))) for name in names],
            "model": condition.model["name"],
            "model_kind": condition.model["kind"],
            "toy_model": condition.model["toy"],
            "synthetic": condition.data["synthetic"],
            "uses_truth": condition.uses_truth,
            "runs": dict(self.runs),
            "turns": self.turns,
            "failed_turns": self.failed_turns,
            "counts": dict(self.counts),
            "scores": self.score_rows(),
        }


def summarise(
    runs: Sequence[Run],
    results: Mapping[str, RunResult],
    scores: Mapping[str, Sequence[Score]],
    declarations: Mapping[str, Declaration],
) -> list[ConditionSummary]:
    """A condition that was edited between its runs has one summary for each `edition`."""
    conditions = {run.condition.digest: run.condition for run in runs}
    factors, editions, found = varying_factors(list(conditions.values())), Counter[str](), {}
    for name, condition in conditions.items():
        editions[condition.id] += 1
        edition = {"edition": editions[condition.id]} if len(conditions) > len(factors) else {}
        found[name] = ConditionSummary(condition, declarations[name], factors[condition.id] | edition)
    for run in runs:
        summary, result, place = found[run.condition.digest], results[run.run_id], (run.world, run.replicate)
        summary.runs[result.status] += 1
        summary.counts.update(result.counts)
        summary.turns += result.turns
        summary.failed_turns += result.failed_turns
        for metric, value, predictor, subset in scores.get(run.run_id, ()):
            summary.values[predictor, metric, subset][place] = value
    return list(found.values())


def mean_of(values: Mapping[Place, float]) -> Mean:
    # Imported here, so that a study run without scores never loads SciPy.
    from simengine.scoring.intervals import COVERS, estimate_mean

    by_world: dict[str, list[float]] = defaultdict(list)
    for (world, _), value in values.items():
        by_world[world].append(value)
    found = estimate_mean(by_world)
    return Mean(**found._asdict(), covers=COVERS[found.method])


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


def label(factors: Mapping[str, Any]) -> str:
    """Factors in a few words, such as `policy local, attributes 4`."""
    return ", ".join(f"{key.removeprefix('params.')} {level_name(value)}" for key, value in factors.items())


def level_name(value: Any) -> str:
    if isinstance(value, list):
        return "+".join(map(str, value)) or "none"
    return "unset" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
