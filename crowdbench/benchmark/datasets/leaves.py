"""Leaves, from CEKA: six kinds of leaf, each described by 64 features."""

from crowdbench.benchmark.datasets.ceka import FOLDER, CekaCrowd
from crowdbench.benchmark.datasets.download import on_github


class Leaves(CekaCrowd):
    name = "leaves"
    title = "Leaves"
    remotes = on_github(f"{FOLDER}/leaves", "leaves6.arffx", "leaves6.response.txt", "leaves6.gold.txt")
    table_checksum = "9ad1a6715dd4"
    annotators = 83
    labels_per_class = (1121, 492, 292, 473, 1126, 336)
    right_labels = 2113
