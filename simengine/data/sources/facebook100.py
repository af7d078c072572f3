"""The Facebook100 friendship networks: one .mat file for each school."""

from pathlib import Path

from simengine.data.sources.source import DataPath, Source
from simengine.engine.world import Attribute, Dataset, Truth, World
from simengine.errors import DataError, suggest

CITATION = "Traud, Mucha and Porter, Social Structure of Facebook Networks, arXiv:1102.2166"
_COLUMNS = ("status", "gender", "major", "minor", "dorm", "year", "high_school")
_RANKED = ("dorm", "year", "gender", "major", "status", "high_school", "minor")
_NOT_GIVEN = 0


class Facebook100(Source):
    open_names = True

    path: DataPath
    """One school's file, or a folder of them."""

    def load(self) -> Dataset:
        schools = [_read_school(file) for file in self._files()]
        truths = {world.name: truth for world, truth in schools}
        return Dataset([world for world, _ in schools], truths, citation=CITATION)

    def _files(self) -> list[Path]:
        if not self.path.exists():
            raise DataError(f"There is no {self.path}. Name a Facebook100 .mat file, or a folder of them.")
        files = [self.path]
        if self.path.is_dir():
            # The release keeps a list of the schools' names beside them, and macOS adds hidden twins.
            files = [one for one in sorted(self.path.glob("[!.]*.mat")) if one.stem != "schools"]
        if not files:
            raise DataError(f"{self.path} holds no .mat file. Name the folder with the Facebook100 files.")
        by_name = {file.stem: file for file in files}
        for name in self.worlds or ():
            if name not in by_name:
                raise DataError(f"{self.path} has no school '{name}'. {suggest(name, by_name)}")
        return [by_name[name] for name in self.worlds or by_name]


def _read_school(path: Path) -> tuple[World, Truth]:
    import numpy as np
    from scipy import io, sparse

    try:
        with path.open("rb") as file:
            content = io.loadmat(file, variable_names=["A", "local_info"])
    except Exception as error:  # SciPy raises errors of many kinds for a damaged file.
        raise DataError(
            f"Cannot read {path} as a MATLAB file ({error}). Fetch it again, or save it with save -v7."
        ) from None
    try:
        matrix = sparse.csc_array(content["A"], dtype=float)
        matrix.check_format()
        codes = content["local_info"].astype(float)
    except (KeyError, TypeError, ValueError):
        raise DataError(
            f"{path} is not a Facebook100 file, which holds the numeric matrices A and local_info. "
            "Name a school's file, such as Caltech36.mat."
        ) from None
    size = matrix.shape[0]
    if matrix.shape != (size, size) or codes.shape != (size, len(_COLUMNS)):
        raise DataError(
            f"In {path}, A has shape {matrix.shape} and local_info {codes.shape}. A must be square, and "
            f"local_info must have a row for each node, with the columns {', '.join(_COLUMNS)}."
        )
    if not (np.isfinite(matrix.data).all() and np.isfinite(codes).all() and (codes == codes.round()).all()):
        raise DataError(f"{path} holds a NaN, or a code that is not whole. Write 0 for what is not given.")
    low, high = sparse.triu(abs(matrix) + abs(matrix.T), k=1, format="csr").nonzero()
    columns = dict(zip(_COLUMNS, codes.astype(np.int64).T.tolist(), strict=True))
    attributes: dict[str, list[Attribute]] = {
        name: [None if code == _NOT_GIVEN else code for code in columns[name]] for name in _RANKED
    }
    info = {"place": "one American university, on Facebook in September 2005", "coded": True}
    world = World(path.stem, [str(row) for row in range(size)], attributes, info=info)
    return world, Truth(list(zip(low.tolist(), high.tolist(), strict=True)))
