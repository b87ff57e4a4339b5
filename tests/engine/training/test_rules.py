"""Labelling rules, each of which names one class, as one annotator."""

import numpy as np
import pytest

from crowdbench import Annotations
from crowdbench.engine.training.rules import pool_of_rules
from crowdbench_methods.major_vote import MajorVote
from support.tiny import start

TRUTH = np.arange(60) % 3
RULES = Annotations(np.arange(60), 1 + TRUTH, TRUTH, 60, 5, 3)


def test_rules_are_pooled_once_and_idle_annotators_stay_apart():
    training, _ = start("major-vote", RULES, pool_rules=True)
    assert training.pool.tolist() == [0, 1, 1, 1, 4]
    assert pool_of_rules(training.task.annotations).tolist() == [0, 1, 2, 3, 4]


def test_a_method_that_models_rules_gets_them_apart():
    method = type("Own", (MajorVote,), {"models_rules": True})
    assert start(method, RULES, pool_rules=True)[0].task.annotations is RULES


@pytest.mark.parametrize("annotators", [np.arange(60) // 20, 3 * (np.arange(60) // 15) + TRUTH])
def test_people_are_left_alone_with_a_spammer_among_them_or_few_labels_each(annotators):
    labels = np.where(annotators == 0, 0, TRUTH)
    assert pool_of_rules(Annotations(np.arange(60), annotators, labels, 60, 12, 3)).tolist() == [*range(12)]


def test_a_head_for_each_rule_learns_nothing_and_a_head_for_the_pool_learns_the_classes():
    def accuracy(pooled):
        training, batch = start("doctor-net", RULES, np.eye(3)[TRUTH], annotator_lr=1, pool_rules=pooled)
        for epoch in range(30):
            training.run_epoch(epoch)
        return training.method.predict(batch.inputs)[np.arange(60), TRUTH].mean()

    assert accuracy(False) < 0.5 < 0.9 < accuracy(True)
