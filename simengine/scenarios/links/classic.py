"""Link prediction: the split of the ties, the five classic scores, and each node's best candidates."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from simengine import Draws
from simengine.scoring import adjacency, degrees, in_threads, places_in_rows, row_blocks, tie_list

METHODS = ("adamic_adar", "jaccard", "common_neighbours", "resource_allocation", "preferential_attachment")
NOBODY = -1
"""Fills a ranking that has fewer candidates than places."""

_BARRED = -(2.0**60)
"""Added to the score of a node with itself and with its neighbours."""
_TIE_BITS = 24
"""Scores that agree but for these last bits of a float (to about 8 digits) count as equal."""
_TIE_MASK = 2**_TIE_BITS - 1
_MOST_WALKS = 10**10


class Split(NamedTuple):
    training: sparse.csr_array
    held_out: sparse.csr_array


def too_large(network: sparse.csr_array) -> str | None:
    """What puts this network beyond link prediction, if anything does."""
    if network.shape[0] > _TIE_MASK:
        return f"has more than {_TIE_MASK:,} nodes, the limit for link prediction"
    if (walks := int((degrees(network) ** 2).sum())) > _MOST_WALKS:
        return f"has {walks:,} walks of two steps, above link prediction's limit of {_MOST_WALKS:,}"
    return None


def split_ties(ids: Sequence[str], ties: Any, share: float, draws: Draws) -> Split:
    """Hold out `share` of the ties. It follows from the node ids and the draws, not the order of a file."""
    size, order = len(ids), np.array(draws.order("split", ids))
    places = np.argsort(order)[np.asarray(ties, dtype=np.int64).reshape(-1, 2)]
    listed = order[tie_list(adjacency(size, places))]
    shuffled = listed[np.argsort(draws.uniforms("held out", len(listed)), kind="stable")]
    cut = min(max(round(len(listed) * share), 1), len(listed) - 1)  # Neither part is ever empty.
    return Split(adjacency(size, shuffled[cut:]), adjacency(size, shuffled[:cut]))


def top_candidates(
    network: sparse.csr_array, ids: Sequence[str], draws: Draws, count: int, methods: Sequence[str] = METHODS
) -> dict[str, np.ndarray]:
    """By method: a row for each node with its `count` best non-neighbours. The draws order equal scores."""
    size, order = len(ids), np.array(draws.order("equal scores", ids))
    scorer = _Scorer(network[order][:, order].sorted_indices())
    # Each node has its own luck, or all nodes would favour the same few strangers.
    luck = np.array(draws.uniforms("equal scores/each", size))
    salts = (luck * 2 ** size.bit_length()).astype(np.int64) & _TIE_MASK
    starts = (luck * size).astype(np.int64)
    local = [method for method in methods if method != "preferential_attachment"]

    def rank(rows: np.ndarray) -> dict[str, np.ndarray]:
        found = {name: _best(scores, salts[rows], count) for name, scores in scorer.products(rows, local)}
        known = scorer.known[rows]
        _fill_with_strangers(list(found.values()), known, starts[rows])
        if "preferential_attachment" in methods:
            popular = _first_free(known, scorer.by_degree, np.zeros_like(rows), count)
            alone = np.flatnonzero(scorer.degree[rows] == 0)
            popular[alone] = _first_free(known[alone], scorer.everyone, starts[rows[alone]], count)
            found["preferential_attachment"] = popular
        return found

    blocks = row_blocks(np.minimum(scorer.known @ scorer.degree + 1, size) + count)
    rankings = {method: np.empty((size, count), dtype=np.int32) for method in methods}
    for rows, found in zip(blocks, in_threads(rank, blocks), strict=True):
        for method, best in found.items():
            rankings[method][order[rows]] = np.where(best == NOBODY, NOBODY, order[best])
    return rankings


def pair_scores(network: sparse.csr_array, one: np.ndarray, other: np.ndarray) -> dict[str, np.ndarray]:
    """By method, for pairs of nodes that are not neighbours."""
    scorer, (rows, places) = _Scorer(network), np.unique(one, return_inverse=True)
    # Rounded, so that sums of the same terms in another order are level.
    found = {name: scores[places, other].round(9) for name, scores in scorer.products(rows, METHODS)}
    return found | {"preferential_attachment": 1.0 * scorer.degree[one] * scorer.degree[other]}


def hits(ranking: np.ndarray, held_out: sparse.csr_array) -> np.ndarray:
    """For each place of each node's ranking: whether it names a held-out tie."""
    rows, places = np.nonzero(ranking != NOBODY)
    found = np.zeros(ranking.shape, dtype=bool)
    if len(rows):
        found[rows, places] = held_out[rows, ranking[rows, places]] > 0
    return found


class _Scorer:
    def __init__(self, network: sparse.csr_array) -> None:
        self.everyone = np.arange(network.shape[0])
        self.degree = degrees(network)
        self.by_degree = np.argsort(-self.degree, kind="stable")
        itself = sparse.eye_array(network.shape[0], format="csr")
        self.known = network + itself
        # [A w | I] @ [A ; barred] scores a node's candidates and bars the rest in one product.
        self._left = sparse.hstack([network, itself], format="csr")
        self._right = sparse.vstack([network, self.known * _BARRED], format="csr")
        # A node with one tie is nobody's common neighbour, so its weight is never used.
        shared, ones = np.maximum(self.degree, 2), np.ones(len(self.degree))
        self._weights = {
            "adamic_adar": np.concatenate([1 / np.log(shared), ones]),
            "resource_allocation": np.concatenate([1 / shared, ones]),
        }

    def products(self, rows: np.ndarray, methods: Sequence[str]) -> Iterator[tuple[str, sparse.csr_array]]:
        left = self._left[rows]
        if "common_neighbours" in methods or "jaccard" in methods:
            common = left @ self._right
            if "common_neighbours" in methods:
                yield "common_neighbours", common
            if "jaccard" in methods:
                union = np.repeat(self.degree[rows], degrees(common)) + self.degree[common.indices]
                yield "jaccard", _with_values(common, common.data / (union - common.data))
        for method, weights in self._weights.items():
            if method in methods:
                yield method, _with_values(left, weights[left.indices]) @ self._right


def _with_values(matrix: sparse.csr_array, values: np.ndarray) -> sparse.csr_array:
    return sparse.csr_array((values, matrix.indices, matrix.indptr), shape=matrix.shape)


def _best(scores: sparse.csr_array, salts: np.ndarray, count: int) -> np.ndarray:
    """The columns of each row's highest positive scores.

    Positive floats sort as their bits do. The last bits give way to the salted column, so that one
    partition of integers picks the best, settles equal scores and remembers whose they were.
    """
    lengths = degrees(scores)
    keys = scores.data.view(np.int64) + 2 ** (_TIE_BITS - 1)
    keys &= ~_TIE_MASK
    keys |= np.repeat(salts.astype(np.int32), lengths) ^ scores.indices
    width = max(lengths.max(), count)
    table = np.full((len(lengths), width), -1, dtype=np.int64)
    table[np.arange(width, dtype=np.int32) < lengths.astype(np.int32)[:, None]] = keys
    table.partition(width - count, axis=1)
    best = np.sort(table[:, width - count :], axis=1)[:, ::-1]
    return np.where(best > 0, (best & _TIE_MASK) ^ salts[:, None], NOBODY)


def _fill_with_strangers(rankings: list[np.ndarray], known: sparse.csr_array, starts: np.ndarray) -> None:
    """Where candidates with a common neighbour run out, go on with those that score zero."""
    if not rankings or not len(short := np.flatnonzero(rankings[0][:, -1] == NOBODY)):
        return
    # Such a row holds every candidate that scores at all, and they are the same for each method.
    named = rankings[0][short]
    rows, places = np.nonzero(named != NOBODY)
    shape = len(short), known.shape[1]
    taken = known[short] + sparse.csr_array((np.ones(len(rows)), (rows, named[rows, places])), shape=shape)
    strangers = _first_free(taken, np.arange(shape[1]), starts[short], named.shape[1])
    filled = np.bincount(rows, minlength=len(short))
    rows, places = np.nonzero(named == NOBODY)
    for ranking in rankings:
        ranking[short[rows], places] = strangers[rows, places - filled[rows]]


def _first_free(taken: sparse.csr_array, sequence: np.ndarray, starts: np.ndarray, count: int) -> np.ndarray:
    """For each row: the first `count` nodes that it has not taken, going round `sequence` from its start."""
    found = np.full((len(starts), count), NOBODY)
    if not len(starts):
        return found
    lengths = np.minimum(degrees(taken) + count, len(sequence))
    rows = np.repeat(np.arange(len(starts)), lengths)
    nodes = sequence[(starts[rows] + places_in_rows(lengths)) % len(sequence)]
    free = taken[rows, nodes] == 0
    rows, nodes = rows[free], nodes[free]
    places = places_in_rows(np.bincount(rows))
    kept = places < count
    found[rows[kept], places[kept]] = nodes[kept]
    return found
