"""Files that a scenario leaves beside the log, such as the estimates for a signal's empty cells."""

from typing import Any

from simengine.errors import LogError
from simengine.log.reader import Reader
from simengine.log.records import RunResult
from simengine.observer import Observer
from simengine.scenarios.base import Scenario
from simengine.spreadsheet import write_csv
from simengine.study.design import Design
from simengine.study.plugins import blame
from simengine.text import plural


def write_outputs(reader: Reader, design: Design, observer: Observer) -> None:
    """Write each of the scenario's tables, for the study's complete runs, to LOG.NAME.csv."""
    runs = [
        run for run in design.runs if design.setups[run.condition.id].scenario.tables is not Scenario.tables
    ]
    if not runs:
        return
    run_results = reader.run_results()
    complete = [run for run in runs if run_results.get(run.run_id, RunResult()).status == "complete"]
    tables: dict[str, list[dict[str, Any]]] = {}
    for run, outcome in reader.outcomes(complete):
        world, truth = design.worlds[run.world_key]
        lead = {"run_id": run.run_id, "model": run.condition.model["name"], "replicate": run.replicate}
        try:
            for name, rows in (
                design.setups[run.condition.id].scenario_for(run, world, truth).tables(outcome, truth).items()
            ):
                tables.setdefault(name, []).extend(lead | dict(row) for row in rows)
        except Exception as error:
            raise blame(error, f"while making the tables of world {run.world}") from error
    for name, listed in tables.items():
        path = reader.database.path.with_suffix(f".{name}.csv")
        try:
            write_csv(path, listed)
        except OSError as error:
            raise LogError(
                f"Cannot write {path}: {error.strerror}. Close it if it is open, and run again: "
                "every reply is in the log."
            ) from None
        observer.notice(f"Wrote {plural(len(listed), 'row')} to {path}")
