"""Agents choose their ties, and the network they make is compared with the real one."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic import Field, StrictInt

import simengine as se
from simengine.scenarios.ties import questions, replies


class TiesParams(se.Params):
    policy: Literal["global", "local", "sequential"] = "local"
    attributes: Annotated[StrictInt, Field(ge=0)] | list[str] = 4
    max_choices: Annotated[StrictInt, Field(ge=1)] = 30


class Ties(se.Scenario):
    Params = TiesParams
    params: TiesParams
    headline = ("f1", "precision", "recall", "density", "mean_degree", "clustering")

    @classmethod
    def prepare(cls, params: TiesParams, dataset: se.Dataset, seed: int) -> None:
        for world in dataset.worlds:
            se.choose_attributes(world, params.attributes)
            if len(world) < 2:
                raise se.StudyError(f"World {world.name} has fewer than two people. Leave it out.")

    def plan(self) -> se.Plan:
        if self.params.policy == "global":
            return se.policies.narrator()
        order = self.draws.order("turns", self.world.nodes)
        return se.policies.local(order) if self.params.policy == "local" else se.policies.sequential(order)

    def ask(self, turn: se.Turn, view: se.View) -> se.Ask:
        size = len(self.world)
        if turn.node is None:
            most = replies.most_pairs(size)
            return se.Ask(
                questions.narrator_turn(self._question, most),
                replies.pairs_reply(size, most),
                shared=self._introduction,
                max_tokens=replies.tokens_for(2 * most, size),
            )
        roster, seen = self._roster, ""
        if self.params.policy == "sequential":
            degrees = list(map(view.degrees().__getitem__, roster.order))
            seen = questions.counts_so_far(self._question, degrees, self._labels)
        number, persona = roster.numbers[turn.node], roster.personas[turn.node]
        return se.Ask(
            questions.agent_turn(self._question, self._unit, number, persona, seen),
            replies.friends_reply(size, self._most_choices),
            shared=self._agent_instructions,
            max_tokens=replies.tokens_for(self._most_choices, size),
        )

    def apply(self, turn: se.Turn, view: se.View, reply: Any) -> Iterable[se.Effect]:
        if turn.node is None:
            ends = self._roster.nodes([number for pair in reply.pairs for number in pair])
            named, most = list(zip(ends[::2], ends[1::2], strict=True)), replies.most_pairs(len(self.world))
        else:
            named = [(turn.node, friend) for friend in self._roster.nodes(reply.friends)]
            most = self._most_choices
        return _nominations(named, most)

    def score(self, outcome: se.Outcome, truth: se.Truth) -> Iterator[se.Score]:
        from simengine.scoring.ties import score_network

        return score_network(len(self.world), outcome.ties, truth.ties)

    def baselines(self, outcome: se.Outcome, truth: se.Truth, dataset: se.Dataset) -> Iterator[se.Score]:
        from simengine.scoring.ties import score_references

        return score_references(len(self.world), outcome.ties, truth.ties, self.draws.integer("random"))

    @cached_property
    def _roster(self) -> se.Roster:
        return self.make_roster(self.params.attributes)

    @cached_property
    def _labels(self) -> list[str]:
        return [str(number) for number in self._roster.numbers.values()]

    @cached_property
    def _question(self) -> questions.Question:
        return questions.QUESTIONS.get(self.world.info.get("relation", ""), questions.FRIENDSHIP)

    @cached_property
    def _unit(self) -> str:
        return self.world.info.get("unit", "person")

    @cached_property
    def _most_choices(self) -> int:
        return min(self.params.max_choices, len(self.world) - 1)

    @cached_property
    def _introduction(self) -> str:
        place = self.world.info.get("place", "one community")
        return questions.introduction(len(self.world), self._unit, place, self._roster.text)

    @cached_property
    def _agent_instructions(self) -> str:
        return f"{self._introduction}\n\n{questions.agent_task(self._question, self._most_choices)}"


def _nominations(named: list[tuple[int, int]], most: int) -> list[se.Effect]:
    """One effect for each tie, and a count of what had to be dropped."""
    ties: dict[tuple[int, int], se.Effect] = {}
    own = 0
    for source, target in named:
        if source == target:
            own += 1
        elif (target, source) not in ties:
            ties[source, target] = se.AddTie(source, target)
    if len(ties) > most:
        raise se.InvalidReply(f"You named {len(ties)}, and the most allowed is {most}.")
    effects = list(ties.values())
    if own:
        effects.append(se.Count("dropped_own", own))
    if repeated := len(named) - own - len(ties):
        effects.append(se.Count("dropped_repeated", repeated))
    if len(named) >= most:
        effects.append(se.Count("replies_at_limit"))
    return effects
