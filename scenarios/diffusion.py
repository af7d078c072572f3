"""Microfinance spreads through a village. Leaders hear first; the informed decide to join, and whom to tell.

Scores are on the households without a leader, as in Banerjee, Chandrasekhar, Duflo and Jackson (2013).
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, cached_property
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, Field, create_model

import simengine as se
from simengine.scoring import PROBABILITY_METRICS, calibration_scores, rank_scores

OFFER = (
    "A microfinance lender has come to the village. It offers women small loans, repaid weekly, in groups of "
    "five who answer for each other's debts."
)
TASK = (
    "Decide, as your household really would, whether to join now, and which of the households that you know "
    'you will tell. Reply with JSON only: an object whose key "join" holds true or false, and whose key '
    '"tell" holds a list of their numbers, which may be empty.'
)
PASSING_CHANCES = (0.02, 0.05, 0.1, 0.2, 0.35, 0.6, 1.0)
CASCADES = 200
KINDS = ("join", "tell")
NOT_LINEAR = {one.name for one in PROBABILITY_METRICS}
"""Their mean over shuffles is not their value at the mean answer."""


@cache
def decision(choices: int) -> type[BaseModel]:
    number = Annotated[int, Field(ge=1, le=max(choices, 1))]
    return create_model("Decision", join=(bool, ...), tell=(list[number], Field(max_length=choices)))


def leaders(world: se.World) -> np.ndarray:
    return np.array([value == "yes" for value in world.attributes["leader"]])


def joined(world: se.World, truth: se.Truth) -> np.ndarray:
    """Real take-up among the households that are scored."""
    return np.array(truth.attributes["joined"], float)[~leaders(world)]


class Diffusion(se.Scenario):
    class Params(se.Params):
        rounds: int = Field(4, ge=1, le=100)
        attributes: int | list[str] = 6
        offer: str = OFFER
        answers: Literal["sampled", "probabilities"] = se.added_param("sampled")

    # F1 is not the main metric: saying yes at random half the time beats every calibrated baseline on it.
    metrics = [
        *PROBABILITY_METRICS,
        se.Metric("f1", "F1", "The harmonic mean of precision and recall.", better="higher", range=(0, 1)),
        se.Metric(
            "accuracy", "", "The share of households predicted rightly.", better="higher", range=(0, 1)
        ),
        se.Metric("take_up", "take-up", "The share of households that join.", range=(0, 1)),
        se.Metric(
            "take_up_error",
            "take-up error",
            "Its distance from the real share.",
            better="lower",
            range=(0, 1),
        ),
        se.Metric("informed", "", "The share of households that have heard by the end.", range=(0, 1)),
        se.Metric(
            "precision",
            "",
            "The share of those said to join who did.",
            better="higher",
            range=(0, 1),
            headline=(),
        ),
        se.Metric(
            "recall",
            "",
            "The share of those who joined who were said to.",
            better="higher",
            range=(0, 1),
            headline=(),
        ),
    ]
    predictors = [
        se.Predictor("shuffled", "chance", "chance among those who heard"),
        se.Predictor("base_rate"),
        se.Predictor("base_rate_in_sample"),
        se.Predictor("contagion", "simple"),
        se.Predictor("logistic", "supervised"),
        se.Predictor("real", "truth"),
    ]

    @classmethod
    def report_sections(cls, params: Any) -> list[se.Section]:
        return [se.Section("Take-up", [se.ByStep(["joined"]), se.Networks(value="joined")])]

    @classmethod
    def prepare(cls, params: Any, dataset: se.Dataset, seed: int) -> None:
        for world in dataset.worlds:
            se.choose_attributes(world, params.attributes)
            truth = dataset.truths[world.name]
            if "leader" not in world.attributes or set(truth.attributes.get("joined", [None])) - {0, 1}:
                raise se.StudyError(
                    "Diffusion needs an attribute 'leader' (yes or no) and the truth 'joined' (1 or 0). "
                    "For the Karnataka villages, set microfinance = true in [data]."
                )
            if not truth.ties or len(set(leaders(world))) < 2:
                raise se.StudyError(
                    f"World {world.name} needs ties, a leader and a non-leader. Leave it out."
                )

    def reveal(self, truth: se.Truth) -> se.World:
        """Households know their own ties. Take-up, which is what is scored, stays hidden."""
        return replace(self.world, ties=truth.ties)

    def plan(self) -> se.Plan:
        start = [se.SetValue(int(node), "told_by", None) for node in np.flatnonzero(leaders(self.world))]
        yield (meeting := se.Step(start))
        view = yield (pause := se.Pause(after=[meeting]))
        for number in range(1, self.params.rounds + 1):
            informed = [node for node in self.order if view.history(node, "told_by", last=1)]
            if self.params.answers == "probabilities":
                # One chain for each household, so that it tells others knowing whether it has joined.
                chains = (
                    se.policies.sequential([one], after=[pause], step=number, kinds=KINDS) for one in informed
                )
                turns = [turn for chain in chains for turn in chain]
            else:
                turns = se.policies.local(informed, after=[pause], step=number)
            yield from turns
            view = yield (pause := se.Pause(after=turns, step=number))

    def ask(self, turn: se.Turn, view: se.View) -> se.Ask | None:
        if turn.kind:
            return self.ask_for_probability(turn, view)
        node, untold = turn.agent, self.untold(turn.agent, view)
        member = view.value(node, "joined", False)
        if member and not untold:
            return None
        lines = [f"Your household: {self.people[node]}."]
        for _, teller in view.history(node, "told_by"):
            if teller is None:
                lines.append("The lender met you, as a village leader, and asked you to spread the word.")
            else:
                status = "has joined" if view.value(teller, "joined") else "has not joined"
                lines.append(f"You heard of it from a household that {status}: {self.people[teller]}.")
        if view.history(node, "joined"):
            lines.append("You have already joined." if member else "You have not joined so far.")
        lines.append("Households that you could tell:" if untold else "You have nobody to tell.")
        lines += [f"{number}. {self.people[one]}" for number, one in enumerate(untold, start=1)]
        place = self.world.info.get("place", "one village")
        shared = f"You speak for a household in {place}. {self.params.offer} {TASK}"
        return se.Ask("\n".join(lines), decision(len(untold)), shared=shared, max_tokens=48 + 5 * len(untold))

    def ask_for_probability(self, turn: se.Turn, view: se.View) -> se.Ask | None:
        """Nobody else is described, so households that are alike, and have heard alike, share a question."""
        node, tellers = turn.agent, [teller for _, teller in view.history(turn.agent, "told_by")]
        if turn.kind == "tell" and self.untold(node, view):
            status = "You have joined." if view.value(node, "joined") else "You have not joined."
            question = f"{status} You meet one of the households that you know. Do you tell them of it?"
        elif turn.kind == "join" and not view.history(node, "joined"):
            status = "has joined" if any(view.value(one, "joined") for one in tellers) else "has not joined"
            heard = "the lender, as a village leader" if None in tellers else f"a household that {status}"
            question = f"You heard of it from {heard}. Does your household join?"
        else:
            return None
        shared = (
            f"You speak for a household in {self.world.info.get('place', 'one village')}. {self.params.offer}"
        )
        return se.Ask(f"{question}\nYour household: {self.people[node]}", se.Choice(), shared=shared)

    def apply(self, turn: se.Turn, view: se.View, reply: Any) -> Iterator[se.Effect]:
        node, untold, ids = turn.agent, self.untold(turn.agent, view), self.world.nodes
        if turn.kind == "join":
            yield se.SetValue(node, "joined", reply.chosen == "Yes")
            yield se.SetValue(node, "join_probability", reply.probabilities["Yes"])
        elif turn.kind == "tell":
            for one in untold:
                if self.draws.uniform(f"{turn.name}/{ids[one]}") < reply.probabilities["Yes"]:
                    yield se.SetValue(one, "told_by", node)
        else:
            if not view.value(node, "joined"):
                yield se.SetValue(node, "joined", reply.join)
            for number in sorted(set(reply.tell)):
                yield se.SetValue(untold[number - 1], "told_by", node)

    def untold(self, node: int, view: se.View) -> list[int]:
        """The neighbours with whom this household has not yet spoken of it, in an order of its own."""
        tellers = {teller for _, teller in view.history(node, "told_by")}
        fresh = [
            one
            for one in view.friends(node)
            if one not in tellers and all(teller != node for _, teller in view.history(one, "told_by"))
        ]
        order = self.draws.order(
            f"neighbours/{self.world.nodes[node]}", [self.world.nodes[one] for one in fresh]
        )
        return [fresh[at] for at in order]

    @cached_property
    def order(self) -> list[int]:
        return self.draws.order("turns", self.world.nodes)

    @cached_property
    def people(self) -> list[str]:
        return self.personas(self.params.attributes)

    def score(self, outcome: se.Outcome, truth: se.Truth) -> Iterator[se.Score]:
        scored = np.flatnonzero(~leaders(self.world)).tolist()
        informed = outcome.last("told_by")
        yield from compare(self.chances(outcome), joined(self.world, truth), "model")
        yield se.Score("informed", np.mean([node in informed for node in scored]))

    def chances(self, outcome: se.Outcome) -> np.ndarray:
        """Each scored household's answer, or its probability if it gave one. One that never heard has 0."""
        answers = outcome.last("joined") | outcome.last("join_probability")
        return np.array(
            [answers.get(node, 0) for node in np.flatnonzero(~leaders(self.world)).tolist()], float
        )

    def baselines(self, outcome: se.Outcome, truth: se.Truth, dataset: se.Dataset) -> Iterator[se.Score]:
        """Each is fitted on the study's other villages. A lone village has only itself, and is marked."""
        real = joined(self.world, truth)
        key = ("diffusion", self.world.name, self.params.model_dump_json())
        others = [world for world in dataset.worlds if world.name != self.world.name]
        if key not in dataset.cache:
            fitted_on = others or [self.world]
            target = np.concatenate([joined(world, dataset.truths[world.name]) for world in fitted_on])
            dataset.cache[key] = {
                "base_rate": np.full(len(real), target.mean()),
                "logistic": self.logistic(fitted_on, target),
                "contagion": self.contagion(fitted_on, target, dataset),
            }
        for name, chances in dataset.cache[key].items():
            for score in compare(chances, real, name if others else f"{name}_in_sample"):
                # A fit to the village itself matches its take-up by construction.
                if others or score.metric != "take_up_error":
                    yield score
        yield se.Score("take_up", real.mean(), "real")
        yield from self.shuffled(outcome, real)

    def shuffled(self, outcome: se.Outcome, real: np.ndarray) -> Iterator[se.Score]:
        """The run's own answers, shuffled among the households that were first asked in the same round.

        Who hears early says something about take-up by itself, and a coin would get the credit for that.
        """
        scored = np.flatnonzero(~leaders(self.world)).tolist()
        answers = [one for one in reversed(outcome.values) if one.name == "joined"]
        first, own = {one.node: one.step for one in answers}, self.chances(outcome)
        _, rounds = np.unique([first.get(node, 0) for node in scored], return_inverse=True)
        sizes = np.bincount(rounds)
        chances, joining = ((np.bincount(rounds, one) / sizes)[rounds] for one in (own, real))
        yield from (one for one in compare(chances, real, "shuffled") if one.metric not in NOT_LINEAR)
        # Each answer is as likely to fall to one who joined as its round's take-up says.
        yield from (one for one in rank_scores(own, joining, 1 - joining, "shuffled") if one.metric == "auc")

    def logistic(self, fitted_on: list[se.World], target: np.ndarray) -> np.ndarray:
        """On the attributes that the agents see."""
        import pandas as pd
        from sklearn.linear_model import LogisticRegression

        names = se.choose_attributes(self.world, self.params.attributes)
        if not names or target.min() == target.max():
            return np.full((~leaders(self.world)).sum(), target.mean())
        worlds = [*fitted_on, self.world]
        table = pd.DataFrame(
            {name: [one for world in worlds for one in world.attributes[name]] for name in names}
        )
        table = pd.get_dummies(table[~np.concatenate(list(map(leaders, worlds)))], dummy_na=True, dtype=float)
        known = table[: len(target)]
        features = ((table - known.mean()) / known.std().replace(0, np.inf)).fillna(0).to_numpy()
        model = LogisticRegression(solver="newton-cholesky").fit(features[: len(target)], target)
        return model.predict_proba(features[len(target) :])[:, 1]

    def contagion(self, fitted_on: list[se.World], target: np.ndarray, dataset: se.Dataset) -> np.ndarray:
        """The news passes along each tie with one chance a round, and the informed join with another."""
        fits = []
        for passing in PASSING_CHANCES:
            heard = np.concatenate([self.reach(world, passing, dataset) for world in fitted_on])
            joining = min(1.0, heard @ target / (heard @ heard)) if heard.any() else 0.0
            fits.append((np.sum((joining * heard - target) ** 2), passing, joining))
        _, passing, joining = min(fits)
        return joining * self.reach(self.world, passing, dataset)

    def reach(self, world: se.World, passing: float, dataset: se.Dataset) -> np.ndarray:
        """Each scored household's chance to have heard in time to decide, over simulated cascades."""
        from scipy.sparse import coo_array

        key = ("reach", world.name, passing, self.params.rounds)
        if key not in dataset.cache:
            ends = np.array(dataset.truths[world.name].ties).T
            ties = coo_array((np.ones(ends.shape[1]), tuple(ends)), shape=(len(world), len(world)))
            ties, random = (ties + ties.T).tocsr().sign(), np.random.default_rng(0)
            informed = np.repeat(leaders(world)[:, None], CASCADES, axis=1)
            for _ in range(self.params.rounds - 1):
                informed |= random.random(informed.shape) >= (1 - passing) ** (ties @ informed)
            dataset.cache[key] = informed.mean(axis=1)[~leaders(world)]
        return dataset.cache[key]


def compare(chances: np.ndarray, real: np.ndarray, predictor: str) -> Iterator[se.Score]:
    """An agent answers yes or no, so a chance counts as the answers that it would give on average."""
    hits, named, actual = chances @ real, chances.sum(), real.sum()
    scores = {
        "f1": 2 * hits / (named + actual) if actual else np.nan,
        "precision": hits / named if named else np.nan,
        "recall": hits / actual if actual else np.nan,
        "accuracy": 1 - np.abs(chances - real).mean(),
        "take_up": chances.mean(),
        "take_up_error": abs(chances.mean() - real.mean()),
    }
    yield from (se.Score(metric, value, predictor) for metric, value in scores.items())
    yield from rank_scores(chances, real, 1 - real, predictor)
    yield from calibration_scores(chances, real, 1 - real, predictor)
