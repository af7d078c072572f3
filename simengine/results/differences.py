"""Paired differences on the main metric: between the levels of a factor, and from each baseline.

A pair is the same world and replicate on both sides. Runs that only one side completed are left out.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from statistics import fmean
from typing import Any

from simengine.log.records import to_json
from simengine.results.summary import Group, Place, estimate

Row = dict[str, Any]
Values = Mapping[Place, float]

NOT_BASELINES = ("model", "real", "shortlist_best")
"""The last two are what a model is measured by, and no rivals to it."""
SIGNIFICANT = 0.05
MOST_LEVELS_IN_PAIRS = 8
"""With more levels than this, each is compared with the first alone."""
_LOWER = re.compile(r"(.*_)?(r?mse|mae|mape|error|loss|distance|brier)(_.*)?")
_HIGHER = re.compile(r"(.*_)?(f1|precision|recall|auc|accuracy|r2|jaccard)([_@].*)?")


def better_direction(metric: str) -> str | None:
    """`lower` or `higher`, by the metric's name. None for one such as density, where neither is better."""
    if "_gap" in metric:
        return None
    return "lower" if _LOWER.fullmatch(metric) else "higher" if _HIGHER.fullmatch(metric) else None


def is_ordered(levels: Sequence[Any]) -> bool:
    return all(type(level) in (int, float) for level in levels)


def factor_differences(groups: Sequence[Group]) -> list[Row]:
    """`level` minus `against`. `within` holds the other factors, or is None for the mean over them all."""
    rows: list[Row] = []
    for metric in dict.fromkeys(group.main_metric for group in groups if group.main_metric):
        alike = [group for group in groups if group.main_metric == metric]
        merged: set[str] = set()
        for factor in sorted(alike[0].factors, key=lambda key: key != "model"):
            if factor not in merged:
                along = [key for key in alike[0].factors if key != factor and _goes_with(alike, factor, key)]
                merged.update(along)
                rows += _differences(alike, factor, along, metric)
    _correct([row for row in rows if row["within"] is None])
    _correct([row for row in rows if row["within"] is not None])
    return rows


def baseline_differences(groups: Sequence[Group]) -> list[Row]:
    """The model minus each other predictor, in each condition."""
    rows = []
    for group in groups:
        own = group.values.get(("model", group.main_metric or "", "all"), {})
        # Where agents choose from a shortlist, beating a draw from everyone is the shortlist's doing.
        shortlisted = any(predictor == "shortlist_random" for predictor, _, _ in group.values)
        passed_over = (*NOT_BASELINES, "random") if shortlisted else NOT_BASELINES
        for (predictor, metric, subset), values in group.values.items():
            wanted = predictor not in passed_over and (metric, subset) == (group.main_metric, "all")
            if wanted and (found := _paired([(own, values)])):
                which = {"condition_digest": group.condition.digest, "factors": group.factors}
                about = {"baseline": predictor, "metric": metric, "subset": subset}
                rows.append(which | about | {"uses_truth": bool(group.condition.uses_truth)} | found)
    _correct(rows)
    return rows


def _differences(groups: Sequence[Group], factor: str, along: list[str], metric: str) -> Iterator[Row]:
    levels = list({to_json(group.factors[factor]): group.factors[factor] for group in groups}.values())
    if is_ordered(levels):
        levels.sort()
    others = [key for key in groups[0].factors if key not in (factor, *along)]
    settings: dict[str, dict[str, Group]] = defaultdict(dict)
    for group in groups:
        settings[to_json([group.factors[key] for key in others])][to_json(group.factors[factor])] = group
    few = len(levels) <= MOST_LEVELS_IN_PAIRS
    for against, level in combinations(levels, 2) if few else ((levels[0], one) for one in levels[1:]):
        names = to_json(level), to_json(against)
        sides = [(one[names[0]], one[names[1]]) for one in settings.values() if one.keys() >= set(names)]
        scopes: list[tuple[Row | None, list[tuple[Group, Group]]]] = [(None, sides)]
        if len(settings) > 1:
            scopes += [({key: side[0].factors[key] for key in others}, [side]) for side in sides]
        for subset in ("all", "answered") if factor.partition(".")[0] == "model" else ("all",):
            key = "model", metric, subset
            for within, some in scopes:
                if found := _paired(
                    [(one.values.get(key, {}), two.values.get(key, {})) for one, two in some]
                ):
                    marked = any(group.condition.uses_truth for side in some for group in side)
                    which = {"factor": factor, "level": level, "against": against, "within": within}
                    one, other = some[0]
                    which["along_with"] = [key for key in along if one.factors[key] != other.factors[key]]
                    yield which | {"metric": metric, "subset": subset, "uses_truth": marked} | found


def _goes_with(groups: Sequence[Group], factor: str, key: str) -> bool:
    """Whether the two only ever change together, or `key` is a setting that belongs to each model."""
    own, other, both = (
        len({to_json([group.factors[name] for name in names]) for group in groups})
        for names in ([factor], [key], [factor, key])
    )
    return own == both and (other == both or (factor == "model" and key.startswith("model.")))


def factor_name(row: Row) -> str:
    """Factors that changed together cannot be told apart, so all are named."""
    keys = [row["factor"], *(key for key in row["along_with"] if key != "model.identity")]
    first, *rest = (key.removeprefix("params.") for key in keys)
    return f"{first} (with its {', '.join(rest)})" if rest else first


def _paired(sides: Sequence[tuple[Values, Values]]) -> Row | None:
    pairs: dict[Place, list[tuple[float, float]]] = defaultdict(list)
    for one, other in sides:
        for place, value in one.items():
            if place in other:
                pairs[place].append((value, other[place]))
    if not pairs:
        return None
    found = estimate({place: fmean([one - other for one, other in both]) for place, both in pairs.items()})
    return {"difference": found.pop("mean")} | found


def _correct(family: Sequence[Row]) -> None:
    """Adds `p_adjusted`, the size of the `family`, and a `verdict` that rests on the adjusted value."""
    if not family:
        return
    from simengine.scoring.intervals import holm

    for row, p in zip(family, holm([row["p"] for row in family]), strict=True):
        moved = "higher" if row["difference"] > 0 else "lower"
        good = better_direction(row["metric"])
        clear = moved if good is None else "better" if moved == good else "worse"
        verdict = "untested" if p is None else clear if p <= SIGNIFICANT else "unclear"
        row.update(p_adjusted=p, family=len(family), verdict=verdict)
