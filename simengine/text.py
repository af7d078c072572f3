"""Keeping text from users and models inert, in a terminal, a prompt or a spreadsheet."""

import codecs
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pyarrow as pa

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """The text with every character that could drive a terminal written as an escape."""
    return _CONTROLS.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def one_line(text: str) -> str:
    """The text on a single line, so that a cell cannot forge a line of a prompt."""
    return " ".join(_CONTROLS.sub(" ", text).split())


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def aligned(header: Sequence[tuple[str, bool]], rows: Iterable[Sequence[object]]) -> Iterator[str]:
    """A table's lines, with no cell cut short. The header says of each column whether it aligns right."""
    cells = [
        [printable(str(cell)).replace("\n", "\\n").replace("\t", " ") for cell in row]
        for row in ([name for name, _ in header], *rows)
    ]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells[0], ["-" * width for width in widths], *cells[1:]:
        columns = zip(row, widths, header, strict=True)
        padded = [text.rjust(size) if right else text.ljust(size) for text, size, (_, right) in columns]
        yield "  ".join(padded).rstrip()


_LONGEST_CELL = 32_767
_CUT = " [cut]"
# A leading apostrophe is guarded too, so that dropping one always gives the original back.
_LIVE = re.compile(r"['\t\r\n]|\s*[-=+@\uff0b\uff0d\uff1d\uff20]")
_NUMBER = re.compile(r"-[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?")


def inert(text: str) -> str:
    """The text as a cell: behind an apostrophe if a spreadsheet would run it."""
    text = text.replace("\0", "\ufffd")
    if _LIVE.match(text) and not _NUMBER.fullmatch(text):
        text = f"'{text}"
    # Excel starts a new, unguarded cell with whatever does not fit.
    return text if len(text) <= _LONGEST_CELL else text[: _LONGEST_CELL - len(_CUT)] + _CUT


def unique_names(names: Iterable[str]) -> list[str]:
    """Column names, with _2, _3, ... after any that is taken."""
    taken: dict[str, None] = {}
    for name in names:
        choice, count = name, 1
        while choice in taken:
            count += 1
            choice = f"{name}_{count}"
        taken[choice] = None
    return list(taken)


def write_csv(path: str | Path, table: "pa.Table | Sequence[Mapping[str, Any]]") -> None:
    """Write an Arrow table, or rows that all have the first one's keys. Numbers keep every digit."""
    import pyarrow as pa
    from pyarrow import csv

    table = table if isinstance(table, pa.Table) else pa.Table.from_pylist(list(table))
    names = [inert(name) for name in table.column_names]
    with open(path, "wb") as file:
        file.write(codecs.BOM_UTF8)  # Without it, Excel garbles every name that is not ASCII.
        csv.write_csv(table.slice(0, 0).rename_columns(names), file)
        for batch in table.to_batches(1 << 17):
            guarded = pa.record_batch([_guard(column) for column in batch.columns], names)
            csv.write_csv(guarded, file, csv.WriteOptions(include_header=False))


def _guard(column: "pa.Array") -> "pa.Array":
    import pyarrow as pa

    if pa.types.is_primitive(column.type) or pa.types.is_decimal(column.type) or column.type == pa.null():
        return column
    coded = column.cast(pa.string()).dictionary_encode()
    return pa.array(map(inert, coded.dictionary.to_pylist()), pa.string()).take(coded.indices)
