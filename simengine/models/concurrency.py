"""How many calls may be in flight: more while that adds throughput, fewer once they only queue."""

from math import ceil, inf

MOST_CONCURRENT = 512
_FIRST = 4
_BLIND_ROUNDS = 11
_HARMLESS_QUEUE_S = 0.25


class Concurrency:
    """Judged in rounds: as many answers as the limit, to calls that were sent under that limit."""

    def __init__(self, fixed: int | None) -> None:
        self.limit = fixed or _FIRST
        self.most = fixed or MOST_CONCURRENT
        self.round = self._cut_in = 0
        self.rate_is_known = False
        """If it is not, a whole round can run into a limit, so rounds grow more gently."""
        self._fixed = fixed is not None
        self._fastest = inf
        self._before_cut = 0.0
        self._exploring = True
        self._answers = self._overloads = self._busiest = 0
        self._seconds = 0.0

    @property
    def spacing(self) -> float:
        """Seconds between calls while it grows blind, so that a first 429 stops the rest of a round."""
        blind = self._exploring and not self.rate_is_known and 0 < self.round < _BLIND_ROUNDS
        return 0.8 * self._fastest / self.limit if blind else 0.0

    def note(self, sent_in_round: int, in_flight: int, latency: float | None) -> None:
        """`latency` is None where the server was overloaded, or the call timed out."""
        if self._fixed:
            return
        self._busiest = max(self._busiest, in_flight)
        if sent_in_round < self.round - 1 or (latency is None and sent_in_round < self._cut_in):
            return
        if latency is None:
            self._overloads += 1
        elif sent_in_round == self.round:
            self._answers += 1
            self._seconds += latency
        if self._answers + self._overloads >= max(min(self.limit, self._busiest), _FIRST) and self._answers:
            self._judge()

    def _judge(self) -> None:
        latency, limit = self._seconds / self._answers, self.limit
        if self._before_cut and latency > 0.9 * self._before_cut:
            self._fastest = latency  # Fewer calls were no faster: the work has changed, not the queue.
        self._fastest, self._before_cut = min(self._fastest, latency), 0.0
        queueing = latency - _HARMLESS_QUEUE_S
        if self._overloads > max(1, 0.2 * (self._answers + self._overloads)):
            self.limit, self._exploring, self._cut_in = max(1, limit // 2), False, self.round + 1
        elif queueing > 3 * self._fastest:
            self.limit, self._exploring, self._before_cut = max(2, int(limit * 0.6)), False, latency
        elif self._busiest >= 0.75 * limit and queueing < 2 * self._fastest:
            growth = 1.2 if not self._exploring else 4 if self.rate_is_known else 1.6
            self.limit = min(self.most, ceil(limit * growth))
        self.round += 1
        self._answers = self._overloads = self._busiest = 0
        self._seconds = 0.0
