"""Which attributes drive real ties: odds ratios from a logistic model that weights both classes equally."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from simengine import StudyError
from simengine.scenarios.ties.logistic import (
    Counts,
    Logistic,
    Rows,
    count,
    count_among,
    derivatives,
    fit_logistic,
    likeness,
    merge,
    penalty,
    training_counts,
)
from simengine.scenarios.ties.pairs import Pairs, Split
from simengine.scoring import t_quantile

EVERYONE = Split((), ())
_FEWEST_WORLDS = 3
_PEOPLE_GROUPS = 20


def fit_balanced(pairs: Pairs, attributes: Sequence[str], split: Split = EVERYONE) -> tuple[Logistic, Counts]:
    counts = training_counts(pairs, attributes, split)
    if counts is None:
        raise StudyError(
            "Attributes are ranked on real ties, and the worlds to rank on have no tied pair or no untied "
            "one. Give data.ties, or add worlds."
        )
    return fit_logistic(_weighted(counts, len(attributes), counts)), counts


def order(model: Logistic, counts: Counts) -> list[int]:
    """The strongest effect first, whether it draws people together or keeps them apart.

    Each is first cut by two standard errors, or one lucky tie in a rare value would top the list.
    """
    effects = abs(model.coefficients[1:])
    sure = (effects - 2 * np.sqrt(np.linalg.inv(_information(model, counts)).diagonal()[1:])).clip(0)
    # Rounded, so that the last bits of a sum cannot reorder a prompt's attributes.
    return np.lexsort((-effects.round(6), -sure.round(6))).tolist()


def rankings(pairs: Pairs, attributes: Sequence[str], *, held_out: bool) -> dict[str, list[str]]:
    """By world: the attributes in order, fitted on all worlds or on folds that leave that world out."""
    splits = {world: pairs.splits_of(world)[0] if held_out else EVERYONE for world in pairs.samples}
    orders = {split: order(*fit_balanced(pairs, attributes, split)) for split in set(splits.values())}
    return {world: [attributes[place] for place in orders[split]] for world, split in splits.items()}


def odds_ratios(pairs: Pairs, attributes: Sequence[str]) -> tuple[list[dict[str, Any]], str]:
    """The ranking with 95% intervals, and what those cover.

    Pairs that share a person are not independent, so the errors come from a jackknife over worlds or,
    with too few, over people. One Newton step stands in for each refit.
    """
    model, whole = fit_balanced(pairs, attributes)
    width, by_world = len(attributes), len(pairs.samples) >= _FEWEST_WORLDS
    information = _information(model, whole)
    moves = []
    for part in _by_world(pairs, attributes) if by_world else _by_people(pairs, attributes):
        gradient, curvature = derivatives(_weighted(part, width, whole), model)
        moves.append(np.linalg.lstsq(information - curvature, -gradient)[0][1:])
    reaches = t_quantile(len(moves) - 1) * np.sqrt((len(moves) - 1) * np.var(moves, axis=0))
    rows = whole.rows(width)
    ranking = []
    for rank, place in enumerate(order(model, whole), start=1):
        effect, alike = model.coefficients[place + 1], rows.features[:, place] == 1
        varies = alike.any() and not alike.all()
        ends = np.exp(np.clip([effect - reaches[place], effect + reaches[place]], -700, 700)).tolist()
        ranking.append(
            {"attribute": attributes[place], "rank": rank, "coefficient": float(effect) if varies else None}
            | dict(
                zip(
                    ("odds_ratio", "low", "high"),
                    [float(np.exp(effect)), *ends] if varies else [None] * 3,
                    strict=True,
                )
            )
            | {"alike_among_ties": float(rows.tied[alike].sum() / rows.tied.sum())}
            | {
                "alike_among_pairs": float(
                    (rows.tied + rows.untied)[alike].sum() / (rows.tied + rows.untied).sum()
                )
            }
        )
    covers = (
        "other worlds like these, by a jackknife over whole worlds"
        if by_world
        else "other people like these in the same place, by a jackknife over people, and no other world"
    )
    return ranking, covers


def _information(model: Logistic, counts: Counts) -> np.ndarray:
    size = len(model.coefficients)
    return derivatives(_weighted(counts, size - 1, counts), model)[1] + penalty(size)


def _weighted(part: Counts, width: int, whole: Counts) -> Rows:
    rows = part.rows(width)
    return rows._replace(untied=rows.untied * whole.tied.sum() / whole.untied.sum())


def _by_world(pairs: Pairs, attributes: Sequence[str]) -> Iterator[Counts]:
    for world, people in pairs.training(EVERYONE).items():
        yield count_among(pairs, attributes, world, people)


def _by_people(pairs: Pairs, attributes: Sequence[str]) -> Iterator[Counts]:
    """For each group of people, the pairs that go if it is left out."""
    worlds = [(likeness(pairs.columns(name, attributes)), one.tied()) for name, one in pairs.samples.items()]
    groups = min(_PEOPLE_GROUPS, max(len(tied) for _, tied in worlds))
    for group in range(groups):
        parts = []
        for patterns, tied in worlds:
            member = np.arange(len(tied)) % groups == group
            touched = np.triu(member | member[:, None], 1)
            parts.append(count(patterns[touched], tied[touched]))
        yield merge(parts)
