"""Tables as CSV, Parquet and Stata files, with their codebook."""

import re
import tomllib
import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import orjson
import pyarrow as pa
from pyarrow import compute, parquet

from simengine.digests import to_json
from simengine.observer import Observer
from simengine.text import unique_names, write_csv

TABLE_FORMATS = ("csv", "parquet", "stata")
_EXACT_AS_FLOAT = 2**53
_WIDEST_FIXED_TEXT = 80


@cache
def codebook() -> dict[str, dict[str, str]]:
    return tomllib.loads(Path(__file__).with_name("codebook.toml").read_text(encoding="utf-8"))


def meaning(table: str, column: str) -> str:
    own = codebook()[table]
    shared = {} if table == "nodes" and column not in ("world", "world_key", "node") else codebook()["any"]
    return own.get(column) or shared.get(column) or own.get("_other", "")


def column_of(values: Sequence[Any]) -> pa.Array:
    """Of one type: text, if the values are of several."""
    kinds = set(map(type, values)) - {type(None)}
    if kinds in ({bool}, {int}, {float}, {int, float}):
        with suppress(pa.ArrowInvalid, OverflowError):
            return pa.array(values)
    return pa.array([one if isinstance(one, str | None) else to_json(one) for one in values], pa.string())


def table_of(rows: Sequence[Mapping[str, Any]]) -> pa.Table:
    names = dict.fromkeys(name for row in rows for name in row)
    return pa.table({name: column_of([row.get(name) for row in rows]) for name in names})


def write_json(path: Path, value: Any) -> None:
    options = orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE | orjson.OPT_NAIVE_UTC
    path.write_bytes(orjson.dumps(value, option=options))


def write_tables(
    folder: Path, tables: Mapping[str, pa.Table], formats: Sequence[str], observer: Observer
) -> None:
    """A table with no rows gets no file."""
    entries = []
    with observer.task("Writing tables") as advance:
        for done, (name, table) in enumerate(tables.items()):
            advance(done, len(tables))
            if not len(table):
                continue
            if "csv" in formats:
                write_csv(folder / f"{name}.csv", table)
            if "parquet" in formats:
                with (folder / f"{name}.parquet").open("wb") as file:
                    parquet.write_table(table, file, compression="zstd")
            in_stata = _write_stata(folder / f"{name}.dta", table) if "stata" in formats else {}
            for field in table.schema:
                entry = {"table": name, "column": field.name, "type": str(field.type)}
                entry |= {"stata_name": in_stata[field.name]} if in_stata else {}
                missing = table[field.name].null_count
                entries.append(entry | {"missing": missing, "meaning": meaning(name, field.name)})
    write_csv(folder / "codebook.csv", entries)


def _write_stata(path: Path, table: pa.Table) -> dict[str, str]:
    """Returns each column's name in Stata, which allows few."""
    import pandas as pd

    names = unique_names(re.sub(r"\W", "_", name, flags=re.ASCII)[:28] or "_" for name in table.column_names)
    columns = dict(zip(names, map(_for_stata, table.columns), strict=True))
    labels = [meaning(path.stem, name).partition(". ")[0][:80] for name in table.column_names]
    texts = [name for name, column in columns.items() if column.type == pa.string()]
    widths = {name: compute.max(compute.binary_length(columns[name])).as_py() for name in texts}
    with warnings.catch_warnings():
        # pandas renames Stata's reserved words. The codebook gives the result.
        warnings.simplefilter("ignore", pd.errors.InvalidColumnName)
        pa.table(columns).to_pandas().to_stata(
            path,
            version=118,
            write_index=False,
            convert_strl=[name for name in texts if widths[name] > _WIDEST_FIXED_TEXT],
            variable_labels=dict(zip(names, labels, strict=True)),
        )
    with pd.read_stata(path, iterator=True) as written:
        return dict(zip(table.column_names, written.variable_labels(), strict=True))


def _for_stata(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Stata has no booleans, no 64-bit integers and no missing text, and ends text at a NUL."""
    if pa.types.is_boolean(column.type):
        return column.cast(pa.int8())
    if pa.types.is_integer(column.type):
        low, high = compute.min_max(column).as_py().values()
        if max(-(low or 0), high or 0) < _EXACT_AS_FLOAT:
            return column
    elif not pa.types.is_string(column.type):
        return column
    return compute.replace_substring(column.cast(pa.string()).fill_null(""), "\0", "\ufffd")
