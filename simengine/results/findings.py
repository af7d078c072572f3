"""All that a study's scores say, as JSON-like rows for the terminal, `--json` and reports."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from simengine.log.records import Run, RunResult, to_json
from simengine.results.cautions import cautions
from simengine.results.differences import (
    Row,
    baseline_differences,
    factor_differences,
    factor_name,
    is_ordered,
)
from simengine.results.summary import describe, group_runs, label, level_name
from simengine.scoring.score import Score


def findings(
    runs: Sequence[Run], run_results: Mapping[str, RunResult], scores: Mapping[str, Sequence[Score]]
) -> dict[str, list[Row]]:
    """`summary`, `differences`, `baselines`, `answers` and `warnings`. See docs/statistics.md."""
    groups = group_runs(runs, scores)
    summary = [describe(group, run_results) for group in groups]
    differences, baselines = factor_differences(groups), baseline_differences(groups)
    return {
        "summary": summary,
        "differences": differences,
        "baselines": baselines,
        "answers": _answers(differences),
        "warnings": cautions(summary, baselines),
    }


def interval_text(row: Row, key: str = "difference", sign: str = "+") -> str:
    """Such as `+0.012 [+0.004, +0.020]`."""
    digits = 4 if 0 < max(abs(row[key]), abs(row["low"] or 0), abs(row["high"] or 0)) < 0.01 else 3
    mean, low, high = (f"{row[name] or 0:{sign}.{digits}f}" for name in (key, "low", "high"))
    return mean if row["low"] is None else f"{mean} [{low}, {high}]"


def _answers(differences: Sequence[Row]) -> list[Row]:
    """One plain answer for each factor: over all, and within each setting of the other factors."""
    asked: dict[str, list[Row]] = defaultdict(list)
    for row in differences:
        asked[to_json([row[key] for key in ("factor", "metric", "subset", "within")])].append(row)
    answers = []
    for rows in asked.values():
        first = rows[0]
        levels = list({to_json(row[key]): row[key] for row in rows for key in ("against", "level")}.values())
        ordered = is_ordered(levels) and first["factor"] != "seed"
        name = factor_name(first)
        question, answer = _does_more_help(name, rows) if ordered else _which_is_best(name, rows, levels)
        if first["subset"] == "answered":
            question = f"{question[:-1]} on the agents that all models answered?"
        if first["within"]:
            question = f"{question[:-1]}, with {label(first['within'])}?"
        marked = any(row["uses_truth"] for row in rows)
        answer += " Some of these conditions used the truth." * marked
        which = {key: first[key] for key in ("factor", "metric", "subset", "within")}
        answers.append(which | {"question": question, "answer": answer, "uses_truth": marked})
    return answers


def _does_more_help(name: str, rows: Sequence[Row]) -> tuple[str, str]:
    widest = max(rows, key=lambda row: row["level"] - row["against"])
    opening = {
        "better": "Yes",
        "worse": "No, it hurts",
        "higher": "It raises the score",
        "lower": "It lowers the score",
        "unclear": "No clear effect",
        "untested": "One run cannot tell",
    }[widest["verdict"]]
    answer = f"{opening}: {_change(widest)}."
    if widest["verdict"] == "unclear" and not widest["low"] <= 0 <= widest["high"]:
        answer += " The interval excludes zero, but not after correcting for the number of comparisons."
    clear = [row for row in rows if row["verdict"] not in ("unclear", "untested", widest["verdict"])]
    if clear:
        answer += f" But {_change(max(clear, key=lambda row: abs(row['difference'])))}."
    return f"Do more {name} help?" if name.endswith("s") else f"Does a higher {name} help?", answer


def _change(row: Row) -> str:
    return f"{row['metric']} changes by {interval_text(row)} from {row['against']} to {row['level']}"


def _which_is_best(name: str, rows: Sequence[Row], levels: Sequence[Any]) -> tuple[str, str]:
    question = f"Which {name} is better?"
    verdicts = {row["verdict"] for row in rows}
    if verdicts == {"untested"}:
        return question, "One run cannot tell."
    if verdicts <= {"unclear", "untested"}:
        return question, f"No clear difference in {rows[0]['metric']}."
    if verdicts & {"higher", "lower"}:
        return question, f"They differ in {rows[0]['metric']}, where neither more nor less is better."
    beats: dict[str, list[str]] = defaultdict(list)
    for row in rows:
        if row["verdict"] in ("better", "worse"):
            winner, loser = (row["level"], row["against"])[:: 1 if row["verdict"] == "better" else -1]
            beats[level_name(winner)].append(level_name(loser))
    ranked = sorted(beats.items(), key=lambda item: -len(item[1]))
    wins = "; ".join(f"{winner} beats {', '.join(losers)}" for winner, losers in ranked)
    opening = ranked[0][0] if len(ranked[0][1]) == len(levels) - 1 else "None beats all others"
    return question, f"{opening}: in {rows[0]['metric']}, {wins}."
