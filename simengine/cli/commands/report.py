from pathlib import Path
from typing import Annotated

from typer import Option

from simengine.cli.options import AsJson, LogFile, Trust
from simengine.cli.reporting import Figures


def command(
    log: LogFile,
    out: Annotated[
        Path | None,
        Option("--out", "-o", help="An HTML file. Default: LOG.html or LOG-public.html, beside the log."),
    ] = None,
    figures: Figures = None,
    public: Annotated[bool, Option("--public", help="Leave out all that is about any one person.")] = False,
    world: Annotated[str | None, Option(help="The world whose networks or stations are drawn.")] = None,
    trust: Trust = False,
    as_json: AsJson = False,
) -> None:
    """Write a log's findings, figures, costs and methods as one HTML page."""
    from simengine.cli.output import print_json, say
    from simengine.cli.progress import Terminal
    from simengine.reports import report
    from simengine.text import plural

    done = report(log, out, figures=figures, public=public, world=world, trust=trust, observer=Terminal())
    if as_json:
        return print_json(done)
    say(f"Report: {done.path}")
    if done.figures:
        say(f"Figures: {plural(len(done.figures), 'file')} in {done.figures[0].parent}")
