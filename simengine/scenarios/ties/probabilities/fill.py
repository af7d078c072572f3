"""A ridge regression on the model's own answers, which stands in for the pairs that it was not asked about.

For each attribute, the log odds have a term for each person's value, for the two values together, and for
their being equal. No real tie is used.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from simengine.scoring import pool_wordings

_RIDGE = 1.0
_FOLDS = 5


class Levels(NamedTuple):
    """One attribute of some people."""

    values: np.ndarray
    """Equal for equal values."""
    levels: np.ndarray
    """Below `size`. Close quantities share one, and so do all values that the sample lacks."""
    size: int


class Fill(NamedTuple):
    weights: np.ndarray
    """A row for each variant of the question, with the intercept last."""
    error: float
    explained: float
    """Both are of pooled log odds, on groups of people that were held out."""

    def predict(self, people: Sequence[Levels]) -> np.ndarray:
        """By variant, then for each two of these people."""
        everyone = np.arange(len(people[0].values))
        found = np.zeros((len(self.weights), len(everyone), len(everyone)))
        for terms in _terms(people, everyone[:, None], everyone):
            found += self.weights[:, terms]
        return (found + self.weights[:, -1, None, None]).round(6)


def fit(people: Sequence[Levels], ends: np.ndarray, groups: np.ndarray, log_odds: np.ndarray) -> Fill:
    """`ends` has the two people of each question, and `log_odds` a row of answers for each variant."""
    used, columns = np.unique(np.stack(list(_terms(people, *ends.T)), axis=1), return_inverse=True)
    features = np.zeros((len(ends), len(used)))
    np.put_along_axis(features, columns.reshape(len(ends), -1), 1, axis=1)
    weights = np.zeros((len(log_odds), sum(_weights_of(one) for one in people) + 1))
    weights[:, [*used, -1]] = _ridge(features, log_odds)
    folds, held_out = np.unique(groups, return_inverse=True)[1] % _FOLDS, np.full(log_odds.shape, np.nan)
    for fold in range(folds.max() + 1 if folds.max() else 0):
        own = folds == fold
        others = _ridge(features[~own], log_odds[:, ~own])
        held_out[:, own] = others[:, :-1] @ features[own].T + others[:, -1:]
    real, guessed = (
        pool_wordings(one[:, None]) for one in (log_odds, np.where(np.isnan(log_odds), np.nan, held_out))
    )
    known = ~np.isnan(guessed)
    if not known.any():
        return Fill(weights, np.nan, np.nan)
    squared, spread = np.mean((real - guessed)[known] ** 2), real[known].var()
    return Fill(weights, float(np.sqrt(squared)), float(1 - squared / spread) if spread > 1e-12 else np.nan)


def _weights_of(attribute: Levels) -> int:
    return attribute.size * (2 + attribute.size) + 2


def _terms(people: Sequence[Levels], one: np.ndarray, other: np.ndarray) -> Iterator[np.ndarray]:
    """For each kind of term: which weight each pair takes."""
    start = 0
    for attribute in people:
        values, levels, count = attribute
        first, second = np.broadcast_arrays(levels[one], levels[other])
        yield start + first
        yield start + count + second
        yield start + count * (2 + first) + second
        start += _weights_of(attribute)
        yield start - 1 - (values[one] == values[other])


def _ridge(features: np.ndarray, log_odds: np.ndarray) -> np.ndarray:
    from sklearn.linear_model import Ridge

    found = np.full((len(log_odds), features.shape[1] + 1), np.nan)
    patterns, kinds = np.unique(~np.isnan(log_odds), axis=0, return_inverse=True)
    for at, known in enumerate(patterns):
        if known.any():
            rows = kinds.ravel() == at
            model = Ridge(_RIDGE, solver="cholesky").fit(features[known], log_odds[rows][:, known].T)
            found[rows] = np.column_stack([model.coef_.reshape(rows.sum(), -1), np.ravel(model.intercept_)])
    return found
