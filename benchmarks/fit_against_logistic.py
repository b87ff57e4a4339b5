"""The default fit against logistic regression on the majority vote: `python benchmarks/fit_against_logistic.py`.

Both get the features and crowd labels of each task of real-2, at one seed. scikit-learn chooses the regression's
penalty by cross-validation. A difference is significant by an exact McNemar test over the test items, with Holm's
correction.
"""

import warnings

import numpy as np
import pandas as pd
from scipy.stats import binomtest
from sklearn.linear_model import LogisticRegressionCV
from sklearn.model_selection import KFold

from crowdbench import CrowdClassifier, DataSettings
from crowdbench.benchmark.report.compare.stats import holm
from crowdbench.core.crowds.thinning import thin
from crowdbench.core.settings.suites import load_suite
from crowdbench.core.util.files import data_folder
from crowdbench.engine.features.prepare import prepare_in_memory
from crowdbench.engine.plugins.registry import load_dataset_source

SUITE = load_suite("real-2")


def compare(name: str) -> list[dict[str, object]]:
    settings = DataSettings(**SUITE.data.get(SUITE.members[name].kind, {}))
    data = prepare_in_memory(load_dataset_source(name).load(data_folder(), settings), settings, flat=True)
    rows = []
    for task in (task for task in SUITE.tasks if task.dataset == name):
        rng, crowd = np.random.default_rng(0), data.annotations
        if task.sparse:
            crowd = thin(crowd, SUITE.labels_per_item(task), rng)
        labels = pd.DataFrame({"row": crowd.items, "annotator": crowd.annotators, "label": crowd.labels})
        peer = LogisticRegressionCV(Cs=np.logspace(-4, 0, 5), cv=KFold(3, shuffle=True, random_state=0))
        ours, theirs = (
            model.fit(data.train_inputs, target).predict(data.test_inputs) == data.test_labels
            for model, target in ((CrowdClassifier(), labels), (peer, crowd.majority_vote(rng)))
        )
        wins, losses = int((ours & ~theirs).sum()), int((theirs & ~ours).sum())
        p = binomtest(wins, wins + losses).pvalue if wins + losses else 1.0
        rows.append({"task": task.name, "fit": 100 * ours.mean(), "logistic": 100 * theirs.mean(), "p": p})
    return rows


def main() -> None:
    warnings.filterwarnings("ignore", module="sklearn")
    table = pd.DataFrame([row for name in SUITE.datasets for row in compare(name)])
    table["p_holm"] = holm(table["p"].to_numpy())
    print(table.to_string(index=False, float_format="{:.3f}".format))
    print(f"\nMean test accuracy: fit {table['fit'].mean():.2f}, logistic {table['logistic'].mean():.2f}.")
    significant = table[table["p_holm"] < 0.05]
    for word, part in (
        ("better", significant.query("fit > logistic")),
        ("worse", significant.query("fit < logistic")),
    ):
        print(f"fit is significantly {word} on {len(part)} tasks: {', '.join(part['task'])}")


if __name__ == "__main__":
    main()
