"""Numbers as people write them: 1234.5, 1,234.5, 1.234,5 and 1 234,5."""

import re
import unicodedata
from collections.abc import Iterable
from math import isfinite

MISSING = frozenset({"", "na", "n/a", "#n/a", "n.a.", "nan", "null", ".", "-", "--", "\u2013", "\u2014"})
"""What stands for "no number" in a column of numbers. In a column of words these are answers."""


def _pattern(mark: str, group: str) -> re.Pattern[str]:
    whole = rf"\d+|[1-9]\d{{0,2}}(?:[{group} '\u2019]\d{{3}})+"
    return re.compile(rf"[+-]?(?:(?:{whole})(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+-]?\d+)?", re.ASCII)


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}
_PLAIN = {".": str.maketrans("", "", ", '\u2019"), ",": str.maketrans(",", ".", ". '\u2019")}


def parse(text: str, mark: str) -> float | None:
    """The finite number that the text spells with this decimal mark, if it spells one."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).replace("\u2212", "-")
    if not _PATTERNS[mark].fullmatch(text):
        return None
    number = float(text.translate(_PLAIN[mark]))
    return number if isfinite(number) else None


def is_number(text: str) -> bool:
    return parse(text, ".") is not None or parse(text, ",") is not None


def marks_shown(texts: Iterable[str]) -> dict[str, str]:
    """Each decimal mark that some text cannot be read without, with that text."""
    shown: dict[str, str] = {}
    for text in texts:
        if "." in text or "," in text:
            fits = [mark for mark in ".," if parse(text, mark) is not None]
            if len(fits) == 1:
                shown.setdefault(fits[0], text)
    return shown
