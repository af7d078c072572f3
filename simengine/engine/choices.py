"""A choice among options, whose answer is a probability for each."""

from bisect import bisect
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from itertools import accumulate
from math import log
from typing import Literal

from simengine.errors import StudyError

Source = Literal["tokens", "stated"]
COUNTERS: dict[Source, str] = {"tokens": "answers_from_tokens", "stated": "answers_stated"}
"""Under which each run counts its choices, and so records where their probabilities came from."""
MOST_OPTIONS = 20
"""Providers list no more tokens than this."""


@dataclass(frozen=True)
class Choice:
    """In place of a reply type. `apply` then gets an `Answer`, and equal questions are asked once.

    Models favour a place in the list, so each option is asked in each place. `rotate=False` asks once.
    """

    options: Sequence[str] = ("Yes", "No")
    _: KW_ONLY
    rotate: bool = True

    def __post_init__(self) -> None:
        options = () if isinstance(self.options, str) else tuple(self.options)
        texts = all(isinstance(one, str) and one.strip() for one in options)
        if not (texts and 2 <= len(set(options)) == len(options) <= MOST_OPTIONS):
            raise StudyError(
                f"A Choice needs a list of 2 to {MOST_OPTIONS} different texts, not {self.options!r}."
            )
        object.__setattr__(self, "options", options)


@dataclass(frozen=True, slots=True)
class Answer:
    """To a `Choice`."""

    probabilities: dict[str, float]
    """By option. They add up to 1, and none is 0."""
    chosen: str
    """This turn's own seeded draw from them."""
    source: Source

    def log_odds(self, option: str = "Yes") -> float:
        """Of one option against the rest. It is rounded, so that it is the same on every machine."""
        rest = sum(chance for name, chance in self.probabilities.items() if name != option)
        return round(log(self.probabilities[option] / rest), 7)


def draw(probabilities: dict[str, float], luck: float) -> str:
    *ends, _ = accumulate(probabilities.values())
    return list(probabilities)[bisect(ends, luck)]
