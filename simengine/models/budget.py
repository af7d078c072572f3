"""A hard cap on spending. A call is sent only once the most that it could cost is set aside on disk."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Mapping
from typing import NamedTuple

from simengine.errors import ModelError
from simengine.models.choice import ModelChoice
from simengine.models.prices import Tariff
from simengine.models.protocol import Fault, Model, Request, Response

_CALLS_PER_BLOCK = 32
_MOST_OF_THE_BUDGET_PER_BLOCK = 0.01
_TEMPLATE_TOKENS = 64
_UNBOUNDED_THOUGHT = 8192
"""What a call may bill beyond its limit, at an endpoint that is not known to keep to it."""
_MARGIN = 4
"""Times the dearest call that passed its bound."""

Save = Callable[[float, float], Awaitable[None]]
"""Commits the most that can have been spent, and the part of it that went on calls of unknown fate."""
Bound = Callable[[], tuple[float, float]]
"""The most that a call should cost, and how much more it might. Both may grow while it waits.

It goes beside other calls only if the budget could bear that risk for each of them.
"""


class Prepaid(NamedTuple):
    """A call that an earlier sitting put in a batch."""

    reserved: float
    held: float
    """The same until its result is in, and then its real cost."""


class Budget:
    def __init__(
        self, cap: float | None, logged: float, unlogged: float, prepaid: dict[bytes, Prepaid], save: Save
    ) -> None:
        self._cap, self._save = cap, save
        self._spent, self._unlogged = logged + unlogged, unlogged
        self._prepaid = prepaid
        self._held, self._holders = sum(call.held for call in prepaid.values()), 0
        self._ceiling = 0.0
        self._inherited = bool(prepaid)
        self._saved: asyncio.Future[None] | None = None
        self._queue: deque[tuple[asyncio.Future[float], Bound]] = deque()
        self._error: BaseException | None = None

    @property
    def capped(self) -> bool:
        return self._cap is not None

    async def reserve(self, key: bytes, bound: Bound) -> float:
        """Set aside the most that a call could cost, or what was set aside for it earlier. Returns that."""
        if key in self._prepaid:
            self._holders += 1
            return self._prepaid.pop(key).held
        turn = asyncio.get_running_loop().create_future()
        self._queue.append((turn, bound))
        self._grant()
        most = await turn
        if self._cap is not None:
            if (needed := self._spent + self._held) > self._ceiling:
                block = min(_CALLS_PER_BLOCK * most, _MOST_OF_THE_BUDGET_PER_BLOCK * self._cap)
                self._ceiling = max(min(needed + block, self._cap), needed)
                self._saved = asyncio.ensure_future(self._commit(self._ceiling))
            if self._saved:
                await self._saved
        return most

    def settle(self, reserved: float, cost: float | None) -> None:
        """A cost of None is a call of unknown fate, and counts as all that it could have cost."""
        self._held -= reserved
        self._holders -= 1
        self._spent += reserved if cost is None else cost
        self._unlogged += reserved if cost is None else 0
        self._grant()

    def expect_refund(self) -> None:
        """A batch of an earlier sitting is being followed. Until `refund`, calls that do not fit wait."""
        self._holders += 1

    def refund(self, costs: Mapping[bytes, float | None]) -> None:
        """What that batch's calls really cost. Those that a turn has asked for are settled as usual."""
        for key in costs.keys() & self._prepaid.keys():
            call, cost = self._prepaid.pop(key), costs[key]
            self._held += (cost or 0) - call.held
            if cost:
                self._prepaid[key] = Prepaid(call.reserved, cost)
            elif cost is None:
                self._spent += call.held
                self._unlogged += call.held
        self._holders -= 1
        self._grant()

    def halt(self, error: BaseException) -> None:
        self._error = self._error or error
        self._grant()

    async def close(self) -> None:
        """Give back what was set aside and not used."""
        if self._spent or self._held or self._ceiling or self._inherited:
            await self._commit(self._spent + max(self._held, 0))

    def _commit(self, ceiling: float) -> Awaitable[None]:
        # The next sitting takes each prepaid call off the ceiling at what was first set aside for it.
        refunded = sum(call.reserved - call.held for call in self._prepaid.values())
        return self._save(ceiling + refunded, self._unlogged)

    def _grant(self) -> None:
        while self._queue:
            turn, bound = self._queue[0]
            most, risk = bound()
            needed = self._spent + self._held + most + (risk * (self._holders + 1) if self._holders else 0)
            fits = self._cap is None or not (most or risk) or needed <= self._cap
            if not (fits or self._error or turn.done()):
                if self._holders:
                    return  # Calls in flight will cost less than was set aside for them.
                self._error = self._exhausted(most)
            self._queue.popleft()
            if turn.done():
                continue
            if self._error:
                turn.set_exception(self._error)
            else:
                self._held += most
                self._holders += 1
                turn.set_result(most)

    def _exhausted(self, most: float) -> ModelError:
        unlogged = self._unlogged
        unknown = f", of which ${unlogged:,.4f} for calls of unknown fate" if unlogged > 5e-5 else ""
        return ModelError(
            f"The budget of ${self._cap:,g} is used up: ${self._spent + self._held:,.4f} is spent{unknown}, "
            f"and the next call could cost ${most:,.4f}. Raise budget_usd and run again to resume."
        )


def most_cost(tariff: Tariff, request: Request) -> float:
    """No tokenizer makes more than a token of a byte, so this holds whatever the model."""
    return tariff.most(request.prompt.size + request.schema.size + _TEMPLATE_TOKENS, request.token_limit)


class Metered:
    """For a function that has no price and reports its costs, the calls so far are all there is to go by."""

    def __init__(self, model: Model, budget: Budget, choice: ModelChoice) -> None:
        self._model, self._budget, self._tariff = model, budget, choice.tariff
        self._habits, batch = choice.builder.habits, choice.settings.batch
        unsure = not (batch or choice.builder.dialect.keeps_to_limit)
        self._risk = choice.tariff.cost(0, _UNBOUNDED_THOUGHT) if choice.tariff and unsure else 0.0
        self._dearest = 0.0 if choice.tariff else self._habits.dearest_usd
        self._first = None if batch else asyncio.Lock()

    async def complete(self, request: Request) -> Response:
        # The first reply shows whether the endpoint keeps to the limit on output, so the rest wait for it.
        if first := self._first:
            async with first:
                if self._first:
                    response = await self._metered(request)
                    self._first = None
                    return response
        return await self._metered(request)

    async def _metered(self, request: Request) -> Response:
        priced = most_cost(self._tariff, request) if self._tariff else 0.0

        def bound() -> tuple[float, float]:
            if not self._tariff:
                return self._dearest, _MARGIN**2 * self._dearest
            return max(priced * max(self._habits.bill, 1), _MARGIN * self._dearest), self._risk

        reserved = await self._budget.reserve(request.key, bound)
        try:
            response = await self._model.complete(request)
        except Fault as fault:
            cost = fault.response.cost_usd
            self._budget.settle(reserved, cost if fault.maybe_billed else cost or 0)
            raise
        except BaseException:
            # A call that was dropped on its way is never settled, so what was set aside for it stays spent.
            if not request.under_way:
                self._budget.settle(reserved, 0)
            raise
        cost = response.cost_usd
        if cost and (cost > priced or (response.output_tokens or 0) > request.token_limit):
            self._dearest = max(self._dearest, cost)
        self._budget.settle(reserved, cost if self._tariff else cost or 0)
        return response

    async def close(self) -> None:
        await self._model.close()
