"""Chosen runs as a log of their own, with all that they need to replay and nothing else."""

from collections.abc import Sequence
from pathlib import Path

import duckdb
import pyarrow as pa

from simengine.errors import LogError
from simengine.log.database import Database
from simengine.log.queries import select
from simengine.log.reader import Reader
from simengine.log.records import Run, to_json
from simengine.observer import Observer
from simengine.results.scoring import Scores, score_runs, store_scores

_CALLS_AT_ONCE = 16_384
_AMONG = "IN (SELECT unnest(from_json($1, '[\"VARCHAR\"]')))"

# The calls that the outcomes rest on, the faults met on the way to them, and all that an unfinished run
# has paid for. Each falls to the run that made it or, if that is not chosen, to the first that uses it.
_OWNERS = f"""
WITH chosen AS (SELECT run_id, position FROM store.runs WHERE run_id {_AMONG}),
used AS (
    SELECT a.key, arg_min(c.run_id, c.position) AS first_user, list(DISTINCT call_id) AS call_ids
    FROM run_calls l JOIN chosen c USING (run_id) JOIN store.attempts a USING (call_id) GROUP BY a.key
)
SELECT a.call_id, coalesce(c.run_id, u.first_user) AS owner
FROM store.attempts a LEFT JOIN used u USING (key) LEFT JOIN chosen c USING (run_id)
WHERE list_contains(u.call_ids, a.call_id) OR (u.key IS NOT NULL AND NOT a.settled)
    OR c.run_id IN (SELECT run_id FROM runs WHERE status = 'incomplete')
ORDER BY a.call_id
"""


def choose_runs(reader: Reader, starts: Sequence[str] | None, where: str | None) -> list[Run]:
    runs, log = reader.runs(), reader.database.path
    listing = f'List the runs with: simengine sql {log} "FROM runs"'
    if starts is not None:
        ids = set()
        for start in starts:
            found = [run.run_id for run in runs if run.run_id.startswith(start)]
            if len(found) != 1:
                raise LogError(f"{len(found) or 'No'} runs have an id that starts with '{start}'. {listing}")
            ids.add(found[0])
        runs = [run for run in runs if run.run_id in ids]
    if where is not None:
        try:
            met = select(reader.database, f"SELECT run_id FROM runs WHERE (\n{where}\n)")
        except duckdb.Error as error:
            raise LogError(f"--where needs a condition such as \"world = '1'\". {error}") from None
        ids = set(met.column(0).to_pylist())
        runs = [run for run in runs if run.run_id in ids]
    if not runs:
        raise LogError(f"There is no run to export. {listing}")
    return runs


def write_subset(reader: Reader, runs: Sequence[Run], scores: Scores, path: Path) -> list[str]:
    """Returns what the user should know about it."""
    source, ids = reader.database, [run.run_id for run in runs]
    worlds = {run.world_key for run in runs}
    conditions = {run.condition.digest: run.condition for run in runs}.values()
    documents = {name for one in conditions for name in (one.digest, one.wording, one.fitted)}
    documents |= {one.scenario["source"] for one in conditions if one.scenario["source"]}
    fewer = {run.world_key for run in reader.runs()} != worlds
    notes = [
        "Scores are those of the whole log. A baseline that is fitted on other worlds would differ "
        "if it were worked out again from the chosen runs alone."
    ] * fewer
    with Database(path, write=True, create=True) as target:
        rows = {table: _pick(source, table, "run_id", ids) for table in ("runs", "outcomes", "inputs")}
        rows["worlds"] = _pick(source, "worlds", "world_key", list(worlds))
        rows["documents"] = _pick(source, "documents", "digest", list(documents))
        # A reader's notes can name people in the worlds that are left out.
        columns = f"* REPLACE ('{to_json(notes)}' AS notes)" if fewer else "*"
        target.write(rows | {"studies": source.table(f"SELECT {columns} FROM store.studies")})
        _copy_calls(source, target, ids)
        _copy_scores(target, {run_id: scores[run_id] for run_id in ids if run_id in scores})
    return notes


def _pick(source: Database, table: str, column: str, values: list[str]) -> pa.Table:
    return source.table(f"FROM store.{table} WHERE {column} {_AMONG}", to_json(values))


def _copy_calls(source: Database, target: Database, ids: list[str]) -> None:
    owners, parts = source.table(_OWNERS, to_json(ids)), set[int]()
    for start in range(0, len(owners), _CALLS_AT_ONCE):
        some = owners.slice(start, _CALLS_AT_ONCE)
        call_ids = some["call_id"].to_pylist()
        attempts = source.table(
            f"FROM store.attempts WHERE call_id BETWEEN {call_ids[0]} AND {call_ids[-1]} "
            f"AND call_id::VARCHAR {_AMONG} ORDER BY call_id",
            to_json(list(map(str, call_ids))),
        )
        attempts = attempts.set_column(attempts.column_names.index("run_id"), "run_id", some["owner"])
        new = {*attempts["part_id"].to_pylist(), *attempts["sent_id"].drop_null().to_pylist()} - parts
        parts |= new
        target.write(
            {"attempts": attempts, "parts": _pick(source, "parts", "part_id::VARCHAR", list(map(str, new)))}
        )


def _copy_scores(target: Database, scores: Scores) -> None:
    """Under the basis that the smaller log asks for, so that `score` keeps the published numbers."""
    reader = Reader(target)
    # A plug-in's stored scores stand in any case, until the user lets its code run.
    built_in = [run for run in reader.runs() if not run.condition.scenario["source"]]
    bases = {run_id: basis for run_id, basis, _ in score_runs(reader, built_in, Observer())[1]}
    store_scores(target, [(run_id, bases.get(run_id, ""), listed) for run_id, listed in scores.items()])
