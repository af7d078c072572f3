"""Telling an edge list from a matrix or an adjacency list, and reading the lists."""

import re
from dataclasses import replace
from itertools import chain

import numpy as np

from simengine.data.formats.delimited import is_comment
from simengine.data.formats.grid import Grid
from simengine.data.formats.header import find_header, table_of
from simengine.data.formats.ids import clean_id
from simengine.data.formats.listing import ANSWERS, EXPECTED, SOURCES, TARGETS, WEIGHTS, Listed, Wanted
from simengine.data.formats.matrices import is_misshapen_matrix, matrix_among_columns, plain_matrix
from simengine.data.formats.numbers import is_number
from simengine.data.formats.table import Table, fold, some
from simengine.errors import DataError

_OTHER_HEADERS = ("id", "name", "node", "person", "student", "user", "vertex", "actor")
_KINDS = ("relation", "relationship", "type", "kind", "layer", "wave")
_NUMBERED = re.compile(r"(\D+)(\d+)")


def list_ties(grid: Grid, wanted: Wanted) -> Listed:
    if not grid.headed:
        grid = _without_comments(grid, wanted)
    if wanted.layout == "adjacency":
        return _adjacency(grid)
    named = wanted.source or wanted.target
    may_be_matrix = wanted.layout != "edges" and not named
    if may_be_matrix and (matrix := plain_matrix(grid, wanted) or matrix_among_columns(grid)):
        return matrix
    if wanted.layout == "matrix" or (not wanted.layout and not named and is_misshapen_matrix(grid)):
        raise DataError(
            f"{grid.name} is not a square matrix of numbers. It needs as many rows as columns, with the same "
            "ids down the side as along the top, or with no ids at all."
        )
    header = find_header(grid, wanted.expected)
    if grid.headed or named or _is_header(grid, header, wanted):
        return _edges(table_of(grid, header), wanted)
    return _headerless(grid, wanted)


def _without_comments(grid: Grid, wanted: Wanted) -> Grid:
    """A comment that names the columns, as "# source target" does, becomes the header."""
    rows: list[list[str]] = []
    lines = []
    for row, line in zip(grid.rows, grid.lines, strict=True):
        if row[0].startswith("```"):
            continue
        if row[0][:1] in ("#", "%"):
            words = row[1:] if row[0] in ("#", "%") else row
            if not rows and len(words) > 1 and {fold(word) for word in words[:2]} <= wanted.expected:
                row = words if len(words) == len(grid.rows[-1]) else row
            elif is_comment(row) or (grid.spaced and not row[0][1:].isdecimal()):
                continue
        rows.append(row)
        lines.append(line)
    if not rows:
        raise DataError(f"{grid.name} has no ties. Check that it is the right file.")
    return replace(grid, rows=rows, lines=lines)


def _is_header(grid: Grid, at: int, wanted: Wanted) -> bool:
    cells = [cell for cell in grid.rows[at] if cell]
    if wanted.is_id and all(map(wanted.is_id, cells[:2])):
        return False
    below = set(chain.from_iterable(row for row in grid.rows[at + 1 :] if row != grid.rows[at]))
    if any(map(is_number, cells[:2])) or below & set(cells[:2]):
        return False
    stems = {fold(cell).rstrip("0123456789") for cell in cells}
    if stems & (wanted.expected | set(_OTHER_HEADERS)) and not any(_stem(one) in stems for one in below):
        return True
    if wanted.is_id:
        return not any(map(wanted.is_id, cells[:2]))
    if below and all(map(is_number, grid.rows[-1][:2])):
        return True
    if (len(cells) > 2 and is_number(cells[2])) or any(_stem(one) in stems for one in below):
        return False
    raise DataError(
        f"{grid.name}, {grid.unit} {grid.lines[at]} ({some(cells)}) may be a header or a tie. "
        "Start the file with a header that names the columns source and target."
    )


def _stem(name: str) -> str | None:
    numbered = _NUMBERED.fullmatch(fold(name))
    return numbered[1] if numbered else None


def _edges(table: Table, wanted: Wanted) -> Listed:
    source, targets = _ends(table, wanted)
    weight = table.column(wanted.weight, key="weight_column") if wanted.weight else table.find(*WEIGHTS)
    weights = None
    if weight and weight not in (source, *targets):
        answers = [ANSWERS.get(text.lower(), text) for text in table.cells[weight]]
        if wanted.weight or fold(weight) == "weight" or all(map(is_number, set(answers) - {""})):
            weights = replace(table, cells=table.cells | {weight: answers}).numbers(weight)
    egos = table.ids(source)
    rows: list[int] = []
    alters: list[str] = []
    for column in targets:
        named = {text: _named(text, wanted) for text in set(table.cells[column])}
        for row, text in enumerate(table.cells[column]):
            for alter in named[text]:
                rows.append(row)
                alters.append(alter)
    isolated = [egos[row] for row in sorted(set(range(len(table))) - set(rows))]
    listed = Listed(table.take(rows), [egos[row] for row in rows], alters, nodes=isolated)
    if weights is not None:
        listed.weights = np.nan_to_num(weights, nan=1.0)[rows].tolist()
    for name in filter(None, map(table.find, _KINDS)):
        answers = sorted({text.lower() for text in listed.table.cells[name]} - {"directed", "undirected"})
        if len(answers) > 1 and name != table.find(wanted.world):
            table.notes.append(f"{table.name}: ties of every {name} count alike ({some(answers)}).")
    if (kind := table.find("type")) and len(kinds := {text.lower() for text in table.cells[kind]}) == 1:
        listed.directed = {"directed": True, "undirected": False}.get(kinds.pop())
    return listed


def _named(text: str, wanted: Wanted) -> list[str]:
    """Who a cell names: nobody, one id, or several as in "4; 9; 12"."""
    if wanted.is_id and wanted.is_id(text):
        return [clean_id(text)]
    if text.lower() in ("", "-", ".", "n/a", "#n/a") or text in ("NA", "NaN", "nan", "NULL", "null", "None"):
        return []
    parts = [clean_id(part.strip()) for part in re.split("[;,]", clean_id(text)) if part.strip()]
    several = all(map(wanted.is_id, parts)) if wanted.is_id else "; " in text
    return parts if several else [clean_id(text)]


def _ends(table: Table, wanted: Wanted) -> tuple[str, list[str]]:
    """The source column, and the target column or a survey's friend1, friend2, and so on."""
    source = table.column(wanted.source, key="source_column") if wanted.source else table.find(*SOURCES)
    target = table.column(wanted.target, key="target_column") if wanted.target else table.find(*TARGETS)
    if not source and not target and list(map(fold, table.columns[:2])) in (["u", "v"], ["i", "j"]):
        source, target = table.columns[:2]
    if target and not wanted.target and any(_stem(name) == fold(target) for name in table.columns):
        more = [name for name in table.columns if fold(target) in (fold(name), _stem(name))]
        if ego := source or table.find("id", "name"):
            return ego, more
    if source and target:
        if source == target:
            raise DataError(f"source_column and target_column both name '{source}'. Name two columns.")
        return source, [target]
    taken = {source, target, table.find(wanted.world), table.find(wanted.weight or "weight")}
    free = [name for name in table.columns if name not in taken and not name.startswith("unnamed ")]
    series: dict[str, list[str]] = {}
    for name in free:
        series.setdefault(_stem(name) or "", []).append(name)
    numbered = [names for stem, names in series.items() if stem and len(names) > 1]
    if is_id := wanted.is_id:
        filled = {name: list(filter(None, table.cells[name][:200])) for name in free}
        ids = [name for name, cells in filled.items() if 2 * sum(map(is_id, cells)) > len(cells)]
        free = ids if len(ids) >= 2 - bool(source or target) else free
    if not target and len(numbered) == 1:
        rest = [source] if source else [name for name in free if name not in numbered[0]]
        if len(rest) == 1 and (len(numbered[0]) > 2 or len(set(table.cells[rest[0]])) == len(table)):
            return rest[0], numbered[0]
        if len(numbered[0]) == 2 and not source and not rest:
            return numbered[0][0], numbered[0][1:]
    if len(free) == 2 - bool(source or target):
        return source or free[0], [target or free[-1]]
    raise DataError(
        f"Cannot tell which two columns of {table.name} hold the ends of a tie: it has "
        f"{some(table.columns, 20)}. Name them source and target, or set source_column and target_column."
    )


def _headerless(grid: Grid, wanted: Wanted) -> Listed:
    # A title is words, where the lone node of an adjacency list is an id.
    start = next((at for at, row in enumerate(grid.rows) if any(row[1:]) or " " not in row[0]), 0)
    notes = grid.table({}, [], skipped=grid.lines[:start]).notes
    grid = replace(grid, rows=grid.rows[start:], lines=grid.lines[start:], notes=notes)
    widths = {len(row) - row.count("") for row in grid.rows}
    if wanted.layout != "edges" and max(widths) > 2:
        firsts = [row[0] for row in grid.rows]
        ends = {cell for row in grid.rows for cell in row[:2]}
        is_id = wanted.is_id or ends.__contains__
        if len(set(firsts)) == len(firsts):
            if widths - {2, 3}:
                return _adjacency(grid)
            if all(is_id(cell) for row in grid.rows for cell in row[2:] if cell):
                raise DataError(
                    f"The third column of {grid.name} may hold weights or more friends. Add the header "
                    'source,target,weight, or set layout = "adjacency".'
                )
    width = max(3, *map(len, grid.rows))
    header = ["source", "target", "weight", *[""] * (width - 3)]
    if max(widths) > 3 and not wanted.layout:
        raise DataError(f"{grid.name} has no header. Add one that names the columns source and target.")
    return _edges(table_of(replace(grid, rows=[header, *grid.rows], lines=[0, *grid.lines]), 0), wanted)


def _adjacency(grid: Grid) -> Listed:
    lines: list[int] = []
    listed = Listed(grid.table({}, lines), [], [])
    start = int(grid.headed or fold(grid.rows[0][0]) in EXPECTED | set(_OTHER_HEADERS))
    for row, line in zip(grid.rows[start:], grid.lines[start:], strict=True):
        ego, *alters = (clean_id(cell) for cell in row if cell)
        listed.nodes.append(ego)
        listed.sources += [ego] * len(alters)
        listed.targets += alters
        lines += [line] * len(alters)
    return listed
