"""The three ways to write a network as rows: an edge list, a matrix and an adjacency list."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import chain

import numpy as np

from simengine.errors import DataError
from simengine.tables.delimited import is_comment
from simengine.tables.grid import Grid
from simengine.tables.header import body_rows, find_header, skipped_note, table_of
from simengine.tables.ids import clean_id
from simengine.tables.numbers import is_number
from simengine.tables.table import Table, fold, some

SOURCES = (
    "source",
    "from",
    "ego",
    "sender",
    "src",
    "nominator",
    "respondent",
    "source id",
    "from id",
    "ego id",
)
TARGETS: tuple[str, ...] = (
    "target",
    "to",
    "alter",
    "receiver",
    "dst",
    "nominee",
    "friend",
    "target id",
    "to id",
    "alter id",
)
TARGETS += ("friends", "friend id", "recipient", "destination")
WEIGHTS = ("weight", "strength", "tie", "value")
_OTHER_HEADERS = ("id", "name", "node", "person", "student", "user", "vertex", "actor")
EXPECTED = {fold(name) for name in (*SOURCES, *TARGETS)}
_NUMBERED = re.compile(r"(\D+)(\d+)")
_ANSWERS = {"yes": "1", "true": "1", "x": "1", "no": "0", "false": "0"}


@dataclass(eq=False)
class Listed:
    """Ties as a file lists them, by id. Those lists run in step, with one entry for each tie."""

    table: Table
    """Gives each tie's line, and any further columns."""
    sources: list[str]
    targets: list[str]
    weights: list[float] | None = None
    nodes: list[str] = field(default_factory=list)
    """Those that the file names apart from its ties, so that some may have none."""
    unlabelled: bool = False
    """A matrix without ids. Its nodes are 1..N."""
    directed: bool | None = None
    people: Table | None = None
    """The attributes of `nodes`, if the file has any."""


@dataclass
class Wanted:
    layout: str | None
    source: str | None
    target: str | None
    weight: str | None
    world: str | None
    is_id: Callable[[str], bool] | None
    """Where the people are known from another table."""

    @property
    def expected(self) -> set[str]:
        return EXPECTED | {fold(name) for name in (self.source, self.target) if name}


def list_ties(grid: Grid, wanted: Wanted) -> Listed:
    if not grid.headed:
        grid = _without_comments(grid, wanted)
    if wanted.layout == "adjacency":
        return _adjacency(grid)
    named = wanted.source or wanted.target
    if wanted.layout != "edges" and not named and (matrix := _matrix(grid, wanted)):
        return matrix
    if wanted.layout == "matrix" or (not wanted.layout and not named and _is_lopsided(grid)):
        raise DataError(
            f"{grid.name} is not a square matrix of numbers. It needs as many rows as columns, with the same "
            "ids down the side as along the top, or with no ids at all."
        )
    header = find_header(grid, wanted.expected)
    if grid.headed or named or _is_header(grid, header, wanted):
        return _edges(table_of(grid, header), wanted)
    return _headerless(grid, wanted)


def _is_lopsided(grid: Grid) -> bool:
    """Rows of 0s and 1s that were meant as a matrix, and would make nonsense as a list."""
    top, *rows = grid.rows[:50]
    if len(rows) < 2 or len(top) < 3 or {fold(cell) for cell in top} & EXPECTED:
        return False
    cells = [cell for row in rows for cell in row[1:]]
    return set(cells) <= {"0", "1", ""} and len(cells) >= 2 * len(rows) and cells.count("0") > 1


def _without_comments(grid: Grid, wanted: Wanted) -> Grid:
    """A comment that names the columns, as "# source target" does, becomes the header."""
    rows: list[list[str]] = []
    lines = []
    for row, line in zip(grid.rows, grid.lines, strict=True):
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
        answers = [_ANSWERS.get(text.lower(), text) for text in table.cells[weight]]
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
    lonely = [egos[row] for row in sorted(set(range(len(table))) - set(rows))]
    listed = Listed(table.take(rows), [egos[row] for row in rows], alters, nodes=lonely)
    if weights is not None:
        listed.weights = np.nan_to_num(weights, nan=1.0)[rows].tolist()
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
    if source and target:
        if source == target:
            raise DataError(f"source_column and target_column both name '{source}'. Name two columns.")
        return source, [target]
    taken = {source, target, table.find(*filter(None, [wanted.world])), table.find(wanted.weight or "weight")}
    free = [name for name in table.columns if name not in taken and not name.startswith("unnamed ")]
    series: dict[str, list[str]] = {}
    for name in free:
        series.setdefault(_stem(name) or "", []).append(name)
    numbered = [names for stem, names in series.items() if stem and len(names) > 1]
    if wanted.is_id:
        is_id = wanted.is_id
        ids = [
            name
            for name in free
            if 2 * sum(map(is_id, filled := list(filter(None, table.cells[name][:200])))) > len(filled)
        ]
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
    notes = [*grid.notes, skipped_note(grid, grid.lines[:start])] if start else grid.notes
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
    listed = Listed(Table(grid.name, {}, [], grid.unit, notes=list(grid.notes)), [], [])
    lines: list[int] = []
    start = int(grid.headed or fold(grid.rows[0][0]) in EXPECTED | set(_OTHER_HEADERS))
    for row, line in zip(grid.rows[start:], grid.lines[start:], strict=True):
        ego, *alters = (clean_id(cell) for cell in row if cell)
        listed.nodes.append(ego)
        listed.sources += [ego] * len(alters)
        listed.targets += alters
        lines += [line] * len(alters)
    listed.table.lines = lines
    return listed


def _matrix(grid: Grid, wanted: Wanted) -> Listed | None:
    """With ids along the top and down the side, along the top only, or nowhere."""
    widest = max(map(len, grid.rows[:50]))
    if len(grid.rows) > widest + 40:
        return None
    for start, top in enumerate(grid.rows[:30]):
        kept = [start + 1 + at for at in body_rows(grid.rows[start + 1 :], [])]
        body, lines = [grid.rows[at] for at in kept], [grid.lines[at] for at in kept]
        labels = [clean_id(cell) for cell in top if cell]
        side = [clean_id(next(filter(None, row))) for row in body]
        size = len(body)
        # A few rows of 0s and 1s may look like ids by chance.
        by_chance = len(labels) > size and size < 4 and is_number(labels[0])
        framed = len(labels) in (size, size + 1) and len(set(side)) == size > 1 and max(map(len, body)) > size
        if framed and not by_chance and (across := _same_ids(labels[-size:], side)):
            cells = [row[row.index(next(filter(None, row))) + 1 :] for row in body]
            return _ties_of(grid, start, cells, lines, side, across)
        on_top = len(labels) == size == len(set(labels)) and not {fold(one) for one in labels} & EXPECTED
        if on_top and (size > 2 or wanted.layout) and _is_square(body, size, wanted):
            return _ties_of(grid, start, body, lines, labels, labels)
        if grid.headed and labels == [str(at) for at in range(size)] and _is_square(body, size, wanted):
            return _ties_of(grid, start, body, lines, labels, labels)
        if not grid.headed and _is_square([top, *body], size + 1, wanted):
            numbers = [str(number) for number in range(1, size + 2)]
            listed = _ties_of(grid, start, [top, *body], [grid.lines[start], *lines], numbers, numbers)
            return replace(listed, unlabelled=True)
        if grid.headed or 2 * len(labels) > max(widest, 4) or {fold(one) for one in labels} & EXPECTED:
            break
    return None


def _same_ids(top: list[str], side: list[str]) -> list[str] | None:
    """The ids along the top, as the side spells them. R writes the column 7 as X7."""
    spelling = {one.casefold(): one for one in side} | {f"x{one}".casefold(): one for one in side}
    across = top if set(top) == set(side) else [spelling.get(one.casefold(), "") for one in top]
    return across if set(across) == set(side) else None


def _is_square(rows: list[list[str]], size: int, wanted: Wanted) -> bool:
    if size < 2 or any(len(row) < size or any(row[size:]) for row in rows):
        return False
    texts = set(chain.from_iterable(row[:size] for row in rows))
    if not all(map(is_number, texts - {"", "-", "NA"})):
        return False
    # Two or three rows of two or three numbers may as well be an edge list.
    hollow = all(clean_id(row[at]) in ("0", "", "-", "NA") for at, row in enumerate(rows))
    return wanted.layout == "matrix" or hollow or (size > 3 and "" not in texts)


def _ties_of(
    grid: Grid, start: int, cells: list[list[str]], lines: list[int], side: list[str], across: list[str]
) -> Listed:
    size = len(side)
    found = [
        (row, at, _ANSWERS.get(text.lower(), text))
        for row, texts in enumerate(cells)
        for at, text in enumerate(texts)
        if text and text != "0"
    ]
    notes = [*grid.notes, skipped_note(grid, grid.lines[:start])] if start else list(grid.notes)
    texts, places = [text for *_, text in found], [lines[row] for row, *_ in found]
    table = Table(
        grid.name, {"the matrix": texts}, places, grid.unit, grid.decimal, grid.likely_decimal, notes
    )
    if beyond := [index for index, (_, at, _) in enumerate(found) if at >= size]:
        raise DataError(f"{table.where(beyond[0])} has more cells than the matrix has rows. Make it square.")
    weights = np.nan_to_num(table.numbers("the matrix"))
    kept = np.flatnonzero(weights).tolist()
    sources, targets = [side[found[at][0]] for at in kept], [across[found[at][1]] for at in kept]
    return Listed(table.take(kept), sources, targets, weights[kept].tolist(), side)
