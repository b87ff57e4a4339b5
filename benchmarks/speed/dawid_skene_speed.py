"""Time Dawid-Skene on simulated crowds: `python benchmarks/speed/dawid_skene_speed.py`.

By default it is compared with crowd-kit's. Both start from the same DataFrame of integers and run the same
number of EM rounds without smoothing. The script needs the `test` extra.

With --scaling, the form that `aggregate` uses is compared with itself on ten times the labels, for the same
number of rounds. The contenders always take turns, so that a change in the machine's load falls on both.
"""

import argparse
import statistics
import time
import warnings

import numpy as np
import pandas as pd
from crowdkit.aggregation import DawidSkene

from crowdbench import Annotations, dawid_skene
from crowdbench.core.crowds.annotations import Floats
from crowdbench.core.util.progress import progress

LABELS_PER_ITEM, ANNOTATORS, CLASSES = 5, 1000, 10
SHAPES = {
    "1,000 annotators": (ANNOTATORS, 0),
    "50,000 annotators": (50_000, 0),
    "50,000 annotators, who all label one item": (50_000, 50_000),
}


def simulate(labels: int, pool: int = ANNOTATORS, on_one_item: int = 0) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    count = (labels - on_one_item) // LABELS_PER_ITEM
    items = np.r_[np.repeat(np.arange(count), LABELS_PER_ITEM), np.full(on_one_item, count)]
    # Steps that add up to less than a full circle never reach the same annotator twice.
    steps = rng.integers(1, pool // LABELS_PER_ITEM, (count, LABELS_PER_ITEM)).cumsum(axis=1)
    annotators = np.r_[((rng.integers(pool, size=(count, 1)) + steps) % pool).ravel(), :on_one_item]
    right = rng.random(len(items)) < rng.uniform(0.3, 0.9, pool)[annotators]
    given = np.where(right, items % CLASSES, rng.integers(CLASSES, size=len(items)))
    return pd.DataFrame({"task": items, "worker": annotators, "label": given})


def as_annotations(frame: pd.DataFrame) -> Annotations:
    items, annotators, labels = (frame[column].to_numpy() for column in ("task", "worker", "label"))
    return Annotations(items, annotators, labels, int(items.max()) + 1, int(annotators.max()) + 1, CLASSES)


def ours(frame: pd.DataFrame, iterations: int) -> Floats:
    fitted = dawid_skene(as_annotations(frame), iterations=iterations, smoothing=0, tolerance=0)
    assert fitted.iterations == iterations
    return fitted.posteriors


def theirs(frame: pd.DataFrame, iterations: int) -> Floats:
    with warnings.catch_warnings(action="ignore"):
        fitted = DawidSkene(n_iter=iterations, tol=-np.inf).fit(frame)
    assert len(fitted.loss_history_) == iterations and fitted.probas_ is not None
    return np.asarray(fitted.probas_.sort_index().sort_index(axis=1), dtype=np.float64)


def seconds_to_fit(crowd: Annotations, iterations: int) -> float:
    """Processor time, the setting up included."""
    start = time.process_time()
    with progress(f"{len(crowd):,} labels") as report:
        posteriors = dawid_skene(crowd, iterations=iterations, tolerance=0, progress=report).posteriors
    seconds = time.process_time() - start
    right = posteriors.argmax(axis=1) == np.arange(crowd.num_items) % CLASSES
    assert np.isfinite(posteriors).all() and right.mean() > 0.8
    assert right[crowd.labels_per_item() > LABELS_PER_ITEM].all()
    return seconds


def scaling(labels: int, iterations: int, repeats: int) -> None:
    print(f"{labels:,} and {10 * labels:,} labels, {CLASSES} classes, {iterations} rounds")
    for title, shape in SHAPES.items():
        small, large = (as_annotations(simulate(size, *shape)) for size in (labels, 10 * labels))
        times = [seconds_to_fit(crowd, iterations) for crowd in [small, *[large, small] * repeats]]
        short, long = statistics.median(times[::2]), statistics.median(times[1::2])
        print(f"{title}: {short:.2f} s and {long:.2f} s, {long / short:.1f} times as long")


def against_crowd_kit(labels: int, iterations: int, repeats: int) -> None:
    frame = simulate(labels)
    contenders = {"crowdbench": ours, "crowd-kit": theirs}
    seconds: dict[str, list[float]] = {name: [] for name in contenders}
    posteriors = {}
    for _ in range(repeats):
        for name, fit in contenders.items():
            start = time.perf_counter()
            posteriors[name] = fit(frame, iterations)
            seconds[name].append(time.perf_counter() - start)

    print(f"{len(frame):,} labels, {ANNOTATORS:,} annotators, {CLASSES} classes, {iterations} rounds")
    for name, times in seconds.items():
        print(f"{name}: median {statistics.median(times):.3f} s ({min(times):.3f} to {max(times):.3f})")
    ratio = statistics.median(seconds["crowd-kit"]) / statistics.median(seconds["crowdbench"])
    print(f"crowdbench is {ratio:.1f} times as fast")
    gap = np.abs(posteriors["crowdbench"] - posteriors["crowd-kit"]).max()
    print(f"largest difference between the posteriors: {gap:.1e}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scaling", action="store_true", help="compare with ten times the labels")
    parser.add_argument("--labels", type=int, default=1_000_000)
    parser.add_argument("--iterations", type=int, default=10)
    parser.add_argument("--repeats", type=int, help="1 with --scaling, and otherwise 5")
    arguments = parser.parse_args()
    measure, repeats = (scaling, 1) if arguments.scaling else (against_crowd_kit, 5)
    measure(arguments.labels, arguments.iterations, arguments.repeats or repeats)


if __name__ == "__main__":
    main()
