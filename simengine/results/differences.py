"""Paired differences on the main metric: between the levels of a factor, and from each baseline.

A pair is the same world and replicate on both sides. Runs that only one side completed are left out.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from statistics import fmean
from typing import Any, Literal

from simengine.digests import to_json
from simengine.results.summary import ConditionSummary, Mean, Place, mean_of
from simengine.scoring.score import Better, Metric

Values = Mapping[Place, float]
Verdict = Literal["better", "worse", "higher", "lower", "unclear", "untested"]

SIGNIFICANT = 0.05
MOST_LEVELS_IN_PAIRS = 8
"""With more levels than this, each is compared with the first alone."""


@dataclass(kw_only=True)
class Difference(Mean):
    """A paired test. The verdict rests on `p_adjusted`, which allows for the `family` of tests."""

    metric: Metric
    subset: str
    uses_truth: bool
    p_adjusted: float | None = None
    family: int = 0
    verdict: Verdict = "untested"

    @property
    def clear(self) -> bool:
        return self.verdict not in ("unclear", "untested")

    @property
    def fails_only_the_correction(self) -> bool:
        """An interval stands alone, so it may exclude zero where the corrected test does not."""
        return self.verdict == "unclear" and not (self.low or 0) <= 0 <= (self.high or 0)

    def to_json(self) -> dict[str, Any]:
        row = vars(self) | {"metric": self.metric.name}
        return {"difference": row.pop("mean")} | row


@dataclass(kw_only=True)
class FactorDifference(Difference):
    """`level` minus `against`. `within` holds the other factors, or is None for the mean over them all."""

    factor: str
    level: Any
    against: Any
    within: dict[str, Any] | None
    along_with: list[str]

    @property
    def name(self) -> str:
        """Factors that changed together cannot be told apart, so all are named."""
        keys = [self.factor, *(key for key in self.along_with if key != "model.identity")]
        first, *rest = (key.removeprefix("params.") for key in keys)
        return f"{first} (with its {', '.join(rest)})" if rest else first


@dataclass(kw_only=True)
class BaselineDifference(Difference):
    """The model minus a baseline, in one condition."""

    condition_digest: str
    factors: dict[str, Any]
    baseline: str


def is_ordered(levels: Sequence[Any]) -> bool:
    return all(type(level) in (int, float) for level in levels)


def factor_differences(groups: Sequence[ConditionSummary]) -> list[FactorDifference]:
    rows: list[FactorDifference] = []
    by_metric: dict[tuple[str, Better], list[ConditionSummary]] = defaultdict(list)
    for group in groups:
        if name := group.main_metric:
            # Two scenarios may give one name opposite meanings.
            by_metric[name, group.declaration.metric(name).better].append(group)
    for (name, _), alike in by_metric.items():
        merged: set[str] = set()
        for factor in sorted(alike[0].factors, key=lambda key: key != "model"):
            if factor not in merged:
                along = [key for key in alike[0].factors if key != factor and _goes_with(alike, factor, key)]
                merged.update(along)
                rows += _differences(alike, factor, along, alike[0].declaration.metric(name))
    _correct([row for row in rows if row.within is None])
    _correct([row for row in rows if row.within is not None])
    return rows


def baseline_differences(groups: Sequence[ConditionSummary]) -> list[BaselineDifference]:
    rows = [
        BaselineDifference(
            **vars(found),
            metric=group.declaration.metric(name),
            subset="all",
            uses_truth=bool(group.condition.uses_truth),
            condition_digest=group.condition.digest,
            factors=group.factors,
            baseline=rival,
        )
        for group in groups
        if (name := group.main_metric)
        for rival in group.rivals
        if (found := _paired([(group.values["model", name, "all"], group.values[rival, name, "all"])]))
    ]
    _correct(rows)
    return rows


def _differences(
    groups: Sequence[ConditionSummary], factor: str, along: list[str], metric: Metric
) -> Iterator[FactorDifference]:
    levels = list({to_json(group.factors[factor]): group.factors[factor] for group in groups}.values())
    if is_ordered(levels):
        levels.sort()
    others = [key for key in groups[0].factors if key not in (factor, *along)]
    settings: dict[str, dict[str, ConditionSummary]] = defaultdict(dict)
    for group in groups:
        settings[to_json([group.factors[key] for key in others])][to_json(group.factors[factor])] = group
    few = len(levels) <= MOST_LEVELS_IN_PAIRS
    for against, level in combinations(levels, 2) if few else ((levels[0], one) for one in levels[1:]):
        names = to_json(level), to_json(against)
        sides = [(one[names[0]], one[names[1]]) for one in settings.values() if one.keys() >= set(names)]
        scopes: list[tuple[dict[str, Any] | None, Any]] = [(None, sides)]
        if len(settings) > 1:
            scopes += [({key: side[0].factors[key] for key in others}, [side]) for side in sides]
        for subset in ("all", "answered") if factor.partition(".")[0] == "model" else ("all",):
            key = "model", metric.name, subset
            for within, some in scopes:
                if found := _paired(
                    [(one.values.get(key, {}), two.values.get(key, {})) for one, two in some]
                ):
                    yield FactorDifference(
                        **vars(found),
                        metric=metric,
                        subset=subset,
                        uses_truth=any(group.condition.uses_truth for side in some for group in side),
                        factor=factor,
                        level=level,
                        against=against,
                        within=within,
                        along_with=[
                            key for key in along if some[0][0].factors[key] != some[0][1].factors[key]
                        ],
                    )


def _goes_with(groups: Sequence[ConditionSummary], factor: str, key: str) -> bool:
    """Whether the two only ever change together, or `key` is a setting that belongs to each model."""
    own, other, both = (
        len({to_json([group.factors[name] for name in names]) for group in groups})
        for names in ([factor], [key], [factor, key])
    )
    return own == both and (other == both or (factor == "model" and key.startswith("model.")))


def _paired(sides: Sequence[tuple[Values, Values]]) -> Mean | None:
    pairs: dict[Place, list[tuple[float, float]]] = defaultdict(list)
    for one, other in sides:
        for place, value in one.items():
            if place in other:
                pairs[place].append((value, other[place]))
    means = {place: fmean([one - other for one, other in both]) for place, both in pairs.items()}
    return mean_of(means) if means else None


def _correct(family: Sequence[Difference]) -> None:
    if not family:
        return
    from simengine.scoring.intervals import holm

    for row, p in zip(family, holm([row.p for row in family]), strict=True):
        row.p_adjusted, row.family = p, len(family)
        if p is not None:
            row.verdict = _direction(row) if p <= SIGNIFICANT else "unclear"


def _direction(row: Difference) -> Verdict:
    moved: Verdict = "higher" if row.mean > 0 else "lower"
    if row.metric.better is None:
        return moved
    return "better" if moved == row.metric.better else "worse"
