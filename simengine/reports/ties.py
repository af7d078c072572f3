"""A study of ties: accuracy, structure, homophily and position bias."""

from collections.abc import Iterator

from simengine.document.blocks import Block, Heading
from simengine.document.figures import Figure
from simengine.document.panels import Dots, Lines, Scatter, Value
from simengine.document.words import capital, spoken
from simengine.results.charts import about_figure, about_intervals, in_parts, score_table
from simengine.results.differences import Row
from simengine.results.grid import MOST_SERIES, REAL, Grid

ACCURACY = ("precision", "recall", "f1")
_DRAWN = ("mean_degree", "clustering", "largest_component", "path_length", "modularity", "degree_distance")
_STRUCTURE = ("density", *_DRAWN, "diameter")
_REFERENCES = ("real", "random")


def makes_networks(grid: Grid) -> bool:
    """By its scores, so that a plug-in built on `ties` counts too."""
    return grid.has("largest_component") and grid.has("mean_degree")


def accuracy_figure(grid: Grid) -> Figure:
    caption = (
        "Precision is the share of the ties made that are real, and recall the share of real ties that were "
        "made. Chance is a random network with as many ties. Other baselines are fitted on people or worlds "
        f"that they are not scored on. {about_figure(grid)}"
    )
    return Figure("accuracy", "Tie accuracy", caption, [grid.panel(one) for one in ACCURACY if grid.has(one)])


def structure(grid: Grid) -> Iterator[Block]:
    yield from in_parts(grid, _structure_figure)
    yield score_table(grid, "Structure", [(one, "all") for one in _STRUCTURE], _REFERENCES)
    if grid.has("f1") and grid.has("degree_distance"):
        yield Heading("Does the right shape mean the right ties?")
        yield from in_parts(grid, _likeness_figure)
    if _attributes(grid):
        yield Heading("Homophily")
        yield from in_parts(grid, _homophily_figure)
    if grid.has("choice_rate", "tenth_1"):
        yield Heading("Position bias")
        yield from in_parts(grid, _position_figure)
        shown = [("choice_rate", "first_five"), ("position_effect", "all")]
        table = score_table(grid, "Position bias", shown)
        table.note += " The position effect is the share of the variance in being chosen that place explains."
        yield table


def _structure_figure(grid: Grid) -> Figure:
    caption = (
        "Chance is a random network with as many ties. The largest component is a share of all people, and "
        "path length is measured within it. Degree distance is the Kolmogorov-Smirnov distance from the real "
        f"degree distribution. {about_figure(grid, 'mean_degree')}"
    )
    # By construction, chance has the model's mean degree.
    panels = [
        grid.panel(one, beside=["real"] if one == "mean_degree" else _REFERENCES)
        for one in _DRAWN
        if grid.has(one)
    ]
    title = "Structure" + " beside the real network" * ("real" in grid.predictors("mean_degree"))
    return Figure("structure", title, caption, panels)


def _likeness_figure(grid: Grid) -> Figure:
    def points(rows: list[Row], predictor: str, metric: str) -> list[tuple[Value, Value]]:
        pairs = [(grid.score(row, predictor, metric), grid.score(row, predictor, "f1")) for row in rows]
        return list(dict.fromkeys((Value.of(x), Value.of(y)) for x, y in pairs if x and y))

    panels = []
    for metric, title in (
        ("degree_distance", "Degree distance (0 is the real shape)"),
        ("clustering", "Clustering"),
    ):
        series = [(mark, points(rows, "model", metric)) for mark, rows in grid.series.items()]
        series += [
            (grid.mark(one), points(list(grid.conditions), one, metric)) for one in grid.predictors("f1")
        ]
        real = {found["mean"] for row in grid.conditions if (found := grid.score(row, "real", metric))}
        upright = (REAL._replace(shape=""), real.pop()) if len(real) == 1 else None
        drawn = [(mark, some) for mark, some in series if some]
        panels.append(Scatter(f"F1 against {spoken(metric)}", drawn, upright, x_label=title, y_label="F1"))
    caption = (
        "Each point is a condition or a baseline. "
        "A network can have the real one's shape and few of its ties. "
        f"{about_intervals(grid)}"
    )
    return Figure("likeness", "Structural likeness against tie accuracy", caption, panels, columns=2)


def _attributes(grid: Grid) -> list[str]:
    return list(dict.fromkeys(metric for _, metric, _ in grid.keys if metric.startswith("homophily_")))


def _ends(grid: Grid) -> dict[str, list[Row]]:
    """Where conditions lie along an axis, those at its two ends. Otherwise all, a few at a time."""
    if not grid.along:
        starts = range(0, len(grid.conditions), MOST_SERIES)
        return {
            " " * at: list(grid.conditions[start : start + MOST_SERIES]) for at, start in enumerate(starts)
        }
    levels = sorted({row["factors"][grid.along] for row in grid.conditions})
    return {
        capital(f"{spoken(grid.along)}: {level}"): [
            row for row in grid.conditions if row["factors"][grid.along] == level
        ]
        for level in (levels[0], levels[-1])
    }


def _homophily_figure(grid: Grid) -> Figure:
    metrics = _attributes(grid)

    def values(row: Row, predictor: str) -> dict[int, Value]:
        return {
            at: Value.of(found)
            for at, one in enumerate(metrics)
            if (found := grid.score(row, predictor, one))
        }

    panels = []
    for title, rows in _ends(grid).items():
        real = {tuple(values(row, "real").items()) for row in rows} - {()}
        series = [(REAL, dict(one)) for one in sorted(real, key=str)]
        series += [(grid.series_of(row), values(row, "model")) for row in rows]
        labels = [spoken(one.removeprefix("homophily_")) for one in metrics]
        panels.append(Dots(title.strip(), labels, series, reference=1, x_label="Times as alike as by chance"))
    drawn = [value for panel in panels for _, some in panel.series for value in some.values()]
    ends = [1, *(end for value in drawn for end in value if end is not None)]
    for panel in panels:
        panel.span = max(min(ends), 0) - 0.05 * max(ends), 1.05 * max(ends)
    caption = (
        "The share of ties between people who are alike in an attribute, "
        "over that share among all pairs: 1 is "
        "no homophily. Attributes that the agents were not shown are the control. "
        f"{about_intervals(grid, metrics[0] if metrics else None)}"
    )
    return Figure("homophily", "Homophily, real and simulated", caption, panels if metrics else [], columns=2)


def _position_figure(grid: Grid) -> Figure:
    panels = []
    for title, rows in _ends(grid).items():
        series = []
        for row in rows:
            rates = {at: grid.score(row, "model", "choice_rate", f"tenth_{at}") for at in range(1, 11)}
            if known := {at: Value.of(rate) for at, rate in rates.items() if rate}:
                series.append((grid.series_of(row), list(known), list(known.values())))
        labels: Row = {"x_label": "Tenth of the list, from the top", "y_label": "Times the mean rate"}
        panels += [Lines(title.strip(), series, reference=1, **labels)] * bool(series)
    caption = (
        "How often people are chosen, by their place in the list that the agents read. In a shuffled list, a "
        f"model with no taste for position stays near 1. {about_intervals(grid, 'mean_degree')}"
    )
    return Figure("position", "Position bias", caption, panels, columns=2)
