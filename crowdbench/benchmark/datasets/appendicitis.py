"""Appendicitis (Mortensen and others, 2017): is an abstract relevant to a systematic review?"""

from pathlib import Path

import pandas as pd

from crowdbench.benchmark.datasets.download import GITHUB, Remote
from crowdbench.benchmark.datasets.tables import hold_out
from crowdbench.benchmark.datasets.text_crowd import Counts, Tables, TextCrowd, read_table

ADDRESS = f"{GITHUB}/bwallace/crowd-sourced-ebm/297806d9f7db602b1f0c1f046d61a46293a42b53"


class Appendicitis(TextCrowd):
    name = "appendicitis"
    title = "Appendicitis"
    # The published names differ only in case, which some file systems ignore.
    remotes = (
        Remote(f"{ADDRESS}/Results/Appendicitis.csv", saved_as="results.csv"),
        Remote(f"{ADDRESS}/Data/appendicitis.csv", saved_as="abstracts.csv"),
    )
    counts = Counts(1664, 21, 8213, 7356, 1109, 553)

    def read(self, folder: Path) -> Tables:
        columns = ["WorkerId", "AbstractId", "Question4", "Relevant", "Honeypot"]
        votes = read_table(folder / "results.csv", columns).query("Honeypot == '0'")
        truth = votes.groupby("AbstractId", sort=False)["Relevant"].first().astype(int)
        papers = read_table(folder / "abstracts.csv", ["abstractId", "title", "abstract"], escapechar="\\")
        papers = papers.set_index("abstractId").loc[truth.index]
        # A missing abstract is written \N, which loses its backslash.
        text = papers["title"] + " " + papers["abstract"].replace("N", "").str.replace("<br />", " ")
        items = pd.DataFrame({"text": text, "truth": truth, "part": hold_out(truth, 1 / 3)})
        # A worker reaches the last question only if the answers before it do not exclude the paper.
        given = votes["Question4"].isin(["Yes", "CantTell"]).astype(int)
        labels = pd.DataFrame({"item": votes["AbstractId"], "annotator": votes["WorkerId"], "label": given})
        return Tables(("irrelevant", "relevant"), items, labels)
