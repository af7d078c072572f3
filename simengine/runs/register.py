"""Writing a study's runs into its log, beside what earlier studies left there."""

import platform
import time
from importlib.metadata import version

import simengine
from simengine.log.database import Rows
from simengine.log.reader import Reader
from simengine.log.records import Run, RunResult, run_row, to_json
from simengine.observer import Observer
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
    documents = {digest for (digest,) in database.rows("SELECT digest FROM store.documents")}
    worlds = {key for (key,) in database.rows("SELECT world_key FROM store.worlds")}
    versions = {"simengine": simengine.__version__, "python": platform.python_version()}
    versions |= {name: version(name) for name in _LIBRARIES}
    study = {"name": design.study.name, "conditions": design.cells}
    rows: dict[str, Rows] = {
        "studies": [(time.time_ns() // 1000, to_json(study), to_json(versions), to_json(design.notes))],
        "documents": [item for item in design.documents.items() if item[0] not in documents],
        "worlds": [row for key, row in design.world_rows.items() if key not in worlds],
        "runs": [run_row(run, positions.setdefault(run.run_id, len(positions))) for run in fresh],
    }
    if rows["worlds"] and not logged and not all(run.condition.data["synthetic"] for run in design.runs):
        observer.notice(
            "The log will hold your data's rows and ties. To share openly, use `export --public`."
        )
    database.write(rows, forget=dict.fromkeys(("runs", "outcomes", "scores"), edited))


def _same(run: Run, other: Run) -> bool:
    return run.condition.digest == other.condition.digest and run.world_key == other.world_key
