"""Finding out whether an endpoint gives token probabilities, so that no model mixes the two sources."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from simengine.errors import ModelError, RunError
from simengine.models.choice import ModelChoice
from simengine.models.pilot import Complete
from simengine.models.protocol import NoTokenProbabilities, Request, Response

_TRIES = 3


class TokenCheck:
    """The first call for token probabilities goes alone, and settles the matter for all the others."""

    def __init__(self, model: ModelChoice, given: bool | None, notice: Callable[[str], None]) -> None:
        """`given` is what the log shows, if it shows anything."""
        self._model, self._notice = model, notice
        self._given: bool | None = True if model.weights else given or None
        self._first = asyncio.Lock()
        self._refusal: ModelError | NoTokenProbabilities | None = None

    async def complete(self, send: Complete, request: Request) -> Response:
        if self._given is None:
            async with self._first:
                if self._given is None:
                    return await self._find_out(send, request)
        if self._refusal:
            raise self._refusal.with_traceback(None)
        for _ in range(_TRIES):
            with suppress(NoTokenProbabilities):
                return await send(request)
        raise RunError(
            f"{self._model.name} gave token probabilities before, and now none in {_TRIES} tries. If several "
            'hosts serve it, pin one and run again. Or set model.probabilities = "stated".'
        )

    async def _find_out(self, send: Complete, request: Request) -> Response:
        try:
            response = await send(request)
        except NoTokenProbabilities as error:
            facts = f"{self._model.name} gives no token probabilities ({error})."
            self._given, self._refusal = False, error
            if self._model.settings.probabilities:
                self._refusal = ModelError(
                    f'{facts} Set model.probabilities = "stated", or turn its reasoning off.'
                )
            else:
                self._notice(f"{facts} It will be asked to state its probabilities, once for each replicate.")
            raise self._refusal from None
        self._given = True
        return response
