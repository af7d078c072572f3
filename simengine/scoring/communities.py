"""Louvain's communities (Blondel et al., 2008). A sweep needs ten thousand, and networkx's are too slow."""

from collections import deque
from itertools import pairwise

import numpy as np
from scipy import sparse


def best_modularity(adjacency: sparse.csr_array) -> float:
    """The modularity of the communities found in a symmetric 0/1 matrix. The search order is seeded."""
    size, total = adjacency.shape[0], adjacency.nnz
    rows, columns = np.repeat(np.arange(size), np.diff(adjacency.indptr)), adjacency.indices
    weights, strengths = np.ones(total), np.diff(adjacency.indptr).astype(float)
    random = np.random.default_rng(0)
    while True:
        starts = np.searchsorted(rows, np.arange(size + 1)).tolist()
        links = list(zip(columns.tolist(), weights.tolist(), strict=True))
        neighbours = [links[start:end] for start, end in pairwise(starts)]
        found = _move_nodes(neighbours, strengths.tolist(), total, random.permutation(size).tolist())
        kept, labels = np.unique(found, return_inverse=True)
        if len(kept) == size:
            return float(1 - weights.sum() / total - ((strengths / total) ** 2).sum())
        size, strengths = len(kept), np.bincount(labels, strengths)
        rows, columns = labels[rows], labels[columns]
        between = rows != columns
        codes, merged = np.unique((rows * size + columns)[between], return_inverse=True)
        (rows, columns), weights = np.divmod(codes, size), np.bincount(merged, weights[between])


def _move_nodes(
    neighbours: list[list[tuple[int, float]]], strengths: list[float], total: int, order: list[int]
) -> list[int]:
    """Move each node to its best community. Only the neighbours of a node that moved are looked at again."""
    labels, sums = list(range(len(order))), strengths.copy()
    queue, queued = deque(order), [True] * len(order)
    while queue:
        node = queue.popleft()
        queued[node] = False
        own, strength = labels[node], strengths[node]
        weight_to = {own: 0.0}
        for other, weight in neighbours[node]:
            label = labels[other]
            weight_to[label] = weight_to[label] + weight if label in weight_to else weight
        sums[own] -= strength
        share = strength / total
        best, most = own, weight_to[own] - sums[own] * share + 1e-9
        for label, weight in weight_to.items():
            if weight > most and (gain := weight - sums[label] * share) > most:
                best, most = label, gain
        sums[best] += strength
        if best != own:
            labels[node] = best
            for other, _ in neighbours[node]:
                if not queued[other] and labels[other] != best:
                    queued[other] = True
                    queue.append(other)
    return labels
