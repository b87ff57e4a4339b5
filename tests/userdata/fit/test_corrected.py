from functools import partial

import numpy as np

from crowdbench import Annotations, CrowdClassifier, dawid_skene
from crowdbench.userdata.fit.corrected import corrected_beliefs


def test_a_lone_label_yields_to_a_sure_model_but_not_to_an_unsure_one():
    rng = np.random.default_rng(0)
    labels = rng.integers(8, size=400)
    crowd = Annotations(np.arange(400), rng.integers(200, size=400), labels, 400, 200, 8)
    other = np.eye(8)[(labels + 1) % 8]
    for predicted, expected in ((0.1 + 0.2 * other, labels), (other, (labels + 1) % 8)):
        assert np.array_equal(corrected_beliefs(crowd, predicted, None, range(8)).argmax(axis=1), expected)


def test_a_crowd_too_large_for_confusion_matrices_is_still_corrected():
    crowd = Annotations([0, 0, 1, 1, 2], [0, 1, 0, 1, 0], [7, 7, 7, 8, 7], 3, 250, 1000)
    beliefs = corrected_beliefs(crowd, np.eye(1000)[[9, 8, 7]], np.array([-1, -1, 5]), range(1000))
    assert list(beliefs.argmax(axis=1)) == [7, 8, 5] and beliefs[2, 5] == 1


def test_a_saved_dawid_skene_model_does_not_depend_on_the_consensus(tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    inputs = rng.normal(size=(40, 2))
    model = CrowdClassifier("dawid-skene", epochs=1).fit(inputs, rng.integers(3, size=(40, 3)))
    model.save(path := tmp_path / "model.safetensors")
    monkeypatch.setattr("crowdbench_methods.dawid_skene.dawid_skene", partial(dawid_skene, smoothing=0))
    assert np.array_equal(CrowdClassifier.load(path).predict_proba(inputs), model.predict_proba(inputs))
