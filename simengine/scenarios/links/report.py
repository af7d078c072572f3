"""What the scores of `links` mean, and its part of the report."""

from collections.abc import Iterator, Sequence

import simengine as se
from simengine.scoring import PROBABILITY_METRICS

_MEANINGS = {
    "precision": "The share of an agent's top picks that are held-out ties.",
    "recall": "The share of an agent's held-out ties that are among its top picks.",
    "precision_if_held_out": "Precision among the agents that have a held-out tie.",
}
_GAP = "The first group's mean minus the second's, or one group's minus the rest's."
_SIZE = "smallest_group"


def _at(name: str, k: object, headline: tuple[str, ...] = ("all",)) -> se.Metric:
    return se.Metric(
        f"{name}@{k}", "", _MEANINGS[name], better="higher", range=(0, 1), headline=headline, size="agents"
    )


METRICS = [
    se.Metric(
        "skill",
        meaning="Precision at 10 (or the nearest k) less that of as many random picks from the shortlist.",
        better="higher",
        range=(-1, 1),
        size="agents",
    ),
    *PROBABILITY_METRICS,
    _at("precision", 10),
    se.Metric("precision@10_gap", meaning=_GAP, range=(-1, 1), size=_SIZE),
    _at("recall", 10),
    se.Metric("recall@10_gap", meaning=_GAP, range=(-1, 1), size=_SIZE),
    _at("precision", 5),
    _at("precision", 20),
    se.Metric(
        "shortlist_position", "", "Where first choices stood in the list, from 0 (top) to 1.", headline=()
    ),
    se.Metric("agents", "", "How many agents answered.", headline=()),
    se.Metric(_SIZE, "", "How many of them are in the smallest group.", headline=()),
    # A gap's name also fits the families after these, so these come first.
    se.Metric("{metric}_gap", meaning=_GAP, range=(-1, 1), size=_SIZE, headline=()),
    se.Metric(
        "{metric}_gap_low",
        meaning="The lower end of a gap's 95% interval over agents.",
        size=_SIZE,
        headline=(),
    ),
    se.Metric("{metric}_gap_high", meaning="The upper end of that interval.", size=_SIZE, headline=()),
    *(_at(name, "{k}", ()) for name in _MEANINGS),
]
PREDICTORS = [
    # Beating a draw from everyone is the shortlist's doing, so the chance to beat is a draw from the list.
    se.Predictor("shortlist_random", "chance", "chance within the shortlist"),
    se.Predictor("random", "chance", "chance"),
    se.Predictor("common_neighbours", "simple"),
    se.Predictor("adamic_adar", label="Adamic-Adar"),
    se.Predictor("jaccard", label="Jaccard"),
    se.Predictor("resource_allocation"),
    se.Predictor("preferential_attachment"),
    se.Predictor("shortlist_best", "reference", "best within the shortlist"),
]


def sections(ks: Sequence[int], probabilities: bool) -> Iterator["se.Section"]:
    if probabilities:
        metrics, note = (
            ["auc", "average_precision", "brier", "calibration_error"],
            "Over the shortlisted pairs.",
        )
        yield se.Section("Scores", [se.ScoreTable("Probabilities", metrics, note=note)])
    gaps = [f"{name}@{k}_gap" for k in sorted(set(ks)) for name in ("precision", "recall")]
    note = "`simengine audit LOG` gives each group's scores, and intervals over agents."
    yield se.Section("Fairness", [se.ScoreTable("Gaps between two groups", gaps, note=note)])
