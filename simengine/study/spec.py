"""A study file, its overrides and its sweep."""

import tomllib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from math import prod
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, StrictInt

from simengine.data.sources.source import DataPath
from simengine.errors import StudyError
from simengine.settings import Settings, parse_settings

MOST_CONDITIONS = 10_000


class Cell(Settings):
    """A study with one value for each swept key. Its tables are checked by those who own them."""

    scenario: Any
    seed: Annotated[StrictInt, Field(ge=0, lt=2**63)] = 0
    replicates: Annotated[StrictInt, Field(ge=1, le=100_000)] = 1
    budget_usd: Annotated[float, Field(ge=0)] | None = None
    personas: DataPath | None = None
    repairs: Annotated[StrictInt, Field(ge=0, le=10)] = 2
    max_failed_share: Annotated[float, Field(ge=0, le=1)] = 0.1
    data: Any
    model: Any = {}
    params: dict[str, Any] = {}
    sweep: dict[str, Any] = {}


@dataclass(frozen=True)
class Study:
    values: dict[str, Any]
    folder: Path
    """What relative paths start from."""
    name: str = "study"

    @classmethod
    def load(cls, source: "str | Path | Mapping[str, Any] | Study") -> "Study":
        if isinstance(source, Study):
            return source
        if isinstance(source, Mapping):
            return cls(dict(source), Path.cwd())
        path = Path(source)
        try:
            values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        except OSError as error:
            raise StudyError(f"Cannot read the study {path}: {error.strerror}. Check the path.") from None
        except UnicodeDecodeError:
            raise StudyError(f"{path} is not UTF-8 text. Name a study file, saved as UTF-8.") from None
        except tomllib.TOMLDecodeError as error:
            raise StudyError(
                f"{path} is not valid TOML: {error}. Text needs straight quotes, and a path with "
                "backslashes needs 'single' ones."
            ) from None
        return cls(values, path.absolute().parent, path.stem)

    @property
    def workspace(self) -> Path:
        return self.folder.parent if self.folder.name == "scenarios" else self.folder

    @property
    def default_log(self) -> Path:
        return self.workspace / "cache" / f"{self.name}.duckdb"

    def override(self, changes: Mapping[str, Any]) -> "Study":
        """With these values by dotted key. Setting a swept key takes it out of the sweep."""
        values = _copy(self.values)
        sweep = self._sweep()
        for key, value in changes.items():
            if key.startswith("sweep."):
                sweep[key.removeprefix("sweep.")] = value
            elif key == "sweep":
                sweep = Study({"sweep": value}, self.folder)._sweep()
            else:
                sweep = {name: one for name, one in sweep.items() if not f"{name}.".startswith(f"{key}.")}
                _assign(values, key, value)
                for table in [name for name in sweep if key.startswith(f"{name}.")]:
                    sweep[table] = _copy(sweep[table])
                    _assign(sweep[table], key.removeprefix(f"{table}."), value)
        return Study(values | {"sweep": sweep}, self.folder, self.name)

    def cells(self) -> Iterator[tuple[dict[str, Any], Cell]]:
        """Every combination of a model and the swept values, with those values."""
        sweep = self._sweep()
        for key, options in sweep.items():
            if not isinstance(options, list | tuple) or not options:
                raise StudyError(f"sweep.{key} must be a list with at least one value, such as [1, 2].")
        models = self.values.get("model", {})
        models = models if isinstance(models, list) and models else [models or {}]
        if (count := len(models) * prod(map(len, sweep.values()))) > MOST_CONDITIONS:
            raise StudyError(
                f"The sweep has {count:,} conditions, above {MOST_CONDITIONS:,}. Split the study."
            )
        for model, *chosen in product(models, *sweep.values()):
            values = _copy(self.values | {"model": model, "sweep": {}})
            swept = dict(zip(sweep, chosen, strict=True))
            for key, value in swept.items():
                _assign(values, key, _copy(value))
            yield swept, parse_settings(Cell, values, context={"folder": self.folder})

    def _sweep(self) -> dict[str, Any]:
        sweep = self.values.get("sweep", {})
        if not isinstance(sweep, dict):
            raise StudyError("[sweep] must be a table with lines such as params.attributes = [2, 4].")
        return flatten(sweep)


StudyLike = str | Path | Mapping[str, Any] | Study


def parse_overrides(assignments: Sequence[str]) -> dict[str, Any]:
    """`key=value` pairs from a command line. A value is read as TOML, or else as bare text."""
    changes = {}
    for assignment in assignments:
        key, equals, text = (piece.strip() for piece in assignment.partition("="))
        if not equals or not key:
            raise StudyError(f"--set {assignment} needs the form key=value, as in --set replicates=5.")
        changes[key] = _value(text)
    return changes


def flatten(table: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in table.items():
        flat |= flatten(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
    return flat


def _value(text: str) -> Any:
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        # Shells strip the quotes from ["a","b"].
        if text.startswith("[") and text.endswith("]"):
            return [_value(item.strip()) for item in text[1:-1].split(",")]
        return text


def _assign(table: Any, key: str, value: Any) -> None:
    name, _, rest = key.partition(".")
    if isinstance(table, list):
        for one in table:
            _assign(one, key, value)
    elif not isinstance(table, dict):
        raise StudyError(f"Cannot set '{key}' inside {table!r}, which is not a table. Check the key.")
    elif rest:
        _assign(table.setdefault(name, {}), rest, value)
    else:
        table[name] = value


def _copy(value: Any) -> Any:
    """Tables and lists anew. Whatever else a Python caller passed, such as a data frame, is shared."""
    if isinstance(value, dict):
        return {key: _copy(one) for key, one in value.items()}
    return [_copy(one) for one in value] if isinstance(value, list) else value
