"""A rate of requests learnt from 429s alone: unlimited until the first, cut at each, creeping up between."""

from collections import deque
from math import inf

_PROOF_LASTS_S = 5.0
_NOISE_LASTS_S = 120.0
_SHARE_OVER = 100
"""The share of 429s is averaged over about this many requests."""


class LearntRate:
    def __init__(self) -> None:
        self._base = 0.0
        self._growth = "fast"
        self._recent: deque[float] = deque(maxlen=256)
        self._event_at = self._resumed_at = self._span_from = -inf
        self._sent = self._refused = 0
        """Both since `_span_from`."""
        self._proven = (-inf, 0.0)
        self._refused_share = 0.0
        self._nearly_sustained = 0.0
        self._noise = (-inf, 0.0)

    def sent(self, now: float) -> float:
        """The gap that it wants before the next request."""
        self._sent += 1
        self._refused_share *= 1 - 1 / _SHARE_OVER
        if not self._base:
            self._recent.append(now)
            return 0.0
        self._resumed_at = min(self._resumed_at, now)
        return 1 / self._rate(now)

    def refused(self, now: float, sent_at: float, *, adjust: bool) -> bool:
        """True for a new sign of a limit. 429s to requests that were already under way are the same sign."""
        self._refused += sent_at > self._span_from
        if sent_at <= self._event_at and self._base:
            return False
        self._refused_share += 1 / _SHARE_OVER
        since, tolerated = self._noise
        if now - since < _NOISE_LASTS_S and self._refused_share < tolerated:
            return False
        if not self._base:
            if self._refused < 3 and len(self._recent) < 64:
                return True  # A stray 429 among the first few calls says nothing of a rate.
            self._base = max(0.7 * len(self._recent) / max(now - self._recent[0], 0.1), 1.0)
            self._start_span(now)
        elif adjust:
            self._cut(now)
        self._event_at, self._resumed_at = now, inf
        return True

    def _rate(self, now: float) -> float:
        age = min(max(now - self._resumed_at, 0), 600)
        doublings = {"fast": age / 2, "searching": age**2 / 300, "holding": age / 2000 + (age / 90) ** 4}
        return self._base * 2 ** min(doublings[self._growth], 20)

    def _start_span(self, now: float) -> None:
        self._span_from, self._sent, self._refused = now, 0, 0

    def _cut(self, now: float) -> None:
        rate, lasted, span = self._rate(now), now - self._resumed_at, now - self._span_from
        accepted = self._sent - self._refused
        # Between two 429s the provider gave this much, so its limit is no lower.
        measured = accepted / span
        telling = span >= 0.5 and accepted >= 3
        if telling:
            self._start_span(now)
            if measured >= self._proven[1] or now - self._proven[0] > _PROOF_LASTS_S:
                self._proven = (now, measured)
            if self._is_noise(rate, measured):
                self._noise = (now, min(2 * self._refused_share + 0.1, 0.4))
                self._base, self._growth, self._nearly_sustained = self._nearly_sustained, "fast", 0.0
                return
        proven = min(self._proven[1], rate) if now - self._proven[0] <= _PROOF_LASTS_S else 0.0
        keep = 0.975 if lasted > 3 else 0.93 if lasted > 0.8 or measured > 0.7 * rate else 0.7
        if not telling and accepted >= 3 and measured < 0.5 * rate:
            keep = 0.5
        if telling and lasted < 0.25 * span:
            keep = 0.0  # The time went on a pause, and what came through after it shows the limit.
            proven = max(proven, min(accepted / min(span, 1.0), rate / 2))
        self._base = max(rate * keep, 0.99 * proven, 0.05)
        self._growth = "searching" if keep < 0.9 else "holding"

    def _is_noise(self, rate: float, measured: float) -> bool:
        """Under a real limit, 429s end soon below a rate at which nearly all got through. Others go on."""
        if measured < 0.75 * rate:
            self._nearly_sustained = 0.0
            return False
        self._nearly_sustained = max(self._nearly_sustained, rate)
        return rate < 0.72 * self._nearly_sustained and self._refused_share > 0.015
