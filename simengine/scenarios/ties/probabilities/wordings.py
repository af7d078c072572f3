"""The words of the `pairs` questions. Logs find their replies by these, so add a wording and change none."""

from typing import NamedTuple

import simengine as se
from simengine.scenarios.ties.params import PairWording, TiesParams
from simengine.scenarios.ties.questions import choose_question, fill

# The second person comes last, so that a server which keeps the rest has only a few tokens to read.
BUILT_IN = {
    "named": PairWording(
        shared="You live in {place}. You are {one}.",
        prompt="You are asked: {question} Would you name this {unit}? The {unit} is {other}",
    ),
    "survey": PairWording(
        shared="A survey in {place} asked everyone: {question} Predict whether the respondent named "
        "the other {unit}.",
        prompt="Respondent: {one}\nOther {unit}: {other}",
    ),
    "circle": PairWording(
        shared="You live in {place}. Speak as you really would.",
        prompt="You are {one}. Think of your own circle. {question} Is this neighbour one of them? "
        "The neighbour is {other}",
    ),
    "guess": PairWording(
        shared="You know everyday life in {place}. Give your best guess, in one word.",
        prompt="Two residents are described. Would you expect that {tie}? "
        "The first is {one}, and the second is {other}",
    ),
}
_ORDERS = (se.Choice(["Yes", "No"], rotate=False), se.Choice(["No", "Yes"], rotate=False))


class Variant(NamedTuple):
    """One wording, with the options in one order."""

    wording: PairWording
    choice: se.Choice


class Questions:
    def __init__(self, world: se.World, params: TiesParams) -> None:
        question = choose_question(params.question, world.info.get("relation") or "")
        self._facts = {
            "place": world.info.get("place", "one community"),
            "unit": world.info.get("unit", "person"),
            "question": question.text,
            "tie": question.pair,
        }
        self.names = [one if isinstance(one, str) else str(at) for at, one in enumerate(params.wordings, 1)]
        self.variants: dict[str, Variant] = {}
        """By the kind of their turns."""
        for at, (name, one) in enumerate(zip(self.names, params.wordings, strict=True)):
            # A built-in wording keeps its order in any list, and so its replies.
            wording, turn = (BUILT_IN[one], list(BUILT_IN).index(one)) if isinstance(one, str) else (one, at)
            self.variants[name] = Variant(wording, _ORDERS[turn % 2])
            if params.option_orders == "both":
                self.variants[f"{name}-reversed"] = Variant(wording, _ORDERS[1 - turn % 2])

    def ask(self, kind: str, one: str, other: str) -> se.Ask:
        (wording, choice), facts = self.variants[kind], self._facts | {"one": one, "other": other}
        return se.Ask(fill(wording.prompt, **facts), choice, shared=fill(wording.shared, **facts))
