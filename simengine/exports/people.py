"""The tables that are about single people. None of them is ever public."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from simengine.engine.world import Truth, World
from simengine.exports.formats import table_of
from simengine.log.reader import Reader
from simengine.spreadsheet import unique_names

_FROM_VIEWS = {
    "calls": "SELECT * EXCLUDE (messages, request, reasoning) FROM calls ORDER BY call_id, reused, run_id",
    "ties": "FROM ties ORDER BY ALL",
    "estimates": "FROM estimates ORDER BY ALL",
    "node_values": "SELECT * REPLACE (value::VARCHAR AS value) FROM node_values WHERE name != 'estimate'",
}


def tables(reader: Reader) -> dict[str, pa.Table]:
    worlds = reader.worlds(list(dict.fromkeys(run.world_key for run in reader.runs())))
    rows: dict[str, list[dict[str, Any]]] = {"nodes": [], "true_ties": [], "known_ties": [], "readings": []}
    for key, (world, truth) in worlds.items():
        for table, row in _rows(world, truth):
            rows[table].append({"world": world.name, "world_key": key} | row)
    from_views = {name: reader.database.table(query) for name, query in _FROM_VIEWS.items()}
    return from_views | {name: table_of(listed) for name, listed in rows.items()}


def attributes(world: World, truth: Truth) -> dict[str, list[Any]]:
    """What agents could see, then what only scorers saw, under names that clash with no other column."""
    hidden = {name: one for name, one in truth.attributes.items() if one != world.attributes.get(name)}
    columns = [*world.attributes.items(), *hidden.items()]
    names = unique_names(["world", "world_key", "node", *(name for name, _ in columns)])[3:]
    return {name: column for name, (_, column) in zip(names, columns, strict=True)}


def _rows(world: World, truth: Truth) -> Iterator[tuple[str, dict[str, Any]]]:
    nodes, columns = world.nodes, attributes(world, truth)
    for at, node in enumerate(nodes):
        yield "nodes", {"node": node} | {name: column[at] for name, column in columns.items()}
    for table, ties in (("true_ties", truth.ties or ()), ("known_ties", world.ties)):
        yield from ((table, {"source": nodes[source], "target": nodes[target]}) for source, target in ties)
    for step, readings in enumerate(truth.series or ()):
        for node, value in zip(nodes, readings, strict=True):
            yield "readings", {"step": step, "node": node, "value": value}
