"""Reading single calls and arbitrary SQL from a log."""

from pathlib import Path
from typing import Any

import duckdb
import orjson
import pyarrow as pa

from simengine.errors import LogError
from simengine.log.database import Database


def query_log(log: str | Path, query: str) -> pa.Table:
    with Database(log) as database:
        try:
            statements = duckdb.extract_statements(query)
            if len(statements) != 1 or statements[0].type != duckdb.StatementType.SELECT:
                raise LogError(
                    "Only a single SELECT can be run on a log. To write files, use `simengine export`."
                )
            return database.table(query)
        except duckdb.Error as error:
            views = database.rows("SELECT view_name FROM duckdb_views WHERE schema_name = 'main' ORDER BY 1")
            raise LogError(f"{error}\nThe log's views are: {', '.join(name for (name,) in views)}.") from None


def show(
    log: str | Path,
    call: int | None = None,
    *,
    run: str | None = None,
    turn: str | None = None,
    status: str | None = None,
) -> dict[str, Any]:
    """The first call that matches, with its messages as they were sent."""
    filters = {"call_id = ?": call, "starts_with(run_id, ?)": run, "turn = ?": turn, "status = ?": status}
    given = {clause: value for clause, value in filters.items() if value is not None}
    with Database(log) as database:
        where = " AND ".join(["true", *given])
        query = f"SELECT call_id, run_id FROM calls WHERE {where} ORDER BY call_id, reused"
        first = database.rows(f"{query} LIMIT 1", *given.values())
        if not first:
            raise LogError(
                f"No call in {log} matches. List them with: "
                f'simengine sql {log} "SELECT call_id, run_id, turn, status FROM calls"'
            )
        (found,) = database.records(
            "SELECT r.model, r.world, r.replicate, r.params, c.* FROM calls c JOIN runs r USING (run_id) "
            "WHERE call_id = ? AND run_id = ?",
            *first[0],
        )
    return found | {"messages": orjson.loads(found["messages"])}
