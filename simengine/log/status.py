"""How far a log's runs have come and, while a study is writing it, what that study is waiting for."""

import time
from dataclasses import fields
from pathlib import Path
from typing import Any

from simengine.log.database import Database
from simengine.log.snapshot import Heartbeat, read_heartbeat, wal_path
from simengine.observer import Tally

_SILENT_AFTER_S = 10
_SPENT = ("input_tokens", "cached_tokens", "output_tokens")


def status(log: str | Path) -> dict[str, Any]:
    """`state` is `running`, `complete`, `failed` (all ended, some failed), `stopped` or `killed`.

    Runs are those of the latest edition, and calls those of the whole log. `live` is the running command.
    """
    with Database(log) as database:
        heartbeat = database.running()
        runs = {"complete": 0, "incomplete": 0, "failed": 0}
        runs |= dict(database.rows("SELECT status, count(*) FROM runs GROUP BY 1"))
        problems = database.rows(
            "SELECT status, reason, count(*) FROM runs WHERE status != 'complete' AND turns IS NOT NULL "
            "GROUP BY ALL ORDER BY 3 DESC, 1, 2"
        )
        ((batches, items),) = database.rows(
            "SELECT count(DISTINCT batch), count(*) FILTER (state = 'item') FROM store.batches "
            "WHERE batch NOT IN (SELECT batch FROM store.batches WHERE state = 'closed')"
        )
        calls, lacks_tail, edition = _calls(database), database.lacks_tail(), database.edition()
    home = Path(log).resolve()
    needs_wal = heartbeat is None and wal_path(home).exists()
    if heartbeat:
        state = "running"
    elif runs["incomplete"]:
        state = "killed" if needs_wal or lacks_tail or read_heartbeat(home) else "stopped"
    else:
        state = "failed" if runs["failed"] else "complete" if runs["complete"] else "stopped"
    return {
        "log": str(log),
        "state": state,
        "runs": runs,
        "problems": [{"status": kind, "reason": reason, "runs": count} for kind, reason, count in problems],
        "calls": calls,
        "open_batches": {"batches": batches, "calls": items},
        "needs_wal": needs_wal,
        "lacks_tail": lacks_tail,
        "edition": edition,
        "writer": heartbeat and {"pid": heartbeat.pid, "host": heartbeat.host, "started": heartbeat.started},
        "live": heartbeat and heartbeat.status | {"seconds_left": tally_of(heartbeat.status).seconds_left()},
        "waiting": _waiting(heartbeat) if heartbeat else {},
    }


def tally_of(live: dict[str, Any]) -> Tally:
    """The writer may be another version of simengine, with other counts."""
    return Tally(**{field.name: live[field.name] for field in fields(Tally) if field.name in live})


def _calls(database: Database) -> dict[str, Any]:
    counts = database.rows("SELECT status, count(*) FROM store.attempts GROUP BY 1 ORDER BY 2 DESC, 1")
    sums = ", ".join(f"coalesce(sum({name}), 0)" for name in _SPENT)
    query = f"SELECT {sums}, sum(cost_usd), epoch(max(received_at)) FROM store.attempts"
    ((*tokens, cost, last),) = database.rows(query)
    spent = dict(zip(_SPENT, tokens, strict=True)) | {"cost_usd": cost}
    return {"total": sum(count for _, count in counts), "by_status": dict(counts), **spent, "last_at": last}


def _waiting(heartbeat: Heartbeat) -> dict[str, str]:
    """By model, or under `study` where no model has anything to say."""
    tally = tally_of(heartbeat.status)
    if (silent := time.time() - heartbeat.updated) > _SILENT_AFTER_S:
        return {"study": f"no sign of life for {silent:,.0f} s: it may be suspended"}
    if not tally.runs:
        return {"study": "starting"}
    if tally.runs_done >= tally.runs:
        return {"study": "every turn is taken: scoring"}
    return {model: why for model, why in tally.waiting.items() if why} or {"study": "the model's replies"}
