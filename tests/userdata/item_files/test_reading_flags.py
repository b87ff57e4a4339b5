"""The flags for opening a file reach features and true labels, also where the files differ."""

from pathlib import Path

import pandas as pd
import pytest

from crowdbench.cli.reader_options import TableFlags
from crowdbench.core.util.errors import InputError
from crowdbench.userdata.item_files.dataset import FileDataset, joined_data

IDS = [f"я{number}" for number in range(5)]
CLASSES = ["кот", "пёс", "кот", "пёс", "кот"]
TABLES = {
    "labels": pd.DataFrame({"item": IDS, "annotator": "w", "label": CLASSES}),
    "inputs": pd.DataFrame({"id": IDS, "note": "a: b", "a": [0.5, 1.5, 2, 3, 4], "b": [5, 6, 7, 8.5, 9]}),
    "truth": pd.DataFrame({"item": IDS, "truth": CLASSES}),
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(role, title="", encoding="utf-8", **options):
    Path(role).write_text(title + TABLES[role].to_csv(index=False, lineterminator="\n", **options), encoding)
    return role


def workbook(name, **sheets):
    with pd.ExcelWriter(name) as book:
        for title, role in sheets.items():
            TABLES.get(role, pd.DataFrame({"about": ["us"]})).to_excel(book, sheet_name=title, index=False)
    return name


def content(*files, **options):
    joined = joined_data(FileDataset(*files, **options))
    return (
        joined.crowd.item_ids,
        joined.crowd.class_names,
        joined.truth.tolist(),
        joined.inputs.values.tolist(),
    )


EXPECTED = (tuple(IDS), ("кот", "пёс"), [0, 1, 0, 1, 0], [[0.5, 5], [1.5, 6], [2, 7], [3, 8.5], [4, 9]])
WAYS = [
    ({"encoding": "mac-cyrillic"}, {"encoding": "mac-cyrillic"}),
    ({"encoding": "utf-16-be"}, {"encoding": "utf-16-be"}),
    ({"sep": "¦"}, {"separator": "¦"}),
    ({"sep": ":"}, {"separator": ":"}),
    ({"title": "file,label\nby us,today\n"}, {"header_row": 3}),
]


@pytest.mark.parametrize(("saved", "flags"), WAYS)
def test_a_flag_reaches_files_that_were_saved_alike(saved, flags):
    assert content(*(save(role, **saved) for role in TABLES), **flags) == EXPECTED


@pytest.mark.parametrize(
    ("saved", "flags"), [*WAYS, ({"header": False}, {"header_row": 0, "layout": "long"})]
)
def test_a_flag_leaves_files_alone_that_were_saved_otherwise(saved, flags):
    assert content(save("labels", **saved), save("inputs"), save("truth"), **flags) == EXPECTED


@pytest.mark.parametrize(("saved", "flags"), WAYS)
def test_a_flag_for_one_role_reaches_no_other(saved, flags):
    assert content(save("labels"), save("inputs", **saved), save("truth"), for_inputs=flags) == EXPECTED
    assert content(save("labels"), save("inputs"), save("truth", **saved), for_truth=flags) == EXPECTED


def test_the_labels_comma_does_not_split_decimal_commas():
    inputs = save("inputs", sep=";", decimal=",", float_format="%.1f", header=False)
    assert content(save("labels"), inputs, save("truth"), separator=",") == EXPECTED


def test_a_sheet_is_chosen_in_each_workbook_that_has_several():
    books = [workbook(f"{role}.xlsx", About=None, Data=role) for role in TABLES]
    assert content(*books, sheet="Data") == EXPECTED
    assert content(books[0], workbook("one.xlsx", Other="inputs"), save("truth"), sheet="Data") == EXPECTED
    with pytest.raises(InputError, match=r"truth\.xlsx has the sheets.*--sheet truth=VALUE"):
        content(save("labels"), save("inputs"), books[2])
    with pytest.raises(InputError, match=r"'Data'.*two\.xlsx.*--sheet inputs=VALUE"):
        content(books[0], workbook("two.xlsx", About=None, Other="inputs"), sheet="Data")


def test_one_workbook_can_hold_everything(cli):
    book = workbook("all.xlsx", **{"a=b": "labels", "Features": "inputs", "Gold": "truth"})
    flags = TableFlags(sheet=["a=b", "inputs=Features", "truth=Gold"]).given()
    assert content(book, book, book, **flags) == EXPECTED
    assert "'-1'" in cli("aggregate", book, "--header-row", "truth=-1").err


def test_the_encoding_reaches_lists_of_ids():
    Path("ids").write_text("\n".join(IDS), "mac-cyrillic")
    Path("list").write_text("\n".join(CLASSES), "mac-cyrillic")
    files = save("labels", encoding="mac-cyrillic"), save("inputs"), "list"
    assert content(*files, row_ids={"list": "ids"}, encoding="mac-cyrillic") == EXPECTED


def test_the_names_of_columns_and_of_gaps_reach_the_truth():
    labels = TABLES["labels"].rename(columns={"item": "scan", "label": "pet"})
    known = pd.DataFrame({"by": "us", "scan": IDS, "pet": ["?", *CLASSES[1:]]})
    found = content(labels, TABLES["inputs"], known, item="scan", label="pet", missing="?")
    assert found[1:3] == (("кот", "пёс"), [-1, 1, 0, 1, 0])
