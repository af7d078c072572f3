import typer

from simengine.cli.options import AsJson, Full, LogFile, NoScore, Trust


def command(
    log: LogFile, no_score: NoScore = False, trust: Trust = False, full: Full = False, as_json: AsJson = False
) -> None:
    """Run again from the log alone, and compare the outcomes."""
    from simengine.cli.progress import Terminal
    from simengine.cli.running import NOT_ALL_COMPLETE, show_results
    from simengine.errors import LogError
    from simengine.runs.verbs import replay
    from simengine.text import plural

    terminal = Terminal()
    results = replay(log, score=not no_score, trust=trust, observer=terminal)
    show_results(results, as_json, full)
    if results.differences:
        run_id, how = next(iter(results.differences.items()))
        raise LogError(
            f"{plural(len(results.differences), 'run')} did not replay. In run {run_id}, {how}. "
            "Use an unedited copy of the log, with the plug-in as it was."
        )
    terminal.notice(f"Replayed {plural(results.tally.runs_done, 'run')}: every outcome matches the log.")
    if unfinished := sum(run_result.status == "incomplete" for run_result in results.run_results.values()):
        terminal.notice(
            f"Not replayed: {plural(unfinished, 'incomplete run')}. Run the study again to finish."
        )
        raise typer.Exit(NOT_ALL_COMPLETE)
