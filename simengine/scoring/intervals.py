"""Intervals and tests for a mean over worlds. Ties within a world are not independent, but worlds are."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from math import sqrt
from statistics import fmean
from typing import NamedTuple

import numpy as np
from scipy import special

LEVEL = 0.95
FEWEST_TO_RESAMPLE = 20
"""With fewer worlds than this, resampling them has too little to draw on."""
_RESAMPLES = 1999

COVERS = {
    "bootstrap": "other worlds like these, by resampling whole worlds (bootstrap-t)",
    "t_worlds": "other worlds like these, by Student's t over the few worlds",
    "t_replicates": "further runs in this one world, by Student's t over replicates, and no other world",
    "worlds_and_wordings": "other worlds and other wordings like these, by a jackknife over wordings",
    "replicates_and_wordings": "further runs and other wordings in this one world, and no other world",
    "wordings": "other wordings in this one run, by a jackknife, and no other run or world",
    "none": "nothing: one run gives no interval. Add replicates or worlds",
}


class Estimate(NamedTuple):
    mean: float
    low: float | None
    high: float | None
    p: float | None
    """Two-sided, against a true mean of zero."""
    method: str
    """A key of `COVERS`."""
    worlds: int
    runs: int


def estimate_mean(by_world: Mapping[str, Sequence[float]]) -> Estimate:
    """The mean with its 95% interval. Replicates are averaged first, so each world counts once."""
    worlds, runs = len(by_world), sum(map(len, by_world.values()))
    if worlds == 1:
        (units,) = by_world.values()
        method = "t_replicates"
    else:
        units = [fmean(values) for values in by_world.values()]
        method = "bootstrap" if worlds >= FEWEST_TO_RESAMPLE else "t_worlds"
    mean, count = fmean(units), len(units)
    if count == 1:
        return Estimate(mean, None, None, None, "none", worlds, runs)
    centred = np.sort(units) - mean
    error = sqrt(centred @ centred / (count - 1) / count)
    if error <= 1e-12 * abs(mean):
        # With no spread there is no t. All that is known is that every unit has the same sign.
        return Estimate(mean, mean, mean, 2.0 ** (1 - count) if mean else 1.0, method, worlds, runs)
    observed = abs(mean) / error
    reach, p = t_quantile(count - 1), float(2 * special.stdtr(count - 1, -observed))
    if method == "bootstrap":
        resampled = _resampled_t(centred / error)
        beyond = _RESAMPLES - int(np.searchsorted(resampled, observed))
        quantile = float(resampled[round(LEVEL * (_RESAMPLES + 1)) - 1])
        if np.isfinite(quantile):
            # Past the last resample, the t tail tells small p-values apart for the correction.
            reach, p = quantile, (beyond + 1) / (_RESAMPLES + 1) if beyond else min(p, 1 / (_RESAMPLES + 1))
        else:
            method = "t_worlds"  # Nearly all worlds have one value, so many resamples have no spread.
    return Estimate(mean, mean - reach * error, mean + reach * error, p, method, worlds, runs)


def estimate_over_wordings(means: np.ndarray, without: np.ndarray, worlds: int, runs: int) -> Estimate:
    """For answers that all units share. Units are worlds, or the replicates of one world.

    `means` has a score for each unit, and `without` a row for each: its score with one wording left out.
    The jackknife turns those into each wording's own effect. Units and wordings are then crossed random
    effects, and the degrees of freedom are Satterthwaite's.
    """
    units, wordings = without.shape
    effects = (wordings - 1) * (without - without.mean(axis=1, keepdims=True))
    parts = [(effects.mean(axis=0).var(ddof=1) / wordings, wordings - 1)]
    if units > 1:
        parts.append((means.var(ddof=1) / units, units - 1))
        # Both parts hold the interaction of unit and wording, which must count only once.
        freedom = (units - 1) * (wordings - 1)
        interaction = ((effects - effects.mean(axis=0)) ** 2).sum() / freedom / units / wordings
        parts.append((-min(interaction, parts[0][0], parts[1][0]), freedom))
    mean, variance = float(means.mean()), sum(part for part, _ in parts)
    method = "worlds_and_wordings" if worlds > 1 else "replicates_and_wordings" if units > 1 else "wordings"
    reach, p = 0.0, 2.0 ** (1 - units) if mean else 1.0
    if variance > 1e-24:
        freedom = max(variance**2 / sum(part**2 / own for part, own in parts), min(own for _, own in parts))
        reach = t_quantile(freedom) * sqrt(variance)
        p = float(2 * special.stdtr(freedom, -abs(mean) / sqrt(variance)))
    # One run says nothing of the luck in its draws, so it allows no test.
    return Estimate(mean, mean - reach, mean + reach, p if units > 1 else None, method, worlds, runs)


def t_quantile(freedom: float) -> float:
    """How many standard errors a 95% interval reaches to each side."""
    return float(special.stdtrit(freedom, (1 + LEVEL) / 2))


def holm(p_values: Sequence[float | None]) -> list[float | None]:
    """Holm's correction: the chance of any false finding in the family stays at the level."""
    tested = sorted((p, place) for place, p in enumerate(p_values) if p is not None)
    adjusted: list[float | None] = [None] * len(p_values)
    highest = 0.0
    for rank, (p, place) in enumerate(tested):
        adjusted[place] = highest = min(1.0, max(highest, p * (len(tested) - rank)))
    return adjusted


def _resampled_t(centred: np.ndarray) -> np.ndarray:
    count = len(centred)
    shares = _resamples(count)
    means = shares @ centred
    spread = shares @ centred**2 - means**2
    errors = np.sqrt(np.maximum(spread, 0) / (count - 1))
    return np.sort(np.divide(abs(means), errors, out=np.full(_RESAMPLES, np.inf), where=spread > 1e-9))


@lru_cache(maxsize=8)
def _resamples(count: int) -> np.ndarray:
    """Each world's share of each resample. The seed is fixed, so a log always gives the same interval."""
    return np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), _RESAMPLES) / count
