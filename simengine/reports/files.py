"""Where a report goes. Each file appears whole or not at all, and never in the place of a log."""

import os
from collections.abc import Sequence
from pathlib import Path
from secrets import token_hex

from simengine.errors import StudyError, suggest

FORMATS = ("svg", "pdf", "png")
_SIGNATURE = b'<meta name="generator" content="simengine'


def page_path(out: str | Path | None, usual: Path) -> Path:
    named = out is not None and not (Path(out).is_dir() or str(out).endswith(("/", os.sep)))
    path = usual if out is None else Path(out) if named else Path(out, usual.name)
    if path.suffix.lower() not in (".html", ".htm"):
        raise StudyError(f"A report is an HTML file, and {path} is not named as one. End the name in .html.")
    try:
        with path.open("rb") as file:
            start = file.read(500)
    except OSError:
        return path
    if b"DUCK" in start[:16] or not (named or _SIGNATURE in start):
        raise StudyError(f"{path} exists, and is not a report. Move it away, or name another file.")
    return path


def figure_formats(given: str | Sequence[str] | None) -> list[str]:
    parts = [given] if isinstance(given, str) else given or ()
    names = [name.strip(" .").lower() for part in parts for name in part.split(",") if name.strip()]
    for name in names:
        if name not in (*FORMATS, "all"):
            raise StudyError(f"There is no figure format '{name}'. {suggest(name, (*FORMATS, 'all'))}")
    return [name for name in FORMATS if name in names or "all" in names]


def write_file(path: Path, content: bytes, private: bool) -> Path:
    """A private file is for its owner alone."""
    draft = path.with_name(f".simengine-{token_hex(4)}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.touch(0o600 if private else 0o666, exist_ok=False)
        try:
            draft.write_bytes(content)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise StudyError(f"Cannot write {path}: {error.strerror}. Name another file.") from None
    return path
