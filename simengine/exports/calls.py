"""Calls as JSON lines, a few megabytes at a time."""

from pathlib import Path

import orjson

from simengine.log.database import Database
from simengine.observer import Observer

_BYTES_AT_ONCE = 64 << 20
_BYTES_OF_FIELDS = 500


def jsonl_bytes(database: Database) -> int:
    """About how large the file would be, without building a single message."""
    ((size,),) = database.rows(
        f"""
        WITH sizes AS (SELECT part_id, strlen(text) AS size FROM store.parts),
        uses AS (SELECT call_id, count(*) AS uses FROM run_calls GROUP BY 1)
        SELECT sum(coalesce(uses, 1) * (strlen(head) + strlen(tail) + p.size + coalesce(s.size, 0)
            + coalesce(strlen(response), 0) + {_BYTES_OF_FIELDS}))
        FROM store.attempts a JOIN sizes p USING (part_id) LEFT JOIN sizes s ON s.part_id = a.sent_id
        LEFT JOIN uses USING (call_id)
        """
    )
    return size or 0


def write_jsonl(path: Path, database: Database, size: int, observer: Observer) -> None:
    ids = database.table("SELECT call_id FROM store.attempts ORDER BY 1").column(0)
    at_once = max(1, len(ids) * _BYTES_AT_ONCE // max(size, 1))
    options = orjson.OPT_APPEND_NEWLINE | orjson.OPT_NAIVE_UTC
    with path.open("wb") as file, observer.task("Writing calls") as advance:
        for start in range(0, len(ids), at_once):
            advance(start, len(ids))
            some = ids[start : start + at_once]
            query = f"FROM calls WHERE call_id BETWEEN {some[0]} AND {some[-1]}"
            for call in sorted(database.records(query), key=_order):
                call["messages"] = orjson.Fragment(call["messages"])
                file.write(orjson.dumps(call, option=options))


def _order(call: dict[str, object]) -> tuple[object, ...]:
    return call["call_id"], call["reused"], call["run_id"]
