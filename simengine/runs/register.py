"""Writing a study's runs into its log, beside what earlier studies left there."""

import platform
import time
from importlib.metadata import version
from typing import Any

import orjson

import simengine
from simengine.digests import digest, to_json
from simengine.log.database import Database, Rows
from simengine.log.reader import Reader
from simengine.log.records import Run, RunResult, run_row
from simengine.observer import Observer
from simengine.results.scoring import declared_by
from simengine.study.design import Design
from simengine.text import plural

_LIBRARIES = ("duckdb", "numpy", "pydantic", "scikit-learn", "scipy", "xllamacpp")


def current_results(design: Design, reader: Reader) -> dict[str, RunResult]:
    """The results in the log that still hold: of runs whose condition and world have not been edited."""
    logged, run_results = {run.run_id: run for run in reader.runs()}, reader.run_results()
    return {
        run.run_id: run_results[run.run_id]
        for run in design.runs
        if run.run_id in run_results and _same(run, logged[run.run_id])
    }


def still_to_run(design: Design, run_results: dict[str, RunResult]) -> list[Run]:
    """A plug-in may read files that we know nothing of, so its runs are always run again, from the log."""
    return [
        run
        for run in design.runs
        if run_results.get(run.run_id, RunResult()).status == "incomplete" or run.condition.scenario["source"]
    ]


def register(design: Design, reader: Reader, observer: Observer) -> None:
    database = reader.database
    logged = {run.run_id: run for run in reader.runs()}
    positions = dict(database.rows("SELECT run_id, position FROM store.runs"))
    fresh = [run for run in design.runs if run.run_id not in logged or not _same(run, logged[run.run_id])]
    edited = [run.run_id for run in fresh if run.run_id in logged]
    if edited:
        observer.notice(
            f"The data, wording or scenario of {plural(len(edited), 'run')} in the log has changed. "
            "They are run again, and only calls that differ are paid for."
        )
    documents = {name for (name,) in database.rows("SELECT digest FROM store.documents")}
    worlds = {key for (key,) in database.rows("SELECT world_key FROM store.worlds")}
    versions = {"simengine": simengine.__version__, "python": platform.python_version()}
    versions |= {name: version(name) for name in _LIBRARIES}
    study = {"name": design.study.name, "conditions": design.cells}
    declared = {run.condition.digest: design.setups[run.condition.id] for run in design.runs}
    edition, worlds_of_edition = _edition(design, database)
    rows: dict[str, Rows] = {
        "declarations": [(name, to_json(declared_by(setup))) for name, setup in declared.items()],
        "editions": [(edition, design.study.name, to_json(worlds_of_edition))],
        "studies": [(time.time_ns() // 1000, to_json(study), to_json(versions), to_json(design.notes))],
        "documents": [item for item in design.documents.items() if item[0] not in documents],
        "worlds": [row for key, row in design.world_rows.items() if key not in worlds],
        "runs": [run_row(run, positions.setdefault(run.run_id, len(positions)), edition) for run in fresh],
    }
    if rows["worlds"] and not logged and not all(run.condition.data["synthetic"] for run in design.runs):
        observer.notice(
            "The log will hold your data's rows and ties. To share openly, use `export --public`."
        )
    forget: dict[str, Any] = {"declarations": list(declared), "editions": [edition]}
    database.write(rows, forget | dict.fromkeys(("runs", "outcomes", "scores"), edited))


def _edition(design: Design, database: Database) -> tuple[int, dict[str, str]]:
    """The study's latest edition and its worlds, or a new one if a world of that edition has changed."""
    worlds = {digest([run.condition.data["settings"], run.world]): run.world_key for run in design.runs}
    editions = database.rows("FROM store.editions ORDER BY edition DESC")
    for number, _, text in [row for row in editions if row[1] == design.study.name][:1]:
        known = orjson.loads(text)
        if all(known.get(name, key) == key for name, key in worlds.items()):
            return number, known | worlds
    return len(editions) + 1, worlds


def _same(run: Run, other: Run) -> bool:
    return run.condition.digest == other.condition.digest and run.world_key == other.world_key
