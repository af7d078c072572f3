"""A model as a study chose it: its identity, price and window."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from simengine.models.embedded.weights import is_toy
from simengine.models.keys import read_key
from simengine.models.prices import Tariff
from simengine.models.requests import RequestBuilder
from simengine.models.scripted import Script
from simengine.models.settings import OPENAI_URL, ModelSettings


@dataclass(frozen=True, eq=False)
class ModelChoice:
    settings: ModelSettings
    name: str
    identity: str
    builder: RequestBuilder
    tariff: Tariff | None = None
    weights: Path | None = None
    script: Script | None = None
    secrets: dict[str, str] = field(default_factory=dict, repr=False)

    @property
    def kind(self) -> str:
        return "scripted" if self.script else "embedded" if self.weights else "endpoint"

    def key(self) -> str | None:
        """Asked for only when a call is due, so that a finished study needs no key."""
        settings = self.settings
        needed = bool(settings.api_key_env) or settings.endpoint == OPENAI_URL
        return read_key(settings.key_variable, self.secrets, needed=needed)

    def document(self) -> dict[str, Any]:
        toy = self.weights is not None and is_toy(self.weights)
        described = {"name": self.name, "identity": self.identity, "sampling": self.settings.sampling}
        return described | {"kind": self.kind, "toy": toy}
