"""Keeping Python's cycle collector out of the hot path."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_ALLOCATIONS = 50_000


@contextmanager
def rare_collections() -> Iterator[None]:
    """Calls in flight outlive the default young generation, and full passes over all worlds follow."""
    usual = gc.get_threshold()
    if not 0 < usual[0] < _ALLOCATIONS:
        yield
        return
    gc.set_threshold(_ALLOCATIONS, *usual[1:])
    try:
        yield
    finally:
        gc.set_threshold(*usual)
