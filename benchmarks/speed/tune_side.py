"""One side of tune_speed.py: tunes on features that are ready. It uses only names that every release exports."""

import json
import sys
from dataclasses import asdict
from pathlib import Path

import numpy as np

from crowdbench import Annotations, Dataset, DatasetSource, DataSettings, Execution, Grid, tune


class Features(DatasetSource):
    real_crowd, has_true_labels = True, False
    images = True  # So that a preset for images is accepted. Features are never encoded again.

    def __init__(self, path: str) -> None:
        self.path, self.name = path, Path(path).stem

    def identity(self) -> str:
        return self.name

    def load(self, folder: Path, settings: DataSettings) -> Dataset:
        arrays = np.load(self.path)
        crowd = Annotations(*arrays["votes"], *arrays["sizes"].tolist())
        names = tuple(map(str, range(crowd.num_classes)))
        return Dataset(class_names=names, train_inputs=arrays["inputs"], annotations=crowd)


if __name__ == "__main__":
    asked = json.loads(sys.argv[1])
    grid = Grid(datasets=[Features(path) for path in asked["features"]], **asked["grid"])
    _, choices = tune(grid, Execution(jobs=asked["jobs"], devices=("cpu",)), trials=asked["trials"])
    print(json.dumps([asdict(choice) for choice in choices]))
