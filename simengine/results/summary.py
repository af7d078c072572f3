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
from simengine.results.levels import Levels, label, levels_of, settings_of
from simengine.scenarios.declaration import Declaration
from simengine.scoring.score import Score

Place = tuple[str, int]
"""A world and a replicate."""
Key = tuple[str, str, str]
"""A predictor, a metric and a subset."""
Range = tuple[float | None, float | None]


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
    """The runs that may be pooled: those of one condition."""

    condition: Condition
    declaration: Declaration
    levels: Levels
    """What tells it from the others."""
    wanted_metric: str | None = None
    values: dict[Key, dict[Place, float]] = field(default_factory=lambda: defaultdict(dict))
    runs: Counter[str] = field(default_factory=Counter)
    """By status."""
    counts: Counter[str] = field(default_factory=Counter)
    turns: int = 0
    failed_turns: int = 0

    @property
    def factors(self) -> dict[str, Any]:
        return self.levels.values

    @property
    def settings(self) -> dict[str, Any]:
        """Whether or not they vary."""
        return settings_of(self.condition)

    @property
    def label(self) -> str:
        return label(self.levels.names)

    @cached_property
    def scores(self) -> dict[Key, Mean]:
        ranges = {name: self.declaration.metric(name).range for name in {key[1] for key in self.values}}
        return {key: mean_of(values, ranges[key[1]]) for key, values in self.values.items()}

    @cached_property
    def main_metric(self) -> str | None:
        scored = [metric for by, metric, subset in self.values if (by, subset) == ("model", "all")]
        wanted = [self.wanted_metric] if self.wanted_metric else [*self.declaration.headline, *scored]
        return next((metric for metric in wanted if metric in scored), None)

    def common_subset(self, baseline: str, metric: str | None) -> str | None:
        """Where the baseline and the model are both scored: on all, or else on the first such subset."""
        subsets = [on for by, name, on in self.values if (by, name) == (baseline, metric)]
        common = [on for on in subsets if ("model", metric, on) in self.values]
        return "all" if "all" in common else next(iter(common), None)

    def chance(self, metric: str, subset: str) -> dict[Place, float] | None:
        """What a guesser would have scored in each run."""
        keys = (
            (one.name, metric, subset) for one in self.declaration.known_predictors() if one.role == "chance"
        )
        return next((self.values[key] for key in keys if key in self.values), None)

    @cached_property
    def rivals(self) -> dict[str, str]:
        """The baselines that the model is tested against, by role. Only the first chance is among them."""
        predictors = dict.fromkeys(by for by, _, _ in self.values if by != "model")
        scored = [by for by in predictors if self.common_subset(by, self.main_metric)]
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
            "level_names": self.levels.names,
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
    metric: str | None = None,
) -> list[ConditionSummary]:
    """Of runs from one edition. `metric` stands in for the main one."""
    conditions = {run.condition.digest: run.condition for run in runs}
    levels = levels_of(list(conditions.values()))
    found = {
        name: ConditionSummary(one, declarations[name], levels[one.id], metric)
        for name, one in conditions.items()
    }
    for run in runs:
        summary, result, place = found[run.condition.digest], results[run.run_id], (run.world, run.replicate)
        summary.runs[result.status] += 1
        summary.counts.update(result.counts)
        summary.turns += result.turns
        summary.failed_turns += result.failed_turns
        for metric, value, predictor, subset in scores.get(run.run_id, ()):
            summary.values[predictor, metric, subset][place] = value
    return list(found.values())


def mean_of(values: Mapping[Place, float], limits: Range = (None, None)) -> Mean:
    """Its interval stays within the limits, which the true mean cannot pass."""
    # Imported here, so that a study run without scores never loads SciPy.
    from simengine.scoring.intervals import COVERS, estimate_mean

    by_world: dict[str, list[float]] = defaultdict(list)
    for (world, _), value in values.items():
        by_world[world].append(value)
    found = estimate_mean(by_world)
    mean, (lowest, highest) = Mean(**found._asdict(), covers=COVERS[found.method]), limits
    if mean.low is not None and lowest is not None and mean.mean >= lowest:
        mean.low = max(mean.low, float(lowest))
    if mean.high is not None and highest is not None and mean.mean <= highest:
        mean.high = min(mean.high, float(highest))
    return mean
