"""Opening a log: its format, its lock, and who may read it."""

import os
import re
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import duckdb
import pyarrow as pa

from simengine.errors import LogError

FORMAT = 1
_OPTIONS = "STORAGE_VERSION 'v1.2.0', ROW_GROUP_SIZE 16384, BLOCK_SIZE 16384"

Rows = Sequence[Sequence[Any]]

# POSIX locks belong to a process, and closing any handle on a file drops them. So one process
# attaches each log once, and its readers borrow that connection.
_attached: dict[Path, "_Attachment"] = {}
_attaching = threading.RLock()


class _Attachment:
    def __init__(self, path: Path, writable: bool) -> None:
        self.connection = _attach(path, "" if writable else "READ_ONLY")
        self.writable = writable
        self.users = 0


class Database:
    """An open log. Use one from one thread at a time."""

    def __init__(self, path: Path | str, *, write: bool = False, create: bool = False) -> None:
        self.path = Path(path)
        self.status: Callable[[], dict[str, Any]] = dict
        """Set by a running study: what it is doing now."""
        self._home = self.path.resolve()
        with _attaching:
            shared = _attached.get(self._home)
            if shared and write:
                raise LogError(f"{path} is in use in this process. Wait for that to end, or use another log.")
            if shared is None:
                _check(self.path, create)
                shared = _attached[self._home] = _Attachment(self.path, write)
            shared.users += 1
        self._shared = shared
        self._cursor = shared.connection.cursor()
        self._cursor.execute("USE log")
        self._schemas: dict[str, pa.Schema] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        with _attaching:
            self._cursor.close()
            self._shared.users -= 1
            if not self._shared.users:
                del _attached[self._home]
                self._shared.connection.close()

    def rows(self, sql: str, *values: Any) -> list[tuple[Any, ...]]:
        with self._explained():
            return self._cursor.execute(sql, values).fetchall()

    def table(self, sql: str, *values: Any) -> pa.Table:
        with self._explained():
            return self._cursor.sql(sql, params=values or None).to_arrow_table()

    def records(self, sql: str, *values: Any) -> list[dict[str, Any]]:
        return self.table(sql, *values).to_pylist()

    def write(self, rows: Mapping[str, Rows], forget: Mapping[str, Sequence[str]] | None = None) -> None:
        """In one transaction: delete the rows of the runs in `forget`, then append `rows`. Both by table."""
        batches = {table: self._batch(table, new) for table, new in rows.items() if new}
        with self._explained():
            self._cursor.begin()
            try:
                for table, run_ids in (forget or {}).items():
                    if run_ids:
                        query = f"DELETE FROM store.{table} WHERE run_id IN (SELECT unnest(?))"
                        self._cursor.execute(query, [list(run_ids)])
                for table, batch in batches.items():
                    self._cursor.from_arrow(batch).insert_into(f"store.{table}")
            except BaseException:
                self._cursor.rollback()
                raise
            self._cursor.commit()

    def _batch(self, table: str, rows: Rows) -> pa.Table:
        if table not in self._schemas:
            self._schemas[table] = self.table(f"FROM store.{table} LIMIT 0").schema
        schema = self._schemas[table]
        columns = zip(*rows, strict=True)
        arrays = [pa.array(column, field.type) for column, field in zip(columns, schema, strict=True)]
        return pa.Table.from_arrays(arrays, schema=schema)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (duckdb.IOException, duckdb.FatalException, duckdb.TransactionException) as error:
            raise LogError(
                f"Cannot read or write {self.path}: {_first_line(error)}. Check the disk and its free space, "
                "then run again. Whatever was committed is kept."
            ) from None


def _attach(path: Path, options: str) -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect(
        config={"autoinstall_known_extensions": False, "python_enable_replacements": False}
    )
    # An absolute path cannot be mistaken for a URL or for another kind of database.
    quoted = str(path.resolve()).replace("'", "''")
    try:
        connection.execute(f"ATTACH '{quoted}' AS log (TYPE duckdb, {options or _OPTIONS}); USE log")
        connection.execute("SET enable_progress_bar = false; SET enable_external_access = false")
    except duckdb.Error as error:
        connection.close()
        raise _refusal(path, error) from None
    return connection


def _check(path: Path, create: bool) -> None:
    """Look before writing, so that a file that is not ours is left as it is."""
    if create and (not path.exists() or (path.is_file() and not path.stat().st_size)):
        _create(path)
    if not path.is_file():
        raise LogError(f"There is no log at {path}. `simengine run` makes one, and prints where it is.")
    with _attach(path, "READ_ONLY") as connection:
        try:
            found = connection.execute("SELECT version FROM store.format WHERE product = 'simengine'")
            (version,) = found.fetchall()[0]
        except (duckdb.Error, IndexError):
            raise LogError(f"{path} is a DuckDB file, but not a simengine log. Name another file.") from None
    if version > FORMAT:
        raise LogError(
            f"{path} has format {version}, from a newer simengine; this one reads format {FORMAT}. "
            "Upgrade simengine."
        )


def _create(path: Path) -> None:
    """Built aside and then moved in, so that a killed process leaves a whole log or none."""
    if path.with_name(f"{path.name}.wal").exists():
        raise LogError(f"{path}.wal is left from a log that was moved. Put it beside that log, or delete it.")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=path.parent, prefix=f"{path.name}.") as folder:
            draft = Path(folder, "draft.duckdb")
            with _attach(draft, "") as connection:
                connection.begin()
                connection.execute(Path(__file__).with_name("schema.sql").read_text(encoding="utf-8"))
                connection.execute(f"INSERT INTO store.format VALUES ('simengine', {FORMAT}); COMMIT")
            if not os.path.exists(path) or not path.stat().st_size:
                draft.replace(path.resolve())
    except (OSError, duckdb.Error) as error:
        raise LogError(
            f"Cannot create {path}: {_first_line(error)}. Choose another place with --log."
        ) from None


def _refusal(path: Path, error: duckdb.Error) -> LogError:
    text = str(error)
    if "lock" in text.lower().replace("block", "") or "another process" in text:
        process = re.search(r"PID (\d+)", text)
        holder = f"process {process[1]}" if process else "another process"
        return LogError(f"{path} is locked by {holder}. Wait for it to end or stop it, or use another log.")
    if "not a valid DuckDB" in text:
        return LogError(f"{path} is not a simengine log. Name a .duckdb file that `simengine run` wrote.")
    if "version" in text:
        return LogError(f"{path} was written by a newer DuckDB. Upgrade simengine and duckdb.")
    return LogError(f"Cannot open {path}: {_first_line(error)}. Check its permissions, or restore a copy.")


def _first_line(error: Exception) -> str:
    return str(error).strip().splitlines()[0].rstrip(".")
