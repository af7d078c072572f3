"""The page of a log."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from simengine.document.blocks import Block, Page, Section
from simengine.document.figures import Figure
from simengine.document.words import listed
from simengine.errors import StudyError, suggest
from simengine.reports import ties
from simengine.reports.calls import sample
from simengine.reports.evidence import Evidence
from simengine.reports.health import health
from simengine.reports.methods import methods
from simengine.results import charts as scores
from simengine.results import sentences as opening
from simengine.results.differences import Row
from simengine.results.grid import Grid
from simengine.text import plural

PERSONAL_FIGURES = ("networks", "stations", "traces")
_PRIVATE = (
    "This page, like the log, holds data on single people or sensors. "
    "Share it only as the data may be shared. "
    "`simengine report --public` writes one without them."
)
_PUBLIC = (
    "This is the public report. It has no person's id, attributes or ties, "
    "and no prompt or reply that was sent or received."
)


def study_page(evidence: Evidence, world: str | None) -> Page:
    worlds = list(dict.fromkeys(run.world for run in evidence.runs))
    if world is not None and world not in worlds:
        raise StudyError(f"The log has no world '{world}'. {suggest(world, worlds)}")
    scenarios, signals, sections = evidence.by_scenario(), _signal_errors(evidence), []
    for number, (name, conditions) in enumerate(scenarios.items(), 1):
        for title, blocks in _sections(evidence, Grid(conditions), signals, world):
            if len(scenarios) > 1:
                title = f"{title}: {name}"
                blocks = [
                    replace(one, name=f"{one.name}-scenario-{number}") if isinstance(one, Figure) else one
                    for one in blocks
                ]
            sections.append(Section(title, blocks))
    if (differences := scores.difference_table(evidence.findings["differences"])).rows:
        sections[0].blocks = [*sections[0].blocks, differences]
    sections.append(Section("Cost and health", list(health(evidence))))
    sections.append(Section("Calls", [] if evidence.public else list(sample(evidence))))
    sections.append(Section("Methods", list(methods(evidence)) if evidence.runs else []))
    facts = [
        f"Scenario {listed(scenarios)}" * bool(scenarios),
        listed((row["model"] for row in evidence.summary), 4),
        plural(len(worlds), "world"),
        plural(len(evidence.summary), "condition"),
        plural(len(evidence.runs), "run"),
        *(f"{one['started_at']:%Y-%m-%d}" for one in evidence.reader.studies()[-1:]),
    ]
    cautions, flags = opening.cautions(evidence)
    return Page(
        "Public study report" if evidence.public else "Study report",
        evidence.name,
        " · ".join(filter(None, facts)),
        opening.sentences(evidence),
        cautions,
        [section for section in sections if section.blocks],
        flags,
        _PUBLIC if evidence.public else "" if all(row["synthetic"] for row in evidence.summary) else _PRIVATE,
    )


def _sections(
    evidence: Evidence, grid: Grid, signals: list[Row], world: str | None
) -> Iterator[tuple[str, list[Block]]]:
    if not grid.keys:
        return
    baselines, makes_networks = evidence.findings["baselines"], ties.makes_networks(grid)
    accuracy = [*((one, "all") for one in ties.ACCURACY), ("f1", "different_households")]
    blocks = [
        *scores.in_parts(grid, ties.accuracy_figure if makes_networks else scores.headline_figure),
        *scores.in_parts(grid, partial(scores.margin_figure, baselines=baselines)),
        scores.score_table(grid, "Main scores", accuracy if makes_networks else grid.headline()),
        scores.margin_table(grid, baselines),
        scores.every_score(grid),
    ]
    yield "Scores", blocks
    if makes_networks:
        from simengine.reports.networks import networks

        yield (
            "Networks",
            [*(() if evidence.public else networks(evidence, grid, world)), *ties.structure(grid)],
        )
    if signals:
        from simengine.reports.signals import signals as draw

        yield "Errors in time and space", list(draw(evidence, grid, signals, world))


def _signal_errors(evidence: Evidence) -> list[Row]:
    if not any(one["subset"] == "missing" for row in evidence.summary for one in row["scores"]):
        return []
    from simengine.analysis.signal import signal_errors

    return signal_errors(evidence.database.path, trust=evidence.trust)
