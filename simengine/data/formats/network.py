"""A network from any file or graph, joined to its people."""

from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from simengine.data import Layout
from simengine.data.formats import graphs
from simengine.data.formats.delimited import decode
from simengine.data.formats.formats import json_grid, load_json, name_of, read_grids
from simengine.data.formats.grid import Grid, cell_text, file_bytes
from simengine.data.formats.header import choose_sheet, read_table
from simengine.data.formats.ids import Ids
from simengine.data.formats.layouts import list_ties
from simengine.data.formats.listing import Listed, Wanted
from simengine.data.formats.table import Table, fold, some
from simengine.engine.world import Attribute, Tie
from simengine.errors import DataError
from simengine.text import plural

ID_COLUMNS = (
    *("id", "node", "node id", "person id", "pid", "respondent id", "student id", "participant id"),
    *("user id", "employee id", "subject id", "person", "respondent", "participant", "name"),
)
_LAYOUTS = {".adj": "adjacency", ".adjlist": "adjacency", ".edgelist": "edges", ".edges": "edges"}


@dataclass(eq=False)
class Network:
    name: str
    nodes: list[str]
    ties: list[Tie]
    """Positions in `nodes`, sorted, with no repeats or self-ties. Undirected ties have the lower first."""
    directed: bool = False
    weights: list[float] | None = None
    """One for each tie, if the source has weights. A tie that is listed twice keeps the larger."""
    attributes: dict[str, list[Attribute]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def read_network(
    source: Any,
    *,
    nodes: Any = None,
    id: str | None = None,
    directed: bool | None = None,
    layout: Layout | None = None,
    source_column: str | None = None,
    target_column: str | None = None,
    weight_column: str | None = None,
    name: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
) -> Network:
    """An edge list, matrix, adjacency list or graph file, a data frame, an array or a networkx graph.

    `nodes` is a table of the people, with their `id` column. Ties are undirected unless `directed` or the
    source itself says otherwise.
    """
    wanted = Wanted(layout, source_column, target_column, weight_column, sheet, encoding, decimal)
    people, column = None, "id"
    if nodes is not None:
        named = None if isinstance(nodes, str | Path) else "the nodes table"
        people = read_table(nodes, expect=[id, *ID_COLUMNS], name=named, encoding=encoding, decimal=decimal)
        column = id_column(people, id, "id")
        wanted.is_id = Ids(people.ids(column, unique=True)).has
    listed = read_ties(source, wanted, name)
    people = listed.people if people is None else people
    ids = sorted({*listed.nodes, *listed.ends}, key=natural) if people is None else people.ids(column)
    network = join(listed, range(len(listed.sources)), ids, directed, "" if people is None else people.name)
    if people is not None:
        network.attributes = {one: people.values(one) for one in people.columns if one != column}
        network.notes = [*people.notes, *network.notes]
    network.notes = [*listed.table.notes, *network.notes]
    return network


def id_column(people: Table, given: str | None, key: str) -> str:
    """The column named, or one with a usual name, or else the first if its name ends in "id"."""
    first = people.columns[0]
    if given is None and not people.find(*ID_COLUMNS[:-1]):
        if fold(first).endswith("id") or first == "index":
            return first
        if first == "unnamed 1" and not people.find("name"):
            return first
    return people.column(given, *ID_COLUMNS, key=key)


def natural(text: str) -> tuple[bool, int, str]:
    """A sort key that puts 9 before 10."""
    digits = text.lstrip("0")
    return not text.isdecimal(), len(digits) if text.isdecimal() else 0, f"{digits}\0{text}"


def read_ties(source: Any, wanted: Wanted, name: str | None) -> Listed:
    if isinstance(source, Set) or type(source).__name__.endswith("EdgeDataView"):
        source = list(source)  # Such as a graph's `edges`.
    if graphs.is_graph(source):
        return graphs.graph_ties(name or "the graph", source, wanted.weight)
    name = name_of(source, name)
    suffix = Path(source if isinstance(source, str | Path) else name).suffix.lower()
    wanted.layout = wanted.layout or _LAYOUTS.get(suffix)
    if suffix in graphs.GRAPH_FILES or suffix == ".json":
        content = source if isinstance(source, bytes) else file_bytes(Path(source))
        if suffix != ".json":
            return graphs.graph_ties(name, graphs.parse_graph(name, content, suffix), wanted.weight)
        source = load_json(name, decode(name, content, wanted.encoding, []))
        if isinstance(source, dict) and "nodes" in source and ("links" in source or "edges" in source):
            return graphs.graph_ties(name, graphs.node_link_graph(name, source), wanted.weight)
        if not isinstance(source, list | dict):
            json_grid(name, source)
    if _is_adjacency(source, wanted):
        rows = [list(map(cell_text, [ego, *alters])) for ego, alters in source.items()]
        grid, wanted.layout = Grid(name, rows, list(range(1, len(rows) + 1)), "entry"), "adjacency"
    else:
        source = source.toarray() if hasattr(source, "toarray") else source
        if not wanted.layout and isinstance(source, list) and source and isinstance(source[0], tuple):
            header = ("source", "target", "weight")[: len(source[0])]
            edges = [
                [one.get("weight", 1) if isinstance(one, dict) else one for one in edge] for edge in source
            ]
            source, wanted.layout = [header, *edges], "edges"
        grids = read_grids(source, name, wanted.sheet, wanted.encoding, spaces=True)
        grid = choose_sheet(grids, wanted.expected)
    grid.decimal = wanted.decimal or grid.decimal
    return list_ties(grid, wanted)


def _is_adjacency(source: Any, wanted: Wanted) -> bool:
    """Such as {"Ann": ["Bo", "Cy"], "Bo": []}, and not {"source": [...], "target": [...]}."""
    if not isinstance(source, dict) or {fold(str(key)) for key in source} & wanted.expected:
        return False
    rows = source.values()
    return all(isinstance(row, list) and not any(isinstance(x, dict | list) for x in row) for row in rows)


def join(
    listed: Listed, rows: Iterable[int], ids: Sequence[str], directed: bool | None, people: str
) -> Network:
    """The network among `ids` that these rows of the listing make."""
    table, known = listed.table, Ids(ids)
    find = known.find
    if listed.unlabelled and people:
        if len(listed.nodes) != len(ids):
            raise DataError(
                f"{table.name} is a matrix of {len(listed.nodes)} rows without ids, but {people} has "
                f"{len(ids)} people. Add ids along its top and down its side."
            )
        find = Ids(listed.nodes).find
    directed = bool(listed.directed) if directed is None else directed
    weights: dict[Tie, float] = {}
    unknown: dict[str, int] = {}
    own = absent = 0
    for row in rows:
        source, target = find(listed.sources[row]), find(listed.targets[row])
        weight = listed.weights[row] if listed.weights else 1.0
        if source is None or target is None:
            unknown.setdefault((listed.sources if source is None else listed.targets)[row], row)
        elif source == target:
            own += 1
        elif weight <= 0:
            absent += 1
        else:
            tie = (source, target) if directed or source < target else (target, source)
            weights[tie] = max(weight, weights.get(tie, weight))
    if unknown:
        found = [f"'{one}' ({table.unit} {table.lines[row]})" for one, row in unknown.items()]
        raise DataError(
            f"{table.name} has ties to people who are not in {people}: {some(found)}. "
            "Add the people, or delete the ties."
        )
    notes = []
    if own:
        notes.append(f"{table.name}: left out {plural(own, 'tie')} from someone to themselves.")
    if absent:
        notes.append(f"{table.name}: left out {plural(absent, 'tie')} of weight 0 or less.")
    if listed.unlabelled and people:
        notes.append(f"{table.name} has no ids, so its rows are taken in the order of {people}.")
    elif known.respelt:
        pairs = (f"'{text}' as '{ids[at]}'" for text, at in known.respelt.items())
        notes.append(f"{table.name}: read the id {some(pairs, 3)}.")
    ties = sorted(weights)
    kept = None if listed.weights is None else [weights[tie] for tie in ties]
    return Network(table.name, list(ids), ties, directed, kept, notes=notes)
