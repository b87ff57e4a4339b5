"""How a crowd is assembled from labels as text."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from crowdbench.core.crowds.annotations import Annotations, Ints
from crowdbench.core.crowds.crowd import Crowd
from crowdbench.core.util.errors import InputError
from crowdbench.core.util.wording import counted, listed
from crowdbench.userdata.label_files import signs
from crowdbench.userdata.tables import limits, names
from crowdbench.userdata.tables.cells import cell_text, structure
from crowdbench.userdata.tables.options import ReadOptions
from crowdbench.userdata.tables.table import TextTable
from crowdbench.userdata.tables.values import Texts, clean_ids, clean_labels, encode

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Votes:
    """What every layout is brought to: text columns item, annotator, label and gold, indexed by line.

    A row without an annotator and a label only says that its item exists, or gives its gold label.
    """

    name: str
    rows: pd.DataFrame
    origin: str
    """Where the labels stand, for messages."""
    unit: str = "line"
    guessed: Mapping[str, str] = field(default_factory=dict)
    """The columns, by role, that the user did not name."""
    numbered: bool = False
    """The rows had no ids, and were given numbers."""
    export: TextTable | None = None
    """A platform's file as it was unpacked, with a row for each of `rows`."""

    def where(self, place: int) -> str:
        return f"{self.name}, {self.unit} {self.rows.index[place]}"


def assemble(votes: Votes, options: ReadOptions) -> Crowd:
    """Clean and number the votes. Only which of an annotator's two answers is later depends on row order."""
    name, rows = votes.name, _without_summaries(votes)
    votes = replace(votes, rows=rows)
    missing, keep_case = options.get("missing"), bool(options.get("keep_case"))
    answers = rows["label"].unique().tolist()
    # Cleaning merges few spellings, and would take long over a column of free text.
    if len(answers) > 10 * limits.MAX_CLASSES:
        limits.check_crowd(votes.origin, 0, len(answers))
    both = pd.concat([rows["label"], rows["gold"]])
    # Platforms wrap a single choice in a list.
    if lists := {text: cell_text(structure(text)) for text in both.unique() if text.startswith("[")}:
        both = both.map(lambda text: lists.get(text, text)).astype(both.dtype)
    signs.check_answers(votes.origin, [lists.get(answer, answer) for answer in answers])
    classes, class_names = encode(clean_labels(both, name, missing=missing, keep_case=keep_case))
    labels, gold_labels = classes[: len(rows)], classes[len(rows) :]
    voted = labels >= 0
    if not voted.any():
        raise InputError(f"{votes.origin} holds no labels.")

    items, item_ids = encode(clean_ids(rows["item"], name))
    everyone = clean_ids(rows["annotator"], name, keep_case=keep_case)
    annotators, annotator_ids = encode(everyone.where(voted, ""))
    for role, lacking in (
        ("item", (voted | (gold_labels >= 0)) & (items < 0)),
        ("annotator", voted & (annotators < 0)),
    ):
        if lacking.any():
            raise InputError(
                f"{votes.where(int(lacking.argmax()))}: a label without an {role} "
                f"({counted(lacking.sum(), 'such label')} in all). Fill it in, or remove those rows."
            )
    if any("\n" in text or "\r" in text for text in (*answers, *annotator_ids)):
        broken = (rows["label"] + rows["annotator"]).str.contains("[\r\n]")
        log.warning(
            f"{votes.where(int(broken.argmax()))}: a label or annotator spans several lines. "
            "If a stray quotation mark joined rows, remove it."
        )
    limits.check_crowd(votes.origin, len(item_ids), len(class_names))
    signs.check_classes(votes.origin, class_names, int(voted.sum()))

    kept = _last_answers(
        votes, np.flatnonzero(voted), items * len(annotator_ids) + annotators, labels, annotator_ids
    )
    sizes = len(item_ids), len(annotator_ids), len(class_names)
    annotations = Annotations(items[kept], annotators[kept], labels[kept], *sizes)
    gold = _gold(votes, items, gold_labels, len(item_ids))
    crowd = Crowd(annotations, item_ids, annotator_ids, class_names, gold)
    if gold is not None:
        signs.check_gold(name, crowd, votes.guessed.get("gold"))
        log.warning(f"{name}: took {counted((gold >= 0).sum(), 'gold label')} as truth, not as votes.")
    _report_gaps(name, crowd, everyone)
    return crowd


def _without_summaries(votes: Votes) -> pd.DataFrame:
    """The rows, less those of an "annotator" called `gold` or `majority`."""
    rows = votes.rows
    everyone = [name for name in rows["annotator"].unique().tolist() if name]
    doubtful = [name for name in everyone if names.may_be_summary(name)]
    if not doubtful or len(doubtful) == len(everyone):
        return rows
    if kept := [name for name in doubtful if not names.is_summary(name)]:
        log.warning(
            f"{votes.name}: counted {listed(kept)} among the annotators. Leave out what is the truth, a "
            "consensus or a model's predictions, unless it should vote."
        )
    if dropped := [name for name in doubtful if names.is_summary(name)]:
        log.warning(
            f"{votes.name}: did not take {listed(dropped)} for annotators. --truth takes a file of known labels."
        )
    return rows[~rows["annotator"].isin(dropped).to_numpy()]


def _last_answers(votes: Votes, voted: Ints, pairs: Ints, labels: Ints, people: tuple[str, ...]) -> Ints:
    """The rows that count: the last of each annotator on each item."""
    answers = pd.DataFrame({"pair": pairs[voted], "label": labels[voted]})
    superseded = answers.duplicated("pair", keep="last").to_numpy()
    if not superseded.any():
        return voted
    repeated = answers.duplicated(keep="last").to_numpy()
    changed = voted[superseded & ~repeated]
    overruled = answers["label"] != answers.groupby("pair")["label"].transform("last")
    if overruled.sum() >= superseded.sum() / 10:
        share = f"{superseded.sum():,} of {len(voted):,} labels"
        if len(people) == 1 and superseded.sum() >= max(3, len(voted) / 4):
            raise InputError(
                f"{votes.name} has one annotator, {people[0]!r}, and {share} repeat an item. If several "
                "people shared a login, name a column that tells them or their answers apart with "
                "--annotator-column; in Label Studio's exports, annotation_id does."
            )
        if "item" in votes.guessed and superseded.sum() >= max(6, 0.45 * len(voted)):
            raise InputError(
                f"{votes.name}: {share} repeat an item and annotator, so {votes.guessed['item']!r} may not "
                "hold the items. Name their column with --item-column. If the rows answer several "
                "questions, keep those of one."
            )
    if repeated.any():
        log.warning(
            f"{votes.name}: left out {counted(repeated.sum(), 'repeated label')}, so that each counts once."
        )
    if len(changed):
        item, annotator = votes.rows.iloc[changed[0]][["item", "annotator"]]
        log.warning(
            f"{votes.name}: left out {counted(len(changed), 'label')} that the annotator later changed; the "
            f"later row counts. The first is by {annotator!r} on {listed([item])}, "
            f"{votes.unit} {votes.rows.index[changed[0]]}."
        )
    kept: Ints = voted[~superseded]
    return kept


def _gold(votes: Votes, items: Ints, labels: Ints, num_items: int) -> Ints | None:
    known = labels >= 0
    if not known.any():
        return None
    gold = np.full(num_items, -1, dtype=np.int64)
    gold[items[known]] = labels[known]
    if (clashing := known & (gold[items] != labels)).any():
        place = int(clashing.argmax())
        raise InputError(
            f"{votes.where(place)}: the item {listed([votes.rows['item'].iloc[place]])} has two different "
            "gold labels. Keep one."
        )
    return gold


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
