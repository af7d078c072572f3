"""A study's models, stacked and ready to call: retry, budget, gate, transport."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Protocol

from simengine.errors import StudyError
from simengine.log.database import Database
from simengine.log.records import Run
from simengine.log.spending import BatchLedger, Reserves, read_spending
from simengine.log.writer import Writer
from simengine.models.answers import Interpreter
from simengine.models.budget import Budget, Metered, most_cost
from simengine.models.embedded.model import EmbeddedModel, cores
from simengine.models.gate import Gate, Gated
from simengine.models.protocol import Model
from simengine.models.retry import Retrying
from simengine.models.scripted import ScriptedModel
from simengine.models.settings import ModelSettings
from simengine.models.width import WIDEST
from simengine.study.design import Design
from simengine.study.models import ModelChoice

_WIDTH_OF_SCRIPTS = 256
_WIDTH_OF_BATCHES = 100_000
_EMBEDDED_TIMEOUT_S = 3600


class _Stoppable(Protocol):
    def halt(self, error: BaseException) -> None: ...

    def waiting_for(self) -> str: ...


@dataclass(eq=False)
class Lane:
    """The runs that queue for one endpoint and model."""

    gate: Gate
    width: Callable[[], int]
    widest: int
    warm: bool = True


class Lanes:
    def __init__(self, design: Design, database: Database, writer: Writer) -> None:
        self._design, self._writer = design, writer
        choices = list(dict.fromkeys(design.models.values()))
        self._spending = read_spending(database, {one.identity: one.tariff for one in choices if one.tariff})
        logged, unlogged, pending = self._spending
        prepaid = {call.key: call.reserved for call in pending}
        self._budget = Budget(design.budget_usd, logged, unlogged, prepaid, Reserves(database, writer).save)
        self._lanes: dict[ModelChoice, Lane] = {}
        self._models: dict[ModelChoice, Model] = {}
        self._stoppable: list[tuple[str, _Stoppable]] = []
        for choice in choices:
            if choice not in self._lanes:
                sharing = [one for one in choices if _address(one) == _address(choice)]
                self._lanes |= dict.fromkeys(sharing, self._lane(sharing))

    def of(self, run: Run) -> Lane:
        return self._lanes[self._design.models[run.condition.id]]

    def model(self, run: Run) -> Model:
        choice = self._design.models[run.condition.id]
        if choice not in self._models:
            self._models[choice] = self._stack(choice, self._lanes[choice].gate)
        return self._models[choice]

    def waiting(self) -> dict[str, str]:
        return {label: reason for label, part in self._stoppable if (reason := part.waiting_for())}

    def halt(self, error: BaseException) -> None:
        self._budget.halt(error)
        for _, part in self._stoppable:
            part.halt(error)

    async def close(self) -> None:
        for model in self._models.values():
            await model.close()
        await self._budget.close()

    def _lane(self, choices: list[ModelChoice]) -> Lane:
        """Where conditions that share a model set different limits, the lowest holds."""
        first = choices[0]
        rpm, tpm, concurrency = (
            min(filter(None, (getattr(one.settings, name) for one in choices)), default=None)
            for name in ("rpm", "tpm", "concurrency")
        )
        concurrency = concurrency or (
            _WIDTH_OF_SCRIPTS
            if first.script
            else embedded_slots(first.settings, cores())
            if first.weights
            else None
        )
        gate = Gate(first.name, rpm, tpm, concurrency)
        self._stoppable.append((first.name, gate))
        if first.settings.batch:
            return Lane(gate, lambda: _WIDTH_OF_BATCHES, _WIDTH_OF_BATCHES, warm=False)
        return Lane(gate, gate.width, concurrency or WIDEST, warm=not first.script)

    def _stack(self, choice: ModelChoice, gate: Gate) -> Model:
        if choice.script:
            model: Model = Gated(ScriptedModel(choice.script, choice.tariff), gate)
        elif choice.weights:
            model = embedded_model(choice, gate, cores())
        else:
            model = self._endpoint(choice, gate)
        if choice.tariff:
            model = Metered(model, self._budget, choice.tariff)
        return Retrying(model, gate, choice.bodies.token_limit)

    def _endpoint(self, choice: ModelChoice, gate: Gate) -> Model:
        settings, key, tariff = choice.settings, choice.key(), choice.tariff
        pending = [call for call in self._spending.pending if call.identity == choice.identity]
        if not settings.batch:
            if away := sum(call.result is None for call in pending):
                raise StudyError(
                    f"{away:,} calls to {choice.name} are in a batch that is paid for. "
                    "Run with --set model.batch=true to collect it first."
                )
            return Gated(_http(choice, settings.endpoint, key, settings.timeout_s), gate)
        from simengine.models.batch import BatchModel

        ledger = BatchLedger(self._writer, choice.identity, pending)
        interpreter = Interpreter(settings, choice.bodies, tariff, key)
        bound = partial(most_cost, tariff) if tariff else lambda request: 0.0
        batches = BatchModel(settings.endpoint, key, choice.bodies, interpreter, ledger, bound)
        self._stoppable.append((choice.name, batches))
        return batches


def embedded_slots(settings: ModelSettings, cores: int) -> int:
    """How many calls the embedded model works on at once."""
    return settings.concurrency or 1


def embedded_model(choice: ModelChoice, gate: Gate, threads: int) -> Model:
    assert choice.weights and choice.bodies.window
    connect = partial(_http, choice, timeout_s=choice.settings.timeout_s or _EMBEDDED_TIMEOUT_S)
    return Gated(EmbeddedModel(choice.weights, choice.bodies.window, gate.width(), threads, connect), gate)


def _http(choice: ModelChoice, url: str, key: str | None, timeout_s: float | None) -> Model:
    from simengine.models.http import HttpModel

    return HttpModel(
        url, key, choice.bodies, Interpreter(choice.settings, choice.bodies, choice.tariff, key), timeout_s
    )


def _address(choice: ModelChoice) -> object:
    settings = choice.settings
    return choice.script or choice.weights or (settings.endpoint, settings.name, settings.batch)
