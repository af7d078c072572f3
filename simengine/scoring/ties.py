"""A network beside the real one, tie by tie and in structure."""

from collections.abc import Iterator, Sequence
from math import nan

import numpy as np
from scipy import sparse

from simengine.engine.world import Tie
from simengine.scoring.score import Score


def pair_codes(size: int, ties: Sequence[Tie]) -> np.ndarray:
    """Each undirected tie once, as low * size + high, sorted."""
    ends = np.array(ties, dtype=np.int64).reshape(-1, 2)
    low, high = ends.min(axis=1), ends.max(axis=1)
    return np.unique((low * size + high)[low != high])


def score_network(size: int, ties: Sequence[Tie], real: Sequence[Tie] | None) -> Iterator[Score]:
    made = pair_codes(size, ties)
    yield from _structure(size, made, "model")
    if real is not None:
        true = pair_codes(size, real)
        hits = len(np.intersect1d(made, true, assume_unique=True))
        yield from _accuracy(hits, len(made), len(true), "model")


def score_references(
    size: int, ties: Sequence[Tie], real: Sequence[Tie] | None, seed: int
) -> Iterator[Score]:
    """The real network, and a random one with as many ties as the model made."""
    made, pairs = len(pair_codes(size, ties)), size * (size - 1) // 2
    low, high = np.triu_indices(size, 1)
    drawn = np.random.default_rng(seed).choice(pairs, made, replace=False)
    yield from _structure(size, low[drawn] * size + high[drawn], "random")
    if real is not None:
        true = pair_codes(size, real)
        # Tie scores are linear in the hits, so their expectation is exact and needs no sample.
        yield from _accuracy(made * len(true) / pairs, made, len(true), "random")
        yield from _structure(size, true, "real")


def _accuracy(hits: float, made: int, true: int, predictor: str) -> Iterator[Score]:
    yield Score("precision", hits / made if made else nan, predictor)
    yield Score("recall", hits / true if true else nan, predictor)
    yield Score("f1", 2 * hits / (made + true) if made + true else nan, predictor)


def _structure(size: int, codes: np.ndarray, predictor: str) -> Iterator[Score]:
    upper = sparse.csr_array((np.ones(len(codes)), np.divmod(codes, size)), shape=(size, size))
    adjacency = upper + upper.T
    degrees = adjacency.sum(axis=1)
    closed = ((adjacency @ adjacency) * adjacency).sum(axis=1)
    yield Score("ties", len(codes), predictor)
    yield Score("density", 2 * len(codes) / (size * (size - 1)), predictor)
    yield Score("mean_degree", 2 * len(codes) / size, predictor)
    yield Score("clustering", (closed / np.maximum(degrees * (degrees - 1), 1)).mean(), predictor)
