"""How large a table may be. Sizes are checked before the work that they would cost."""

from simengine.errors import DataError

MOST_BYTES = 250_000_000
MOST_UNPACKED_BYTES = 1_000_000_000
MOST_ROWS = 5_000_000
MOST_COLUMNS = 20_000
MOST_CELLS = 60_000_000


def check(name: str, count: int, most: int, what: str) -> None:
    if count > most:
        raise DataError(
            f"{name} has more than {most:,} {what}, which is the limit. Split it, or cut it down."
        )


def check_shape(name: str, rows: int, columns: int) -> None:
    check(name, rows, MOST_ROWS, "rows")
    check(name, columns, MOST_COLUMNS, "columns")
    check(name, rows * columns, MOST_CELLS, "cells")
