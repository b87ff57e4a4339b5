"""Predictions as they are stored, and copies of one run."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crowdbench import Result, load_results
from crowdbench.benchmark.store.records import Predictions
from crowdbench.benchmark.store.results import save_result
from support.paths import FIXTURES


@given(st.integers(2, 2000), st.integers(1, 300))
@pytest.mark.slow
def test_predictions_come_back_as_they_went_in(classes, items):
    predicted, truth = np.random.default_rng(items).integers(classes, size=(2, items))
    stored = Predictions.model_validate_json(Predictions.of(predicted, truth, 1).model_dump_json())
    assert (stored.classes().tolist(), stored.right().tolist()) == (
        predicted.tolist(),
        (predicted == truth).tolist(),
    )
    assert stored.commonest_accuracy == pytest.approx((truth == 1).mean(), abs=1e-6)


def test_a_result_whose_accuracy_is_not_that_of_its_predictions_is_damaged():
    (result,) = load_results(FIXTURES / "results-v1")
    all_right = Predictions.of(np.arange(5), np.arange(5), 0)
    with pytest.raises(ValueError, match="not that of its predictions"):
        Result(**dict(result) | {"predictions": all_right})


def test_copies_that_disagree_are_named_and_the_folders_names_decide_nothing(tmp_path, caplog):
    (one,) = load_results(FIXTURES / "results-v1")
    other = one.model_copy(update={"curve": one.curve | {"accuracy": [0.1, 0.2, 0.3]}})
    for top, copies in {"same": (one, one), "first": (one, other), "second": (other, one)}.items():
        for folder, copy in zip("ab", copies, strict=True):
            save_result(tmp_path / top / folder, copy)
    assert (load_results(tmp_path / "same"), caplog.text) == ([one], "")
    assert load_results(tmp_path / "first") == load_results(tmp_path / "second")
    assert "disagree" in caplog.text and "last accuracy 30.00" in caplog.text
