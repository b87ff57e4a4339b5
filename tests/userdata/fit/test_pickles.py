import copy
import io
import json
import pickle
import subprocess
import sys

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

from crowdbench import CrowdClassifier, FileDataset, Grid, InputError, LossMethod
from crowdbench_methods.soft_vote import SoftVote
from support.paths import FIXTURES
from support.simulated import blobs

FOLDER = FIXTURES / "pickles"
INPUTS = pd.read_csv(FOLDER / "inputs.csv", index_col="id")
PROBABILITIES = json.loads((FOLDER / "probabilities.json").read_text())
X, Y, _ = blobs(30)
SMALL = {"epochs": 2, "settings": {"train.hidden": 4}, "device": "cpu"}


def stored(name):
    return pickle.loads((FOLDER / f"{name}.pickle").read_bytes())


def named_by(content):
    """What a pickle imports, other than NumPy."""
    found = set()

    class Watching(pickle.Unpickler):
        def find_class(self, module, name):
            found.add(f"{module}.{name}")
            return super().find_class(module, name)

    Watching(io.BytesIO(content)).load()
    return {name for name in found if not name.startswith("numpy")}


@pytest.mark.parametrize("name", PROBABILITIES)
def test_a_stored_pickle_predicts_the_same_and_pickles_anew(name):
    content = pickle.dumps(stored(name))
    assert named_by(content) == {"crowdbench.CrowdClassifier"}
    for model in (stored(name), pickle.loads(content)):
        assert np.allclose(model.predict_proba(INPUTS), PROBABILITIES[name], atol=1e-5)
        assert model.corrected_labels_["item"][:30].tolist() == [f"i{item:02}" for item in range(30)]
        assert model.classes_.tolist() == ["cat", "dog", "owl"]


def test_a_model_of_format_3_predicts_the_same():
    model = CrowdClassifier.load(FIXTURES / "model-v3.safetensors", device="cpu")
    assert model.balanced and np.allclose(model.predict_proba(INPUTS), PROBABILITIES["v1"], atol=1e-5)


def test_a_stored_pickle_keeps_its_arguments_and_scores():
    assert stored("72c93be-categories").method is SoftVote
    assert stored("72c93be-grid").grid.settings == {"train.hidden": 4, "train.epochs": 5}
    assert stored("72c93be-unfitted").get_params() == CrowdClassifier("ccc", grid=Grid(seeds=2)).get_params()
    chosen = stored("72c93be-folds")
    assert chosen.scores_["count"].tolist() == [90, 30] and len(chosen.candidates_) == 4
    assert chosen.method_ in chosen.reason_ and chosen.temperature_ != 1


def test_a_pickle_of_the_first_release_predicts_the_same():
    model = stored("8212719")
    found = model.predict_proba([[-0.73, -0.54, 2.68], [0.41, 4.04, -0.13]])
    assert np.allclose(found, [[0.57589, 0.11605, 0.30807], [0.47806, 0.25869, 0.26325]], atol=1e-4)
    assert clone(model).fit(X, Y).method_ == model.method_ == "crowd-layer"


@pytest.mark.slow
def test_an_old_pickle_loads_before_crowdbench_is_imported():
    code = "import pickle, sys; print(pickle.load(open(sys.argv[1], 'rb')).method_)"
    command = [sys.executable, "-c", code, FOLDER / "72c93be-numeric.pickle"]
    assert subprocess.run(command, capture_output=True, text=True).stdout == "crowd-layer\n"


def test_every_kind_of_copy_is_whole(tmp_path):
    data = FileDataset(pd.DataFrame({"item": INPUTS.index, "annotator": "w", "label": list("abab")}), INPUTS)
    model = CrowdClassifier(grid=Grid(methods=SoftVote, datasets=data), folds=2, **SMALL)
    assert named_by(pickle.dumps(model)) == {"crowdbench.CrowdClassifier"}
    assert not hasattr(copy.deepcopy(model), "classes_")
    model.fit(X, Y).note = "mine"
    joblib.dump(model, tmp_path / "model")
    for again in (pickle.loads(pickle.dumps(model)), copy.deepcopy(model), joblib.load(tmp_path / "model")):
        assert np.array_equal(again.predict_proba(X), model.predict_proba(X))
        assert again.grid.methods == (SoftVote,) and again.note == "mine"
        pd.testing.assert_frame_equal(again.scores_, model.scores_)
        pd.testing.assert_frame_equal(again.corrected_labels_, model.corrected_labels_)


def test_a_class_without_a_file_is_copied_too():
    class Mine(LossMethod):
        def loss(self, batch):
            return -self.model(batch.inputs).log_softmax(dim=1)[batch.rows, batch.labels].mean()

    model = CrowdClassifier(Mine, **SMALL).fit(X, Y)
    assert np.array_equal(copy.deepcopy(model).predict_proba(X), model.predict_proba(X))


def test_a_later_format_is_refused():
    state = CrowdClassifier().__getstate__() | {"crowdbench_format": 99}
    with pytest.raises(InputError, match="format 99"):
        CrowdClassifier().__setstate__(state)
