"""The log as a cache. Only the replies that open runs could use are in memory."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable
from typing import Any

from simengine.digests import digest
from simengine.log.database import Database
from simengine.log.records import Run
from simengine.models.caller import Replies

Read = Callable[[Callable[[Database], Any]], Awaitable[Any]]


def sample_of(run: Run) -> int:
    """The same for all runs that could ask the very same call."""
    condition = run.condition
    return int(digest([condition.model["identity"], condition.seed, run.world, run.replicate])[:15], 16)


def logged_samples(database: Database) -> set[int]:
    rows = database.rows("SELECT DISTINCT sample FROM store.attempts WHERE finish != 'error'")
    return {sample for (sample,) in rows}


class ReplyCache:
    def __init__(self, database: Database, read: Read) -> None:
        self._read = read
        self._logged = logged_samples(database)
        self._open: dict[int, asyncio.Future[Replies]] = {}
        self._users: Counter[int] = Counter()

    async def open(self, sample: int, any_version: bool) -> Replies:
        self._users[sample] += 1
        if sample not in self._open:
            self._open[sample] = asyncio.ensure_future(self._load(sample, any_version))
        return await self._open[sample]

    def close(self, sample: int) -> None:
        self._users[sample] -= 1
        if not self._users[sample]:
            del self._users[sample]
            if self._open.pop(sample).result():
                self._logged.add(sample)

    async def _load(self, sample: int, any_version: bool) -> Replies:
        if sample not in self._logged:
            return {}
        return await self._read(lambda database: load_replies(database, [sample], any_version))


def load_replies(database: Database, samples: Iterable[int], any_version: bool = True) -> Replies:
    """With `any_version`, a reply from another version of the model serves where there is no other."""
    usable = "finish != 'error'" if any_version else "settled"
    rows = database.rows(
        "SELECT key, call_id, response, finish FROM store.attempts "
        f"WHERE sample IN ({', '.join(map(str, samples))}) AND {usable} ORDER BY settled"
    )
    return {row[0]: row[1:] for row in rows}


def replies_by_place(database: Database, run_id: str) -> Replies:
    """A run's replies by attempt and turn, for prompts that today's scenario words differently."""
    rows = database.rows(
        "SELECT encode(attempt || '/' || turn), call_id, response, finish FROM store.attempts "
        "WHERE call_id IN (SELECT call_id FROM run_calls WHERE run_id = ?)",
        run_id,
    )
    return {row[0]: row[1:] for row in rows}
