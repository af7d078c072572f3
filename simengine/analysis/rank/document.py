"""What `rank` gives back, and its document."""

from collections.abc import Iterator
from typing import Any

from simengine.document.blocks import Block, Caution, Document, Facts, Figure, Section, Table
from simengine.document.marks import Value, baseline_mark, series_mark
from simengine.document.panels import Dots
from simengine.document.words import capital, estimate, in_words, listed, sentences
from simengine.results.cautions import about_origin
from simengine.text import plural

_MOST_DRAWN = 30
_METHODS = {"none": "no balancing", "smote": "SMOTE", "rose": "ROSE", "downsample": "downsampling"}
_SCORES = {
    "precision": "precision",
    "recall": "recall",
    "f1": "F1",
    "auc": "AUC",
    "average_precision": "average precision",
    "tuned_f1": "tuned F1",
}
_METHOD = (
    "A logistic regression of whether two people are tied on whether they are alike in each attribute, with "
    "tied and untied pairs weighted equally. Attributes are ranked by the size of their coefficient. No "
    "language model is called."
)


class Ranking(dict[str, Any]):
    """What `simengine rank --json` prints."""

    command = "rank"

    def document(self) -> Document:
        table = _table(self)
        citation = Facts([("citation", self["citation"] or "The data's reader gave none.")])
        sections = [
            Section("Ranking", [*_ranking(self), table]),
            Section("Prediction", list(_validation(self))),
            Section("Methods", [_METHOD, citation]),
        ]
        return Document(
            "Attribute ranking",
            "Which attributes go with real ties",
            " · ".join(plural(self[f"{noun}s"], noun) for noun in ("world", "pair", "tie")),
            list(_findings(self)),
            [*about_origin(self["synthetic"]), *(Caution("data", note) for note in self["notes"])],
            [table],
            [section for section in sections if section.blocks],
        )


def _odds(row: dict[str, Any]) -> Value:
    return Value(row["odds_ratio"], row["low"], row["high"])


def _findings(result: Ranking) -> Iterator[str]:
    known = [row for row in result["ranking"] if row["odds_ratio"] is not None]
    if not known:
        yield "No attribute varies between people, so none can be ranked."
        return
    yield (
        f"The largest estimate is for {in_words(known[0]['attribute'])}: "
        "being alike in it multiplies the odds of a tie "
        f"by {estimate(_odds(known[0]))}, with the other attributes held. Brackets hold 95% intervals."
    )
    sides = {
        "Ties are likelier between people alike in": [row for row in known if row["low"] > 1],
        "Ties are less likely between people alike in": [row for row in known if row["high"] < 1],
        "There is no clear effect of": [row for row in known if row["low"] <= 1 <= row["high"]],
    }
    yield " ".join(
        f"{lead} {listed((in_words(row['attribute']) for row in rows), 12)}."
        for lead, rows in sides.items()
        if rows
    )
    if methods := result["methods"]:
        auc, f1 = (_span([row[key] for row in methods]) for key in ("auc", "tuned_f1"))
        yield (
            f"On held-out {result['held_out']}, these attributes predict ties with an AUC of {auc} "
            f"(chance is 0.5) and a tuned F1 of {f1}."
        )


def _span(values: list[float]) -> str:
    return " to ".join(dict.fromkeys(f"{one:.3f}" for one in (min(values), max(values))))


def _ranking(result: Ranking) -> Iterator[Block]:
    rows = [row for row in result["ranking"] if row["odds_ratio"] is not None][:_MOST_DRAWN]
    names = [in_words(row["attribute"]) for row in rows]
    # A wider interval than this says only that the data cannot tell, and would flatten the rest.
    odds = {
        at: Value(row["odds_ratio"], max(row["low"], 1e-3), min(row["high"], 1e3))
        for at, row in enumerate(rows)
    }
    alike = [
        (mark, {at: Value(row[key]) for at, row in enumerate(rows)})
        for mark, key in (
            (series_mark("among ties", 1), "alike_among_ties"),
            (baseline_mark("among all pairs", 4), "alike_among_pairs"),
        )
    ]
    panels = [
        Dots(
            "Odds ratio of a tie",
            names,
            [(series_mark("", 0), odds)],
            reference=1,
            log_x=True,
            x_label="Odds ratio (log scale)",
        ),
        Dots("Pairs who are alike", names, alike, x_label="Share of pairs"),
    ]
    cut = any(row["low"] < 1e-3 or row["high"] > 1e3 for row in rows)
    caption = sentences(_about(result), "They are drawn no further than 0.001 and 1,000." if cut else None)
    if rows:
        yield Figure("ranking", "Attributes by their effect on ties", caption, panels, columns=2)


def _about(result: Ranking) -> str:
    return (
        "An odds ratio is what being alike does to the odds of a tie, with the other attributes "
        "held. One that "
        f"does not vary has none. 95% intervals stand alone, and cover {result['covers']}."
    )


def _table(result: Ranking) -> Table:
    rows = [
        [
            row["rank"],
            row["attribute"],
            estimate(_odds(row)),
            row["alike_among_ties"],
            row["alike_among_pairs"],
        ]
        for row in result["ranking"]
    ]
    return Table(
        "Ranking",
        ["rank", "attribute", "odds ratio", "alike among ties", "alike among pairs"],
        rows,
        _about(result),
    )


def _validation(result: Ranking) -> Iterator[Block]:
    if not (methods := result["methods"]):
        return
    names = [_METHODS.get(row["method"], row["method"]) for row in methods]
    series = [
        (
            series_mark(_SCORES[key], place),
            {at: Value(row[key]) for at, row in enumerate(methods) if row[key] is not None},
        )
        for place, key in enumerate(("precision", "recall", "f1"))
    ]
    held_out = f"on held-out {result['held_out']} ({plural(result['folds'], 'fold')})"
    caption = (
        f"Each way of balancing the training pairs, scored {held_out}. "
        "A pair is called a tie above probability 0.5."
    )
    yield Figure(
        "balancing", "Prediction by way of balancing", caption, [Dots("", names, series, x_label="Score")]
    )

    rows = [[name, *(row[key] for key in _SCORES)] for name, row in zip(names, methods, strict=True)]
    note = (
        "Precision, recall and F1 are at probability 0.5. "
        "Tuned F1 takes its threshold from the training pairs."
    )
    yield Table(capital(f"scores {held_out}"), ["balancing", *_SCORES.values()], rows, note)
