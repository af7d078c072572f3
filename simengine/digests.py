"""Stable names for JSON-like values and for files."""

from functools import lru_cache
from hashlib import file_digest, sha256
from pathlib import Path
from typing import Any

import orjson


def digest(value: Any) -> str:
    """Sixteen hex digits that depend on the value alone, whatever the order of its keys."""
    return sha256(orjson.dumps(value, option=orjson.OPT_SORT_KEYS)).hexdigest()[:16]


def file_checksum(path: Path) -> str:
    state = path.stat()
    return _checksum(path.resolve(), state.st_size, state.st_mtime_ns)


@lru_cache(maxsize=64)
def _checksum(path: Path, size: int, modified: int) -> str:
    with path.open("rb") as file:
        return file_digest(file, "sha256").hexdigest()
