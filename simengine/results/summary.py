"""Scores by condition. Replicates are averaged within a world, then worlds with equal weight."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import orjson

from simengine.digests import to_json
from simengine.document.marks import Value
from simengine.engine.choices import COUNTERS, Source
from simengine.log.records import Condition, Run, RunResult
from simengine.results.levels import Levels, label, levels_of, settings_of
from simengine.scenarios.declaration import Declaration
from simengine.scoring.score import WITHOUT_WORDING, WORDING, Score

if TYPE_CHECKING:
    from simengine.scoring.intervals import Estimate

Place = tuple[Any, ...]
"""A world and a replicate. With a wording's name too, the value is the score without that wording."""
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
    shared_metric: str | None = None
    values: dict[Key, dict[Place, float]] = field(default_factory=lambda: defaultdict(dict))
    by_wording: dict[Key, dict[Place, float]] = field(default_factory=lambda: defaultdict(dict))
    """The model under one wording, or one order of it. That name stands in place of a predictor."""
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
    def source(self) -> Source | None:
        """Of its probabilities, if it put any choice."""
        return next((source for source, counter in COUNTERS.items() if counter in self.counts), None)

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
        wanted = (
            [self.wanted_metric]
            if self.wanted_metric
            else [self.shared_metric, *self.declaration.headline, *scored]
        )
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
            "control": condition.control,
            "probabilities": self.source,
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
            if predictor.startswith(WITHOUT_WORDING):
                summary.values["model", metric, subset][*place, predictor.removeprefix(WITHOUT_WORDING)] = (
                    value
                )
            elif predictor.startswith(WORDING):
                summary.by_wording[predictor.removeprefix(WORDING), metric, subset][place] = value
            else:
                summary.values[predictor, metric, subset][place] = value
    for summary in found.values():
        for key in [key for key, values in summary.values.items() if all(len(at) > 2 for at in values)]:
            del summary.values[key]
    _share_main_metric(list(found.values()))
    return list(found.values())


def _share_main_metric(summary: Sequence[ConditionSummary]) -> None:
    """Conditions are compared on one metric, so it is the first that they all have."""
    for name in {one.condition.scenario["name"] for one in summary}:
        own = [one for one in summary if one.condition.scenario["name"] == name and one.values]
        for metric in own[0].declaration.headline if own else ():
            if all(("model", metric, "all") in one.values for one in own):
                for one in own:
                    one.shared_metric = metric
                break


def mean_of(values: Mapping[Place, float], limits: Range = (None, None)) -> Mean:
    """Its interval stays within the limits, which the true mean cannot pass."""
    # Imported here, so that a study run without scores never loads SciPy.
    from simengine.scoring.intervals import COVERS, estimate_mean

    by_world: dict[str, list[float]] = defaultdict(list)
    for place, value in values.items():
        if len(place) == 2:
            by_world[place[0]].append(value)
    wordings = dict.fromkeys(place[2] for place in values if len(place) == 3)
    found = _over_wordings(values, list(wordings)) if len(wordings) > 1 else estimate_mean(by_world)
    mean, (lowest, highest) = Mean(**found._asdict(), covers=COVERS[found.method]), limits
    if mean.low is not None and lowest is not None and mean.mean >= lowest:
        mean.low = max(mean.low, float(lowest))
    if mean.high is not None and highest is not None and mean.mean <= highest:
        mean.high = min(mean.high, float(highest))
    return mean


def _over_wordings(values: Mapping[Place, float], wordings: Sequence[str]) -> "Estimate":
    import numpy as np

    from simengine.scoring.intervals import estimate_over_wordings

    runs = {place: value for place, value in values.items() if len(place) == 2}
    worlds, units = len({place[0] for place in runs}), defaultdict(list)
    for place, value in runs.items():
        row = [value, *(values.get((*place, name), value) for name in wordings)]
        units[place[0] if worlds > 1 else place].append(row)
    means = np.array([np.mean(rows, axis=0) for rows in units.values()])
    return estimate_over_wordings(means[:, 0], means[:, 1:], worlds, len(runs))
