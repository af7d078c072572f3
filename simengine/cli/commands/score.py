import typer

from simengine.cli.options import AsJson, Full, LogFile, Overrides, Trust


def command(
    log: LogFile,
    overrides: Overrides = None,
    trust: Trust = False,
    full: Full = False,
    as_json: AsJson = False,
) -> None:
    """Print the scores of every run in a log."""
    from simengine.cli.progress import Terminal
    from simengine.cli.running import NOT_ALL_COMPLETE, show_results
    from simengine.runs.verbs import score
    from simengine.study.spec import parse_overrides

    results = score(log, set=parse_overrides(overrides or []), trust=trust, observer=Terminal())
    show_results(results, as_json, full)
    raise typer.Exit(0 if results.complete else NOT_ALL_COMPLETE)
