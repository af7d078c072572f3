"""Stable names for JSON-like values."""

from hashlib import sha256
from typing import Any

import orjson


def digest(value: Any) -> str:
    """Sixteen hex digits that depend on the value alone, whatever the order of its keys."""
    return sha256(orjson.dumps(value, option=orjson.OPT_SORT_KEYS)).hexdigest()[:16]
