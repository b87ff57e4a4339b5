"""Files whose shape alone would mislead: each gives the right crowd, at once or after its question's first answer."""

import json

import pytest

from crowdbench.core.util.errors import InputError
from crowdbench.userdata.label_files.reader import read_crowd
from support.label_files import VOTES, answered, pattern
from support.paths import FILES

SHAPES = FILES / "shapes"
EXPECTED = json.loads((SHAPES / "expected.json").read_bytes())
ASKED = (
    "mace_sparse_words.csv",
    "nested_instances.json",
    "none_among_numbers.csv",
    "one_hot_groups.csv",
    "own_column_per_file",
    "worker_first.txt",
)
# These have their texts for ids, so the crowd's order is not the file's.
BY_TEXT = ("own_column_per_file",)
STANDARD = 3, sorted(map(sorted, VOTES.values()))


def tallies(crowd):
    annotators, votes = pattern(crowd)
    return annotators, sorted(map(sorted, votes))


@pytest.mark.parametrize("name", sorted(set(EXPECTED) - {"stray_quotes.csv"}))
def test_sizes_and_majority_votes(name):
    crowd, right = (answered if name in ASKED else read_crowd)(SHAPES / name), EXPECTED[name]
    votes = crowd.annotations
    sizes = votes.num_items, votes.num_annotators, len(votes), votes.num_classes
    assert sizes == (right["items"], right["annotators"], right["annotations"], right["classes"])
    order = sorted if name in BY_TEXT else list
    majority = [crowd.class_names[label] for label in votes.vote_counts().argmax(axis=1)]
    assert order(majority) == order(right["majority_in_file_order"])
    if sizes == (4, 3, 12, 2):
        assert tallies(crowd) == STANDARD


@pytest.mark.parametrize(
    ("name", "label"),
    [
        ("votes_by_name_with_reasons.json", "annotations"),
        ("nested_instances.json", "instances.annotations.kind.individual_human_scores"),
        ("nested_instances.json", "individual_human_scores"),
        ("own_column_per_file", "Ann,Bo,Cy"),
    ],
)
def test_one_flag_reaches_the_votes(name, label):
    assert tallies(read_crowd(SHAPES / name, label=label)) == STANDARD


def test_one_flag_chooses_a_group_of_options():
    assert read_crowd(SHAPES / "one_hot_groups.csv", label="tone").class_names == ("calm", "hostile", "rude")


def test_stray_quotes_are_refused_in_csv_and_are_text_in_tsv(write):
    with pytest.raises(InputError, match="line 3"):
        read_crowd(SHAPES / "stray_quotes.csv")
    assert (
        tallies(read_crowd(write((SHAPES / "stray_quotes.csv").read_text().replace(",", "\t")))) == STANDARD
    )


def test_a_text_of_several_lines_is_no_stray_quote(write):
    content = 'item,annotator,label,note\na,ann,ham,"Yes, well,\nI think, on balance, really, so"\n'
    assert len(read_crowd(write(content)).annotations) == 1
