"""Keeping Python's cycle collector out of the hot path."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_ALLOCATIONS = 50_000


@contextmanager
def rare_collections() -> Iterator[None]:
    """Rows being read and calls in flight outlive the young generation, which sets off full passes."""
    usual = gc.get_threshold()
    if not 0 < usual[0] < _ALLOCATIONS:
        yield
        return
    gc.set_threshold(_ALLOCATIONS, *usual[1:])
    try:
        yield
    finally:
        gc.set_threshold(*usual)
