"""The general forms of a file of labels, and the checks of every guess against the values."""

import json

import numpy as np
import pandas as pd
import pytest

from crowdbench.core.util.errors import InputError
from crowdbench.userdata.label_files.reader import read_crowd
from crowdbench.userdata.label_files.several import label_files
from crowdbench.userdata.label_files.truth import add_truth
from support.label_files import (
    PEOPLE,
    STANDARD,
    STANDARD_PATTERN,
    TEXTS,
    VOTES,
    answered,
    as_csv,
    gold,
    pattern,
    triples,
)
from support.paths import FILES


def long(more):
    """A row per vote, with the columns of `more(item, person, label)`."""
    return as_csv([{"item": i, "annotator": p, **more(i, p, k)} for i, p, k in STANDARD])


def per_item(record):
    return [{"id": item, **record(item, votes)} for item, votes in VOTES.items()]


def wide(**more):
    return as_csv(
        per_item(lambda i, votes: dict(zip(PEOPLE, votes, strict=True)) | {k: v[i] for k, v in more.items()})
    )


def survey(first, *, ids=PEOPLE, **more):
    rows = [[person, *(votes[n] for votes in VOTES.values())] for n, person in enumerate(ids)]
    return as_csv(
        [[first, *VOTES, *more], *([*row, *(v[n] for v in more.values())] for n, row in enumerate(rows))]
    )


MAJORITY = {item: max(votes, key=votes.count) for item, votes in VOTES.items()}
LISTS = per_item(lambda item, votes: {"annotators": list(PEOPLE), "labels": votes, "label": MAJORITY[item]})
FORMS = {
    "lists in JSON": json.dumps(LISTS),
    "lists as pandas writes them": pd.DataFrame(LISTS).to_csv(index=False),
    "lists as NumPy prints them": as_csv(
        per_item(lambda i, v: {"workers": np.array(PEOPLE), "votes": np.array(v)})
    ),
    "lists under their ids": json.dumps(
        {
            i: {"text": TEXTS[i], "annotators": ",".join(PEOPLE), "annotations": ",".join(v)}
            for i, v in VOTES.items()
        }
    ),
    "lists of records": json.dumps(
        [
            {
                "post_id": item,
                "annotators": [
                    {"id": item + p, "annotator_id": p, "label": k}
                    for p, k in zip(PEOPLE, votes, strict=True)
                ],
            }
            for item, votes in VOTES.items()
        ]
    ),
    "a mapping in each record": json.dumps(
        {i: {"text": TEXTS[i], **dict(zip(PEOPLE, v, strict=True))} for i, v in VOTES.items()}
    ),
    "a list for each item": json.dumps(
        {i: [{"worker": p, "label": k} for of, p, k in STANDARD if of == i] for i in VOTES}
    ),
    "a record in each cell": long(lambda i, p, k: {"label": json.dumps({"label": k, "why": i + p})}),
    "lists in a record": json.dumps(
        per_item(lambda i, v: {"annotations": {"annotator": PEOPLE, "label": v}})
    ),
    "one choice in a list": long(lambda i, p, k: {"label": [k]}),
    "options as true and false": long(
        lambda i, p, k: {"text": TEXTS[i], "ham": k == "ham", "spam": k == "spam"}
    ),
    "options as crosses": long(
        lambda i, p, k: {"ham": "x" * (k == "ham"), "spam": "X" * (k == "spam"), "news": ""}
    ),
    "options by their names": long(lambda i, p, k: {"ham": "", "spam": "", k: k}),
    "an annotator called gold": long(lambda i, p, k: {"label": k}) + "a,GOLD,ham\nb,majority_vote,ham\n",
    "summaries beside the annotators": wide(true_class=MAJORITY, MajorityLabel=MAJORITY, notes=TEXTS),
    "a unanimous label beside remarks": long(
        lambda i, p, k: {"label": k, "country": p, "confidence": len(k)}
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_general_form_gives_the_standard_crowd(form, write):
    crowd = read_crowd(write(FORMS[form]))
    assert (triples(crowd), crowd.gold) == (STANDARD, None)


def test_lists_in_parquet_and_in_a_dataframe(tmp_path):
    pd.DataFrame(LISTS).to_parquet(tmp_path / "lists.parquet")
    assert (
        triples(read_crowd(tmp_path / "lists.parquet"))
        == triples(read_crowd(pd.DataFrame(LISTS)))
        == STANDARD
    )


def test_lists_of_one_vote_or_none(write):
    rows = [
        *LISTS,
        {"id": "e", "annotators": ["bo"], "labels": ["ham"]},
        {"id": "f", "annotators": [], "labels": []},
    ]
    crowd = read_crowd(write(json.dumps(rows)))
    assert (triples(crowd), crowd.item_ids[-1]) == ([*STANDARD, ("e", "bo", "ham")], "f")


@pytest.mark.parametrize("votes", [list, lambda votes: dict(zip(PEOPLE, votes, strict=True))])
def test_votes_by_place_or_by_name_beside_other_fields(votes, write):
    rows = per_item(lambda item, labels: {"lang": "en", "votes": votes(labels)})
    assert pattern(read_crowd(write(json.dumps(rows)))) == STANDARD_PATTERN


ROWS = {"layout": "annotator-rows"}
QUESTIONS = {
    "the items' own label": long(lambda i, p, k: {"label": MAJORITY[i], "verdict": k}),
    "the items' own label beside options": long(
        lambda i, p, k: {"label": MAJORITY[i], "ham": k == "ham", "spam": k == "spam"}
    ),
    "the items' own label beside JSON": long(
        lambda i, p, k: {"label": MAJORITY[i], "form": json.dumps({"kind": k, "seconds": len(i + p + k)})}
    ),
    "a record of questions or annotators": json.dumps(
        per_item(lambda i, v: {"annotations": dict(zip(PEOPLE, v, strict=True))})
    ),
    "two questions": long(lambda i, p, k: {"kind": k, "urgent": "yes" if k == "spam" else "no"}),
    "lists under an unknown name": as_csv(
        per_item(lambda i, v: {"raters": "; ".join(PEOPLE), "verdicts": ";".join(v)})
    ),
    "records under unknown names": json.dumps(
        per_item(lambda i, v: {"seen": [{"user": p, "said": k} for p, k in zip(PEOPLE, v, strict=True)]})
    ),
    "a record for each annotator": json.dumps(
        per_item(lambda i, v: {"by": {p: {"kind": k, "note": i + p} for p, k in zip(PEOPLE, v, strict=True)}})
    ),
    "a list for each annotator": json.dumps(
        {p: [{"id": i, "label": k} for i, by, k in STANDARD if by == p] for p in PEOPLE}
    ),
    "a mapping of names": json.dumps({i: dict(zip(PEOPLE, v, strict=True)) for i, v in VOTES.items()}),
    "a name beside each label": as_csv(
        per_item(
            lambda i, v: (
                {f"rater_{n}": PEOPLE[(n + ord(i)) % 3] for n in range(3)}
                | {f"label_{n}": v[(n + ord(i)) % 3] for n in range(3)}
            )
        )
    ),
    "no header": as_csv(STANDARD),
    "rows with names and comments": survey(
        "Timestamp", ids="789", **{"Your name?": PEOPLE, "Anything else?": ["no", "fun", "too long"]}
    ),
    "a flag called gold": long(lambda i, p, k: {"label": k, "golden": i == "a"}),
    "a flag called gold in a wide table": wide(gold=dict(zip(VOTES, "1000", strict=True))),
    "a model": wide(bert_prediction=MAJORITY),
    "a decision": wide(final_decision=MAJORITY),
    "the items' data beside the annotators": wide(source=dict(zip(VOTES, "xxyy", strict=True))),
    "rows of named raters": survey("Respondent"),
    "rows with a survey's own columns": survey(
        "Username", Timestamp=["9:00", "9:05", "9:07"], Score=["1 / 4"] * 3, **{"a [Score]": ["--"] * 3}
    ),
    "rows with another question": survey("rater", town=["Oslo", "Rome", "Oslo"]),
    "one task for all": as_csv(
        [{"task": "mail", "image": i, "worker": p, "label": k} for i, p, k in STANDARD]
    ),
}


@pytest.mark.parametrize("form", QUESTIONS)
@pytest.mark.slow
def test_the_first_answer_to_a_question_gives_the_standard_crowd(form, write):
    crowd = answered(write(QUESTIONS[form]))
    assert (triples(crowd), crowd.gold) == (STANDARD, None)


@pytest.mark.parametrize(
    "label",
    ["*_label", ["ann_label", "bo_label", "cy_label"], "ann_label,bo_label,cy_label", ["??_LABEL", "ann*"]],
)
def test_the_voting_columns_by_name_or_pattern(label):
    rows = per_item(
        lambda i, v: (
            {"label": "ham", "text": TEXTS[i]} | {f"{p}_label": k for p, k in zip(PEOPLE, v, strict=True)}
        )
    )
    assert pattern(read_crowd(pd.DataFrame(rows), label=label)) == STANDARD_PATTERN


@pytest.mark.parametrize("path", ["by.*.kind", "rows.by.*.kind", "kind"])
def test_a_dotted_path_in_json_in_a_csv_file_and_in_a_dataframe(path, write):
    rows = json.loads(QUESTIONS["a record for each annotator"])
    texts = [row | {"by": json.dumps(row["by"])} for row in rows]
    sources = [write(json.dumps({"rows": rows}), "labels.json"), write(as_csv(texts)), pd.DataFrame(rows)]
    for source in sources[: 1 if path == "kind" else 3]:
        assert triples(read_crowd(source, label=path)) == STANDARD


def test_ids_that_start_again_in_each_batch(write, tmp_path):
    for name, items in (("one.csv", "ab"), ("two.csv", "cd")):
        rows = [(items.index(i), TEXTS[i], p, k) for i, p, k in STANDARD if i in items]
        write(as_csv([("id", "text", "worker", "label"), *rows]), name)
    assert pattern(answered(tmp_path)) == pattern(answered(tmp_path, 1)) == STANDARD_PATTERN


def test_several_columns_name_an_item_together(write):
    rows = [(i, question, p, k) for i, p, k in STANDARD for question, k in (("kind", k), ("tone", "calm"))]
    crowd = answered(write(as_csv([("item", "aspect", "worker", "label"), *rows])))
    assert (len(crowd.annotations), crowd.item_ids[:2]) == (24, ("a/kind", "a/tone"))


ADDRESSES = {item: f"{item}@example.org" for item in VOTES}


@pytest.mark.parametrize("addresses", [ADDRESSES, dict.fromkeys(VOTES, "10.0.0.5")])
@pytest.mark.parametrize("options", [{}, {"layout": "wide"}, {"label": "*"}])
def test_addresses_are_no_classes(addresses, options, write):
    assert triples(read_crowd(write(wide(origin=addresses)), **{"item": "id"} | options)) == STANDARD


def test_addresses_are_classes_only_by_name(write):
    path = write(long(lambda i, p, k: {"label": ADDRESSES[i]}))
    with pytest.raises(InputError, match="addresses"):
        read_crowd(path)
    assert read_crowd(path, label="label").class_names == tuple(ADDRESSES.values())
    rows = survey("rater", reach=["192.0.2.44", "192.0.2.44", "2001:db8::1"])
    assert triples(read_crowd(write(rows), **ROWS)) == STANDARD


def noisy(rows=200, columns=5, classes=3):
    rng = np.random.default_rng(0)
    truth = rng.integers(classes, size=(rows, 1))
    return np.where(rng.random((rows, columns)) < 0.7, truth, rng.integers(classes, size=(rows, columns)))


def test_a_majority_under_any_name_shows_in_the_values():
    frame = pd.DataFrame(noisy(), columns=["al", "bo", "cy", "di", "ed"])
    assert len(read_crowd(frame).annotator_ids) == 5
    frame["verdict"] = frame.mode(axis=1)[0]
    assert [len(answered(frame, choice).annotator_ids) for choice in (0, 1)] == [5, 6]
    sizes = [
        len(read_crowd(frame, **one).annotator_ids)
        for one in ({"ignore": "verdict"}, {"gold": "verdict"}, {"layout": "wide"})
    ]
    assert sizes == [5, 5, 6]


@pytest.mark.slow
def test_a_survey_under_plain_names_shows_in_the_values():
    frame = pd.DataFrame(noisy(8, 30).T).add_prefix("s").rename_axis("id")
    assert [len(answered(frame, choice).item_ids) for choice in (0, 1)] == [8, 30]


def test_a_long_google_form_with_comments():
    frame = (
        pd.DataFrame(noisy(8, 30).T)
        .add_prefix("Which is ")
        .assign(Comments="", Name=[f"n{n}" for n in range(30)])
    )
    frame.insert(0, "Timestamp", [f"2024/03/{n + 1} 10:00:00" for n in range(30)])
    crowd = answered(frame)
    assert (len(crowd.item_ids), len(crowd.annotator_ids)) == (8, 30)


def test_a_label_beside_a_single_answer_is_a_question(write):
    rows = [(n, "ham", PEOPLE[n % 3], ("ham", "spam")[n % 2]) for n in range(8)]
    with pytest.raises(InputError, match="--label-column annotation"):
        read_crowd(write(as_csv([("item", "label", "worker", "annotation"), *rows])))


def test_files_of_labels_alone_are_joined_by_line_on_request(write, tmp_path):
    for place, person in enumerate(PEOPLE):
        write("label\n" + "".join(f"{votes[place]}\n" for votes in VOTES.values()), f"{person}.txt")
    assert pattern(answered(tmp_path)) == STANDARD_PATTERN


def test_a_flag_called_gold_shows_among_yes_and_no():
    frame = pd.DataFrame(noisy(classes=2), columns=["al", "bo", "cy", "di", "gold"])
    assert len(gold(read_crowd(frame))) == 200
    frame["gold"] = np.arange(200) % 10 == 0
    with pytest.raises(InputError, match="--ignore-column gold"):
        read_crowd(frame.astype(int))


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame(noisy(12, 4).T)
        .rename(index=lambda n: f"p{n}", columns=lambda n: f"s{n}")
        .rename_axis("id"),
        pd.DataFrame(noisy(4, 12).T).rename(index=lambda n: f"p{n}", columns=lambda n: f"img_{n}.png"),
        pd.DataFrame(noisy(4, 12).T).rename(index=lambda n: f"rater{n}", columns=lambda n: f"s{n}"),
        pd.DataFrame(noisy(12, 4).T),
    ],
    ids=["more columns than rows", "files above", "raters beside", "bare matrix"],
)
def test_a_table_that_could_be_either_way_round(frame):
    with pytest.raises(InputError, match=r"(?s)--layout annotator-rows.*--layout wide"):
        read_crowd(frame)
    across, down = (triples(read_crowd(frame, layout=layout)) for layout in ("annotator-rows", "wide"))
    assert down == sorted(
        (str(row), str(column), str(label)) for (row, column), label in frame.stack().items()
    )
    assert across == sorted((item, person, label) for person, item, label in down)


def test_a_mapping_with_its_annotators_outside(write):
    path = write(json.dumps({f"rater{n}": {i: votes[n] for i, votes in VOTES.items()} for n in range(3)}))
    assert pattern(read_crowd(path)) == STANDARD_PATTERN
    assert pattern(read_crowd(path, **ROWS)) == STANDARD_PATTERN


def classes(*labels):
    return as_csv([{"item": n, "annotator": "ann", "label": label} for n, label in enumerate(labels)])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (classes("a|b", "b|c"), "Multi-label"),
        (classes("cat", "dog", "cat, dog"), "Multi-label"),
        (classes("1", "3", "1,3"), "Multi-label"),
        (classes("cat", "['cat', 'dog']"), "Multi-label"),
        (classes("[1, 2]"), "Multi-label"),
        (classes("cat", '{"x": 1, "y": 2}'), "a record and not a class"),
        (classes('[{"label": "cat"'), "a record and not a class"),
        (long(lambda i, p, k: {"ham": 1, "spam": int(k == "spam")}), "--label-column spam"),
        (
            long(lambda i, p, k: {"rude": int(i == "a"), "urgent": int(i == "b")}),
            "found no label column",
        ),
        (json.dumps([{"id": n, "labels": ["cat", "dog"]} for n in range(3)]), "no annotator column"),
        (json.dumps([{"id": n, "votes": [n % 3, 0, 0, 3 - n % 3]} for n in range(9)]), "counts of votes"),
        (
            json.dumps([*LISTS, {"id": "e", "annotators": ["ann", "bo"], "labels": ["ham"]}]),
            "row 5: .* as many",
        ),
    ],
    ids=lambda value: value[-20:],
)
def test_answers_that_are_no_single_class_are_refused(content, cause, write):
    with pytest.raises(InputError, match=cause):
        read_crowd(write(content))


@pytest.mark.parametrize(
    "labels",
    [
        ("Yes", "Yes, often", "No, never"),
        ("animal|cat", "animal|dog"),
        ("1", "5", "1,5"),
        ("[unsure]", "C#", "a"),
    ],
)
def test_classes_may_hold_separators_and_brackets(labels, write):
    assert len(read_crowd(write(classes(*labels))).class_names) == len(labels)


@pytest.mark.parametrize(
    "nest",
    [
        lambda text: f'{{"x": {{"ann": {text}}}}}',
        lambda text: f'[{{"item": 1, "worker": 1, "label": {text}}}]',
        classes,
    ],
)
@pytest.mark.parametrize("marks", [("[", ", 1]"), ("[", "]"), ('{"a":', "}")])
@pytest.mark.parametrize("depth", [900, 5000])
def test_a_deeply_nested_label_is_refused(nest, marks, depth, write):
    with pytest.raises(InputError, match=r"nested too deeply|a record and not a class"):
        read_crowd(write(nest(marks[0] * depth + "1" + marks[1] * depth)))


def own(person, header="id,label\n"):
    return header + "".join(f"{item},{label}\n" for item, by, label in STANDARD if by == person)


BATCH = "HITId,WorkerId,Input.text,Answer.kind\n"
FOLDERS = {
    "headers of their own": {
        "ann.csv": own("ann"),
        "bo.tsv": own("bo", "mail,kind\n"),
        "cy.txt": own("cy", ""),
    },
    "other files beside them": {f"{person}.csv": own(person) for person in PEOPLE}
    | {
        "README.txt": "Three people",
        ".hidden.csv": "x",
        "~$ann.xlsx": "x",
        "gold.csv": own("cy"),
        "photo.png": "x",
    },
    "batches": {
        "one.csv": as_csv([("item", "worker", "label"), *STANDARD[:5]]),
        "two.csv": as_csv([("task", "rater", "answer"), *STANDARD[5:]]),
    },
    "wide batches": {
        "one.csv": wide().split("c,ham")[0],
        "two.csv": "id,cy,bo,ann\nc,spam,spam,ham\nd,spam,ham,ham\n",
    },
    "a batch posted again": {
        "one.csv": BATCH + "".join(f"{i},{p},{TEXTS[i]},{k}\n" for i, p, k in STANDARD if p != "cy"),
        "two.csv": BATCH + "".join(f"{i}2,{p},{TEXTS[i]},{k}\n" for i, p, k in STANDARD if p == "cy"),
    },
    "Prodigy without sessions": {
        f"{person}.jsonl": "\n".join(
            json.dumps({"_input_hash": i, "answer": "accept", "accept": [k]})
            for i, p, k in STANDARD
            if p == person
        )
        for person in PEOPLE
    },
}


@pytest.mark.parametrize("form", FOLDERS)
def test_a_folder(form, write, tmp_path):
    for name, content in FOLDERS[form].items():
        write(content, name)
    assert triples(read_crowd(tmp_path)) == STANDARD


def test_several_files_in_any_order_and_given_twice(write):
    paths = sorted((FILES / "exports" / "per_annotator").iterdir())
    assert label_files([paths[0].parent, paths[1]]) == paths
    assert triples(read_crowd(paths[::-1])) == STANDARD
    assert triples(read_crowd([write(own(person), f"{person}/labels.csv") for person in PEOPLE])) == STANDARD


def test_several_files_that_do_not_fit(write, tmp_path):
    with pytest.raises(InputError, match="holds no CSV"):
        read_crowd(tmp_path)
    with pytest.raises(InputError, match=r"line 3 of .*bo.csv: a label without an item"):
        read_crowd([write(own("ann"), "ann.csv"), write("id,label\na,ham\n,ham\n", "bo.csv")])
    with pytest.raises(InputError, match="rows without ids"):
        read_crowd([write(as_csv(noisy(20).tolist()), name) for name in ("one.csv", "two.csv")])


@pytest.mark.parametrize(
    ("content", "labelled"),
    [
        ("a,,a\n\n\nb,b,a\n,a,a\n\n", "0 3 4"),
        ("\na,,a\nb,b,a\n,a,a\n", "1 2 3"),
        ("a,,a\r\r\nb,b,a\r\r\n,a,a\r\r\n", "0 1 2"),
        ("```\na,,a\nb,b,a\n,a,a\n```\n", "0 1 2"),
        ("sep=,\na,,a\nb,b,a\n,a,a\n", "0 1 2"),
        ("0,-1,0\n\n2,2,0\n-1,0,0\n", "0 1 2"),
    ],
)
def test_blank_lines_of_a_matrix(content, labelled, write):
    assert sorted({item for item, _, _ in triples(read_crowd(write(content)))}) == labelled.split()


def test_truth_by_position_may_start_and_end_with_unknown_labels(write):
    crowd = read_crowd(FILES / "exports" / "mace_blank_line.csv")
    assert gold(add_truth(crowd, write("\ndog\n\nbird\n\n\n"))) == {"1": "dog", "3": "bird"}


def test_annotators_with_nearly_the_same_name_are_pointed_out(write, caplog):
    assert len(read_crowd(write("item,worker,label\na,ann,x\nb,ann.,x\nc,ａｎｎ,y\n")).annotator_ids) == 3
    assert "kept annotators apart" in caplog.text


def test_a_thousand_classes_with_250_annotators():
    rows = [(n // 2, n % 250, f"class {n % 1000}") for n in range(4000)]
    found = read_crowd(pd.DataFrame(rows, columns=["item", "annotator", "label"])).annotations
    assert (found.num_classes, found.num_annotators) == (1000, 250)
