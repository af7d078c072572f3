"""The page of a ranking of attributes."""

from collections.abc import Iterator, Mapping
from typing import Any

from simengine.document.blocks import Block, Facts, Page, Section, Table
from simengine.document.figures import Figure
from simengine.document.marks import baseline_mark, series_mark
from simengine.document.panels import Dots, Value
from simengine.document.words import capital, estimate, listed, spoken
from simengine.text import plural

Ranking = Mapping[str, Any]
_MOST_DRAWN = 30
_METHODS = {"none": "no balancing", "smote": "SMOTE", "rose": "ROSE", "downsample": "downsampling"}


def rank_page(result: Ranking) -> Page:
    synthetic = bool(result["synthetic"])
    method = (
        "A logistic regression of whether two people are tied on whether they are alike in each "
        "attribute, with "
        "tied and untied pairs weighted equally. Attributes are ranked by the size of their coefficient. No "
        "language model is called."
    )
    facts = Facts(
        [
            ("citation", result["citation"] or "The data's reader gave none."),
            ("intervals", f"95%, covering {result['covers']}"),
        ]
    )
    sections = [
        Section("Ranking", list(_ranking(result))),
        Section("Prediction", list(_validation(result))),
        Section("Methods", [method, facts]),
    ]
    return Page(
        "Attribute ranking",
        "Which attributes go with real ties",
        " · ".join(plural(result[f"{noun}s"], noun) for noun in ("world", "pair", "tie")),
        list(_findings(result)),
        ["Synthetic data: this ranking says nothing about real people."] * synthetic + list(result["notes"]),
        [section for section in sections if section.blocks],
        ["Synthetic data"] * synthetic,
    )


def _findings(result: Ranking) -> Iterator[str]:
    known = [row for row in result["ranking"] if row["odds_ratio"] is not None]
    if not known:
        yield "No attribute varies between people, so none can be ranked."
        return
    yield (
        f"The largest estimate is for {spoken(known[0]['attribute'])}: "
        "being alike in it multiplies the odds of a tie "
        f"by {estimate(known[0], 'odds_ratio')}, with the other attributes held. Brackets hold 95% intervals."
    )
    sides = {
        "Ties are likelier between people alike in": [row for row in known if row["low"] > 1],
        "Ties are less likely between people alike in": [row for row in known if row["high"] < 1],
        "There is no clear effect of": [row for row in known if row["low"] <= 1 <= row["high"]],
    }
    yield " ".join(
        f"{lead} {listed((spoken(row['attribute']) for row in rows), 12)}."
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
    names = [spoken(row["attribute"]) for row in rows]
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
    caption = (
        "An odds ratio is what being alike does to the odds of a tie, "
        f"with the other attributes held. 95% intervals cover {result['covers']}."
    )
    caption += " They are drawn no further than 0.001 and 1,000." * any(
        row["low"] < 1e-3 or row["high"] > 1e3 for row in rows
    )
    if rows:
        yield Figure("ranking", "Attributes by their effect on ties", caption, panels, columns=2)
    cells = [
        [
            row["rank"],
            row["attribute"],
            estimate(row, "odds_ratio"),
            row["alike_among_ties"],
            row["alike_among_pairs"],
        ]
        for row in result["ranking"]
    ]
    header = ["rank", "attribute", "odds ratio", "alike among ties", "alike among pairs"]
    yield Table(
        "Ranking",
        header,
        cells,
        "Each interval stands alone."
        + " An attribute that does not vary has no odds ratio." * any(row[2] is None for row in cells),
    )


def _validation(result: Ranking) -> Iterator[Block]:
    if not (methods := result["methods"]):
        return
    names = [_METHODS.get(row["method"], row["method"]) for row in methods]
    series = [
        (
            series_mark(spoken(key), place),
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
    keys = ("precision", "recall", "f1", "auc", "average_precision", "tuned_f1")
    rows = [[name, *(row[key] for key in keys)] for name, row in zip(names, methods, strict=True)]
    note = (
        "Precision, recall and F1 are at probability 0.5. "
        "Tuned F1 takes its threshold from the training pairs."
    )
    yield Table(capital(f"scores {held_out}"), ["balancing", *map(spoken, keys)], rows, note)
