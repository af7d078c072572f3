"""Reading a written page, and models to make one from."""

from pathlib import Path

from bs4 import BeautifulSoup

import simengine as se
from simengine.log.database import Database
from simengine.log.reader import Reader
from simengine.observer import Observer
from simengine.reports.data import ReportData
from simengine.reports.study import study_document

SCRIPTED = {"name": "scripted"}
HOSTILE = [
    "<script>window.hacked=1</script>",
    '"><img src=x onerror="window.hacked=1">',
    "</text></svg></pre><style>*{display:none}</style>",
    "$\\frac{1}{$ and $x^2$",
    "_\x1b[31m\x00\u202e\uffff {{ 7*7 }} &amp; ]]>",
    "ಕನ್ನಡ 🙂 " + "long" * 60,
]


class Hostile(se.Source):
    """Its ids, values, columns, worlds and citation are all markup."""

    def load(self):
        nodes = [f"{HOSTILE[at % 6]}{at}" for at in range(24)]
        columns = {
            name: [HOSTILE[(at + shift) % 6] for at in range(24)] for shift, name in enumerate(HOSTILE)
        }
        truth = se.Truth([(at, (at + gap) % 24) for at in range(24) for gap in (1, 6)])
        worlds = [se.World(name, nodes, columns) for name in HOSTILE[:2]]
        return se.Dataset(worlds, {one.name: truth for one in worlds}, citation=HOSTILE[2], notes=HOSTILE)


def undrawn(log, public=False, world=None):
    """The page as data, which is quick."""
    with Database(log) as database:
        return study_document(ReportData(Reader(database), public, False, Observer()), world)


def parse(path):
    return BeautifulSoup(Path(path).read_text(encoding="utf-8"), "html.parser")


def table(page, title):
    """Its rows, each by the header."""
    (found,) = [one for one in page.select("[role=region]") if one["aria-label"] == title]
    header = [cell.text for cell in found.select("th")]
    return [
        dict(zip(header, (cell.text for cell in row("td")), strict=True)) for row in found.select("tbody tr")
    ]


def shows(text, value):
    """Whether the text starts with the value, rounded to the digits that it has."""
    number = text.split()[0].replace(",", "").lstrip("$")
    digits, _, power = number.partition("e")
    return abs(float(number) - value) <= 0.5001 * 10 ** (int(power or 0) - len(digits.partition(".")[2]))
