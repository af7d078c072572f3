"""The files of the archive by name, whether it is a zip or an unpacked folder."""

import zipfile
import zlib
from pathlib import Path, PurePosixPath

from simengine.errors import DataError

_DOWNLOAD = "datav4.0.zip from the Harvard Dataverse (doi:10.7910/DVN/U3BIHX)"


class Archive:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._zip: zipfile.ZipFile | None = None
        if not path.exists():
            raise DataError(f"There is no {path}. Download {_DOWNLOAD}, and point data.path at it.")
        if path.is_dir():
            members = [file.relative_to(path).as_posix() for file in path.rglob("*.*")]
        else:
            try:
                self._zip = zipfile.ZipFile(path)
            except (zipfile.BadZipFile, OSError, NotImplementedError) as error:
                raise self._damaged(error) from None
            members = self._zip.namelist()
        self._members: dict[str, list[str]] = {}
        for member in sorted(members):
            self._members.setdefault(PurePosixPath(member.replace("\\", "/")).name.lower(), []).append(member)

    def __contains__(self, name: str) -> bool:
        return name.lower() in self._members

    def read(self, name: str) -> bytes:
        if name not in self:
            raise DataError(f"{self.path} has no {name}. Point data.path at {_DOWNLOAD}, or at its folder.")
        members = self._members[name.lower()]
        try:
            copies = [self._zip.read(one) if self._zip else (self.path / one).read_bytes() for one in members]
        except (zipfile.BadZipFile, zlib.error, OSError, EOFError, RuntimeError, ValueError) as error:
            raise self._damaged(error) from None
        if any(copy != copies[0] for copy in copies[1:]):
            raise DataError(f"{self.path} holds different copies of {name}: {', '.join(members)}. Keep one.")
        return copies[0]

    def close(self) -> None:
        if self._zip:
            self._zip.close()

    def _damaged(self, error: Exception) -> DataError:
        return DataError(f"{self.path} is damaged or not a zip file ({error}). Download {_DOWNLOAD} again.")
