"""What 500 more labels gain in three orders, of which items.csv is one: `python benchmarks/review_order.py`.

Each crowd is thinned to one or two labels an item. The first 500 items of an order then get back one more of their
real labels. Every order is scored by the default consensus, so only the choice of items differs. The predictions come
from a cross-validated logistic regression on TF-IDF. It needs the `test` extra, for cleanlab.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from cleanlab.multiannotator import get_active_learning_scores
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, cross_val_predict

from crowdbench import Annotations, DataSettings, find_consensus
from crowdbench.core.crowds.annotations import Floats, Ints
from crowdbench.core.crowds.thinning import thin
from crowdbench.core.util.files import data_folder
from crowdbench.engine.plugins.registry import load_dataset_source
from crowdbench.userdata.review.order import labelling_order

DATASETS = ("sentiment", "agnews", "mbic", "enisear", "appendicitis", "restaurants", "babe-llm")
BUDGET = 500


def active_lab_order(crowd: Annotations, predictions: Floats) -> Ints:
    matrix = np.full((crowd.num_items, crowd.num_annotators), np.nan)
    matrix[crowd.items, crowd.annotators] = crowd.labels
    return np.argsort(
        get_active_learning_scores(matrix[:, crowd.workloads() > 0], predictions)[0], kind="stable"
    )


def gains(whole: Annotations, features: object, truth: Ints, labels: int, seed: int) -> dict[str, float]:
    """Points of the consensus's accuracy, for each order."""
    before, after = (thin(whole, most, np.random.default_rng(seed)) for most in (labels, labels + 1))
    rng, spare = np.random.default_rng([seed, 1]), after.labels_per_item() > labels
    folds = KFold(5, shuffle=True, random_state=seed)
    model = cross_val_predict(
        LogisticRegression(tol=1e-3), features, before.majority_vote(rng), cv=folds, method="predict_proba"
    )

    def accuracy(chosen: Ints, predictions: Floats | None) -> float:
        old, new = ~np.isin(before.items, chosen), np.isin(after.items, chosen)
        names = ("items", "annotators", "labels")
        crowd = replace(
            before, **{name: np.r_[getattr(before, name)[old], getattr(after, name)[new]] for name in names}
        )
        found = find_consensus(crowd, predictions=predictions).labels(np.random.default_rng(seed))[0]
        return 100 * float((found == truth)[truth >= 0].mean())

    found = {}
    for suffix, predictions in (("", None), (", with inputs", model)):
        orders = {"random": rng.permutation(len(truth))}
        orders["items.csv"] = labelling_order(find_consensus(before, predictions=predictions), rng)
        if predictions is not None:
            orders["ActiveLab"] = active_lab_order(before, predictions)
        start = accuracy(np.arange(0), predictions)
        for name, order in orders.items():
            found[name + suffix] = accuracy(order[spare[order]][:BUDGET], predictions) - start
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-dir", type=Path, help="where data sets are kept")
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    np.random.seed(0)  # cleanlab's last resort for a tie
    rows = {}
    for name in DATASETS:
        data = load_dataset_source(name).load(data_folder(arguments.data_dir), DataSettings())
        assert data.annotations is not None and data.train_labels is not None
        features = TfidfVectorizer(min_df=3, sublinear_tf=True).fit_transform(data.train_inputs)
        for labels in (1, 2):
            trials = [
                gains(data.annotations, features, data.train_labels, labels, s)
                for s in range(arguments.seeds)
            ]
            rows[labels, name] = pd.DataFrame(trials).mean()
    table = pd.DataFrame(rows).T
    print("| labels an item | crowd |", " | ".join(table), "|\n| --- | --- |" + " --: |" * table.shape[1])
    for labels in (1, 2):
        own = table.loc[labels]
        for name, row in [*own.iterrows(), ("mean", own.mean())]:
            print(f"| {labels} | {name} |", " | ".join(f"{gain:+.1f}" for gain in row), "|")


if __name__ == "__main__":
    main()
