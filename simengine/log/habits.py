"""What a log's calls show of a model, so that a resumed study and its estimate need no new pilot."""

from collections.abc import Iterable

from simengine.log.database import Database
from simengine.log.records import Run
from simengine.models.choice import ModelChoice
from simengine.models.habits import LONG_PROMPT

_OWN = "FROM store.attempts WHERE identity = $1 AND run_id IN (SELECT unnest($2))"
_LONG = f"input_tokens > {LONG_PROMPT}"
_FACTS = f"""
SELECT count(*), sum(thought_tokens), sum(thought_tokens::DOUBLE ** 2), max(thought_tokens), max(cost_usd),
    count(*) FILTER ({_LONG}) - count(DISTINCT part_id) FILTER ({_LONG}),
    sum(cached_tokens)
{_OWN} AND settled AND reading IS NOT NULL AND latency_s > 0
"""
_BILLED = f"""
SELECT count(*), sum(cost_usd),
    avg(input_tokens), avg(output_tokens), avg(cached_tokens), avg(cache_write_tokens)
{_OWN} AND billed AND input_tokens + output_tokens > 0
"""


def recall_habits(model: ModelChoice, logged: Iterable[Run], database: Database) -> None:
    """From the runs with its sampling settings, since those decide how long it reasons."""
    habits, sampling = model.builder.habits, model.settings.sampling
    ids = [
        run.run_id
        for run in logged
        if run.condition.model["identity"] == model.identity and run.condition.model["sampling"] == sampling
    ]
    if not ids:
        return
    ((replies, *facts),) = database.rows(_FACTS, model.identity, ids)
    if replies:
        habits.replies, habits.thought, habits.thought_squared = replies, *facts[:2]
        habits.longest_thought, habits.dearest_usd, habits.repeats, habits.cached_tokens = (
            one or 0 for one in facts[2:]
        )
    ((calls, billed, *tokens),) = database.rows(_BILLED, model.identity, ids)
    if calls and model.tariff:
        habits.billed_usd, habits.listed_usd = billed, calls * model.tariff.cost(*tokens)
    rejected = database.rows(
        f"SELECT key {_OWN} AND status = 'rejected' AND http_status = 400", model.identity, ids
    )
    habits.rejected = {key for (key,) in rejected}
