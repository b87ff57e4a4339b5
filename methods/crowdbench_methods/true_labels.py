"""The ceiling: what the backbone reaches without label noise."""

from crowdbench_methods.major_vote import MajorVote


class TrueLabels(MajorVote):
    """Cross-entropy on the true labels, which the harness supplies as one perfect annotator."""

    title = "True labels"
    version = 1
    role = "ceiling"
