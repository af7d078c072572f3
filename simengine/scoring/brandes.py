"""Betweenness by Brandes' algorithm, with a batch of sources in each matrix product."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components, dijkstra

from simengine.errors import DataError
from simengine.scoring.sparse import BLOCK_CELLS, Progress, degrees, in_threads, silent, tie_list

_SPARSE_COST = 20
"""A step of a sparse-times-sparse product takes about as long as this many of a sparse-times-dense one."""
_DEEP = 100
"""Beyond this many levels, the fixed cost of each product outweighs what a batch saves."""
_MOST_LEVELS = 4_000_000
"""Over all sampled sources."""
_UNSEEN = -1


def betweenness(
    network: sparse.csr_array, sources: Sequence[int] | None = None, progress: Progress = silent
) -> np.ndarray:
    """Normalised as in networkx. Given `sources`, a uniform sample of nodes, an unbiased estimate."""
    size = network.shape[0]
    if size < 3:
        return np.zeros(size)
    depth = _depth(network)
    if sources is not None and depth * len(sources) > _MOST_LEVELS:
        raise DataError(
            f"The network has paths of {depth:,.0f} steps, too long to follow from {len(sources):,} sources. "
            f"Set sources to {max(2, _MOST_LEVELS // depth):,.0f} or fewer."
        )
    if sources is None and depth > _DEEP:
        values = _one_source_at_a_time(network)
        progress(size, size)
    else:
        starts = np.arange(size) if sources is None else np.asarray(sources)
        # A node is never inside a path from itself, so its estimate rests on the other sources alone.
        samples = len(starts) - np.bincount(starts, minlength=size)
        values = _in_batches(network, starts, progress) / (np.maximum(samples, 1) * (size - 2))
    if not np.isfinite(values).all():
        raise DataError("The network has too many shortest paths to count (over 1e308). Audit a part of it.")
    return values


def _depth(network: sparse.csr_array) -> float:
    """How far the largest component reaches from one of its nodes."""
    labels = connected_components(network, directed=False)[1]
    distances = dijkstra(network, indices=np.argmax(labels == np.bincount(labels).argmax()))
    return distances[np.isfinite(distances)].max()


def _one_source_at_a_time(network: sparse.csr_array) -> np.ndarray:
    import rustworkx

    graph = rustworkx.PyGraph()
    graph.add_nodes_from(range(network.shape[0]))
    graph.add_edges_from_no_data(list(map(tuple, tie_list(network).tolist())))
    found = rustworkx.betweenness_centrality(graph)
    return np.array([found[node] for node in range(network.shape[0])])


def _in_batches(network: sparse.csr_array, starts: np.ndarray, progress: Progress) -> np.ndarray:
    size = network.shape[0]
    width = max(8, BLOCK_CELLS // 2 // size)
    batches = [starts[first : first + width] for first in range(0, len(starts), width)]
    total = np.zeros(size)
    for done, part in enumerate(in_threads(partial(_dependencies, network), batches), start=1):
        total += part
        progress(min(done * width, len(starts)), len(starts))
    return total


def _dependencies(network: sparse.csr_array, sources: np.ndarray) -> np.ndarray:
    """For each node, its share of the shortest paths from these sources. A cell is (node, source)."""
    size, width = network.shape[0], len(sources)
    depth = np.full(size * width, _UNSEEN, dtype=np.int32)
    paths, share = np.zeros(size * width), np.zeros(size * width)
    cost = np.repeat(degrees(network).astype(np.int32), width)

    def spread(cells: np.ndarray, values: np.ndarray, level: int) -> tuple[np.ndarray, np.ndarray]:
        """The cells at `level` that neighbour these cells, and the sum of the values that reach each."""
        if cost[cells].sum(dtype=np.int64) * _SPARSE_COST > (network.nnz + 4 * size) * width:
            dense = np.zeros(size * width)
            dense[cells] = values
            sums = (network @ dense.reshape(size, width)).ravel()
            reached = np.flatnonzero((depth == level) & (sums > 0))
            return reached, sums[reached]
        nodes, columns = np.divmod(cells.astype(np.int32), width)
        product = sparse.csr_array((values, (columns, nodes)), shape=(width, size)) @ network
        reached = product.indices * width + np.repeat(np.arange(width), np.diff(product.indptr))
        wanted = depth[reached] == level
        return reached[wanted], product.data[wanted]

    levels: list[np.ndarray] = []
    cells, counts = sources * width + np.arange(width), np.ones(width)
    while len(cells):
        depth[cells], paths[cells] = len(levels), counts
        levels.append(cells)
        cells, counts = spread(cells, counts, _UNSEEN)
    if not np.isfinite(paths).all():
        return np.full(size, np.nan)
    for level in range(len(levels) - 1, 1, -1):
        cells = levels[level]
        parents, sums = spread(cells, (1 + share[cells]) / paths[cells], level - 1)
        share[parents] = paths[parents] * sums
    return share.reshape(size, width).sum(axis=1)
