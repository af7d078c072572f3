"""From a file of any format, or a data frame, to grids: one for each sheet."""

import io
import json
import re
import warnings
import zipfile
from collections import Counter
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from simengine.data.formats import limits
from simengine.data.formats.delimited import decode, text_grid
from simengine.data.formats.grid import Grid, cell_text, file_bytes
from simengine.errors import DataError, suggest

_UNCOMPUTED = re.compile(rb'<c r="(\w+)"(?: s="\d+")?><f>[^<]*</f>(?:<v ?/>|<v></v>)?</c>')
_JSON = (".json", ".jsonl", ".ndjson")
_NOT_READ = (
    *(".xls", ".ods", ".numbers", ".sav", ".rds", ".rdata", ".sas7bdat"),
    *(".zip", ".gz", ".pdf", ".docx"),
)


def name_of(source: Any, name: str | None) -> str:
    return name or (Path(source).name if isinstance(source, str | Path) else "the data frame")


def read_grids(source: Any, name: str, sheet: str | None, encoding: str | None, spaces: bool) -> list[Grid]:
    if not isinstance(source, str | Path | bytes):
        return [frame_grid(source, name)]
    content = source if isinstance(source, bytes) else file_bytes(Path(source))
    suffix = Path(source if isinstance(source, str | Path) else name).suffix.lower()
    if suffix in _NOT_READ:
        raise DataError(f"{name} is a {suffix} file, which cannot be read. Save it as .xlsx or CSV.")
    if not content.strip():
        raise DataError(f"{name} is empty. Check that it is the right file.")
    if suffix in (".xlsx", ".xlsm") or content.startswith(b"PK\x03\x04"):
        return parsed(name, "an Excel workbook", lambda: _sheets(name, content, sheet))
    if suffix == ".dta":
        return [parsed(name, "a Stata file", lambda: _stata(name, content))]
    if suffix in (".parquet", ".pq"):
        return [parsed(name, "a Parquet file", lambda: _parquet(name, content))]
    notes: list[str] = []
    text = decode(name, content, encoding, notes)
    grid = json_grid(name, load_json(name, text)) if suffix in _JSON else text_grid(name, text, spaces=spaces)
    grid.notes += notes
    return [grid]


def parsed(name: str, kind: str, parse: Callable[[], Any]) -> Any:
    """Libraries raise errors of every sort on a damaged file."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return parse()
    except DataError:
        raise
    except Exception as error:
        raise DataError(f"{name} is damaged, or is not {kind} ({error}). Save it again.") from None


def frame_grid(frame: Any, name: str) -> Grid:
    """A pandas or polars frame, an Arrow table, an array, a list of dicts or a dict of lists."""
    import pandas as pd

    if isinstance(frame, Mapping) or (isinstance(frame, list) and frame and isinstance(frame[0], Mapping)):
        return json_grid(name, frame)
    if isinstance(frame, list | tuple) or type(frame).__name__ == "ndarray":
        rows = parsed(name, "a table", lambda: [list(map(cell_text, row)) for row in frame])
        return Grid(name, rows, list(range(1, len(rows) + 1)), "row")
    if hasattr(frame, "to_pandas"):
        frame = frame.to_pandas()
    if not isinstance(frame, pd.DataFrame):
        raise DataError(f"Cannot read a {type(frame).__name__} as a table. Pass a path or a data frame.")
    limits.check_shape(name, *frame.shape)
    labelled = any(frame.index.names) and not set(frame.index.names) & set(frame.columns)
    if labelled or not (any(frame.index.names) or pd.api.types.is_integer_dtype(frame.index)):
        frame = frame.reset_index(allow_duplicates=True)
    columns = [_column_text(frame.iloc[:, at]) for at in range(frame.shape[1])]
    numbered = [(at, list(row)) for at, row in enumerate(zip(*columns, strict=True), start=1) if any(row)]
    rows = [list(map(cell_text, frame.columns)), *(row for _, row in numbered)]
    return Grid(name, rows, [0, *(at for at, _ in numbered)], "row", headed=True)


def _column_text(column: Any) -> list[str]:
    import pandas as pd

    if column.dtype == object:
        return ["" if one is pd.NA or one is pd.NaT else cell_text(one) for one in column]
    codes, values = pd.factorize(column)
    if column.dtype == "float32":
        # Widened, 0.1 would read 0.10000000149.
        values = [float(str(one)) for one in values.to_numpy()]
    texts = [*map(cell_text, values), ""]
    return [texts[code] for code in codes.tolist()]


def _stata(name: str, content: bytes) -> Grid:
    import pandas as pd

    try:
        return frame_grid(pd.read_stata(io.BytesIO(content)), name)
    except ValueError as error:
        if "not unique" not in str(error):
            raise
    # Stata lets two codes share a label, which pandas' categories do not.
    with pd.read_stata(io.BytesIO(content), iterator=True, convert_categoricals=False) as reader:
        frame, labels = reader.read(), reader.value_labels()
        for column, label in zip(list(frame), reader._lbllist, strict=True):
            if label in labels:
                frame[column] = frame[column].astype(object).replace(labels[label])
    return frame_grid(frame, name)


def _parquet(name: str, content: bytes) -> Grid:
    import pyarrow.parquet as pq

    file = pq.ParquetFile(io.BytesIO(content))
    about = file.metadata
    limits.check_shape(name, about.num_rows, about.num_columns)
    unpacked = sum(about.row_group(at).total_byte_size for at in range(about.num_row_groups))
    limits.check(name, unpacked, limits.MOST_UNPACKED_BYTES, "bytes when unpacked")
    return frame_grid(file.read().to_pandas(integer_object_nulls=True), name)


def _sheets(name: str, content: bytes, wanted: str | None) -> list[Grid]:
    import openpyxl

    archive = zipfile.ZipFile(io.BytesIO(content))
    unpacked = sum(member.file_size for member in archive.infolist())
    limits.check(name, unpacked, limits.MOST_UNPACKED_BYTES, "bytes when unpacked")
    book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
    sheets = [one for one in book.worksheets if one.sheet_state == "visible"]
    if wanted is not None:
        sheets = [one for one in book.worksheets if one.title.strip().lower() == wanted.strip().lower()]
        if not sheets:
            raise DataError(f"{name} has no sheet '{wanted}'. {suggest(wanted, book.sheetnames)}")
    grids = []
    for sheet in sheets:
        grid = Grid(f"{name} (sheet {sheet.title})" if len(book.worksheets) > 1 else name, [], [], "row")
        xml = archive.read(sheet._worksheet_path)
        if b"</f>" in xml and (formula := _UNCOMPUTED.search(xml)):
            raise DataError(
                f"{grid.name}, cell {formula[1].decode()} has a formula with no result. "
                "Open the file in a spreadsheet program, and save it."
            )
        sheet.reset_dimensions()
        cells = 0
        for number, row in enumerate(sheet.iter_rows(), start=1):
            limits.check(name, cells := cells + len(row), limits.MOST_CELLS, "cells")
            if any(texts := list(map(_shown, row))):
                grid.rows.append(texts)
                grid.lines.append(number)
        width = max(map(len, grid.rows), default=0)
        limits.check_shape(name, len(grid.rows), width)
        grid.rows = [row + [""] * (width - len(row)) for row in grid.rows]
        grids += [grid] if grid.rows else []
    if not grids:
        raise DataError(f"{name} is empty. Check that it is the right file.")
    return grids


def _shown(cell: Any) -> str:
    """Excel keeps the id 007 as the number 7 in the format 000."""
    if type(cell.value) is int and re.fullmatch("00+", cell.number_format):
        return str(cell.value).zfill(len(cell.number_format))
    return cell_text(cell.value)


def load_json(name: str, text: str) -> Any:
    """One JSON value, or a list of those that follow one another, as in JSON Lines."""

    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(record := dict(pairs)) < len(pairs):
            [(repeated, _)] = Counter(key for key, _ in pairs).most_common(1)
            raise DataError(f"{name} repeats the key '{repeated}' within one object. Keep one.")
        return record

    decoder, values, space = json.JSONDecoder(object_pairs_hook=without_repeats), [], re.compile(r"\S")
    end = 0
    try:
        while start := space.search(text, end):
            value, end = decoder.raw_decode(text, start.start())
            values.append(value)
    except (ValueError, RecursionError) as error:
        raise DataError(f"{name} is not valid JSON ({error}). Mend it there.") from None
    return values[0] if len(values) == 1 else values


def json_grid(name: str, value: Any) -> Grid:
    records = [_flat(record) for record in _records(name, value)]
    # One record's "Age" is another's "age".
    columns: dict[str, str] = {}
    for key in dict.fromkeys(key for record in records for key in record):
        columns.setdefault(key.strip().casefold(), key)
    limits.check_shape(name, len(records), len(columns))
    rows = [list(map(cell_text, columns.values()))]
    for number, record in enumerate(records, start=1):
        folded = {key.strip().casefold(): one for key, one in record.items()}
        if len(folded) < len(record):
            raise DataError(f"{name}, record {number} has keys that differ only in letter case. Rename one.")
        rows.append([cell_text(folded.get(key)) for key in columns])
    return Grid(name, rows, list(range(len(rows))), "record", headed=True)


def _records(name: str, value: Any) -> list[Mapping[Any, Any]]:
    if _are_records(value):
        return value
    if isinstance(value, Mapping) and value:
        inner = list(value.values())
        columns, data = value.get("columns", ()), value.get("data")
        if isinstance(data, list) and all(
            isinstance(row, list) and len(row) == len(columns) for row in (columns, *data)
        ):
            return [dict(zip(map(str, columns), row, strict=True)) for row in data]
        if len(lists := [one for one in inner if _are_records(one)]) == 1:
            return lists[0]
        if _are_records(inner):
            by_column = all(str(key).isdecimal() for one in inner for key in one)
            if by_column and not all(str(key).isdecimal() for key in value):
                rows = dict.fromkeys(key for one in inner for key in one)
                return [{column: one.get(row) for column, one in value.items()} for row in rows]
            has_ids = all(any(str(key).lower() == "id" for key in one) for one in inner)
            return inner if has_ids else [{"id": key, **one} for key, one in value.items()]
        if not lists and all(
            isinstance(one, list | tuple | range) and len(one) == len(inner[0]) for one in inner
        ):
            return [dict(zip(value, row, strict=True)) for row in zip(*inner, strict=True)]
    raise DataError(
        f'{name} does not hold one table. Write a list of objects: [{{"id": 1, "age": 30}}, ...].'
    )


def _are_records(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(one, Mapping) for one in value)


def _flat(record: Mapping[Any, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, one in record.items():
        flat |= _flat(one, f"{prefix}{key} ") if isinstance(one, Mapping) else {f"{prefix}{key}": one}
    return flat
