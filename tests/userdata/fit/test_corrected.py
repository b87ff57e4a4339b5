from functools import partial

import numpy as np

from crowdbench import Annotations, CrowdClassifier, dawid_skene
from crowdbench.core.crowds.consensus import find_consensus
from crowdbench.userdata.fit.corrected import corrected_labels
from support.simulated import as_crowd, blobs


def test_corrected_labels_are_the_default_consensus_with_the_models_predictions():
    inputs, labels, truth = blobs(120)
    audit = np.where(np.arange(120) < 15, truth, -1)
    model = CrowdClassifier("major-vote", epochs=2, folds=0).fit(inputs, labels, audit=audit)
    expected = find_consensus(as_crowd(labels, 3), audit=audit, predictions=model.predict_proba(inputs))
    assert np.allclose(model.corrected_labels_["confidence"], expected.probabilities().max(axis=1), atol=1e-5)
    assert model.corrected_labels_["label"][:15].tolist() == truth[:15].tolist()


def test_a_crowd_too_large_for_confusion_matrices_is_still_corrected():
    crowd = Annotations([0, 0, 1, 1, 2], [0, 1, 0, 1, 0], [7, 7, 7, 8, 7], 3, 250, 1000)
    table = corrected_labels("abc", range(1000), crowd, np.eye(1000)[[7, 8, 7]], np.array([-1, -1, 5]))
    assert table["label"].tolist() == [7, 8, 5] and table["confidence"][2] == 1


def test_a_saved_dawid_skene_model_does_not_depend_on_the_consensus(tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    inputs = rng.normal(size=(40, 2))
    model = CrowdClassifier("dawid-skene", epochs=1).fit(inputs, rng.integers(3, size=(40, 3)))
    model.save(path := tmp_path / "model.safetensors")
    monkeypatch.setattr("crowdbench_methods.dawid_skene.dawid_skene", partial(dawid_skene, smoothing=0))
    assert np.array_equal(CrowdClassifier.load(path).predict_proba(inputs), model.predict_proba(inputs))
