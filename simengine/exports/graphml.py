"""Networks as GraphML. Unlike networkx's writer, this renders a world's nodes once for all its runs."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape

from simengine.digests import to_json
from simengine.engine.world import Tie, Truth, World
from simengine.exports.formats import column_of
from simengine.exports.people import attributes
from simengine.log.reader import Reader
from simengine.log.records import Run
from simengine.observer import Observer

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_ENTITIES = {'"': "&quot;", "\n": "&#10;", "\r": "&#13;", "\t": "&#9;"}
_TYPES = {"bool": "boolean", "int64": "long", "double": "double"}
_WITH_TIES = "SELECT run_id FROM store.outcomes WHERE len(sources) > revealed OR len(dropped_ties)"
_START = '<?xml version="1.0" encoding="UTF-8"?>\n<graphml xmlns="http://graphml.graphdrawing.org/xmlns">\n'


def write_networks(folder: Path, reader: Reader, observer: Observer) -> None:
    """Each world's real and known ties, and those of each run of a condition that changes any."""
    runs, run_results = reader.runs(), reader.run_results()
    with_ties = {one for (one,) in reader.database.rows(_WITH_TIES)}
    making = {run.condition.digest for run in runs if run.run_id in with_ties}
    by_world: dict[str, list[Run]] = {run.world_key: [] for run in runs}
    for run in runs:
        if run.condition.digest in making:
            by_world[run.world_key].append(run)
    folder.mkdir()
    with observer.task("Writing networks") as advance:
        for done, (key, (world, truth)) in enumerate(reader.worlds(list(by_world)).items()):
            advance(done, len(by_world))
            page, about = _Page(world, truth), {"world": world.name, "world_key": key}
            for kind, ties in (("true", truth.ties), ("known", world.ties or None)):
                if ties is not None:
                    name = file_name(f"{kind}-{world.name[:60]}-{key}")
                    page.write(folder / f"{name}.graphml", about, ties, world.directed)
            for run, outcome in reader.outcomes(by_world[key]):
                facts = about | {"run_id": run.run_id, "replicate": str(run.replicate)}
                facts |= {"status": run_results[run.run_id].status, "model": run.condition.model["name"]}
                facts |= {"params": to_json(run.condition.params)}
                path = folder / f"run-{file_name(run.run_id)}.graphml"
                page.write(path, facts, outcome.ties, directed=True, mark=True)
    if not any(folder.iterdir()):
        folder.rmdir()


def file_name(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", text)


class _Page:
    def __init__(self, world: World, truth: Truth) -> None:
        self._ids = list(map(_text, world.nodes))
        self._real = None if truth.ties is None else set(truth.ties)
        if self._real and not world.directed:
            self._real |= {(target, source) for source, target in self._real}
        self._keys, cells = "", []
        for at, (name, values) in enumerate(attributes(world, truth).items()):
            column = column_of(values)
            self._keys += _key(f"n{at}", "node", name, _TYPES.get(str(column.type), "string"))
            cells.append([_data(f"n{at}", one) for one in column.to_pylist()])
        rows = zip(self._ids, *cells, strict=True)
        self._nodes = "".join(f'<node id="{node}">{"".join(data)}</node>\n' for node, *data in rows)

    def write(
        self, path: Path, facts: Mapping[str, str], ties: Iterable[Tie], directed: bool, mark: bool = False
    ) -> None:
        """`mark` says of each tie whether it is real."""
        ids, real = self._ids, self._real if mark else None
        parts = [_START, self._keys, *(_key(fact, "graph", fact, "string") for fact in facts)]
        if real is not None:
            parts.append(_key("real", "edge", "real", "boolean"))
        parts.append(f'<graph edgedefault="{"directed" if directed else "undirected"}">\n')
        parts += [*(_data(fact, value) for fact, value in facts.items()), "\n", self._nodes]
        yes, no = _data("real", True), _data("real", False)
        for tie in ties:
            data = "" if real is None else yes if tie in real else no
            parts.append(f'<edge source="{ids[tie[0]]}" target="{ids[tie[1]]}">{data}</edge>\n')
        path.write_text("".join([*parts, "</graph>\n</graphml>\n"]), encoding="utf-8")


def _key(key: str, owner: str, name: str, kind: str) -> str:
    return f'<key id="{key}" for="{owner}" attr.name="{_text(name)}" attr.type="{kind}"/>\n'


def _data(key: str, value: Any) -> str:
    if value is None:
        return ""
    return f'<data key="{key}">{_text(value) if isinstance(value, str) else to_json(value)}</data>'


def _text(text: str) -> str:
    """XML cannot hold a control character at all, so one is spelt out."""
    return escape(_NOT_XML.sub(lambda found: found[0].encode("unicode_escape").decode(), text), _ENTITIES)
