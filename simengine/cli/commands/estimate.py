from simengine.cli.options import AsJson, LogOption, Overrides, StudyFile


def command(
    study: StudyFile, log: LogOption = None, overrides: Overrides = None, as_json: AsJson = False
) -> None:
    """Count the calls, tokens, cost and time still to pay. Sends nothing."""
    from datetime import timedelta

    from simengine.cli.output import print_json, say
    from simengine.cli.progress import Terminal
    from simengine.errors import StudyError
    from simengine.runs.estimate import estimate
    from simengine.study.spec import parse_overrides

    found = estimate(study, log=log, set=parse_overrides(overrides or []), observer=Terminal())
    if as_json:
        print_json(found.to_json())
    else:
        say(f"{found.runs_left:,} of {found.runs:,} runs have calls to make.")
        for one in found.models:
            cost = (
                "${:,.4f} to ${:,.4f}".format(*one.cost_usd) if one.cost_usd else "unknown: set model.price"
            )
            time = "" if one.seconds is None else f"about {timedelta(seconds=round(one.seconds))}, set by "
            say(f"\n{one.model}")
            say(f"  calls          {one.calls:,}, plus any repairs")
            say(f"  input tokens   {one.input_tokens:,}, of which {one.reusable_tokens:,} repeat a prefix")
            say("  output tokens  {:,} to {:,}".format(*one.output_tokens))
            say(f"  cost           {cost}")
            say(f"  time           {time}{one.time_basis}")
        if found.depends_on_replies:
            say("\nWho is asked depends on earlier replies, so these counts are a guess. Set budget_usd.")
    if found.problems:
        raise StudyError(found.problems[0])
