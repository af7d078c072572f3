"""Which runs of a log may stand together. An edit to the data, a wording or code starts a new edition."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from simengine.log.reader import Reader
from simengine.log.records import Run, versions_of
from simengine.study.design import Design, checksums_in

_PARTS = {
    "world": "the data",
    "wording": "the personas' wording",
    "code": "the scenario's code",
    "model": "the model (a function with no id is a new one each time)",
    "condition": "a setting",
}


def edited_part(design: Design, reader: Reader) -> str | None:
    """In words, what keeps the study's runs out of the log's latest edition."""
    logged = reader.runs()
    old, new = _versions(logged), _versions(design.runs)
    changed = {name[0] for name in old.keys() & new.keys() if old[name] != new[name]}
    checksums = checksums_in(cell for one in reader.studies() for cell in one["study"]["conditions"])
    if _lost_worlds(design, logged, checksums) or _other_files(design, logged, checksums):
        changed.add("world")
    return next((words for part, words in _PARTS.items() if part in changed), None)


def _versions(runs: Iterable[Run]) -> dict[tuple[Any, ...], set[str]]:
    found = defaultdict(set)
    for run in {run.content[:2]: run for run in runs}.values():
        for name, version in versions_of(run).items():
            found[name].add(version)
    return found


def _other_files(design: Design, logged: Sequence[Run], checksums: set[str]) -> bool:
    """Whether the files changed along with a data setting, which would then get the credit for both."""
    old, new = (
        {run.condition.data_id: run.condition.data["settings"].get("source") for run in runs}
        for runs in (logged, design.runs)
    )
    unknown = any(use.checksums is None or use.checksums - checksums for use in design.sources.values())
    return unknown and old.keys().isdisjoint(new) and not set(old.values()).isdisjoint(new.values())


def _lost_worlds(design: Design, logged: Sequence[Run], checksums: set[str]) -> bool:
    """Whether the edition has worlds that the data no longer has, as when their labels were retyped.

    A study may choose other worlds each time, so long as they come from the same files.
    """
    for data_id, use in design.sources.items():
        old, new = (
            {run.world for run in runs if run.condition.data_id == data_id} for runs in (logged, design.runs)
        )
        same_files = new <= old if use.checksums is None else use.checksums <= checksums
        if old - new and not (use.some_worlds and same_files):
            return True
    return False
