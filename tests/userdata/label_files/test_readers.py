"""Files as people bring them: each gives the right crowd, or an error that names the cause."""

import gzip
import json

import numpy as np
import openpyxl
import pandas as pd
import pytest

from crowdbench.core.util.errors import InputError
from crowdbench.userdata.label_files.reader import read_crowd
from crowdbench.userdata.label_files.truth import add_truth
from crowdbench.userdata.tables import limits
from support.label_files import answered, gold, triples
from support.paths import FILES

LONG = (FILES / "same" / "long.csv").read_text(encoding="utf-8")
ROWS = [tuple(line.split(",")) for line in LONG.splitlines()[1:]]
HEADER = ("item", "annotator", "label")


def lines(template, header="", rows=ROWS):
    return header + "".join(template.format(*row, n=number) + "\n" for number, row in enumerate(rows, 1))


@pytest.mark.parametrize("path", sorted((FILES / "same").iterdir()), ids=lambda path: path.name)
def test_every_form_holds_the_same_crowd(path):
    studio = path.name == "label_studio.json"
    crowd = read_crowd(path, item="item" if studio else None)
    assert triples(crowd) == sorted((i, a[1:] if studio else a, label) for i, a, label in ROWS)
    assert crowd.item_ids == ("007", "7", "p3", "p4", "p5")
    assert crowd.class_names == ("café", "cat", "dog", "None")
    assert len(crowd.annotator_ids) == 4
    assert (crowd.gold is None) == (path.name != "toloka.tsv")


@pytest.mark.parametrize(
    ("name", "notices"),
    [
        (
            "same/typed_by_hand.csv",
            ["spaces from 4 cells", "spelling in 2 cells", "1 row with a blank", "1 repeated"],
        ),
        ("same/excel_semicolons.csv", ["Windows-1252", "Batch 12 labels"]),
        ("same/wide.csv", ["1 annotator without a label: 'w5'"]),
        ("same/mturk.csv", ["1 rejected answer"]),
        ("same/toloka.tsv", ["1 gold label"]),
        ("same/label_studio.json", ["1 cancelled annotation"]),
        ("edge/changed_mind.csv", ["later row counts"]),
        ("edge/float_labels_wide.csv", ["1 unlabelled item: 'z'", "'NaN' as no label"]),
        ("edge/minus_one_matrix.txt", ["-1 as no label in 5 cells"]),
    ],
)
def test_nothing_is_mended_without_a_notice(name, notices, caplog):
    read_crowd(FILES / name)
    for notice in notices:
        assert notice in caplog.text


def test_a_clean_file_gets_one_example_and_no_warning(caplog):
    caplog.set_level("INFO", "crowdbench")
    read_crowd(FILES / "same" / "long.csv")
    assert [record.levelname for record in caplog.records] == ["INFO"]
    assert "the annotator 'w1' gave the item '007' the label 'cat'" in caplog.text


RECORDS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]
ORDINARY = {
    "gzip": gzip.compress(LONG.encode()),
    "utf-16 without a mark": LONG.encode("utf-16-be"),
    "utf-32": LONG.encode("utf-32"),
    "utf-32 without a mark": LONG.encode("utf-32-le"),
    "decomposed accent": LONG.replace("é", "e\u0301", 1),
    "full-width letters": LONG.replace("dog", "ｄｏｇ", 1),
    "full-width digits in an id": LONG.replace("p4", "p４", 1),
    "full stop": LONG.replace("dog", "dog.", 1),
    "annotator in capitals": LONG.replace("w2", "W2", 1),
    "separator hint": "sep=|\n" + LONG.replace(",", "|"),
    "aligned with spaces": lines("{:6}{:10}{}", "item  annotator label\n"),
    "quoted after spaces": lines('"{}", "{}", "{}"', '"item", "annotator", "label"\n'),
    "titles and comments": "Exported,2024-01-01\n# by the tool, version 2\n\n" + LONG + "# end\n",
    "code fence": f"```csv\n{LONG}```\n",
    "totals": LONG + "Total,,13\n",
    "footer": LONG + "\nExported on Monday\n",
    "joined files": LONG.replace("p3,", "\ufeffitem,annotator,label\np3,"),
    "trailing separators": lines("{},{},{},", "item,annotator,label\n"),
    "guarded ids": LONG.replace("007", '="007"'),
    "row numbers": lines("{n},{},{},{}", "id,item_id,Worker ID,Label\n"),
    "other order": lines("{2},{0},{1}", "answer,image,rater\n"),
    "label under its own name": lines("{},{},{}", "item,annotator,animal\n"),
    "unquoted TSV": lines('{}\t{}\t{}\t"so {n}" he said', "item\tannotator\tlabel\tnote\n"),
    "JSON Lines": "\n".join(map(json.dumps, RECORDS)),
    "JSON records in a wrapper": json.dumps({"version": 2, "rows": RECORDS}),
    "JSON with half an emoji": json.dumps([{**record, "note": "cut \ud83d"} for record in RECORDS]),
    "JSON rows": json.dumps([HEADER, *ROWS]),
    "JSON columns of pandas": pd.DataFrame(RECORDS).to_json(),
    "JSON split of pandas": pd.DataFrame(RECORDS).to_json(orient="split"),
    "nested JSON": json.dumps([{"task": {"id": i}, "worker": {"id": a}, "label": [k]} for i, a, k in ROWS]),
    "wide with remarks": "file,w1,w2,w3,w4,majority,notes\n007,cat,cat,dog,,cat,hard\n7,dog,,,dog,dog\n"
    "p3,,None\np4,café,café,cat,café,café,\np5,NA,None,dog,dog,dog,\nTotal,3,4,3,3\n",
}


@pytest.mark.parametrize("form", ORDINARY)
def test_an_ordinary_file_reads_like_a_clean_one(form, write):
    crowd = read_crowd(write(ORDINARY[form]))
    assert triples(crowd) == sorted(ROWS)
    assert len(crowd.item_ids) == 5


TRIPLES = [(item, annotator, item % 2) for item in range(1, 13) for annotator in (1, 2, 3)]
AMBIGUOUS = {
    "signs": ("1 -1 1\n-1 -1 1\n1 1 1\n", "--missing=''"),
    "-1 beside blanks": ("item,a,b\nx,-1,2\ny,,0\nz,2,0\n", "-1 may be a class"),
    "few numbers": ("0 1 2\n1 1 0\n2 0 0\n", "--layout wide"),
    "annotators first": (lines("{1} {0} {2}", rows=TRIPLES), "--item-column"),
    "triples and more": (lines("{0} {1} {2} {2}", rows=TRIPLES), "--label-column 4"),
    "numbers under unknown names": (lines("{},{},{}", "a,b,c\n", TRIPLES), "'a', 'b', 'c'"),
    "numbered header": ("0,1,2,3\n" + "1,1,0,1\n0,0,0,1\n" * 4, "--header-row 1"),
    "two answers": (lines("{0},{1},{2},x", "item,worker,answer,response\n"), "'answer', 'response'"),
    "label twice": (lines("{0},{1},{2},x", "item,worker,label,label\n"), "--label-column"),
    "row ids or texts": (lines("{n},{},{},{}", "id,text,worker,label\n"), "'id', 'text'"),
    "one task for all": (lines("pets,{0},{1},{2}", "task,image,worker,label\n", TRIPLES), "--item-column"),
    "no annotators": ("item,label\nx,cat\ny,dog\n", "no annotator column"),
    "misleading annotator": ("item,expert,novice\nx,cat,cat\ny,dog,cat\n", "hold the same values"),
    "free text among annotators": ("item,a,b,why\nx,1,1,big\ny,2,1,red\nz,2,2,old\n", "'why'"),
    "names beside labels": (
        "item,who1,said1,who2,said2\nx,al,a,bo,a\ny,bo,b,al,a\n",
        "unlike those in other columns",
    ),
    "counts of votes": (lines("i{n},{},{}", "item,cat,dog\n", [(3, 0), (1, 2), (0, 3)] * 2), "who voted"),
    "unquoted comma": (LONG + "p6,w1,big, cat\n", "line 15: 4 cells under 3"),
    "open quote": (LONG.replace("7,w4,", '7,w4,"'), "line 6: a quotation mark"),
    "short row of a matrix": ("0 1 -1\n1 1\n0 0 1\n", "line 2: 2 cells"),
    "label without annotator": (LONG + "p6,,cat\n", "line 15: a label without an annotator"),
    "label without item": (LONG + ",w1,cat\n", "line 15: a label without an item"),
    "rounded id": (LONG + "1.23457E+15,w1,cat\n", "was rounded"),
    "two gold labels": ("item,worker,label,gold\nx,a,cat,cat\nx,b,cat,dog\n", "two different gold"),
    "several choices": ('{"x": {"w1": ["cat", "dog"]}}', "several choices"),
    "repeated key": ('{"x": {"a": "cat"}, "x": {"b": "dog"}}', "'x' twice"),
    "broken JSON": ('{"item": "x"}\n{"item": \n', "not valid JSON"),
    "header alone": ("item,annotator,label\n", "empty apart from its first row"),
    "NUL": (LONG.replace("p3", "p\x003"), "line 7: a NUL"),
    "picture": (b"\x89PNG\r\n\x1a\n\x00\x00\x00\rIHDR", "not a text"),
    "old workbook": (b"\xd0\xcf\x11\xe0" + bytes(100), "Save it as plain .xlsx"),
    "cut workbook": (b"PK\x03\x04" + bytes(100), "damaged"),
    "cut gzip": (gzip.compress(LONG.encode())[:-20], "incomplete gzip"),
}


@pytest.mark.parametrize("form", AMBIGUOUS)
def test_an_ambiguous_file_is_refused_with_its_cause(form, write):
    content, cause = AMBIGUOUS[form]
    with pytest.raises(InputError) as error:
        read_crowd(write(content))
    assert cause in str(error.value)
    assert "labels.csv" in str(error.value)


@pytest.mark.parametrize(
    ("form", "options", "sizes"),
    [
        ("signs", {"missing": ""}, (3, 3, 9, 2)),
        ("signs", {"missing": -1}, (3, 3, 6, 1)),
        ("few numbers", {"layout": "long"}, (3, 2, 3, 2)),
        ("few numbers", {"layout": "wide", "header_row": 0}, (3, 3, 9, 3)),
        ("annotators first", {"item": "2", "annotator": "1", "label": "3"}, (12, 3, 36, 2)),
        ("numbered header", {"header_row": 1}, (8, 4, 32, 2)),
        ("two answers", {"label": "Answer"}, (5, 4, 13, 4)),
        ("one task for all", {"item": "image"}, (12, 3, 36, 2)),
        ("misleading annotator", {"layout": "wide"}, (2, 2, 4, 2)),
        ("free text among annotators", {"ignore": "why"}, (3, 2, 6, 2)),
    ],
)
def test_the_flags_settle_it(form, options, sizes, write):
    found = read_crowd(write(AMBIGUOUS[form][0]), **options).annotations
    assert (found.num_items, found.num_annotators, len(found), found.num_classes) == sizes


def test_three_columns_of_numbers_are_a_matrix_or_a_question(write):
    assert triples(answered(write(lines("{} {} {}", rows=TRIPLES)))) == sorted(
        tuple(map(str, t)) for t in TRIPLES
    )
    matrix = np.random.default_rng(0).integers(3, size=(40, 3))
    crowd = read_crowd(write(lines("{} {} {}", rows=matrix)))
    assert np.array_equal(crowd.annotations.labels.reshape(40, 3), matrix)


def test_a_matrix_keeps_its_rows_in_place_in_every_form(tmp_path):
    matrix = np.random.default_rng(0).integers(-1, 11, size=(30, 5))
    matrix[[0, 7, 29]] = -1
    matrix[1, 1:] = -1
    gaps = pd.DataFrame(matrix).where(matrix >= 0)
    np.savetxt(tmp_path / "floats.txt", matrix)
    np.save(tmp_path / "array.npy", matrix)
    gaps.to_csv(tmp_path / "blanks.csv", index=False, header=False)
    gaps.to_csv(tmp_path / "pandas.csv")
    expected = sorted((str(i), str(a), str(matrix[i, a])) for i, a in np.argwhere(matrix >= 0))
    for source in (*tmp_path.iterdir(), gaps, gaps.sample(frac=1, random_state=0)):
        crowd = read_crowd(source, layout="wide")  # these random labels agree only by chance
        assert triples(crowd) == expected
        assert crowd.item_ids == tuple(map(str, range(30)))
        assert crowd.class_names == tuple(map(str, range(11)))


def test_spellings_that_may_be_different_things_stay_apart(write, caplog):
    path = write("item,annotator,label\nab,w,1.1\nAB,w,1.10\nc,w,a\nd,w,A\ne,w,+\nf,w,-\ng,w,NA\n")
    crowd = read_crowd(path, missing=["", "NA"])
    assert crowd.class_names == ("1.1", "1.10", "+", "-", "a")
    assert crowd.item_ids[:2] == ("AB", "ab")
    assert "'AB', 'ab'" in caplog.text
    assert read_crowd(path, keep_case=True, missing="").class_names == (
        "1.1",
        "1.10",
        "+",
        "-",
        "A",
        "a",
        "NA",
    )


def test_minus_one_is_a_class_in_a_long_table_and_on_a_signed_scale(write):
    assert read_crowd(write("item,worker,label\nx,a,-1\nx,b,1\n")).class_names == ("-1", "1")
    assert answered(write("item,worker,label\nx,a,-1\nx,b,0\ny,a,2\n")).class_names == ("0", "2")
    assert read_crowd(write("item,a,b\nx,-1,-2\ny,2,2\n")).class_names == ("-2", "-1", "2")


@pytest.mark.parametrize("word", ["très", "größe", "niño", "Søren", "it’s", "5 €"])
def test_a_short_file_in_windows_1252(word, write, caplog):
    assert read_crowd(write(f"item,annotator,label\na,b,{word}\n".encode("cp1252"))).class_names == (word,)
    assert "read it as Windows-1252" in caplog.text


def test_an_accent_far_down_a_file_is_found(write):
    content = "item,annotator,label,note\na,b,cat," + "x" * 300_000 + "\nb,b,café,\n"
    assert read_crowd(write(content)).class_names == ("café", "cat")


def test_other_scripts_in_legacy_encodings(write):
    rows = [(f"item{n}", "Иванов", label) for n, label in enumerate(["кошка", "собака", "лошадь"] * 9)]
    path = write(lines("{},{},{}", "item,annotator,label\n", rows).encode("cp1251"))
    assert triples(read_crowd(path)) == triples(read_crowd(path, encoding="cp1251")) == sorted(rows)
    with pytest.raises(InputError, match="not utf-8"):
        read_crowd(path, encoding="utf-8")


def test_long_numeric_ids_stay_exact(write, tmp_path):
    ids = [2**60 + 1, 2**60 + 2]
    records = [{"item": item, "annotator": 1, "label": 2.0} for item in ids]
    pd.DataFrame(records).to_parquet(tmp_path / "ids.parquet")
    for source in (write(json.dumps(records)), tmp_path / "ids.parquet", pd.DataFrame(records)):
        assert triples(read_crowd(source)) == [(str(item), "1", "2") for item in ids]


def test_workbook(tmp_path):
    book = openpyxl.Workbook()
    page = book.create_sheet("Labels")
    for row in (["Batch 12"], [], *([None, *row] for row in (HEADER, *ROWS))):
        page.append(row)
    for cell in page["B"]:
        if cell.value in ("007", "7"):
            cell.number_format, cell.value = "0" * len(cell.value), 7
    book.save(path := tmp_path / "labels.xlsx")
    assert triples(read_crowd(path)) == sorted(ROWS)
    book.active.append(["Instructions"])
    book.save(path)
    with pytest.raises(InputError, match=r"'Sheet', 'Labels'.*--sheet"):
        read_crowd(path)
    assert triples(read_crowd(path, sheet="labels")) == sorted(ROWS)


def test_a_dataframe_is_left_as_it_was_and_may_use_its_index():
    frame = pd.DataFrame(RECORDS)
    for source in (frame.set_index(["item", "annotator"]), frame.astype("category"), frame.iloc[::-1]):
        before = source.copy()
        assert triples(read_crowd(source)) == sorted(ROWS)
        pd.testing.assert_frame_equal(source, before)


def test_label_studio_items_controls_and_ground_truth(write):
    path = FILES / "same" / "label_studio.json"
    assert read_crowd(path).item_ids == ("1", "2", "3", "4", "5")
    with pytest.raises(InputError, match=r"'id'.*'data.image'"):
        read_crowd(path, item="photo")
    tasks = json.loads(path.read_bytes())
    tasks[0]["annotations"][2]["ground_truth"] = True
    tasks[1]["annotations"][0]["result"].append({"from_name": "stars", "value": {"rating": 4}})
    path = write(json.dumps(tasks))
    with pytest.raises(InputError, match=r"--label-column result.stars"):
        read_crowd(path)
    crowd = read_crowd(path, label="animal")
    assert (len(crowd.annotations), gold(crowd)) == (12, {"1": "dog"})


def test_only_columns_called_gold_are_gold_unasked(write, caplog):
    caplog.set_level("INFO", "crowdbench")
    assert gold(read_crowd(FILES / "same" / "toloka.tsv")) == {"007": "cat"}
    assert gold(read_crowd(write("item,a,b,gold\nx,cat,cat,Dog\ny,dog,dog,\n"))) == {"x": "dog"}
    path = write("WorkerID,Input.song,Input.true_label,Answer.pred_label\nw,s,rock,pop\n")
    crowd = read_crowd(path)
    assert (triples(crowd), crowd.gold) == ([("s", "w", "pop")], None)
    assert "--gold-column" in caplog.text
    assert gold(read_crowd(path, gold="Input.true_label")) == {"s": "rock"}


@pytest.mark.parametrize(
    "content",
    [
        "item,label\n007,DOG\np3,bird\nother,cat\n",
        "007\tdog\np3\tbird\n",
        "photo;animal\np3;bird\n007;dog\n7;\n",
        "id,size,label,truth\n007,0.5,cat,dog\np3,0.7,cat,bird\n",
        '{"007": "dog", "p3": "bird"}',
    ],
)
def test_truth_joins_by_id_and_may_add_a_class(content, write):
    crowd = add_truth(read_crowd(FILES / "same" / "toloka.tsv"), write(content))
    assert gold(crowd) == {"007": "dog", "p3": "bird"}
    assert crowd.class_names == ("café", "cat", "dog", "None", "bird")
    assert triples(crowd) == sorted(ROWS)


def test_truth_of_a_matrix_joins_by_position(write):
    crowd = read_crowd(FILES / "edge" / "minus_one_matrix.txt")
    assert gold(add_truth(crowd, write("0\n1\n-1\n"))) == {"0": "0", "1": "1"}
    with pytest.raises(InputError, match="2 labels and no ids"):
        add_truth(crowd, write("0\n1\n"))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("item,label\na,cat\n", "No id in"),
        ("item,label\n7,0\np3,1\n", "No label in"),
        ("item,label\n7,cat\n7,dog\n", "line 3: a second, different"),
        ("item,a,b\n7,cat,dog\n", "cannot tell which columns"),
    ],
)
def test_truth_that_does_not_fit_is_refused(content, cause, write):
    with pytest.raises(InputError, match=cause):
        add_truth(read_crowd(FILES / "same" / "long.csv"), write(content))


def test_free_text_taken_for_labels_is_refused():
    rows = [(n, n % 3, f"remark {n}") for n in range(30_000)]
    with pytest.raises(
        InputError, match=r"'label' has 30,000 different labels.*2,000 classes.*--label-column"
    ):
        read_crowd(pd.DataFrame(rows, columns=HEADER))


def test_size_limits_hold_after_unpacking(write, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 1000)
    monkeypatch.setattr(limits, "MAX_CELLS", 40)
    with pytest.raises(InputError, match="more than 1,000 bytes"):
        read_crowd(write(gzip.compress(LONG.encode() * 20)))
    with pytest.raises(InputError, match="40 cells"):
        read_crowd(write(LONG))


@pytest.mark.parametrize(
    ("labels", "truth", "sizes", "right"),
    [
        ("music/*/music_genre_mturk.csv", "music/*/music_genre_gold.csv", (700, 44, 2945, 10), 0.5603),
        ("music/*/mturk_answers.csv", "music/*/music_genre_gold.csv", (700, 44, 2945, 10), 0.5603),
        ("labelme/*/answers.txt", "labelme/*/labels_train.txt", (1000, 59, 2547, 8), 0.7405),
        ("classic/bluebird_crowd.txt", "classic/bluebird_truth.txt", (108, 39, 4212, 2), 0.6356),
        ("classic/rte_crowd.txt", "classic/rte_truth.txt", (800, 164, 8000, 2), 0.7291),
    ],
)
def test_publishers_own_files(labels, truth, sizes, right, real_data):
    read = answered if "classic" in labels else read_crowd
    crowd = add_truth(read(next(real_data.glob(labels))), next(real_data.glob(truth)))
    found = crowd.annotations
    assert (found.num_items, found.num_annotators, len(found), found.num_classes) == sizes
    assert (found.labels == crowd.gold[found.items]).mean() == pytest.approx(right, abs=5e-5)
