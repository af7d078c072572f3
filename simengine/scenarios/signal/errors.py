"""How far estimates are from the truth: overall, by step and by node."""

from collections.abc import Iterator, Sequence

import numpy as np

from simengine import Outcome, Score
from simengine.scenarios.signal.network import Array
from simengine.scenarios.signal.predictors import Readings

MOST_DETAILS = 1000
"""Errors by step, or by node, are scores only where there are at most this many."""


class Cells:
    """One run's steps by nodes: the truth, what predictors were given, and which cells count."""

    def __init__(self, series: Sequence[Readings], readings: Sequence[Readings]) -> None:
        self.truth, self.readings = np.array(series, dtype=float), np.array(readings, dtype=float)
        self.observed = ~np.isnan(self.readings)
        # Until the first reading arrives, no predictor has anything to go on.
        begun = np.logical_or.accumulate(self.observed.any(axis=1))
        self.scored = ~np.isnan(self.truth) & begun[:, None]
        self.hidden = self.scored & ~self.observed

    def of_model(self, outcome: Outcome) -> Array:
        estimates = self.readings.copy()
        for step, node, name, value in outcome.values:
            if name == "estimate":
                estimates[step, node] = value
        return estimates

    def scores(self, predictor: str, estimates: Array, *, filtered: bool = False) -> Iterator[Score]:
        """With nothing hidden every predictor would look perfect, so there are no scores."""
        kept = np.where(self.observed, self.readings, estimates)
        subsets = [("all", kept, self.scored), ("missing", kept, self.hidden)] if self.hidden.any() else []
        if filtered and subsets:
            subsets.append(("filtered", estimates, self.scored))
        for subset, values, counted in subsets:
            error = (values - self.truth)[counted]
            yield Score("mse", float(np.mean(error**2)), predictor, subset)
            yield Score("mae", float(np.mean(np.abs(error))), predictor, subset)

    def squared(self, estimates: Array) -> Array:
        """The squared error of each hidden cell, and 0 elsewhere."""
        return np.where(self.hidden, estimates - self.truth, 0) ** 2

    def details(self, estimates: Array, nodes: Sequence[str]) -> Iterator[Score]:
        squared = self.squared(estimates)
        for axis, kind, labels in ((1, "step", range(len(squared))), (0, "node", nodes)):
            counts, sums = self.hidden.sum(axis), squared.sum(axis)
            if np.count_nonzero(counts) <= MOST_DETAILS:
                for at in np.flatnonzero(counts).tolist():
                    yield Score("mse", float(sums[at] / counts[at]), subset=f"{kind}:{labels[at]}")
