"""Where annotators' matrices start. Up to ten classes the diagonal is `scale`, and beyond ten it rises.

With a fixed diagonal and many classes, every annotator starts as nearly guessing. A class that the classifier
is slow to pick up then gets almost no gradient, and is never predicted.
"""

import math

SCALE = "the diagonal of the annotators' starting logits; it is raised for over ten classes"


def confusion_diagonal(scale: float, classes: int) -> float:
    """For logits whose row softmax is a confusion matrix.

    Adding the logarithm once would keep the annotators' starting accuracy at that of ten classes. Adding it
    twice also makes up for the smaller probability that each class starts with.
    """
    return scale + 2 * math.log(max(classes - 1, 9) / 9)


def layer_diagonal(scale: float, classes: int) -> float:
    """For a crowd layer, which multiplies probabilities. They start near 1 / classes, so it must grow as fast."""
    return scale + max(classes - 10, 0)
