"""Names and numbers as a reader sees them."""

from collections.abc import Iterable, Mapping
from math import floor, log10
from typing import Any

from simengine.document.blocks import Number

_NAMES = {
    "f1": "F1",
    "auc": "AUC",
    "mse": "MSE",
    "mae": "MAE",
    "rmse": "RMSE",
    "glms": "GLMS",
    "gsign": "G-Sign",
    "pagerank": "PageRank",
    "adamic_adar": "Adamic-Adar",
    "jaccard": "Jaccard",
    "random": "chance",
    "shortlist_random": "chance within the shortlist",
    "shortlist_best": "best within the shortlist",
    "tuned_f1": "tuned F1",
}
_SUBSETS = {"missing": "hidden cells", "filtered": "readings filtered too", "answered": "answered by all"}


def spoken(name: str) -> str:
    return _NAMES.get(name, name.removeprefix("params.").replace("_", " "))


def metric_name(metric: str, subset: str = "all") -> str:
    return spoken(metric) + f" ({_SUBSETS.get(subset, spoken(subset))})" * (subset != "all")


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def listed(words: Iterable[str], most: int = 8) -> str:
    names = list(dict.fromkeys(words))
    if len(names) > most:
        names[most - 1 :] = [f"{len(names) - most + 1:,} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def number(value: float | None, sign: str = "") -> Number | None:
    if value is None:
        return None
    return Number(f"{value:{sign},}" if isinstance(value, int) else f"{value:{sign}{_format(abs(value))}}")


def estimate(row: Mapping[str, Any] | None, key: str = "mean", sign: str = "") -> Number | None:
    """A mean or a difference, with its interval if it has one."""
    if not row or row[key] is None:
        return None
    ends = [row[end] for end in ("low", "high") if row.get(end) is not None]
    spec = sign + _format(max(map(abs, [row[key], *ends])))
    # An end that rounded to zero would hide which side of it the interval is on.
    if spec.endswith("f") and any(end and not float(f"{end:{spec}}") for end in ends):
        spec = f"{sign}.{int(spec[:-1].partition('.')[2]) + 1}f"
    return Number(f"{row[key]:{spec}}", f"[{ends[0]:{spec}}, {ends[1]:{spec}}]" if len(ends) == 2 else "")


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
