"""What a model's replies have shown: how long it reasons, what it bills, and whether its cache works."""

from dataclasses import dataclass, field
from math import sqrt
from typing import NamedTuple

FIRST_ROOM = 25_000
"""For a model that is known to reason, but not for how long. It is what OpenAI advises."""
PILOT_REPLIES = 3
LONG_PROMPT = 4500
"""In tokens. Every provider that caches at all caches a prefix of this length."""
_ASSUMED_THOUGHT = 4096
_REPEATS_TO_JUDGE = 10


class Expectation(NamedTuple):
    """For each call still to come."""

    least_thought: float = 0
    most_thought: float = 0
    bill: float = 1
    """Over the price that we know."""
    caches: bool = True


@dataclass
class Habits:
    reasons: bool = False
    replies: int = 0
    thought: float = 0
    thought_squared: float = 0
    longest_thought: int = 0
    billed_usd: float = 0
    listed_usd: float = 0
    """Both of the calls for which the provider gave its own figure."""
    dearest_usd: float = 0
    """Of the calls in the log."""
    repeats: int = 0
    """Long prompts that opened as an earlier one did."""
    cached_tokens: int = 0
    rejected: set[bytes] = field(default_factory=set)
    """The keys of calls at which an earlier sitting stopped."""
    told: Expectation = field(default_factory=Expectation)
    """What the user's last estimate rested on."""

    def note(self, thought: int, cached: int) -> None:
        self.replies += 1
        self.cached_tokens += cached
        if thought:
            self.thought += thought
            self.thought_squared += thought**2
            self.longest_thought = max(self.longest_thought, thought)

    @property
    def room_to_think(self) -> int:
        if not self.longest_thought:
            return self.reasons * (FIRST_ROOM if self.replies < PILOT_REPLIES else _ASSUMED_THOUGHT)
        return (self.longest_thought * (4 if self.replies < 20 else 2) // 1024 + 2) * 1024

    @property
    def bill(self) -> float:
        return self.billed_usd / self.listed_usd if self.listed_usd else 1.0

    def expectation(self) -> Expectation:
        caches = bool(self.cached_tokens) or self.repeats < _REPEATS_TO_JUDGE
        if not self.replies:
            return Expectation(0, _ASSUMED_THOUGHT * self.reasons, self.bill, caches)
        mean = self.thought / self.replies
        error = sqrt(max(self.thought_squared / self.replies - mean**2, 0) / max(self.replies - 1, 1))
        return Expectation(max(mean - 2 * error, 0), mean + 2 * error, self.bill, caches)

    def surprising(self) -> bool:
        """Whether the calls have turned out clearly dearer than the user was told."""
        thinks_more = self.thought > self.replies * (1.1 * self.told.most_thought + 32)
        return thinks_more or self.bill > 1.1 * self.told.bill
