"""The layer that feature tables share with label files."""

import csv
import io
from unittest import mock

import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

from crowdbench.userdata.tables import cells
from crowdbench.userdata.tables.delimited import read_delimited
from crowdbench.userdata.tables.table import read_table
from crowdbench.userdata.tables.values import clean_ids, match_classes


def test_a_first_row_of_measurements_is_no_header(tmp_path):
    (path := tmp_path / "features.csv").write_text("a.jpg,0.5,1.25\nb.jpg,0.7,2.5\n")
    table = read_table(path)
    assert (table.has_header, list(table.cells["1"])) == (False, ["a.jpg", "b.jpg"])


def test_ids_lose_a_float_ending_only_if_all_have_one():
    assert list(clean_ids(pd.Series(["7.0", "12.0"]), "ids")) == ["7", "12"]
    assert list(clean_ids(pd.Series(["7.0", "7", "007", "7.1"]), "ids")) == ["7.0", "7", "007", "7.1"]


def test_labels_match_classes_in_any_spelling():
    labels, names = match_classes(["CAT", "2.0", "", "bird"], ("2", "cat"))
    assert (list(labels), names) == ([1, 0, -1, 2], ("2", "cat", "bird"))
    assert list(match_classes(["a", "A"], ("A", "a"))[0]) == [1, 0]


@given(st.lists(st.sampled_from(["a", "é", " ", ",", ",", "\n", "\n", "\r", "\r\n", "\x85"])).map("".join))
@settings(max_examples=60)
def test_text_is_split_as_the_csv_module_does_in_blocks_of_any_size(text):
    rows = enumerate(csv.reader(io.StringIO(text, newline="")), start=1)
    expected = {
        line: [cell.strip(" ") for cell in row] if row[1:] or "".join(row).strip() else []
        for line, row in rows
    }
    for size in (2, 1000):
        with mock.patch.object(cells, "_BLOCK", size):
            grid = read_delimited(text.encode(), "file", ",")
        found = zip(grid.cells.index, grid.cells.to_numpy().tolist(), grid.widths, strict=True)
        assert {line: row[:width] for line, row, width in found} == expected
