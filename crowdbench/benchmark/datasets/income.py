"""Income, from CEKA: 600 records of UCI Adult, whose income class a crowd guessed."""

from crowdbench.benchmark.datasets.ceka import FOLDER, CekaCrowd
from crowdbench.benchmark.datasets.download import on_github


class Income(CekaCrowd):
    name = "income"
    title = "Income"
    remotes = on_github(
        f"{FOLDER}/income94crowd", "Income94gold.arffx", "income94.response.txt", "income94.gold.txt"
    )
    table_checksum = "7737fc8bd50e"
    annotators = 73
    labels_per_class = (6599, 5400)
    right_labels = 7422
