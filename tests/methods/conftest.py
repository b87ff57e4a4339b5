import pytest

from crowdbench import AnnotatorTable
from crowdbench.engine.training import batch_matrices
from crowdbench_methods import item_confusions


@pytest.fixture(params=["one product", "gathered", "a matrix each"])
def every_layout(request, monkeypatch):
    """Makes a tiny batch take the way of a dense crowd, of a sparse one, and of a very large one."""
    if request.param == "gathered":
        monkeypatch.setattr(batch_matrices, "MOST_WASTE", 0)
        monkeypatch.setattr(item_confusions, "LOGITS_AT_ONCE", 1)
    if request.param == "a matrix each":
        monkeypatch.setattr(AnnotatorTable, "_needed", lambda table, who: (table(who), who, None))
