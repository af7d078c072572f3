"""What a log knows of money: spent, set aside, and waiting in batches."""

from collections.abc import Awaitable, Mapping
from typing import Any, NamedTuple

import orjson

from simengine.log.database import Database
from simengine.log.writer import Writer
from simengine.models.batch_api import Batch
from simengine.models.budget import Prepaid
from simengine.models.prices import Tariff

_UNSEEN_SHARE = 0.05
"""Of the budget: the most that is spent before the log's own file hears of it."""
_PENDING_ITEMS = """
    SELECT item.identity, item.batch, item.key, item.facts, result.facts, b.file_id, b.batch_id
    FROM store.batches item
    JOIN (
        SELECT batch, max(facts) FILTER (state = 'uploaded') AS file_id,
            max(facts) FILTER (state = 'submitted') AS batch_id, bool_or(state = 'closed') AS closed
        FROM store.batches WHERE key IS NULL GROUP BY batch
    ) b USING (batch)
    LEFT JOIN store.batches result
        ON result.state = 'result' AND result.batch = item.batch AND result.key = item.key
    ANTI JOIN (SELECT key FROM store.attempts WHERE finish != 'error' OR cost_usd > 0) used
        ON used.key = item.key
    WHERE item.state = 'item' AND (NOT b.closed OR result.key IS NOT NULL)
"""


class PendingCall(NamedTuple):
    """A call that went into a batch, and whose reply no turn has taken yet."""

    sender: str
    batch: str
    key: bytes
    sent: str
    reserved: float
    result: str | None
    file_id: str
    batch_id: str | None

    @property
    def prepaid(self) -> Prepaid:
        cost = orjson.loads(self.result)["cost_usd"] if self.result else None
        return Prepaid(self.reserved, self.reserved if cost is None else cost)


class Spending(NamedTuple):
    logged: float
    unlogged: float
    """Calls of unknown fate, at the most that they could have cost."""
    pending: list[PendingCall]


def read_spending(database: Database, tariffs: Mapping[str, Tariff]) -> Spending:
    """`tariffs`, by identity, price the calls that were made while no price was known."""
    ((logged,),) = database.rows("SELECT coalesce(sum(cost_usd), 0) FROM store.attempts")
    pending = []
    if database.rows("SELECT 1 FROM store.batches LIMIT 1"):
        for sender, batch, key, facts, *rest in database.rows(_PENDING_ITEMS):
            pending.append(PendingCall(sender, batch, key, *orjson.loads(facts), *rest))
    last = database.rows("SELECT ceiling, unlogged FROM store.reserves ORDER BY position DESC LIMIT 1")
    ceiling, unlogged = last[0] if last else (0.0, 0.0)
    unpriced = database.rows(
        "SELECT identity, count(*), avg(input_tokens), avg(output_tokens), avg(cached_tokens) "
        "FROM store.attempts WHERE cost_usd IS NULL AND input_tokens + output_tokens > 0 GROUP BY identity"
    )
    logged += sum(calls * tariffs[name].cost(*tokens) for name, calls, *tokens in unpriced if name in tariffs)
    # After a kill, whatever was set aside and is not accounted for may have been spent.
    unlogged = max(unlogged, ceiling - logged - sum(call.reserved for call in pending))
    return Spending(logged, unlogged, pending)


class Reserves:
    def __init__(self, database: Database, writer: Writer, cap: float | None) -> None:
        self._writer, self._slack = writer, _UNSEEN_SHARE * (cap or 0)
        self._covered = 0.0
        ((self._position,),) = database.rows("SELECT count(*) FROM store.reserves")

    def save(self, ceiling: float, unlogged: float) -> Awaitable[None]:
        self._position += 1
        if self._slack and ceiling > self._covered:
            self._covered = ceiling + self._slack
            saved = self._writer.checkpointed()
        else:
            saved = self._writer.committed()
        self._writer.add("reserves", (self._position, ceiling, unlogged, max(ceiling, self._covered)))
        return saved


def book_lost_tail(database: Database) -> None:
    """Go on without the write-ahead file. All that it could have held counts as spent."""
    database.go_on_without_tail()
    database.rows(
        "INSERT INTO store.reserves SELECT position + 1, without_wal, unlogged, without_wal "
        "FROM store.reserves ORDER BY position DESC LIMIT 1"
    )


class BatchLedger:
    def __init__(self, writer: Writer, sender: str, pending: list[PendingCall]) -> None:
        self._writer, self._sender = writer, sender
        pending = [call for call in pending if call.sender == sender]
        self.results = {call.key: (call.sent, call.result.encode()) for call in pending if call.result}
        batches: dict[str, Any] = {}
        for call in pending:
            if call.result is None:
                batch = batches.setdefault(call.batch, Batch(call.batch, {}, call.file_id, call.batch_id))
                batch.items[call.key] = call.sent
        self.open_batches = list(batches.values())

    def uploaded(self, batch: Batch, reserved: dict[bytes, float]) -> Awaitable[None]:
        for key, sent in batch.items.items():
            self._add(batch, "item", key, orjson.dumps([sent, reserved[key]]))
        return self._commit(batch, "uploaded", batch.file_id)

    def submitted(self, batch: Batch) -> Awaitable[None]:
        return self._commit(batch, "submitted", batch.batch_id)

    def closed(self, batch: Batch, lines: dict[bytes, dict[str, Any]]) -> Awaitable[None]:
        """Replies are kept here too: the provider deletes them, and a changed study may not ask for them."""
        for key, line in lines.items():
            if (line.get("response") or {}).get("status_code") == 200:
                self._add(batch, "result", key, orjson.dumps(line))
        return self._commit(batch, "closed", None)

    def _commit(self, batch: Batch, state: str, facts: str | None) -> Awaitable[None]:
        self._add(batch, state, None, facts)
        return self._writer.committed()

    def _add(self, batch: Batch, state: str, key: bytes | None, facts: bytes | str | None) -> None:
        self._writer.add("batches", (batch.name, self._sender, state, key, facts))
