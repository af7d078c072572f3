"""The `pairs` policy of `links`: a probability for each candidate, in each of several wordings."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
from scipy import sparse
from scipy.special import expit

import simengine as se
from simengine.scenarios.links import classic
from simengine.scenarios.links.prompts import PAIR_WORDINGS
from simengine.scoring import by_wording, calibration_scores, pool_wordings, rank_scores, without_each_wording

_LOG_ODDS = "log_odds/"
_ORDERS = (se.Choice(["Yes", "No"], rotate=False), se.Choice(["No", "Yes"], rotate=False))


class Candidates:
    """A turn's kind is its wording, and its step the candidate's place in the agent's shortlist."""

    def __init__(
        self,
        wordings: Sequence[str | se.OwnWording],
        agents: Sequence[int],
        shortlist: Callable[[int], list[int]],
    ) -> None:
        self._questions: dict[str, tuple[str, se.Choice]] = {}
        for at, one in enumerate(wordings):
            if isinstance(one, str):
                self._questions[one] = PAIR_WORDINGS[one], _ORDERS[list(PAIR_WORDINGS).index(one) % 2]
            else:
                self._questions[str(at + 1)] = one.text, _ORDERS[at % 2]
        self._lists = {agent: shortlist(agent) for agent in agents}
        places = ((agent, place) for agent, listed in self._lists.items() for place in range(len(listed)))
        self._columns = {pair: column for column, pair in enumerate(places)}

    def turns(self) -> list[se.Turn]:
        return [
            se.Turn(agent, step=place, kind=kind)
            for agent, place in self._columns
            for kind in self._questions
        ]

    def candidate(self, turn: se.Turn) -> int:
        return self._lists[turn.agent][turn.step]

    def ask(self, turn: se.Turn, shared: str, candidate: str) -> se.Ask:
        question, choice = self._questions[turn.kind]
        return se.Ask(f"{question}\n{candidate}", choice, shared=shared)

    def apply(self, turn: se.Turn, answer: se.Answer) -> se.Effect:
        return se.SetValue(turn.agent, _LOG_ODDS + turn.kind, answer.log_odds())

    def rankings_in(self, view: se.View) -> dict[int, list[int]]:
        names = [_LOG_ODDS + kind for kind in self._questions]
        values = (
            (step, agent, name, one)
            for agent in self._lists
            for name in names
            for step, one in view.history(agent, name)
        )
        return self._rankings(pool_wordings(self._log_odds(values)))

    def rankings_without_each(self, outcome: se.Outcome) -> dict[str, dict[int, list[int]]]:
        found = without_each_wording(self._log_odds(outcome.values), list(self._questions))
        return {predictor: self._rankings(log_odds) for predictor, log_odds in found}

    def scores(
        self, outcome: se.Outcome, training: sparse.csr_array, held_out: sparse.csr_array
    ) -> Iterator[se.Score]:
        """Over the shortlisted pairs that have an answer."""
        log_odds, names = self._log_odds(outcome.values), list(self._questions)
        pooled = pool_wordings(log_odds)
        if not (known := ~np.isnan(pooled)).any():
            return
        one, other = np.array([(agent, self._lists[agent][place]) for agent, place in self._columns]).T
        tied = held_out[one, other] > 0
        counts = (tied & known).astype(float), (~tied & known).astype(float)
        for predictor, own in ("model", pooled), *without_each_wording(log_odds, names):
            yield from rank_scores(own, *counts, predictor)
            yield from calibration_scores(expit(own), *counts, predictor)
        others = classic.pair_scores(training, one, other) | {"shortlist_random": np.zeros(len(one))}
        for predictor, ranks in *by_wording(log_odds, names), *others.items():
            yield from rank_scores(ranks, *counts, predictor)

    def _log_odds(self, values: Iterable[tuple[int, int | None, str, float]]) -> np.ndarray:
        rows = {_LOG_ODDS + kind: row for row, kind in enumerate(self._questions)}
        found = np.full((len(rows), 1, len(self._columns)), np.nan)
        for place, agent, name, log_odds in values:
            if name in rows and agent is not None:
                found[rows[name], 0, self._columns[agent, place]] = log_odds
        return found

    def _rankings(self, log_odds: np.ndarray) -> dict[int, list[int]]:
        """Equal answers keep the shortlist's shuffled order."""
        found: dict[int, list[int]] = {}
        pairs = list(self._columns)
        for column in np.argsort(-log_odds, kind="stable")[: np.count_nonzero(~np.isnan(log_odds))].tolist():
            agent, place = pairs[column]
            found.setdefault(agent, []).append(self._lists[agent][place])
        return found
