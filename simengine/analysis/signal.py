"""Where and when each predictor of a signal went wrong, from the log alone."""

from pathlib import Path
from typing import Any

from simengine.log.database import Database
from simengine.log.reader import Reader
from simengine.log.records import Run, RunResult
from simengine.results.scoring import read_declarations
from simengine.scenarios.signal import Signal
from simengine.scenarios.signal.errors import listed, mean_error, spread_of_nodes
from simengine.study.setup import Setup, Trust, restore_setup

_NO_SAY_IN_ERRORS = ("ask", "apply", "fallback", "score", "Params", "version")


def signal_errors(log: str | Path, *, traces: int = 3, trust: Trust = False) -> list[dict[str, Any]]:
    """One JSON-like entry for each condition and world of the signal scenario that has complete runs.

    `by_step` and `by_node` give each predictor's MSE over hidden cells, pooled over replicates, with
    None where nothing was hidden. `traces` follow that many nodes through the first run, from the one
    that the model did best on to the one that it did worst on.
    """
    with Database(log) as database:
        reader = Reader(database)
        runs, run_results = reader.runs(), reader.run_results()
        declared = read_declarations(reader, runs, trust)
        groups: dict[tuple[str, str], list[Run]] = {}
        for run in runs:
            wanted = declared[run.condition.digest].extends == "signal"
            if wanted and run_results.get(run.run_id, RunResult()).status == "complete":
                groups.setdefault((run.condition.digest, run.world_key), []).append(run)
        found = []
        for (name, _), some in groups.items():
            built_in = declared[name].built_in(_NO_SAY_IN_ERRORS)
            setup = restore_setup(reader, some[0].condition, trust, built_in)
            found.append(_pooled(reader, setup, some, traces))
    return [entry for entry in found if entry]


def _pooled(reader: Reader, setup: Setup, runs: list[Run], traces: int) -> dict[str, Any]:
    world, truth = reader.worlds([runs[0].world_key])[runs[0].world_key]
    entry: dict[str, Any] = {}
    sums: dict[str, Any] = {}
    counts: Any = 0
    for run, outcome in reader.outcomes(runs):
        scenario = setup.scenario_for(run, world, truth)
        assert isinstance(scenario, Signal)
        if not (cells := scenario.cells(outcome, truth)):
            continue
        estimates = scenario.estimates(outcome, cells)
        counts += cells.hidden.astype(int)
        sums = {name: sums.get(name, 0) + cells.squared(values) for name, values in estimates.items()}
        if not entry:
            entry["times"] = scenario.series(outcome, truth)[1]
            entry["traces"] = [
                {"run_id": run.run_id, "node": world.nodes[node], "truth": listed(cells.truth[:, node])}
                | {"observed": cells.observed[:, node].tolist()}
                | {"estimates": {name: listed(values[:, node]) for name, values in estimates.items()}}
                for node in spread_of_nodes(cells, estimates["model"], traces)
            ]
    return entry and entry | {
        "condition_id": runs[0].condition.id,
        "world": world.name,
        "runs": len(runs),
        "quantity": world.info.get("quantity"),
        "nodes": list(world.nodes),
        "latitude": world.attributes.get("latitude"),
        "longitude": world.attributes.get("longitude"),
        "ties": [list(tie) for tie in world.ties],
        "by_step": {name: mean_error(total, counts, 1) for name, total in sums.items()},
        "by_node": {name: mean_error(total, counts, 0) for name, total in sums.items()},
    }
