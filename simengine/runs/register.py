"""Writing a study's runs into its log, beside what earlier studies left there."""

import platform
import time
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version

import simengine
from simengine.digests import to_json
from simengine.log.database import Rows
from simengine.log.habits import recall_habits
from simengine.log.reader import Reader
from simengine.log.records import Condition, Run, RunResult, run_row
from simengine.observer import Observer
from simengine.results.scoring import declared_by
from simengine.runs.editions import edited_part
from simengine.study.design import Design

_LIBRARIES = ("duckdb", "numpy", "pydantic", "scikit-learn", "scipy", "xllamacpp")


def consult_log(design: Design, reader: Reader) -> None:
    """A run keeps the id that it has in a log of format 1, and a model the habits that it has shown."""
    logged = reader.runs(every_edition=True)
    for model in dict.fromkeys(design.models.values()):
        recall_habits(model, logged, reader.database)
    ids = {run.content: run.run_id for run in logged}
    design.runs = [run._replace(run_id=ids.get(run.content, run.run_id)) for run in design.runs]


def current_results(design: Design, reader: Reader) -> dict[str, RunResult]:
    """Of the study's runs that have ended."""
    run_results = reader.run_results()
    return {run.run_id: run_results[run.run_id] for run in design.runs if run.run_id in run_results}


def still_to_run(design: Design, run_results: dict[str, RunResult]) -> list[Run]:
    """A plug-in may read files that we know nothing of, so its runs are always run again, from the log."""
    return [
        run
        for run in design.runs
        for run_result in [run_results.get(run.run_id, RunResult())]
        if run_result.status == "incomplete"
        or run.condition.scenario["source"]
        or (design.retry_up_to and run_result.failed_turns)
    ]


def register(design: Design, reader: Reader, observer: Observer) -> None:
    database = reader.database
    logged = {run_id for (run_id,) in database.rows("SELECT run_id FROM store.runs")}
    fresh = [run for run in design.runs if run.run_id not in logged]
    edition, members = max(database.latest_edition(), 1), {run.run_id for run in reader.runs()}
    if part := edited_part(design, reader):
        observer.notice(
            f"This is edition {edition + 1} of the log, since {part} has changed. Only calls that differ are "
            f"paid for. Commands show the latest edition, and --edition {edition} shows the one before."
        )
        edition, members = edition + 1, set()
    joining = [run.run_id for run in design.runs if run.run_id not in members]
    documents = {name for (name,) in database.rows("SELECT digest FROM store.documents")}
    worlds = {key for (key,) in database.rows("SELECT world_key FROM store.worlds")}
    versions = {"simengine": simengine.__version__, "python": platform.python_version()}
    for name in _LIBRARIES:
        with suppress(PackageNotFoundError):  # Some systems have no build of xllamacpp.
            versions[name] = version(name)
    comparisons = [one.model_dump(exclude_defaults=True) for one in design.comparisons]
    study = {
        "name": design.study.name,
        "edition": edition,
        "conditions": design.cells,
        "comparisons": comparisons,
    }
    conditions = {run.condition.digest: run.condition for run in design.runs}
    rows: dict[str, Rows] = {
        "declarations": [_declaration_row(one, design) for one in conditions.values()],
        "editions": [(edition, run_id) for run_id in joining],
        "studies": [(time.time_ns() // 1000, to_json(study), to_json(versions), to_json(design.notes))],
        "documents": [item for item in design.documents.items() if item[0] not in documents],
        "worlds": [row for key, row in design.world_rows.items() if key not in worlds],
        "runs": [run_row(run, position) for position, run in enumerate(fresh, len(logged))],
    }
    if rows["worlds"] and not logged and not all(one.data["synthetic"] for one in conditions.values()):
        observer.notice(
            "The log will hold your data's rows and ties. To share openly, use `export --public`."
        )
    # Scores from another edition may rest on baselines that were fitted on its worlds.
    database.write(rows, {"declarations": list(conditions), "scores": list(logged.intersection(joining))})


def _declaration_row(condition: Condition, design: Design) -> tuple[str, str, str]:
    names = {name: getattr(condition, name) for name in ("defaults", "level_names", "open_names")}
    return condition.digest, to_json(declared_by(design.setups[condition.id])), to_json(names)
