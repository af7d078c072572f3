"""The page that tells whoever gets an export what it holds."""

from collections.abc import Sequence
from pathlib import Path

import simengine
from simengine.exports.formats import codebook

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
