"""One run's line to its model and to the log."""

from collections.abc import Awaitable, Callable

from simengine.errors import ModelError
from simengine.log.writer import Writer
from simengine.models.protocol import Request, Response
from simengine.observer import Tally

Complete = Callable[[Request], Awaitable[Response]]


class Recorder:
    def __init__(
        self,
        complete: Complete,
        writer: Writer,
        tally: Tally,
        origin: tuple[int, str, str],
        served: dict[str, str] | None,
    ) -> None:
        """`served` has, by identity, the model that must answer. None accepts any."""
        self._complete, self._writer, self._tally = complete, writer, tally
        self._origin, self._served = origin, served

    async def complete(self, request: Request) -> Response:
        self._writer.under_way += 1
        try:
            response = await self._complete(request)
        finally:
            self._writer.under_way -= 1
        identity = self._origin[2]
        if self._served is not None and response.served:
            expected = self._served.setdefault(identity, response.served)
            if response.served != expected:
                self.record(request, response, "other_model", None)
                raise ModelError(
                    f"The log has replies from {expected}, but {response.served} now answers. To keep "
                    f'them apart, use another log. To pool them knowingly, set model.id = "{identity}".'
                )
        return response

    def record(self, request: Request, response: Response, status: str, problem: str | None) -> int:
        tally = self._tally
        if response.finish == "error":
            tally.retries += 1
        else:
            tally.calls_made += 1
        tally.input_tokens += response.input_tokens or 0
        tally.cached_tokens += response.cached_tokens
        tally.output_tokens += response.output_tokens or 0
        tally.cost_usd += response.cost_usd or 0
        return self._writer.add_call(self._origin, request, response, status, problem)

    def committed(self) -> Awaitable[None]:
        return self._writer.committed()
