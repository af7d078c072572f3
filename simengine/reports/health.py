"""What the calls cost, and how well they went. No message is read here."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from simengine.document.blocks import Block, Figure, Number, Table
from simengine.document.marks import MOST_SERIES, curve_mark
from simengine.document.panels import Lines, Value
from simengine.document.words import in_words, share
from simengine.reports.data import ReportData
from simengine.text import plural

_PERCENTS = (1, 5, *range(10, 100, 5), 99)
_MADE = f"""
SELECT r.model, count(*) AS calls, count(*) FILTER (NOT settled) AS faults,
    count(*) FILTER (retry > 0) AS retries,
    count(*) FILTER (settled AND attempt > 0) AS repairs,
    sum(input_tokens)::BIGINT AS input, sum(cached_tokens)::BIGINT AS cached,
    sum(output_tokens)::BIGINT AS output,
    sum(cost_usd) AS cost, count(*) FILTER (settled AND cost_usd IS NULL) AS unpriced,
    quantile_cont(latency_s::DOUBLE, {[one / 100 for one in _PERCENTS]})
        FILTER (settled AND latency_s > 0) AS latency
FROM store.attempts a JOIN store.runs r USING (run_id) GROUP BY 1 ORDER BY min(r.position)
"""
_REUSED = """
SELECT r.model, count(*) AS calls, sum(input_tokens + output_tokens)::BIGINT AS tokens, sum(cost_usd) AS cost
FROM run_calls l JOIN store.attempts a USING (call_id) JOIN store.runs r ON r.run_id = l.run_id
WHERE l.run_id != a.run_id GROUP BY 1
"""
_STATUSES = """
SELECT r.model, status, settled, count(*) FROM store.attempts JOIN store.runs r USING (run_id)
GROUP BY ALL ORDER BY 1, 4 DESC, 2
"""
_UNLOGGED = "SELECT unlogged FROM store.reserves ORDER BY position DESC LIMIT 1"
_MOST_COUNTERS = 40


def health(data: ReportData) -> Iterator[Block]:
    database = data.database
    made, saved, ended = map(database.records, (_MADE, _REUSED, _STATUSES))
    for row in (*made, *saved, *ended):
        row["model"] = data.contents.model_name(row["model"])
    reused = {row["model"]: row for row in saved}
    if not made:
        yield "The log holds no calls."
        return
    yield _spend(data, made)
    measures = {row["model"]: _measures(row, reused.get(row["model"], {})) for row in made}
    rows = [[name, *(one[name] for one in measures.values())] for name in measures[made[0]["model"]]]
    rows = [row for row in rows if any(row[1:])]
    note = (
        "A call that several runs ask for is paid for once: that is reuse. Calls that a resumed study took "
        "from the log are not counted again. Cached tokens are input that the server had already read. A "
        "retry follows a fault such as a time-out or a rate limit, and a repair follows a reply that could "
        "not be used."
    )
    yield Table("Calls, tokens, spend and latency", ["", *measures], rows, note)
    totals, statuses = {row["model"]: row["calls"] for row in made}, []
    for model, status, settled, count in map(dict.values, ended):
        reply = "used" if status.startswith("ok") else "not usable" if settled else "no reply"
        part = Number(share(count, totals[model]))
        statuses.append([model if len(made) > 1 else None, status, reply, count, part])
    yield Table("How the calls ended", ["model", "status", "reply", "calls", "share"], statuses)
    counts = sum((one.counts for one in data.summary), Counter[str]())
    counted = [(in_words(name), count) for name, count in counts.most_common(_MOST_COUNTERS)]
    yield Table("What the scenario counted", ["event", "times"], counted, "Over all runs that have ended.")
    scripted = data.models_of_kind("scripted")
    timed = [row for row in made if row["latency"] and row["model"] not in scripted][:MOST_SERIES]
    if timed:
        percents = [Value(one) for one in _PERCENTS]
        series = [(curve_mark(row["model"], at), row["latency"], percents) for at, row in enumerate(timed)]
        panel = Lines("", series, log_x=True, x_label="Seconds (log scale)", y_label="Calls answered (%)")
        yield Figure("latency", "Latency", "The share of replies that came within a given time.", [panel])


def _spend(data: ReportData, made: list[dict[str, Any]]) -> str:
    calls = plural(sum(row["calls"] for row in made), "call")
    tokens = sum((row["input"] or 0) + (row["output"] or 0) for row in made)
    hosted = data.models_of_kind("endpoint")
    costs = [row["cost"] for row in made if row["cost"] is not None]
    unpriced = sum(row["unpriced"] for row in made if row["model"] in hosted)
    text = f"The log holds {calls}, with {plural(tokens, 'token')}." if tokens else f"The log holds {calls}."
    if not hosted and not any(costs):
        return f"{text} None went to an endpoint, so there is no spend to report."
    if not costs:
        return f"{text} No price was known, so the spend is not known."
    text += f" They cost {_dollars(sum(costs))}, by the token counts and the prices known at the time."
    if unpriced:
        text += f" That leaves out {plural(unpriced, 'call')} of unknown price."
    for (unlogged,) in data.database.rows(_UNLOGGED):
        if unlogged > 1e-9:
            text += f" Calls of unknown fate may have cost up to {_dollars(unlogged)} more."
    return text


def _measures(made: dict[str, Any], reused: dict[str, Any]) -> dict[str, Any]:
    latency = dict(zip(_PERCENTS, made["latency"] or (), strict=False))
    tokens, cached = made["input"], made["cached"] or 0
    return {
        "calls made": made["calls"],
        "faults": Number(f"{made['faults']:,}"),
        "retries": Number(f"{made['retries']:,}"),
        "repairs": Number(f"{made['repairs']:,}"),
        "input tokens": tokens or None,
        "of which cached": Number(f"{cached:,}", f"({share(cached, tokens)})") if tokens else None,
        "output tokens": made["output"] or None,
        "spend": Number(_dollars(made["cost"])) if made["cost"] else None,
        "calls saved by reuse": Number(f"{reused.get('calls', 0):,}"),
        "tokens saved by reuse": reused.get("tokens") or None,
        "spend saved by reuse": Number(_dollars(reused["cost"])) if reused.get("cost") else None,
        "median latency (s)": latency.get(50),
        "95th percentile (s)": latency.get(95),
        "99th percentile (s)": latency.get(99),
    }


def _dollars(amount: float) -> str:
    if amount >= 1 or not amount:
        return f"${amount:,.2f}"
    return f"${amount:.4f}" if amount >= 1e-4 else "under $0.0001"
