from typing import Annotated

from typer import Argument, Option

from simengine.cli.options import AsJson, LogFile


def command(
    log: LogFile,
    call: Annotated[int | None, Argument(help="A call_id. Default: the first call that matches.")] = None,
    run: Annotated[str | None, Option(help="A run_id, or its start.")] = None,
    turn: Annotated[str | None, Option(help="A turn's name, such as a node's id.")] = None,
    status: Annotated[str | None, Option(help="A status, such as invalid.")] = None,
    as_json: AsJson = False,
) -> None:
    """Print one call as it was sent and answered."""
    from simengine.cli.output import print_json, say
    from simengine.log.queries import show

    found = show(log, call, run=run, turn=turn, status=status)
    if as_json:
        print_json(found)
        return
    messages, response, reasoning = (found.pop(key) for key in ("messages", "response", "reasoning"))
    for key, value in found.items():
        if value is not None:
            say(f"{key}: {value}")
    sections = [(message["role"], message["content"]) for message in messages]
    for title, text in [*sections, ("reasoning", reasoning), ("reply", response)]:
        if text is not None:
            say(f"\n--- {title} ---\n{text}")
