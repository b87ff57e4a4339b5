"""Platforms' exports: the invented files in their layouts, and further forms of each."""

import json

import pandas as pd
import pytest

from crowdbench.core.util.errors import InputError
from crowdbench.userdata.label_files.reader import read_crowd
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
    offered,
    pattern,
    triples,
)
from support.paths import FILES

EXPORTS = FILES / "exports"


@pytest.mark.parametrize(
    ("name", "notice"),
    [
        ("appen_golden_flag.csv", "1 gold label"),
        ("appen_tainted.csv", "left out 2 tainted answers"),
        ("appen_own_label.csv", "labels from 'is_this_message_spam'"),
        ("ls_csv_source_label.csv", "labels from 'topic'"),
        ("prodigy_choice.jsonl", "labels from 'accept'"),
        ("mturk_task_answers.csv", "labels from 'Answer.category.label'"),
        ("zooniverse.csv", "annotators from 'user_name'"),
        ("mturk_radio_on.csv", "labels from 'Answer'"),
        ("mturk_two_per_hit.csv", "2 items in each HIT"),
        ("mturk_relaunched.csv", "--item-column Input.text"),
        ("wide_gold_and_majority.csv", "did not take 'label_annot_maj', 'label_gold'"),
        ("qualtrics.csv", "annotators from 'ResponseId'"),
        ("argilla.json", "items from 'id'"),
        ("per_annotator", "the annotator 'ann' gave the item 'a' the label 'spam'"),
    ],
)
def test_an_export_gives_the_standard_crowd_without_flags(name, notice, caplog):
    caplog.set_level("INFO", "crowdbench")
    crowd = read_crowd(EXPORTS / name)
    assert pattern(crowd) == STANDARD_PATTERN
    assert gold(crowd) == ({"901": "spam"} if name == "appen_golden_flag.csv" else {})
    assert notice in caplog.text


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        (
            "prodigy_binary.jsonl",
            ["accept accept reject", "reject accept accept", "reject reject", "reject reject accept"],
        ),
        ("one_hot.csv", ["anger anger joy", "anger joy joy", "joy joy anger", "neutral neutral neutral"]),
        ("lewidi.json", ["0 0 0", "0 0 1", "0 1 1", "1 1 0"]),
    ],
)
def test_an_export_with_classes_of_its_own(name, expected):
    assert pattern(read_crowd(EXPORTS / name)) == (3, [votes.split() for votes in expected])


@pytest.mark.parametrize("name", ["google_forms.csv", "raters_as_rows.csv"])
def test_the_advice_on_a_survey_leads_to_the_standard_crowd(name):
    assert pattern(answered(EXPORTS / name)) == STANDARD_PATTERN
    assert pattern(read_crowd(EXPORTS / name, layout="annotator-rows")) == STANDARD_PATTERN


def test_a_shared_login():
    with pytest.raises(InputError, match="one annotator"):
        read_crowd(EXPORTS / "ls_shared_login.json")
    crowd = answered(EXPORTS / "ls_shared_login.json")
    assert pattern(crowd) == (12, STANDARD_PATTERN[1])


@pytest.mark.parametrize(
    ("name", "sizes"), [("ls_imported.json", (12, 3, 36)), ("survey_500_columns.csv", (500, 5, 2500))]
)
def test_sizes(name, sizes):
    crowd = read_crowd(EXPORTS / name)
    assert (len(crowd.item_ids), len(crowd.annotator_ids), len(crowd.annotations)) == sizes
    assert crowd.gold is None


def test_a_blank_line_is_an_item_of_a_matrix_and_of_its_truth():
    crowd = add_truth(read_crowd(EXPORTS / "mace_blank_line.csv"), EXPORTS / "mace_blank_line.truth")
    votes = [[label for item, _, label in triples(crowd) if item == wanted] for wanted in crowd.item_ids]
    assert votes == [["cat", "cat", "dog"], ["dog"] * 3, [], ["bird", "bird", "cat"], ["cat"] * 3]
    assert gold(crowd) == {"0": "cat", "4": "cat"}


def test_multi_select_is_refused():
    with pytest.raises(InputError, match=r"'spam;scam'.*Multi-label"):
        read_crowd(EXPORTS / "multi_select.csv")


def each(make):
    """`make(item, person, label)` for every vote."""
    return [make(*vote) for vote in STANDARD]


def mturk(answers):
    return as_csv(each(lambda i, p, k: {"HITId": i, "WorkerId": p, "Input.text": TEXTS[i], **answers(k)}))


def appen(more):
    return as_csv(each(lambda i, p, k: {"_unit_id": i, "_worker_id": p, "_trust": 0.9, **more(i, p, k)}))


def prodigy(more):
    rows = each(lambda i, p, k: {"_input_hash": i, "_session_id": p, "answer": "accept", "accept": [k]})
    return "\n".join(map(json.dumps, [*rows, *more]))


def zooniverse(tasks, more=()):
    def row(item, person, label, **others):
        fixed = {"classification_id": item + person, "user_name": person, "workflow_id": 5}
        return (
            fixed
            | {"annotations": json.dumps(tasks(label)), "subject_ids": item, "gold_standard": ""}
            | others
        )

    return as_csv([*each(row), *(row(*vote, **others) for vote, others in more)])


def argilla(record):
    return [{"id": item, "status": "completed", **record(item, votes)} for item, votes in VOTES.items()]


def flat(question, votes, people=PEOPLE, status=("submitted",) * 3):
    lists = {"": votes, ".users": people, ".status": status}
    return {f"{question}.responses{ending}": list(values) for ending, values in lists.items()}


def qualtrics(headings, more=()):
    names = ["StartDate", "Status", "Progress", "Finished", "ResponseId", *VOTES, "a_3_TEXT", "source"]
    texts = [
        "Start Date",
        "Response Type",
        "Progress",
        "Finished",
        "Response ID",
        *TEXTS.values(),
        "Other",
        "source",
    ]
    ids = [
        "startDate",
        "status",
        "progress",
        "finished",
        "_recordId",
        *(f"QID{n}" for n in range(5)),
        "source",
    ]
    rows = [
        [
            "2024-03-01",
            "IP Address",
            100,
            True,
            person,
            *(votes[n] for votes in VOTES.values()),
            "",
            f"list {n // 2}",
        ]
        for n, person in enumerate(PEOPLE)
    ]
    return as_csv(
        [names, texts, [json.dumps({"ImportId": one}) for one in ids]][:headings] + rows + list(more)
    )


CLASSES = ("ham", "spam")
FORMS = {
    "MTurk buttons that share a name": mturk(lambda k: {f"Answer.kind.{c}": c == k for c in CLASSES}),
    "MTurk buttons with a name each": mturk(
        lambda k: {f"Answer.btn{n}.{c}": c == k for n, c in enumerate(CLASSES)} | {"Answer.comments": "fine"}
    ),
    "MTurk buttons in a crowd form": mturk(
        lambda k: {"Answer.taskAnswers": json.dumps([{c: {"on": c == k} for c in CLASSES}])}
    ),
    "MTurk with a hidden truth": mturk(lambda k: {"Answer.true_label": "ham", "Answer.kind": k}),
    "MTurk answer and feedback": mturk(lambda k: {"Answer.kind": k, "Answer.feedback": "nice"}),
    "Appen with data, a comment and an empty question": appen(
        lambda i, p, k: {"kind": k, "label": i, "why": f"{i}{p}", "other": "", "text": TEXTS[i]}
    ),
    "Appen with a gold answer that was switched off": appen(
        lambda i, p, k: {"_golden": "false", "kind": k, "kind_gold": "ham", "kind_gold_reason": "no"}
    ),
    "Appen with several right answers": appen(
        lambda i, p, k: {"_golden": "true", "kind": k, "kind_gold": "ham\nspam"}
    ),
    "Prodigy with skipped tasks": prodigy(
        [
            {"_input_hash": "a", "_session_id": "di", "answer": one, "accept": ["ham"]}
            for one in ("ignore", "reject")
        ]
    ),
    "Zooniverse survey task": zooniverse(lambda k: [{"task": "T0", "value": [{"choice": k, "answers": {}}]}]),
    "Zooniverse with an unanswered task": zooniverse(
        lambda k: [{"task": "T0", "value": [k]}, {"task": "T1", "value": None}]
    ),
    "Argilla 1 with a discarded response": json.dumps(
        argilla(
            lambda item, votes: {
                "responses": [
                    {
                        "user_id": p,
                        "values": {"kind": {"value": k}},
                        "status": "submitted" if p in PEOPLE else "discarded",
                    }
                    for p, k in zip([*PEOPLE, "di"], [*votes, "ham"], strict=True)
                ]
            }
        )
    ),
    "Argilla with a draft and a suggestion": json.dumps(
        argilla(
            lambda item, votes: (
                flat("kind", [*votes, "ham"], [*PEOPLE, "di"], ["submitted"] * 3 + ["draft"])
                | {"kind.suggestion": "ham"}
            )
        )
    ),
    "Argilla through pandas": pd.DataFrame(argilla(lambda item, votes: flat("kind", votes))).to_csv(),
    "Qualtrics with its own columns and a preview": qualtrics(
        3,
        [
            ["2024-03-01", status, 100, True, f"R_{status}", *["ham"] * 4, "x", ""]
            for status in ("Survey Preview", "Offline Survey Preview", "EX Spam", 1, 17, 40)
        ],
    ),
    "Label Studio CSV with a taxonomy": as_csv(
        each(
            lambda i, p, k: {
                "id": i,
                "annotation_id": i + p,
                "annotator": p,
                "lead_time": 2,
                "kind": json.dumps([{"taxonomy": [[k]]}]),
            }
        )
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_further_form_gives_the_standard_crowd(form, write):
    crowd = read_crowd(write(FORMS[form]))
    assert (triples(crowd), crowd.gold) == (STANDARD, None)


def flipped(label):
    return "no" if label == "ham" else "yes"


QUESTIONS = {
    "Argilla nested": (
        json.dumps(
            argilla(
                lambda item, votes: {
                    "fields": {"text": TEXTS[item]},
                    "suggestions": {"kind": {"value": "ham", "agent": "model"}},
                    "responses": {
                        "kind": [{"value": k, "user_id": p} for p, k in zip(PEOPLE, votes, strict=True)]
                    },
                }
            )
        ),
        "--label-column responses.kind.value",
    ),
    "MTurk with two groups of buttons": (
        mturk(lambda k: {f"Answer.{q}.{c}": c == k for q in ("kind", "tone") for c in CLASSES}),
        "--label-column Answer.kind",
    ),
    "MTurk with two questions on one text": (
        mturk(lambda k: {"Answer.q1": k, "Answer.q2": flipped(k)}),
        "--label-column Answer.q1",
    ),
    "MTurk with a hidden label": (
        mturk(lambda k: {"Answer.label": "ham", "Answer.kind": k}),
        "--label-column Answer.kind",
    ),
    "Appen with two questions": (
        appen(lambda i, p, k: {"kind": k, "urgent": flipped(k), "label": i}),
        "--label-column kind",
    ),
    "Zooniverse with two tasks": (
        zooniverse(lambda k: [{"task": "T0", "value": "day"}, {"task": "T1", "value": k}]),
        "--label-column T1",
    ),
    "Zooniverse with two workflows": (
        zooniverse(lambda k: [{"task": "T0", "value": k}], [(("a", "ann", "night"), {"workflow_id": 6})]),
        "--label-column 5.T0",
    ),
    "Argilla with two questions": (
        json.dumps(argilla(lambda item, votes: flat("stars", [1, 2, 3]) | flat("kind", votes))),
        "--label-column kind",
    ),
    "Qualtrics without the row of ids": (
        qualtrics(2),
        "--label-column a --label-column b --label-column c --label-column d",
    ),
}


@pytest.mark.parametrize("form", QUESTIONS)
def test_a_question_and_its_answer(form, write):
    content, flags = QUESTIONS[form]
    with pytest.raises(InputError) as asked:
        read_crowd(write(content))
    assert triples(answered(write(content), offered(asked.value).index(flags))) == STANDARD


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("_unit_id,_golden,_trusted_judgments,kind\n1,false,3,ham\n2,false,3,spam\n", "aggregated report"),
        (mturk(lambda k: {"Answer.ham.on": True, "Answer.spam.on": k == "spam"}), "Multi-label"),
        (
            mturk(lambda k: {"Answer.taskAnswers": f'[{{"kind": "{k}'}),
            "line 2: .* not the JSON of a crowd form",
        ),
        (
            prodigy([{"_input_hash": "e", "_session_id": "bo", "answer": "accept", "accept": [1, 2]}]),
            "Multi-label",
        ),
        ('{"_input_hash": 1, "_session_id": "a", "spans": [], "answer": "accept"}\n' * 2, "Prodigy's spans"),
        (zooniverse(lambda k: [{"task": "T0", "value": [{"x": 1, "y": 2}]}]), "a record and not a class"),
        (
            json.dumps(argilla(lambda item, votes: flat("kind", [["a", "b"]], ["ann"], ["submitted"]))),
            "Multi-label",
        ),
    ],
    ids=lambda value: value[:20],
)
def test_what_is_no_classification_is_refused(content, cause, write):
    with pytest.raises(InputError, match=cause):
        read_crowd(write(content))


def test_a_zooniverse_gold_standard_is_truth_and_no_vote(write):
    content = zooniverse(
        lambda k: [{"task": "T0", "value": k}], [(("d", "di", "spam"), {"gold_standard": "true"})]
    )
    crowd = read_crowd(write(content))
    assert (triples(crowd), gold(crowd)) == (STANDARD, {"d": "spam"})


def test_each_proposal_in_prodigy_is_an_item(write, caplog):
    rows = [
        {"_input_hash": 1, "label": label, "answer": answer, "_annotator_id": person}
        for label, answer in (("SPAM", "accept"), ("HAM", "reject"))
        for person in PEOPLE
    ]
    assert pattern(read_crowd(write(json.dumps(rows)))) == (3, [["accept"] * 3, ["reject"] * 3])
    assert "'SPAM', 'HAM'" in caplog.text


def test_each_span_in_prodigy_is_an_item(write):
    rows = [
        {
            "_input_hash": 1,
            "_task_hash": start,
            "_view_id": "ner",
            "spans": [{"start": start, "label": "ORG"}],
        }
        | {"answer": answer, "_annotator_id": person}
        for start, answer in ((0, "accept"), (9, "reject"))
        for person in PEOPLE
    ]
    assert pattern(read_crowd(write(json.dumps(rows)))) == (3, [["accept"] * 3, ["reject"] * 3])


def test_the_flags_keep_hits_apart_or_name_them_by_their_text(caplog):
    assert len(read_crowd(EXPORTS / "mturk_relaunched.csv", item="HITId").item_ids) == 8
    assert set(read_crowd(EXPORTS / "mturk_relaunched.csv", item="Input.text").item_ids) == set(
        TEXTS.values()
    )
    assert len(read_crowd(EXPORTS / "mturk_two_per_hit.csv", label="Answer.q1").item_ids) == 2
    assert "reads only one of them" in caplog.text


def test_hits_whose_inputs_only_name_the_batch_stay_apart(write):
    rows = each(lambda i, p, k: {"HITId": i, "WorkerId": p, "Input.batch": "one", "Answer.kind": k})
    assert triples(read_crowd(write(as_csv(rows)))) == STANDARD


def test_a_last_hit_that_is_not_full(write):
    header = "HITId,WorkerId,Input.image_1,Input.image_2,Answer.kind_1.label,Answer.kind_2.label\n"
    crowd = read_crowd(write(header + "h,ann,a,b,cat,dog\ni,ann,c,,cat,\n"))
    assert triples(crowd) == [("a", "ann", "cat"), ("b", "ann", "dog"), ("c", "ann", "cat")]
    assert len(crowd.item_ids) == 3


def test_a_real_appen_job(real_data):
    with pytest.raises(InputError, match="--label-column relations"):
        read_crowd(real_data / "medical" / "RelEx_batch_01.csv", encoding="latin-1")
    with pytest.raises(InputError, match="Multi-label"):
        read_crowd(real_data / "medical" / "RelEx_batch_01.csv", encoding="latin-1", label="relations")
