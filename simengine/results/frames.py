"""Results as data frames and graphs. pandas and networkx load on first use."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import orjson

from simengine.errors import LogError, suggest
from simengine.log.database import Database
from simengine.log.reader import Reader
from simengine.log.records import Run, RunResult
from simengine.results.summary import ConditionSummary, varying_factors
from simengine.scoring.score import Score

if TYPE_CHECKING:
    import networkx as nx
    import pandas as pd

_RUN_COLUMNS = ("run_id", "world", "replicate", "status", "reason", "turns", "failed_turns", "uses_truth")
_SCORE_COLUMNS = ("predictor", "metric", "subset", "mean", "low", "high", "worlds", "uses_truth")


_TAKEN = {*_RUN_COLUMNS, *_SCORE_COLUMNS, "model", "value", "source", "target", "node", "name", "step"}


def _columns(factors: Mapping[str, Any]) -> dict[str, Any]:
    """Without `params.` in front, unless that name is taken. Lists become tuples, to group by."""
    columns = {}
    for key, value in factors.items():
        name = key.removeprefix("params.")
        columns[key if name in _TAKEN or name in factors else name] = (
            tuple(value) if isinstance(value, list) else value
        )
    return columns


def runs_frame(runs: Sequence[Run], run_results: Mapping[str, RunResult]) -> "pd.DataFrame":
    import pandas as pd

    factors = varying_factors(list({run.condition.id: run.condition for run in runs}.values()))
    rows = []
    for run in runs:
        run_result, condition = run_results[run.run_id], run.condition
        rows.append(
            {"run_id": run.run_id, "model": condition.model["name"], **_columns(factors[condition.id])}
            | {"world": run.world, "replicate": run.replicate, "status": run_result.status}
            | {"uses_truth": condition.uses_truth, "reason": run_result.reason}
            | {"turns": run_result.turns, "failed_turns": run_result.failed_turns}
        )
    return pd.DataFrame(rows, columns=None if rows else _RUN_COLUMNS)


def _labelled(runs: "pd.DataFrame", rows: "pd.DataFrame") -> "pd.DataFrame":
    labels = runs.drop(columns=["reason", "turns", "failed_turns"]).rename(columns={"status": "run_status"})
    return labels.merge(
        rows.astype({"run_id": labels["run_id"].dtype}), on="run_id", suffixes=("_setting", "")
    )


def scores_frame(runs: "pd.DataFrame", scores: Mapping[str, Sequence[Score]]) -> "pd.DataFrame":
    import pandas as pd

    rows = [(run_id, *score) for run_id, listed in scores.items() for score in listed]
    return _labelled(runs, pd.DataFrame(rows, columns=["run_id", *Score._fields])).drop(columns="run_status")


def summary_frame(summary: Sequence[ConditionSummary]) -> "pd.DataFrame":
    import pandas as pd

    rows = [
        _columns(one.factors)
        | {key: (score | {"uses_truth": one.condition.uses_truth})[key] for key in _SCORE_COLUMNS}
        for one in summary
        for score in one.score_rows()
    ]
    return pd.DataFrame(rows, columns=None if rows else _SCORE_COLUMNS)


def view_frame(log: Path, view: str, runs: "pd.DataFrame") -> "pd.DataFrame":
    with Database(log) as database:
        query = f"FROM {view} WHERE run_id IN (SELECT unnest(?::VARCHAR[])) ORDER BY ALL"
        frame = database.table(query, runs["run_id"].tolist()).to_pandas()
    if view == "node_values":
        import pandas as pd

        frame["value"] = pd.Series(list(map(orjson.loads, frame["value"])), dtype=object).infer_objects()
    return _labelled(runs, frame)


def choose_run(runs: Sequence[Run], frame: "pd.DataFrame", where: Mapping[str, Any]) -> Run:
    for key, wanted in where.items():
        if key not in frame:
            raise LogError(f"Runs have no column '{key}'. {suggest(key, frame.columns)}")
        same = str(wanted) if key == "world" else tuple(wanted) if isinstance(wanted, list) else wanted
        frame = frame.loc[[one == same for one in frame[key]]]
    if len(frame) != 1:
        keys = [key for key in frame if key not in _RUN_COLUMNS[3:] and frame[key].astype(str).nunique() > 1]
        remedy = f"Choose one by {', '.join(keys)}." if keys else "See runs() for what there is."
        raise LogError(f"{len(frame)} runs match, and a graph is of one. {remedy}")
    return runs[frame.index[0]]


def graph_of(log: Path, run: Run, real: bool) -> "nx.Graph":
    import networkx as nx

    with Database(log) as database:
        reader = Reader(database)
        world, truth = reader.worlds([run.world_key])[run.world_key]
        run_result = reader.run_results().get(run.run_id, RunResult())
        outcome = next((outcome for _, outcome in reader.outcomes([run])), None)
    if real and truth.ties is None:
        raise LogError(f"World {run.world} has no true ties. Leave out real=True.")
    if not real and (outcome is None or run_result.status == "incomplete"):
        raise LogError(f"Run {run.run_id} is incomplete, so it has no network yet. Run the study again.")
    graph = (nx.DiGraph if world.directed else nx.Graph)(
        run_id=run.run_id, world=run.world, status=run_result.status
    )
    for node, name in enumerate(world.nodes):
        known = {key: column[node] for key, column in world.attributes.items() if column[node] is not None}
        graph.add_nodes_from([(name, known)])
    if outcome and not real:
        for entry in outcome.values:
            holder = graph.graph if entry.node is None else graph.nodes[world.nodes[entry.node]]
            holder[entry.name] = entry.value
    ties = outcome.ties if outcome and not real else truth.ties or ()
    graph.add_edges_from((world.nodes[source], world.nodes[target]) for source, target in ties)
    return graph
