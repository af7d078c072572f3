"""What `run`, `demo`, `replay` and `score` share: stopping gently, and printing results."""

import shlex
import sys
from pathlib import Path

import typer

from simengine.cli import INTERRUPTED
from simengine.cli.output import print_json
from simengine.cli.progress import Terminal
from simengine.cli.scores import print_results
from simengine.study.results import Results
from simengine.study.spec import Study
from simengine.study.verbs import run

NOT_ALL_COMPLETE = 3


def run_study(study: Study, log: Path | None, *, score: bool, yes: bool, as_json: bool) -> None:
    terminal = Terminal()
    try:
        results = run(study, log=log, score=score, yes=yes, observer=terminal)
    except KeyboardInterrupt:
        terminal.notice(
            f"Stopped. Every reply received is in {log or study.default_log}. "
            f"To resume, run the same command again: simengine {shlex.join(sys.argv[1:])}"
        )
        raise typer.Exit(INTERRUPTED) from None
    show_results(results, as_json)
    terminal.notice(f"Log: {results.log}")
    raise typer.Exit(0 if results.complete else NOT_ALL_COMPLETE)


def show_results(results: Results, as_json: bool) -> None:
    if as_json:
        print_json(results.to_json())
    else:
        print_results(results)
