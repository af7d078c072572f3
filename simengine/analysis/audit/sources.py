"""Every kind of argument that the audit takes, as networks with their node attributes."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from simengine.analysis.audit.subject import Found, Subject
from simengine.data.sources.source import Source
from simengine.engine.world import Dataset, Truth, World
from simengine.errors import DataError
from simengine.scenarios.links.scenario import Links, LinkSettings
from simengine.scoring.sparse import adjacency
from simengine.study.design import read_source
from simengine.study.plugins import find_scenario
from simengine.study.setup import Trust
from simengine.study.spec import Study

_LAYOUTS = ("edges", "matrix", "adjacency")
UNDIRECTED = "Direction is ignored: two nodes are tied if either names the other."


@dataclass(frozen=True)
class Choice:
    """What the user chose to take from the arguments."""

    reading: Mapping[str, Any]
    """The options for `read_network`."""
    worlds: Sequence[str]
    runs: Sequence[str]
    trust: Trust


def find_networks(source: Any, choice: Choice) -> Found:
    source = getattr(source, "log", source)  # The results of a run stand for their log.
    if isinstance(source, Source):
        source = {"data": source}
    if isinstance(source, Dataset):
        return _from_dataset(source)
    if isinstance(source, Mapping) and isinstance(source.get("data"), Mapping | Source):
        return _from_study(source, choice)
    if not isinstance(source, str | os.PathLike):
        return _from_table(source, choice)
    path = Path(source).expanduser()
    if not path.exists():
        raise DataError(f"There is no {path}. Name a network file, a study or a log.")
    suffix = path.suffix.lower()
    if suffix == ".toml":
        return _from_study(path, choice)
    if suffix == ".mat" or (path.is_dir() and any(path.glob("*.mat"))):
        return _from_study({"data": {"source": "facebook100", "path": path}}, choice)
    if suffix == ".zip" or path.is_dir():
        return _from_study({"data": {"source": "karnataka", "path": path}}, choice)
    if _is_duckdb(path):
        from simengine.analysis.audit.logs import from_log

        return from_log(path, choice)
    return _from_table(path, choice)


def real_subject(world: World, truth: Truth, about: dict[str, Any]) -> Subject:
    network = adjacency(len(world), world.ties if truth.ties is None else truth.ties)
    name = f"world {world.name}" if world.name.isdecimal() else world.name
    columns = world.attributes | truth.attributes
    return Subject(
        name, world.name, world.nodes, network, columns, about, [UNDIRECTED] if world.directed else []
    )


def implied_settings(seed: int, is_links: bool, params: Mapping[str, Any]) -> dict[str, Any]:
    """What makes the audit's splits and groups those of a `links` study."""
    shared = LinkSettings.model_fields if is_links else ()
    return {"seed": seed} | {key: params[key] for key in shared if params.get(key) is not None}


def _is_duckdb(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return path.suffix == ".duckdb" or file.read(12)[8:] == b"DUCK"
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror}. Check the file's permissions.") from None


def _from_dataset(dataset: Dataset) -> Found:
    about = {"synthetic": dataset.synthetic, "citation": dataset.citation}
    subjects = [real_subject(one, dataset.truths.get(one.name, Truth()), about) for one in dataset.worlds]
    return Found(subjects, list(dataset.notes))


def _from_study(source: Any, choice: Choice) -> Found:

    study = Study.load(source)
    study = replace(study, values={"scenario": None} | study.values)
    if choice.worlds and isinstance(data := study.values.get("data"), Source):
        study = study.override({"data": data.model_copy(update={"worlds": list(choice.worlds)})})
    elif choice.worlds:
        study = study.override({"data.worlds": list(choice.worlds)})
    cells = list(study.cells())
    first = cells[0][1]
    is_links = first.scenario and issubclass(find_scenario(first.scenario, study.folder).value, Links)
    found = Found([], settings=implied_settings(first.seed, is_links, first.params))
    found.heeded = ("worlds",)
    distinct = {repr(cell.data): (swept, cell) for swept, cell in cells}
    for swept, cell in distinct.values():
        part = _from_dataset(read_source(cell.data, study.folder).load())
        varied = [str(one) for key, one in swept.items() if key.startswith("data.") and key != "data.worlds"]
        for subject in part.subjects:
            if telling := [one for one in varied if Path(one).stem != subject.world]:
                subject.name += f" ({', '.join(telling)})"
        found.subjects += part.subjects
        found.notes += part.notes
    return found


def _from_table(source: Any, choice: Choice) -> Found:
    from simengine.data.formats import read_network

    if choice.reading.get("layout", "edges") not in _LAYOUTS:
        raise DataError(f"layout cannot be '{choice.reading['layout']}'. Choose from: {', '.join(_LAYOUTS)}.")
    name = str(source.name) if hasattr(source, "is_directed") and source.name else None
    read = read_network(source, name=name, **choice.reading)
    notes = [*read.notes, UNDIRECTED] if read.directed else list(read.notes)
    if read.weights and len(set(read.weights)) > 1:
        notes.append("Weights are ignored: every tie counts once.")
    network = adjacency(len(read.nodes), read.ties)
    nodes = choice.reading.get("nodes")
    people = Path(nodes).name if isinstance(nodes, str | os.PathLike) else ""
    # With no world's name in the draws, renaming a file changes no figure.
    return Found(
        [Subject(read.name, "", read.nodes, network, read.attributes, notes=notes, people=people)],
        heeded=tuple(choice.reading),
    )
