"""All that a study's scores say: means, differences, an answer for each factor, and cautions."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from simengine.digests import to_json
from simengine.document.words import estimate, sentences
from simengine.results.cautions import about_scores
from simengine.results.differences import (
    FactorDifference,
    baseline_differences,
    factor_differences,
    is_ordered,
)
from simengine.results.summary import ConditionSummary, label, level_name

_OPENINGS = {
    "better": "Yes",
    "worse": "No, it hurts",
    "higher": "It raises the score",
    "lower": "It lowers the score",
    "unclear": "No clear effect",
    "untested": "One run cannot tell",
}


@dataclass
class Answer:
    """About one factor: over all, or `within` one setting of the others."""

    factor: str
    metric: str
    subset: str
    within: dict[str, Any] | None
    question: str
    answer: str
    uses_truth: bool
    tested: bool


class Findings:
    def __init__(self, summary: Sequence[ConditionSummary]) -> None:
        self.summary = summary
        self.differences, self.baselines = factor_differences(summary), baseline_differences(summary)
        asked: dict[str, list[FactorDifference]] = defaultdict(list)
        for row in self.differences:
            asked[to_json([row.factor, row.metric, row.subset, row.within])].append(row)
        self.answers = list(map(_answer, asked.values()))
        self.cautions = about_scores(summary, self.baselines)

    def to_json(self) -> dict[str, list[dict[str, Any]]]:
        return {
            "summary": [one.to_json() for one in self.summary],
            "differences": [one.to_json() for one in self.differences],
            "baselines": [one.to_json() for one in self.baselines],
            "answers": list(map(asdict, self.answers)),
            "warnings": [
                {"kind": one.kind, "message": one.message, "conditions": one.conditions}
                for one in self.cautions
            ],
        }


def _answer(rows: Sequence[FactorDifference]) -> Answer:
    first = rows[0]
    levels = list({to_json(level): level for row in rows for level in (row.against, row.level)}.values())
    ordered = is_ordered(levels) and first.factor != "seed"
    question, answer = _does_more_help(rows) if ordered else _which_is_best(rows, len(levels))
    if first.subset == "answered":
        question += " on the agents that all models answered"
    if first.within:
        question += f", with {label(first.within)}"
    marked, tested = any(row.uses_truth for row in rows), any(row.p is not None for row in rows)
    answer = sentences(answer, "Some of these conditions used the truth." if marked else None)
    return Answer(
        first.factor, first.metric.name, first.subset, first.within, f"{question}?", answer, marked, tested
    )


def _does_more_help(rows: Sequence[FactorDifference]) -> tuple[str, str]:
    widest = max(rows, key=lambda row: row.level - row.against)
    answer = f"{_OPENINGS[widest.verdict]}: {_change(widest)}."
    if widest.fails_only_the_correction:
        answer += " The interval excludes zero, but not after correcting for the number of comparisons."
    if contrary := [row for row in rows if row.clear and row.verdict != widest.verdict]:
        answer += f" But {_change(max(contrary, key=lambda row: abs(row.mean)))}."
    name = widest.name
    return f"Do more {name} help" if name.endswith("s") else f"Does a higher {name} help", answer


def _change(row: FactorDifference) -> str:
    return f"{row.metric.label} changes by {estimate(row.value, '+')} from {row.against} to {row.level}"


def _which_is_best(rows: Sequence[FactorDifference], levels: int) -> tuple[str, str]:
    question, metric = f"Which {rows[0].name} is better", rows[0].metric
    if all(row.verdict == "untested" for row in rows):
        return question, "One run cannot tell."
    if not any(row.clear for row in rows):
        return question, f"No clear difference in {metric.label}."
    if metric.better is None:
        return (
            question,
            f"They differ in {metric.label}, for which the scenario declares no better direction.",
        )
    beats: dict[str, list[str]] = defaultdict(list)
    for row in rows:
        if row.clear:
            winner, loser = (row.level, row.against) if row.verdict == "better" else (row.against, row.level)
            beats[level_name(winner)].append(level_name(loser))
    ranked = sorted(beats.items(), key=lambda item: -len(item[1]))
    wins = "; ".join(f"{winner} beats {', '.join(losers)}" for winner, losers in ranked)
    opening = ranked[0][0] if len(ranked[0][1]) == levels - 1 else "None beats all others"
    return question, f"{opening}: in {metric.label}, {wins}."
