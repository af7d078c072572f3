"""One scenario's conditions: their scores, their names, and which of them share a line in a figure."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any

from simengine.digests import to_json
from simengine.document.marks import (
    GREY,
    INK,
    MOST_ROWS,
    MOST_SERIES,
    Mark,
    baseline_mark,
    series_mark,
)
from simengine.document.words import in_words, sentences
from simengine.results.differences import BaselineDifference, is_ordered
from simengine.results.levels import label
from simengine.results.summary import ConditionSummary, Mean
from simengine.scoring.score import Metric, Predictor, family_member

Measure = tuple[str, str]
"""A metric and a subset."""


def grids_of(summary: Iterable[ConditionSummary]) -> dict[str, "Grid"]:
    """By scenario. Scenarios are never pooled, or drawn on the same axes."""
    found: dict[str, list[ConditionSummary]] = {}
    for one in summary:
        found.setdefault(one.condition.scenario["name"], []).append(one)
    return {name: Grid(conditions) for name, conditions in found.items()}


class Grid:
    def __init__(self, conditions: Sequence[ConditionSummary], whole: "Grid | None" = None) -> None:
        self.conditions, self._whole = conditions, whole or self
        self.factors = [key for key in conditions[0].factors if len(self._levels(key)) > 1]
        self.keys = {key: one.declaration for one in conditions for key in one.values}
        """Each predictor, metric and subset that was scored, with a declaration that holds for it."""
        self.main_metric = next((one.main_metric for one in conditions if one.main_metric), None)

    def metric(self, name: str) -> Metric:
        return next(one for key, one in self.keys.items() if key[1] == name).metric(name)

    def predictor(self, name: str) -> Predictor:
        return next(one for key, one in self.keys.items() if key[0] == name).predictor(name)

    def title(self, metric: str, subset: str = "all") -> str:
        return next(one for key, one in self.keys.items() if key[1] == metric).title(metric, subset)

    def baseline_title(self, row: BaselineDifference) -> str:
        name = self.predictor(row.baseline).label
        return name if row.subset == "all" else f"{name}, in {row.measure}"

    def scored(self, predictor: str, metric: str, subset: str = "all") -> list[tuple[ConditionSummary, Mean]]:
        key = predictor, metric, subset
        return [(one, one.scores[key]) for one in self.conditions if key in one.scores]

    def own(self, baselines: Iterable[BaselineDifference]) -> list[BaselineDifference]:
        """The tests of these conditions on the main metric."""
        digests = {one.condition.digest for one in self.conditions}
        main = self.main_metric
        return [row for row in baselines if row.condition_digest in digests and row.metric.name == main]

    def measures(self, names: Iterable[str]) -> list[Measure]:
        """Those that were scored, of names such as `error`, `error:some_subset` and `gap_{attribute}`."""
        known = dict.fromkeys(key[1:] for key in self.keys)
        return [
            (metric, subset)
            for name in names
            for wanted, _, on in [name.partition(":")]
            for metric, subset in known
            if subset == (on or "all") and (metric == wanted or family_member(wanted, metric))
        ]

    def headline(self) -> list[Measure]:
        """The metrics that the scenario puts first, or else all that it has."""
        known = list(dict.fromkeys(key[1:] for key in self.keys))
        overall = [one for one in known if one[1] == "all"]
        declared = self.measures(self.conditions[0].declaration.headline) or overall or known
        own = [one for one in declared if ("model", *one) in self.keys] or declared
        return list(dict.fromkeys([*self.measures([self.main_metric or ""]), *own]))

    def baselines(self, measures: Sequence[Measure], beside: Sequence[str] | None = None) -> list[str]:
        names = dict.fromkeys(key[0] for key in self.keys if key[1:] in measures and key[0] != "model")
        return [name for name in names if beside is None or name in beside]

    def star(self, condition: ConditionSummary) -> str:
        return "*" if condition.condition.uses_truth else ""

    def header(self) -> list[str]:
        return [in_words(key) for key in self.factors] or [""]

    def levels(self, condition: ConditionSummary) -> list[str]:
        """A cell for each factor. The last bears the mark of a condition that used the truth."""
        *cells, last = [condition.levels.names[key] for key in self.factors] or [""]
        return [*cells, last + self.star(condition)]

    def name(self, condition: ConditionSummary, without: str | None = None) -> str:
        """As in `local, rounds 4`: a factor is named only where its value is no word."""
        words = []
        for key in (key for key in self.factors if key != without):
            name = condition.levels.names[key]
            is_word = (
                isinstance(condition.levels.columns[key], str) and name != "default" and not name.isdecimal()
            )
            lead = "" if is_word else f"{in_words(key.removeprefix('data.'))} "
            words.append(lead + name)
        return (", ".join(words) or "model") + self.star(condition)

    def about_intervals(self, measures: Sequence[Measure]) -> str:
        scores = (score for measure in measures[:1] for _, score in self.scored("model", *measure))
        covers = "; or ".join(dict.fromkeys(one.covers for one in scores if one.low is not None))
        return sentences(
            f"Means with 95% intervals, which cover {covers}." if covers else "One run gives no interval.",
            "* marks conditions that used the truth." if any(map(self.star, self.conditions)) else None,
        )

    @cached_property
    def along(self) -> str | None:
        """The factor that goes on the x axis, if there is a numeric one."""
        numeric = [key for key in self.factors if key != "seed" and is_ordered(self._levels(key))]
        return max(numeric, key=lambda key: len(self._levels(key)), default=None)

    def place(self, condition: ConditionSummary) -> float:
        return condition.factors[self.along] if self.along else 0

    @cached_property
    def series(self) -> dict[Mark, list[ConditionSummary]]:
        """The conditions that differ only along the x axis, in its order."""
        found: dict[str, list[ConditionSummary]] = {}
        for one in sorted(self.conditions, key=self.place):
            others = [one.factors[key] for key in self.factors if key != self.along]
            found.setdefault(to_json([others, self.star(one)]), []).append(one)
        lines = enumerate(found.values())
        return {series_mark(self.name(line[0], self.along), at): line for at, line in lines}

    def mark(self, name: str) -> Mark:
        """A baseline's, which is the same in every figure of a page."""
        own = self.predictor(name)
        names = list(dict.fromkeys(key[0] for key in self._whole.keys if key[0] != "model"))
        if own.role == "truth":
            return Mark(own.label, INK, "*", weight=1.1)
        if name == self._whole.conditions[0].first_in_role("chance"):
            return Mark(own.label, GREY, "x", "dotted", True, 1)
        return baseline_mark(own.label, names.index(name))

    def marks(self, name: str) -> dict[ConditionSummary, Mark]:
        """A baseline's in each condition. Each real network that was studied has a mark of its own."""
        own, whole = self.mark(name), self._whole
        keys = [key for key in whole.factors if key.startswith("data.")]
        if not keys or self.predictor(name).role != "truth":
            return dict.fromkeys(whole.conditions, own)
        labels = {one: ", ".join(one.levels.names[key] for key in keys) for one in whole.conditions}
        marks = {
            text: series_mark(f"{own.label} ({text})", at)._replace(
                hollow=True, line="dashed", weight=own.weight
            )
            for at, text in enumerate(dict.fromkeys(labels.values()))
        }
        return {one: marks[text] for one, text in labels.items()}

    def parts(self) -> list[tuple[str, "Grid"]]:
        """Few enough conditions for one figure each, with what each part has in common."""
        lines, most = list(self.series.values()), MOST_SERIES if self.along else MOST_ROWS
        if len(lines) <= most:
            return [("", self)]
        if len(others := [key for key in self.factors if key != self.along]) < 2:
            count = -(-len(lines) // most)
            ends = pairwise(part * len(lines) // count for part in range(count + 1))
            cuts = [[one for line in lines[start:end] for one in line] for start, end in ends]
            return [(f"part {at}", Grid(cut, self._whole)) for at, cut in enumerate(cuts, 1)]
        key = min(others, key=lambda key: (key != "model", len(self._levels(key))))
        levels: dict[str, list[ConditionSummary]] = {}
        for one in self.conditions:
            levels.setdefault(one.levels.names[key], []).append(one)
        return [
            (", ".join(filter(None, [label({key: name}), inner])), part)
            for name, some in levels.items()
            for inner, part in Grid(some, self._whole).parts()
        ]

    def _levels(self, key: str) -> list[Any]:
        return list({to_json(one.factors[key]): one.factors[key] for one in self.conditions}.values())
