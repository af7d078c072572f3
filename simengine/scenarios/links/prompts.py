"""The words and the reply of `links`. Any change here needs a new `Links.version`."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Annotated, Any

from pydantic import BaseModel, Field, create_model

WORDINGS = {
    "usual": "Each turn you speak as one member of {place}. You see some of your friends, and a numbered "
    "list of others in no particular order. Some of those may be your friends too. Rank the likeliest first.",
    "survey": "You are answering a survey of {place}. It has some of your friends on record, and has missed "
    "others. They may be on a list, which is in random order. Put first those that you would name.",
    "plain": "Imagine that you belong to {place}. Below are some friends of yours, and then other members in "
    "no special order. Sort those by how likely you are to be friends, from most to least.",
}
PAIR_WORDINGS = {
    "friend": "Is this person a friend of yours too?",
    "named": "Asked to list all your friends, would you name this person?",
    "likely": "Is it likely that you and this person are friends?",
    "circle": "Think of your whole circle of friends. Does this person belong to it?",
}


def instructions(wording: str, place: str, coded: bool, counts: bool) -> str:
    return (
        wording.replace("{place}", place)
        + _notes(coded, counts)
        + ' Reply with JSON only: an object whose key "ranking" holds a list of their numbers, none twice.'
    )


def pair_instructions(place: str, coded: bool, counts: bool) -> str:
    return f"You speak as one member of {place}. Only some of your friends are known.{_notes(coded, counts)}"


def _notes(coded: bool, counts: bool) -> str:
    codes = " Details are codes: the same code means the same thing." if coded else ""
    return codes + (
        " (3/40) after a person means 3 known friends in common with you, of their 40." if counts else ""
    )


def tally(phrases: Iterable[str], most: int) -> str:
    """One attribute of all friends, commonest first. It is far shorter than a line for each."""
    counted = sorted(Counter(phrases).items(), key=lambda item: (-item[1], item[0]))
    return ", ".join(listing([f"{phrase} x{times}" for phrase, times in counted], most))


def listing(lines: Sequence[str], most: int) -> list[str]:
    return [*lines[:most], f"{len(lines) - most} more"] if len(lines) > most else list(lines)


def agent(persona: str, known: int, friends: Sequence[str]) -> str:
    lines = [f"You: {persona}.", f"Your known friends: {known}", *(f"- {line}" for line in friends if line)]
    return "\n".join(lines)


def turn(agent: str, candidates: Sequence[str], places: int) -> str:
    lines = [agent, "Others:", *(f"{number}. {line}" for number, line in enumerate(candidates, start=1))]
    return "\n".join([*lines, f"Rank the {places} likeliest to be your friends."])


@lru_cache(maxsize=1024)
def ranking_reply(size: int, places: int) -> type[BaseModel]:
    # The bounds steer models that obey a schema. The scenario checks them, to word the repair itself.
    number: Any = Annotated[int, Field(json_schema_extra={"minimum": 1, "maximum": size})]
    length = Field(json_schema_extra={"minItems": places, "maxItems": places})
    return create_model("Ranking", ranking=(list[number], length))


def reply_tokens(size: int) -> int:
    """Room to rank the whole list, at one token a digit and three for what is between the numbers."""
    return 64 + size * (len(str(size)) + 3)
