from pathlib import Path
from typing import Annotated

from typer import Option

from simengine.cli.options import AsJson, LogFile, Trust


def command(
    log: LogFile,
    out: Annotated[
        Path | None,
        Option("--out", "-o", help="A folder. Default: LOG-export or LOG-public, beside the log."),
    ] = None,
    formats: Annotated[
        list[str] | None,
        Option("--format", help="csv, parquet, stata, graphml, jsonl or log. Repeat it, or use commas."),
    ] = None,
    runs: Annotated[
        list[str] | None, Option("--run", help="Only this run_id, or its start. Repeat it.")
    ] = None,
    where: Annotated[str | None, Option(help="Only the runs that meet this SQL condition.")] = None,
    public: Annotated[bool, Option("--public", help="Only what can be deposited openly.")] = False,
    trust: Trust = False,
    as_json: AsJson = False,
) -> None:
    """Write a log as tables, networks and calls, or chosen runs as a smaller log."""
    from simengine.cli.output import print_json, say
    from simengine.cli.progress import Terminal
    from simengine.exports import export
    from simengine.text import plural

    done = export(
        log, out, formats=formats, runs=runs, where=where, public=public, trust=trust, observer=Terminal()
    )
    if as_json:
        print_json(done)
    else:
        say(f"Wrote {plural(len(done.files), 'file')} for {plural(done.runs, 'run')} to {done.folder}")
