"""The log as a cache. Only the replies that open runs could use are in memory."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Mapping
from typing import Any

import orjson

from simengine.digests import digest
from simengine.engine.choices import COUNTERS, Source
from simengine.log.database import Database
from simengine.log.records import Run
from simengine.models.caller import Replies, Sharing
from simengine.models.choice import ModelChoice

Read = Callable[[Callable[[Database], Any]], Awaitable[Any]]


def sample_of(run: Run) -> int:
    """The same for all runs that could ask the very same call."""
    condition = run.condition
    return int(digest([condition.model["identity"], condition.seed, run.world, run.replicate])[:15], 16)


def shared_stem(run: Run, source: Source) -> bytes:
    """What a choice's key covers beside its words. A stated probability is one replicate's sample."""
    model, place = run.condition.model, [run.condition.seed, run.replicate] if source == "stated" else []
    covered = [model["identity"], model["sampling"], source, *place]
    return b"\n%b\n" % orjson.dumps(covered, option=orjson.OPT_SORT_KEYS)


def shared_sample(stem: bytes) -> int:
    return int(digest(stem.decode())[:15], 16)


def sharing_of(run: Run, source: Source, load: Callable[[int], Awaitable[Replies]]) -> Sharing:
    """`load` gives the replies of a sample, and the same dict each time."""
    stems = {one: shared_stem(run, one) for one in COUNTERS}
    samples = {one: shared_sample(stem) for one, stem in stems.items()}
    return Sharing(source, stems, lambda one: load(samples[one]))


def gave_tokens(database: Database, runs: Iterable[Run]) -> dict[str, bool]:
    """By condition id: whether the first call that asked its model for token probabilities got them."""
    firsts = {run.condition.id: run for run in runs}
    samples = {name: shared_sample(shared_stem(run, "tokens")) for name, run in firsts.items()}
    rows = database.rows(
        "SELECT sample, arg_min(settled, call_id) FROM store.attempts "
        f"WHERE sample IN ({', '.join(map(str, {0, *samples.values()}))}) "
        "AND (settled OR status = 'no_logprobs') GROUP BY sample"
    )
    found = dict(rows)
    return {name: found[sample] for name, sample in samples.items() if sample in found}


def source_of(model: ModelChoice, gave: bool | None) -> Source:
    """A log in which a model has turned to stated probabilities keeps to them."""
    return model.source or ("stated" if gave is False else "tokens")


def source_used(counts: Mapping[str, int]) -> Source:
    """By a run that has ended."""
    return "stated" if COUNTERS["stated"] in counts else "tokens"


class SharedReplies:
    """The replies to choices, read from a log on first use, for work that never waits."""

    def __init__(self, database: Database | None = None, any_version: bool = True) -> None:
        self._database, self._any_version, self._samples = database, any_version, dict[int, Replies]()

    async def load(self, sample: int) -> Replies:
        if sample not in self._samples:
            self._samples[sample] = (
                load_replies(self._database, [sample], self._any_version) if self._database else {}
            )
        return self._samples[sample]


def logged_samples(database: Database) -> set[int]:
    rows = database.rows("SELECT DISTINCT sample FROM store.attempts WHERE finish != 'error'")
    return {sample for (sample,) in rows}


class ReplyCache:
    def __init__(self, database: Database, read: Read) -> None:
        self._read = read
        self._logged = logged_samples(database)
        self._open: dict[int, asyncio.Future[Replies]] = {}
        self._shared: dict[int, Replies] = {}
        self._users: Counter[int] = Counter()

    async def open(self, sample: int, any_version: bool) -> Replies:
        self._users[sample] += 1
        if sample not in self._open:
            self._open[sample] = asyncio.ensure_future(self._load(sample, any_version))
        return await self._open[sample]

    async def shared(self, sample: int, any_version: bool) -> Replies:
        """Any run may ask these again, so they stay."""
        if sample not in self._shared:
            replies = await self.open(sample, any_version)
            self._shared[sample] = replies
        return self._shared[sample]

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
        "SELECT key, call_id, response, finish, reading FROM store.attempts "
        f"WHERE sample IN ({', '.join(map(str, samples))}) AND {usable} ORDER BY settled"
    )
    return {row[0]: row[1:] for row in rows}


def replies_by_place(database: Database, run_id: str) -> Replies:
    """A run's replies by attempt and turn, for prompts that today's scenario words differently."""
    rows = database.rows(
        "SELECT encode(attempt || '/' || turn), call_id, response, finish, reading FROM store.attempts "
        "WHERE call_id IN (SELECT call_id FROM run_calls WHERE run_id = ?) ORDER BY call_id",
        run_id,
    )
    return {row[0]: row[1:] for row in rows}


def withdraw_cut_replies(database: Database, identity: str, window: int) -> None:
    """Those whose prompts filled the server's window, and the outcomes that rest on them."""
    cut = "identity = $1 AND input_tokens = $2 AND settled"
    query = (
        "SELECT DISTINCT run_id FROM (SELECT run_id, unnest(call_ids) AS call_id FROM store.outcomes) "
        f"WHERE call_id IN (SELECT call_id FROM store.attempts WHERE {cut})"
    )
    runs = [run_id for (run_id,) in database.rows(query, identity, window)]
    database.write({}, {"outcomes": runs, "scores": runs})
    withdrawn = "settled = false, finish = 'error', status = 'prompt_cut'"
    database.rows(f"UPDATE store.attempts SET {withdrawn} WHERE {cut}", identity, window)
