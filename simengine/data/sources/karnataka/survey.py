"""The survey's columns and codes, as attributes in plain values."""

import re
import unicodedata
from difflib import SequenceMatcher

import pandas as pd

from simengine.data.formats.ids import clean_id
from simengine.engine.world import Attribute

PERSON_RANKING = {
    "caste": "caste",
    "religion": "religion",
    "gender": "resp_gend",
    "mother_tongue": "mothertongue",
    "savings": "savings",
    "ration_card": "rationcard",
    "election_card": "electioncard",
    "ration_card_class": "rationcard_colour",
    "speaks_english": "english",
    "self_help_group": "shgparticipate",
    "household_status": "resp_status",
}
HOUSEHOLD_RANKING = {
    "caste": "castesubcaste",
    "religion": "hohreligion",
    "electricity": "electricity",
    "latrine": "latrine",
    "roof": "roof",
    "rooms": "room_no",
    "beds": "bed_no",
    "tenure": "ownrent",
}
NAMES = {column: name for ranking in (PERSON_RANKING, HOUSEHOLD_RANKING) for name, column in ranking.items()}
NAMES["educ"] = "education"
COLUMNS = (
    *NAMES,
    *("resp_id", "hhnum_in_village", "native_name", "native_type", "native_taluk", "native_district"),
    *("movecontact_res", "movecontact_hhid", "movecontact_pid", "movecontact_name", "res_time_yrs"),
    *("res_time_mths", "work_freq", "work_freq_type", "work_outside", "work_outside_freq", "shg_no"),
    "savings_no",
)
"""Those whose published spelling has to be restored if a header has spaces for underscores."""

# Ids give away households and row order, and being surveyed gives away having ties.
_HIDDEN = re.compile(
    r"village|adjmatrix_key|pid|hhid|resp_id|hhnum_in_village|hhsurveyed|movecontact_(hhid|pid|name)"
    r"|native_(name|taluk)|rooftype\d|unnamed.*|index|"
)
_UNKNOWN = re.compile(
    r"|nan|na|#?n/a|null|\.|-|missing|do not know|don't know|refuse to say|data has been removed.*"
    r"|-\d+|([789])\1{2,}"
)
_ROOFS = ("thatch", "tile", "stone", "sheet", "concrete")
_YES_NO = {"1": "yes", "0": "no"}
_CODES = {
    "gender": {"1": "man", "2": "woman", "male": "man", "female": "woman"},
    "household_status": {"head of household": "head", "spouse of head of household": "spouse"},
    "caste": {"obc": "OBC", "schedule caste": "Scheduled Caste", "schedule tribe": "Scheduled Tribe"},
    "mother_tongue": {"marati": "Marathi"},
    "electricity": {"yes, private": "private", "yes, government": "government"},
    "leader": _YES_NO,
}
_PROPER_NOUNS = {"caste", "religion", "mother_tongue", "subcaste", "native_district", "otherlang"}
_NUMBERS = {
    *("age", "res_time_yrs", "res_time_mths", "work_freq", "work_outside_freq", "shg_no", "savings_no"),
    *("rooms", "beds"),
}


def attribute_columns(table: pd.DataFrame) -> dict[str, list[Attribute]]:
    """Every column that an agent may be shown, cleaned, under its attribute name."""
    if "rooftype1" in table:
        flags = table[[f"rooftype{number}" for number in range(1, 6)]].map(clean_id).to_numpy() == "1"
        table = table.assign(roof=[_ROOFS[row.argmax()] if row.any() else "other" for row in flags])
    columns = {}
    for column in table:
        if not _HIDDEN.fullmatch(column):
            name = NAMES.get(column, column)
            codes, values = pd.factorize(table[column])
            known = set(values) if name in PERSON_RANKING and name != "ration_card_class" else set()
            values = [one[:-1] if one.endswith(".") and one[:-1] in known else one for one in values]
            cleaned = [*(_clean(name, value) for value in values), None]
            columns[name] = [cleaned[code] for code in codes.tolist()]
    return columns


def _clean(name: str, raw: str) -> Attribute:
    text = " ".join(unicodedata.normalize("NFKC", raw).split()).lower()
    text = re.sub(r"^(\d+),(\d\d?)$", r"\1.\2", clean_id(text))
    if _UNKNOWN.fullmatch(text):
        return None
    if text in _CODES.get(name, ()):
        return _CODES[name][text]
    if re.fullmatch(r"\d+(\.\d+)?", text):
        # A number among worded answers is a code that the codebook does not explain.
        return (int(text) if text.isdecimal() else float(text)) if name in _NUMBERS else None
    if name == "ration_card_class":
        return _card_class(text)
    return text.title() if name in _PROPER_NOUNS else text


def _card_class(text: str) -> str:
    """The 39 spellings in the survey, as a poverty class where one is named and else as a colour."""
    words = text.replace(".", "").split()
    for known in ("APL", "BPL", "yellow", "green", "blue", "red", "white", "pink", "orange"):
        if known.lower() in words:
            return known
    for scheme in ("Akshaya", "Antyodaya"):
        if SequenceMatcher(None, scheme.lower(), text).ratio() >= 0.7:
            return scheme
    return "orange" if text == "kesari" else "other"
