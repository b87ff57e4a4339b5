"""A small data set with a crowd of its own."""

from dataclasses import replace

import numpy as np

from crowdbench import Dataset, DatasetSource
from crowdbench.benchmark.datasets.digits import Digits
from crowdbench.userdata.simulated_crowd import simulated_crowd


class CrowdedDigits(DatasetSource):
    """Digits with a crowd drawn beforehand, so that the truth can be scrambled afterwards."""

    name, real_crowd = "crowded", True

    def __init__(self, scramble=False):
        self.scramble = scramble

    def identity(self):
        return f"scrambled={self.scramble}"

    def load(self, folder, settings) -> Dataset:
        data = replace(
            Digits().load(folder, settings), annotations=simulated_crowd("digits", "IND-I", 0, folder)[0]
        )
        shuffle = np.random.default_rng(0).permutation if self.scramble else np.array
        return replace(data, train_labels=shuffle(data.train_labels), test_labels=shuffle(data.test_labels))
