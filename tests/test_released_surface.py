"""What a release exported, its commands' flags and its entry points keep working. A new release adds a fixture."""

import json

import pytest

from crowdbench.userdata.tables.options import ReadOptions
from support.paths import FIXTURES
from support.surface import surface

# Only the harness builds these; the manual has always said to get them from it or from a Task.
HANDED_OUT = {"Task.__init__", "Optimizer.__init__"}
READING = "item annotator label gold ignore layout missing keep_case header_row separator encoding sheet"


@pytest.fixture(scope="module")
def current():
    return surface()


@pytest.fixture(scope="module", params=sorted(FIXTURES.glob("surface-*.json")), ids=lambda path: path.stem)
def released(request):
    return json.loads(request.param.read_text())


def breaks(before, now):
    """The parameters through which a call that worked would now fail, or mean something else."""
    named = {name: (place, kind, default) for place, (name, kind, default) in enumerate(now)}
    for place, (name, kind, default) in enumerate(before):
        new_place, new_kind, new_default = named.pop(name, (None, None, None))
        moved = kind == "POSITIONAL_OR_KEYWORD" and (new_place, new_kind) != (place, kind)
        if new_kind is None or moved or default not in (new_default, "required"):
            yield name
    yield from (name for name, (_, _, default) in named.items() if default == "required")


def test_the_comparison_notices_each_kind_of_break():
    a, b = (["a", "POSITIONAL_OR_KEYWORD", "required"], ["b", "KEYWORD_ONLY", "1"])
    assert list(breaks([a, b], [a, b, ["c", "KEYWORD_ONLY", "None"]])) == []
    assert list(breaks([a, b], [a])) == ["b"]
    assert list(breaks([a, b], [a, ["b", "KEYWORD_ONLY", "2"]])) == ["b"]
    assert list(breaks([a, b], [["c", *a[1:]], a, b])) == ["a", "c"]


def test_exported_names_keep_their_parameters(released, current):
    assert released["calls"].keys() - current["calls"].keys() == set()
    broken = {
        name: found
        for name, before in released["calls"].items()
        if name not in HANDED_OUT and (found := list(breaks(before, current["calls"][name])))
    }
    # A new result is written in the newest format.
    assert broken in ({}, {"Result.__init__": ["format"]})
    assert set(READING.split()) <= ReadOptions.__annotations__.keys()


def test_commands_keep_their_flags(released, current):
    for name, before in released["commands"].items():
        assert set(before["flags"]) <= set(current["commands"][name]["flags"])
        assert before["arguments"] <= current["commands"][name]["arguments"]


def test_entry_points_keep_their_names(released, current):
    assert set(released["entry_points"]) <= set(current["entry_points"])
