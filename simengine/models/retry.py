"""Trying again after what may pass."""

from tenacity import AsyncRetrying, retry_if_exception_type, stop_after_attempt, wait_random_exponential

from simengine.errors import ModelError
from simengine.models.protocol import Fault, Model, Request, Response


class Retrying:
    def __init__(self, model: Model) -> None:
        self._model = model

    async def complete(self, request: Request) -> Response:
        retrying = AsyncRetrying(
            retry=retry_if_exception_type(Fault),
            wait=wait_random_exponential(0.25, 10),
            stop=stop_after_attempt(6),
            reraise=True,
        )
        try:
            return await retrying(self._try, request)
        except Fault as fault:
            raise ModelError(f"The endpoint keeps failing: {fault}. Run again to resume.") from None

    async def _try(self, request: Request) -> Response:
        try:
            return await self._model.complete(request)
        except Fault as fault:
            request.note_fault(request, fault.response)
            request.retry += 1
            raise

    async def close(self) -> None:
        await self._model.close()
