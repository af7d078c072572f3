"""The words and the reply of `links`. Any change here needs a new `Links.version`."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Annotated, Any

from pydantic import BaseModel, Field, create_model


def instructions(place: str, coded: bool, counts: bool) -> str:
    return (
        f"Each turn you speak as one member of {place}. You see some of your friends, and a numbered list "
        "of others in no particular order. Some of those may be your friends too. Rank the likeliest first."
        + (" Details are codes: the same code means the same thing." if coded else "")
        + (" (3/40) after a person means 3 known friends in common with you, of their 40." if counts else "")
        + ' Reply with JSON only: an object whose key "ranking" holds a list of their numbers, none twice.'
    )


def tally(phrases: Iterable[str], most: int) -> str:
    """One attribute of all friends, commonest first. It is far shorter than a line for each."""
    counted = sorted(Counter(phrases).items(), key=lambda item: (-item[1], item[0]))
    return ", ".join(listing([f"{phrase} x{times}" for phrase, times in counted], most))


def listing(lines: Sequence[str], most: int) -> list[str]:
    return [*lines[:most], f"{len(lines) - most} more"] if len(lines) > most else list(lines)


def turn(persona: str, known: int, friends: Sequence[str], candidates: Sequence[str], places: int) -> str:
    lines = [f"You: {persona}.", f"Your known friends: {known}", *(f"- {line}" for line in friends if line)]
    lines += ["Others:", *(f"{number}. {line}" for number, line in enumerate(candidates, start=1))]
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
