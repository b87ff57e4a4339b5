import io
import json
import re

import numpy as np
import pandas as pd
import pytest
from safetensors import safe_open

from crowdbench import CrowdClassifier, FileDataset, InputError
from support.paths import FIXTURES, ROOT
from support.texts import ANSWERS, CLASSES, IDS, TEXTS, TRUTH, encoded, votes  # noqa: F401

Y = CLASSES[ANSWERS]
NEW = ['Win a "free" prize, today', "See you at lunch, Bo"]
SHOP = np.array(["north", "south"])[TRUTH]
NOISE = [f"Some words about thing {item // 2}" for item in range(60)]


def quick(**options):
    return CrowdClassifier(
        epochs=20, folds=0, preset="cpu", device="cpu", settings={"train.lr": 0.01}, **options
    )


@pytest.mark.slow
def test_one_export_leads_to_predictions_on_texts_in_any_form(cli, tmp_path, monkeypatch, encoded):  # noqa: F811
    monkeypatch.chdir(tmp_path)
    titles = {"item": "HITId", "annotator": "WorkerId", "label": "Answer.kind", "body": "Input.body"}
    export = (
        votes(body=TEXTS).rename(columns=titles).assign(AssignmentId=range(180), Title="Is this one spam?")
    )
    export.to_csv("batch.csv", index=False)
    for _ in range(2):
        done = cli("fit", "--annotations", "batch.csv", "--epochs", 20, "--set", "train.lr=0.01")
        assert done.status == 0 and "took 'Input.body' for the items' texts" in done.err, done.err
    assert encoded == TEXTS

    def predict(*arguments):
        done = cli("predict", "model.safetensors", "--inputs", *arguments)
        assert done.status == 0, done.err
        return pd.read_csv(io.StringIO(done.out), dtype={"item": str}).set_index("item")["label"].to_dict()

    again = predict("batch.csv")
    assert list(again) == IDS and np.mean(list(again.values()) == CLASSES[TRUTH]) > 0.85
    (tmp_path / "lines.txt").write_text(f"{NEW[0]}\n\n{NEW[1]}\n")
    assert predict("lines.txt") == {"0": "spam", "2": "ham"}
    pd.DataFrame({"id": ["a", "b"], "other": NEW[::-1], "body": NEW}).to_csv("new.csv", index=False)
    assert predict("new.csv") == {"a": "spam", "b": "ham"}
    assert predict("new.csv", "--text-column", "other") == {"a": "ham", "b": "spam"}
    pd.DataFrame({"id": ["a", "b"], "message": NEW}).to_csv("bare.csv", index=False, header=False)
    assert predict("bare.csv") == {"a": "spam", "b": "ham"}
    tasks = [{"id": 7 + place, "data": {"body": text}, "annotations": []} for place, text in enumerate(NEW)]
    (tmp_path / "tasks.json").write_text(json.dumps(tasks))
    assert predict("tasks.json") == {"7": "spam", "8": "ham"}
    model = CrowdClassifier.load("model.safetensors")
    for given in (NEW, np.array(NEW), pd.Series(NEW), pd.DataFrame({"body": NEW}), "new.csv"):
        assert model.predict(given).tolist() == ["spam", "ham"]


@pytest.mark.slow
def test_the_pages_commands_and_code_run(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    votes(text=TEXTS).to_csv("export.csv", index=False)
    votes().to_csv("labels.csv", index=False)
    products = {"id": IDS, "title": [f"lamp{item}" for item in range(60)], "zip": 7 + TRUTH, "shop": SHOP}
    pd.DataFrame(products).to_csv("products.csv", index=False)
    (tmp_path / "new.txt").write_text("\n".join(NEW))
    page = (ROOT / "docs" / "own-data.md").read_text(encoding="utf-8")
    page, printed = page.partition("## Texts and categories")[2], {}
    for line in re.search(r"```sh\n(.*?)```", page, re.DOTALL)[1].splitlines():
        _, command, *rest = line.split()
        done = cli(command, *rest, *(["--jobs", 1, "--threads", 1] if command == "run" else []))
        assert done.status == 0, done.err
        printed[command] = done.out
    assert "agreement" in printed["run"]
    assert pd.read_csv(io.StringIO(printed["predict"]))["label"].tolist() == ["spam", "ham"]
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], {})


def test_texts_give_the_same_model_from_a_list_a_frame_and_a_file():
    fits = [
        quick().fit(TEXTS, Y),
        quick().fit(pd.DataFrame({"text": TEXTS}), Y),
        quick().fit(FileDataset(votes(text=TEXTS))),
    ]
    first, *others = (model.predict_proba([*NEW, None, ""]) for model in fits)
    assert all(np.array_equal(first, other) for other in others)
    assert first.argmax(axis=1)[:2].tolist() == [1, 0] and np.allclose(first[2], first[3])


@pytest.mark.parametrize("telling", ["second", "shop", "price"])
def test_every_kind_of_column_reaches_a_saved_model(tmp_path, telling):
    """One column tells the class, and the others are the same for both items of a pair."""
    frame = pd.DataFrame({"first": NOISE, "price": np.arange(60) // 2 % 3, "second": NOISE, "shop": "north"})
    frame[telling] = {"second": TEXTS, "shop": SHOP, "price": 5.0 * TRUTH}[telling]
    model = quick(text_columns=["first", "second"]).fit(frame, CLASSES[TRUTH])
    assert model.score(frame, CLASSES[TRUTH]) > 0.95
    model.save(tmp_path / "model")
    frame.loc[0, "price"], frame.loc[1, "shop"], frame.loc[2, "first"] = None, "unseen", None
    frame.iloc[:, ::-1].to_csv(tmp_path / "new.csv", index=False)
    loaded = CrowdClassifier.load(tmp_path / "model", device="cpu")
    assert np.array_equal(loaded.predict_proba(tmp_path / "new.csv"), model.predict_proba(frame))


def test_an_unseen_category_stands_between_the_known_ones():
    model = quick().fit(pd.DataFrame({"shop": pd.Categorical(SHOP)}), Y)
    north, unseen, south = model.predict_proba(pd.DataFrame({"shop": ["North ", "east", "south"]}))[:, 1]
    assert north < unseen < south


def test_only_a_column_of_categories_that_tells_nothing_may_be_absent():
    frame = pd.DataFrame({"shop": SHOP, "day": ["mon", "mon", "tue", "tue"] * 15, "price": np.arange(60.0)})
    model = quick().fit(frame, Y)
    assert np.array_equal(
        model.predict_proba(frame.drop(columns="day")), model.predict_proba(frame.assign(day="?"))
    )
    for given in (frame.drop(columns="shop"), frame.assign(shop=None)):
        with pytest.raises(InputError, match=r"'shop'.*--allow-blank"):
            model.predict(given)
    unknown = model.predict_table(frame.assign(shop="east"))
    assert model.predict_table(frame.drop(columns="shop"), allow_blank=True).equals(unknown)


def test_a_file_whose_categories_are_spelt_otherwise_is_refused(tmp_path):
    frame = pd.DataFrame({"shop": SHOP, "price": np.arange(60.0) ** 2}).rename_axis("id")
    model, path = quick().fit(frame, Y), tmp_path / "new.csv"
    frame.assign(shop=frame["shop"].mask(frame.index < 10, "a new shop")).to_csv(path)
    assert len(model.predict(path)) == 60
    frame.assign(shop=frame["shop"].str[0]).to_csv(path)
    with pytest.raises(InputError, match=r"'shop'.*--allow-blank"):
        model.predict(path)
    assert len(model.predict_table(path, allow_blank=True)) == 60


@pytest.mark.parametrize(
    "values",
    [
        ["ann@example.org", "bo@example.org"],
        ["10.100.200.123", "10.100.200.124"],
        ["a", "b", "c", "d@example.org"],
    ],
)
def test_addresses_reach_a_model_only_on_request(values, tmp_path):
    frame = pd.DataFrame(
        {"price": np.arange(60.0) / 7, "sender": np.resize(values, 60)}, pd.Index(IDS, name="id")
    )
    crowd = votes().assign(annotator=lambda rows: rows["annotator"] + "@example.com")

    def saved(model):
        model.save(tmp_path / "model")
        content = (tmp_path / "model").read_bytes()
        assert b"example.com" not in content
        return content

    assert values[-1].encode() not in saved(
        quick().fit(FileDataset(crowd, frame.assign(**{"di@example.com": 1.5})))
    )
    assert values[-1].encode() in saved(quick().fit(FileDataset(crowd, frame, category_columns="sender")))
    with pytest.raises(InputError, match=r"'sender'.*addresses.*category_columns"):
        quick().fit(frame, Y)


def test_a_model_refuses_other_weights_of_its_encoder(tmp_path):
    (folder := tmp_path / "encoder").mkdir()
    (folder / "model.safetensors").write_text("first")
    quick().set_params(settings={"data.encoder": str(folder)}).fit(TEXTS, Y).save(tmp_path / "model")
    assert len(CrowdClassifier.load(tmp_path / "model").predict(NEW)) == 2
    (folder / "model.safetensors").write_text("retrained")
    with pytest.raises(InputError, match="encoder"):
        CrowdClassifier.load(tmp_path / "model").predict(NEW)


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"id": IDS}, {}, "like ids.*Drop it"),
        ({"source": CLASSES[TRUTH]}, {}, "names of classes"),
        ({}, {"text_columns": "body"}, "no column 'body'"),
    ],
)
def test_a_frame_with_a_doubtful_column_is_refused(columns, options, message):
    with pytest.raises(InputError, match=message):
        quick(**options).fit(pd.DataFrame({"shop": SHOP, **columns}), Y)


def test_a_model_of_format_2_still_loads():
    expected = pd.read_csv(FIXTURES / "model-v2-predictions.csv")
    with safe_open(FIXTURES / "model-v2.safetensors", "pt") as file:
        assert file.metadata()["crowdbench_format"] == "2"
    model = CrowdClassifier.load(FIXTURES / "model-v2.safetensors", device="cpu")
    found = model.predict_table(FIXTURES / "model-v2-inputs.csv", probabilities=True)
    pd.testing.assert_frame_equal(found, expected, atol=1e-4, check_dtype=False)
