"""What drives the ties that a log's agents made, beside what drives the real ones."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from math import isnan
from pathlib import Path
from typing import Any

from simengine.analysis.rank.document import odds_of, without_nan
from simengine.document.blocks import Caution, Cell, Document, Figure, Section, Table
from simengine.document.marks import INK, MOST_SERIES, Mark, Value, series_mark
from simengine.document.panels import Dots
from simengine.document.words import in_words, listed, sentences
from simengine.engine.personas import choose_attributes
from simengine.engine.world import Dataset, Truth
from simengine.errors import LogError, StudyError
from simengine.log.database import Database
from simengine.log.reader import Reader
from simengine.log.records import Run
from simengine.observer import Observer
from simengine.results.cautions import about_origin
from simengine.results.levels import label, levels_of
from simengine.scenarios.ties.pairs import Pairs
from simengine.scenarios.ties.ranking import OddsRatio, odds_ratios

_MOST_IN_WORDS = 8
_ABOUT = (
    "An odds ratio is what being alike does to the odds of a tie, with the other attributes held. Each "
    "world's first complete replicate is used. An attribute that agents were not shown should be near 1 for "
    "them."
)


@dataclass
class Drivers:
    """Of one condition."""

    condition: str
    factors: dict[str, Any]
    worlds: int
    agents: list[OddsRatio]
    real: list[OddsRatio] | None
    """In the same worlds."""
    covers: str


@dataclass(eq=False, repr=False)
class LogRanking(dict[str, Any]):
    """As a dict, it is what `simengine rank LOG --json` prints."""

    conditions: list[Drivers]
    cautions: list[Caution]

    command = "rank"

    def __post_init__(self) -> None:
        self["conditions"] = [asdict(one, dict_factory=without_nan) for one in self.conditions]
        self["notes"] = [one.message for one in self.cautions]

    def document(self) -> Document:
        covers = "; or ".join(dict.fromkeys(one.covers for one in self.conditions))
        note = f"{_ABOUT} 95% intervals stand alone, and cover {covers}. They do not cover other wordings."
        rows: list[list[Cell]] = []
        for one in self.conditions:
            real = {row.attribute: odds_of(row) for row in one.real or ()}
            rows += [
                [one.condition, row.attribute, odds_of(row), real.get(row.attribute)] for row in one.agents
            ]
        table = Table.of_any_length(
            "Odds ratios", ["condition", "attribute", "agents", "real"], rows, note, False
        )
        findings = list(map(_in_words, self.conditions[:_MOST_IN_WORDS]))
        section = Section("Ranking", [_figure(self.conditions[:MOST_SERIES], note), table])
        title = "Which attributes go with the agents' ties"
        return Document("Attribute ranking", title, "", findings, self.cautions, [table], [section])


def rank_log(
    log: Path, attributes: Sequence[str] | None, every: bool, edition: int | None, observer: Observer
) -> LogRanking:
    with Database(log, edition=edition) as database, observer.task("Fitting") as advance:
        reader = Reader(database)
        firsts: dict[str, dict[str, Run]] = defaultdict(dict)
        for run in sorted(reader.complete(reader.runs()), key=lambda run: run.replicate):
            firsts[run.condition.id].setdefault(run.world, run)
        conditions = [next(iter(runs.values())).condition for runs in firsts.values()]
        levels, found, cautions = levels_of(conditions), [], list[Caution]()
        for done, condition in enumerate(conditions, 1):
            name, model = label(levels[condition.id].names), condition.model
            ranked = _rank(reader, list(firsts[condition.id].values()), attributes, every)
            if ranked:
                found.append(Drivers(name, levels[condition.id].values, len(firsts[condition.id]), *ranked))
                cautions += about_origin(
                    condition.data["synthetic"], model["name"], model["kind"], model["toy"]
                )
            else:
                cautions.append(Caution("data", f"Left out, since its agents tied no pair or all: {name}."))
            if condition.control != "none":
                message = f"A control, {in_words(condition.control)}: agents did not see the real personas."
                cautions.append(Caution("control", message, "Control"))
            if condition.uses_truth:
                cautions.append(
                    Caution("uses_truth", f"The truth was used ({name}): {condition.uses_truth}.")
                )
            advance(done, len(conditions))
    if not found:
        raise LogError(
            f"{log} has no complete run in which agents tied some pairs and not others. To rank real ties, "
            "name the study."
        )
    return LogRanking(found, list(dict.fromkeys(cautions)))


def _rank(
    reader: Reader, runs: list[Run], attributes: Sequence[str] | None, every: bool
) -> tuple[list[OddsRatio], list[OddsRatio] | None, str] | None:
    dataset = reader.dataset(runs)
    first = dataset.worlds[0]
    usual = list(first.attributes) if every else first.info.get("ranked_attributes", list(first.attributes))
    shown = [
        name
        for run in runs[:1]
        if isinstance(one := run.condition.params.get("attributes"), list)
        for name in one
    ]
    names = choose_attributes(first, attributes or [*usual, *shown])
    if not names:
        raise StudyError("The data has no attributes to rank. Add columns to the table of people.")
    made = {run.world: Truth(outcome.named_ties) for run, outcome in reader.outcomes(runs)}
    try:
        agents, covers = odds_ratios(Pairs(Dataset(dataset.worlds, made)), names)
    except StudyError:
        return None
    key = "odds ratios", *names
    if key not in dataset.cache:
        known = any(truth.ties for truth in dataset.truths.values())
        dataset.cache[key] = odds_ratios(Pairs(dataset), names)[0] if known else None
    return agents, dataset.cache[key], covers


def _in_words(found: Drivers) -> str:
    def first(rows: Sequence[OddsRatio]) -> str:
        clear = [row for row in rows if row.low > 1 or row.high < 1]
        return (
            f"{in_words(clear[0].attribute)} (odds ratio {odds_of(clear[0])})"
            if clear
            else "nothing that stands out"
        )

    def apart(above: bool) -> Iterator[str]:
        real = {row.attribute: row for row in found.real or ()}
        for row in (row for row in found.agents if row.attribute in real):
            if row.low > real[row.attribute].high if above else row.high < real[row.attribute].low:
                yield in_words(row.attribute)

    lead = f"With {found.condition}, the" if found.condition else "The"
    real = f", and the real ones by {first(found.real)}" if found.real else ""
    more, less = listed(apart(True)), listed(apart(False))
    return sentences(
        f"{lead} agents' ties are driven most by {first(found.agents)}{real}.",
        f"Likeness counts for more than it really does in {more}." if more else None,
        f"Likeness counts for less than it really does in {less}." if less else None,
    )


def _figure(conditions: Sequence[Drivers], caption: str) -> Figure:
    names = list(
        dict.fromkeys(row.attribute for one in conditions for row in (*(one.real or ()), *one.agents))
    )

    def values(rows: Sequence[OddsRatio]) -> dict[int, Value]:
        known = (row for row in rows if not isnan(row.odds_ratio))
        return {
            names.index(row.attribute): Value(row.odds_ratio, max(row.low, 1e-3), min(row.high, 1e3))
            for row in known
        }

    series = [
        (series_mark(one.condition or "agents", at), values(one.agents)) for at, one in enumerate(conditions)
    ]
    if real := conditions[0].real:
        series.append((Mark("real", INK, "*"), values(real)))
    panel = Dots(
        "", list(map(in_words, names)), series, reference=1, log_x=True, x_label="Odds ratio (log scale)"
    )
    return Figure("ranking", "Attributes by their effect on ties", caption, [panel])
