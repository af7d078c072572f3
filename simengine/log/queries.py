"""Reading single calls and arbitrary SQL from a log."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import duckdb
import orjson
import pyarrow as pa

from simengine.errors import LogError
from simengine.log.database import Database
from simengine.text import unique_names

if TYPE_CHECKING:
    import pandas as pd


def sql(log: str | Path, query: str, *, edition: int | None = None) -> "pd.DataFrame":
    """The result of one SELECT on a log's views. The log is never changed."""
    import pandas as pd

    table = query_log(log, query, edition)
    frame = table.to_pandas()
    for name, column in zip(table.column_names, table.columns, strict=True):
        # As floats, which pandas would make of them, large ids lose their last digits.
        if pa.types.is_integer(column.type) and column.null_count:
            frame[name] = pd.array(column.to_pylist())
    return frame


def query_log(log: str | Path, query: str, edition: int | None = None) -> pa.Table:
    with Database(log, edition=edition) as database:
        views = database.rows("SELECT view_name FROM duckdb_views WHERE schema_name = 'main' ORDER BY 1")
        try:
            table = select(database, query)
        except duckdb.Error as error:
            raise LogError(f"{error}\nThe log's views are: {', '.join(name for (name,) in views)}.") from None
    return pa.table(list(map(_whole_numbers, table.columns)), unique_names(table.column_names))


def select(database: Database, query: str) -> pa.Table:
    """Run a query that a user wrote."""
    query = _valid(query)
    statements = duckdb.extract_statements(query)
    if len(statements) != 1 or statements[0].type != duckdb.StatementType.SELECT:
        raise LogError("Only a single SELECT can be run on a log. To write files, use `simengine export`.")
    return database.slow_table(query)


def _valid(value: Any) -> Any:
    """A terminal in another encoding can pass on bytes that are no text."""
    return value.encode(errors="replace").decode() if isinstance(value, str) else value


def _whole_numbers(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """DuckDB gives a sum of integers as a decimal."""
    if pa.types.is_decimal(column.type) and not column.type.scale:
        with suppress(pa.ArrowInvalid):
            return column.cast(pa.int64())
    return column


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
    given = {clause: _valid(value) for clause, value in filters.items() if value is not None}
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
            "SELECT r.model, r.world, r.replicate, r.params, c.* FROM calls c "
            "JOIN store.runs r USING (run_id) WHERE call_id = ? AND run_id = ?",
            *first[0],
        )
    return found | {"messages": orjson.loads(found["messages"])}
