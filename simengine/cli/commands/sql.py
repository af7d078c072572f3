from typing import Annotated

from typer import Argument

from simengine.cli.options import AsJson, LogFile


def command(
    log: LogFile,
    query: Annotated[str, Argument(help="A SELECT on the views: runs, calls, ties, estimates, scores, ...")],
    as_json: AsJson = False,
) -> None:
    """Query a log. It is never changed."""
    from simengine.cli.output import print_json, print_table
    from simengine.study.queries import query_log

    table = query_log(log, query)
    if as_json:
        print_json([{name: _for_json(value) for name, value in row.items()} for row in table.to_pylist()])
    else:
        columns = [[_exact(value) for value in column.to_pylist()] for column in table.columns]
        print_table(table.column_names, zip(*columns, strict=True))


class _EveryDigit(float):
    def __format__(self, spec: str) -> str:
        return repr(float(self))


def _exact(value: object) -> object:
    return _EveryDigit(value) if isinstance(value, float) else value


def _for_json(value: object) -> object:
    """A decimal that a float cannot hold goes as text."""
    from decimal import Decimal

    return str(value) if isinstance(value, Decimal) and Decimal(repr(float(value))) != value else value
