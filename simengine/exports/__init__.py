"""A log as files that other tools read, and as a package that can be deposited openly."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from simengine.errors import StudyError, suggest
from simengine.exports import graphml, people, templates
from simengine.exports.contents import Contents
from simengine.exports.folder import PRIVATE, readme, replacing
from simengine.exports.formats import TABLE_FORMATS, write_json, write_tables
from simengine.exports.privacy import Screen
from simengine.exports.public import MIN_SIZE, PublicContents
from simengine.exports.subset import choose_runs, write_subset
from simengine.exports.tables import run_tables
from simengine.log.database import Database
from simengine.log.reader import Reader
from simengine.observer import PLAIN, Observer
from simengine.results.cautions import about_log
from simengine.results.scoring import UNTRUSTED, score_runs
from simengine.study.setup import Trust

FORMATS = (*TABLE_FORMATS, "graphml", "jsonl", "log")
SMALLER_LOG = "log.duckdb"
MOST_JSONL_BYTES = 1 << 30
"""Unless it is asked for by name. Each line repeats a roster that the log stores once."""


@dataclass
class Exported:
    folder: Path
    files: list[str]
    """Relative to the folder."""
    runs: int
    public: bool
    notes: list[str]
    """What was left out, and why."""


def export(
    log: str | Path,
    out: str | Path | None = None,
    *,
    formats: str | Sequence[str] | None = None,
    runs: str | Sequence[str] | None = None,
    where: str | None = None,
    public: bool = False,
    min_size: int = MIN_SIZE,
    world_names: bool = False,
    edition: int | None = None,
    trust: Trust = False,
    observer: Observer = PLAIN,
) -> Exported:
    """Write a log into the folder `out`. `runs` (ids, or their starts) and `where` (SQL) choose runs.

    A `public` export lists no score of fewer than `min_size` people, and numbers your data's worlds unless
    `world_names` is true.
    """
    log, some = Path(log), runs is not None or where is not None
    wanted = _formats(formats, public, some)
    folder = Path(out) if out else log.with_name(f"{log.stem}-{'public' if public else 'export'}")
    notes: list[str] = []
    with ExitStack() as stack:
        reader = whole = Reader(stack.enter_context(Database(log, edition=edition)))
        chosen = choose_runs(whole, None if runs is None else _listed(runs), where)
        draft = stack.enter_context(replacing(folder, log, private=not public))
        scored = score_runs(whole, whole.runs(), observer, trust=trust, partial=True)
        notes += [one.message for one in about_log(whole.database)]
        if scored.untrusted:
            notes.append(UNTRUSTED)
        if some or "log" in wanted or whole.database.latest_edition() > 1:
            # Tables come from the smaller log too, where a shared call's cost falls on a chosen run.
            place = draft.path if "log" in wanted else Path(stack.enter_context(TemporaryDirectory()))
            notes += write_subset(whole, chosen, scored, place / SMALLER_LOG)
            reader = Reader(stack.enter_context(Database(place / SMALLER_LOG)))
        contents = Contents(reader, scored.scores, trust)
        if public:
            contents = PublicContents(reader, scored.scores, trust, Screen(whole), min_size, world_names)
        if table_formats := [name for name in wanted if name in TABLE_FORMATS]:
            tables = run_tables(contents) | ({} if public else people.tables(reader))
            write_tables(draft.path, tables, table_formats, observer)
        if "graphml" in wanted:
            graphml.write_networks(draft.path / "networks", reader, observer)
        if "jsonl" in wanted:
            if (size := people.jsonl_bytes(reader.database)) <= MOST_JSONL_BYTES or formats:
                people.write_jsonl(draft.path / "calls.jsonl", reader.database, size, observer)
            else:
                notes.append(
                    f"calls.jsonl is left out: it would take {size / 1e9:,.1f} GB. "
                    "Ask for it with --format jsonl, for all runs or for some."
                )
        write_json(draft.path / "study.json", contents.study())
        notes += templates.write_templates(draft.path / "templates", contents)
        notes += contents.notes()
        (draft.path / "README.md").write_text(readme(draft.path, public, notes), encoding="utf-8")
    for note in notes if public else [*notes, PRIVATE]:
        observer.notice(note)
    return Exported(folder, draft.files, len(chosen), public, notes)


def _listed(given: str | Sequence[str]) -> list[str]:
    parts = [given] if isinstance(given, str) else given
    return [name.strip() for part in parts for name in part.split(",") if name.strip()]


def _formats(given: str | Sequence[str] | None, public: bool, some: bool) -> list[str]:
    names = [name.lower().replace("dta", "stata") for name in _listed(given or [])]
    for name in names:
        if name not in FORMATS:
            raise StudyError(f"There is no export format '{name}'. {suggest(name, FORMATS)}")
        if public and name not in TABLE_FORMATS:
            raise StudyError(
                f"The format {name} holds people's ties or prompts, so it cannot be public. "
                f"Leave out --public, or choose from: {', '.join(TABLE_FORMATS)}."
            )
    usual = TABLE_FORMATS if public else [name for name in FORMATS if some or name != "log"]
    return list(dict.fromkeys(names or usual))
