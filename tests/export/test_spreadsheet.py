import csv

from hypothesis import given
from hypothesis import strategies as st

from simengine.text import inert, unique_names, write_csv

TEXT = st.text("=+-@'\" \t\r\n,;a1.é", min_size=1, max_size=6)


@given(st.lists(st.tuples(TEXT, st.floats(allow_nan=False)), min_size=1, max_size=8))
def test_cells_come_back_whole_and_none_is_a_formula(tmp_path_factory, cells):
    path = tmp_path_factory.getbasetemp() / "cells.csv"
    write_csv(path, [{"=text": text, "number": number} for text, number in cells])
    with path.open(encoding="utf-8-sig", newline="") as file:
        header, *found = csv.reader(file)
    assert header == ["'=text", "number"]
    assert [(text.removeprefix("'"), float(number)) for text, number in found] == cells
    for text, _ in found:
        assert not text.lstrip().startswith(("=", "+", "-", "@")) or float(text) < 0


def test_a_cell_never_overflows():
    assert len(inert("a" * 40_000)) == 32_767


def test_names_are_made_unique():
    assert unique_names(["a", "a_2", "a"]) == ["a", "a_2", "a_3"]
