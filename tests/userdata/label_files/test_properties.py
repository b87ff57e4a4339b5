"""Row order, the spelling of ids and the form of the file do not change the crowd."""

import json

import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from crowdbench.userdata.label_files.reader import read_crowd

pytestmark = pytest.mark.slow

HEADER = ["item", "annotator", "label"]
AWKWARD = [
    "007",
    "7",
    "1e3",
    "none",
    "nan",
    "a,b",
    "a;b",
    'say "x"',
    "x y",
    "é",
    "猫",
    "#1",
    "-1",
    "true",
    "3.10",
]
CLASSES = ["cat", "None", "café", "a, b", "0", "2", "10", 'a "b"', "x;y"]

ids = st.sampled_from(AWKWARD) | st.text("abz019_-./,;|", min_size=1, max_size=6)


@st.composite
def crowds(draw):
    items = draw(st.lists(ids, min_size=2, max_size=6, unique=True))
    annotators = draw(st.lists(ids, min_size=2, max_size=4, unique=True))
    pairs = st.tuples(st.sampled_from(items), st.sampled_from(annotators))
    answers = draw(st.dictionaries(pairs, st.sampled_from(CLASSES), min_size=2))
    return [(*pair, label) for pair, label in answers.items()]


def content(crowd):
    return crowd.annotations.fingerprint(), crowd.item_ids, crowd.annotator_ids, crowd.class_names


def triples(crowd):
    found = crowd.annotations
    return {
        (crowd.item_ids[item], crowd.annotator_ids[annotator], crowd.class_names[label])
        for item, annotator, label in zip(found.items, found.annotators, found.labels, strict=True)
    }


def nested(frame, path):
    answers = {item: dict(rows[["annotator", "label"]].to_numpy()) for item, rows in frame.groupby("item")}
    path.write_text(json.dumps(answers))


FORMS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "semicolons.csv": lambda frame, path: frame.to_csv(path, sep=";", encoding="utf-8-sig"),
    "txt": lambda frame, path: frame.to_csv(path, sep="\t", encoding="utf-16", index=False),
    "xlsx": lambda frame, path: frame.to_excel(path, index=False),
    "parquet": lambda frame, path: frame.to_parquet(path),
    "jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "json": nested,
    "wide.csv": lambda frame, path: frame.pivot(index="item", columns="annotator", values="label").to_csv(
        path
    ),
}


@given(crowds(), st.randoms(use_true_random=False))
def test_row_order(rows, random):
    rows = [(item, annotator, random.choice([label, label.upper()])) for item, annotator, label in rows]
    shuffled = random.sample(rows, len(rows))
    first, second = (
        read_crowd(pd.DataFrame(order, columns=HEADER), missing="") for order in (rows, shuffled)
    )
    assert content(first) == content(second)


@given(crowds(), st.lists(ids, min_size=10, max_size=10, unique=True))
def test_spelling_of_ids(rows, spellings):
    old = sorted({name for row in rows for name in row[:2]})
    new = dict(zip(old, spellings, strict=False))
    renamed = [(new[item], new[annotator], label) for item, annotator, label in rows]
    assert triples(read_crowd(pd.DataFrame(renamed, columns=HEADER), missing="")) == set(renamed)


@pytest.mark.parametrize("form", FORMS)
@settings(max_examples=12, phases=[Phase.generate])
@given(rows=crowds())
def test_file_form(form, tmp_path_factory, rows):
    path = tmp_path_factory.getbasetemp() / f"crowd.{form}"
    FORMS[form](frame := pd.DataFrame(rows, columns=HEADER), path)
    # Random labels agree too little for a table to be recognised as wide by its content.
    options = {"wide.csv": {"layout": "wide", "item": "item", "label": "*"}, "json": {"layout": "wide"}}.get(
        form, {}
    )
    crowd = read_crowd(path, missing="", **options)
    assert triples(crowd) == set(rows)
    assert content(crowd) == content(read_crowd(frame, missing=""))
