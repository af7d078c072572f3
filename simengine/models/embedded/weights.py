"""Finding a model's GGUF file: on disk, on the hub, or by converting one of a few models once."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from simengine.digests import digest, file_checksum
from simengine.errors import ModelError
from simengine.observer import Observer

_CONVERTIBLE = {
    **{f"HuggingFaceTB/SmolLM2-{size}-Instruct": ["model.safetensors"] for size in ("135M", "360M", "1.7B")},
    "ibm-granite/granite-3.3-2b-instruct": [f"model-0000{shard}-of-00002.safetensors" for shard in (1, 2)],
}
"""Models that their makers do not give as GGUF under this name, with the files of their weights."""
_PREFERRED = ("q4_k_m", "q8_0")
_TOY_BYTES = 500_000_000
_RECURRENT = ("ssm.", "wkv.", "shortconv.")


def cache_folder() -> Path:
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    folder = Path(os.environ.get("SIMENGINE_CACHE") or home / "simengine")
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def find_weights(name: str, observer: Observer) -> Path:
    """`name` is a path, `owner/repo`, `owner/repo:QUANT` or `owner/repo/file.gguf`."""
    path = Path(name)
    if not path.is_file():
        on_hub = re.fullmatch(r"\w[\w.-]*/[\w.-]+(:[\w.-]+|/.+\.gguf)?", name)
        if not on_hub or re.fullmatch(r"[^/]+/[^/]+\.gguf", name):
            raise ModelError(f"There is no file {name}. Give model.name a GGUF file's path or a hub name.")
        path = _converted(name, observer) if name in _CONVERTIBLE else _downloaded(name)
    with path.open("rb") as file:
        if file.read(4) != b"GGUF":
            raise ModelError(f"{path} is not a GGUF file. Download it again, or correct model.name.")
    return path


def is_toy(weights: Path) -> bool:
    return weights.stat().st_size < _TOY_BYTES


def checksum(weights: Path) -> str:
    """The file's SHA-256, worked out once for each state of the file."""
    return _cached(["checksum", _state(weights)], lambda: file_checksum(weights))


class Layout(NamedTuple):
    trained_window: int
    bytes_a_token: int
    """Of llama.cpp's cache, at most. 0 for a model with recurrent layers, or layers of several shapes."""


def layout(weights: Path) -> Layout:
    def compute() -> str:
        from gguf import GGUFReader

        try:
            fields = GGUFReader(weights).fields
            family = fields["general.architecture"].contents() + "."
            own = [name for name in fields if name.startswith(family)]
            facts = {name.removeprefix(family): fields[name].contents() for name in own}
            return f"{facts['context_length']} {_bytes_a_token(facts)}"
        except (ValueError, KeyError, IndexError):
            raise ModelError(
                f"{weights} is damaged, or is not a language model. Download it again."
            ) from None

    return Layout(*map(int, _cached(["layout", _state(weights)], compute).split()))


def _bytes_a_token(facts: dict[str, Any]) -> int:
    heads = facts.get("attention.head_count")
    kept_heads = facts.get("attention.head_count_kv", heads)
    recurrent = any(name.startswith(_RECURRENT) for name in facts)
    if recurrent or not (isinstance(heads, int) and isinstance(kept_heads, int) and heads):
        return 0
    usual = facts["embedding_length"] // heads
    width = sum(facts.get(f"attention.{part}_length", usual) for part in ("key", "value"))
    return 2 * width * kept_heads * facts["block_count"]


def _state(file: Path) -> str:
    return f"{file.resolve()} {file.stat().st_size} {file.stat().st_mtime_ns}"


def _cached(key: object, compute: Callable[[], str], is_valid: Callable[[str], bool] = bool) -> str:
    note = cache_folder() / f"{digest(key)}.txt"
    if not (note.exists() and is_valid(note.read_text(encoding="utf-8"))):
        _write_atomically(note, lambda draft: draft.write_text(compute(), encoding="utf-8"))
    return note.read_text(encoding="utf-8")


def _write_atomically(target: Path, write: Callable[[Path], object]) -> None:
    """A process that is killed halfway leaves no half file under the final name."""
    with TemporaryDirectory(dir=target.parent) as folder:
        write(Path(folder, target.name))
        Path(folder, target.name).replace(target)


def _converted(name: str, observer: Observer) -> Path:
    target = cache_folder() / f"{name.partition('/')[2]}-Q8_0.gguf"
    if not target.exists():
        from simengine.models.embedded.convert import SETTINGS_FILES, convert

        observer.notice(f"Fetching {name}, and converting it once to {target}.")
        (source,) = {_fetch(name, file).parent for file in (*SETTINGS_FILES, *_CONVERTIBLE[name])}
        with observer.task("Converting") as advance:
            _write_atomically(target, lambda draft: convert(source, _CONVERTIBLE[name], draft, advance))
    return target


def _downloaded(name: str) -> Path:
    owner, repo, *file = name.partition(":")[0].split("/", 2)
    repository = f"{owner}/{repo}"

    def download() -> str:
        chosen = file[0] if file else _choose(repository, name.partition(":")[2].lower())
        shards = re.fullmatch(r"(.*)-00001-of-(\d{5})\.gguf", chosen)
        for number in range(2, int(shards[2]) + 1) if shards else ():
            _fetch(repository, chosen.replace("-00001-of-", f"-{number:05}-of-"))
        return str(_fetch(repository, chosen))

    # Remembering the file keeps later runs offline, and on the same weights.
    return Path(_cached(name, download, os.path.exists))


def _choose(repository: str, quantisation: str) -> str:
    from huggingface_hub import list_repo_files

    try:
        listed = list_repo_files(repository)
    except Exception as error:
        raise _unreachable(repository, error) from None
    files = sorted(file for file in listed if file.endswith(".gguf") and "mmproj" not in file)
    for wanted in [quantisation] if quantisation else [*_PREFERRED, ""]:
        if matches := [file for file in files if wanted in file.lower()]:
            return matches[0]
    remedy = f"It has: {', '.join(files)}." if files else "Name a repository of GGUF files, or set base_url."
    raise ModelError(f"{repository} has no such GGUF file. {remedy}")


def _fetch(repository: str, file: str) -> Path:
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(repository, file))
    except Exception as error:
        raise _unreachable(repository, error) from None


def _unreachable(repository: str, error: Exception) -> ModelError:
    return ModelError(
        f"Cannot fetch {repository} from the Hugging Face hub ({str(error).strip().splitlines()[0]}). "
        "Check the name and the connection, give the path of a GGUF file, or set model.base_url "
        "if a server runs this model."
    )
