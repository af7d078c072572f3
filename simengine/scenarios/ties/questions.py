"""The words of the `ties` prompts. Any change here needs a new `Ties.version`."""

from collections.abc import Sequence
from typing import NamedTuple


class Question(NamedTuple):
    agent: str
    """Completes "Which of them ...?"."""
    pair: str
    """Completes "List the pairs in which ...."."""


FRIENDSHIP = Question("are your friends", "the two are friends")

QUESTIONS = {
    "borrowmoney": Question("would you borrow money from", "one would borrow money from the other"),
    "lendmoney": Question("would you lend money to", "one would lend money to the other"),
    "giveadvice": Question("do you give advice to", "one gives advice to the other"),
    "helpdecision": Question(
        "would you ask for help with a hard decision", "one would help the other with a hard decision"
    ),
    "keroricego": Question(
        "would you go to, to borrow kerosene or rice", "one would borrow kerosene or rice from the other"
    ),
    "keroricecome": Question(
        "would come to you to borrow kerosene or rice", "one would lend kerosene or rice to the other"
    ),
    "medic": Question("would you ask for medical advice", "one would ask the other for medical advice"),
    "nonrel": Question(
        "do you spend time with, apart from relatives", "the two are not relatives and spend time together"
    ),
    "rel": Question("are your relatives", "the two are relatives"),
    "templecompany": Question(
        "go with you to the temple, mosque or church", "the two go to the temple, mosque or church together"
    ),
    "visitgo": Question("do you visit at their home", "one visits the other's home"),
    "visitcome": Question("come to visit you at home", "one has the other as a guest at home"),
    "andRelationships": Question(
        "are closest to you in every way, from visits and advice to loans",
        "the two are close in every way, from visits and advice to loans",
    ),
}


def introduction(size: int, unit: str, place: str, roster: str) -> str:
    units = "people" if unit == "person" else f"{unit}s"
    return f"These {size} {units} are in {place}. The list is in no particular order.\n\n{roster}"


def agent_task(question: Question, most: int) -> str:
    return (
        f"Each turn you speak as one of them, and answer this: which of the others {question.agent}? "
        f"Name as many or as few as is true to life, up to {most}. "
        'Reply with JSON only: an object whose key "friends" holds a list of their numbers.'
    )


def agent_turn(question: Question, unit: str, number: int, persona: str, seen: str) -> str:
    return f"You are {unit} {number}: {persona}.\n{seen}Which of the others {question.agent}?"


def narrator_turn(question: Question, most: int) -> str:
    return (
        f"List the pairs in which {question.pair}, as you expect them to be in real life, up to {most}. "
        'Reply with JSON only: an object whose key "pairs" holds a list of pairs, each a list of two numbers.'
    )


def counts_so_far(question: Question, degrees: Sequence[int], labels: Sequence[str]) -> str:
    """Everyone's number of ties. Grouping by count takes about half the tokens of a line each."""
    noun = "friend" if question is FRIENDSHIP else "tie"
    groups: list[list[str]] = [[] for _ in range(max(degrees) + 1)]
    for degree, label in zip(degrees, labels, strict=True):
        groups[degree].append(label)
    if len(groups) == 1:
        return f"Nobody has any {noun}s so far.\n"
    lines = [
        f"With {degree} {noun}{'s' * (degree > 1)}: {', '.join(group)}\n"
        for degree, group in enumerate(groups)
        if degree and group
    ]
    rest = "The rest have none.\n" if groups[0] else ""
    return f"How many {noun}s each has so far:\n{''.join(lines)}{rest}"
