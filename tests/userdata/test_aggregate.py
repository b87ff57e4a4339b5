import csv
import io
import json
import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest

from crowdbench.core.crowds.aggregator import Aggregator
from crowdbench.core.crowds.annotations import Annotations
from crowdbench.core.util.errors import InputError
from crowdbench.core.util.outputs import Output
from crowdbench.core.util.spreadsheet import write_csv
from crowdbench.userdata.aggregate import aggregate
from crowdbench.userdata.label_files.reader import read_crowd
from crowdbench.userdata.label_files.truth import add_truth
from crowdbench.userdata.review.inspection import inspect_crowd
from support.hard_crowds import named
from support.paths import FILES

LONG = FILES / "same" / "long.csv"
METHODS = ["blend", "major-vote", "dawid-skene"]
ALL = [*METHODS, "bwa", "ibcc", "ebcc", "glad", "mace"]


def labels(output):
    return {row["item"]: row["label"] for row in csv.DictReader(io.StringIO(output))}


@pytest.mark.parametrize("path", sorted((FILES / "same").iterdir()), ids=lambda path: path.name)
def test_every_form_gives_the_same_votes(path, cli):
    flags = ["--item-column", "item"] if "studio" in path.name else []
    result = cli("aggregate", path, "--method", "major-vote", *flags)
    assert labels(cli("aggregate", path, *flags).out) == labels(result.out)
    first = "1.0" if path.name == "toloka.tsv" else "0.6667"
    assert result.status == 0
    assert result.out == (
        f"item,label,confidence\n007,cat,{first}\n7,dog,1.0\np3,None,1.0\np4,café,0.75\np5,dog,0.6667\n"
    )


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("booleans.csv", {"x": "true", "y": "false"}),
        ("float_labels_wide.csv", {"x": "2", "y": "0", "z": ""}),
        ("minus_one_matrix.txt", {"0": "0", "1": "2", "2": "2"}),
        ("changed_mind.csv", {"x": "b", "y": "a"}),
        ("markup_labels.csv", {"x": "R&D_50%", "y": "<b>a|b</b>", "'=1+1": "'=SUM(A1)"}),
    ],
)
def test_edge_files(name, expected, method, cli):
    assert labels(cli("aggregate", FILES / "edge" / name, "--method", method).out) == expected


@pytest.mark.parametrize("command", ["aggregate", "inspect"])
@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("empty.csv", ["empty.csv is empty"]),
        ("unknown_columns.csv", ["'a', 'b', 'c'", "--item-column", "--annotator-column", "--label-column"]),
        ("absent.csv", ["Cannot read", "absent.csv"]),
    ],
)
def test_bad_files_exit_with_2(command, name, words, cli):
    result = cli(command, FILES / "edge" / name)
    assert (result.status, result.out) == (2, "")
    assert all(word in result.err for word in words)


def test_flags_reach_the_reader(cli, tmp_path):
    flags = "--item-column", "a", "--annotator-column", "b", "--label-column", "c"
    assert labels(cli("aggregate", FILES / "edge" / "unknown_columns.csv", *flags).out) == {
        "007": "cat",
        "7": "dog",
    }
    (path := tmp_path / "signs.txt").write_text("1 -1 1\n-1 -1 1\n")
    assert "--missing=''" in cli("aggregate", path).err
    assert labels(cli("aggregate", path, "--missing=", "--header-row", 0, "--layout", "wide").out) == {
        "0": "1",
        "1": "-1",
    }


@pytest.mark.parametrize("method", METHODS)
def test_ties_follow_the_seed_and_not_the_row_order(method):
    frame = pd.read_csv(FILES / "edge" / "tie.csv")
    crowd = read_crowd(frame)
    outcomes = [tuple(aggregate(crowd, method=method, seed=seed)["label"]) for seed in range(20)]
    assert set(outcomes[0]) == {"a", "b"}
    assert len(set(outcomes)) > 10
    assert 60 < sum(outcome.count("a") for outcome in outcomes) < 100
    assert tuple(aggregate(frame.iloc[::-1], method=method)["label"]) == outcomes[0]


@pytest.mark.parametrize("method", ALL)
def test_gold_overrules_votes_and_labels_an_item_without_any(method, cli, tmp_path):
    (export := tmp_path / "export.csv").write_text(
        "item,a,b,gold\nx,cat,cat,dog\ny,cat,cat,\nz,,,\nw,dog,dog,\n"
    )
    (truth := tmp_path / "truth.csv").write_text("item,label\nz,bird\n")
    rows = cli("aggregate", export, "--method", method, "--truth", truth).out.splitlines()
    assert {"x,dog,1.0", "z,bird,1.0"} < set(rows)


def test_dawid_skene_on_bluebirds_beats_the_vote(real_data):
    crowd = read_crowd(real_data / "classic" / "bluebird_crowd.txt", layout="long")
    truth = aggregate(crowd, truth=real_data / "classic" / "bluebird_truth.txt")["label"]
    assert (aggregate(crowd, method="major-vote")["label"] == truth).mean() == pytest.approx(0.7593, abs=5e-5)
    assert (aggregate(crowd, method="DawidSkene")["label"] == truth).mean() > 0.85


def write_votes(path, ballots):
    """A ballot such as "a=x b=y" holds one item's votes."""
    rows = [
        f"{item},{vote.replace('=', ',')}" for item, votes in enumerate(ballots) for vote in votes.split()
    ]
    path.write_text("\n".join(["item,annotator,label", *rows]))
    return path


def test_annotators_who_were_given_one_class_each_are_believed(cli, tmp_path):
    ham, spam = "h1=ham h2=ham", "s1=spam s2=spam"
    path = write_votes(tmp_path / "votes.csv", [f"{ham} s1=spam", *[ham] * 29, f"{spam} h1=ham", *[spam] * 9])
    result = cli("aggregate", path, "--method", "dawid-skene")
    assert (list(labels(result.out).values()), result.err.count("\n")) == (["ham"] * 30 + ["spam"] * 10, 1)
    assert inspect_crowd(path, permutations=99)["likely_spammers"] == []


def test_a_consensus_that_strays_from_the_votes_says_so(cli, tmp_path):
    # Outvoted wherever others are present, x and y are not believed where they are alone.
    ballots = [f"a={label} b={label} c={label} x=owl y=owl" for label in ["cat", "cat", "dog"] * 20]
    path = write_votes(tmp_path / "votes.csv", ballots + ["x=owl y=owl"] * 3)
    result = cli("aggregate", path, "--method", "dawid-skene")
    assert result.status == 0 and "owl" not in labels(result.out).values()
    assert "no item the class 'owl', which won the vote on 3 items" in result.err
    assert "on 3 of the 3 items on which they all agree" in result.err
    assert "owl" not in cli("aggregate", path, "--method", "major-vote").err


def test_without_shared_items_dawid_skene_is_the_vote_and_says_so(cli, tmp_path):
    path = write_votes(tmp_path / "votes.csv", ["a=cat", "b=cat", "c=cat"] * 9 + ["a=dog"])
    result = cli("aggregate", path, "--method", "dawid-skene")
    assert labels(result.out) == labels(cli("aggregate", path).out)
    assert "cannot judge the annotators" in result.err


@pytest.mark.slow
def test_many_classes_need_no_table_of_items_by_classes():
    items = np.arange(21_000).repeat(2)
    crowd = named(Annotations(items, np.arange(len(items)) % 2999, items % 1000, 21_000, 3000, 1000))
    tracemalloc.start()
    for method in METHODS[:2]:
        assert tuple(aggregate(crowd, method=method)["label"]) == crowd.class_names * 21
    inspect_crowd(crowd, permutations=99)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200 * 2**20  # Two such tables would take 320 MB.
    for method in ALL[2:]:
        with pytest.raises(InputError, match="21,000 items × 1,000 classes"):
            aggregate(crowd, method=method)
    with pytest.raises(InputError, match="--probabilities"):
        aggregate(crowd, probabilities=True)


def test_every_truth_file_counts(cli, tmp_path):
    for name, row in (("a", "7,cat"), ("b", "p5,cat")):
        (tmp_path / f"{name}.csv").write_text(f"item,label\n{row}\n")
    found = labels(cli("aggregate", LONG, "--truth", tmp_path / "a.csv", "--truth", tmp_path / "b.csv").out)
    assert found["7"] == found["p5"] == "cat"


def test_out_replaces_only_its_own_unedited_output(cli, tmp_path):
    (plugin := tmp_path / "mine.py").write_text("from crowdbench_aggregators.bwa import BWA\n")
    assert cli("aggregate", LONG, "--method", f"{plugin}:BWA", "--out", plugin, "--force").status == 2
    command = "aggregate", LONG, "--out", (out := tmp_path / "out.csv")
    assert cli(*command).status == cli(*command).status == 0
    out.write_text(edited := out.read_text("utf-8").replace("cat", "dog"), "utf-8")
    assert "--force" in cli(*command).err and out.read_text("utf-8") == edited
    assert cli(*command, "--force").status == 0


def test_reading_options_reach_the_truth_file(tmp_path):
    (truth := tmp_path / "truth.csv").write_bytes("item,label\n7,кот\n".encode("koi8-r"))
    for source in (LONG, read_crowd(LONG)):
        assert "кот" in aggregate(source, truth=truth, for_truth={"encoding": "koi8-r"})["label"].tolist()


def test_only_formulas_are_guarded_and_the_reader_undoes_it(tmp_path):
    formulas, ordinary = (
        ["=1+1", "+cmd", "-2+3", "@SUM(A1)"],
        ["-1", "-0.5", "-1e-3", "+", "a=b", "007", "a\rb"],
    )
    output = Output("--out", path := tmp_path / "out.csv", "a table")
    write_csv(pd.DataFrame({"=name": formulas + ordinary, "number": -1.5}), output)
    with path.open(newline="") as file:
        written = list(csv.reader(file))
    assert written[0] == ["'=name", "number"]
    assert written[1:] == [[text, "-1.5"] for text in [f"'{text}" for text in formulas] + ordinary]

    crowd = read_crowd(FILES / "edge" / "markup_labels.csv")
    write_csv(aggregate(crowd), output)
    assert list(add_truth(crowd, path).gold) == list(crowd.annotations.labels)


def test_out_writes_a_file_but_never_the_input(cli, tmp_path):
    result = cli("aggregate", LONG, "--out", out := tmp_path / "new" / "labels.csv")
    assert (result.out, out.read_text(encoding="utf-8")) == ("", cli("aggregate", LONG).out)
    (own := tmp_path / "own.json").write_text(before := json.dumps({"x": {"a": "cat"}}))
    assert cli("aggregate", own, "--out", own).status == 2
    assert own.read_text() == before


def test_an_unknown_method_gets_a_suggestion(cli):
    assert "Did you mean 'major-vote'" in cli("aggregate", LONG, "--method", "majority").err


@pytest.mark.parametrize("method", ALL)
def test_probabilities_have_a_column_per_class(method, cli, tmp_path):
    (path := tmp_path / "votes.csv").write_text(
        "item,a,b,c,gold\nw,cat,cat,dog,\nx,cat,cat,,dog\ny,,,,\nz,dog,dog,dog,\n"
    )
    table = pd.read_csv(io.StringIO(cli("aggregate", path, "--method", method, "--probabilities").out))
    assert list(table) == ["item", "label", "confidence", "p_cat", "p_dog"]
    shown = table.set_index("item")[["p_cat", "p_dog"]]
    assert list(shown.loc["x"]) == [0, 1] and shown.loc["y"].isna().all()
    np.testing.assert_allclose(shown.drop("y").sum(axis=1), 1, atol=1e-4)
    np.testing.assert_array_equal(shown.max(axis=1), table["confidence"])
    assert table.iloc[:, :3].to_csv(index=False) == cli("aggregate", path, "--method", method).out


@pytest.mark.parametrize("method", [name for name in ALL if name != "major-vote"])
def test_class_shares_decide_even_votes(method, cli, tmp_path):
    # Nothing but the shares tells the classes apart, or the annotators.
    ballots = [f"a={a} b={b}" for a, b in ["xx", "yy"] * 40 + ["xy", "yx"]]
    path = write_votes(tmp_path / "votes.csv", ballots)
    for shares, winner in (("x=0.58, y=0.41", "x"), ("y=0.58,x=0.42", "y")):
        result = cli("aggregate", path, "--method", method, "--class-shares", shares)
        assert (list(labels(result.out).values()), result.err.count("\n")) == (
            ["x", "y"] * 40 + [winner] * 2,
            1,
        )


def test_shares_that_the_votes_outweigh_get_a_warning(cli, tmp_path):
    path = write_votes(tmp_path / "votes.csv", [f"a={x} b={x} c={x}" for x in "xyyz" * 10])
    result = cli("aggregate", path, "--method", "bwa", "--class-shares", "x=0.45,y=0.1,z=0.45")
    assert "BWA finds 'y' in 50% of the items, and you gave 10%" in result.err


@pytest.mark.parametrize(
    ("shares", "words"),
    [
        ("x=0.5,z=0.5", "name 'z', but the crowd's classes are 'x', 'y'"),
        ("x=1", "none for 'y'"),
        ("", "none for 'x', 'y'"),
        ("x=0.5,x=0.5", "names 'x' twice"),
        ("0.2,0.8", "pairs as in"),
        ("x=0,2,y=0,8", "pairs as in"),
        ("x=20,y=80", "at most 1, not '20'"),
        ("x=20%,y=80%", "not '20%'"),
        ("x=nan,y=0.5", "not 'nan'"),
        ("x=0,y=1", "--missing"),
        ("x=0.5,y=0.3", "sum to 0.8"),
    ],
)
def test_bad_shares_are_refused(shares, words, cli, tmp_path):
    path = write_votes(tmp_path / "votes.csv", ["a=x b=y"])
    result = cli("aggregate", path, "--method", "ibcc", "--class-shares", shares)
    assert (result.status, result.out) == (2, "")
    assert words in result.err


def test_shares_name_classes_as_the_user_has_them(cli, tmp_path):
    (path := tmp_path / "votes.csv").write_text('item,annotator,label\n1,a,"no, never"\n1,b,a=b\n')
    flags = "--class-shares", '"no, never=0.9",a=b=0.1'
    assert labels(cli("aggregate", path, "--method", "glad", *flags).out) == {"1": "no, never"}
    assert (
        "majority vote cannot use class shares"
        in cli("aggregate", path, "--method", "major-vote", *flags).err
    )
    votes = pd.DataFrame({"item": 1, "annotator": ["a", "b"], "label": [0, 1]})
    assert aggregate(votes, method="glad", class_shares={0: 0.1, 1: 0.9})["label"][0] == "1"


def giving(answer):
    class Theirs(Aggregator):
        def infer(self, evidence):
            return answer(evidence.annotations.vote_shares())

    return Theirs


def test_any_aggregator_gets_the_warnings(caplog, tmp_path):
    contrary = giving(lambda votes: 1 - votes)
    aggregate(write_votes(tmp_path / "votes.csv", ["a=x b=x", "a=y b=y"]), method=contrary)
    assert "Theirs overrules the annotators on 2 of the 2 items" in caplog.text
    aggregate(write_votes(tmp_path / "votes.csv", ["a=x", "b=y"]), method=contrary())
    assert "Theirs cannot judge the annotators. It changes 2 labels" in caplog.text


@pytest.mark.parametrize(
    ("method", "words"),
    [
        (giving(lambda votes: votes.argmax(axis=1)), r"shape \(5, 4\), not \(5,\)"),
        (giving(lambda votes: 2 * votes), "did not for 5 items"),
        (giving(lambda votes: 2 * votes - 0.25), "did not for 5 items"),
        (giving(lambda votes: votes * np.nan), "did not for 5 items"),
        (Aggregator, "cannot be made.*infer"),
        (dict, "subclass of crowdbench.Aggregator"),
    ],
)
def test_a_faulty_aggregator_gives_no_result(method, words):
    with pytest.raises(InputError, match=words):
        aggregate(LONG, method=method)


@pytest.mark.slow
def test_no_aggregator_loads_torch():
    script = (
        f"import sys, crowdbench\nfor name in {ALL}: crowdbench.aggregate(sys.argv[1], method=name)\n"
        "print('torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script, LONG], text=True).strip() == "False"
