"""Dressed and stray answers, second answers, and true labels that belong to other items."""

import numpy as np
import pandas as pd
import pytest

from crowdbench.core.crowds.annotations import Annotations
from crowdbench.core.util.errors import InputError
from crowdbench.userdata.label_files.chance import at_chance
from crowdbench.userdata.label_files.reader import read_crowd
from crowdbench.userdata.label_files.truth import add_truth
from support.label_files import STANDARD, answered, as_csv, gold, triples

HEADER = ["item", "annotator", "label"]


def with_first(answer):
    """The standard crowd, whose first label is `spam`."""
    return pd.DataFrame([(*STANDARD[0][:2], answer), *STANDARD[1:]], columns=HEADER)


@pytest.mark.parametrize(
    "answer",
    [
        "**spam**",
        "`Spam`.",
        '"spam."',
        "“spam”",
        "[[spam]]",
        "**Label:** spam",
        "**Label**: spam",
        "Final answer: **spam**",
        "The answer is spam.",
        "<answer>spam</answer>",
        "<think>It offers a prize; so.</think>\nspam",
        '```json\n{"label": "spam"}\n```',
        r"$\boxed{spam}$",
    ],
)
def test_a_dressed_answer_is_its_class_with_a_notice(answer, caplog):
    assert triples(read_crowd(with_first(answer))) == STANDARD
    assert "1 answer" in caplog.text


@pytest.mark.parametrize(
    "names", [("Class: A", "Class: B"), ("*", "***"), ("C", "C#", "A*"), ("spam", "not spam")]
)
def test_a_class_keeps_a_name_that_only_looks_dressed(names):
    rows = [(item, person, name) for item, name in enumerate(names) for person in "xyz"]
    assert sorted(read_crowd(pd.DataFrame(rows, columns=HEADER)).class_names) == sorted(names)


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ("spam (it offers a prize)", STANDARD),
        ("**Spam**\n\nIt offers a prize, so it is.", STANDARD),
        ("I would say that this is not ham", STANDARD[1:]),
        ("It is spam", STANDARD[1:]),
        ("I'm sorry.", STANDARD[1:]),
    ],
)
def test_prose_among_classes_is_a_question(answer, expected):
    assert triples(answered(with_first(answer))) == expected
    assert len(answered(with_first(answer), 1).class_names) == 3


@pytest.mark.parametrize(
    ("column", "early", "late"),
    [
        ("created_at", "2026-01-08T09:00:00Z", "2026-01-08T09:30:00+00:10"),
        ("SubmitTime", "Tue Mar 03 10:00:00 PST 2026", "Mon Apr 06 09:00:00 PDT 2026"),
        ("timestamp", "1700000000", "1700000001.5"),
        ("Datum", "02.01.2026 10:00", "01.02.2026 10:00"),
        ("when", "12/31/2025 9:00 PM", "1/2/2026 9:00 AM"),
        ("created_at", "46030.375", "46086.45"),
        ("date", "13/01/2026", "01/02/2026"),
    ],
)
def test_the_later_time_counts_in_any_order_of_rows(column, early, late):
    rows = [("a", "ann", "ham", early), *((*vote, late) for vote in STANDARD)]
    for order in (rows, rows[::-1]):
        assert triples(read_crowd(pd.DataFrame(order, columns=[*HEADER, column]))) == STANDARD


def test_dates_that_may_start_with_the_day_or_the_month():
    rows = [("a", "ann", "ham", "01/02/2026"), *((*vote, "02/01/2026") for vote in STANDARD)]
    assert triples(answered(pd.DataFrame(rows, columns=[*HEADER, "date"]))) == STANDARD


def test_a_duration_decides_nothing():
    rows = [("a", "ann", "ham", 90), *((*vote, 5) for vote in STANDARD)]
    assert triples(read_crowd(pd.DataFrame(rows, columns=[*HEADER, "time"]))) == STANDARD


def simulated(prior, items=400, accuracy=0.8, seed=0):
    """Three labels for each item, and the truth."""
    rng = np.random.default_rng(seed)
    truth = rng.choice(len(prior), items, p=prior)
    wrong = (truth[:, None] + rng.integers(1, len(prior), (items, 3))) % len(prior)
    labels = np.where(rng.random((items, 3)) < accuracy, truth[:, None], wrong).ravel()
    places = np.arange(3 * items)
    return Annotations(places // 3, places % 3, labels, items, 3, len(prior)), truth


PRIORS = [(0.5, 0.5), (0.8, 0.2), (0.97, 0.03), (0.1,) * 10]


@pytest.mark.parametrize("prior", PRIORS)
def test_truth_shifted_by_a_row_is_found(prior):
    for seed in range(5):
        votes, truth = simulated(prior, seed=seed)
        assert at_chance(votes, np.roll(truth, 1))


@pytest.mark.parametrize("prior", PRIORS)
def test_real_truth_raises_no_alarm_however_it_was_chosen(prior):
    for seed in range(10):
        votes, truth = simulated(prior, seed=seed)
        counts, places = votes.vote_counts(), np.arange(len(truth))
        majority = counts.argmax(axis=1)
        for chosen in (
            places >= 0,
            places < 5,
            places < 25,
            places < 60,
            counts.max(axis=1) < 3,
            majority != truth,
            truth == 0,
        ):
            assert not at_chance(votes, np.where(chosen, truth, -1))


def test_truth_at_chance_stops_the_command_unless_it_is_trusted(write, cli):
    votes, truth = simulated((0.5, 0.5))
    labels = write(as_csv([HEADER, *zip(votes.items, votes.annotators, votes.labels, strict=True)]))
    rows = list(enumerate(np.roll(truth, 1)))
    known = write(as_csv([("item", "truth"), *rows]), "truth.csv")
    with pytest.raises(InputError, match="--trust-truth"):
        add_truth(read_crowd(labels), known)
    assert len(gold(add_truth(read_crowd(labels), known, {"trust_truth": True}))) == 400
    assert cli("aggregate", labels, "--truth", known).status == 2
    assert cli("aggregate", labels, "--truth", known, "--trust-truth").status == 0


def test_several_files_of_truth_are_all_read(write):
    crowd = read_crowd(with_first("spam"))
    files = [write("item,truth\na,ham\n", "one.csv"), write("item,truth\nb,spam\n", "two.csv")]
    assert gold(add_truth(crowd, files)) == {"a": "ham", "b": "spam"}
    with pytest.raises(InputError, match="a second, different"):
        add_truth(crowd, [*files, write("item,truth\na,spam\n", "three.csv")])
