"""An annotator's several answers on one item: which counts, and what they say about the ids."""

import logging
import re
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd

from crowdbench.core.crowds.annotations import Ints
from crowdbench.core.util.wording import counted, listed
from crowdbench.userdata.label_files.questions import flag, question
from crowdbench.userdata.label_files.reading import LONG, Unclear
from crowdbench.userdata.label_files.votes import Votes
from crowdbench.userdata.tables import names
from crowdbench.userdata.tables.values import Texts

log = logging.getLogger(__name__)


def check_texts(votes: Votes) -> None:
    """Ids that start again in each batch would join different items."""
    rows = votes.rows
    if votes.given.item or "text" not in rows:
        return
    pairs = rows.loc[rows["text"] != "", ["item", "text"]].drop_duplicates()
    if (
        len(pairs) == (rows["text"] != "").sum()
        and votes.reading.layout == LONG
        and not votes.table.like(names.FROM_FILE)
    ):
        return  # no text recurs, so these are the annotators' own words
    pairs = pairs[pairs["item"].duplicated(keep=False)]
    letters = pairs["text"].map(lambda text: re.sub(r"[\W_]+", "", text.casefold()))
    differing = letters.groupby(pairs["item"].array).nunique() > 1
    # A few texts may have been mended between two batches.
    if differing.sum() > rows["item"].nunique() / 50:
        item, reading = differing.idxmax(), votes.reading
        both = [[*reading.item, one] for one in votes.table.like(names.FROM_FILE)]
        readings = [replace(reading, item=one) for one in ([votes.text_column], *both, reading.item)]
        texts = listed(pairs["text"][pairs["item"] == item], 2)
        raise Unclear(
            f"the item {listed([item])} has different texts, {texts}", votes.table, readings, ["item"]
        )


def last_answers(votes: Votes, voted: Ints, pairs: Ints, labels: Ints) -> Ints:
    """Of the rows `voted`, those that count: the last for each of the `pairs` of item and annotator."""
    answers = pd.DataFrame({"pair": pairs[voted], "label": labels[voted]}, index=voted)
    if not (again := int(answers.duplicated("pair").sum())):
        return voted
    disputed = answers[answers.groupby("pair")["label"].transform("nunique") > 1]
    _check_ids(votes, again, disputed["pair"].nunique(), len(voted))
    order, decider = _in_time(votes, disputed) if len(disputed) else (disputed, "")
    answers = pd.concat([answers.drop(disputed.index), order])
    changed = answers.index[answers.duplicated("pair", keep="last") & ~answers.duplicated(keep="last")]
    if repeated := again - len(changed):
        log.warning(
            f"{votes.name}: left out {counted(repeated, 'repeated label')}, so that each counts once."
        )
    if len(changed):
        log.warning(
            f"{votes.name}: left out {counted(len(changed), 'label')} that the annotator later changed; "
            f"{decider} counts. The first is on {listed([votes.rows['item'].iloc[changed[0]]])}, "
            f"{votes.table.unit} {votes.rows.index[changed[0]]}."
        )
    return np.sort(answers.drop_duplicates("pair", keep="last").index.to_numpy())


def _check_ids(votes: Votes, again: int, disputed: int, labels: int) -> None:
    reading, table = votes.reading, votes.table
    cause = f"{again:,} of {labels:,} labels repeat an item and annotator"
    if not disputed or again < max(3, labels / 5):
        return
    if not votes.given.annotator and votes.rows["annotator"][votes.rows["label"] != ""].nunique() == 1:
        columns = [*table.like(names.FROM_FILE), *table.like("annotation_id"), *reading.annotator]
        readings = [replace(reading, annotator=[column]) for column in columns]
        raise Unclear(
            f"it has one annotator, and {cause}, as under a shared login", table, readings, ["annotator"]
        )
    if not votes.given.item and again >= 6 and disputed >= again / 20:
        cause = f"{cause}, so {listed(reading.item)} may not hold the items, or not alone"
        raise Unclear(cause, table, [reading] if reading.layout == LONG else [], more=True)


def _in_time(votes: Votes, disputed: pd.DataFrame) -> tuple[pd.DataFrame, str]:
    """The answers from earliest to latest, and what decided. Where times are equal or lacking, rows do."""
    if "time" not in votes.rows:
        return disputed, "the later row"
    times, orders = votes.rows["time"], []
    parts = pd.Series(times.unique()).str.extract(r"^([0-9]{1,2})([./-])([0-9]{1,2})[./-]").dropna()
    # 01/02/2024 may be in January or February, unless another date has a 13 or more in one of the places.
    day_first = [True] if (parts[0].astype(int) > 12).any() or (parts[1] == ".").any() else [False, True]
    for first in [False] if parts.empty or (parts[2].astype(int) > 12).any() else day_first:
        moments = _moments(times.iloc[disputed.index], first).set_axis(disputed.index)
        moments = moments.mask(moments.isna().groupby(disputed["pair"]).transform("any"))
        orders.append(disputed.loc[moments.sort_values(kind="stable").index])
    if len({tuple(order.groupby("pair")["label"].last()) for order in orders}) > 1:
        raise question(
            f"{votes.name}: which of an annotator's two answers is later depends on whether the dates in "
            f"{votes.time_column!r} start with the day or the month. Write them as 2024-01-31, or let the rows decide",
            {flag("ignore-column", votes.time_column): "the later row counts"},
        )
    return orders[0], f"the later {votes.time_column!r}"


def _moments(times: Texts, day_first: bool) -> "pd.Series[pd.Timestamp]":
    if (numbers := pd.to_numeric(times, errors="coerce")).notna().any():
        return numbers  # type: ignore[return-value]
    # MTurk gives Pacific time, by names that pandas does not know.
    times = times.str.replace(" PST ", " -0800 ").str.replace(" PDT ", " -0700 ")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about other such names
        return pd.to_datetime(times, format="mixed", dayfirst=day_first, utc=True, errors="coerce")
