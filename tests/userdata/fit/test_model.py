import io
import json
import pickle
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors import safe_open
from safetensors.torch import save_file
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from crowdbench.benchmark.runs.tuning import grid_text
from crowdbench.core.crowds.annotations import Annotations
from crowdbench.core.util.errors import InputError
from crowdbench.engine.config.grid import Grid
from crowdbench.engine.plugins.registry import method_names
from crowdbench.engine.saved_model import storage
from crowdbench.userdata.fit import recipe
from crowdbench.userdata.fit.arrays import from_arrays
from crowdbench.userdata.fit.estimator import CrowdClassifier
from crowdbench.userdata.item_files.dataset import FileDataset
from support.paths import FIXTURES


def simulated(items, seed=0, accuracies=(0.9, 0.7, 0.6, 0.4, 0.3)):
    """Features far from unit scale, each item's three labels from five annotators, and the truth."""
    rng = np.random.default_rng(seed)
    truth = rng.integers(3, size=items)
    inputs = (2.5 * np.eye(3, 4)[truth] + rng.normal(size=(items, 4))) * [1, 100, 0.01, 1] + 50
    wrong = (truth[:, None] + rng.integers(1, 3, size=(items, 5))) % 3
    answers = np.where(rng.random((items, 5)) < accuracies, truth[:, None], wrong)
    return inputs, np.where(rng.random((items, 5)).argsort(axis=1) < 3, answers, -1), truth


X, Y, TRUTH = simulated(90)
FRAME = pd.DataFrame(
    X, columns=list("abcd"), index=pd.Index([f"i{item:02}" for item in range(90)], name="id")
)
WORDS = np.array(["cat", "dog", "owl", None])


def quick(method=None, **more):
    return CrowdClassifier(method, **{"epochs": 2, "folds": 0, "preset": "cpu", "device": "cpu"} | more)


def long_table(labels=Y):
    rows, annotators = np.nonzero(labels >= 0)
    return pd.DataFrame(
        {"item": FRAME.index[rows], "annotator": annotators, "label": WORDS[labels[rows, annotators]]}
    )


@pytest.fixture(scope="module")
def fitted():
    return quick("crowd-layer", epochs=15).fit(FRAME, WORDS[Y])


@pytest.fixture
def saved(fitted, tmp_path):
    fitted.save(tmp_path / "model")
    return tmp_path / "model"


def rewrite(path, metadata=None, **description):
    """Edit a model file and give it a matching checksum."""
    with safe_open(path, "pt") as file:
        found, names = file.metadata(), file.keys()
        tensors = {name: file.get_tensor(name).clone() for name in names}
    text = json.dumps(json.loads(found["description"]) | description)
    save_file(
        tensors,
        path,
        found | {"description": text, "sha256": storage._checksum(text, tensors)} | (metadata or {}),
    )


@pytest.mark.slow
@pytest.mark.parametrize("method", method_names())
def test_every_method_survives_saving(method, tmp_path):
    known = pd.DataFrame({"item": FRAME.index, "truth": WORDS[TRUTH]})[
        : 90 if method == "true-labels" else 10
    ]
    model = quick(method).fit(FileDataset(long_table(), FRAME, known))
    model.save(tmp_path / "model")
    loaded = CrowdClassifier.load(tmp_path / "model", device="cpu")
    assert np.array_equal(loaded.predict_proba(FRAME), model.predict_proba(FRAME))
    # Nothing is withheld for a test set, and known labels are kept.
    assert len(model.corrected_labels_) == 90
    assert model.corrected_labels_["label"][: len(known)].tolist() == known["truth"].tolist()


@pytest.mark.slow
def test_a_new_process_predicts_the_same(fitted, saved, tmp_path):
    FRAME.iloc[::-1, ::-1].assign(label="x").to_csv(tmp_path / "new.csv")
    command = ["-m", "crowdbench", "predict", saved, "--inputs", tmp_path / "new.csv", "--probabilities"]
    printed = subprocess.run(
        [sys.executable, *command, "--device", "cpu"], check=True, capture_output=True
    ).stdout
    expected = fitted.predict_table(FRAME[::-1], probabilities=True)
    pd.testing.assert_frame_equal(pd.read_csv(io.BytesIO(printed)), expected, atol=1e-4, check_dtype=False)
    assert (expected["label"] == WORDS[TRUTH[::-1]]).mean() > 0.6


@pytest.mark.parametrize("name", ["model-v1", "model-v3-ridge"])
def test_a_released_model_predicts_the_same(name):
    """The inputs have a gap and outliers, whose treatment is in the code and not in the model."""
    expected = pd.read_csv(FIXTURES / f"{name}-predictions.csv")
    model = CrowdClassifier.load(FIXTURES / f"{name}.safetensors", device="cpu")
    found = model.predict_table(FIXTURES / "model-v1-inputs.csv", probabilities=True)
    pd.testing.assert_frame_equal(found, expected, atol=1e-4, check_dtype=False)


@pytest.mark.slow
def test_a_pretrained_backbone_loads_without_its_published_weights(tmp_path, monkeypatch):
    import timm

    create, asked = timm.create_model, []

    def offline(name, pretrained, **options):
        asked.append(pretrained)
        return create(name, **options)

    monkeypatch.setattr(timm, "create_model", offline)
    images = np.random.default_rng(0).integers(256, size=(8, 3, 16, 16), dtype=np.uint8)
    model = quick(epochs=1, backbone="timm/test_resnet", settings={"train.pretrained": True}).fit(
        images, Y[:8]
    )
    model.save(tmp_path / "model")
    assert asked[0]
    asked.clear()
    loaded = CrowdClassifier.load(tmp_path / "model", device="cpu")
    assert asked and not any(asked)
    assert np.array_equal(loaded.predict_proba(images), model.predict_proba(images))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:-9]), "damaged"),
        (lambda path: path.write_bytes(b""), "damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:-4] + b"1234"), "checksum"),
        (lambda path: path.write_bytes(path.read_bytes().replace(b"dog", b"hog")), "checksum"),
        (lambda path: save_file({"a": torch.ones(1)}, path), "not a crowdbench model"),
        (lambda path: rewrite(path, {"crowdbench_format": "4"}), "format 4.*Upgrade"),
        (lambda path: rewrite(path, train={"novel": 1}), "train.novel.*Upgrade"),
        (lambda path: rewrite(path, method="gone"), "not installed"),
        (lambda path: rewrite(path, method="ccc"), "does not fit"),
        (Path.unlink, "no model file"),
    ],
)
def test_an_unusable_model_gets_a_message(saved, damage, message):
    damage(saved)
    with pytest.raises(InputError, match=message):
        CrowdClassifier.load(saved)


def test_saving_replaces_models_only(fitted, saved, tmp_path):
    quick().fit(X, Y).save(saved)
    assert CrowdClassifier.load(saved).method == "major-vote"
    save_file({"a": torch.ones(1)}, tmp_path / "weights")
    (tmp_path / "notes").write_text("mine")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for path in (tmp_path / "weights", tmp_path / "notes", tmp_path):
        with pytest.raises(InputError, match="left alone"):
            fitted.save(path)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


PLUG_IN = """
from pathlib import Path
from torch.nn.functional import cross_entropy
from crowdbench import LossMethod

Path(__file__).with_name("ran").touch()

class Mine(LossMethod):
    def loss(self, batch):
        return cross_entropy(self.model(batch.inputs)[batch.rows], batch.labels)

class Forgetful(Mine):
    sharpness = 1

    def start_epoch(self, epoch):
        self.sharpness = 9

    def predict(self, inputs):
        return (self.sharpness * self.model(inputs)).softmax(dim=1)
"""


def test_only_the_user_names_a_file_to_run(tmp_path):
    file, path = tmp_path / "mine.py", tmp_path / "model"
    file.write_text(PLUG_IN)
    model = quick(f"{file}:Mine").fit(X, Y)
    model.save(path)
    assert b"mine.py" not in path.read_bytes()
    loaded = CrowdClassifier.load(path, method=f"{file}:Mine", device="cpu")
    assert np.array_equal(loaded.predict_proba(X), model.predict_proba(X))
    with pytest.raises(InputError, match="trained with mine, not with forgetful"):
        CrowdClassifier.load(path, method=f"{file}:Forgetful")
    with pytest.raises(InputError, match="predicts differently"):
        quick(f"{file}:Forgetful").fit(X, Y)

    (tmp_path / "ran").unlink()
    with pytest.raises(InputError, match=r"--method path\.py:Mine"):
        CrowdClassifier.load(path)
    rewrite(path, method=f"{file}:Mine", method_class=None)
    with pytest.raises(InputError, match="not installed"):
        CrowdClassifier.load(path)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("method", ["major-vote", "crowd-layer"])
def test_corrected_labels_beat_the_votes_alone(method):
    from crowdbench.core.crowds.dawid_skene import dawid_skene

    inputs, labels, truth = simulated(400)
    rows, annotators = np.nonzero(labels >= 0)
    crowd = Annotations(rows, annotators, labels[rows, annotators], 400, 5, 3)
    corrected = quick(method, epochs=10, folds=None).fit(inputs, labels).corrected_labels_["label"]
    for alone in (
        crowd.majority_vote(np.random.default_rng(0)),
        dawid_skene(crowd).posteriors.argmax(axis=1),
    ):
        assert (corrected == truth).mean() > (alone == truth).mean() + 0.05


def test_every_form_of_the_same_labels_gives_the_same_model():
    expected = quick("crowd-layer").fit(X, Y).predict_proba(X)
    shuffled = long_table().sample(frac=1, random_state=0)
    by_row = shuffled.assign(row=FRAME.index.get_indexer(shuffled["item"])).drop(columns="item")
    forms = [(X, np.where(Y < 0, np.nan, Y)), (X.tolist(), WORDS[Y].tolist()), (FRAME, shuffled), (X, by_row)]
    for inputs, labels in [*forms, (FileDataset(shuffled.reset_index(drop=True), FRAME), None)]:
        assert np.allclose(quick("crowd-layer").fit(inputs, labels).predict_proba(X), expected, atol=1e-6)
    assert not np.allclose(
        quick("crowd-layer", random_state=1).fit(X, Y).predict_proba(X), expected, atol=1e-3
    )


@pytest.mark.parametrize(
    ("inputs", "labels", "message"),
    [
        (X, Y[1:], "90 rows"),
        (X, None, "requires y"),
        (X, X[:, 0], "Unknown label type"),
        (X, np.where(TRUTH, 1, -1), "missing_label=None"),
        (X, long_table(), "column 'row'"),
        (FRAME[1:], long_table(), "X lacks 'i00'"),
        (FRAME, pd.concat([long_table()] * 2), "several labels"),
        (FRAME, pd.DataFrame(Y, index=FRAME.index[::-1]), "different orders"),
        (FRAME.assign(a=["?", *range(len(FRAME) - 1)]), Y, "row 0.*is not a number"),
        (np.zeros((90, 8, 8, 3), dtype=np.uint8), Y, "uint8 images"),
    ],
)
def test_doubtful_arrays_are_refused(inputs, labels, message):
    with pytest.raises(InputError, match=message):
        quick().fit(inputs, labels)


def test_a_fit_that_cannot_fit_in_memory_is_refused(monkeypatch):
    monkeypatch.setattr("crowdbench.userdata.fit.fitting.physical_memory", lambda: 10_000)
    with pytest.raises(InputError, match="90 items with 3 classes"):
        quick().fit(X, Y)


def test_classes_keep_their_type_and_numpys_order(tmp_path):
    names = np.array([10, -1, 2])
    model = quick(epochs=15, missing_label=None).fit(X, names[TRUTH])
    model.save(tmp_path / "model")
    loaded = CrowdClassifier.load(tmp_path / "model")
    assert loaded.classes_.tolist() == [-1, 2, 10] and loaded.score(X, names[TRUTH]) > 0.8
    # The reader puts 2 before 10, and NumPy puts "10" before "2".
    table = pd.DataFrame({"item": FRAME.index, "annotator": "w", "label": np.array([10, 3, 2])[TRUTH]})
    model = quick(epochs=15).fit(FileDataset(table, FRAME))
    assert model.classes_.tolist() == ["10", "2", "3"]
    assert (model.predict(FRAME) == table["label"].astype(str)).mean() == model.score(X, table["label"]) > 0.8
    assert (model.corrected_labels_["label"] == table["label"].astype(str)).mean() > 0.9


def test_new_inputs_are_matched_by_name_and_gaps_filled(fitted, tmp_path):
    expected = fitted.predict_proba(X)
    assert np.array_equal(fitted.predict_proba(FRAME.iloc[:, ::-1].assign(other=1)), expected)
    assert np.allclose(fitted.predict_proba(X[:1]), expected[:1], atol=1e-6)
    filled = fitted.predict_table(FRAME.assign(b=FRAME["b"].mean()))
    pd.testing.assert_frame_equal(fitted.predict_table(FRAME.assign(b=np.nan), allow_blank=True), filled)
    assert fitted.predict(FRAME[:1].assign(b=np.nan)) == filled["label"][0]
    np.save(tmp_path / "x.npy", X)
    FRAME.to_csv(tmp_path / "bare.csv", header=False)
    for name in ("x.npy", "bare.csv"):
        with pytest.raises(InputError, match="--by-position"):
            fitted.predict(tmp_path / name)
        assert fitted.predict_table(tmp_path / name, by_position=True)["confidence"].tolist() == [
            *expected.max(1)
        ]
    FRAME.assign(b=np.nan).to_csv(tmp_path / "blank.csv")
    FRAME.drop(columns="c").assign(other=1).to_csv(tmp_path / "x.csv")
    (tmp_path / "a.png").touch()
    for inputs, message in (
        (FRAME.drop(columns="c"), "lacks 1 feature: 'c'"),
        (tmp_path / "x.csv", "lacks 1 feature: 'c'"),
        (tmp_path / "blank.csv", "'b'.*--allow-blank"),
        (FRAME.assign(b=FRAME["b"][:3]), "'b'.*--allow-blank"),
        (X[:, :3], "expecting 4"),
        (tmp_path, "trained on features"),
    ):
        with pytest.raises(InputError, match=message):
            fitted.predict(inputs)


def test_a_feature_that_was_mostly_blank_in_training_may_be_blank():
    sparse = FRAME.assign(b=FRAME["b"].where(np.arange(90) % 30 == 0))
    assert len(quick().fit(sparse, Y).predict(sparse[1:30])) == 29


def test_a_tuned_grid_sets_what_the_arguments_do_not(tmp_path):
    tuned = {"own-data": {"crowd-layer.train.lr": 0.02, "crowd-layer.scale": 2.0, "ccc.train.lr": 0.5}}
    grid = Grid(
        methods="crowd-layer,ccc", settings={"train.epochs": 9, "train.hidden": 7}, settings_for=tuned
    )
    (tmp_path / "tuned.toml").write_text(grid_text(grid, ""))
    model = quick("CrowdLayer", grid=tmp_path / "tuned.toml").fit(X, Y)
    about = model._model.description
    assert (about.train.lr, about.train.hidden, about.train.epochs, about.config["scale"]) == (0.02, 7, 2, 2)
    assert about.items == 90
    model.save(tmp_path / "model")
    again = clone(CrowdClassifier.load(tmp_path / "model", device="cpu")).set_params(folds=0).fit(X, Y)
    assert np.array_equal(again.predict_proba(X), model.predict_proba(X))
    with pytest.raises(InputError, match="one of crowd-layer, ccc"):
        quick(grid=grid).fit(X, Y)
    with pytest.raises(InputError, match="none for own-data"):
        quick("ccc", grid=Grid(settings_for={"music": {"ccc.groups": 2}})).fit(X, Y)


def test_scikit_learns_conventions(fitted, tmp_path):
    fresh = clone(fitted)
    assert fresh.get_params() == fitted.get_params()
    for call in (lambda: fresh.predict(X), lambda: fresh.save(tmp_path / "model")):
        with pytest.raises(NotFittedError):
            call()
    assert (fitted.n_features_in_, list(fitted.feature_names_in_)) == (4, list("abcd"))
    assert np.array_equal(pickle.loads(pickle.dumps(fitted)).predict_proba(X), fitted.predict_proba(X))
    agreeing = (fitted.predict(X)[:, None] == WORDS[Y]).sum()
    assert fitted.score(X, WORDS[Y]) == pytest.approx(agreeing / 270)

    choices = {"crowdclassifier__epochs": np.array([1, 15])}
    search = GridSearchCV(make_pipeline(StandardScaler(), quick()), choices, cv=KFold(2), error_score="raise")
    assert search.fit(X, Y).score(X, TRUTH) > 0.6


def test_the_callers_random_state_is_left_alone(saved):
    def draws(between):
        random.seed(5), np.random.seed(5), torch.manual_seed(5)
        between()
        return random.random(), np.random.rand(), torch.rand(1).item()

    def work():
        with torch.no_grad():
            quick("conal").fit(X, Y).predict(X)
        CrowdClassifier.load(saved).predict(X)

    assert draws(work) == draws(lambda: None)


@pytest.mark.parametrize(
    ("method", "settings", "trained", "idle"),
    [
        (None, {"train.epochs": 2}, "major-vote", False),
        (None, {"train.pool_rules": False}, "ridge-consensus", False),
        (None, {"train.epochs": 2, "ridge-consensus.rounds": 1}, "ridge-consensus", True),
        ("ridge-consensus", {"train.epochs": 2}, "ridge-consensus", True),
    ],
)
def test_a_networks_setting_selects_a_network_unless_another_method_was_asked_for(
    method, settings, trained, idle, monkeypatch, caplog
):
    monkeypatch.setattr(recipe, "DEFAULT_METHOD", "ridge-consensus")
    [found] = recipe.choose_recipes(from_arrays(X, Y, -1), method, settings=settings)
    assert (found.method.name, "no effect" in caplog.text) == (trained, idle)
