"""Fills in an audit of the sample with the simulation's true classes: `python play_expert.py review/audit.csv`."""

import sys

import pandas as pd
from make_sample import tickets

audit = pd.read_csv(sys.argv[1])
audit["label"] = audit["item"].map({item: truth for item, _, truth in tickets()})
audit.to_csv(sys.argv[1], index=False)
