from datetime import timedelta
from decimal import Decimal
from typing import Annotated, Any

from typer import Argument

from simengine.cli.options import AsJson, LogFile
from simengine.errors import LogError
from simengine.text import aligned, plural


def command(
    log: LogFile,
    query: Annotated[str, Argument(help="A SELECT on the views: runs, calls, ties, estimates, scores, ...")],
    as_json: AsJson = False,
) -> None:
    """Query a log. It is never changed."""
    from simengine.cli.output import print_json, say
    from simengine.log.queries import query_log

    table = query_log(log, query)
    try:
        rows = table.to_pylist()
    except OverflowError:
        raise LogError("The result has a date that cannot be shown. Cast it with ::VARCHAR.") from None
    rows = [{name: _readable(value) for name, value in row.items()} for row in rows]
    if as_json:
        print_json([{name: _for_json(value) for name, value in row.items()} for row in rows])
    else:
        header = [
            (name, any(isinstance(row[name], int | float) for row in rows)) for name in table.column_names
        ]
        say(
            "\n".join(aligned(header, [["" if one is None else one for one in row.values()] for row in rows]))
        )


def _readable(value: Any) -> Any:
    """An interval as text, wherever it stands."""
    if hasattr(value, "nanoseconds"):
        time = timedelta(microseconds=abs(value.nanoseconds) // 1000)
        parts = [
            plural(count, unit) for count, unit in ((value.months, "month"), (value.days, "day")) if count
        ]
        return " ".join([*parts, f"-{time}" if value.nanoseconds < 0 else str(time)])
    if isinstance(value, dict):
        return {key: _readable(one) for key, one in value.items()}
    return list(map(_readable, value)) if isinstance(value, list | tuple) else value


def _for_json(value: object) -> object:
    """A decimal that a float cannot hold goes as text."""
    return str(value) if isinstance(value, Decimal) and Decimal(repr(float(value))) != value else value
