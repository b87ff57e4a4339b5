"""enISEAR (Troiano, Padó and Klinger, ACL 2019): which emotion does the writer of a sentence describe?"""

from pathlib import Path

import pandas as pd

from crowdbench.benchmark.datasets.download import on_github
from crowdbench.benchmark.datasets.text_crowd import Counts, Tables, TextCrowd, class_numbers, read_table

CLASS_NAMES = ("anger", "disgust", "fear", "guilt", "joy", "sadness", "shame")


class EnISEAR(TextCrowd):
    name = "enisear"
    title = "enISEAR"
    remotes = on_github(
        "lionisakis/ATCS/8dbd1148d4dbbef659ec1beeee72c4fcc8e5d8da/dataset/deISEARenISEAR",
        "enISEAR_validation.tsv",
        "de2enISEAR.tsv",
    )
    counts = Counts(1001, 34, 5005, 3737, 1001, 983)

    def read(self, folder: Path) -> Tables:
        columns = ["Sentence_id", "Sentence", "Prior_Emotion"]
        votes = read_table(folder / "enISEAR_validation.tsv", [*columns, "Worker_id", "Annotation"], sep="\t")
        # The German corpus in machine translation. One of its rows has the header's word as its class.
        test = read_table(folder / "de2enISEAR.tsv", columns, sep="\t").query(
            "Prior_Emotion != 'Prior_Emotion'"
        )
        train = votes.drop_duplicates("Sentence_id").set_index("Sentence_id")
        rows = pd.concat([train.assign(part="train"), test.assign(part="test")])
        items = rows.assign(
            text=rows["Sentence"], truth=class_numbers(rows["Prior_Emotion"].str.lower(), CLASS_NAMES)
        )
        given = class_numbers(votes["Annotation"], CLASS_NAMES)
        labels = pd.DataFrame({"item": votes["Sentence_id"], "annotator": votes["Worker_id"], "label": given})
        return Tables(CLASS_NAMES, items, labels)
