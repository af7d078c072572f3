"""What `run`, `demo`, `replay` and `score` share: stopping gently, and printing results."""

import shlex
import sys
from pathlib import Path

import typer

from simengine.cli import INTERRUPTED
from simengine.cli.output import print_json, show
from simengine.cli.progress import Terminal
from simengine.cli.reporting import write_report
from simengine.errors import SimengineError
from simengine.results.results import Results
from simengine.runs.verbs import run
from simengine.study.spec import Study

NOT_ALL_COMPLETE = 3


def run_study(
    study: Study,
    log: Path | None,
    *,
    score: bool,
    yes: bool,
    as_json: bool,
    full: bool = False,
    ray: str | None = None,
    report: bool = False,
) -> None:
    """Drawing a `report` takes seconds, so unless it is asked for, only its command is named."""
    terminal = Terminal()
    try:
        results = run(study, log=log, score=score, yes=yes, observer=terminal, ray=ray)
    except KeyboardInterrupt:
        terminal.notice(
            f"Stopped. Every reply received is in {log or study.default_log}. "
            f"To resume, run the same command again: simengine {shlex.join(sys.argv[1:])}"
        )
        raise typer.Exit(INTERRUPTED) from None
    show_results(results, as_json, full)
    sys.stdout.flush()
    terminal.notice(f"Log: {results.log}")
    if not (report and _write_report(results, terminal)):
        terminal.notice(f"For the report, with figures: simengine report {shlex.quote(str(results.log))}")
    raise typer.Exit(0 if results.complete else NOT_ALL_COMPLETE)


def _write_report(results: Results, terminal: Terminal) -> bool:
    """A page that cannot be written takes nothing from the study."""
    try:
        write_report(results)
    except SimengineError as error:
        terminal.notice(str(error))
        return False
    return True


def show_results(results: Results, as_json: bool, full: bool) -> None:
    if as_json:
        print_json(results.to_json())
    else:
        show(results.document(full), full)
