"""Predictors of ties that need no language model, fitted on other worlds or, with one, on other people."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Self

import numpy as np

from simengine import Dataset, Score
from simengine.scenarios.ties.logistic import (
    MOST_ATTRIBUTES,
    best_threshold,
    fit_logistic,
    likeness,
    training_counts,
    unpack,
)
from simengine.scenarios.ties.pairs import Pairs, Split
from simengine.scenarios.ties.scorer import Scorer, Subset, in_sample
from simengine.scenarios.ties.trees import People, Trees, likeliest

PREDICTORS = ("same_attribute", "logistic", "boosted_trees")


class Fitted:
    """All three predictors, from one split's training side."""

    def __init__(self, pairs: Pairs, attributes: Sequence[str], split: Split) -> None:
        counts = training_counts(pairs, attributes, split)
        self.usable = counts is not None
        if counts is not None:
            rows = counts.rows(len(attributes))
            self._fewest_alike = best_threshold(
                rows.features.sum(axis=1, dtype=float), rows.tied, rows.untied
            )
            self._logistic = fit_logistic(rows)
            self._lowest_logit = best_threshold(self._logistic.logits(rows.features), rows.tied, rows.untied)
            self._trees = Trees(pairs, attributes, split, rows.tied.sum(), rows.untied.sum())

    def predict(self, people: People, one: np.ndarray, other: np.ndarray) -> list[np.ndarray]:
        """For each of `PREDICTORS`, which of these pairs it calls ties."""
        patterns, places = np.unique(likeness(people.columns)[one, other], return_inverse=True)
        alike = unpack(patterns, len(people.columns))
        return [
            (alike.sum(axis=1) >= self._fewest_alike)[places],
            (self._logistic.logits(alike) >= self._lowest_logit)[places],
            likeliest(self._trees.chances(people, one, other)),
        ]


class Baselines:
    """For one set of attributes. Each split is fitted once, and each world is predicted and scored once."""

    def __init__(self, pairs: Pairs, attributes: Sequence[str], dataset: Dataset) -> None:
        self._pairs, self._attributes = pairs, attributes
        sampled = (one for one in dataset.worlds if one.name in pairs.samples)
        self._in_samples = any(len(pairs.samples[one.name].people) < len(one) for one in sampled)
        self._fitted: dict[Split, Fitted] = {}
        self._ties: dict[str, dict[str, np.ndarray]] = {}
        self._scores: dict[tuple[str, str], tuple[Mapping[str, Subset], list[Score]]] = {}

    @classmethod
    def of(cls, dataset: Dataset, attributes: Sequence[str], *, mutual: bool = False) -> Self:
        """The one that every condition on this data and these attributes shares."""
        mutual = mutual and any(world.directed for world in dataset.worlds)
        cache, names = dataset.cache, tuple(sorted(attributes))
        if (Pairs, mutual) not in cache:
            cache[Pairs, mutual] = Pairs(dataset, mutual)
        if (cls, mutual, names) not in cache:
            cache[cls, mutual, names] = cls(cache[Pairs, mutual], names, dataset)
        return cache[cls, mutual, names]

    def ties(self, world: str) -> dict[str, np.ndarray]:
        """By predictor, rows of two nodes. Empty where there is too little to fit on."""
        if world not in self._ties:
            self._ties[world] = self._predict(world) if len(self._attributes) <= MOST_ATTRIBUTES else {}
        return self._ties[world]

    def scores(
        self, world: str, scorer: Scorer, more: Mapping[str, Subset], made: np.ndarray
    ) -> Iterator[Score]:
        """On the scorer's subsets, and on `more` that belong to one run.

        If any world is too large, they predict among a sample of its people. Their scores then have subsets
        of their own, on which the `made` ties are scored too.
        """
        if (key := (world, scorer.rule)) not in self._scores:
            subsets = self._sampled(world, scorer, scorer.subsets)
            self._scores[key] = subsets, list(self._score(world, scorer, subsets, shape=not self._in_samples))
        subsets, found = self._scores[key]
        yield from found
        if more := self._sampled(world, scorer, more):
            yield from self._score(world, scorer, more, shape=False)
        if self._in_samples:
            yield from scorer.accuracy(made, "model", {**subsets, **more})
            yield from scorer.accuracy(made, "random", {**subsets, **more}, by_chance=True)

    def _sampled(self, world: str, scorer: Scorer, subsets: Mapping[str, Subset]) -> Mapping[str, Subset]:
        if not (subsets and self._in_samples):
            return subsets
        return in_sample(subsets, self._pairs.samples[world].people, scorer.size, scorer.rule)

    def _score(
        self, world: str, scorer: Scorer, subsets: Mapping[str, Subset], shape: bool
    ) -> Iterator[Score]:
        for predictor, ties in self.ties(world).items():
            made = scorer.codes(ties, directed=False)
            yield from scorer.accuracy(made, predictor, subsets)
            if shape:
                yield from scorer.structure(made, predictor, in_full=False)

    def _predict(self, world: str) -> dict[str, np.ndarray]:
        pairs = self._pairs
        people, nodes = People(pairs.columns(world, self._attributes)), pairs.samples[world].people
        found: dict[str, list[np.ndarray]] = {name: [] for name in PREDICTORS}
        for split in pairs.splits_of(world):
            if split not in self._fitted:
                self._fitted[split] = Fitted(pairs, self._attributes, split)
            if not self._fitted[split].usable:
                return {}
            one, other = np.nonzero(split.testing(pairs.groups[world]))
            if len(one):
                ends = np.column_stack([nodes[one], nodes[other]]).astype(np.int32)
                for name, named in zip(
                    PREDICTORS, self._fitted[split].predict(people, one, other), strict=True
                ):
                    found[name].append(ends[named])
        return {name: np.concatenate(parts) for name, parts in found.items()}
