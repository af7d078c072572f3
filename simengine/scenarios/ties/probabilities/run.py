"""A run of `pairs`: its questions, the probabilities from their answers, and the network drawn from those."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import groupby, permutations
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

import simengine as se
from simengine.scenarios.ties.pairs import MOST_CATEGORIES
from simengine.scenarios.ties.params import TiesParams
from simengine.scenarios.ties.probabilities.fill import Fill, Levels, fit
from simengine.scenarios.ties.probabilities.preparation import sample_name
from simengine.scenarios.ties.probabilities.wordings import Questions
from simengine.scoring import pool_wordings

LOG_ODDS = "log_odds/"
"""With a turn's kind, the name of its answer. The value's step is the question's number."""
_QUANTILES = 8
_FURTHEST_SHIFT = 1500
_latest_fill: dict[object, Fill] = {}
"""Every world fits the same answers."""

Describe = Callable[[se.World, Sequence[str]], list[str]]


class Answers(NamedTuple):
    log_odds: np.ndarray
    """By wording and order, and then for each two kinds of person. NaN where there is no answer."""
    asked: np.ndarray
    fill: Fill | None


class PairsRun:
    def __init__(
        self,
        world: se.World,
        params: TiesParams,
        draws: se.Draws,
        describe: Describe,
        shown: Sequence[str],
        fitted: Mapping[str, Any],
    ) -> None:
        self.world, self._draws, self._describe, self._shown = world, draws, describe, shown
        self.wordings = Questions(world, params)
        personas = describe(world, shown)
        self._counts = Counter(personas)
        self.personas = sorted(self._counts)
        """One for each kind of person."""
        self._places = {persona: kind for kind, persona in enumerate(self.personas)}
        self.kinds = np.array([self._places[one] for one in personas])
        """By node."""
        self._sample = fitted["samples"].get(sample_name(shown))
        stated = params.mean_degree
        self.mean_degree = fitted["mean_degrees"].get(world.name) if isinstance(stated, str) else stated

    def plan(self) -> se.Plan:
        kinds, numbers = self.wordings.variants, range(len(self._questions))
        turns = [se.Turn(None, step=number, kind=kind) for kind in kinds for number in numbers]
        return [*turns, se.Step(self._network, after=turns)]

    def ask(self, turn: se.Turn) -> se.Ask:
        return self.wordings.ask(turn.kind, *self._questions[turn.step])

    def apply(self, turn: se.Turn, answer: se.Answer) -> list[se.Effect]:
        return [se.SetValue(None, LOG_ODDS + turn.kind, answer.log_odds())]

    def answers_in(self, outcome: se.Outcome) -> Answers:
        return self._answers((one.name, one.step, one.value) for one in outcome.values)

    @cached_property
    def pairs(self) -> np.ndarray:
        """For each two kinds, how many ordered pairs of people they make."""
        sizes = np.bincount(self.kinds)
        return np.outer(sizes, sizes) - np.diag(sizes)

    def shifted(self, log_odds: np.ndarray) -> np.ndarray:
        """Probabilities with all the odds multiplied alike, to give the mean degree. No answer is no tie."""
        from scipy.optimize import brentq

        log_odds, shift = np.nan_to_num(log_odds, nan=-np.inf), 0.0
        if self.mean_degree is not None:
            wanted = self.mean_degree * len(self.kinds)

            def excess(shift: float) -> float:
                return float(np.sum(self.pairs * expit(log_odds + shift))) - wanted

            ends = -_FURTHEST_SHIFT, _FURTHEST_SHIFT
            shift = round(brentq(excess, *ends), 6) if excess(ends[1]) > 0 else ends[1]
        return expit(log_odds + shift)

    def draw(self, log_odds: np.ndarray) -> np.ndarray:
        """Rows of two nodes. Each agent has its own luck. An undirected pair is left to one of the two."""
        chances, order, ties = self.shifted(log_odds), self._order, []
        for place, luck in enumerate(self._luck):
            others = np.delete(order, place) if self.world.directed else order[place + 1 :]
            named = others[luck < chances[self.kinds[order[place]], self.kinds[others]]]
            ties.append(np.column_stack([np.full(len(named), order[place]), named]))
        return np.concatenate(ties)

    def rows(self, outcome: se.Outcome) -> dict[str, list[dict[str, Any]]]:
        log_odds, asked, _ = self.answers_in(outcome)
        pooled, lead = pool_wordings(log_odds), {"world": self.world.name}
        ends = np.nonzero(self.pairs)
        columns = [one[ends].tolist() for one in (expit(pooled), self.shifted(pooled), asked)]
        pairs = [
            lead
            | {"kind": one, "other_kind": other, "probability": None if own != own else own}
            | {"drawn_at": drawn, "asked": was_asked}
            for one, other, own, drawn, was_asked in zip(
                *(end.tolist() for end in ends), *columns, strict=True
            )
        ]
        people = zip(self.world.nodes, self.kinds.tolist(), strict=True)
        kinds = [lead | {"node": node, "kind": kind, "persona": self.personas[kind]} for node, kind in people]
        return {"pairs": pairs, "kinds": kinds}

    def _network(self, view: se.View) -> Iterator[se.Effect]:
        names = [LOG_ODDS + kind for kind in self.wordings.variants]
        answers = self._answers((name, *one) for name in names for one in view.history(None, name))
        pooled = pool_wordings(answers.log_odds)
        if unanswered := int(self.pairs[np.isnan(pooled)].sum()):
            yield se.Count("pairs_unanswered", unanswered)
        if self.mean_degree is None:
            yield se.Count("networks_at_own_degree")
        yield from (se.AddTie(*tie) for tie in self.draw(pooled).tolist())

    def _answers(self, given: Iterable[tuple[str, int, float]]) -> Answers:
        rows = {LOG_ODDS + kind: row for row, kind in enumerate(self.wordings.variants)}
        by_question, size = np.full((len(rows), len(self._questions)), np.nan), len(self.personas)
        for name, number, log_odds in given:
            if name in rows:
                by_question[rows[name], number] = log_odds
        fill: Fill | None = None
        square: np.ndarray = np.full((len(rows), size, size), np.nan)
        if self._sample:
            fill, square = self._filled(by_question)
        ends = np.array([[self._places.get(one, -1) for one in pair] for pair in self._questions])
        own, asked = ends.min(axis=1) >= 0, np.zeros((size, size), bool)
        one, other = ends[own].T
        square[:, one, other], asked[one, other] = by_question[:, own], True
        square = square.reshape(len(self.wordings.names), -1, size, size)
        if not self.world.directed:
            # Either may be described first. That is one more order, and pooling takes both.
            upper, swapped = np.triu(np.ones((size, size), bool)), square.swapaxes(2, 3)
            square = np.concatenate(
                [np.where(upper, square, swapped), np.where(upper, swapped, square)], axis=1
            )
        return Answers(square, asked, fill)

    def _filled(self, by_question: np.ndarray) -> tuple[Fill, np.ndarray]:
        firsts = np.unique(self.kinds, return_index=True)[1]
        sampled, own = zip(*(self._levels(name, firsts) for name in self._shown), strict=True)
        ends = np.array(list(self._sampled_pairs.values()))
        groups = np.array(self._sample["groups"])[ends[:, 0]]
        key = (
            by_question.tobytes(),
            ends.tobytes(),
            groups.tobytes(),
            *(np.stack(one[:2]).tobytes() for one in sampled),
        )
        if (fill := _latest_fill.get(key)) is None:
            _latest_fill.clear()
            fill = _latest_fill[key] = fit(sampled, ends, groups, by_question)
        return fill, fill.predict(own)

    def _levels(self, name: str, nodes: np.ndarray) -> tuple[Levels, Levels]:
        """Of the sample, and of these nodes. They follow the words that the model saw, and so any control."""
        sample, world = self._sample_world, self.world
        sampled, own = self._describe(sample, [name]), self._describe(world, [name])
        levels = {phrase: level for level, phrase in enumerate(sorted(set(sampled)))}
        count = len(levels) + 1
        known = [one for one in sample.attributes[name] if one is not None]
        if len(levels) > MOST_CATEGORIES and not any(isinstance(one, str) for one in known):
            # Under another name, the world's people keep their own phrases.
            phrases = [*sampled, *self._describe(replace(world, name=sample.name), [name])]
            edges = np.quantile(np.array(known, float), np.arange(1, _QUANTILES) / _QUANTILES, method="lower")
            numbers = zip(phrases, [*sample.attributes[name], *world.attributes[name]], strict=True)
            levels = {
                phrase: int((edges < one).sum()) for phrase, one in numbers if isinstance(one, int | float)
            }
            count = _QUANTILES + 1

        def of(phrases: list[str]) -> Levels:
            values = np.unique(phrases, return_inverse=True)[1]
            return Levels(values, np.array([levels.get(one, count - 1) for one in phrases]), count)

        return of(sampled), of([own[node] for node in nodes])

    @cached_property
    def _questions(self) -> list[tuple[str, str]]:
        if self._sample:
            return list(self._sampled_pairs)
        return [(self.personas[one], self.personas[other]) for one, other in np.argwhere(self.pairs).tolist()]

    @cached_property
    def _sample_world(self) -> se.World:
        nodes = list(map(str, range(len(self._sample["groups"]))))
        return se.World(f"sample for {self.world.name}", nodes, self._sample["attributes"])

    @cached_property
    def _sampled_pairs(self) -> dict[tuple[str, str], tuple[int, int]]:
        """By their personas: the first two people of the sample who have them."""
        personas, groups = self._describe(self._sample_world, self._shown), self._sample["groups"]
        found: dict[tuple[str, str], tuple[int, int]] = {}
        for _, members in groupby(range(len(groups)), groups.__getitem__):
            for one, other in permutations(members, 2):
                found.setdefault((personas[one], personas[other]), (one, other))
        return found

    @cached_property
    def _order(self) -> np.ndarray:
        return np.array(self._draws.order("pairs", self.world.nodes))

    @cached_property
    def _luck(self) -> list[np.ndarray]:
        size, ids = len(self._order), self.world.nodes
        counts = [size - 1 if self.world.directed else size - 1 - place for place in range(size)]
        agents = zip(self._order.tolist(), counts, strict=True)
        return [np.array(self._draws.uniforms(f"ties/{ids[node]}", count)) for node, count in agents]
