"""Ties as sorted whole numbers, which NumPy compares quickly."""

from collections.abc import Sequence
from itertools import chain
from typing import Literal

import numpy as np

from simengine.engine.world import Tie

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
