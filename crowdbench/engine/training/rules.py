"""`train.pool_rules`: labelling rules become one annotator, whose confusion matrix can be learnt.

A rule names the same class whenever it fires. A model of the label given the class and the annotator fits that
perfectly without looking at the class, so the rule's labels teach the classifier nothing. Together, the rules
name different classes on different items, as a person does.
"""

import numpy as np

from crowdbench.core.crowds.annotations import Annotations, Ints

LEAST_LABELS = 10
"""With fewer labels, a person too may happen to name only one class."""


def pool_of_rules(crowd: Annotations) -> Ints:
    """(annotators,) who stands for each annotator: the first rule for every rule, and others for themselves.

    Nobody is pooled unless rules gave most of the labels, since among people they are spammers.
    """
    answers = np.unique(crowd.annotators * crowd.num_classes + crowd.labels)
    one_class = np.bincount(answers // crowd.num_classes, minlength=crowd.num_annotators) == 1
    pool, workloads = np.arange(crowd.num_annotators), crowd.workloads()
    if 2 * workloads[one_class & (workloads >= LEAST_LABELS)].sum() > len(crowd):
        pool[one_class] = one_class.argmax()
    return pool
