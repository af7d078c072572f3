"""A page as one HTML file that loads nothing, and runs no script but its own."""

import re
from base64 import b64encode
from collections.abc import Iterator
from hashlib import sha256
from importlib.resources import files
from itertools import count
from typing import Any

from jinja2 import Environment, StrictUndefined
from markupsafe import Markup

import simengine
from simengine.document.blocks import Number, Page, Table
from simengine.document.figures import panel_svgs, swatch_svg
from simengine.document.words import number
from simengine.text import printable

_SET_APART = re.compile(r"(`simengine[^`]*`|[-+]?[\d.]{1,20} \[[-+\d.e]+, [-+\d.e]+\])")


def to_html(page: Page) -> str:
    template, style, script = (
        files(__package__).joinpath(f"template/page.{kind}").read_text(encoding="utf-8")
        for kind in ("html", "css", "js")
    )
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, finalize=_shown, trim_blocks=True, lstrip_blocks=True
    )
    return environment.from_string(template).render(
        page=page,
        version=simengine.__version__,
        style=Markup(style),
        script=Markup(script),
        script_hash=Markup(b64encode(sha256(script.encode()).digest()).decode()),
        pieces=_pieces,
        kind_of=lambda block: type(block).__name__,
        cells_of=_cells,
        panels=lambda figure: map(Markup, panel_svgs(figure)),
        swatch=lambda mark: Markup(swatch_svg(mark._replace(label=""))),
        next_figure=count(1).__next__,
        next_table=count(1).__next__,
    )


def _pieces(text: str) -> Iterator[tuple[str, str]]:
    """Prose in runs, each with how it is set: a command as code, and an interval on one line."""
    for at, piece in enumerate(_SET_APART.split(text)):
        yield (
            ("plain", piece)
            if at % 2 == 0
            else ("code", piece[1:-1])
            if piece[0] == "`"
            else ("whole", piece)
        )


def _shown(value: Any) -> Any:
    return value if isinstance(value, Markup) else "" if value is None else printable(str(value))


def _cells(table: Table) -> tuple[list[tuple[str, bool]], list[list[Any]]]:
    """The header, with whether each column is of numbers, and the rows. Empty columns are left out."""
    rows = [[number(one) if type(one) in (int, float) else one for one in row] for row in table.rows]
    kept = [at for at in range(len(table.header)) if any(row[at] for row in rows)]
    header = [(table.header[at], any(isinstance(row[at], Number) for row in rows)) for at in kept]
    return header, [[row[at] for at in kept] for row in rows]
