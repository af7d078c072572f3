"""One question in several wordings: the pooled answer, and those that show how much wording matters."""

from collections.abc import Iterator, Sequence

import numpy as np

from simengine.scoring.score import WITHOUT_WORDING, WORDING


def pool_wordings(log_odds: np.ndarray) -> np.ndarray:
    """The mean over the first two axes, wording and order. A case with no answer at all is NaN.

    Wordings differ far more in level than cases do. So where some answers are missing, each of the
    others first loses its wording's level, as the complete cases show it.
    """
    rows = log_odds.reshape(-1, log_odds[0, 0].size)
    known = ~np.isnan(rows)
    usable = known.any(axis=1)
    rows, known = rows[usable], known[usable]
    complete = known.all(axis=0)
    if complete.any() and not complete.all():
        levels = rows[:, complete].mean(axis=1, keepdims=True)
        rows = rows - (levels - levels.mean())
    with np.errstate(invalid="ignore"):
        pooled = np.nansum(rows, axis=0) / known.sum(axis=0)
    # Rounded, so that equal answers tie whatever the order of the sum.
    return pooled.round(6).reshape(log_odds.shape[2:])


def without_each_wording(log_odds: np.ndarray, names: Sequence[str]) -> Iterator[tuple[str, np.ndarray]]:
    """Predictors and their log odds. Score them as you do the model, and its intervals cover wordings."""
    for at, name in enumerate(names if len(names) > 1 else ()):
        yield f"{WITHOUT_WORDING}{name}", pool_wordings(np.delete(log_odds, at, axis=0))


def by_wording(log_odds: np.ndarray, names: Sequence[str]) -> Iterator[tuple[str, np.ndarray]]:
    """Predictors and their log odds. Score them on the main metric, and the findings split its variance."""
    for at, name in enumerate(names):
        yield f"{WORDING}{name}", pool_wordings(log_odds[at : at + 1])
        for order, alone in enumerate(log_odds[at], 1):
            yield f"{WORDING}{name}/{order}", alone
