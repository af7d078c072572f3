"""A model as a study chose it: its identity, price, window and key."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from simengine.engine.choices import Source
from simengine.errors import StudyError
from simengine.models.embedded.weights import is_toy
from simengine.models.prices import Tariff
from simengine.models.requests import RequestBuilder
from simengine.models.scripted import Script
from simengine.models.settings import ANTHROPIC_URL, OPENAI_URL, ModelSettings


def environment(folders: Iterable[Path]) -> dict[str, str]:
    """The process's environment, over the `.env` files of these folders. An earlier folder wins."""
    found: dict[str, str] = {}
    for file in reversed([folder / ".env" for folder in folders]):
        if file.is_file():
            from dotenv import dotenv_values

            try:
                values = dotenv_values(file, encoding="utf-8-sig")
            except UnicodeDecodeError:
                raise StudyError(f"{file} is not UTF-8 text. Save it as UTF-8.") from None
            found |= {name: value for name, value in values.items() if value}
    return found | {name: value for name, value in os.environ.items() if value}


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

    @property
    def source(self) -> Source | None:
        """Of its probabilities, where that is known without a call."""
        stated = self.script or "logprobs" in self.builder.dialect.ignored
        return self.settings.probabilities or ("tokens" if self.weights else "stated" if stated else None)

    def key(self) -> str | None:
        """Asked for only when a call is due, so that a finished study needs no key."""
        settings = self.settings
        needed = bool(settings.api_key_env) or settings.endpoint in (OPENAI_URL, ANTHROPIC_URL)
        return self._secret(settings.key_variable, "API key" if needed else None)

    def headers(self) -> dict[str, str]:
        """For every request, with the key."""
        key, headers = self.key(), {"Content-Type": "application/json", "User-Agent": "simengine"}
        if self.builder.dialect.messages_api:
            headers |= {"anthropic-version": "2023-06-01"} | ({"x-api-key": key} if key else {})
        elif key:
            headers |= {"Authorization": f"Bearer {key}"} | (
                {"api-key": key} if self.builder.api == "azure" else {}
            )
        own = {
            name: str(self._secret(variable, f"value for the header {name}"))
            for name, variable in self.settings.headers_env.items()
        }
        return {name: one for name, one in headers.items() if name.lower() not in map(str.lower, own)} | own

    def _secret(self, name: str | None, needed_as: str | None) -> str | None:
        secret = self.secrets.get(name or "", "").strip()
        if not secret and needed_as:
            raise StudyError(
                f"There is no {needed_as}. Set {name} in the environment, or in a file named .env."
            )
        if not (secret.isascii() and secret.isprintable()):
            raise StudyError(f"The key in {name} has a line break or an odd character in it. Paste it again.")
        return secret or None

    def document(self) -> dict[str, Any]:
        toy = self.weights is not None and is_toy(self.weights)
        described = {"name": self.name, "identity": self.identity, "sampling": self.settings.sampling}
        chosen = self.settings.model_dump(include={"probabilities"}, exclude_none=True)
        return described | {"kind": self.kind, "toy": toy} | chosen
