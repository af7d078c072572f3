"""What a methods section needs: design, data, models, prompts, dates and versions."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from hashlib import sha256
from typing import Any

from simengine.digests import to_json
from simengine.document.blocks import Block, Cell, Facts, Heading, Listing, Table
from simengine.document.words import listed
from simengine.exports.templates import prompt_templates
from simengine.reports.calls import exact_prompts
from simengine.reports.data import ReportData
from simengine.study.spec import flatten
from simengine.text import plural

_SERVED = """
SELECT r.model, served, fingerprint, count(*), min(received_at), max(received_at)
FROM store.attempts JOIN store.runs r USING (run_id) WHERE settled GROUP BY ALL ORDER BY 1, 5
"""
_MOST_LISTED = 40
_STATISTICS = (
    "Only complete runs are scored. Replicates are averaged within a world, "
    "and then worlds with equal weight. "
    "Comparisons are paired by world and replicate, two-sided at the 5% level, with Holm's correction "
    "among the tests that answer one question."
)


def methods(data: ReportData) -> Iterator[Block]:
    study = data.contents.study()
    conditions, sessions = study["conditions"], study["sessions"]
    yield _design(data, conditions)
    yield _STATISTICS
    yield Heading("Data")
    yield from _data(data, conditions, sessions)
    yield Heading("Models")
    yield _settings([{key: one for key, one in row["model"].items() if key != "toy"} for row in conditions])
    served = [
        [
            data.contents.model_name(model),
            data.contents.served_name(name),
            fingerprint,
            count,
            _minute(first),
            _minute(last),
        ]
        for model, name, fingerprint, count, first, last in data.database.rows(_SERVED)
    ]
    header = ["asked for", "served as", "fingerprint", "replies", "first (UTC)", "last (UTC)"]
    yield Table("Models as they were served", header, served[:200], folded=len(served) > 8)
    yield Heading("Prompts")
    yield from _templates(data) if data.public else exact_prompts(data)
    yield Heading("Software")
    started: dict[str, list[str]] = {}
    for one in sessions:
        versions = ", ".join(f"{name} {version}" for name, version in one["versions"].items())
        started.setdefault(versions, []).append(_minute(one["started_at"]))
    yield Facts([(f"Run on {listed(dates, 3)} UTC", versions) for versions, dates in started.items()])
    if data.screen:
        yield from data.contents.notes()


def _design(data: ReportData, conditions: list[dict[str, Any]]) -> Facts:
    scenarios = [
        f"{one['name']}, version {one['version']}" + (f", plug-in {one['plugin']}" if one["plugin"] else "")
        for one in (row["scenario"] for row in conditions)
    ]
    labels = {
        "seed": "seed",
        "control": "control",
        "repairs": "repairs allowed",
        "max_failed_share": "failed share allowed",
    }
    rules = [{name: row[key] for key, name in labels.items()} for row in conditions]
    facts = [
        ("scenario", listed(scenarios)),
        ("conditions", f"{len(conditions):,}"),
        ("replicates", str(len({run.replicate for run in data.runs}))),
        *_settings(rules).entries,
        ("params", _inline([flatten(row["params"]) for row in conditions])),
    ]
    return Facts(facts)


def _data(
    data: ReportData, conditions: list[dict[str, Any]], sessions: list[dict[str, Any]]
) -> Iterator[Block]:
    worlds, names = data.contents.worlds, data.contents.world_names
    cells = [cell["data"] for one in sessions for cell in one["study"]["conditions"]]
    citations = dict.fromkeys(row["data"]["citation"] for row in conditions if row["data"]["citation"])
    nodes = sum(len(world) for world, _ in worlds.values())
    notes = list(dict.fromkeys(note for one in sessions for note in one.get("notes", ())))
    facts = [
        ("citation", "\n".join(citations) or "The data's reader gave none."),
        ("settings", _inline([{key: one for key, one in cell.items() if key != "worlds"} for cell in cells])),
        ("size", f"{plural(nodes, 'node')} in {plural(len(worlds), 'world')}"),
        ("checksum", sha256("\n".join(sorted(map(data.contents.world_key, worlds))).encode()).hexdigest()),
        ("notes", "\n".join(notes[:_MOST_LISTED])),
    ]
    yield Facts(facts)
    rows: list[list[Cell]] = []
    for key, (world, truth) in worlds.items():
        ties = None if truth.ties is None or key in data.contents.small else len(truth.ties)
        rows.append(
            [
                names[world.name],
                len(world),
                ties,
                len(truth.series or ()) or None,
                data.contents.world_key(key),
            ]
        )
    note = (
        "A world's key is the start of the SHA-256 of its data as it was read: attributes, ties and truth. "
        "The checksum above is the SHA-256 of all keys, sorted, one to a line. "
    )
    header = ["world", "nodes", "real ties", "steps", "key"]
    yield Table("Worlds", header, rows[:2000], note, folded=len(rows) > 4)


def _templates(data: ReportData) -> Iterator[Block]:
    """As a public export has them."""
    found, notes = prompt_templates(data.contents)
    texts = {
        one.label or one.condition.scenario["name"]: found[one.condition.digest]
        for one in data.summary
        if one.condition.digest in found
    }
    if texts:
        yield (
            "Each condition's prompts as they read for a small, made-up world. Stand-ins replace the people, "
            "and counts and limits follow that world's size."
        )
    yield from (Listing(name, [("template", text)]) for name, text in list(texts.items())[:_MOST_LISTED])
    yield from notes


def _settings(tables: Iterable[Mapping[str, Any]]) -> Facts:
    """Each key with every value that it takes."""
    values: dict[str, dict[str, None]] = {}
    for table in tables:
        for key, value in table.items():
            if value not in (None, "", {}, []):
                values.setdefault(key, {})[value if isinstance(value, str) else to_json(value)] = None
    return Facts([(key, " | ".join(list(some)[:_MOST_LISTED])[:4000]) for key, some in values.items()])


def _inline(tables: Iterable[Mapping[str, Any]]) -> str:
    return "; ".join(f"{key} = {value}" for key, value in _settings(tables).entries)


def _minute(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d %H:%M}"
