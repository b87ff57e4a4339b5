from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from crowdbench.core.util.errors import InputError
from crowdbench.userdata.item_files.feature_file import open_features
from crowdbench.userdata.item_files.feature_table import FeatureTable
from crowdbench.userdata.tables.side_files import SideFileReader
from crowdbench.userdata.tables.table import read_table

FILES = Path(__file__).with_name("files")


def read_numbers(table, columns):
    return FeatureTable.of_file(table).numbers(columns)


def numbers(tmp_path, cells, separator):
    path = tmp_path / "features.csv"
    rows = [f"id{separator}size", *(f'i{row}{separator}"{cell}"' for row, cell in enumerate(cells))]
    path.write_text("\n".join(rows), encoding="utf-8")
    return read_numbers(read_table(path), ["size"])[:, 0]


@pytest.mark.parametrize(
    ("cells", "separator", "expected"),
    [
        (["1.5", "-2e-3", "", "NA"], ",", [1.5, -0.002, np.nan, np.nan]),
        (["1,5", "−2", "1.234,5", "1,5E-1"], ";", [1.5, -2, 1234.5, 0.15]),
        (["1,234", "5"], ";", [1.234, 5]),
        (["0,125", "1,234"], "\t", [0.125, 1.234]),
        (["1,234.5", "1,234"], ",", [1234.5, 1234]),
        (["1\u00a0234,5", "TRUE"], ";", [1234.5, 1]),
    ],
)
def test_numbers_as_spreadsheets_write_them(cells, separator, expected, tmp_path):
    np.testing.assert_allclose(numbers(tmp_path, cells, separator), expected)


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["5", "1,234"], "line 3.*decimals or thousands"),
        (["1.5", "1,5"], "line 3.*decimals or thousands"),
        (["1", "about 2"], "line 3: 'about 2' in column 'size' is not a number"),
    ],
)
def test_doubtful_numbers_are_refused(cells, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        numbers(tmp_path, cells, ",")


def test_floats_survive_the_passage_through_text():
    values = np.random.default_rng(0).normal(size=(20, 2)) * [1e-30, 1e30]
    assert np.array_equal(
        read_numbers(read_table(pd.DataFrame(values, columns=["a", "b"])), ["a", "b"]), values
    )


def column_a(tmp_path, text):
    (tmp_path / "f.csv").write_text(text)
    return read_numbers(read_table(tmp_path / "f.csv", header_row=1), ["a"])[:, 0].tolist()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a;b\n3.120;5,90\n980;1\n", [3120, 980]),
        ("a\tb\n3.120\t5,90\n", [3120]),
        ("a;b\n3,120;5.90\n", [3120]),
        ('a,b\n"3,120",5.90\n', [3120]),
        ("a;b\n3.120;5.90\n", [3.12]),
        ("a\tb\n3,120\t5,90\n", [3.12]),
        ("a,b\n3.120,5\n", [3.12]),
        ("a;b\n3.120;5,90\n0.5;1\n", [3.12, 0.5]),
        ("a;b\n1 234 567;5\n", [1234567]),
    ],
)
def test_a_doubtful_mark_is_read_as_the_other_columns_show(tmp_path, text, expected):
    assert column_a(tmp_path, text) == expected


@pytest.mark.parametrize("text", ["a;b\n3.120;5\n", "a;b;c\n3.120;5,90;0.5\n", 'a,b\n3.120,"1,2"\n'])
def test_a_doubtful_mark_is_refused_where_they_do_not(tmp_path, text):
    with pytest.raises(InputError, match=r"line 2.*'3.120'.*decimals or thousands"):
        column_a(tmp_path, text)


def test_text_in_a_workbook_is_doubted_too(tmp_path):
    pd.DataFrame({"a": ["3.120"], "b": ["5,90"]}).to_excel(tmp_path / "f.xlsx", index=False)
    table = read_table(tmp_path / "f.xlsx", header_row=1)
    with pytest.raises(InputError, match="decimals or thousands"):
        read_numbers(table, ["a", "b"])
    assert read_numbers(read_table(pd.DataFrame({"a": [3.125], "b": ["1,2"], "c": [0.5]})), ["a"]) == 3.125


@pytest.mark.parametrize(
    ("cell", "value"), [("−1.5", -1.5), ("1\u00a0560", 1560), (".5", 0.5), ("+5.", 5), ("2E3", 2000)]
)
def test_an_unusual_number_does_not_turn_the_first_row_into_a_header(tmp_path, cell, value):
    (tmp_path / "f.csv").write_text(f"x,{cell},4\ny,2,5\nz,3,6\n", encoding="utf-8")
    sheet = open_features(tmp_path / "f.csv", None, None, SideFileReader("inputs", {}))
    assert sheet.ids == ["x", "y", "z"] and sheet.numbers(["2"])[0, 0] == value


def test_a_mistake_in_the_first_row_is_named_and_no_header(tmp_path):
    (tmp_path / "f.csv").write_text("x,about 1,4\ny,2,5\nz,3,6\n")
    sheet = open_features(tmp_path / "f.csv", None, None, SideFileReader("inputs", {}), known_ids=["x", "y"])
    with pytest.raises(InputError, match="line 1: 'about 1'"):
        sheet.numbers(sheet.columns)


def test_predictions_do_not_depend_on_thousands_points(cli, tmp_path):
    model = tmp_path / "model"
    data = ["--annotations", FILES / "feat_labels.csv", "--inputs", FILES / "feat.csv"]
    assert cli("fit", *data, "--epochs", 2, "--out", model).status == 0
    plain, points = (
        cli("predict", model, "--inputs", FILES / f"predict_thousands_{form}.csv")
        for form in ("plain", "points")
    )
    assert plain.status == 0 and points.out == plain.out and "'1.560' as 1560" in points.err

    with pd.ExcelWriter(tmp_path / "new.xlsx") as book:
        pd.DataFrame({"notes": ["none"]}).to_excel(book, sheet_name="About", index=False)
        table = pd.read_csv(FILES / "predict_thousands_plain.csv", sep=";", decimal=",")
        table.to_excel(book, sheet_name="New", index=False)
    for sheet in ("New", "inputs=New"):
        assert cli("predict", model, "--inputs", tmp_path / "new.xlsx", "--sheet", sheet).out == plain.out


def test_columns_that_are_read_together_keep_their_own_marks_and_order():
    cells = {
        "a": ["1,5", "NA"],
        "b": ["2.5", "1,234.5"],
        "word": ["x", "y"],
        "c": ["−3", "true"],
        "d": ["", "0,25"],
    }
    found = read_numbers(read_table(pd.DataFrame(cells)), ["d", "b", "a", "c"])
    np.testing.assert_array_equal(found, [[np.nan, 2.5, 1.5, -3], [0.25, 1234.5, np.nan, 1]])
