"""An export's folder. It holds one whole export, and nothing that a user put there is ever removed."""

import hashlib
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import simengine
from simengine.errors import LogError
from simengine.exports.formats import codebook

CHECKSUMS = "SHA256SUMS"
_DRAFT = ".simengine-draft-"
_LITTER = {".DS_Store", "Thumbs.db"}


@dataclass
class Draft:
    path: Path
    files: list[str] = field(default_factory=list)
    """Known once the draft has taken its place."""


@contextmanager
def replacing(folder: Path, log: Path, private: bool) -> Iterator[Draft]:
    """A place to write. If all goes well, what it holds replaces any earlier export in the folder."""
    new = False
    try:
        new = not folder.exists()
        if log.resolve().is_relative_to(folder.resolve()):
            raise LogError(f"{folder} holds the log itself. Name a new or empty folder with --out.")
        folder.mkdir(0o700 if private else 0o777, parents=True, exist_ok=True)
        for killed in folder.glob(f"{_DRAFT}*"):
            shutil.rmtree(killed)
        _earlier_export(folder)
        with tempfile.TemporaryDirectory(dir=folder, prefix=_DRAFT) as place:
            draft = Draft(Path(place))
            yield draft
            sums = {name: _checksum(draft.path / name) for name in _files(draft.path)}
            lines = "".join(f"{checksum}  {name}\n" for name, checksum in sums.items())
            (draft.path / CHECKSUMS).write_text(lines, encoding="utf-8", newline="\n")
            for old in _earlier_export(folder):
                shutil.rmtree(old) if old.is_dir() else old.unlink()
            # The checksums go first: with them, half an export is still known to be ours.
            for item in sorted(draft.path.iterdir(), key=lambda item: item.name != CHECKSUMS):
                item.rename(folder / item.name)
            draft.files = [*sums, CHECKSUMS]
    except OSError as error:
        why = error.strerror or error
        raise LogError(f"Cannot write to {folder}: {why}. Name another folder with --out.") from None
    finally:
        if new:
            with suppress(OSError):
                folder.rmdir()


def _earlier_export(folder: Path) -> list[Path]:
    """All that the folder holds, provided that we wrote it and nobody has changed it."""
    sums = {}
    with suppress(FileNotFoundError):
        lines = (folder / CHECKSUMS).read_text(encoding="utf-8", errors="replace").splitlines()
        sums = {name: checksum for checksum, _, name in (line.partition("  ") for line in lines)}
    ours = "study.json" in sums
    for name in _files(folder):
        if not ours or (name != CHECKSUMS and (name not in sums or sums[name] != _checksum(folder / name))):
            raise LogError(
                f"{folder} holds {name}, which is not as an export left it. "
                "Move it away, or name a new or empty folder with --out."
            )
    old = [item for item in folder.iterdir() if ours and not item.name.startswith(_DRAFT)]
    return sorted(old, key=lambda item: item.name == CHECKSUMS)


def _files(folder: Path) -> list[str]:
    found = (item for item in folder.rglob("*") if item.is_symlink() or not item.is_dir())
    names = (item.relative_to(folder).as_posix() for item in found if item.name not in _LITTER)
    return sorted(name for name in names if not name.startswith(_DRAFT))


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


PRIVATE = (
    "This export, like the log, holds people's attributes and ties. Share it only as the data may be shared. "
    "`simengine export --public` writes what can be deposited openly."
)
_PUBLIC = (
    "This export holds the study, its templates, versions and scores. It has no person's id, attributes or "
    "ties, and no prompt or reply that was sent or received."
)
_FILES = {
    "codebook.csv": "every column of every table, with its type and meaning",
    "study.json": "each condition's settings, the data's citation, and each session's date and versions",
    "templates": "persona wordings, and each condition's prompts with stand-ins for the people",
    "networks": "GraphML: `true-*` and `known-*` for each world; `run-*` has an arrow from who named to whom",
    "calls.jsonl": "each call with its messages, as sent and answered",
    "log.duckdb": "these runs as a log. Check it with `simengine replay log.duckdb`",
}
_ABOUT_CSV = """
## Reading the tables

Parquet files are exact. In CSV files, text that a spreadsheet would run as a formula stands behind an
apostrophe, and so does text that starts with one. Ids are text: `007` is not `7`.

```python
text = dict.fromkeys(["run_id", "condition_id", "world", "world_key", "node", "source", "target"], str)
pandas.read_csv("runs.csv", dtype=text, keep_default_na=False, na_values=[""])
```
"""


def readme(folder: Path, public: bool, notes: Sequence[str]) -> str:
    names = sorted(item.name for item in folder.iterdir())
    lines = [f"# Export from simengine {simengine.__version__}", "", _PUBLIC if public else PRIVATE, ""]
    lines += ["| file | holds |", "| --- | --- |"]
    for table, entry in codebook().items():
        if files := [f"`{name}`" for name in names if name.partition(".")[0] == table and name not in _FILES]:
            lines.append(f"| {', '.join(files)} | a row for {entry['_rows']} |")
    lines += [f"| `{name}` | {about} |" for name, about in _FILES.items() if name in names]
    lines += ["| `SHA256SUMS` | checksums, for `sha256sum -c SHA256SUMS` |"]
    if notes:
        lines += ["", "## Notes", "", *(f"- {note}" for note in notes)]
    return "\n".join([*lines, _ABOUT_CSV if "runs.csv" in names else ""])
