"""The tables of an export that are about runs, and not about people."""

from typing import Any

import pyarrow as pa

from simengine.exports.contents import Contents
from simengine.exports.formats import table_of
from simengine.log.records import Run
from simengine.results.levels import levels_of
from simengine.results.summary import summarise
from simengine.scoring.score import Score
from simengine.study.spec import flatten

_USAGE = """
SELECT run_id, status, served_model,
    count(*) FILTER (NOT reused) AS calls, count(*) FILTER (reused) AS reused,
    sum(input_tokens)::BIGINT AS input_tokens, sum(cached_tokens)::BIGINT AS cached_tokens,
    sum(output_tokens)::BIGINT AS output_tokens, sum(cost_usd) AS cost_usd,
    median(latency_s) AS median_latency_s, min(received_at) AS first_at, max(received_at) AS last_at
FROM calls GROUP BY ALL ORDER BY 1, 2, 3
"""
_SUMMARY = ("predictor", "metric", "subset", "mean", "low", "high", "method", "worlds")


def run_tables(contents: Contents) -> dict[str, pa.Table]:
    shown = levels_of([contents.shown(one) for one in contents.conditions.values()])
    levels = {
        name: {f"level_{key.removeprefix('params.')}": level for key, level in one.names.items()}
        for name, one in shown.items()
    }
    counts = [
        {"run_id": run.run_id, "counter": name, "count": count}
        for run in contents.runs
        for name, count in contents.counts(run).items()
    ]
    return {
        "runs": table_of([_run(contents, run) | levels[run.condition.id] for run in contents.runs]),
        "scores": _scores(contents),
        "summary": _summary(contents, levels),
        "counts": table_of(counts),
        "usage": _usage(contents),
        "worlds": table_of([_world(contents, key) for key in contents.worlds]),
    }


def _run(contents: Contents, run: Run) -> dict[str, Any]:
    condition, run_result = contents.described[run.condition.digest], contents.results[run.run_id]
    return {
        "run_id": run.run_id,
        "condition_id": run.condition.id,
        "scenario": condition["scenario"]["name"],
        "model": condition["model"]["name"],
        "world": contents.world_names[run.world],
        "world_key": contents.world_key(run.world_key),
        "replicate": run.replicate,
        "seed": condition["seed"],
        "status": run_result.status,
        **({} if contents.screen else {"reason": run_result.reason}),
        "turns": run_result.turns,
        "failed_turns": run_result.failed_turns,
        "synthetic": condition["data"]["synthetic"],
        "uses_truth": condition["uses_truth"],
        "params": condition["params"],
        **flatten(condition["params"], "param_"),
    }


def _world(contents: Contents, key: str) -> dict[str, Any]:
    world, truth = contents.worlds[key]
    return {
        "world": contents.world_names[world.name],
        "world_key": contents.world_key(key),
        "nodes": len(world),
        "true_ties": None if truth.ties is None or key in contents.small else len(truth.ties),
        "directed": world.directed,
        "attributes": list(world.attributes),
    }


def _scores(contents: Contents) -> pa.Table:
    large = [run.run_id for run in contents.runs if run.world_key not in contents.small]
    shown = {run_id: contents.scores.get(run_id, ()) for run_id in large}
    columns: dict[str, list[Any]] = {"run_id": [name for name, listed in shown.items() for _ in listed]}
    for name in ("predictor", "metric", "subset", "value"):
        at = Score._fields.index(name)
        columns[name] = [one[at] for listed in shown.values() for one in listed]
    return pa.table(columns)


def _usage(contents: Contents) -> pa.Table:
    table = contents.reader.database.table(_USAGE)
    served = pa.array(map(contents.served_name, table["served_model"].to_pylist()), pa.string())
    return table.set_column(table.column_names.index("served_model"), "served_model", served)


def _summary(contents: Contents, levels: dict[str, dict[str, str]]) -> pa.Table:
    rows = [
        {"condition_id": one.condition.id} | {key: row[key] for key in _SUMMARY} | levels[one.condition.id]
        for one in summarise(contents.runs, contents.results, contents.scores, contents.declarations)
        for row in one.score_rows()
    ]
    return table_of(rows)
