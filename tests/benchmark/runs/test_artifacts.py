"""What `--keep` saves is what the run was scored on, and asking for it later costs no stored result."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import crowdbench
from crowdbench import CrowdClassifier, Dataset, DatasetSource, Execution, FileDataset, Grid, InputError
from crowdbench.benchmark.store.entries import About, Entry
from crowdbench.engine.features import text_encoder
from crowdbench.engine.features.kinds import KINDS
from support.fake_results import write_entry

pytestmark = pytest.mark.slow

RNG = np.random.default_rng(0)
TRUTH = np.arange(90) % 3
INPUTS = {
    "features": RNG.normal(size=(90, 4)) + TRUTH[:, None],
    "images": (RNG.integers(150, size=(90, 1, 8, 8)) + 40 * TRUTH[:, None, None, None]).astype(np.uint8),
    "texts": np.array([f"word{label}, and {RNG.integers(9)}" for label in TRUTH], dtype=object),
}
CLASSES = ("pear", "apple", "fig")
COLUMNS = [f"p_{name}" for name in sorted(CLASSES)]
FORGETFUL = """
import torch
from crowdbench import LossMethod

class Forgetful(LossMethod):
    shift = 0

    def loss(self, batch):
        self.shift = torch.tensor([9.0, 0, 0])
        return self.model(batch.inputs).square().mean()

    def predict(self, inputs):
        return (self.model(inputs) + self.shift).softmax(dim=1)
"""


class Tiny(DatasetSource):
    input_kind = "features"

    def __init__(self, kind="features"):
        self.input_kind = kind

    def identity(self):
        return self.input_kind

    def load(self, folder, settings):
        inputs = INPUTS[self.input_kind]
        return Dataset(
            class_names=CLASSES,
            train_inputs=inputs[:60],
            train_labels=TRUTH[:60],
            test_inputs=inputs[60:],
            test_labels=TRUTH[60:],
        )


def run(out, source=None, method="trace-reg", settings=None, tag="", **how):
    settings = {"train.epochs": 4, "train.lr": 0.01} | (settings or {})
    grid = Grid(methods=method, datasets=source or Tiny(), cases="IND-I", seeds=1, settings=settings, tag=tag)
    results = crowdbench.run_grid(grid, Execution(out=out, devices=["cpu"], debug=True, **how))
    return results[0], out / results[0].spec.folder


def on_test(folder):
    return crowdbench.load_probabilities(folder).query("part == 'test'")


@pytest.fixture(autouse=True)
def word_counts(monkeypatch):
    monkeypatch.setattr(text_encoder, "_load", lambda *_: KINDS["texts"].sketch)


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("features", {}),
        ("features", {"train.average": 1.0, "train.batch_norm": True}),
        ("images", {"train.backbone": "cnn", "train.average": 0.5}),
        ("texts", {}),
    ],
)
def test_the_model_gives_the_probabilities_that_were_scored(cli, tmp_path, kind, settings):
    result, folder = run(tmp_path / "kept", Tiny(kind), settings=settings, keep="model,probabilities")
    assert result.curve == run(tmp_path / "plain", Tiny(kind), settings=settings)[0].curve
    kept, inputs = on_test(folder), INPUTS[kind][60:]
    assert kept["label"].tolist() == [CLASSES[label] for label in result.predictions.classes()]
    on_truth = [kept[f"p_{truth}"].iloc[row] for row, truth in enumerate(kept["truth"])]
    assert -np.log(on_truth).mean() == pytest.approx(result.curve["log_loss"][-1], abs=1e-4)

    model = CrowdClassifier.load(folder / "model.safetensors")
    given = inputs.tolist() if kind == "texts" else inputs
    np.testing.assert_allclose(model.predict_proba(given), kept[COLUMNS], atol=1e-5)

    if kind == "features":
        np.save(path := tmp_path / "inputs.npy", inputs)
    elif kind == "texts":
        pd.DataFrame({"text": inputs}).to_csv(path := tmp_path / "inputs.csv", index=False)
    else:
        (path := tmp_path / "images").mkdir()
        for number, image in enumerate(inputs):
            Image.fromarray(image[0]).save(path / f"{number:02}.png")
    done = cli(
        "predict",
        folder / "model.safetensors",
        "--inputs",
        path,
        "--probabilities",
        "--out",
        tmp_path / "p.csv",
    )
    assert done.status == 0, done.err
    np.testing.assert_allclose(pd.read_csv(tmp_path / "p.csv")[COLUMNS], kept[COLUMNS], atol=1e-3)


def test_texts_keep_their_ids_and_other_inputs_are_refused(tmp_path):
    model = CrowdClassifier.load(run(tmp_path, Tiny("texts"), keep="model")[1] / "model.safetensors")
    table = pd.DataFrame({"id": ["a", "b"], "text": ["word0, and 1", "word1"]})
    table.to_csv(tmp_path / "texts.csv", index=False)
    from_file = model.predict_table(tmp_path / "texts.csv")
    assert from_file["item"].tolist() == ["a", "b"]
    assert from_file.equals(model.predict_table(table.set_index("id")))
    table.rename(columns={"text": "code"}).to_csv(tmp_path / "texts.csv", index=False)
    for wrong in ("one text", ["a", 2], np.zeros((2, 256)), tmp_path / "texts.csv"):
        with pytest.raises(InputError, match="text"):
            model.predict(wrong)


def test_a_users_files_keep_their_ids_and_column_names(tmp_path):
    ids = [f"item{number}" for number in RNG.permutation(90)]
    features = pd.DataFrame(INPUTS["features"], columns=list("wxyz"))
    truth = pd.DataFrame({"item": ids, "label": np.array(CLASSES)[TRUTH]})
    votes = pd.concat(
        [truth[:60].assign(annotator="right"), truth[:50].assign(annotator="figs", label="fig")]
    )
    source = FileDataset(votes, features.assign(item=ids), truth)
    _, folder = run(tmp_path, source, "dawid-skene", keep=["model", "probabilities", "confusions"])

    kept = crowdbench.load_probabilities(folder).set_index("item").loc[ids]
    assert kept["part"].value_counts().to_dict() == {"train": 54, "test": 30, "held-out": 6}
    assert kept["truth"].tolist() == truth["label"].tolist()
    model = CrowdClassifier.load(folder / "model.safetensors")
    np.testing.assert_allclose(model.predict_proba(features[list("zyxw")]), kept[COLUMNS], atol=1e-5)
    with np.load(folder / "confusions.npz") as file:
        figs = file["confusions"][file["annotators"].tolist().index("figs")]
        assert file["classes"][figs.argmax(axis=1)].tolist() == ["fig"] * 3


def test_a_finished_run_is_trained_again_once_and_its_result_stands(tmp_path, caplog):
    first, folder = run(tmp_path)
    stored = (folder / "result.json").read_bytes()
    assert run(tmp_path, keep="model")[0] == first
    assert "1 finished run must be trained again" in caplog.text and "other scores" not in caplog.text
    assert (folder / "result.json").read_bytes() == stored
    written = (folder / "model.safetensors").stat().st_mtime_ns
    run(tmp_path, keep="model")
    assert (folder / "model.safetensors").stat().st_mtime_ns == written


def test_a_training_that_differs_is_named_and_replaces_the_result_only_by_force(tmp_path, caplog):
    true, folder = run(tmp_path)
    elsewhere = json.loads((folder / "result.json").read_text())
    elsewhere["curve"]["loss"][0] += 1
    (folder / "result.json").write_text(json.dumps(elsewhere))

    assert run(tmp_path, keep="model")[0].curve == elsewhere["curve"]
    assert "other scores" in caplog.text
    assert [result.curve for result in crowdbench.load_results(tmp_path)] == [elsewhere["curve"]]
    assert json.loads((folder / "retrained.json").read_text())["curve"] == true.curve

    (folder / "model.safetensors").write_text("of the earlier training")
    assert run(tmp_path, force=True)[0].curve == true.curve
    assert not (folder / "retrained.json").exists()
    CrowdClassifier.load(folder / "model.safetensors")


def test_a_run_in_an_entry_is_trained_again_and_keeps_its_result(tmp_path, monkeypatch):
    monkeypatch.setattr("crowdbench.benchmark.runs.planner.SUITES", ())
    packed, folder = run(tmp_path, tag="real-1/default")
    shutil.rmtree(folder)
    about = About(
        suite="real-1", track="default", method="trace-reg", method_version="1", reference="m", command=""
    )
    write_entry(Entry(about, [packed], {}), tmp_path / "m.entry.zip")
    assert crowdbench.load_scores(tmp_path)["folder"].tolist() == [None]
    assert run(tmp_path, tag="real-1/default", keep="probabilities")[0] == packed
    assert crowdbench.load_results(tmp_path) == [packed]
    assert len(on_test(crowdbench.load_scores(tmp_path)["folder"][0])) == 30


def test_a_method_that_cannot_be_a_model_loses_nothing_else(tmp_path):
    (tmp_path / "forgetful.py").write_text(FORGETFUL)
    with pytest.raises(RuntimeError) as failure:
        run(tmp_path, method=f"{tmp_path}/forgetful.py:Forgetful", keep="model,probabilities")
    assert "cannot be kept as a model" in str(failure.value.__cause__)
    [row] = crowdbench.load_scores(tmp_path).itertuples()
    assert row.status == "finished" and len(on_test(row.folder)) == 30


def test_a_method_without_confusions_is_not_trained_again_for_them(tmp_path, caplog):
    run(tmp_path, method="major-vote")
    assert run(tmp_path, method="major-vote", keep="confusions")[0].status == "finished"
    assert "estimate none" in caplog.text and "again" not in caplog.text


def test_bad_requests_are_refused(cli, tmp_path):
    done = cli("run", "--keep", "modle", "--out", tmp_path)
    assert done.status == 2 and "model" in done.err
    done = cli("tune", "--keep", "model", "--out", tmp_path, "--write", tmp_path / "t.toml")
    assert done.status == 2 and "Trials keep nothing" in done.err
