"""Differences between groups of nodes: their size, their uncertainty, and what degree leaves of them."""

from collections.abc import Mapping, Sequence
from math import nan, sqrt
from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

from simengine.scoring.groups import Contrast
from simengine.scoring.sparse import BLOCK_CELLS, Progress, silent

LEVEL = 0.05
_DEGREE_KNOTS = (0.1, 0.25, 0.5, 0.75, 0.9, 0.97)
_NOISE = 1e-9
"""Relative to a measure's size, differences below this come from rounding."""


class Estimate(NamedTuple):
    """A mean over nodes, or a difference of such means, with each node's pull on it."""

    value: float
    pulls: np.ndarray
    """Their squares add up to the variance. Estimates on the same nodes subtract as paired samples."""
    freedom: int

    def minus(self, other: "Estimate") -> "Estimate":
        return Estimate(self.value - other.value, self.pulls - other.pulls, min(self.freedom, other.freedom))

    def times(self, factor: float) -> "Estimate":
        return Estimate(self.value * factor, self.pulls * factor, self.freedom)

    def size(self) -> "Estimate":
        """The absolute value."""
        return self.times(-1 if self.value < 0 else 1)

    def interval(self) -> dict[str, float]:
        """At 95%. NaN where a group has a single node."""
        margin = float(stdtrit(self.freedom, 1 - LEVEL / 2) * np.linalg.norm(self.pulls))
        return {"low": self.value - margin, "high": self.value + margin}

    def p(self) -> float | None:
        """Two-sided, against zero."""
        error = float(np.linalg.norm(self.pulls))
        return (
            float(2 * stdtr(self.freedom, -abs(self.value) / error)) if error > 0 and self.freedom else None
        )

    def clear(self) -> bool:
        """Whether the interval leaves out zero."""
        low, high = self.interval().values()
        return low > 0 or high < 0


def average(estimates: Sequence[Estimate], weights: Sequence[float] | None = None) -> Estimate:
    """Of estimates on the same nodes."""
    values, pulls, freedoms = zip(*estimates, strict=True)
    return Estimate(float(np.average(values, 0, weights)), np.average(pulls, 0, weights), min(freedoms))


def mean_of(totals: np.ndarray, counts: np.ndarray) -> Estimate:
    """The mean, where node i has `counts[i]` values that add up to `totals[i]`. Each node is one draw."""
    nodes = int(np.count_nonzero(counts))
    if not nodes:
        return Estimate(nan, np.zeros(len(counts)), 0)
    totals = np.where(counts > 0, totals, 0)
    mean = float(totals.sum() / counts.sum())
    pulls = (totals - mean * counts) / counts.sum() * sqrt(nodes / max(nodes - 1, 1))
    return Estimate(mean, pulls, nodes - 1)


def gap_of(totals: np.ndarray, counts: np.ndarray | int, contrast: Contrast) -> Estimate:
    return mean_of(totals, counts * contrast.inside).minus(mean_of(totals, counts * contrast.outside))


def steady(values: np.ndarray) -> np.ndarray:
    """Without rounding noise, which would rank equal nodes apart and find gaps in a constant."""
    order = np.argsort(values)
    listed = values[order]
    fresh = np.concatenate([[True], np.diff(listed) > _NOISE * np.abs(listed[1:])])
    settled = np.empty(len(values))
    settled[order] = listed[fresh][np.cumsum(fresh) - 1]
    return settled


def ranks(values: np.ndarray) -> np.ndarray:
    """From 1. Equal values share their mean rank."""
    _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(counts) - (counts - 1) / 2)[places]


def spearman(one: np.ndarray, other: np.ndarray) -> float:
    """NaN if either is constant."""
    return float(np.corrcoef(ranks(one), ranks(other))[0, 1]) if np.ptp(one) and np.ptp(other) else nan


def standard_gap(values: np.ndarray, contrast: Contrast) -> Estimate:
    """Cohen's d: the gap in pooled standard deviations. NaN for a gap between groups with no spread."""
    inside, outside = values[contrast.inside], values[contrast.outside]
    gap = gap_of(values, 1, contrast)
    if not np.ptp(inside) and not np.ptp(outside):
        return gap.times(0 if inside[0] == outside[0] else nan)
    squares = inside.var() * len(inside) + outside.var() * len(outside)
    return gap.times(sqrt((len(inside) + len(outside) - 2) / squares))


def describe_gap(values: np.ndarray, contrast: Contrast) -> dict[str, Any]:
    gap, inside, outside = gap_of(values, 1, contrast), values[contrast.inside], values[contrast.outside]
    both = np.concatenate([inside, outside])
    if not np.ptp(both):
        gap = gap.times(0)
    above = ranks(both)[: len(inside)].sum() - len(inside) * (len(inside) + 1) / 2
    return {
        "difference": gap.value,
        **gap.interval(),
        "ratio": float(inside.mean() / outside.mean()) if outside.any() else nan,
        "cohens_d": standard_gap(values, contrast).value,
        "cliffs_delta": float(2 * above / (len(inside) * len(outside)) - 1),
    }


def after_degree(
    measures: Mapping[str, np.ndarray], degree: np.ndarray, contrast: Contrast
) -> dict[str, dict[str, float]]:
    """The gap between nodes of like degree: the group's coefficient beside a piecewise linear curve.

    Empty where degree alone tells the groups apart. The interval allows for unequal variances (HC3).
    """
    both = contrast.inside | contrast.outside
    degree, member = degree[both].astype(float), contrast.inside[both].astype(float)
    knots = np.unique([0, 1, 2, *np.quantile(degree, _DEGREE_KNOTS, method="lower")])
    curve = np.column_stack([np.ones(len(degree)), np.maximum(degree[:, None] - knots, 0)])
    basis, singular, _ = np.linalg.svd(curve, full_matrices=False)
    basis = basis[:, singular > _NOISE * singular[0]]
    free = member - basis @ (basis.T @ member)
    freedom = len(degree) - basis.shape[1] - 1
    if free @ free < _NOISE or freedom < 1:
        return {}
    weights = free / (free @ free)
    hc3 = np.maximum(1 - (basis**2).sum(axis=1) - free * weights, _NOISE)
    found = {}
    for name, values in measures.items():
        left = values[both] - basis @ (basis.T @ values[both])
        if np.abs(left).max() <= _NOISE * np.abs(values).max():
            left *= 0
        gap = Estimate(float(weights @ left), weights * (left - (weights @ left) * free) / hc3, freedom)
        found[name] = {"difference": gap.value, **gap.interval()}
    return found


def permutation_test(
    values: np.ndarray, contrasts: Sequence[Contrast], count: int, seed: int, progress: Progress = silent
) -> tuple[np.ndarray, np.ndarray]:
    """Two-sided p-values by contrast and column of `values`: each alone, and allowing for all of them.

    The labels are shuffled among the nodes that have one. The second kind sets each standardised gap
    against the largest of any contrast and column in a shuffle (Westfall and Young's max-T).
    """
    both = contrasts[0].inside | contrasts[0].outside
    values, size = values[both], int(both.sum())
    varies = np.ptp(values, axis=0) > 0
    standard = (values - values.mean(axis=0)) * varies / np.where(varies, values.std(axis=0), 1)
    sizes = np.array([one.inside.sum() for one in contrasts])
    scale = np.sqrt(sizes * (size - sizes) / size)[:, None]
    seen = np.abs([standard[one.inside[both]].sum(axis=0) for one in contrasts]) / scale - _NOISE
    alone, together = np.ones(seen.shape), np.ones(seen.shape)
    random, width = np.random.default_rng(seed), max(1, BLOCK_CELLS // size)
    columns, starts = np.ascontiguousarray(standard.T), np.cumsum(sizes) - sizes
    for done in range(0, count, width):
        shuffles = np.tile(np.arange(size), (min(width, count - done), 1))
        drawn = np.ascontiguousarray(random.permuted(shuffles, axis=1, out=shuffles)[:, : sizes.sum()])
        sums = np.stack([np.add.reduceat(column[drawn], starts, axis=1) for column in columns], axis=2)
        gaps = np.abs(sums) / scale
        alone += (gaps >= seen).sum(axis=0)
        together += (gaps.max(axis=(1, 2), keepdims=True) >= seen).sum(axis=0)
        progress(done + len(drawn), count)
    return alone / (count + 1), together / (count + 1)
