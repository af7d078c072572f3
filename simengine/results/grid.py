"""One scenario's conditions, and how a score of theirs is best laid out."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

from simengine.document.marks import DOTTED, GREY, INK, Mark, baseline_mark, series_mark, short
from simengine.document.panels import Dots, Lines, Panel, Value
from simengine.document.words import capital, metric_name, spoken
from simengine.log.records import to_json
from simengine.results.differences import Row, is_ordered
from simengine.results.summary import label, level_name

MOST_SERIES = 6
MOST_ROWS = 16
_MOST_PREDICTORS = 10
REAL = Mark("real", INK, "*", "-", weight=1.1)


class Grid:
    def __init__(self, conditions: Sequence[Row], whole: "Grid | None" = None) -> None:
        self.conditions, self._whole = conditions, whole or self
        self.factors = [key for key in conditions[0]["factors"] if len(self._levels(key)) > 1]
        self._scores = {
            row["condition_digest"]: {
                (one["predictor"], one["metric"], one["subset"]): one for one in row["scores"]
            }
            for row in conditions
        }
        self.keys = list(dict.fromkeys(key for scores in self._scores.values() for key in scores))
        """Each predictor, metric and subset that was scored."""
        self.main_metric = next((row["main_metric"] for row in conditions if row["main_metric"]), None)

    def score(self, condition: Row, predictor: str, metric: str, subset: str = "all") -> Row | None:
        return self._scores[condition["condition_digest"]].get((predictor, metric, subset))

    def has(self, metric: str, subset: str = "all") -> bool:
        return any(key[1:] == (metric, subset) for key in self.keys)

    def predictors(self, metric: str, subset: str = "all") -> list[str]:
        """Other than the model."""
        return [key[0] for key in self.keys if key[1:] == (metric, subset) and key[0] != "model"]

    def headline(self) -> list[tuple[str, str]]:
        """The metrics that the scenario puts first, each with its subset, or else all that it has."""
        named = [
            (name, subset or "all")
            for one in self.conditions[0]["headline"]
            for name, _, subset in [one.partition(":")]
        ]
        rest = dict.fromkeys(key[1:] for key in self.keys if key[2] == "all")
        return [one for one in named if self.has(*one)] or list(
            rest or dict.fromkeys(key[1:] for key in self.keys)
        )

    def levels(self, condition: Row) -> list[str]:
        """A cell for each factor. The last bears the mark of a condition that used the truth."""
        cells = [level_name(condition["factors"][key]) for key in self.factors] or [""]
        return [*cells[:-1], cells[-1] + "*" * bool(condition["uses_truth"])]

    def header(self) -> list[str]:
        return [spoken(key) for key in self.factors] or [""]

    def name(self, condition: Row, without: str | None = None) -> str:
        """As in `local, attributes 4`: a factor is named only where its value would not speak for itself."""
        words = [
            ("" if key in ("params.policy", "model") else f"{spoken(key.removeprefix('data.'))} ")
            + short(level_name(condition["factors"][key]))
            for key in self.factors
            if key != without
        ]
        return (", ".join(words) or "model") + "*" * bool(condition["uses_truth"])

    @cached_property
    def along(self) -> str | None:
        """The factor that goes on the x axis, if there is a numeric one."""
        numeric = [
            key for key in self.factors if key not in ("seed", "edition") and is_ordered(self._levels(key))
        ]
        return max(
            numeric, key=lambda key: (key == "params.attributes", len(self._levels(key))), default=None
        )

    @cached_property
    def series(self) -> dict[Mark, list[Row]]:
        """The conditions that differ only along the x axis, in its order."""
        found: dict[str, list[Row]] = {}
        for row in sorted(self.conditions, key=lambda row: row["factors"].get(self.along, 0)):
            others = [row["factors"][key] for key in self.factors if key != self.along]
            found.setdefault(to_json([others, bool(row["uses_truth"])]), []).append(row)
        return {
            series_mark(self.name(rows[0], self.along), at): rows for at, rows in enumerate(found.values())
        }

    def series_of(self, condition: Row) -> Mark:
        return next(mark for mark, rows in self.series.items() if any(row is condition for row in rows))

    def axis_name(self) -> str:
        return (
            "Number of attributes" if self.along == "params.attributes" else capital(spoken(self.along or ""))
        )

    def parts(self) -> list[tuple[str, "Grid"]]:
        """Few enough conditions for one figure each, with what each part has in common."""
        if len(self.series) <= (MOST_SERIES if self.along else MOST_ROWS):
            return [("", self)]
        others = [key for key in self.factors if key not in (self.along, "params.policy")]
        if len(others) + ("params.policy" in self.factors) < 2:
            lines, most = list(self.series.values()), MOST_SERIES if self.along else MOST_ROWS
            count = -(-len(lines) // most)
            cuts = [
                lines[part * len(lines) // count : (part + 1) * len(lines) // count] for part in range(count)
            ]
            return [
                (f"part {at}", Grid([row for rows in cut for row in rows], self._whole))
                for at, cut in enumerate(cuts, 1)
            ]
        key = min(others, key=lambda key: len(self._levels(key)))
        return [
            (", ".join(filter(None, [label({key: level}), inner])), part)
            for level in self._levels(key)
            for inner, part in Grid(
                [row for row in self.conditions if to_json(row["factors"][key]) == to_json(level)],
                self._whole,
            ).parts()
        ]

    def mark(self, predictor: str) -> Mark:
        """The same in every figure of a page."""
        if predictor == "real":
            return REAL
        if predictor == "random":
            return Mark("chance", GREY, "x", DOTTED, True, 1)
        names = dict.fromkeys(key[0] for key in self._whole.keys if key[0] not in ("model", "real", "random"))
        return baseline_mark(spoken(predictor), list(names).index(predictor))

    def panel(self, metric: str, subset: str = "all", beside: Sequence[str] | None = None) -> Panel:
        """The model's score in each condition, with the predictors `beside` it: by default all."""
        others = [one for one in self.predictors(metric, subset) if beside is None or one in beside]
        values = {
            predictor: {
                at: Value.of(found)
                for at, row in enumerate(self.conditions)
                if (found := self.score(row, predictor, metric, subset))
            }
            for predictor in ("model", *others[:_MOST_PREDICTORS])
        }
        title = capital(metric_name(metric, subset))
        return self._lines(title, values) if self.along else self._dots(title, values)

    def _lines(self, title: str, values: Mapping[str, Mapping[int, Value]]) -> Panel:
        places = {row["condition_digest"]: at for at, row in enumerate(self.conditions)}
        series: list[Any] = []
        for predictor, known in values.items():
            lines = {}
            for mark, rows in self.series.items():
                points = [
                    (row["factors"][self.along], known.get(places[row["condition_digest"]])) for row in rows
                ]
                if drawn := [(place, value) for place, value in points if value]:
                    lines[mark] = tuple(zip(*drawn, strict=True))
            if predictor == "model":
                series += [(mark, *line) for mark, line in lines.items()]
            elif len(set(lines.values())) == 1:
                series.append((self.mark(predictor), *next(iter(lines.values()))))
            else:
                # Such as chance, which depends on how many ties each policy made.
                own = self.mark(predictor)
                series.append((own, (), ()))
                series += [
                    (own._replace(label="", colour=mark.colour), *line) for mark, line in lines.items()
                ]
        return Lines(title, series, x_label=self.axis_name())

    def _dots(self, title: str, values: Mapping[str, Mapping[int, Value]]) -> Panel:
        """A predictor that scores the same under every condition gets one row of its own."""
        rows = [self.name(row) for row in self.conditions]
        series = []
        for predictor, known in values.items():
            mark = series_mark("model", 0) if predictor == "model" else self.mark(predictor)
            if predictor != "model" and len(known) == len(self.conditions) and len(set(known.values())) == 1:
                rows.append(mark.label)
                series.append((mark._replace(label=""), {len(rows) - 1: known[0]}))
            else:
                series.append((mark, dict(known)))
        return Dots(
            title, rows, series, from_zero=True, legend=sum(bool(mark.label) for mark, _ in series) > 1
        )

    def _levels(self, key: str) -> list[Any]:
        return _distinct(row["factors"][key] for row in self.conditions)


def _distinct(values: Iterable[Any]) -> list[Any]:
    return list({to_json(value): value for value in values}.values())
