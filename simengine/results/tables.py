"""Scores as tables. Nothing here knows a scenario."""

from collections import Counter
from collections.abc import Sequence

from simengine.document.blocks import Cell, ScoreTable, Table
from simengine.document.words import Number, estimate, in_words, listed, p_value, sentences
from simengine.results.differences import BaselineDifference, Difference, FactorDifference
from simengine.results.grid import Grid
from simengine.results.levels import label
from simengine.results.summary import ConditionSummary, Mean

_MOST_COLUMNS = 12
_FEW_CONDITIONS = 4
_TESTS = (
    "Differences are paired by world and replicate. Each 95% interval stands alone. The p-value has Holm's "
    "correction for the tests that answer one question, and the verdict rests on it."
)
_TEST_HEADER = ("metric", "difference", "adjusted p", "verdict")


def overview(grid: Grid) -> Table:
    """Under the log's own names. Few conditions show each predictor's headline, and many the main metric."""
    measures = grid.headline()[:_MOST_COLUMNS]
    few = len(grid.conditions) <= _FEW_CONDITIONS
    predictors = ["model", *grid.baselines(measures if few else measures[:1])]
    rows: list[list[Cell]] = []
    for one in grid.conditions:
        lead: list[Cell] = [*grid.levels(one), _runs(one), one.failed_turns or None]
        if not few:
            scores = [one.scores.get((name, *first)) for first in measures[:1] for name in predictors]
            rows.append([*lead, *_cells(scores)])
        for name in predictors if few else ():
            cells = _cells([one.scores.get((name, *measure)) for measure in measures])
            if name == "model" or any(cells):
                rows.append([*lead, name, *cells])
                lead = [None] * len(lead)
    names = [metric if subset == "all" else f"{metric}:{subset}" for metric, subset in measures]
    counts = sum((one.counts for one in grid.conditions), Counter[str]())
    counted = listed(f"{in_words(name)} {count:,}" for name, count in counts.items())
    intervals = grid.about_intervals(measures) if measures else None
    note = sentences(intervals, f"Counted: {counted}." if counts else None)
    columns = ["predictor", *names] if few else predictors if measures else []
    title = "Scores" if few or not names else f"{names[0]}, by predictor"
    return Table(title, [*grid.header(), "runs", "failed turns", *columns], rows, note)


def _cells(scores: Sequence[Mean | None]) -> list[Cell]:
    """The first with its interval, and the mean of each other one."""
    return [None if not one else one.mean if at else estimate(one.value) for at, one in enumerate(scores)]


def _runs(condition: ConditionSummary) -> Number:
    return Number(f"{condition.runs['complete']:,}/{condition.runs.total():,}")


def score_table(grid: Grid, wanted: ScoreTable) -> Table:
    """By default the headline. A predictor that scores the same everywhere stands once, at the end."""
    measures = (grid.measures(wanted.metrics) if wanted.metrics else grid.headline())[:_MOST_COLUMNS]
    others = grid.baselines(measures, wanted.beside)
    cells: dict[str, list[tuple[Cell, ...]]] = {}
    for name in "model", *others:
        scores = [[one.scores.get((name, *its)) for its in measures] for one in grid.conditions]
        cells[name] = [tuple(estimate(score.value) if score else None for score in row) for row in scores]
    shared = [name for name in others if len(set(cells[name])) == 1]
    blank: list[Cell] = [None] * len(grid.header())
    rows: list[list[Cell]] = []
    for at, one in enumerate(grid.conditions if measures else ()):
        rows.append([*grid.levels(one), _runs(one), "model", *cells["model"][at]])
        own = [name for name in others if name not in shared and any(cells[name][at])]
        rows += [[None, *blank, grid.predictor(name).label, *cells[name][at]] for name in own]
    for name in shared:
        rows.append(["any" if grid.factors else None, *blank, grid.predictor(name).label, *cells[name][0]])
    has_blanks = any(None in one for one in cells["model"])
    undefined = "A blank is a score that is not defined there." if has_blanks else None
    header = [*grid.header(), "runs scored", "predictor", *(grid.title(*one) for one in measures)]
    note = sentences(grid.about_intervals(measures), undefined, wanted.note)
    return Table.of_any_length(wanted.title, header, rows, note, len(grid.conditions) > _FEW_CONDITIONS)


def margin_table(grid: Grid, baselines: Sequence[BaselineDifference]) -> Table:
    levels = {one.condition.digest: grid.levels(one) for one in grid.conditions}
    rows = [
        [*levels[row.condition_digest], grid.predictor(row.baseline).label, *_test(row)]
        for row in baselines
        if row.condition_digest in levels and row.p is not None
    ]
    header = [*grid.header(), "baseline", *_TEST_HEADER]
    return Table.of_any_length("The model minus each baseline", header, rows, _TESTS)


def difference_table(differences: Sequence[FactorDifference]) -> Table:
    rows: list[list[Cell]] = []
    for row in sorted(differences, key=lambda row: row.within is not None):
        if row.p is not None:
            levels = f"{row.level_name} minus {row.against_name}{'*' if row.uses_truth else ''}"
            within = label(row.within_names) if row.within else "all other settings"
            rows.append([row.name, levels, within, *_test(row)])
    header = ["factor", "levels", "within", *_TEST_HEADER]
    return Table.of_any_length("Differences between conditions", header, rows, _TESTS)


def every_score(grid: Grid) -> Table:
    rows: list[list[Cell]] = []
    for one in grid.conditions:
        levels = grid.levels(one)
        for key, score in one.scores.items():
            if not key[2].startswith(("step:", "node:")):
                rows.append([*levels, *key, estimate(score.value), score.worlds, score.runs])
    header = [*grid.header(), "predictor", "metric", "subset", "mean", "worlds", "runs"]
    return Table.of_any_length("Every score", header, rows, "Named as in the log's scores view.")


def _test(row: Difference) -> list[Cell]:
    verdict = "too few runs" if row.too_few else row.verdict
    return [row.measure, estimate(row.value, "+"), p_value(row.p_adjusted), verdict]
