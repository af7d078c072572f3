"""A study's scores as tables in the terminal. `--json` has every row that is left out here."""

import textwrap
from collections import Counter
from collections.abc import Sequence
from typing import Any

from simengine.cli.output import print_table, say
from simengine.results.cautions import caveats
from simengine.results.differences import Row, factor_name
from simengine.results.findings import interval_text
from simengine.results.results import Results
from simengine.results.summary import label, level_name
from simengine.text import plural

_MOST_IN_FULL = 4
"""With more conditions than this, each gets one line, and baselines show their main metric alone."""
_POSITION = ("choice_rate", "position_biased")
_STRUCTURE = {
    "f1:different_households": "f1 across homes",
    "degree_distance": "degree dist.",
    "largest_component": "component",
    "path_length": "path",
    "diameter": "diameter",
    "modularity": "modularity",
    "position_effect": "position",
}
_MOST_DETAILS = 8
_MOST_DIFFERENCES = 40
_MARKS = {"better": " <", "worse": " >"}


def print_results(results: Results) -> None:
    found = results.findings()
    summary = found["summary"]
    for line in caveats(summary):
        say(line)
    for scenario in dict.fromkeys(condition["scenario"] for condition in summary):
        _print_scores([one for one in summary if one["scenario"] == scenario], found["baselines"])
    _print_differences(found["differences"])
    _print_answers(found["answers"])
    main = (one for condition in summary for one in _scores(condition, condition["main_metric"]).values())
    for covers in dict.fromkeys(one["covers"] for one in main):
        _paragraph(f"95% intervals cover {covers}.")
    problems = Counter(
        (one.status, one.reason) for one in results.run_results.values() if one.status != "complete"
    )
    for (status, reason), count in problems.most_common(10):
        say(f"{plural(count, 'run')} {status}, and left out of the scores: {reason}")
    counts = sum((Counter(condition["counts"]) for condition in summary), Counter())
    if counts:
        say("Counted: " + ", ".join(f"{name.replace('_', ' ')} {count:,}" for name, count in counts.items()))
    for warning in found["warnings"]:
        _paragraph(f"Warning: {warning['message']}")


def _paragraph(text: str, indent: str = "") -> None:
    say(
        textwrap.fill(
            text, 110, initial_indent=indent, subsequent_indent=f"{indent}  ", break_on_hyphens=False
        )
    )


def _scores(condition: Row, metric: str | None) -> dict[str, Row]:
    """By predictor. A headline may name a subset, as in `mse:missing`."""
    return {
        one["predictor"]: one
        for one in condition["scores"]
        if metric == (one["metric"] if one["subset"] == "all" else f"{one['metric']}:{one['subset']}")
    }


def _levels(condition: Row) -> list[str]:
    return [
        textwrap.shorten(level_name(one), 60) if " " in str(one) else level_name(one)
        for one in condition["factors"].values()
    ]


def _print_scores(conditions: Sequence[Row], baselines: Sequence[Row]) -> None:
    scores = [score for condition in conditions for score in condition["scores"] if score["subset"] == "all"]
    present = list(dict.fromkeys(score["metric"] for score in scores))
    headline = conditions[0]["headline"]
    metrics = [metric for metric in headline if any(_scores(one, metric) for one in conditions)] or present
    in_full = len(conditions) <= _MOST_IN_FULL
    verdicts = {(row["condition_digest"], row["baseline"]): row["verdict"] for row in baselines}
    rows = []
    for condition in conditions:
        runs = f"{condition['runs'].get('complete', 0)}/{sum(condition['runs'].values())}"
        lead = [*_levels(condition), runs, condition["failed_turns"]]
        columns = [_scores(condition, metric) for metric in metrics]
        predictors = list(dict.fromkeys(name for column in columns for name in column)) or ["model"]
        for predictor in predictors if in_full else ["model"]:
            verdict = verdicts.get((condition["condition_digest"], predictor))
            marked = predictor + "*" * bool(condition["uses_truth"])
            rows.append(
                [*lead, marked, *_cells(columns, predictor), verdict if verdict != "untested" else None]
            )
            lead = [None] * len(lead)
    if not in_full and (real := _shared_reference(conditions, metrics)):
        rows.append([*[None] * len(lead), "real", *_cells(real, "real"), None])
    names = [factor.removeprefix("params.") for factor in conditions[0]["factors"]]
    header = [*names, "runs", "failed turns", "predictor", *metrics, "the model is"]
    width = len(header) - (not any(row[-1] for row in rows))
    say()
    print_table(header[:width], [row[:width] for row in rows])
    say()
    if not in_full:
        _print_baselines(conditions, names, verdicts)
    if any(one["metric"] == "largest_component" for one in scores):
        if in_full:
            _print_structure(conditions)
        else:
            _print_structure_by_line(conditions, names)


def _print_structure_by_line(conditions: Sequence[Row], names: Sequence[str]) -> None:
    metrics = list(_STRUCTURE)
    rows = [
        [*_levels(one), *(_scores(one, metric).get("model", {}).get("mean") for metric in metrics)]
        for one in conditions
    ]
    if real := _shared_reference(conditions, metrics):
        rows.append(["real", *[None] * (len(names) - 1), *(one.get("real", {}).get("mean") for one in real)])
    print_table([*names, *_STRUCTURE.values()], rows)
    say()


def _print_structure(conditions: Sequence[Row]) -> None:
    """The rest of each simulated network's shape, beside the real one's."""
    columns = {" ".join(_levels(one)) or "model": (one, "model") for one in conditions}
    tables = [
        {(s["metric"], s["subset"]): s["mean"] for s in one["scores"] if s["predictor"] == "real"}
        for one in conditions
    ]
    if tables[0] and all(table == tables[0] for table in tables):
        columns["real"] = conditions[0], "real"
    rows = structure_rows([(one["scores"], predictor) for one, predictor in columns.values()])
    print_table(["", *columns], [row for row in rows if row[0] not in conditions[0]["headline"]])
    say()


def structure_rows(columns: Sequence[tuple[Sequence[Row], str]]) -> list[list[Any]]:
    """A row for each metric of a network, with the means of one predictor in each column."""
    means = [
        {
            one["metric"] + f" ({one['subset'].replace('_', ' ')})" * (one["subset"] != "all"): float(
                one["mean"]
            )
            for one in scores
            if one["predictor"] == predictor and one["metric"] not in _POSITION
        }
        for scores, predictor in columns
    ]
    return [
        [name, *(one.get(name) for one in means)]
        for name in dict.fromkeys(key for one in means for key in one)
    ]


def _cells(columns: Sequence[dict[str, Row]], predictor: str) -> list[Any]:
    """The first metric with its interval, and the mean of each other one."""
    found = [column.get(predictor) for column in columns]
    return [
        one and (interval_text(one, "mean", "") if place == 0 and one["low"] is not None else one["mean"])
        for place, one in enumerate(found)
    ]


def _shared_reference(conditions: Sequence[Row], metrics: Sequence[str]) -> list[dict[str, Row]] | None:
    """The real network's figures, if they are the same under every condition."""
    tables = [[_scores(condition, metric) for metric in metrics] for condition in conditions]
    real = [[column.get("real", {}).get("mean") for column in table] for table in tables]
    return tables[0] if any(real[0]) and all(one == real[0] for one in real) else None


def _print_baselines(
    conditions: Sequence[Row], names: Sequence[str], verdicts: dict[tuple[str, str], str]
) -> None:
    columns = [_scores(condition, condition["main_metric"]) for condition in conditions]
    predictors = list(dict.fromkeys(name for column in columns for name in column))
    if len(predictors) < 2:
        return
    rows = []
    for condition, column in zip(conditions, columns, strict=True):
        marks = {
            name: _MARKS.get(verdicts.get((condition["condition_digest"], name), ""), "") for name in column
        }
        marks["model"] = "*" * bool(condition["uses_truth"])
        cells = [
            f"{column[name]['mean']:.3f}{marks[name]}" if name in column else None for name in predictors
        ]
        rows.append([*_levels(condition), *cells])
    metric = next(one["main_metric"] for one in conditions if one["main_metric"])
    say(f"{metric} beside the baselines (> clearly better than the model, < clearly worse):")
    print_table([*names, *predictors], rows)
    say()


def _print_differences(differences: Sequence[Row]) -> None:
    overall = [row for row in differences if row["within"] is None and row["p"] is not None]
    if not overall:
        return
    rows = [
        [
            factor_name(row) + " (answered by all)" * (row["subset"] == "answered"),
            f"{level_name(row['level'])} - {level_name(row['against'])}" + "*" * row["uses_truth"],
            row["metric"],
            interval_text(row),
            "<0.001" if row["p_adjusted"] < 0.001 else f"{row['p_adjusted']:.3f}",
            row["verdict"],
        ]
        for row in overall[:_MOST_DIFFERENCES]
    ]
    say(
        f"Paired differences, averaged over any other factors (Holm's p, for {plural(len(overall), 'test')}):"
    )
    print_table(["factor", "levels", "metric", "difference", "p", "verdict"], rows)
    if len(overall) > len(rows):
        say(f"--json has {len(overall) - len(rows):,} more.")
    say()


def _print_answers(answers: Sequence[Row]) -> None:
    told = [one for one in answers if not one["answer"].startswith("One run")]
    for overall in (one for one in told if one["within"] is None):
        _paragraph(f"{overall['question']} {overall['answer']}")
        same = ("factor", "metric", "subset")
        details = [one for one in told if one["within"] and all(one[key] == overall[key] for key in same)]
        informative = any(one["answer"] != overall["answer"] for one in details)
        for one in details if informative and 1 < len(details) <= _MOST_DETAILS else ():
            _paragraph(f"{label(one['within'])}: {one['answer']}", "  ")
    if told:
        say()
