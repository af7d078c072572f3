"""A study's models, stacked and ready to call: retry, budget, gate, transport."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from simengine.digests import digest
from simengine.errors import StudyError
from simengine.models.answers import Interpreter
from simengine.models.budget import Budget, Metered, most_cost
from simengine.models.choice import ModelChoice
from simengine.models.concurrency import MOST_CONCURRENT
from simengine.models.embedded.model import EmbeddedModel, Machine
from simengine.models.embedded.ordering import InPrefixOrder
from simengine.models.embedded.shape import MOST_SLOTS, Sizing
from simengine.models.embedded.weights import layout
from simengine.models.gate import Gate, Gated
from simengine.models.protocol import Model
from simengine.models.retry import Retrying
from simengine.models.scripted import ScriptedModel
from simengine.models.settings import ModelSettings

if TYPE_CHECKING:
    from simengine.models.batch import BatchModel
    from simengine.models.batch_api import BatchApi, Ledger

_SCRIPT_CONCURRENCY = 256
BATCH_CONCURRENCY = 100_000
_EMBEDDED_TIMEOUT_S = 3600


@dataclass(eq=False)
class ModelQueue:
    """The runs that queue for one endpoint and model, or for the embedded models."""

    gate: Gate
    capacity: Callable[[], int]
    most_capacity: int
    warm: bool = True
    run_by_run: bool = False


class ModelQueues:
    def __init__(self, choices: list[ModelChoice], budget: Budget, ledger: Callable[[str], "Ledger"]) -> None:
        """`ledger` gives what the log knows of one sender's batches."""
        self._budget, self._ledger = budget, ledger
        self._machine = Machine()
        self._queues: dict[ModelChoice, ModelQueue] = {}
        self._gathering: dict[ModelChoice, ModelQueue] = {}
        self._models: dict[ModelChoice, Model] = {}
        self._batches: dict[ModelChoice, BatchModel] = {}
        self._stoppable: list[tuple[str, Gate | BatchModel]] = []
        for choice in choices:
            if choice not in self._queues:
                sharing = [one for one in choices if _address(one) == _address(choice)]
                self._queues |= dict.fromkeys(sharing, self._queue(sharing))

    def of(self, choice: ModelChoice) -> ModelQueue:
        return self._queues[choice]

    def gathering(self, choice: ModelChoice) -> ModelQueue:
        """For runs that want an embedded model's token probabilities. It sorts all that it can see."""
        wide = ModelQueue(self.of(choice).gate, lambda: BATCH_CONCURRENCY, BATCH_CONCURRENCY, warm=False)
        return self._gathering.setdefault(choice, wide)

    async def resume_batches(self) -> None:
        """Providers delete results, so every open batch is looked at, whether or not a run still needs it."""
        for choice in self._queues:
            if choice.settings.batch and self._ledger(_sender(choice)).open_batches:
                self.model(choice)
                await self._batches[choice].resume()

    def waiting(self) -> dict[str, str]:
        return {label: reason for label, part in self._stoppable if (reason := part.waiting_for())}

    def in_flight(self) -> int:
        return sum(queue.gate.in_flight for queue in set(self._queues.values()))

    def halt(self, error: BaseException) -> None:
        self._budget.halt(error)
        for _, part in self._stoppable:
            part.halt(error)

    async def close(self) -> None:
        for model in self._models.values():
            await model.close()
        await self._budget.close()

    def model(self, choice: ModelChoice) -> Model:
        if choice not in self._models:
            self._models[choice] = self._stack(choice, self._queues[choice].gate)
        return self._models[choice]

    def _queue(self, choices: list[ModelChoice]) -> ModelQueue:
        """Where conditions that share a model set different limits, the lowest holds."""
        first = choices[0]
        rpm, tpm, concurrency = (
            min(filter(None, (getattr(one.settings, name) for one in choices)), default=None)
            for name in ("rpm", "tpm", "concurrency")
        )
        if first.weights:
            concurrency = max(embedded_concurrency(one.settings) for one in choices)
        elif first.script:
            concurrency = concurrency or _SCRIPT_CONCURRENCY
        gate = Gate(first.name, rpm, tpm, concurrency)
        self._stoppable.append((first.name, gate))
        if first.settings.batch:
            return ModelQueue(gate, lambda: BATCH_CONCURRENCY, BATCH_CONCURRENCY, warm=False)
        if first.weights:
            return ModelQueue(gate, gate.capacity, gate.capacity(), warm=False, run_by_run=True)
        return ModelQueue(gate, gate.capacity, concurrency or MOST_CONCURRENT, warm=not first.script)

    def _stack(self, choice: ModelChoice, gate: Gate) -> Model:
        if choice.script:
            model: Model = Gated(ScriptedModel(choice.script, choice.tariff), gate)
        elif choice.weights:
            model = embedded_model(choice, gate, self._machine)
        else:
            model = self._endpoint(choice, gate)
        if choice.tariff or (choice.script and self._budget.capped):
            model = Metered(model, self._budget, choice)
        return Retrying(model, gate, choice.builder)

    def _endpoint(self, choice: ModelChoice, gate: Gate) -> Model:
        settings, headers, tariff = choice.settings, choice.headers(), choice.tariff
        ledger = self._ledger(_sender(choice))
        if not settings.batch:
            if waiting := sum(len(batch.items) for batch in ledger.open_batches):
                raise StudyError(
                    f"{waiting:,} calls to {choice.name} are in a batch that is paid for. "
                    "Run with --set model.batch=true to collect it first."
                )
            if not ledger.results:
                return Gated(_http(choice, settings.url, headers, settings.timeout_s), gate)
        from simengine.models.batch import BatchModel

        interpreter = Interpreter(settings, choice.builder, tariff, choice.secrets.values())
        bound = partial(most_cost, tariff) if tariff else lambda request: 0.0
        api: BatchApi
        if choice.builder.dialect.messages_api:
            from simengine.models.batch_anthropic import MessageBatches

            api = MessageBatches(settings.url, headers, interpreter, ledger)
        else:
            from simengine.models.batch_openai import OpenAIBatches

            api = OpenAIBatches(settings.url, headers, interpreter, ledger)
        batches = BatchModel(api, choice.builder, interpreter, ledger, self._budget, bound)
        self._batches[choice] = batches
        self._stoppable.append((choice.name, batches))
        if not settings.batch:
            batches.direct = Gated(_http(choice, settings.url, headers, settings.timeout_s), gate)
        return batches


def _sender(choice: ModelChoice) -> str:
    """Whose a batch is. Calls under other sampling settings have other keys, and batches of their own."""
    return f"{choice.identity} {digest(choice.settings.sampling)}"


def embedded_concurrency(settings: ModelSettings) -> int:
    return settings.concurrency or MOST_SLOTS


def embedded_model(choice: ModelChoice, gate: Gate, machine: Machine) -> Model:
    assert choice.weights and choice.builder.window
    connect = partial(_http, choice, timeout_s=choice.settings.timeout_s or _EMBEDDED_TIMEOUT_S)
    sizing = Sizing(choice.builder.window, layout(choice.weights).bytes_a_token, choice.settings.concurrency)
    model = EmbeddedModel(choice.weights, sizing, machine, gate, choice.builder, connect)
    return InPrefixOrder(Gated(model, gate), sizing)


def _http(choice: ModelChoice, url: str, headers: Mapping[str, str], timeout_s: float | None) -> Model:
    from simengine.models.http import HttpModel

    interpreter = Interpreter(choice.settings, choice.builder, choice.tariff, choice.secrets.values())
    return HttpModel(url, headers, choice.builder, interpreter, timeout_s)


def _address(choice: ModelChoice) -> object:
    settings = choice.settings
    # Embedded models take turns: two at once would slow each other several times over.
    return choice.script or bool(choice.weights) or (settings.endpoint, settings.name, settings.batch)
