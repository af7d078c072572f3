"""Ways to give ties and non-ties equal weight in training, drawn on counted rows."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from simengine.scenarios.ties.logistic import Rows

_NEIGHBOURS = 5
_MOST_DRAWS = 200_000
"""New rows past this many are stood for by weights."""


def down_sample(rows: Rows, random: Generator) -> Rows:
    """As many of the commoner class as there are of the rarer, drawn without replacement."""
    fewer = int(min(rows.tied.sum(), rows.untied.sum()))
    tied, untied = (_draw(counts.astype(np.int64), fewer, random) for counts in rows[1:])
    kept = tied + untied > 0
    return Rows(rows.features[kept], tied[kept], untied[kept])


def smote(rows: Rows, random: Generator) -> Rows:
    """New ties on the line from a tie to one of its five nearest (Chawla et al., 2002)."""
    from sklearn.neighbors import NearestNeighbors

    if rows.tied.sum() > rows.untied.sum():
        features, untied, tied = smote(Rows(rows.features, rows.untied, rows.tied), random)
        return Rows(features, tied, untied)
    present = np.flatnonzero(rows.tied)
    points, copies = rows.features[present].astype(np.float32), rows.tied[present]
    wanted = random.multinomial(int(rows.untied.sum() - copies.sum()), copies / copies.sum())
    neighbours = int(min(_NEIGHBOURS, copies.sum() - 1))
    # Where a tie's nearest are all copies of it, so is every new tie made from it.
    rare = copies <= neighbours
    tied = rows.tied.copy()
    tied[present[~rare]] += wanted[~rare]
    total = int(wanted[rare].sum())
    if not total:
        return rows._replace(tied=tied)
    search = NearestNeighbors(n_neighbors=min(neighbours + 1, len(points))).fit(points)
    nearest = search.kneighbors(points[rare], return_distance=False)
    draws = min(total, _MOST_DRAWS)
    starts = random.choice(len(nearest), draws, p=wanted[rare] / total)
    # Rank 0 is the tie itself. Its copies come next, then those of the nearest other row.
    ranks = random.integers(1, neighbours + 1, draws)
    ends = nearest[starts, (copies[nearest].cumsum(axis=1)[starts] <= ranks[:, None]).sum(axis=1)]
    origins = points[rare][starts]
    made = origins + random.random((draws, 1), np.float32) * (points[ends] - origins)
    features = np.concatenate([rows.features, made])
    weights = np.concatenate([tied, np.full(draws, total / draws)])
    return Rows(features, weights, np.concatenate([rows.untied, np.zeros(draws)]))


def rose(rows: Rows, random: Generator) -> Rows:
    """A smoothed bootstrap of both classes, with Silverman's bandwidth (Menardi and Torelli, 2014)."""
    total, width = rows.tied.sum() + rows.untied.sum(), rows.features.shape[1]
    draws = int(min(total, _MOST_DRAWS)) // 2
    made = []
    for counts in rows[1:]:
        shares = counts / counts.sum()
        means = np.array([shares @ column for column in rows.features.T]).clip(0, 1)
        bandwidth = (4 / ((width + 2) * counts.sum())) ** (1 / (width + 4)) * np.sqrt(means * (1 - means))
        drawn = rows.features[random.choice(len(shares), draws, p=shares)]
        made.append(drawn + random.standard_normal(drawn.shape) * bandwidth)
    weights = np.repeat([total / 2 / draws, 0], draws)
    return Rows(np.concatenate(made), weights, weights[::-1])


def _draw(counts: np.ndarray, size: int, random: Generator) -> np.ndarray:
    drawn = random.choice(counts.sum(), size, replace=False)
    rows = np.searchsorted(counts.cumsum(), drawn, side="right")
    return np.bincount(rows, minlength=len(counts)).astype(float)


METHODS: dict[str, Callable[[Rows, Generator], Rows]] = {
    "none": lambda rows, random: rows,
    "smote": smote,
    "rose": rose,
    "downsample": down_sample,
}
