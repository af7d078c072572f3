"""A study of signals: where and when each predictor went wrong."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from simengine.document.blocks import Block, Heading
from simengine.document.figures import Figure
from simengine.document.marks import BLUE, INK, Mark, curve_mark
from simengine.document.panels import Lines, Map, Value
from simengine.document.words import capital, spoken
from simengine.reports.evidence import Evidence
from simengine.reports.networks import MOST_NODES, layout
from simengine.results.differences import Row
from simengine.results.grid import Grid
from simengine.text import plural

_MOST_DRAWN = 4
_MOST_POINTS = 400
_MOST_STATIONS = 5000


def signals(evidence: Evidence, grid: Grid, entries: Sequence[Row], wanted: str | None) -> Iterator[Block]:
    conditions = {row["condition_id"]: row for row in grid.conditions}
    own = [one for one in entries if one["condition_id"] in conditions and wanted in (None, one["world"])]
    own = [one for one in own if any(value is not None for value in one["by_step"]["model"])]
    several_worlds = len({one["world"] for one in own}) > 1
    for number, entry in enumerate(own[:_MOST_DRAWN], 1):
        condition = conditions[entry["condition_id"]]
        names = [grid.name(condition)] * bool(grid.factors)
        names += [f"world {evidence.contents.world_names[entry['world']]}"] * several_worlds
        best = _best_baseline(grid, condition, entry)
        figures = [_over_time(entry, best)]
        if not evidence.public:
            figures += filter(None, [_stations(entry, best), _traces(entry, best)])
        if len(own) > 1:
            yield Heading(capital(", ".join(names)))
            figures = [
                replace(one, name=f"{one.name}-{number}", title=f"{one.title} ({', '.join(names)})")
                for one in figures
            ]
        yield from figures
    if len(own) > _MOST_DRAWN:
        yield (
            f"{len(own) - _MOST_DRAWN:,} more conditions or worlds are not drawn. "
            "`simengine.signal_errors(LOG)` has them."
        )


def _best_baseline(grid: Grid, condition: Row, entry: Row) -> str:
    scores = {name: grid.score(condition, name, "mse") for name in entry["by_step"] if name != "model"}
    return min(scores, key=lambda name: found["mean"] if (found := scores[name]) else np.inf)


def _marks(entry: Row) -> dict[str, Mark]:
    marks = {name: curve_mark(spoken(name), place) for place, name in enumerate(entry["by_step"])}
    return marks | {"model": Mark("model", BLUE, weight=1.6)}


def _over_time(entry: Row, best: str) -> Figure:
    steps = len(entry["times"])
    width = -(-steps // _MOST_POINTS)
    marks, series = _marks(entry), {}
    for name, errors in entry["by_step"].items():
        known = [
            [one for one in errors[start : start + width] if one is not None]
            for start in range(0, steps, width)
        ]
        points = {at * width: Value(float(np.mean(some))) for at, some in enumerate(known) if some}
        mark = marks[name]._replace(shape="o") if len(points) == 1 else marks[name]
        series[name] = mark, list(points), list(points.values())
    labels: Row = {"x_label": "Step", "y_label": "MSE on hidden cells"}
    panels = [
        Lines("The model and the best baseline", [series["model"], series[best]], **labels),
        Lines("The baselines alone", [line for name, line in series.items() if name != "model"], **labels),
    ]
    caption = (
        "Mean squared error on the cells that were hidden at each step, "
        f"pooled over {plural(entry['runs'], 'run')}."
    )
    caption += f" Each point is the mean of {width:,} steps." * (width > 1)
    return Figure(
        "error-over-time",
        "Error over time",
        f"{caption} The panels have their own scales.",
        panels,
        columns=2,
    )


def _stations(entry: Row, best: str) -> Figure | None:
    size, columns = len(entry["nodes"]), [entry["longitude"], entry["latitude"]]
    geographic = all(column and None not in column for column in columns)
    if size > (_MOST_STATIONS if geographic else MOST_NODES):
        return None
    places = np.array(columns, float).T if geographic else layout(size, np.array(entry["ties"]))
    if geographic and np.ptp(places[:, 0] % 360) < np.ptp(places[:, 0]) - 1:
        places[:, 0] = places[:, 0] % 360 - 360  # Across the date line, the Pacific stays in one piece.
    errors = {name: entry["by_node"][name] for name in ("model", best)}
    top = float(np.nanpercentile(np.array(list(errors.values()), float), 95))
    labels = {"x_label": "Longitude", "y_label": "Latitude"} if geographic else {}
    panels = [
        Map(
            capital(spoken(name)),
            places,
            entry["ties"],
            values,
            top,
            "MSE on hidden cells",
            geographic,
            **labels,
        )
        for name, values in errors.items()
    ]
    caption = (
        "Each station's mean squared error while it was hidden, for the model and the best baseline, "
        "on one scale "
        "that ends at the 95th percentile. Small rings were never hidden. Lines join neighbours."
    ) + " The data has no coordinates, so the ties set the places." * (not geographic)
    return Figure("stations", "Error by station", caption, panels, columns=2)


def _traces(entry: Row, best: str) -> Figure | None:
    marks, panels = _marks(entry), []
    ranks = {2: ("Best", "Worst"), 3: ("Best", "Middle", "Worst")}.get(len(entry["traces"]), ("Station",))
    for rank, trace in zip(ranks, entry["traces"], strict=False):
        truth, observed = trace["truth"][:_MOST_POINTS], trace["observed"][:_MOST_POINTS]
        steps = range(len(truth))
        series = [(Mark("truth", INK, weight=1.1), steps, list(map(Value, truth)))]
        for name in (best, "model"):
            hidden = [
                Value(None if seen else one)
                for one, seen in zip(trace["estimates"][name], observed, strict=False)
            ]
            # An estimate between two readings has no line to stand on.
            series.append(
                (
                    marks[name]._replace(shape=("." if name == "model" else "+") * any(observed), weight=1),
                    steps,
                    hidden,
                )
            )
        quantity = capital(entry["quantity"] or "value")
        panels.append(
            Lines(f"{rank}: {trace['node']}", series, from_zero=False, x_label="Step", y_label=quantity)
        )
    caption = (
        "Stations from the one that the model did best on to the one that it did worst on, in the first run. "
        "Estimates are drawn only where the reading was hidden."
    ) + f" The first {_MOST_POINTS} steps are shown." * (len(entry["times"]) > _MOST_POINTS)
    return Figure("traces", "Estimates against the truth", caption, panels) if panels else None
