"""Networks as sparse matrices and as sorted codes, and sums over them in blocks of bounded memory."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain
from typing import Any, Literal, TypeVar

import numpy as np
from scipy import sparse

from simengine.engine.world import Tie

T = TypeVar("T")
R = TypeVar("R")

Progress = Callable[[int, int], None]
"""Called with (done, total)."""

BLOCK_CELLS = 2**19
_MOST_THREADS = 8


def silent(done: int, total: int) -> None:
    """The progress that nobody watches."""


def adjacency(size: int, ties: Any) -> sparse.csr_array:
    """The symmetric 0/1 matrix of these pairs. Direction, repeats and self-ties are dropped."""
    ends = np.asarray(ties, dtype=np.int32).reshape(-1, 2)
    ends = ends[ends[:, 0] != ends[:, 1]]
    both = np.concatenate([ends, ends[:, ::-1]])
    matrix = sparse.csr_array((np.ones(len(both)), tuple(both.T)), shape=(size, size))
    matrix.data[:] = 1
    return matrix


def degrees(network: sparse.csr_array) -> np.ndarray:
    return np.diff(network.indptr).astype(np.int64)


def tie_list(network: sparse.csr_array) -> np.ndarray:
    """Each tie once, as a row (low, high), sorted."""
    low = np.repeat(np.arange(network.shape[0]), degrees(network))
    return np.column_stack([low, network.indices])[low < network.indices]


def places_in_rows(lengths: np.ndarray) -> np.ndarray:
    """For rows of these lengths laid end to end: each entry's place in its row."""
    return np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)


def row_blocks(widths: np.ndarray) -> list[np.ndarray]:
    """All rows, in blocks of like width that each fit a rectangle of BLOCK_CELLS, or are a single row."""
    order = np.argsort(-widths, kind="stable")
    blocks, start = [], 0
    while start < len(order):
        height = max(1, BLOCK_CELLS // max(1, int(widths[order[start]])))
        blocks.append(order[start : start + height])
        start += height
    return blocks


def in_threads(work: Callable[[T], R], jobs: Sequence[T]) -> Iterator[R]:
    """The results in order. SciPy's products release the GIL, so threads share the work and the matrix."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    threads = min(cores, _MOST_THREADS, len(jobs))
    if threads < 2:
        yield from map(work, jobs)
        return
    # Only a few jobs are queued, so results cannot pile up and Ctrl-C waits for no more than those.
    pending: deque[Future[R]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for job in jobs:
            pending.append(pool.submit(work, job))
            if len(pending) > threads:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)


Rule = Literal["either", "both", "directed"]
"""What makes a tie: either names the other, both do, or each naming counts on its own."""
Ties = Sequence[Tie] | np.ndarray


def tie_array(ties: Ties) -> np.ndarray:
    if isinstance(ties, np.ndarray):
        return ties.astype(np.int64).reshape(-1, 2)
    return np.fromiter(chain.from_iterable(ties), np.int64, 2 * len(ties)).reshape(-1, 2)


def pair_codes(size: int, ties: Ties, rule: Rule = "either", directed: bool = True) -> np.ndarray:
    """Each tie once, as low * size + high (or source * size + target under `directed`), sorted.

    A tie that is not `directed` stands for both namings.
    """
    ends = tie_array(ties)
    source, target = ends[ends[:, 0] != ends[:, 1]].T
    if rule == "either" or (rule == "both" and not directed):
        return _distinct(np.minimum(source, target) * size + np.maximum(source, target))
    forward, backward = source * size + target, target * size + source
    if rule == "both":
        return _distinct(forward[(source < target) & np.isin(forward, backward)])
    return _distinct(forward if directed else np.concatenate([forward, backward]))


def _distinct(codes: np.ndarray) -> np.ndarray:
    codes = np.sort(codes)
    return codes[np.diff(codes, prepend=-1) != 0]
