"""A plug-in's code as the log stores it, and running that code again."""

import ast
import builtins
import dis
import inspect
import linecache
import sys
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from simengine.digests import digest

Code = dict[str, Any]
"""`file` and its `text`, and the `name` to take from it. Where they apply: the text of the `neighbours` that
it imports, by name; the installed `package` that it is in; and its `path`, which is not stored."""


def read_code(path: Path, name: str) -> Code:
    text = path.read_text(encoding="utf-8-sig")
    return {"file": path.name, "path": str(path), "text": text, "name": name} | _neighbours(path, text)


def _neighbours(path: Path, text: str) -> Code:
    found: dict[str, str] = {}
    pending = [text]
    while pending:
        for name in _imported(pending.pop()):
            file = path.with_name(f"{name}.py")
            ours = name not in sys.stdlib_module_names and name not in ("simengine", path.stem)
            if ours and name not in found and file.is_file():
                found[name] = file.read_text(encoding="utf-8-sig")
                pending.append(found[name])
    return {"neighbours": dict(sorted(found.items()))} if found else {}


def _statements(text: str) -> list[ast.stmt]:
    try:
        return ast.parse(text).body
    except (SyntaxError, ValueError):
        return []  # Running the code reports it, with its line.


def _imported(text: str) -> Iterator[str]:
    for node in (node for statement in _statements(text) for node in ast.walk(statement)):
        if isinstance(node, ast.ImportFrom) and node.module:
            yield node.module
        elif isinstance(node, ast.Import | ast.ImportFrom):
            yield from (alias.name for alias in node.names if alias.name.isidentifier())


def run_code(code: Code) -> ModuleType:
    """Run a plug-in as a module of its own. Each version of it gets its own copy of its neighbours."""
    prefix, neighbours = f"simengine_plugin_{digest(code)}", code.get("neighbours", {})
    path = Path(code.get("path") or code["file"])

    def load(name: str, file: str, text: str) -> ModuleType:
        if name not in sys.modules:
            module = sys.modules[name] = ModuleType(name)
            module.__file__, module.__package__ = file, code.get("package", "")
            if neighbours:
                vars(module)["__builtins__"] = vars(builtins) | {"__import__": import_beside}
            linecache.cache[file] = (len(text), None, text.splitlines(True), file)
            try:
                exec(compile(text, file, "exec", dont_inherit=True), vars(module))
            except BaseException:
                del sys.modules[name]
                raise
        return sys.modules[name]

    def import_beside(
        name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> Any:
        if name in neighbours:
            file = str(path.parent / f"{name}.py")
            return load(f"simengine_neighbour_{prefix}_{name}", file, neighbours[name])
        if level and not name and set(fromlist) <= neighbours.keys():
            folder = ModuleType(prefix)
            vars(folder).update({one: import_beside(one) for one in fromlist})
            return folder
        return __import__(name, globals, locals, fromlist, level)

    return load(prefix, str(path), code["text"])


def code_of(value: Any) -> Code:
    """The code behind a class or function that was passed as an object."""
    module, name = inspect.getmodule(value), getattr(value, "__name__", "")
    main = module is not None and module.__name__ == "__main__"
    try:
        if main and getattr(module, name, None) is value:
            # Never the whole script or notebook: it starts the study, and may hold a key.
            file = getattr(module, "__file__", None)
            cells = [inspect.getsource(module)] if file else getattr(module, "In", [])  # type: ignore[arg-type]
            text = _definition(name, cells)
            beside = _neighbours(Path(file or "notebook.py"), text)
            return {"file": text and Path(file or "notebook.py").name, "text": text, "name": name} | beside
        if main or module is None or not getattr(module, "__file__", None):
            return {"file": "", "text": inspect.getsource(value), "name": name}
        path, text = Path(inspect.getfile(value)), inspect.getsource(module)
    except (OSError, TypeError):
        return {"file": "", "text": "", "name": name}
    beside = {"package": module.__package__} if module.__package__ else _neighbours(path, text)
    return {"file": path.name, "text": text, "name": name} | beside


def _definition(name: str, cells: list[str]) -> str:
    """The latest statement that defines the name, after those that define what it uses."""
    found = [(statement, cell) for cell in cells for statement in _statements(cell)]
    bound = [set(_binds(statement)) for statement, _ in found]
    texts: list[str] = []
    seen: set[int] = set()

    def add(name: str, end: int) -> None:
        at = next((at for at in reversed(range(end)) if name in bound[at]), None)
        if at is None or at in seen:
            return
        seen.add(at)
        statement, cell = found[at]
        first = min(node.lineno for node in (statement, *getattr(statement, "decorator_list", ())))
        whole = isinstance(statement, ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef)
        lines = cell.split("\n")[first - 1 : statement.end_lineno]
        text = "\n".join(lines) if whole else ast.unparse(statement)
        compiled = compile(text, "", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
        for used in dict.fromkeys(_uses(compiled)):
            if used not in bound[at] or not whole:
                add(used, at if used in bound[at] else len(found))
        texts.append(text)

    add(name, len(found))
    return "".join(f"{text}\n\n" for text in texts)


def _binds(node: ast.AST) -> Iterator[str]:
    if isinstance(node, ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
        yield node.name
    elif isinstance(node, ast.alias):
        yield node.asname or node.name.partition(".")[0]
    elif isinstance(getattr(node, "ctx", None), ast.Store):
        while isinstance(node, ast.Subscript | ast.Attribute):
            node = node.value
        yield from (one.id for one in ast.walk(node) if isinstance(one, ast.Name))
    elif not isinstance(node, ast.comprehension):
        for child in ast.iter_child_nodes(node):
            yield from _binds(child)


def _uses(code: CodeType) -> Iterator[str]:
    yield from (
        one.argval for one in dis.get_instructions(code) if one.opname in ("LOAD_GLOBAL", "LOAD_NAME")
    )
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _uses(constant)
