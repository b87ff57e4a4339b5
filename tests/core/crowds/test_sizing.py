import numpy as np
import pytest

from crowdbench.core.crowds.simulation.sizing import simulate_sized
from crowdbench.core.settings.shared import CrowdSettings, Group
from crowdbench.core.util.errors import InputError


@pytest.mark.parametrize(
    "settings",
    [
        {"annotations_per_annotator": 1e-12},
        {"annotations_per_annotator": 1e-320},
        {"labels_per_item": 10**7, "annotators": 10**7},
    ],
)
def test_an_absurd_crowd_is_refused(settings):
    truth, crowd = np.arange(10**5) % 2, CrowdSettings(**settings)
    with pytest.raises(InputError, match=f"crowd.{next(iter(settings))} = .* the limit"):
        simulate_sized(truth, 2, np.ones((len(truth), 1)), [Group(kind="dummy")], crowd, 0)


def test_a_crowd_labels_only_so_many_items_at_the_workload_asked_for():
    truth, crowd = np.arange(1000) % 7, CrowdSettings(items=200, annotations_per_annotator=50)
    first, second = (
        simulate_sized(truth, 7, np.ones((1000, 1)), [Group(kind="sym", error=0)], crowd, seed)
        for seed in (0, 1)
    )
    assert np.bincount(first.labels_per_item()).tolist() == [800, 0, 0, 200]
    assert first.num_annotators == 12
    assert (first.labels == truth[first.items]).all()
    assert set(first.items) != set(second.items)
    with pytest.raises(InputError, match="there are 100 training items"):
        simulate_sized(truth[:100], 7, np.ones((100, 1)), [Group(kind="dummy")], crowd, 0)
