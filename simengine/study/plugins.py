"""Finding scenarios, readers and models: built in, by entry point, by path, or given as objects."""

import inspect
import linecache
import pkgutil
import sys
import traceback
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple, TypeVar

import simengine
from simengine.datasets.source import Source
from simengine.digests import digest
from simengine.errors import PluginError, SimengineError, StudyError, suggest
from simengine.scenarios.base import Scenario

T = TypeVar("T")
_PACKAGE = str(Path(simengine.__file__).parent)


class Found(NamedTuple):
    name: str
    value: Any
    source: dict[str, str] | None
    """For a plug-in: its `file` name, `text` and the `name` to take from it. None for a built-in."""


def find_scenario(reference: Any, folder: Path) -> Found:
    return _find(reference, folder, Scenario, "scenario", "simengine.scenarios")


def find_reader(reference: Any, folder: Path) -> Found:
    return _find(reference, folder, Source, "data.source", "simengine.datasets")


def find_script(reference: Any) -> Found | None:
    """A model that is Python code: a function, `file.py[:function]`, an entry point, or `scripted`."""
    if callable(reference):
        return Found(
            getattr(reference, "__name__", type(reference).__name__), reference, _source_of(reference)
        )
    if reference == "scripted":
        return Found("scripted", import_module("simengine.models.example").random_reply, None)
    if reference.endswith(".py") or ".py:" in reference:
        source = _read(reference, Path(), "model.name")
        name = source["name"] or "complete"
        script = getattr(load_source(source), name, None)
        if not callable(script):
            raise StudyError(
                f"{source['file']} has no function {name}(request). Add it, or write file.py:name."
            )
        return Found(Path(source["file"]).stem + f":{name}" * bool(source["name"]), script, source)
    point = _entry_points("simengine.models").get(reference)
    return Found(reference, point.load(), _source_of(point.load())) if point else None


def load_source(source: dict[str, str]) -> ModuleType:
    """Run a plug-in's code as a module of its own."""
    name = f"simengine_plugin_{digest(source)}"
    if name not in sys.modules:
        module = sys.modules[name] = ModuleType(name)
        file = module.__file__ = source.get("path", source["file"])
        linecache.cache[file] = (len(source["text"]), None, source["text"].splitlines(True), file)
        try:
            exec(compile(source["text"], file, "exec", dont_inherit=True), module.__dict__)
        except Exception as error:
            del sys.modules[name]
            raise blame(error, "while loading") from error
    return sys.modules[name]


def class_in(module: ModuleType, base: type[T], name: str = "") -> type[T]:
    kinds = {one for one in vars(module).values() if isinstance(one, type) and issubclass(one, base)} - {base}
    own = [one for one in kinds if one.__module__.startswith(module.__name__) and name in ("", one.__name__)]
    leaves = [one for one in own if not any(other is not one and issubclass(other, one) for other in own)]
    if len(leaves) != 1:
        raise StudyError(
            f"{Path(module.__file__ or '').name} has {len(leaves)} classes {name and f'named {name} '}that "
            f"extend simengine.{base.__name__}. Define one, or choose one with file.py:ClassName."
        )
    return leaves[0]


def blame(error: Exception, doing: str) -> Exception:
    """The error as the plug-in's author needs it: file, line and what was going on."""
    if isinstance(error, SimengineError):
        return error
    frames = traceback.extract_tb(error.__traceback__)
    own = [one for one in frames if not one.filename.startswith((_PACKAGE, sys.base_prefix, "<frozen"))]
    own = [one for one in own if "site-packages" not in one.filename] or own
    file, line = (own or frames)[-1].filename, (own or frames)[-1].lineno
    if isinstance(error, SyntaxError) and error.filename:
        file, line = error.filename, error.lineno
    return PluginError(
        f"{file}, line {line}, {doing}: {type(error).__name__}: {error}. "
        "Mend it and run again; replies already in the log are reused."
    )


def _find(reference: Any, folder: Path, base: type, key: str, package: str) -> Found:
    if isinstance(reference, type) and issubclass(reference, base):
        if reference.__module__.startswith(f"{package}."):
            return Found(reference.__module__.split(".")[2], reference, None)
        return Found(reference.__name__, reference, _source_of(reference))
    if not isinstance(reference, str | Path):
        raise StudyError(f"'{key}' must be a name or the path of a .py file, not {reference!r}.")
    reference = str(reference)
    if reference.endswith(".py") or ".py:" in reference:
        source = _read(reference, folder, key)
        name = Path(source["file"]).stem + f":{source['name']}" * bool(source["name"])
        return Found(name, class_in(load_source(source), base, source["name"]), source)
    modules = pkgutil.iter_modules(import_module(package).__path__)
    built_in = [one.name for one in modules if one.name not in ("base", "source") and one.name[0] != "_"]
    if reference in built_in:
        return Found(reference, class_in(import_module(f"{package}.{reference}"), base), None)
    points = _entry_points(package)
    if reference not in points:
        raise StudyError(f"'{key}' cannot be '{reference}'. {suggest(reference, [*built_in, *points])}")
    return Found(reference, points[reference].load(), _source_of(points[reference].load()))


def _entry_points(group: str) -> dict[str, Any]:
    from importlib.metadata import entry_points

    return {point.name: point for point in entry_points(group=group)}


def _read(reference: str, folder: Path, key: str) -> dict[str, str]:
    stem, _, name = reference.rpartition(".py")
    path = folder / Path(f"{stem}.py").expanduser()
    try:
        text = path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeDecodeError) as error:
        raise StudyError(f"Cannot read {path} ({error}). Correct '{key}' in the study.") from None
    return {"file": path.name, "path": str(path), "text": text, "name": name.removeprefix(":")}


def _source_of(value: Any) -> dict[str, str]:
    """The whole file if there is one; code typed into a notebook may have no source to be had."""
    try:
        module = inspect.getmodule(value)
        text = inspect.getsource(module if getattr(module, "__file__", None) else value)  # type: ignore[arg-type]
        file = Path(inspect.getfile(value)).name
    except (OSError, TypeError):
        text, file = "", ""
    return {"file": file, "text": text, "name": getattr(value, "__name__", "")}
