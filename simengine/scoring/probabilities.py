"""Scores of probabilities against yes-or-no outcomes. Cases that share a probability are counted together."""

from collections.abc import Iterator

import numpy as np

from simengine.scoring.score import Score

_PERCENTS = np.array([0, 2, 5, *range(10, 101, 10)])
_BINS = 10


def rank_scores(
    ranks: np.ndarray, yes: np.ndarray, no: np.ndarray, predictor: str = "model", subset: str = "all"
) -> Iterator[Score]:
    """`auc` and `average_precision`. `yes` and `no` count each rank's cases, and a NaN rank is left out."""
    known = ~np.isnan(ranks)
    _, places = np.unique(-ranks[known], return_inverse=True)
    hits, misses = np.bincount(places, yes[known]), np.bincount(places, no[known])
    if hits.sum() and misses.sum():
        above = hits.cumsum()
        yield Score("auc", float(misses @ (above - hits / 2) / above[-1] / misses.sum()), predictor, subset)
        precision = above / np.maximum(above + misses.cumsum(), 1)
        yield Score("average_precision", float(hits @ precision / above[-1]), predictor, subset)


def calibration_scores(
    chances: np.ndarray, yes: np.ndarray, no: np.ndarray, predictor: str = "model", subset: str = "all"
) -> Iterator[Score]:
    """`brier` and `calibration_error`, and over all cases `real_share` on the subsets `said_N`."""
    known = ~np.isnan(chances)
    chances, yes, cases = chances[known], yes[known], (yes + no)[known]
    if not (total := cases.sum()):
        return
    yield Score(
        "brier", float((yes @ (1 - chances) ** 2 + (cases - yes) @ chances**2) / total), predictor, subset
    )
    bins = np.minimum(chances * _BINS, _BINS - 1).astype(int)
    error = abs(np.bincount(bins, cases * chances - yes)).sum() / total
    yield Score("calibration_error", float(error), predictor, subset)
    if subset == "all":
        nearest = np.searchsorted((_PERCENTS[1:] + _PERCENTS[:-1]) / 200, chances)
        for percent, hits, count in zip(
            _PERCENTS, np.bincount(nearest, yes), np.bincount(nearest, cases), strict=False
        ):
            if count >= _BINS:
                yield Score("real_share", float(hits / count), predictor, f"said_{percent}")
