"""The comparisons that a study names as its primary ones. They are corrected together, and with no others."""

from collections.abc import Iterable, Sequence
from typing import Any

from simengine.digests import to_json
from simengine.document.words import estimate, p_value
from simengine.errors import StudyError, suggest
from simengine.log.reader import Reader
from simengine.log.records import Condition
from simengine.results.differences import (
    CONTROL,
    BaselineDifference,
    Contrast,
    Difference,
    FactorDifference,
    Test,
    against_baseline,
    correct,
    uncontrolled,
)
from simengine.results.levels import label, levels_of, settings_of
from simengine.results.scoring import declared_by
from simengine.results.summary import ConditionSummary
from simengine.scoring.score import family_member
from simengine.study.design import Design
from simengine.study.spec import Comparison, flatten

Row = FactorDifference | BaselineDifference


def read_comparisons(reader: Reader) -> list[Comparison]:
    """The latest that each study of the edition named."""
    studies = [one["study"] for one in reader.studies() if one["study"].get("comparisons")]
    latest = {one["name"]: one["comparisons"] for one in studies}
    distinct = {to_json(one): one for listed in latest.values() for one in listed}
    return [Comparison(**one) for one in distinct.values()]


def as_shown(comparison: Comparison, conditions: Sequence[tuple[Condition, Condition]]) -> Comparison:
    """In the terms of a public page, given each condition as it is and as it is shown."""

    def shown(name: str | None, level: Any) -> Any:
        for real, public in conditions:
            settings = settings_of(real)
            if (key := _key(name, settings)) and level in (settings[key], real.level_names.get(key)):
                return settings_of(public).get(key, level)
        return level

    levels = comparison.levels and tuple(shown(comparison.factor, one) for one in comparison.levels)
    within = {name: shown(name, level) for name, level in flatten(comparison.within).items()}
    return comparison.model_copy(update={"levels": levels, "within": within})


def check_comparisons(design: Design) -> None:
    """Before anything is paid for. A factor that `--set` has fixed for now is no mistake."""
    if not design.comparisons:
        return
    conditions = list({run.condition.id: run.condition for run in design.runs}.values())
    levels = levels_of(conditions)
    groups = [ConditionSummary(one, declared_by(design.setups[one.id]), levels[one.id]) for one in conditions]
    keys = [key for group in groups for key in group.settings]
    metrics = [one.name for group in groups for one in group.declaration.metrics]
    baselines = [one.name for group in groups for one in group.declaration.predictors]
    for one in design.comparisons:
        metric = (one.metric or "").partition(":")[0]
        if metric and metrics and not any(name == metric or family_member(name, metric) for name in metrics):
            raise _unknown("metric", metric, metrics)
        if one.baseline and baselines and one.baseline not in baselines:
            raise _unknown("baseline", one.baseline, baselines)
        wanted = [*flatten(one.within).items(), *((one.factor, level) for level in one.levels or [None])]
        for name, level in wanted:
            if name and not _key(name, keys):
                raise _unknown("factor", name, keys)
            key = _key(name, groups[0].factors)
            if key and level is not None and not _at_level(groups, key, level):
                raise _unknown(f"level of {key}", level, [group.levels.names[key] for group in groups])


def primary_differences(
    groups: Sequence[ConditionSummary], comparisons: Sequence[Comparison]
) -> list[list[Row]]:
    """For each comparison, its tests. Models are never pooled, so each has its own."""
    found = [_rows([one for one in groups if one.main_metric], comparison) for comparison in comparisons]
    if family := [row for rows in found for row in rows]:
        correct(family)
    return found


def in_sentence(row: Row) -> str:
    if isinstance(row, FactorDifference):
        compared, within = f"{row.name} {row.level_name} minus {row.against_name}", row.within_names
    else:
        compared, within = f"the model minus {row.baseline}", row.level_names
    compared += f", with {label(within)}" if within else ""
    truth = " The truth was used." if row.uses_truth else ""
    return (
        f"Primary comparison, {compared}: {row.measure} {estimate(row.value, '+')}. {_verdict(row)}.{truth}"
    )


def _verdict(row: Difference) -> str:
    if row.too_few:
        return "Too few runs to tell"
    if row.verdict == "equivalent":
        p = p_value(row.p_equivalent)
        return f"They are equivalent within {row.margin:g} (two one-sided tests, adjusted p {p})"
    words = f"The first is {row.verdict}" if row.clear else "There is no clear difference"
    unsure = f", nor equivalence within {row.margin:g}" if row.margin and not row.clear else ""
    return f"{words} (adjusted p {p_value(row.p_adjusted)}){unsure}"


def _rows(groups: list[ConditionSummary], wanted: Comparison) -> list[Row]:
    for name, level in flatten(wanted.within).items():
        groups = _at_level(groups, _key(name, groups[0].settings) or "", level) if groups else []
    if not groups:
        return []
    metric, _, subset = (wanted.metric or groups[0].main_metric or "").partition(":")
    test = Test(groups[0].declaration.metric(metric), subset or "all", wanted.margin)
    if baseline := wanted.baseline:
        groups = list(uncontrolled(groups))
        tests = [
            test._replace(subset=subset or one.common_subset(baseline, metric) or "all") for one in groups
        ]
        return list(filter(None, map(against_baseline, groups, [baseline] * len(groups), tests)))
    if not (factor := _key(wanted.factor, groups[0].factors)):
        return []
    contrast = Contrast(groups if factor == CONTROL else uncontrolled(groups), factor)
    pairs = list(contrast.pairs())
    if wanted.levels:
        ends = [
            one.factors[factor] for level in wanted.levels for one in _at_level(groups, factor, level)[:1]
        ]
        pairs = [contrast.sides(*ends)] if len(ends) == 2 else []
    pinned = [_key(name, groups[0].factors) for name in flatten(wanted.within)]
    fixed = list(dict.fromkeys(filter(None, [*contrast.model_keys, *pinned])))
    return [row for sides in pairs for row in contrast.differences(sides, fixed, test)]


def _key(name: str | None, keys: Iterable[str]) -> str | None:
    """A param may be named without `params.`, as in a data frame."""
    return next((key for key in keys if key in (name, f"params.{name}")), None)


def _at_level(groups: Sequence[ConditionSummary], key: str, level: Any) -> list[ConditionSummary]:
    return [one for one in groups if level in (one.settings.get(key), one.levels.names.get(key))]


def _unknown(kind: str, name: object, known: Iterable[str]) -> StudyError:
    return StudyError(
        f"A comparison names the {kind} '{name}', which the study lacks. "
        f"{suggest(str(name), dict.fromkeys(known))}"
    )
