from decimal import Decimal
from typing import Annotated

from typer import Argument

from simengine.cli.options import AsJson, LogFile
from simengine.errors import LogError


def command(
    log: LogFile,
    query: Annotated[str, Argument(help="A SELECT on the views: runs, calls, ties, estimates, scores, ...")],
    as_json: AsJson = False,
) -> None:
    """Query a log. It is never changed."""
    from simengine.cli.output import print_json, print_table
    from simengine.log.queries import query_log

    table = query_log(log, query)
    try:
        rows = table.to_pylist()
    except OverflowError:
        raise LogError("The result has a date that cannot be shown. Cast it with ::VARCHAR.") from None
    if as_json:
        print_json([{name: _for_json(value) for name, value in row.items()} for row in rows])
    else:
        print_table(table.column_names, [list(map(_exact, row.values())) for row in rows])


class _EveryDigit(float):
    def __format__(self, spec: str) -> str:
        return repr(float(self))


def _exact(value: object) -> object:
    return _EveryDigit(value) if isinstance(value, float) else value


def _for_json(value: object) -> object:
    """A decimal that a float cannot hold goes as text."""
    return str(value) if isinstance(value, Decimal) and Decimal(repr(float(value))) != value else value
