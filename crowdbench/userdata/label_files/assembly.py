"""How a crowd is assembled from votes as text."""

import logging
from dataclasses import replace

import numpy as np
import pandas as pd

from crowdbench.core.crowds.annotations import Annotations, Ints
from crowdbench.core.crowds.crowd import Crowd
from crowdbench.core.util.errors import InputError
from crowdbench.core.util.wording import counted, listed
from crowdbench.userdata.label_files.answers import check_single, check_strays, plain_answers
from crowdbench.userdata.label_files.chance import at_chance
from crowdbench.userdata.label_files.questions import example, flag, question
from crowdbench.userdata.label_files.reading import LONG, ROLES
from crowdbench.userdata.label_files.repeats import check_texts, last_answers
from crowdbench.userdata.label_files.votes import Votes
from crowdbench.userdata.tables import limits, names
from crowdbench.userdata.tables.options import ReadOptions
from crowdbench.userdata.tables.values import Texts, clean_ids, clean_labels, encode

log = logging.getLogger(__name__)


def assemble(votes: Votes, options: ReadOptions) -> Crowd:
    """Clean and number the votes. Only which of an annotator's two answers is later may depend on row order."""
    votes = replace(votes, rows=_without_summaries(votes))
    name, rows, keep_case = votes.table.name, votes.rows, bool(options.get("keep_case"))
    classes, class_names = encode(_classes(votes, options))
    labels, gold_labels = classes[: len(rows)], classes[len(rows) :]
    if not (voted := labels >= 0).any():
        raise InputError(f"{votes.origin} holds no labels.")
    items, item_ids = encode(clean_ids(rows["item"], name))
    everyone = clean_ids(rows["annotator"], name, keep_case=keep_case)
    annotators, annotator_ids = encode(everyone.where(voted, ""))
    used = voted | (gold_labels >= 0)
    for role, lacking in (("item", used & (items < 0)), ("annotator", voted & (annotators < 0))):
        if lacking.any():
            raise InputError(
                f"{votes.table.where(rows.index[lacking][0])}: a label without an {role} "
                f"({counted(lacking.sum(), 'such label')} in all). Fill it in, or remove those rows."
            )
    limits.check_crowd(votes.origin, len(item_ids), len(class_names))
    check_texts(votes)
    kept = last_answers(votes, np.flatnonzero(voted), items * len(annotator_ids) + annotators, labels)
    sizes = len(item_ids), len(annotator_ids), len(class_names)
    annotations = Annotations(items[kept], annotators[kept], labels[kept], *sizes)
    gold = _gold(votes, items, gold_labels, len(item_ids))
    crowd = Crowd(annotations, item_ids, annotator_ids, class_names, gold)
    if gold is not None:
        _check_gold(votes, crowd, gold, bool(options.get("trust_truth")))
        log.warning(f"{name}: took {counted((gold >= 0).sum(), 'gold label')} as truth, not as votes.")
    _report_gaps(name, crowd, everyone)
    found = [f"{role}s from {listed(one, 3)}" for role in ROLES if (one := getattr(votes.reading, role))]
    first = item_ids[items[kept[0]]], annotator_ids[annotators[kept[0]]], class_names[labels[kept[0]]]
    log.info(f"{name}: read {', '.join(found)}. For example, {example(*first)}.")
    return crowd


def _classes(votes: Votes, options: ReadOptions) -> Texts:
    """The labels and then the gold labels, in one spelling for each class."""
    rows, missing, valid = votes.rows, options.get("missing"), options.get("classes") or ()
    # Cleaning merges few spellings, and would take long over a column of free text.
    if not valid and (answers := rows["label"].nunique()) > 10 * limits.MAX_CLASSES:
        limits.check_crowd(votes.origin, 0, answers)
    both = plain_answers(pd.concat([rows["label"], rows["gold"]], ignore_index=True), votes.table.name, valid)
    keep_case = bool(options.get("keep_case"))
    classes = clean_labels(both, votes.table.name, missing=[] if valid else missing, keep_case=keep_case)
    voted = (classes[: len(rows)] != "").to_numpy()
    if not valid:
        check_single(votes.origin, both[: len(rows)][voted].unique().tolist())
    if not valid and "" not in (missing or ()) and voted.any():
        minus_one = missing is None and votes.reading.layout == LONG
        check_strays(votes.origin, classes[: len(rows)][voted], rows["annotator"][voted], minus_one)
    return classes


def _without_summaries(votes: Votes) -> pd.DataFrame:
    """The rows, less those of an "annotator" called `gold` or `majority`."""
    rows = votes.rows
    everyone = [name for name in rows["annotator"].unique().tolist() if name]
    dropped = [name for name in everyone if names.is_summary(name)]
    if not dropped or dropped == everyone:
        return rows
    log.warning(f"{votes.table.name}: {listed(dropped)} did not vote. --truth takes a file of known labels.")
    return rows[~rows["annotator"].isin(dropped).to_numpy()]


def _gold(votes: Votes, items: Ints, labels: Ints, num_items: int) -> Ints | None:
    known = labels >= 0
    if not known.any():
        return None
    gold = np.full(num_items, -1, dtype=np.int64)
    gold[items[known]] = labels[known]
    if (clashing := known & (gold[items] != labels)).any():
        row = votes.rows.iloc[int(clashing.argmax())]
        cause = f"the item {listed([row['item']])} has two different gold labels"
        raise InputError(f"{votes.table.where(row.name)}: {cause}. Keep one.")
    return gold


def _check_gold(votes: Votes, crowd: Crowd, gold: Ints, trusted: bool) -> None:
    """A column called `gold` may only mark the control items."""
    known, voted = np.unique(gold[gold >= 0]), np.unique(crowd.annotations.labels)
    if not np.isin(known, voted).any() and (len(known) > 1 or not votes.given.gold):
        ours, theirs = (listed(crowd.class_names[place] for place in one) for one in (known, voted))
        doubt: str | None = f"the gold labels ({ours}) share no class with the votes ({theirs})"
    else:
        doubt = at_chance(crowd.annotations, gold)
    if doubt and not trusted:
        guessed = [] if votes.given.gold else votes.reading.gold
        choices = {flag("ignore-column", column): "it holds no true labels" for column in guessed}
        raise question(
            f"{votes.table.name}: {doubt}", choices | {"--trust-truth": "the gold labels are right"}
        )


def _report_gaps(name: str, crowd: Crowd, everyone: Texts) -> None:
    counts = crowd.annotations.labels_per_item()
    if unlabelled := [crowd.item_ids[item] for item in np.flatnonzero(counts == 0)]:
        log.warning(f"{name}: {counted(len(unlabelled), 'unlabelled item')}: {listed(unlabelled)}.")
    if idle := sorted(set(everyone.unique()) - {"", *crowd.annotator_ids}):
        log.warning(f"{name}: left out {counted(len(idle), 'annotator')} without a label: {listed(idle)}.")
    for role, ids in (("items", pd.Series(crowd.item_ids)), ("annotators", pd.Series(crowd.annotator_ids))):
        keys = ids.str.normalize("NFKC").str.lower().str.replace(r"\.0?$", "", regex=True)
        if len(alike := ids[keys.duplicated(keep=False)]):
            log.warning(f"{name}: kept {role} apart whose ids differ only in spelling: {listed(alike)}.")
