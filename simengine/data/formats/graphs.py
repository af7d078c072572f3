"""Networks that carry their own nodes: networkx graphs, GraphML, GML, GEXF and node-link JSON."""

import io
from typing import Any

from simengine.data.formats.formats import json_grid, parsed
from simengine.data.formats.grid import cell_text
from simengine.data.formats.header import table_of
from simengine.data.formats.listing import Listed
from simengine.data.formats.table import Table
from simengine.errors import DataError

GRAPH_FILES = {".graphml": "GraphML", ".xml": "GraphML", ".gml": "GML", ".gexf": "GEXF"}


def is_graph(source: Any) -> bool:
    return hasattr(source, "is_directed") and hasattr(source, "adj")


def parse_graph(name: str, content: bytes, suffix: str) -> Any:
    import networkx as nx

    kind, file = GRAPH_FILES[suffix], io.BytesIO(content)
    if kind == "GML":
        return parsed(name, kind, lambda: nx.read_gml(file, label="label" if b"label" in content else "id"))
    graph = parsed(name, kind, lambda: nx.read_gexf(file) if kind == "GEXF" else nx.read_graphml(file))
    for _, attributes in graph.nodes(data=True):
        attributes.pop("viz", None)
        for key, value in graph.graph.get("node_default", {}).items():
            attributes.setdefault(key, value)
    return graph


def node_link_graph(name: str, value: dict[str, Any]) -> Any:
    import networkx as nx

    edges = "links" if "links" in value else "edges"
    return parsed(name, "node-link JSON", lambda: nx.node_link_graph(value, edges=edges))


def graph_ties(name: str, graph: Any, weight: str | None) -> Listed:
    nodes = list(map(cell_text, graph))
    if not nodes:
        raise DataError(f"{name} has no nodes. Check that it is the right network.")
    # The graph's own ids win over an attribute that is also named id.
    records = [
        {"id": node} | {key: one for key, one in data.items() if str(key).strip().lower() != "id"}
        for node, (_, data) in zip(nodes, graph.nodes(data=True), strict=True)
    ]
    people = table_of(json_grid(name, records), 0)
    people.unit = "node"
    edges = list(graph.edges(data=True))
    weights = [cell_text(data.get(weight or "weight", 1)) for *_, data in edges]
    table = Table(name, {"weight": weights}, range(1, len(edges) + 1), "edge")
    nodes = people.ids("id", unique=True)
    ids = dict(zip(graph, nodes, strict=True))
    listed = Listed(table, [ids[edge[0]] for edge in edges], [ids[edge[1]] for edge in edges], nodes=nodes)
    if any((weight or "weight") in data for *_, data in edges):
        listed.weights = [1.0 if one != one else one for one in table.numbers("weight").tolist()]
    listed.directed, listed.people = graph.is_directed(), people
    return listed
