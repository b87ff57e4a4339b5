import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_classifiers_classes, check_estimator

from crowdbench import CrowdClassifier
from crowdbench.core.util.errors import InputError
from support.simulated import blobs

X, Y, TRUTH = blobs(60)
WORDS = pd.DataFrame(np.array(["cat", "dog", "owl", np.nan], dtype=object)[Y])
MODEL = CrowdClassifier(
    epochs=4,
    folds=0,
    preset="cpu",
    settings={"train.hidden": 16, "train.lr": 0.05, "train.dropout": 0},
    device="cpu",
)

EXPECTED_FAILURES = {
    "check_classifiers_classes": "it takes -1 for a class, which needs missing_label=None",
    "check_classifier_multioutput": "the columns of y are annotators of one target, so there is one prediction",
}


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
def test_the_estimator_checks():
    outcomes = check_estimator(MODEL, on_fail=None)
    failed = {check["check_name"] for check in outcomes if check["status"] == "failed"}
    assert failed == EXPECTED_FAILURES.keys() and len(outcomes) > 40
    check_classifiers_classes("CrowdClassifier", clone(MODEL).set_params(missing_label=None, epochs=20))


@pytest.mark.parametrize(("labels", "cv"), [(Y, 3), (WORDS.fillna(""), 3), (WORDS, KFold(3))])
def test_a_matrix_is_cross_validated_as_by_hand(labels, cv):
    by_hand = [
        clone(MODEL).fit(X[train], Y[train]).score(X[test], Y[test]) for train, test in KFold(3).split(X)
    ]
    assert cross_val_score(MODEL, X, labels, cv=cv, error_score="raise").tolist() == by_hand
    search = GridSearchCV(MODEL, {"epochs": [4]}, cv=cv, error_score="raise", refit=False).fit(X, labels)
    assert search.best_score_ == pytest.approx(np.mean(by_hand))


def test_the_crowd_as_a_parameter_serves_probabilities_and_any_metric():
    expected = np.concatenate(
        [clone(MODEL).fit(X[train], Y[train]).predict_proba(X[test]) for train, test in KFold(3).split(X)]
    )
    found = cross_val_predict(MODEL, X, params={"crowd": WORDS}, cv=3, method="predict_proba")
    assert found.shape == (60, 3) and np.array_equal(found, expected)
    assert np.array_equal(cross_val_predict(MODEL, X, Y, cv=3), expected.argmax(axis=1))
    pipeline, given = make_pipeline(StandardScaler(), MODEL), {"crowdclassifier__crowd": WORDS}
    scores = cross_val_score(pipeline, X, WORDS.mode(axis=1)[0], params=given, cv=3, scoring="f1_macro")
    assert scores.mean() > 0.6


@pytest.mark.parametrize("gaps", ["", "cat"])
def test_a_search_on_a_table_of_words_gives_probabilities_with_or_without_gaps(gaps):
    search = GridSearchCV(MODEL, {"epochs": [4]}, cv=2).fit(X, WORDS.fillna(gaps))
    assert np.array_equal(
        search.predict_proba(X), clone(MODEL).fit(X, crowd=WORDS.fillna(gaps)).predict_proba(X)
    )


def test_a_matrix_that_cross_val_predict_has_recoded_is_refused():
    for model in (MODEL, make_pipeline(StandardScaler(), MODEL)):
        with pytest.raises(InputError, match="'crowd': y"):
            cross_val_predict(model, X, Y, cv=3, method="predict_proba")
    assert cross_val_predict(MODEL, X, TRUTH, cv=3, method="predict_proba").shape == (60, 3)


def test_class_numbers_without_gaps_serve_outside_scikit_learns_tools_or_as_the_crowd():
    full = np.where(Y < 0, TRUTH[:, None], Y)
    plain = CrowdClassifier(**MODEL.get_params()).fit(X, full)
    search = GridSearchCV(MODEL, {"epochs": [4]}, cv=2)
    assert np.array_equal(search.fit(X, full).predict(X), plain.predict(X))
    assert np.array_equal(search.fit(X, full, crowd=full).predict_proba(X), plain.predict_proba(X))


def fitted(seed):
    return clone(MODEL).set_params(random_state=seed).fit(X, Y).predict_proba(X)


def test_an_unset_seed_is_drawn_for_each_fit():
    assert not np.array_equal(fitted(None), fitted(None))
    assert np.array_equal(fitted(np.random.RandomState(1)), fitted(np.random.RandomState(1)))


@pytest.mark.slow
def test_fits_in_threads_repeat():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(4) as pool:
            together = list(pool.map(fitted, range(8)))
    finally:
        sys.setswitchinterval(interval)
    assert np.array_equal(together, list(map(fitted, range(8))))


def test_a_fit_leaves_nothing_in_the_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CROWDBENCH_CACHE", str(tmp_path))
    fitted(0)
    assert not list(tmp_path.iterdir())
