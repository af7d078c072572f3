"""Position bias: whether place in a shuffled list sways who is chosen."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from simengine import Score
from simengine.scenarios.ties.report import DISTORTING_SHARE

_EDGE = 5
_SHUFFLES = 999
_MOST_SHUFFLES_ABOVE = 4
_MOST_TO_SHUFFLE = 1000


def choice_rates(chosen: np.ndarray) -> Iterator[Score]:
    """From how often each line was chosen: the rate in each part of the list, over the rate in all of it."""
    size = len(chosen)
    if size < 2 * _EDGE or not chosen.any():
        return
    rates = chosen / chosen.mean()
    yield Score("choice_rate", float(rates[:_EDGE].mean()), subset="first_five")
    starts = np.arange(10) * size // 10
    for tenth, rate in enumerate(np.add.reduceat(rates, starts) / np.diff(starts, append=size), start=1):
        yield Score("choice_rate", float(rate), subset=f"tenth_{tenth}")


def position_effect(chosen: np.ndarray) -> Iterator[Score]:
    """For a list that all agents shared: the share of the variance in being chosen that place explains.

    It is an adjusted R squared, which is zero on average if the list was shuffled and place has no say.
    """
    size = len(chosen)
    if size < 2 * _EDGE or chosen.min() == chosen.max():
        return
    inner = size - 2 * _EDGE
    parts = min(8, inner // _EDGE)
    starts = np.array([0, _EDGE, *(_EDGE + part * inner // parts for part in range(1, parts + 1))])
    sizes, centred = np.diff(starts, append=size), chosen - chosen.mean()

    def explained(values: np.ndarray) -> np.ndarray:
        return (np.add.reduceat(values, starts, axis=-1) ** 2 / sizes).sum(axis=-1) / (centred @ centred)

    share = float(explained(centred))
    effect = 1 - (1 - share) * (size - 1) / (size - len(starts))
    biased = effect >= DISTORTING_SHARE
    if biased and size <= _MOST_TO_SHUFFLE:
        # In a small world, a few popular people can land on the first lines by luck.
        as_strong = int(np.count_nonzero(explained(centred[_shuffles(size)]) >= share - 1e-9))
        biased = as_strong <= _MOST_SHUFFLES_ABOVE
    yield Score("position_effect", effect)
    yield Score("position_biased", float(biased))


@lru_cache(maxsize=128)
def _shuffles(size: int) -> np.ndarray:
    return np.random.default_rng(0).permuted(np.tile(np.arange(size, dtype=np.int16), (_SHUFFLES, 1)), axis=1)
