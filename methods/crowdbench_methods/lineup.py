"""The parts that these methods play in grids and reports. Reports read it, so it never imports torch."""

from crowdbench_methods import citations

PAPER = ("major-vote", "crowd-layer", "doctor-net", "max-mig", "conal", "union-net", "ccc")
"""The methods that the CCC paper compares, in its order."""
BASELINE = "major-vote"
"""What costs, gains and Elo are measured from."""
DEFAULT = "ridge-consensus"
"""What `fit` trains unless told otherwise."""
FOCUS = "ccc"
"""Whose margin a table shows unless told otherwise."""
SHORT_LIST = ("agg-net", "geo-crowd-net-f")
"""What `fit --method auto` tries besides the default and the baseline.

They are the leaderboard's next two methods among those that cost under twice as much as the baseline.
"""
CITATIONS = {
    "agg-net": citations.AGG_NET,
    "annot-mix": citations.ANNOT_MIX,
    "ccc": citations.CCC,
    "ccc-fast": citations.CCC,
    "coin-net": citations.COIN_NET,
    "conal": citations.CONAL,
    "crowd-ar": citations.CROWD_AR,
    "crowd-layer": citations.CROWD_LAYER,
    "crowd-layer-x2": citations.CROWD_LAYER,
    "crowdlab": citations.CROWDLAB,
    "dawid-skene": citations.DAWID_SKENE,
    "doctor-net": citations.DOCTOR_NET,
    "geo-crowd-net-f": citations.GEO_CROWD_NET,
    "geo-crowd-net-w": citations.GEO_CROWD_NET,
    "madl": citations.MADL,
    "max-mig": citations.MAX_MIG,
    "trace-reg": citations.TRACE_REG,
    "union-net": citations.UNION_NET,
    "vote-mixup": citations.MIXUP,
}
"""What each method declares, for stored runs that do not carry it."""
