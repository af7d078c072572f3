"""JSON-like values as text, and stable names for them and for files."""

from functools import lru_cache
from hashlib import file_digest, sha256
from pathlib import Path
from typing import Any

import orjson

_JSON = orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_NON_STR_KEYS


def to_json(value: Any) -> str:
    return orjson.dumps(value, default=_listed, option=_JSON).decode()


def _listed(value: Any) -> list[Any]:
    if isinstance(value, tuple | range):
        return list(value)
    raise TypeError(f"a {type(value).__name__} cannot be stored as JSON")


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
