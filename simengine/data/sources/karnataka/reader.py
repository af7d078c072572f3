"""The Karnataka villages of Banerjee, Chandrasekhar, Duflo and Jackson."""

import re
import zipfile
import zlib
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any, Literal

import numpy as np
import pandas as pd
from pydantic import field_validator, model_validator

from simengine.data.formats import Table, fold, read_table
from simengine.data.sources.karnataka import survey
from simengine.data.sources.source import DataPath, Source
from simengine.engine.world import Attribute, Dataset, Tie, Truth, World
from simengine.errors import DataError, StudyError, suggest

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


CITATION = (
    'Banerjee, Chandrasekhar, Duflo and Jackson, "The Diffusion of Microfinance", Science, 2013. '
    "Data: Harvard Dataverse, doi:10.7910/DVN/U3BIHX."
)
UNION = "allVillageRelationships"
RELATIONS = (
    *(UNION, "andRelationships", "borrowmoney", "giveadvice", "helpdecision", "keroricecome", "keroricego"),
    *("lendmoney", "medic", "nonrel", "rel", "templecompany", "visitcome", "visitgo"),
)
VILLAGES = range(1, 78)
NEVER_RELEASED = (13, 22)


class _Unloadable(Exception):
    """One village cannot be used. The message says why."""


class Karnataka(Source):
    open_names = True

    path: DataPath
    relation: str = UNION
    level: Literal["person", "household"] = "person"
    individuals: DataPath | None = None
    """The respondents' table as .dta or .csv, if not the archive's own."""
    surveyed_only: bool = False
    """At household level, leave out households in which nobody was asked about ties."""
    microfinance: bool = False
    """Households of the 43 villages in the diffusion study, with whether each `joined` as truth."""

    @model_validator(mode="before")
    @classmethod
    def _take_up_is_by_household(cls, values: dict[str, Any]) -> dict[str, Any]:
        if values.get("microfinance") and values.get("level", "household") != "household":
            raise ValueError("microfinance take-up is known by household only, so leave out level")
        return values | {"level": "household"} if values.get("microfinance") else values

    @field_validator("relation")
    @classmethod
    def _known_relation(cls, relation: str) -> str:
        known = {name.lower(): name for name in RELATIONS}
        known |= {"union": UNION, "intersection": "andRelationships"}
        if relation.lower() not in known:
            raise ValueError(f"the survey has no such relation. {suggest(relation, RELATIONS)}")
        return known[relation.lower()]

    def load(self) -> Dataset:
        wanted = self._wanted()
        dataset = Dataset([], {}, citation=CITATION)
        skipped: dict[str, list[str]] = {}
        with closing(Archive(self.path)) as archive:
            if self.microfinance:
                wanted = self._reached(archive, wanted)
            table = self._table(archive, wanted, dataset.notes)
            columns = survey.attribute_columns(table)
            rows = table.groupby("village").indices
            for village in wanted:
                try:
                    if village not in rows:
                        raise _Unloadable("never released" if village in NEVER_RELEASED else "no survey rows")
                    world, truth = self._village(archive, village, table, columns, rows[village].tolist())
                except _Unloadable as reason:
                    skipped.setdefault(str(reason), []).append(str(village))
                    continue
                dataset.worlds.append(world)
                dataset.truths[world.name] = truth
        reasons = [
            f"Could not load village{'s' if len(names) > 1 else ''} {', '.join(names)}: {reason}."
            for reason, names in skipped.items()
        ]
        if not dataset.worlds:
            raise DataError(f"{' '.join(reasons)} That leaves none: check data.worlds and data.path.")
        dataset.notes += reasons
        return dataset

    def _wanted(self) -> Sequence[int]:
        if self.worlds is None:
            return VILLAGES
        for name in self.worlds or [""]:
            if not name.isdecimal() or int(name) not in VILLAGES:
                raise StudyError(f"There is no village '{name}'. In data.worlds, list numbers from 1 to 77.")
        return list(dict.fromkeys(map(int, self.worlds)))

    def _reached(self, archive: Archive, wanted: Sequence[int]) -> Sequence[int]:
        """The archive has take-up for six more villages, which its authors left out of their analysis."""
        table = read_table(archive.read("cross_sectional.dta"), name="cross_sectional.dta")
        reached = _whole_numbers(table, table.column("village")).tolist()
        if self.worlds is not None and (others := [one for one in wanted if one not in reached]):
            names = ", ".join(map(str, reached))
            raise StudyError(f"Village {others[0]} is not in the microfinance study. Choose from: {names}.")
        return [one for one in wanted if one in reached]

    @property
    def _id_column(self) -> str:
        return "pid" if self.level == "person" else "hhid"

    @property
    def _ranking(self) -> dict[str, str]:
        return survey.PERSON_RANKING if self.level == "person" else survey.HOUSEHOLD_RANKING

    def _table(self, archive: Archive, wanted: Sequence[int], notes: list[str]) -> pd.DataFrame:
        name, content = self._table_file(archive)
        keys = list(dict.fromkeys(["village", "adjmatrix_key", "hhid", self._id_column]))
        read = read_table(content, name=name, expect=keys)
        spelling = {fold(column): column for column in (*keys, *survey.COLUMNS)}
        columns = {spelling.get(fold(column), column.lower()): cells for column, cells in read.cells.items()}
        table = pd.DataFrame(columns, dtype=object)
        needed = [*keys, *(column for column in self._ranking.values() if column != "roof")]
        if missing := [column for column in needed if column not in table]:
            raise DataError(f"{name} has no column {', '.join(missing)}. Use the table as it was published.")
        for key in keys:
            table[key] = _whole_numbers(read, read.column(key))
        notes += read.notes
        table = table[table["village"].isin(wanted)]
        if self.level == "household" and self.surveyed_only:
            table = table[read.numbers(read.column("hhsurveyed"))[table.index] == 1]
        repeated = table.duplicated(["village", self._id_column])
        for village, one in table.loc[repeated, ["village", self._id_column]].to_numpy().tolist():
            notes.append(f"Village {village} lists {self.level} {one} twice. The first row is used.")
        return table[~repeated].sort_values(["village", "adjmatrix_key"], kind="stable")

    def _table_file(self, archive: Archive) -> tuple[str, bytes]:
        stem = "individual_characteristics" if self.level == "person" else "household_characteristics"
        path = self.individuals if self.level == "person" else None
        if path is None:
            inside = [name for name in (f"{stem}.dta", f"{stem}.csv") if name in archive]
            path = self.path.parent / f"{stem}.csv"
            if inside or not path.exists():
                name = inside[0] if inside else f"{stem}.dta"
                return name, archive.read(name)
        try:
            return path.name, path.read_bytes()
        except OSError as error:
            raise DataError(f"Cannot read {path}: {error.strerror}. Correct data.individuals.") from None

    def _village(
        self,
        archive: Archive,
        village: int,
        table: pd.DataFrame,
        columns: dict[str, list[Attribute]],
        rows: list[int],
    ) -> tuple[World, Truth]:
        ids, places, households = (
            table[column].to_numpy()[rows] for column in (self._id_column, "adjmatrix_key", "hhid")
        )
        ties = self._ties(archive, village, ids, places - 1)
        names = [*self._ranking, *(name for name in columns if name not in self._ranking)]
        info = {
            "place": "one village in rural Karnataka, India",
            "unit": self.level,
            "relation": self.relation,
            "ranked_attributes": list(self._ranking),
            "aliases": {column: name for column, name in survey.NAMES.items() if name in columns},
        }
        attributes = {name: [columns[name][row] for row in rows] for name in names}
        world = World(str(village), [str(one) for one in ids], attributes, info=info)
        known: dict[str, list[Attribute]] = {"household": [str(one) for one in households]}
        if self.microfinance:
            joined = archive.read(f"MF{village}.csv").split()
            key = archive.read(f"key_HH_vilno_{village}.csv").split()
            if set(joined) - {b"0", b"1"} or len(joined) != len(key):
                raise _Unloadable("the take-up file does not have one 0 or 1 for each household")
            known["joined"] = [int(joined[place - 1]) for place in places]
        return world, Truth(ties, known)

    def _ties(self, archive: Archive, village: int, ids: np.ndarray, places: np.ndarray) -> list[Tie]:
        suffix = f"{'HH_' if self.level == 'household' else ''}vilno_{village}.csv"
        if f"adj_{self.relation}_{suffix}" not in archive:
            raise _Unloadable(f"the archive has no {self.level}-level matrix for {self.relation}")
        matrix = _parse_matrix(archive.read(f"adj_{self.relation}_{suffix}"))
        if f"key_{suffix}" not in archive:
            raise _Unloadable("the archive has no key to the rows of the matrix")
        key = archive.read(f"key_{suffix}").decode("utf-8-sig", "replace").replace('"', "").split()
        if len(key) != len(matrix):
            raise _Unloadable("the matrix and its key differ in length, so its rows cannot be identified")
        if places.min() < 0 or places.max() >= len(matrix) or len(set(places)) < len(places):
            raise _Unloadable("the survey's adjmatrix_key does not fit the matrix")
        if self.level == "person" and [key[place] for place in places] != [str(one) for one in ids]:
            raise _Unloadable("the survey and the matrix's key disagree on who is in which row")
        among = matrix[places][:, places]
        low, high = np.nonzero(np.triu(among | among.T, 1))
        return list(zip(low.tolist(), high.tolist(), strict=True))


def _whole_numbers(table: Table, column: str) -> np.ndarray:
    # No key has a fraction, so 100,201 and 100.201 both have a thousands separator.
    plain = [one if one.isdecimal() else re.sub(r"[., ](?=\d{3}\b)", "", one) for one in table.ids(column)]
    numbers = replace(table, cells={column: plain}).numbers(column)
    if wrong := np.flatnonzero(~((numbers % 1 == 0) & (abs(numbers) < 2**53))).tolist():
        raise DataError(f"{table.where(*wrong)}: the {column} must be a whole number. Mend it.")
    return numbers.astype("int64")


def _parse_matrix(content: bytes) -> np.ndarray:
    """Every cell is one digit, so dropping the separators parses 130 MB of matrices in a moment."""
    rows = content.removeprefix(b"\xef\xbb\xbf").translate(None, b',;\t "').split()
    cells = np.frombuffer(b"".join(rows), np.uint8) - ord("0")
    if not rows or set(map(len, rows)) != {len(rows)} or cells.max() > 1:
        raise _Unloadable("the matrix is not a square of 0s and 1s")
    return cells.reshape(len(rows), len(rows))
