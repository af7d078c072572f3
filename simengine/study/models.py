"""From a `[model]` table to a model with an identity, a price and a window."""

from functools import cached_property
from importlib.util import find_spec
from itertools import count
from pathlib import Path
from types import FunctionType
from typing import Any

from simengine.digests import digest
from simengine.errors import StudyError
from simengine.log.database import Database
from simengine.log.reader import Reader
from simengine.models.choice import ModelChoice, environment
from simengine.models.dialects import dialect_at
from simengine.models.embedded.weights import checksum, find_weights, layout
from simengine.models.prices import Tariff, look_up
from simengine.models.requests import RequestBuilder
from simengine.models.settings import ModelSettings
from simengine.observer import Observer
from simengine.settings import parse_settings
from simengine.study.plugins import Found, find_script

_USUAL_EMBEDDED_WINDOW = 16_384


class FunctionNumbers:
    """Nothing says whether two function objects are one model, so each gets a number new to the log."""

    def __init__(self, log: Path | None = None) -> None:
        self._log, self._given = log, dict[int, str]()

    def identity(self, name: str, function: object) -> str:
        if id(function) not in self._given:
            taken = {*self._logged, *self._given.values()}
            self._given[id(function)] = next(one for at in count(1) if (one := f"{name}@{at}") not in taken)
        return self._given[id(function)]

    @cached_property
    def _logged(self) -> set[str]:
        if not (self._log and self._log.is_file() and self._log.stat().st_size):
            return set()
        with Database(self._log) as database:
            return {one.model["identity"] for one in Reader(database).conditions()}


def parse_model(table: Any, folder: Path) -> tuple[ModelSettings, Any]:
    """The settings, and what names the model: its name, or a function passed in its place."""
    table = table if isinstance(table, dict) else {"name": table}
    if "base_url" in table and "name" not in table:
        raise StudyError("The study needs 'model.name': the name that the endpoint knows the model by.")
    function = table["name"] if callable(table.get("name")) else None
    values = table | {"name": "function"} if function else table
    settings = parse_settings(ModelSettings, values, "model", {"folder": folder})
    return settings, function or settings.name


def choose_model(
    settings: ModelSettings,
    reference: Any,
    folders: list[Path],
    observer: Observer,
    functions: FunctionNumbers | None = None,
) -> ModelChoice:
    found = find_script(reference, folders[0]) if settings.base_url is None else None
    if settings.batch and (found or settings.embedded):
        raise StudyError("model.batch needs an endpoint with the Batch API. Name such a model, or remove it.")
    if found:
        if callable(reference):
            identity = settings.id or (functions or FunctionNumbers()).identity(found.name, reference)
        else:
            identity = settings.id or f"{found.name}@{_source_digest(found)}"
        builder = RequestBuilder(settings, "generic", settings.context_window, observer.notice)
        tariff = Tariff(((0, settings.price),)) if settings.price else None
        return ModelChoice(settings, found.name, identity, builder, tariff, script=found.value)
    if settings.embedded:
        if not find_spec("xllamacpp"):
            raise StudyError(
                "Embedded models need the package xllamacpp, which has no ready build for this system. Name "
                "a hosted model, or run one with Ollama or llama.cpp and set model.base_url."
            )
        weights = find_weights(settings.name, observer)
        window = settings.context_window or min(layout(weights).trained_window, _USUAL_EMBEDDED_WINDOW)
        builder = RequestBuilder(settings, "embedded", window, observer.notice)
        identity = settings.id or f"gguf:{checksum(weights)}"
        return ModelChoice(settings, settings.label, identity, builder, weights=weights)
    values = environment(folders)
    settings = settings.with_default_url(values.get("OPENAI_BASE_URL"))
    tariff, listed_window = look_up(settings)
    if tariff and tariff.surcharge > 1:
        observer.notice(
            f"{settings.name}: regional hosts charge up to {tariff.surcharge - 1:.0%} above the list price, "
            "so costs are counted at that. Set model.price to count exactly."
        )
    builder = RequestBuilder(
        settings, settings.api or dialect_at(settings.url), listed_window, observer.notice
    )
    secrets = {
        name: value
        for name, value in values.items()
        if name in (settings.key_variable, *settings.headers_env.values())
    }
    identity = settings.id or f"{settings.name}@{settings.endpoint}"
    return ModelChoice(settings, settings.name, identity, builder, tariff, secrets=secrets)


def _source_digest(found: Found) -> str:
    """Editing a model's file makes it another model. Paid logs depend on just what this covers."""
    source, script = found.source or {}, found.value
    place: list[Any] | None = [] if source else None
    if source and isinstance(script, FunctionType):
        defaults = [one for one in script.__defaults__ or () if isinstance(one, str | int | float | None)]
        place = [script.__code__.co_firstlineno, list(map(repr, defaults))]
    return digest([source.get("text"), source.get("neighbours"), place])
