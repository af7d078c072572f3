"""A new workspace, with an example that runs as it is."""

from pathlib import Path

from simengine.errors import StudyError

_TEMPLATE = Path(__file__).parents[1] / "template"
_IGNORED = "# Logs hold people's attributes and ties, and .env holds keys.\ncache/\n.env\n__pycache__/\n"


def init(folder: str | Path) -> list[Path]:
    """Write the workspace's files into the folder, and return those written. None is ever replaced."""
    root = Path(folder).expanduser()
    sources = sorted(one for one in _TEMPLATE.rglob("*.*") if one.suffix in (".toml", ".py", ".csv", ".md"))
    files = {root / one.relative_to(_TEMPLATE): one.read_bytes() for one in sources}
    files[root / ".gitignore"] = _IGNORED.encode()
    new = [path for path in files if not (path.exists() or path.is_symlink())]
    try:
        (root / "cache").mkdir(parents=True, exist_ok=True)
        for path in new:
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(files[path])
    except OSError as error:
        raise StudyError(
            f"Cannot make a workspace in {root}: {error.strerror}. Name another folder."
        ) from None
    return new
