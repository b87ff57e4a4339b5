"""Texts and categories in a user's files."""

import logging
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from crowdbench.core.settings.shared import DataSettings
from crowdbench.core.util.errors import InputError
from crowdbench.engine.features import text_encoder
from crowdbench.userdata.item_files.dataset import FileDataset, item_texts, joined_data
from support.paths import FIXTURES
from support.texts import ANSWERS, CLASSES, IDS, TEXTS, TRUTH, encoded, votes  # noqa: F401

EXPORTS = FIXTURES / "files" / "exports"
BY_ID = dict(zip(IDS, TEXTS, strict=True))
PRICES = np.arange(60) * 1.5 % 11
COMMENTS = [f"I am fairly sure, as in case {row}" for row in range(180)]


def table(**columns):
    return pd.DataFrame({"id": IDS, **columns})


def columns_of(source):
    return joined_data(source).inputs.columns


def inputs_of(source):
    return source.load(Path(), DataSettings()).train_inputs


def wide(**columns):
    return table(**columns).join(pd.DataFrame(CLASSES[ANSWERS], columns=["ann", "bo", "cy"]))


@pytest.mark.slow
def test_texts_are_the_same_data_wherever_they_stand(tmp_path):
    (lines := tmp_path / "texts.txt").write_text("\r\n".join(TEXTS) + "\r\n")
    (ids := tmp_path / "ids.txt").write_text("\n".join(IDS))
    long = votes(message=TEXTS).assign(why=COMMENTS)
    first_rows_only = votes(text=TEXTS).assign(text=lambda rows: rows["text"].where(rows.index % 3 == 0))
    (folder := tmp_path / "crowd").mkdir()
    for name, rows in votes(text=TEXTS).groupby("annotator"):
        rows.drop(columns="annotator").to_csv(folder / f"{name}.csv", index=False)
    sources = [
        FileDataset(votes(), table(text=TEXTS)),
        FileDataset(votes(), lines, row_ids={lines: ids}),
        FileDataset(long),
        FileDataset(long[::-1].reset_index(drop=True)),
        FileDataset(long, long),
        FileDataset(first_rows_only),
        FileDataset(folder),
        FileDataset(wide(text=TEXTS)),
        FileDataset(wide(message=TEXTS), text_columns="message"),
    ]
    assert [item_texts(source) for source in sources] == [BY_ID] * len(sources)
    assert len({source.identity() for source in sources}) == 1
    assert sources[0].input_kind == "texts" and inputs_of(sources[0]).tolist() == TEXTS
    assert FileDataset(votes(text=[*TEXTS[:-1], "Another text here"])).identity() != sources[0].identity()


@pytest.mark.parametrize(
    "name",
    [
        "mturk_relaunched.csv",
        "mturk_two_per_hit.csv",
        "mturk_task_answers.csv",
        "ls_csv_source_label.csv",
        "prodigy_choice.jsonl",
        "argilla.json",
        "lewidi.json",
    ],
)
def test_each_platforms_texts_meet_their_votes(name):
    source = FileDataset(EXPORTS / name)
    crowd = joined_data(source).crowd
    winners = np.array(crowd.class_names)[crowd.annotations.vote_counts().argmax(axis=1)]
    found = dict(zip(item_texts(source).values(), winners, strict=True))
    assert len(found) == 4 and len(columns_of(source).names) == 1
    assert found["Win a prize now"] in ("spam", "1") and found["Lunch at noon?"] in ("ham", "0")


def test_label_studios_fields_go_without_their_prefix():
    source = FileDataset(EXPORTS / "ls_shared_login.json", annotator="annotation_id", text_columns="text")
    assert columns_of(source).texts == ("data.text",) and "Win a prize now" in item_texts(source).values()
    with pytest.raises(InputError, match="needs --inputs"):
        FileDataset(EXPORTS / "ls_imported.json")  # Its tasks are images.


@pytest.mark.parametrize("separator", [",", " "])
def test_a_table_of_words_may_be_saved_as_txt(tmp_path, separator):
    words = {name: ["lightweight", "heavyweight"] * 30 for name in ("shape", "build", "make")}
    table(**words).to_csv(tmp_path / "f.txt", sep=separator, index=False)
    assert columns_of(FileDataset(votes(), tmp_path / "f.txt")).names == tuple(words)


def test_texts_may_be_the_ids():
    crowd = votes(text=TEXTS).drop(columns="item")
    priced = pd.DataFrame({"text": TEXTS, "price": PRICES})
    named = FileDataset(crowd, priced, text_columns="text")
    for source in (FileDataset(crowd), FileDataset(crowd, priced[["text"]]), named):
        assert item_texts(source) == dict(zip(TEXTS, TEXTS, strict=True))
    assert columns_of(FileDataset(crowd, priced)).names == ("price",)


def test_a_text_is_the_same_however_it_was_saved():
    plain, other = (
        FileDataset(votes(text=[text, *TEXTS[1:]]))
        for text in ("Un café\nau lait", "Un cafe\u0301\r\nau\u00a0lait")
    )
    assert plain.identity() == other.identity()


def test_an_exports_other_columns_are_features_only_on_request(caplog):
    agreement = (TRUTH[:, None] == ANSWERS).mean(axis=1)
    export = votes(text=TEXTS, price=PRICES, share=agreement).assign(seconds=range(180))
    with caplog.at_level(logging.INFO, "crowdbench"):
        assert columns_of(FileDataset(export)).names == ("text",)
    assert "did not take 'price', 'share' for features" in caplog.text
    kept = FileDataset(export, keep_features="price")
    assert np.array_equal(inputs_of(kept)["numbers"][:, 0], PRICES)
    export = export.rename(columns={"share": "soft_label.1"})
    assert columns_of(FileDataset(export, export)).names == ("text", "price")


def test_an_annotators_words_are_never_the_items_text():
    with pytest.raises(InputError, match="Found no column of texts"):
        FileDataset(votes().assign(text=COMMENTS))
    with pytest.raises(InputError, match="describe the annotator"):
        FileDataset(votes().assign(note=COMMENTS), text_columns="note")
    # With one label an item, the values cannot tell a comment from a text.
    single = votes(message=TEXTS).assign(why=COMMENTS)[::3].reset_index(drop=True)
    with pytest.raises(InputError, match=r"may be in 'message', 'why'.*--text-column"):
        FileDataset(single)
    assert item_texts(FileDataset(single, text_columns="message")) == BY_ID
    with pytest.raises(InputError, match="may be in 'comment'"):
        FileDataset(single.drop(columns="message").rename(columns={"why": "comment"}))


def test_conflicting_empty_and_long_texts(caplog):
    export = votes(text=TEXTS)
    export.loc[0, "text"] = "A slip of the pen"
    export.loc[3:5, "text"] = ""
    export.loc[6:8, "text"] = long = "word " * 400 + "end"
    expected = {item: text for item, text in (BY_ID | {"m02": long}).items() if item != "m01"}
    assert item_texts(FileDataset(export)) == expected
    for notice in ("commonest text for 1 item", "1 item without a text: 'm01'", "1 text of over 1,000"):
        assert notice in caplog.text
    beside_numbers = FileDataset(votes(), table(text=["", *TEXTS[1:]], price=PRICES))
    assert item_texts(beside_numbers)["m00"] == "" and "1 empty text" in caplog.text


def test_categories_become_indicators(caplog):
    colour = ["Red", "red", "blue", ""] * 14 + ["mauve", "teal", "plum", "NA"]
    size = ["S", "M", "M"] * 19 + ["S", "M", "XXL"]
    source = FileDataset(
        votes(), table(colour=colour, price=PRICES, size=size, zip=[10115, 7, 7] * 20), category_columns="zip"
    )
    values = inputs_of(source)
    assert source.input_kind == "features" and np.array_equal(values[:, 0], PRICES)
    # The missing colours, blue and red; the three rare ones are together a category of their own.
    assert values[[0, 1, 2, 3, 56, 59], 1:4].tolist() == [
        [0, 0, 1],
        [0, 0, 1],
        [0, 1, 0],
        [1, 0, 0],
        [0, 0, 0],
        [1, 0, 0],
    ]
    assert values[59, 4:6] == pytest.approx([39 / 59, 20 / 59])
    assert values[:2, 6:].tolist() == [[1, 0], [0, 1]]
    assert "one category: 'mauve', 'plum', 'teal'" in caplog.text and "unknown: 'xxl'" in caplog.text


@pytest.mark.parametrize(
    ("name", "column", "reason"),
    [
        ("code", [f"X{item}Q" for item in range(60)], "like ids, names"),
        ("posted", [f"Mon Jan {item % 5 + 1} 10:00:00 PST 2020" for item in range(60)], "dates"),
        ("shot", [f"my photos/the big cat {item}.jpg" for item in range(60)], "files or links"),
        ("extra", [f'{{"a note": "is in {item} here"}}' for item in range(60)], "lists or records"),
        ("language", "en", "the same for every item"),
        ("source", CLASSES[TRUTH], "names of classes"),
        ("label_gold", np.array(["a", "b"])[TRUTH], "called like labels"),
        ("worker_country", ["US", "IN", "DE"] * 20, "called like labels or annotators"),
        ("explanation", COMMENTS[:60], "explanation of the label"),
    ],
)
def test_words_that_are_no_features(name, column, reason, caplog):
    source = FileDataset(votes(), table(price=PRICES, **{name: column}))
    assert columns_of(source).names == ("price",)
    assert f"did not take {name!r}" in caplog.text and reason in caplog.text
    assert columns_of(FileDataset(votes(), table(**{name: column}), category_columns=name)).names == (name,)


def test_a_few_answers_that_recur_are_categories_under_any_name():
    answers = table(body=["sedan", "van", "van"] * 20, mood=["I like it a lot", "Not for me, thanks"] * 30)
    assert list(columns_of(FileDataset(votes(), answers)).categories) == ["body", "mood"]


def test_a_category_that_varies_within_an_item_is_left_out():
    export = votes(price=PRICES).assign(browser=["a", "b", "b"] * 60)
    assert columns_of(FileDataset(export, export)).names == ("price",)


def test_without_the_encoder_a_table_of_numbers_still_serves(monkeypatch, caplog):
    monkeypatch.setattr(text_encoder, "is_installed", lambda: False)
    mixed = table(text=TEXTS, price=PRICES)
    assert FileDataset(votes(), mixed).identity() == FileDataset(votes(), table(price=PRICES)).identity()
    assert "pip install sentence-transformers" in caplog.text
    assert FileDataset(votes(), mixed, text_columns="text").input_kind == "texts"


def test_unlabelled_texts_never_copy_a_labelled_one():
    more = pd.DataFrame({"id": ["x", "y"], "text": [TEXTS[0], "A text of its own"]})
    source = FileDataset(votes(), [table(text=TEXTS), more])
    assert source.load_with_unlabelled(Path(), DataSettings()).unlabelled_inputs.tolist() == [
        "A text of its own"
    ]


def test_numbers_alone_keep_the_identity_of_the_first_release():
    source = FileDataset(EXPORTS / "feat_labels.csv", EXPORTS / "feat.csv", ignore_features="note")
    assert source.identity() == "a0085b1ee7b3"
