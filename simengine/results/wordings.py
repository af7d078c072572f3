"""How much a score owes to the wording of the question, beside the world, the order and sampling."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from simengine.document.blocks import Cell, Table
from simengine.document.words import Number, estimate, listed, number, sentences, share
from simengine.results.summary import ConditionSummary, Mean, mean_of

_SOURCES = ("world", "wording", "order", "sampling")


@dataclass
class WordingEffects:
    condition: ConditionSummary
    metric: str
    means: dict[str, Mean]
    """By wording, asked alone."""
    variance: dict[str, float | None]
    """By source, its share. None for one that the study did not vary."""

    def to_json(self) -> dict[str, object]:
        return {
            "condition_digest": self.condition.condition.digest,
            "factors": self.condition.factors,
            "metric": self.metric,
            "means": {name: vars(one) for name, one in self.means.items()},
            "variance": self.variance,
        }

    def in_words(self) -> str:
        name, means = (
            self.condition.declaration.metric(self.metric).label,
            [one.mean for one in self.means.values()],
        )
        parts = listed(
            f"{source} {share(part)}" for source, part in self.variance.items() if part is not None
        )
        unvaried = listed(source for source, part in self.variance.items() if part is None)
        if not any(self.variance.values()):
            return f"Not at all: {name} is the same in every wording and order."
        return sentences(
            f"Under one wording alone, {name} runs from {number(min(means))} to {number(max(means))}."
            if len(means) > 1
            else None,
            f"Of the variance in {name} from one wording in one order, the shares are: {parts}."
            if parts
            else None,
            f"Not varied: {unvaried}." if unvaried else None,
        )


def wording_effects(summary: ConditionSummary) -> WordingEffects | None:
    """On the main metric or, if wordings were not scored on that, the first that they were."""
    scored = [metric for _, metric, subset in summary.by_wording if subset == "all"]
    if not scored:
        return None
    metric = summary.main_metric if summary.main_metric in scored else scored[0]
    means: dict[str, Mean] = {}
    cells: dict[tuple[object, ...], float] = {}
    for (name, its_metric, subset), values in summary.by_wording.items():
        if (its_metric, subset) == (metric, "all"):
            wording, _, order = name.partition("/")
            if order:
                cells |= {(place[0], wording, order, place[1]): value for place, value in values.items()}
            else:
                means[wording] = mean_of(values, summary.declaration.metric(metric).range)
    return WordingEffects(summary, str(metric), means, _shares(cells))


def _shares(cells: Mapping[tuple[object, ...], float]) -> dict[str, float | None]:
    """Of the sum of squares. Each source is taken within those before it, so the shares add up to 1."""
    explained, groups, overall = [], [], fmean(cells.values()) if cells else 0
    for depth in range(len(_SOURCES) + 1):
        values = defaultdict(list)
        for place, value in cells.items():
            values[place[:depth]].append(value)
        explained.append(sum(len(some) * (fmean(some) - overall) ** 2 for some in values.values()))
        groups.append(len(values))
    total = explained[-1]
    return {
        source: max(explained[at + 1] - explained[at], 0) / total
        if groups[at + 1] > groups[at] and total > 1e-18
        else None
        for at, source in enumerate(_SOURCES)
    }


def wording_tables(effects: Sequence[WordingEffects]) -> Iterator[Table]:
    rows: list[list[Cell]] = [
        [one.condition.label, name, one.condition.declaration.title(one.metric), estimate(mean.value)]
        for one in effects
        for name, mean in one.means.items()
    ]
    note = "These intervals cover worlds or replicates, for that wording."
    yield Table.of_any_length("Each wording alone", ["condition", "wording", "metric", "mean"], rows, note)
    rows = [
        [
            one.condition.label,
            *(None if part is None else Number(share(part)) for part in one.variance.values()),
        ]
        for one in effects
    ]
    note = "Each source is taken within those to its left. A blank is one that the study did not vary."
    yield Table.of_any_length("Where the variance comes from", ["condition", *_SOURCES], rows, note)
