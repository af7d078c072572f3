"""The commands that read a log."""

from datetime import timedelta
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import simengine as se
from simengine.cli.options import (
    AsJson,
    Edition,
    Figures,
    Full,
    LogFile,
    MinSize,
    NoScore,
    Trust,
    WorldNames,
    changes,
)
from simengine.cli.terminal import NOT_ALL_COMPLETE, Terminal, print_json, print_results, say
from simengine.errors import LogError
from simengine.text import aligned, plural

_ONLY_SCORING = "Override one of a scenario's scoring params, such as params.rule. It takes no other key."
Rescore = Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help=_ONLY_SCORING)]


def replay(
    log: LogFile,
    no_score: NoScore = False,
    edition: Edition = None,
    trust: Trust = False,
    full: Full = False,
    as_json: AsJson = False,
) -> None:
    """Run again from the log alone, and compare the outcomes."""
    terminal = Terminal()
    results = se.replay(log, score=not no_score, edition=edition, trust=trust, observer=terminal)
    print_results(results, as_json, full)
    if results.differences:
        run_id, how = next(iter(results.differences.items()))
        raise LogError(
            f"{plural(len(results.differences), 'run')} did not replay. In run {run_id}, {how}. "
            "Use an unedited copy of the log, with the plug-in as it was."
        )
    terminal.notice(f"Replayed {plural(results.tally.runs_done, 'run')}: every outcome matches the log.")
    if unfinished := sum(run_result.status == "incomplete" for run_result in results.run_results.values()):
        runs = plural(unfinished, "incomplete run")
        terminal.notice(f"Not replayed: {runs}. Run the study again to finish.")
        raise typer.Exit(NOT_ALL_COMPLETE)


def score(
    log: LogFile,
    overrides: Rescore = None,
    metric: Annotated[str | None, Option(help="Test this metric in place of the main one.")] = None,
    margin: Annotated[float | None, Option(help="Test for equivalence within this margin.")] = None,
    edition: Edition = None,
    trust: Trust = False,
    full: Full = False,
    as_json: AsJson = False,
) -> None:
    """Print the scores of a log's runs."""

    results = se.score(
        log,
        set=changes(overrides),
        metric=metric,
        margin=margin,
        edition=edition,
        trust=trust,
        observer=Terminal(),
    )
    print_results(results, as_json, full)
    raise typer.Exit(0 if results.complete else NOT_ALL_COMPLETE)


def report(
    log: LogFile,
    out: Annotated[
        Path | None,
        Option("--out", "-o", help="An HTML file. Default: LOG.html or LOG-public.html, beside the log."),
    ] = None,
    figures: Figures = None,
    public: Annotated[bool, Option("--public", help="Leave out all that is about any one person.")] = False,
    world: Annotated[str | None, Option(help="The world whose networks or stations are drawn.")] = None,
    min_size: MinSize = 10,
    world_names: WorldNames = False,
    edition: Edition = None,
    trust: Trust = False,
    as_json: AsJson = False,
) -> None:
    """Write a log's findings, figures, costs and methods as one HTML page."""

    done = se.report(
        log,
        out,
        figures=figures,
        public=public,
        world=world,
        min_size=min_size,
        world_names=world_names,
        edition=edition,
        trust=trust,
        observer=Terminal(),
    )
    if as_json:
        return print_json(done)
    say(f"Report: {done.path}")
    if done.figures:
        say(f"Figures: {plural(len(done.figures), 'file')} in {done.figures[0].parent}")


def export(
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
    min_size: MinSize = 10,
    world_names: WorldNames = False,
    edition: Edition = None,
    trust: Trust = False,
    as_json: AsJson = False,
) -> None:
    """Write a log as tables, networks and calls, or chosen runs as a smaller log."""
    done = se.export(
        log,
        out,
        formats=formats,
        runs=runs,
        where=where,
        public=public,
        min_size=min_size,
        world_names=world_names,
        edition=edition,
        trust=trust,
        observer=Terminal(),
    )
    if as_json:
        print_json(done)
    else:
        say(f"Wrote {plural(len(done.files), 'file')} for {plural(done.runs, 'run')} to {done.folder}")


def show(
    log: LogFile,
    call: Annotated[int | None, Argument(help="A call_id. Default: the first call that matches.")] = None,
    run: Annotated[str | None, Option(help="A run_id, or its start.")] = None,
    turn: Annotated[str | None, Option(help="A turn's name, such as a node's id.")] = None,
    status: Annotated[str | None, Option(help="A status, such as invalid.")] = None,
    as_json: AsJson = False,
) -> None:
    """Print one call as it was sent and answered."""
    found = se.show(log, call, run=run, turn=turn, status=status)
    if as_json:
        return print_json(found)
    messages, response, reasoning = (found.pop(key) for key in ("messages", "response", "reasoning"))
    for key, value in found.items():
        if value is not None:
            say(f"{key}: {value}")
    sections = [(message["role"], message["content"]) for message in messages]
    for title, text in [*sections, ("reasoning", reasoning), ("reply", response)]:
        if text is not None:
            say(f"\n--- {title} ---\n{text}")


def sql(
    log: LogFile,
    query: Annotated[str, Argument(help="A SELECT on the views: runs, calls, ties, estimates, scores, ...")],
    edition: Edition = None,
    as_json: AsJson = False,
) -> None:
    """Query a log. It is never changed."""
    from simengine.log.queries import query_log

    table = query_log(log, query, edition)
    try:
        rows = table.to_pylist()
    except OverflowError:
        raise LogError("The result has a date that cannot be shown. Cast it with ::VARCHAR.") from None
    rows = [{name: _readable(value) for name, value in row.items()} for row in rows]
    if as_json:
        return print_json([{name: _for_json(value) for name, value in row.items()} for row in rows])
    header = [(name, any(isinstance(row[name], int | float) for row in rows)) for name in table.column_names]
    cells = [["" if one is None else one for one in row.values()] for row in rows]
    say("\n".join(aligned(header, cells)))


def _readable(value: Any) -> Any:
    """An interval as text, wherever it stands."""
    if hasattr(value, "nanoseconds"):
        time = timedelta(microseconds=abs(value.nanoseconds) // 1000)
        counts = (value.months, "month"), (value.days, "day")
        parts = [plural(count, unit) for count, unit in counts if count]
        return " ".join([*parts, f"-{time}" if value.nanoseconds < 0 else str(time)])
    if isinstance(value, dict):
        return {key: _readable(one) for key, one in value.items()}
    return list(map(_readable, value)) if isinstance(value, list | tuple) else value


def _for_json(value: object) -> object:
    """A decimal that a float cannot hold goes as text."""
    return str(value) if isinstance(value, Decimal) and Decimal(repr(float(value))) != value else value
