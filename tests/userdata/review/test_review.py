import json
import logging
import subprocess
import sys
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest

from crowdbench import Annotations, Crowd, InputError, aggregate, inspect_crowd, write_review
from support.paths import FILES, ROOT
from support.texts import IDS, TEXTS, encoded, votes  # noqa: F401

TICKETS = ROOT / "examples" / "tickets" / "labels.csv"
LONG = FILES / "same" / "long.csv"
NAMES = ("index.html", "items.csv", "annotators.csv")


class Page(HTMLParser):
    def __init__(self, folder):
        super().__init__()
        self.tags, self.links, self.parts = set(), set(), []
        self.feed((folder / "index.html").read_text(encoding="utf-8"))
        self.text = " ".join("".join(self.parts).replace("\u2068", "").replace("\u2069", "").split())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links |= {value for name, value in attributes if name in ("href", "src")}

    def handle_data(self, data):
        self.parts.append(data)


def table(folder, name="items"):
    return pd.read_csv(folder / f"{name}.csv", index_col=0, keep_default_na=False, dtype={"item": str})


def frame(rows):
    return pd.DataFrame(rows, columns=["item", "annotator", "label"])


def mixed_crowd():
    """Two careful annotators, two who guess, and some items that each show one thing."""
    rng = np.random.default_rng(0)
    rows = [(f"i{item}", name, "abc"[item % 3]) for item in range(60) for name in ("ann", "bob")]
    rows += [(f"i{item}", name, rng.choice(list("abc"))) for item in range(60) for name in ("x", "y")]
    rows += [("outvoted", "ann", "a"), ("outvoted", "x", "b"), ("outvoted", "y", "b")]
    rows += [("tied", "ann", "a"), ("tied", "bob", "c"), ("lone", "x", "a"), ("bare", "ann", "")]
    return frame([*rows, ("i0", "newcomer", "c")])


def test_the_items_come_by_need_with_their_marks(tmp_path):
    labels = mixed_crowd()
    write_review(labels, tmp_path, truth=pd.DataFrame({"item": ["i1"], "truth": ["c"]}))
    items = table(tmp_path)
    assert items.index[0] == "bare" and set(items.index[1:4]) == {"lone", "tied", "outvoted"}
    assert items["needs"].to_dict() == dict.fromkeys(items.index, "") | {
        "bare": "a label",
        "lone": "another label",
        "tied": "another label",
        "outvoted": "a second look",
    }
    columns = ["consensus", "votes", "majority", "tie", "changed", "gold"]
    assert items.loc["outvoted", columns].tolist() == ["a", "b (2), a (1)", "b", False, True, False]
    assert items.loc["bare", ["confidence", *columns]].tolist() == ["", "", "", "", False, False, False]
    assert items.loc["tied", columns[1:]].tolist() == ["a (1), c (1)", "", True, False, False]
    assert items.index[-1] == "i1"
    assert items.loc["i1", ["consensus", "confidence", "changed", "gold"]].tolist() == [
        "c",
        "1.0",
        True,
        True,
    ]
    assert "4 of 64 items (6%) need another label or a second look" in Page(tmp_path).text


def test_the_annotators_come_worst_first_and_a_newcomer_is_not_among_them(tmp_path):
    write_review(mixed_crowd(), tmp_path, truth=pd.DataFrame({"item": ["i2"], "truth": ["c"]}))
    people, page = table(tmp_path, "annotators"), Page(tmp_path).text
    assert set(people.index[:2]) == {"x", "y"} and people.index[-1] == "newcomer"
    assert people["evidence"].tolist() == ["enough"] * 4 + ["too little"]
    assert people.loc["x", ["labels", "checked", "gold_labels"]].tolist() == [62, 61, 1]
    assert people.loc["ann", "gold_right"] == 1 and people.loc["ann", "low"] > 0.85
    assert "No pair of classes stands out" in page
    assert "newcomer" not in page.partition("Workloads")[0]


def test_the_command_prints_what_it_does_without_a_review(cli, tmp_path):
    result = cli("inspect", TICKETS, "--out", tmp_path / "new" / "review", "--json")
    assert json.loads(result.out) == inspect_crowd(TICKETS)
    page = Page(folder := tmp_path / "new" / "review")
    assert sorted(path.name for path in folder.iterdir()) == sorted([*NAMES, "audit.csv"])
    assert {link for link in page.links if not link.startswith("#")} == {"data:,", "audit.csv", *NAMES[1:]}
    assert "1 annotator does little better than guessing. “person-6” gave" in page.text
    assert "“billing” and “refund” are confused most often" in page.text
    consensus = aggregate(TICKETS).set_index("item")["label"]
    assert table(folder)["consensus"].to_dict() == consensus.to_dict()


def test_the_order_of_the_rows_changes_nothing(tmp_path):
    for name in ("long.csv", "long_reversed.csv"):
        write_review(FILES / "same" / name, tmp_path / name)
    for name in NAMES[1:]:
        assert (tmp_path / "long.csv" / name).read_bytes() == (
            tmp_path / "long_reversed.csv" / name
        ).read_bytes()


def test_warnings_stand_before_the_findings_and_notices_after(tmp_path):
    rows = [(item, name, "owl" if name in "xy" else "ab"[item % 2]) for item in range(60) for name in "pqrxy"]
    write_review(frame([*rows, (60, "x", "owl"), (60, "y", "owl"), (60, "p", "a")]), tmp_path)
    assert "gives no item the class 'owl'" in Page(tmp_path).text.partition("Findings")[0]
    write_review(FILES / "edge" / "changed_mind.csv", tmp_path)
    notes = Page(tmp_path).text.partition("Findings")[2]
    assert " changed_mind.csv: left out 1 label that the annotator later changed" in notes


def test_warnings_still_reach_a_python_user_who_has_set_up_no_logging(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(logging.getLogger("crowdbench"), "propagate", False)
    write_review(FILES / "edge" / "changed_mind.csv", tmp_path)
    assert capsys.readouterr().err.count("later changed") == 1


def test_names_stay_text(tmp_path):
    people, classes = (
        ["<script>alert(1)</script>", '"><iframe>', "=1+1"],
        ["<img src=x>", "@SUM(A1)", "\u202eقط"],
    )
    rows = [
        (f"-{item}<video>", name, classes[(item + place * (item > 9)) % 3])
        for item in range(14)
        for place, name in enumerate(people)
    ]
    write_review(frame(rows), tmp_path)
    page = Page(tmp_path)
    assert not page.tags & {"script", "iframe", "img", "video"} and "\u202e" not in page.text
    assert all(name in page.text for name in (*people, *classes[:2], "<video>", r"\u202eقط"))
    cells = pd.concat(pd.read_csv(tmp_path / name, dtype=str).stack() for name in NAMES[1:]).dropna()
    assert "'=1+1" in set(cells) and not cells.str.match("[=+@-]").any()


@pytest.mark.parametrize(
    "rows",
    [
        [("x", "a", "cat")],
        [("x", "a", "cat"), ("x", "b", "cat")],
        [("x", "a", "cat"), ("y", "b", "dog")],
        [("x", "a", "cat"), ("x", "b", "dog")],
        [(item, name, "cat") for item in range(12) for name in "ab"],
    ],
    ids=["one label", "one class", "no overlap", "one tie", "always the same"],
)
def test_crowds_that_determine_little(rows, tmp_path):
    write_review(frame(rows), tmp_path, permutations=99)
    assert len(table(tmp_path)) == len({row[0] for row in rows})
    assert not {"nan", "nan%", "None", "inf"} & set(Page(tmp_path).text.split())


def test_the_page_stays_small_for_many_annotators_and_classes(tmp_path):
    rng = np.random.default_rng(0)
    items = np.repeat(np.arange(600), 3)
    labels = np.where(rng.random(1800) < 0.7, items % 200, rng.integers(200, size=1800))
    names = (tuple(f"{place}{'x' * 500}" for place in range(size)) for size in (600, 150, 200))
    write_review(
        Crowd(Annotations(items, np.arange(1800) % 150, labels, 600, 150, 200), *names),
        tmp_path,
        permutations=99,
    )
    assert len(Page(tmp_path).text) < 20_000 and len(table(tmp_path, "annotators")) == 150
    found = table(tmp_path)["consensus"].str.rstrip("x").astype(int)
    assert (found == found.index.str.rstrip("x").astype(int) % 200).mean() > 0.8


@pytest.mark.slow
def test_with_inputs_every_item_stays_and_shows_its_text_and_prediction(cli, tmp_path):
    labels = votes()
    labels.loc[labels["item"] == "m01", "label"] = ["ham", "spam", ""]
    labels.loc[labels["item"] == "m03", "label"] = ""
    labels.to_csv(tmp_path / "labels.csv", index=False)
    pd.DataFrame({"item": IDS, "text": TEXTS})[:-1].to_csv(tmp_path / "texts.csv", index=False)
    for inputs in ([], ["--inputs", tmp_path / "texts.csv"]):  # an earlier review may be replaced
        assert cli("inspect", tmp_path / "labels.csv", "--out", tmp_path / "out", *inputs).status == 0
    items = table(tmp_path / "out").sort_index()
    assert items["text"].tolist() == [*TEXTS[:-1], ""]
    assert items.loc[["m03", "m59"], "prediction"].tolist() == ["", ""]
    assert (items["prediction"] == ["ham", "spam"] * 30).mean() > 0.85
    assert items.loc["m01", ["tie", "consensus"]].tolist() == [True, "spam"]
    page = Page(tmp_path / "out").text
    assert (
        "A quick model matches the majority" in page and "covers the 1 labelled item without inputs" in page
    )
    assert cli("inspect", tmp_path / "labels.csv", "--out", tmp_path / "out").status == 0


@pytest.mark.slow
def test_too_few_items_for_a_model_still_show_their_texts(tmp_path):
    write_review(votes(text=TEXTS)[:30], tmp_path, text_columns="text", permutations=99)
    assert set(table(tmp_path)["text"]) == set(TEXTS[:10]) and "no predictions" in Page(tmp_path).text


@pytest.mark.parametrize("name", NAMES)
def test_a_strangers_file_is_left_alone_and_nothing_is_written(name, cli, tmp_path):
    (tmp_path / name).write_text("item,notes\n")
    result = cli("inspect", LONG, "--out", tmp_path)
    assert result.status == 2 and "left alone" in result.err
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {name: "item,notes\n"}


def test_inputs_and_corrections_are_never_replaced(tmp_path):
    write_review(LONG, tmp_path, permutations=99)
    with pytest.raises(InputError, match="also uses"):
        write_review(LONG, tmp_path, truth=tmp_path / "items.csv")
    with pytest.raises(InputError, match="among the files"):
        write_review(tmp_path, tmp_path / "review")
    with pytest.raises(InputError, match="is a file"):
        write_review(LONG, tmp_path / "items.csv")
    table(tmp_path).replace({"cat": "dog"}).to_csv(tmp_path / "items.csv")
    with pytest.raises(InputError, match="--force"):
        write_review(LONG, tmp_path)
    assert "cat" not in set(table(tmp_path)["consensus"])
    write_review(LONG, tmp_path, force=True)
    assert "cat" in set(table(tmp_path)["consensus"])


def test_the_page_holds_no_address(tmp_path):
    ids = {
        "ann": "Ann Lee <ann.lee@example.org>",
        "bob": "10.0.0.7",
        "x": "guest-2001:db8::17",
        "y": "y" * 70 + "@example.org",
    }
    labels = mixed_crowd().replace({"annotator": ids, "item": {"tied": "from tom@example.org."}})
    labels = pd.concat(
        [labels, frame([("i5", "10.0.0.7", "a"), ("i6", ids["y"], "a"), ("i6", ids["y"], "b")])]
    )
    labels.to_csv(path := tmp_path / "eve@example.org.csv", index=False)
    write_review(path, tmp_path / "out", permutations=99)
    page = (tmp_path / "out" / "index.html").read_text("utf-8").replace("<wbr>", "")
    assert not any(part in page for part in ("example", "Lee", "10.0.0", "db8", "yyyy"))
    names = table(tmp_path / "out", "annotators")["name_on_page"]
    assert all(names[name] in page for name in ids.values()) and names["newcomer"] == "newcomer"


@pytest.mark.slow
def test_without_inputs_torch_is_never_loaded(tmp_path):
    script = (
        "import sys, crowdbench; crowdbench.write_review(*sys.argv[1:]); sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script, LONG, tmp_path]).returncode == 0
