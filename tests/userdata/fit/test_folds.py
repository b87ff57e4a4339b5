import numpy as np
import pytest

from crowdbench.userdata.fit.arrays import from_arrays
from crowdbench.userdata.fit.folds import out_of_fold


@pytest.mark.slow
def test_no_item_is_predicted_from_its_own_labels():
    rng = np.random.default_rng(0)
    truth = rng.integers(2, size=90)
    inputs = rng.normal(size=(90, 60))
    labels = np.where(np.arange(90) == 7, -1, truth)

    def accuracy(inputs):
        predicted = out_of_fold(from_arrays(inputs, labels, -1), folds=3, device="cpu")
        assert np.isnan(predicted[7]).all() and np.allclose(np.delete(predicted, 7, 0).sum(axis=1), 1)
        return (predicted.argmax(axis=1) == truth).mean()

    # The model memorises noise, so any leak would show.
    assert accuracy(inputs) < 0.65 < 0.9 < accuracy(inputs + truth[:, None])
