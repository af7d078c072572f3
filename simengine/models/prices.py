"""What a model's tokens cost, and how long its window is: from the study, else from genai-prices."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from simengine.models.settings import ModelSettings, Price, is_this_machine

_BATCH_DISCOUNT = 0.5
_MOST_SURCHARGE = 1.2
_REGIONAL = re.compile(
    r"\w+\.api\.openai\.com|.*\.azure(-api)?\.(com|us|cn|net)|.*\.(amazonaws\.com|api\.aws)"
    r"|[\w-]+-aiplatform\.googleapis\.com"
)


class Tariff(NamedTuple):
    tiers: tuple[tuple[int, Price], ...]
    """Each price applies to prompts longer than its number of tokens. Longest first."""
    factor: float = 1.0
    surcharge: float = 1.0
    """The most that a regional host may add. Costs include it."""

    def cost(self, tokens_in: float, tokens_out: float, cached: float = 0, written: float = 0) -> float:
        price = self.tiers[0][1] if len(self.tiers) == 1 else self._price(tokens_in)
        dollars = tokens_in * price.input + tokens_out * price.output
        if cached and price.cached_input is not None:
            dollars += cached * (price.cached_input - price.input)
        if written and price.cache_write is not None:
            dollars += written * (price.cache_write - price.input)
        return dollars * self.factor * self.surcharge / 1e6

    def most(self, tokens_in: float, tokens_out: float) -> float:
        """The cost if nothing is read from a cache, and all is written to one."""
        return max(self.cost(tokens_in, tokens_out), self.cost(tokens_in, tokens_out, written=tokens_in))

    def _price(self, tokens_in: float) -> Price:
        return next(price for start, price in self.tiers if tokens_in > start or not start)


def look_up(settings: ModelSettings) -> tuple[Tariff | None, int | None]:
    """The tariff and the window of a model at an endpoint, each where it is known."""
    listing = _listing(settings)
    tiers: tuple[tuple[int, Price], ...] = ()
    if settings.price:
        tiers = ((0, settings.price),)
    elif listing and "service_tier" not in settings.extra:
        tiers = _highest_tiers(listing)
    regional = (
        _REGIONAL.fullmatch(urlsplit(settings.endpoint).hostname or "") or "inference_geo" in settings.extra
    )
    surcharge = _MOST_SURCHARGE if regional and not settings.price else 1.0
    tariff = Tariff(tiers, _BATCH_DISCOUNT if settings.batch else 1.0, surcharge) if tiers else None
    return tariff, settings.context_window or (listing.context_window if listing else None)


def _listing(settings: ModelSettings) -> Any:
    """At an unknown address, only a model that cannot be self-hosted is taken to have its maker's price."""
    proxied = re.match(r"gpt-(?!oss)|o\d|claude-|gemini-", settings.name)
    if not proxied and is_this_machine(urlsplit(settings.endpoint).hostname or ""):
        return None
    from genai_prices import Usage, calc_price

    for url in (settings.endpoint, None) if proxied else (settings.endpoint,):
        with suppress(LookupError):
            return calc_price(Usage(input_tokens=1), settings.name, provider_api_url=url).model
    return None


def _highest_tiers(listing: Any) -> tuple[tuple[int, Price], ...]:
    """Some prices change with the hour. A budget must hold at the dearest of the coming week."""
    now = datetime.now(UTC)
    prices = [listing.get_prices(now + timedelta(hours=hours)) for hours in range(7 * 24)]
    names = {"input": "input", "output": "output", "cached_input": "cache_read", "cache_write": "cache_write"}
    highest = max(prices, key=lambda price: _at(getattr(price, "output_mtok", None), 0) or 0)
    rates = {name: getattr(highest, f"{listed}_mtok", None) for name, listed in names.items()}
    if rates["input"] is None or rates["output"] is None:
        return ()
    starts = {0} | {tier.start for rate in rates.values() for tier in getattr(rate, "tiers", ())}
    return tuple(
        (start, Price(**{name: _at(rate, start) for name, rate in rates.items()}))
        for start in sorted(starts, reverse=True)
    )


def _at(rate: Any, start: int) -> Any:
    if not hasattr(rate, "tiers"):
        return rate
    return [rate.base, *(tier.price for tier in rate.tiers if tier.start <= start)][-1]
