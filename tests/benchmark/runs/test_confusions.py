import numpy as np
import pytest
import torch

from crowdbench import Annotations, Execution, Grid, Result
from crowdbench.benchmark.runs.job.confusions import estimated_confusions, has_summary, summarise_confusions
from crowdbench.benchmark.runs.job.job import train_and_score
from crowdbench.benchmark.runs.runner import make_jobs, plan_grid
from crowdbench.core.settings.shared import Group
from crowdbench.engine.plugins.registry import load_method
from support.tiny import random_crowd, start


def test_groups_are_summarised_as_by_hand():
    # Annotators 0 and 2 make the first group, with 3 labels and 1. The second never meets class 1.
    crowd = Annotations(*np.array([[0, 0, 1, 1, 2], [0, 1, 0, 2, 0], [0, 1, 1, 0, 1]]), 3, 3, 2)
    estimates = np.array([np.eye(2), [[0.2, 0.8], [0.4, 0.6]], 1 - np.eye(2)])
    groups = [Group(kind="sym", error=0.3), Group(kind="copy", leader=1)]
    first, second = summarise_confusions(estimates, crowd, np.array([0, 1, 0]), groups, "ab").groups
    assert (first.description, first.labels, second.description) == ("sym 0.3", 4, "copy of group 1")
    np.testing.assert_allclose(first.estimated(), [[0.75, 0.25], [0.25, 0.75]], atol=0.0021)
    np.testing.assert_allclose(first.true(), [[0.5, 0.5], [0.5, 0.5]])
    np.testing.assert_allclose(second.estimated(), estimates[1])
    np.testing.assert_allclose(second.true(), [[0, 1], [np.nan, np.nan]])


def test_a_run_stores_the_simulated_noise_and_an_estimate_of_it(tmp_path):
    case = {"groups": [{"kind": "pair", "error": 0.3}, {"kind": "sym", "error": 0.0}]}
    settings = {"train.epochs": 1, "crowd.annotators": 6}
    grid = Grid(methods="dawid-skene,major-vote", define_cases={"two": case}, seeds=1, settings=settings)
    jobs = make_jobs(plan_grid(grid, ["cpu"]), Execution(out=tmp_path))
    result, without = (train_and_score(job, torch.device("cpu")) for job in jobs)
    pair, perfect = Result.model_validate_json(result.model_dump_json()).confusions.groups
    assert without.confusions is None
    assert result.confusions.class_names == list("0123456789")
    np.testing.assert_array_equal(perfect.true(), np.eye(10))
    np.testing.assert_allclose(pair.true(), 0.7 * np.eye(10) + 0.3 * np.roll(np.eye(10), 1, 1), atol=0.12)
    np.testing.assert_allclose(pair.estimated(), pair.true(), atol=0.15)


def test_many_classes_get_no_summary():
    assert has_summary(random_crowd(classes=20))
    assert not has_summary(random_crowd(classes=21))


@pytest.mark.parametrize("faulty", [torch.eye(3), torch.ones(5, 3, 3), torch.full((5, 3, 3), torch.nan)])
def test_a_faulty_estimate_is_named_and_left_out(faulty, caplog):
    class Faulty(load_method("major-vote").cls):
        def annotator_confusions(self):
            return faulty

    assert estimated_confusions(start(Faulty, random_crowd())[0]) is None
    assert "Ignored Faulty.annotator_confusions" in caplog.text


def test_pooled_rules_share_a_matrix_and_a_person_after_them_keeps_their_own():
    truth = np.arange(90) % 3
    annotators = np.where(np.arange(90) < 60, truth, 3)
    crowd = Annotations(np.arange(90), annotators, np.where(annotators < 3, truth, (truth + 1) % 3), 90, 4, 3)

    class Counting(load_method("major-vote").cls):
        def annotator_confusions(self):
            own, counts = self.task.annotations, np.full((4, 3, 3), 1e-6)
            np.add.at(counts, (own.annotators, truth[own.items], own.labels), 1)
            return torch.tensor(counts / counts.sum(axis=2, keepdims=True))

    found = estimated_confusions(start(Counting, crowd, pool_rules=True)[0])
    np.testing.assert_allclose(found, [*3 * [np.eye(3)], np.roll(np.eye(3), 1, 1)], atol=1e-4)
