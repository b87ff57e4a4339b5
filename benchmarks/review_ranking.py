"""How well items.csv finds wrong consensus labels, against cleanlab: `python benchmarks/review_ranking.py`.

It takes the suite's crowds whose training truth is known, with all their labels and thinned to two an item. Both
tools get the same out-of-fold predictions, which are kept in `--keep`, and neither gets a true label. Needs the
`test` extra.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
from cleanlab.multiannotator import get_label_quality_multiannotator
from crowdbench.userdata.review.posteriors import item_beliefs
from numpy.typing import NDArray
from sklearn.metrics import roc_auc_score

from crowdbench.core.crowds.annotations import Annotations, Floats, Ints
from crowdbench.core.crowds.crowd import Crowd
from crowdbench.core.crowds.thinning import thin
from crowdbench.core.settings.suites import load_suite
from crowdbench.core.util.files import cache_folder, data_folder
from crowdbench.core.util.seeds import stream
from crowdbench.engine.plugins.registry import load_dataset_source
from crowdbench.userdata.review.tables import item_table

SUITE = load_suite()


def predictions(name: str, crowd: Annotations, folder: Path, keep: Path) -> Floats:
    """Those that `inspect --inputs` would make for this crowd."""
    path = keep / f"{name}-{crowd.fingerprint()}.npy"
    if not path.exists():
        from crowdbench.userdata.fit.examples import Examples
        from crowdbench.userdata.review.predictions import predict_unseen

        source = load_dataset_source(name)
        examples = Examples(
            read=lambda settings, _: replace(
                source.load(folder, settings), annotations=crowd, train_labels=None
            ),
            item_ids=range(crowd.num_items),
            classes=tuple(range(crowd.num_classes)),
            columns=None,
            input_kind=source.input_kind,
            name=name,
        )
        keep.mkdir(parents=True, exist_ok=True)
        np.save(path, predict_unseen(examples))
    return np.load(path)


def crowdlab(crowd: Annotations, predicted: Floats) -> tuple[Ints, Floats]:
    """cleanlab's consensus and its quality score, at the library's defaults."""
    matrix = np.full((crowd.num_items, crowd.num_annotators), np.nan)
    matrix[crowd.items, crowd.annotators] = crowd.labels
    found = get_label_quality_multiannotator(
        matrix[:, crowd.workloads() > 0],
        predicted,
        return_detailed_quality=False,
        return_annotator_stats=False,
        verbose=False,
    )["label_quality"]
    return found["consensus_label"].to_numpy(), found["consensus_quality_score"].to_numpy()


def compare(crowd: Annotations, predicted: Floats, truth: Ints) -> dict[str, tuple[float, float]]:
    """items.csv's figure and CROWDLAB's, in percent of the items with a true label."""
    theirs, quality = crowdlab(crowd, predicted)
    # These crowds are small enough for confusion matrices, so the accuracies play no part.
    beliefs = item_beliefs(crowd, None, np.full(crowd.num_annotators, np.nan), predicted)
    ids = (
        tuple(map(str, range(size))) for size in (crowd.num_items, crowd.num_annotators, crowd.num_classes)
    )
    table = item_table(Crowd(crowd, *ids), beliefs, stream(0, "ties"), predicted)
    row = np.argsort(table.index)
    ours, known = table["consensus"].cat.codes.to_numpy()[row], truth >= 0

    def auroc(labels: Ints, trust: Floats | Ints, among: NDArray[np.bool_] = known) -> float:
        return 100 * float(roc_auc_score((labels == truth)[among], trust[among]))

    shared, believed = known & (ours == theirs), beliefs[np.arange(len(theirs)), theirs]
    return {
        "consensus accuracy": (100 * (ours == truth)[known].mean(), 100 * (theirs == truth)[known].mean()),
        "AUROC, own labels": (auroc(ours, row), auroc(theirs, quality)),
        "AUROC, shared labels": (auroc(ours, row, shared), auroc(ours, quality, shared)),
        "AUROC, CROWDLAB's labels": (auroc(theirs, believed), auroc(theirs, quality)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-dir", type=Path, help="where data sets are kept")
    parser.add_argument("--keep", type=Path, default=cache_folder() / "review-ranking")
    arguments = parser.parse_args()
    folder, rows = data_folder(arguments.data_dir), {}
    np.random.seed(0)  # cleanlab's last resort for a tie
    for name in (name for name, member in SUITE.members.items() if member.truth):
        whole, _, truth = load_dataset_source(name).load_crowd(folder)
        assert truth is not None
        sparse = thin(whole, SUITE.sparse_labels, stream(0, "crowd", "thinning"))
        for labels, crowd in (("all", whole), (str(SUITE.sparse_labels), sparse)):
            rows[name, labels] = compare(crowd, predictions(name, crowd, folder, arguments.keep), truth)
    columns = list(next(iter(rows.values())))
    rows["mean", "both"] = {
        name: tuple(np.mean([row[name] for row in rows.values()], axis=0)) for name in columns
    }
    print("| crowd | labels an item |", " | ".join(columns), "|")
    print("| --- | --- |" + " --: |" * len(columns))
    for names, row in rows.items():
        print(
            "|", " | ".join([*names, *(f"{ours:.1f} / {theirs:.1f}" for ours, theirs in row.values())]), "|"
        )


if __name__ == "__main__":
    main()
