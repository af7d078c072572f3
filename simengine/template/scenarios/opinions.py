"""Opinions spread over rounds: everyone hears their friends, then answers again."""

from dataclasses import replace
from functools import cached_property
from statistics import pstdev

from pydantic import BaseModel, Field

import simengine as se


class Reply(BaseModel):
    opinion: int = Field(ge=1, le=7)


class Opinions(se.Scenario):
    class Params(se.Params):
        claim: str
        rounds: int = Field(3, ge=1)
        attributes: int | list[str] = 2

    @cached_property
    def people(self):
        return self.personas(self.params.attributes)

    def reveal(self, truth):
        return replace(self.world, ties=truth.ties or [])

    def plan(self):
        return se.policies.rounds(range(len(self.world)), self.params.rounds)

    def ask(self, turn, view):
        task = f'Rate this from 1 (disagree) to 7 (agree): {self.params.claim} Reply as {{"opinion": N}}.'
        prompt = f"You are: {self.people[turn.node]}."
        if own := view.value(turn.node, "opinion"):
            heard = sorted(filter(None, (view.value(one, "opinion") for one in view.friends(turn.node))))
            prompt += f" Last time you said {own}. Your friends said: {heard or 'nothing'}."
        return se.Ask(prompt, Reply, shared=task, max_tokens=32)

    def apply(self, turn, view, reply):
        return [se.SetValue(turn.node, "opinion", reply.opinion)]

    def score(self, outcome, truth):
        yield se.Score("spread", pstdev(outcome.last("opinion").values()))

    def baselines(self, outcome, truth, dataset):
        yield se.Score("spread", pstdev(one.value for one in outcome.values if one.step == 1), "first_round")
