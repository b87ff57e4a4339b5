import numpy as np

from crowdbench.userdata.fit.arrays import from_arrays
from crowdbench.userdata.fit.folds import out_of_fold

QUICK = {"preset": "cpu", "device": "cpu", "folds": 3}


def test_no_item_is_predicted_from_its_own_labels():
    rng = np.random.default_rng(0)
    truth = rng.integers(2, size=90)
    inputs, settings = rng.normal(size=(90, 60)), {"train.epochs": 15, "train.lr": 0.01}
    labels = np.where(np.arange(90) == 7, -1, truth)

    def accuracy(inputs):
        predicted = out_of_fold(from_arrays(inputs, labels, -1), settings=settings, **QUICK)
        assert np.isnan(predicted[7]).all() and np.allclose(np.delete(predicted, 7, 0).sum(axis=1), 1)
        return (predicted.argmax(axis=1) == truth).mean()

    # The network learns noise by heart, so any leak would show.
    assert accuracy(inputs) < 0.65 < 0.9 < accuracy(inputs + truth[:, None])
