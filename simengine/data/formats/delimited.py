"""Text files: CSV, TSV, and whatever else a spreadsheet's "save as" gives."""

import csv
import io
import re
import unicodedata
from collections import Counter
from itertools import islice

from simengine.data.formats import limits
from simengine.data.formats.grid import Grid
from simengine.errors import DataError

_SEPARATORS = "\t;,|"
_SAMPLE_CHARACTERS = 1_000_000
_WINDOWS = "windows-1252"
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[,;]*(?=[\r\n])', re.IGNORECASE)
_ATTRIBUTE_DICT = re.compile(r" \{(?:'weight': ([^,}\n]+))?[^\r\n]*")


def decode(name: str, content: bytes, encoding: str | None, notes: list[str]) -> str:
    """By the encoding given, or else by a byte-order mark, as UTF-8, or as Windows saves Western text."""
    from bs4 import UnicodeDammit

    read = UnicodeDammit(content, [encoding] if encoding else [], user_encodings=["utf-8", _WINDOWS])
    used, text = read.original_encoding or "", read.unicode_markup or ""
    if encoding and used.replace("_", "-") != encoding.lower().replace("_", "-"):
        raise DataError(f"{name} is not text in the encoding '{encoding}'. Correct it, or leave it out.")
    remedy = 'Save it as "CSV UTF-8", or name its encoding, as in encoding = "cp1251".'
    if not encoding and (read.contains_replacement_characters or not used.startswith(("utf", _WINDOWS))):
        raise DataError(f"{name} is not text in UTF-8, UTF-16 or Windows-1252. {remedy}")
    if not encoding and used == _WINDOWS and (word := re.search(r"\w{0,20}[^\0-\x7f]\w{0,20}", text)):
        notes.append(f"{name} was read as Windows-1252, giving '{word[0]}'. Is that wrong? {remedy}")
    return unicodedata.normalize("NFC", text.removeprefix("\ufeff").replace("\xa0", " "))


def text_grid(name: str, text: str, *, spaces: bool = False) -> Grid:
    """`spaces` lets spaces separate the cells of a file that has no other separator, as in an edge list."""
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise DataError(f"{name}, line {line} has a NUL character, so it is not plain text. Save it as CSV.")
    limits.check(name, text.count("\n"), limits.MOST_ROWS, "lines")
    if declared := _SEPARATOR_LINE.match(text):
        separator, text = declared[1], text[declared.end() :]
    else:
        separator = _separator(text[:_SAMPLE_CHARACTERS])
    if spaces and not separator:
        # networkx ends each line of an edge list with a dict, and a comment may follow.
        text = re.sub(r"[ \t]#.*", "", _ATTRIBUTE_DICT.sub(lambda found: f" {found[1] or ''}", text))
        separator, text = " ", re.sub(r"(?<! ) +(?=\r?$)", "", text.replace("\t", " "), flags=re.MULTILINE)
    separator = separator or ","
    limits.check(name, text.count(separator), limits.MOST_CELLS, "cells")
    grid = Grid(name, [], [], spaced=separator == " ", likely_decimal=None if separator == ";" else ".")
    file = io.StringIO(text, newline="")
    reader = csv.reader(file, delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for row in reader:
            if any(cells := list(map(str.strip, row))):
                grid.rows.append(cells)
                grid.lines.append(line)
            line = reader.line_num + 1
    except csv.Error as error:
        raise DataError(
            f"{name}, line {line} cannot be read ({error}). Look for a quotation mark that is not closed, or "
            'that is inside a quoted cell and not doubled ("").'
        ) from None
    return grid


def _separator(sample: str) -> str | None:
    """The one that cuts the most lines into the same number of cells. Decimal commas lose a draw."""
    best, best_fit = None, (False, 0)
    for separator in _SEPARATORS:
        reader = csv.reader(io.StringIO(sample, newline=""), delimiter=separator, skipinitialspace=True)
        try:
            rows = [row for row in islice(reader, 200) if "".join(row).strip() and not is_comment(row)]
        except csv.Error:
            continue
        widths = Counter(len(row) for row in rows if len(row) > 1)
        # Rows of different lengths, as in an adjacency list, count for half.
        even = len(widths) == 1 and widths.total() == len(rows)
        fit = even, widths.total() + max(widths.values(), default=0)
        if fit > best_fit and 4 * widths.total() >= len(rows):
            best, best_fit = separator, fit
    return best


def is_comment(row: list[str]) -> bool:
    """Such as "# exported on Monday", but not an id such as #12 or a column named #."""
    return row[0][:1] in ("#", "%") and (" " in row[0] or not any(row[1:])) and not row[0][1:].isdecimal()
