"""Results on stdout. Whatever is printed stays text: no markup, no escape codes."""

import json
import sys
from collections.abc import Iterable, Sequence
from typing import Any

from simengine.text import printable


def say(text: str = "") -> None:
    encoding = sys.stdout.encoding or "utf-8"
    print(printable(text).encode(encoding, "backslashreplace").decode(encoding))


def print_json(value: Any) -> None:
    import orjson

    plain = orjson.loads(orjson.dumps(value, default=_plain, option=orjson.OPT_SERIALIZE_NUMPY))
    print(json.dumps(plain))


def _plain(value: Any) -> Any:
    from decimal import Decimal

    return float(value) if isinstance(value, Decimal) else str(value)


def print_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Columns as wide as their content, so that no number is ever cut short. Numbers align right."""
    listed = list(rows)
    cells = [[_cell(value) for value in row] for row in (header, *listed)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    numeric = [any(isinstance(row[at], int | float) for row in listed) for at in range(len(header))]
    cells.insert(1, ["-" * width for width in widths])
    for row in cells:
        columns = zip(row, widths, numeric, strict=True)
        say(
            "  ".join(
                text.rjust(width) if right else text.ljust(width) for text, width, right in columns
            ).rstrip()
        )


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.3f}" if not value or abs(value) >= 0.01 else f"{value:.3g}"
    return "" if value is None else printable(str(value)).replace("\n", "\\n").replace("\t", " ")
