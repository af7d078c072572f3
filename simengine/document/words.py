"""Names and numbers as a reader sees them."""

from collections.abc import Iterable
from math import floor, log10
from typing import NamedTuple

from simengine.document.marks import Value


class Number(NamedTuple):
    """A cell that aligns right."""

    text: str
    interval: str = ""

    def __str__(self) -> str:
        return f"{self.text} {self.interval}".strip()


def in_words(name: str) -> str:
    return name.removeprefix("params.").replace("_", " ")


def sentences(*parts: str | None) -> str:
    """Those that apply, as one paragraph."""
    return " ".join(filter(None, parts))


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def listed(words: Iterable[str], most: int = 8) -> str:
    names = list(dict.fromkeys(words))
    if len(names) > most:
        names[most - 1 :] = [f"{len(names) - most + 1:,} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def number(value: float) -> Number:
    if isinstance(value, int):
        return Number(f"{value:,}")
    return Number(f"{value:{_format(abs(value))}}")


def estimate(value: Value | None, sign: str = "") -> Number | None:
    """A mean or a difference, with its interval if it has one."""
    if not value or value.mean is None:
        return None
    ends = [end for end in value[1:] if end is not None]
    spec = sign + _format(max(map(abs, [value.mean, *ends])))
    # An end that rounded to zero would hide which side of it the interval is on.
    if spec.endswith("f") and any(end and not float(f"{end:{spec}}") for end in ends):
        spec = f"{sign}.{int(spec[:-1].partition('.')[2]) + 1}f"
    return Number(f"{value.mean:{spec}}", f"[{ends[0]:{spec}}, {ends[1]:{spec}}]" if len(ends) == 2 else "")


def share(part: float, whole: float = 1) -> str:
    value = part / whole if whole else 0
    return "under 0.1%" if 0 < value < 0.001 else f"{value:.1%}"


def p_value(value: float | None) -> Number | None:
    return None if value is None else Number("<0.001" if value < 0.001 else f"{value:.3f}")


def _format(size: float) -> str:
    if size >= 1e12 or 0 < size < 1e-7:
        return ".2e"
    if 0 < size < 0.01:
        return f".{1 - floor(log10(size))}f"
    return ".0f" if size >= 1000 else ".1f" if size >= 100 else ".3f"
