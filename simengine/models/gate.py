"""One gate for each endpoint and model, shared by all runs: it decides when each call may go."""

import asyncio
from collections import deque
from collections.abc import Awaitable
from contextlib import suppress
from time import monotonic

from simengine.errors import ModelError, RunError
from simengine.models.concurrency import Concurrency
from simengine.models.pace import Pace
from simengine.models.protocol import Fault, Model, Request, Response
from simengine.text import one_line

OUTAGE_S = 120.0
"""With no answer for this long, the study stops."""
FIRST_CONTACT_S = 8.0
"""The same, for an address at which nothing has ever listened."""
_FAULTS_BEFORE_PROBING = 8
_SECONDS_BETWEEN_PROBES = 1.0


class Gate:
    """Calls wait in one queue, and one timer lets them out, so waiting costs no CPU."""

    def __init__(self, label: str, rpm: float | None, tpm: float | None, concurrency: int | None) -> None:
        self.answers = 0
        self._label = label
        self._pace, self._concurrency = Pace(rpm, tpm), Concurrency(concurrency)
        self._queue: deque[tuple[asyncio.Future[None], Request]] = deque()
        self._timer: asyncio.TimerHandle | None = None
        self.in_flight = self._faults_in_a_row = 0
        self._failing_since: float | None = None
        self._alone = True
        """One call at a time: at first, so that a bad set-up costs one request, and during an outage."""
        self._halted = asyncio.Event()
        self._error: BaseException | None = None

    def capacity(self) -> int:
        """How many turns to have under way: enough to keep the gate busy while replies are committed."""
        return min(2 * self._concurrency.limit, self._concurrency.most)

    def waiting_for(self) -> str:
        now, pace = monotonic(), self._pace
        if self._faults_in_a_row >= _FAULTS_BEFORE_PROBING:
            return f"the endpoint to recover ({self._faults_in_a_row} tries have failed in a row)"
        if now < pace.paused_until:
            return f"a pause that the endpoint asked for ({pace.paused_until - now:.0f} s more)"
        if self._queue and now < pace.next_at:
            return f"the rate limit: {pace.describe()}"
        return f"replies to {self.in_flight} calls" if self.in_flight else ""

    def halt(self, error: BaseException) -> None:
        """Nothing more is sent. Calls in flight may still land."""
        self._error = self._error or error
        self._halted.set()
        self._let_out()

    def raise_if_halted(self) -> None:
        if self._error:
            raise self._error

    async def rest(self, seconds: float) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._halted.wait(), seconds)

    async def send(self, model: Model, request: Request) -> Response:
        if self._error or self._queue or not self._admit(request):
            await self._wait(request)
        request.under_way = True
        sent_at, sent_in_round = monotonic(), self._concurrency.round
        try:
            response = await model.complete(request)
            self._note_answer(request, response, sent_in_round)
            return response
        except Fault as fault:
            self._note_fault(fault, sent_at, sent_in_round)
            raise
        except RunError:
            raise
        except Exception as error:
            self._error = self._error or error
            raise
        finally:
            self.in_flight -= 1
            if self._queue:
                self._let_out()

    async def _wait(self, request: Request) -> None:
        turn = asyncio.get_running_loop().create_future()
        self._queue.append((turn, request))
        self._let_out()
        await turn
        self.raise_if_halted()

    def _admit(self, request: Request) -> bool:
        now = monotonic()
        if self.in_flight >= (1 if self._alone else self._concurrency.limit) or now < self._pace.next_at:
            return False
        self.in_flight += 1
        self._pace.sent(now, request.prompt.size, request.token_limit, self._concurrency.spacing)
        return True

    def _let_out(self) -> None:
        while self._queue:
            turn, request = self._queue[0]
            if not (turn.done() or self._error or self._admit(request)):
                break
            self._queue.popleft()
            if not turn.done():
                turn.set_result(None)
        most = 1 if self._alone else self._concurrency.limit
        if self._queue and self._timer is None and self.in_flight < most:
            self._timer = asyncio.get_running_loop().call_later(self._pace.next_at - monotonic(), self._ring)

    def _ring(self) -> None:
        self._timer = None
        self._let_out()

    def _note_answer(self, request: Request, response: Response, sent_in_round: int) -> None:
        self.answers += 1
        self._alone, self._faults_in_a_row, self._failing_since = False, 0, None
        used = (response.input_tokens or 0) + (response.output_tokens or 0)
        self._pace.answered(monotonic(), response.headers, request.prompt.size, request.token_limit, used)
        self._concurrency.rate_is_known = self._pace.known
        self._concurrency.note(sent_in_round, self.in_flight, response.latency_s)

    def _note_fault(self, fault: Fault, sent_at: float, sent_in_round: int) -> None:
        now = monotonic()
        if fault.stop or fault.status in ("adapted", "needed_room"):
            if isinstance(fault.stop, ModelError):
                self.halt(fault.stop)
            return
        if fault.status == "rate_limited":
            self._pace.refused(now, sent_at, fault.response.headers, fault.retry_after)
        else:
            self._faults_in_a_row += 1
            self._pace.pause(now + min(fault.retry_after or 0, OUTAGE_S))
            if fault.status in ("overloaded", "timeout"):
                self._concurrency.note(sent_in_round, self.in_flight, None)
            if self._faults_in_a_row >= _FAULTS_BEFORE_PROBING:
                self._alone = True
                self._pace.pause(now + _SECONDS_BETWEEN_PROBES * (self.in_flight == 1))
        if self._failing_since is None:
            self._failing_since = now + (fault.retry_after or 0)
        never_reached = fault.status == "unreachable" and not self.answers
        patience = FIRST_CONTACT_S if never_reached else OUTAGE_S
        remedy = "Check model.base_url, the network and any proxy." if never_reached else "Nothing is lost."
        # While older calls are in flight, the endpoint may be slow rather than down.
        if now - self._failing_since > patience and self.in_flight == 1:
            fault.stop = ModelError(
                f"{self._label} has not answered for {now - self._failing_since:.0f} s. The last try "
                f"ended in: {one_line(fault.response.text)[:300]}. {remedy} Run again to resume."
            )
            self.halt(fault.stop)


class Gated:
    def __init__(self, model: Model, gate: Gate) -> None:
        self._model, self._gate = model, gate

    def complete(self, request: Request) -> Awaitable[Response]:
        return self._gate.send(self._model, request)

    async def close(self) -> None:
        await self._model.close()
