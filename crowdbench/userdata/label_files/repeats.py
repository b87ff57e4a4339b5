"""An annotator's several answers on one item: which counts, and what they say about the ids."""

import logging
import re
import warnings

import numpy as np
import pandas as pd

from crowdbench.core.crowds.annotations import Ints
from crowdbench.core.util.wording import counted, listed
from crowdbench.userdata.label_files.columns import varies_within
from crowdbench.userdata.label_files.questions import flag, question, which
from crowdbench.userdata.label_files.reading import ANNOTATOR_ROWS, LONG, Unclear
from crowdbench.userdata.label_files.votes import Votes
from crowdbench.userdata.tables import names
from crowdbench.userdata.tables.values import Texts

log = logging.getLogger(__name__)

_DATE = r"(?=.{0,45}$).*(\d[-/.]\d\d?[-/.]\d{2,4}($|[^.\d])|\d:\d\d.* (19|20)\d\d|(19|20)\d\d,? \d\d?:)"
_SECONDS = r"[12]\d{9}(\d{3})?(\.\d*)?$"
_DAYS = r"[345]\d{4}([.,]\d*)?$"
_TIME_NAMES = ("updat|modif|edit", "submit|finish|complet|end|record", "creat|stamp", "time|date|at$|^ts$")


def check_texts(votes: Votes) -> None:
    """Ids that start again in each batch would join different items."""
    table, reading = votes.table, votes.reading
    if votes.given.item or reading.layout == ANNOTATOR_ROWS:
        return
    one_file = reading.layout == LONG and names.FROM_FILE not in table.columns
    for column in (one for one in table.others(reading.columns) if names.bare(one) in names.SHOWN):
        pairs = pd.DataFrame({"item": votes.rows["item"].array, "text": votes.beside(column).array})
        texts = pairs[pairs["text"] != ""].drop_duplicates()
        if len(texts) == (pairs["text"] != "").sum() and one_file:
            continue  # no text recurs, so these are the annotators' own words
        texts = texts[texts["item"].duplicated(keep=False)]
        letters = texts["text"].map(lambda text: re.sub(r"[\W_]+", "", text.casefold()))
        # A few texts may have been mended between two batches.
        if (differing := letters.groupby(texts["item"]).nunique() > 1).sum() > pairs["item"].nunique() / 50:
            item, choices = differing.idxmax(), [[column], [*reading.item, column]]
            choices = choices[:: -1 if pairs["text"].nunique() < pairs["item"].nunique() else 1]
            cause = (
                f"the item {listed([item])} has the texts {listed(texts['text'][texts['item'] == item], 2)}"
            )
            raise which("item", cause, table, reading, *choices, reading.item)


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
    name, unit = votes.table.name, votes.table.unit
    if repeated := again - len(changed):
        log.warning(f"{name}: left out {counted(repeated, 'repeated label')}, so that each counts once.")
    if len(changed):
        log.warning(
            f"{name}: left out {counted(len(changed), 'label')} that the annotator later changed; the later "
            f"{decider} counts. The first is in {unit} {votes.rows.index[changed[0]]}."
        )
    return np.sort(answers.drop_duplicates("pair", keep="last").index.to_numpy())


def _check_ids(votes: Votes, again: int, disputed: int, labels: int) -> None:
    reading, table = votes.reading, votes.table
    cause = f"{again:,} of {labels:,} labels repeat an item and annotator"
    if not disputed or again < max(3, labels / 5):
        return
    if not votes.given.annotator and votes.rows["annotator"][votes.rows["label"] != ""].nunique() == 1:
        people = [*table.like(names.FROM_FILE), *table.like("annotation_id"), *reading.annotator]
        cause = f"it has one annotator, and {cause}, as under a shared login"
        raise which("annotator", cause, table, reading, *([column] for column in people))
    if not votes.given.item and again >= 6 and disputed >= again / 20:
        raise Unclear(f"{cause}, so {listed(reading.item)} may not name the items alone", table, reading)


def _time_column(votes: Votes) -> str | None:
    """Of the columns of dates, Unix times or Excel's day numbers, the likeliest time of the answer."""
    table, ranks = votes.table, {}
    for column in table.others(votes.reading.columns)[:300]:
        first = next(iter(table[column][table[column] != ""].head(1)), "")
        rank = next((at for at, name in enumerate(_TIME_NAMES) if re.search(name, names.fold(column))), 9)
        days = re.search("(?i)(date|stamp|[_ ]at)$", column) and re.match(_DAYS, first)
        if days or re.match(_DATE, first) or (rank < 9 and re.match(_SECONDS, first)):
            # The date of a tweet or of a task is the same for all its answers.
            ranks[column] = not varies_within(table, column, votes.reading.item), rank
    return min(ranks, key=ranks.__getitem__, default=None)


def _in_time(votes: Votes, disputed: pd.DataFrame) -> tuple[pd.DataFrame, str]:
    """The answers from earliest to latest, and what decided. Where times are equal or lacking, rows do."""
    if not (column := _time_column(votes)):
        return disputed, "row"
    times, orders = votes.beside(column), []
    parts = pd.Series(times.unique()).str.extract(r"^([0-9]{1,2})([./-])([0-9]{1,2})[./-]").dropna()
    # 01/02/2024 may be in January or February, unless another date has a 13 or more in one of the places.
    day_first = [True] if (parts[0].astype(int) > 12).any() or (parts[1] == ".").any() else [False, True]
    for first in [False] if parts.empty or (parts[2].astype(int) > 12).any() else day_first:
        moments = _moments(times.iloc[disputed.index], first).set_axis(disputed.index)
        moments = moments.mask(moments.isna().groupby(disputed["pair"]).transform("any"))
        orders.append(disputed.loc[moments.sort_values(kind="stable").index])
    if len({tuple(order.groupby("pair")["label"].last()) for order in orders}) > 1:
        raise question(
            f"{votes.table.name}: which of two answers is later depends on whether the dates in {column!r} "
            "start with the day or the month. Write them as 2024-01-31, or let the rows decide",
            {flag("ignore-column", column): "the later row counts"},
        )
    return orders[0], repr(column)


def _moments(times: Texts, day_first: bool) -> "pd.Series[pd.Timestamp]":
    if (numbers := pd.to_numeric(times.str.replace(",", "."), errors="coerce")).notna().any():
        return numbers
    # MTurk gives Pacific time, by names that pandas does not know.
    times = times.str.replace(" PST ", " -0800 ").str.replace(" PDT ", " -0700 ")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about other such names
        return pd.to_datetime(times, format="mixed", dayfirst=day_first, utc=True, errors="coerce")
