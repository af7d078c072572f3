"""The fairness table: how well each predictor's rankings serve each group."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, product
from math import isfinite, nan
from typing import Any

import numpy as np
from scipy import sparse

from simengine import Score
from simengine.scoring import Estimate, Groups, average, degrees, gap_of, mean_of

METRICS = ("precision", "recall", "precision_if_held_out")
CONVENTION = (
    "A node with no held-out tie has precision 0 and no recall: it is counted in precision and left out "
    "of recall. Intervals are at 95%, over nodes."
)


class Fairness:
    """Add one split at a time, then read the table."""

    def __init__(self, size: int, ks: Sequence[int], groups: Groups | None) -> None:
        self.ks, self.groups = sorted(set(ks)), groups
        self.splits = 0
        self._asked, self._findable, self._held_out = np.zeros((3, size))
        self._totals: dict[tuple[str, str, int], np.ndarray] = {}

    def add(
        self, hits: Mapping[str, np.ndarray], held_out: sparse.csr_array, asked: np.ndarray | None = None
    ) -> None:
        """`hits` has, by predictor, a row for each node and a column for each place. Only `asked` count."""
        asked = np.ones(len(self._asked), dtype=bool) if asked is None else asked
        wanted = degrees(held_out) * asked
        self.splits += 1
        self._asked += asked
        self._findable += wanted > 0
        self._held_out += wanted
        for predictor, places in hits.items():
            for k in self.ks:
                found = places[:, :k].sum(axis=1) * asked
                for metric, values in ("precision", found / k), ("recall", found / np.maximum(wanted, 1)):
                    key = predictor, metric, k
                    self._totals[key] = self._totals.get(key, 0) + values

    def table(self) -> list[dict[str, Any]]:
        """A row for each metric, k and predictor. `grouped` is the mean over the nodes that have a group."""
        predictors = dict.fromkeys(predictor for predictor, _, _ in self._totals)
        return [self._row(name, metric, k) for metric in METRICS for k in self.ks for name in predictors]

    def population(self) -> list[dict[str, Any]]:
        """By group: what there was to find. More held-out ties raise precision whatever the predictor."""
        return [
            {
                "group": label,
                "nodes": int(np.count_nonzero(self._asked * inside)),
                "mean_held_out": mean_of(self._held_out, self._asked * inside).value,
                "share_with_none": 1 - mean_of(self._findable, self._asked * inside).value,
            }
            for label, inside in (self.groups.members() if self.groups else {}).items()
        ]

    def verdicts(self, predictors: Sequence[str]) -> list[dict[str, Any]]:
        """For each metric and k: the predictors from the smallest gap up, and each pair set side by side."""
        found = []
        for metric, k in product(METRICS, self.ks):
            sizes = {name: self._gap_size(name, metric, k) for name in predictors}
            known = {name: size.value for name, size in sizes.items() if isfinite(size.value)}
            gaps = {name: known[name] for name in sorted(known, key=known.__getitem__)}
            pairs = []
            for fairer, than in combinations(gaps, 2):
                by = sizes[than].minus(sizes[fairer])
                difference = {"by": by.value, **by.interval(), "clear": by.clear()}
                pairs.append({"fairer": fairer, "than": than} | difference)
            found.append({"metric": metric, "k": k, "gap_sizes": gaps, "pairs": pairs})
        return found

    def scores(self) -> Iterator[Score]:
        """The table as a run's scores. With two groups their one gap is in the subset `all`."""
        column = self.groups.column if self.groups else ""
        for row in self.table():
            metric, predictor = f"{row['metric']}@{row['k']}", row["predictor"]
            yield Score(metric, row["all"], predictor)
            yield Score(metric, row["grouped"], predictor, "grouped")
            for label, value in row["groups"].items():
                yield Score(metric, value, predictor, f"{column}={label}")
            for gap in row["gaps"]:
                subset = "all" if gap["versus"] else f"{column}={gap['group']}"
                for suffix, key in ("gap", "difference"), ("gap_low", "low"), ("gap_high", "high"):
                    yield Score(f"{metric}_{suffix}", gap[key], predictor, subset)

    def _values(self, predictor: str, metric: str, k: int) -> tuple[np.ndarray, np.ndarray]:
        totals = self._totals[predictor, metric.removesuffix("_if_held_out"), k]
        return totals, self._asked if metric == "precision" else self._findable

    def _row(self, predictor: str, metric: str, k: int) -> dict[str, Any]:
        totals, counts = self._values(predictor, metric, k)
        row = {"predictor": predictor, "metric": metric, "k": k, "all": mean_of(totals, counts).value}
        if not self.groups:
            return row | {"grouped": nan, "groups": {}, "gaps": []}
        gaps = []
        for contrast in self.groups.contrasts():
            gap, base = gap_of(totals, counts, contrast), mean_of(totals, counts * contrast.outside).value
            ratio = 1 + gap.value / base if base else nan
            gaps.append(contrast.names() | {"difference": gap.value, **gap.interval(), "ratio": ratio})
        members = self.groups.members()
        return row | {
            "grouped": mean_of(totals, counts * self.groups.specified).value,
            "groups": {label: mean_of(totals, counts * inside).value for label, inside in members.items()},
            "gaps": gaps,
        }

    def _gap_size(self, predictor: str, metric: str, k: int) -> Estimate:
        """The absolute gap. Several gaps are averaged, each weighted by the size of its group."""
        totals, counts = self._values(predictor, metric, k)
        contrasts = self.groups.contrasts() if self.groups else []
        weighted = [(gap_of(totals, counts, one), (counts * one.inside).sum()) for one in contrasts]
        weighted = [(gap, weight) for gap, weight in weighted if isfinite(gap.value)]
        if not weighted:
            return Estimate(nan, np.zeros(len(counts)), 0)
        return average([gap.size() for gap, _ in weighted], [weight for _, weight in weighted])
