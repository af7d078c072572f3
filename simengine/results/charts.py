"""Scores as figures and tables. Nothing here knows a scenario, so a plug-in gets all of it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from simengine.document.blocks import Block, Number, Table
from simengine.document.figures import Figure
from simengine.document.marks import series_mark
from simengine.document.panels import Dots, Lines, Panel, Value
from simengine.document.words import estimate, metric_name, p_value, spoken
from simengine.results.differences import Row, better_direction, factor_name
from simengine.results.grid import Grid
from simengine.results.summary import label, level_name

MOST_PANELS = 6
_MOST_PARTS = 6
_MOST_COLUMNS = 12
_MOST_ROWS = 4000
_FEW_CONDITIONS = 4
_DETAILS = ("step:", "node:")
_TESTS = (
    "Differences are paired by world and replicate. Each 95% interval stands alone. The p-value has Holm's "
    "correction for all tests of its kind, and the verdict rests on it."
)


def in_parts(grid: Grid, draw: Callable[[Grid], Figure | None]) -> Iterator[Block]:
    """One figure, or several where one would be too crowded."""
    parts = grid.parts()
    for number, (common, part) in enumerate(parts[:_MOST_PARTS], 1):
        if (figure := draw(part)) and figure.panels:
            yield (
                replace(figure, name=f"{figure.name}-{number}", title=f"{figure.title} ({common})")
                if common
                else figure
            )
    if len(parts) > _MOST_PARTS:
        yield f"{len(parts) - _MOST_PARTS:,} more groups of conditions are not drawn. The tables have them."


def about_intervals(grid: Grid, metric: str | None = None) -> str:
    scores = (grid.score(row, "model", metric or grid.main_metric or "") for row in grid.conditions)
    covers = dict.fromkeys(one["covers"] for one in scores if one and one["low"] is not None)
    marked = " * marks conditions that used the truth." * any(row["uses_truth"] for row in grid.conditions)
    if not covers:
        return f"With one run in each condition there are no intervals.{marked}"
    return f"Means with 95% intervals, which cover {'; or '.join(covers)}.{marked}"


def about_figure(grid: Grid, metric: str | None = None) -> str:
    coloured = bool(grid.along) and len(grid.series) > 1
    note = "A baseline that differs between series is drawn in the colour of each. " * coloured
    return note + about_intervals(grid, metric)


def headline_figure(grid: Grid) -> Figure:
    metrics = [one for one in grid.headline() if ("model", *one) in grid.keys]
    panels = [grid.panel(*one) for one in metrics[:MOST_PANELS]]
    beside = ", beside the baselines" * any(grid.predictors(*one) for one in metrics)
    return Figure(
        "scores", f"The model's scores{beside}", (about_figure if beside else about_intervals)(grid), panels
    )


def margin_figure(grid: Grid, baselines: Sequence[Row]) -> Figure | None:
    known = {row["condition_digest"] for row in grid.conditions}
    rows = [
        row for row in baselines if row["condition_digest"] in known and row["metric"] == grid.main_metric
    ]
    if all(row["low"] is None for row in rows):
        return None
    by_baseline: dict[str, dict[str, Row]] = {}
    for row in rows:
        by_baseline.setdefault(spoken(row["baseline"]), {})[row["condition_digest"]] = row
    metric, shown = spoken(rows[0]["metric"]), list(by_baseline.items())[:MOST_PANELS]
    axis = f"Difference in {metric}"
    panels: list[Panel]
    if len(known) == 1:
        panels = [
            _margin_dots("Model minus baseline", [(spoken(row["baseline"]), row) for row in rows], axis)
        ]
    elif grid.along:
        panels = [_margin_lines(f"Model minus {name}", grid, its, axis) for name, its in shown]
    else:
        panels = [
            _margin_dots(
                f"Minus {name}",
                [(grid.name(one), its.get(one["condition_digest"])) for one in grid.conditions],
                axis,
            )
            for name, its in shown
        ]
    good = better_direction(rows[0]["metric"])
    caption = (
        f"The model's {metric} minus each baseline's, on the same worlds and replicates, with 95% intervals."
        + f" The model is ahead where this is {'below' if good == 'lower' else 'above'} zero." * bool(good)
        + " An open marker is a difference that is not clear after correcting for the number of comparisons."
    )
    return Figure("margins", "The model's margin over each baseline", caption, panels)


def _is_clear(row: Row) -> bool:
    return row["verdict"] not in ("unclear", "untested")


def _margin_dots(title: str, rows: Sequence[tuple[str, Row | None]], axis: str) -> Dots:
    series = [
        (
            series_mark("clear" if clear else "not clear", 0)._replace(hollow=not clear),
            {
                at: Value.of(row, "difference")
                for at, (_, row) in enumerate(rows)
                if row and _is_clear(row) == clear
            },
        )
        for clear in (True, False)
    ]
    return Dots(title, [name for name, _ in rows], series, reference=0, x_label=axis)


def _margin_lines(title: str, grid: Grid, rows: dict[str, Row], axis: str) -> Lines:
    series = []
    for mark, conditions in grid.series.items():
        found = {
            one["factors"][grid.along]: row
            for one in conditions
            if (row := rows.get(one["condition_digest"]))
        }
        unclear = {place: Value(row["difference"]) for place, row in found.items() if not _is_clear(row)}
        series.append((mark, list(found), [Value.of(row, "difference") for row in found.values()]))
        series.append((mark._replace(label="", line="", hollow=True), list(unclear), list(unclear.values())))
    series = [one for one in series if one[1]]
    return Lines(title, series, reference=0, from_zero=False, x_label=grid.axis_name(), y_label=axis)


def score_table(
    grid: Grid, title: str, metrics: Sequence[tuple[str, str]], beside: Sequence[str] | None = None
) -> Table:
    """A predictor that scores the same under every condition stands once, at the end."""
    metrics = [one for one in metrics if grid.has(*one)][:_MOST_COLUMNS]
    others = dict.fromkeys(
        name for one in metrics for name in grid.predictors(*one) if beside is None or name in beside
    )
    cells = {
        name: [tuple(estimate(grid.score(row, name, *one)) for one in metrics) for row in grid.conditions]
        for name in ("model", *others)
    }
    shared = [name for name in others if len(set(cells[name])) == 1]
    rows: list[list[object]] = []
    for at, condition in enumerate(grid.conditions):
        runs = Number(f"{condition['runs'].get('complete', 0):,}/{sum(condition['runs'].values()):,}")
        rows.append([*grid.levels(condition), runs, "model", *cells["model"][at]])
        blank = [None] * (len(grid.header()) + 1)
        rows += [
            [*blank, spoken(name), *cells[name][at]]
            for name in others
            if name not in shared and any(cells[name][at])
        ]
    lead = ["any" if grid.factors else None, *[None] * len(grid.header())]
    rows += [[*lead, spoken(name), *cells[name][0]] for name in shared]
    header = [*grid.header(), "runs scored", "predictor", *(metric_name(*one) for one in metrics)]
    blanks = any(None in some for some in cells["model"])
    note = about_intervals(grid) + " A blank is a score that is not defined there." * blanks + _left_out(rows)
    return Table(
        title, header, rows[:_MOST_ROWS] if metrics else [], note, len(grid.conditions) > _FEW_CONDITIONS
    )


def margin_table(grid: Grid, baselines: Sequence[Row]) -> Table:
    conditions = {row["condition_digest"]: row for row in grid.conditions}
    tested = [row for row in baselines if row["condition_digest"] in conditions and row["p"] is not None]
    rows = [
        [*grid.levels(conditions[row["condition_digest"]]), spoken(row["baseline"]), *_test(row)]
        for row in tested
    ]
    ends = ["metric", "difference", "adjusted p", "verdict"]
    header = [*grid.header(), "baseline", *ends]
    return Table(
        "The model minus each baseline", header, rows[:_MOST_ROWS], _TESTS + _left_out(rows), folded=True
    )


def difference_table(differences: Sequence[Row]) -> Table:
    rows = [
        [
            factor_name(row),
            f"{level_name(row['level'])} minus {level_name(row['against'])}" + "*" * row["uses_truth"],
            label(row["within"]) if row["within"] else "all other settings",
            *_test(row),
        ]
        for row in sorted(differences, key=lambda row: row["within"] is not None)
        if row["p"] is not None
    ]
    header = ["factor", "levels", "within", "metric", "difference", "adjusted p", "verdict"]
    return Table(
        "Differences between conditions", header, rows[:_MOST_ROWS], _TESTS + _left_out(rows), folded=True
    )


def every_score(grid: Grid) -> Table:
    rows = [
        [
            *grid.levels(row),
            one["predictor"],
            one["metric"],
            one["subset"],
            estimate(one),
            one["worlds"],
            one["runs"],
        ]
        for row in grid.conditions
        for one in row["scores"]
        if not one["subset"].startswith(_DETAILS)
    ]
    header = [*grid.header(), "predictor", "metric", "subset", "mean", "worlds", "runs"]
    note = (
        "Named as in the log's scores view. Replicates are averaged within a world, "
        "then worlds with equal weight."
    )
    return Table("Every score", header, rows[:_MOST_ROWS], note + _left_out(rows), folded=True)


def _test(row: Row) -> list[object]:
    difference = estimate(row, "difference", "+")
    return [metric_name(row["metric"], row["subset"]), difference, p_value(row["p_adjusted"]), row["verdict"]]


def _left_out(rows: Sequence[object]) -> str:
    more = len(rows) - _MOST_ROWS
    return f" {more:,} more rows are left out: `simengine score --json` has them." * (more > 0)
