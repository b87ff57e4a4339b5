"""The readings that a question offers. Shape may suggest a reading here, since the user has the last word."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd

from crowdbench.core.util.errors import InputError
from crowdbench.userdata.label_files import nested
from crowdbench.userdata.label_files.columns import families, item_ids, like_answers, like_votes, respondents
from crowdbench.userdata.label_files.matrix import Matrix
from crowdbench.userdata.label_files.reading import (
    ANNOTATOR_ROWS,
    LONG,
    WIDE,
    Reading,
    are_options,
    holds_ticks,
)
from crowdbench.userdata.tables import names
from crowdbench.userdata.tables.table import TextTable

_ABOUT_VOTES = re.compile("(?i)label|vote|annot|answer|rating|class|choice|judg|worker|rater|human|verdict")
# What differs among akin columns: the last step of a path, the one before it, all but the last word or the first.
_DIFFERING = (r"(?<=\.)[^.]*$", r"(?<=\.)[^.]*(?=\.[^.]*$)", r"^.*(?=[_ -])", r"(?<=[_ -]).*$")


def suggestions(table: TextTable, given: Reading, inside: str = "") -> Iterator[tuple[TextTable, Reading]]:
    """Readings, the likeliest first, each with its table. The labels' columns start with `inside`."""
    table = table.without_empty_rows()
    columns = given.label or [one for one in table.others(given.columns) if one.startswith(inside)]
    for column in [one for one in columns[:200] if nested.holds_records(table, one)][:4]:
        with suppress(InputError):
            yield from list(suggestions(nested.unpack(table, column), given, f"{column}."))[:3]
    long, wide = [*_long(table, given, columns)], [*_per_item(table, given, columns)]
    named = [reading for reading in long if _person_score(table, reading.annotator[0])]
    usual = named and names.fold(named[0].annotator[0]) in names.USUAL_ANNOTATOR
    recurring = usual or (named and not table[named[0].item[0]].is_unique and not families(table))
    readings = [*wide, *named] if wide and table.has_header and not recurring else [*long, *wide]
    yield from ((table, reading) for reading in readings)


def _by_name(groups: Iterable[Sequence[str]]) -> list[Sequence[str]]:
    distinct = dict.fromkeys(map(tuple, groups))
    return sorted(distinct, key=lambda one: (names.is_summary(one[0]), not _ABOUT_VOTES.search(one[-1])))


def _akin(columns: Sequence[str]) -> list[Sequence[str]]:
    """The sets of columns with similar names, and then all of them."""
    found: dict[tuple[str, str], list[str]] = {}
    for column in columns:
        for part in _DIFFERING:
            found.setdefault((part, re.sub(part, "*", column, count=1)), []).append(column)
    largest = sorted(found.values(), key=len, reverse=True)[:20]
    return [group for group in (*largest, columns) if group[1:]]


def _per_item(table: TextTable, given: Reading, columns: Sequence[str]) -> Iterator[Reading]:
    """Votes in lists, or in a column each."""
    lists = [column for column in columns[:200] if nested.holds_votes(table, column)]
    answers = [one for one in columns if not (one in lists or names.is_remark(one) or names.is_summary(one))]
    numbered = [family for family in families(table) if {*family} <= {*answers}]
    # In `rater_1, label_1, rater_2, label_2`, no name occurs twice in a row.
    people = [one for one in numbered if numbered[1:] and not Matrix(table, one).agreeing_pairs()]
    people += [[column] for column in table.columns if names.hints_at_annotators(column) and lists]
    blocks = _by_name(one for akin in (*numbered, *_akin(answers)) for one in Matrix(table, akin).groups())
    groups = [group for group in blocks if [*group] not in people and not Matrix(table, group).doubt()]
    if not table.has_header and not table.filled.all() and like_answers(table, answers[:1]):
        groups.insert(0, answers)  # a sparse matrix, some of whose columns have classes of their own
    for group in _by_name([*([column] for column in lists), *groups]):
        free = [column for column in table.others(group, given.annotator)[:60] if table[column].is_unique]
        item = given.item or item_ids(table, group) or free[:1]
        paired = [one for one in people if len(one) == len(group) and one[0] != group[0]]
        paired = [one for one in paired if one[1:] or nested.are_parallel(table, one[0], group[0])]
        wide = Reading(WIDE, item, paired[0] if paired else (), group)
        person = given.annotator or respondents(table, group)
        rows = person or [column for column in free if "name" in column.lower()][:1] or item
        across = Reading(ANNOTATOR_ROWS, (), rows, group)
        survey = person or (group[1:] and Matrix(table, group).seems_sideways())
        if group[1:] and (survey or (item and not _item_score(item[0]) and table.has_header)):
            survey = survey or names.fold(item[0]) == "timestamp" or len(group) > len(table.cells)
            yield from (across, wide) if survey else (wide, across)
        else:
            yield wide


def _long(table: TextTable, given: Reading, columns: Sequence[str]) -> Iterator[Reading]:
    """Each likely column of answers under the best ids, and then the best answers under other ids."""
    for place, ids in enumerate(_ids(table, given)[:4]):
        free = [column for column in columns if column not in ids.columns][:300]
        answers = like_answers(table, free)
        votes, ticks = like_votes(table, answers, ids), [one for one in free if holds_ticks(table, one)]
        options = [group for group in _akin(ticks) if are_options(table, group)]
        found = _by_name([*options, *([one] for one in votes if not any(one in group for group in options))])
        if names.FROM_FILE in ids.annotator:
            files = (table.cells[answers] != "").groupby(table[names.FROM_FILE].to_numpy()).any()
            found = [*_one_in_each_file(files), *(one for one in found if one[1:] or files[one[0]].all())]
        found += _by_name([one] for one in answers if not found or names.fold(one) in names.LABEL)
        for label in [given.label] if given.label else found[: 1 if place else 4]:
            yield replace(ids, label=label)


def _one_in_each_file(files: pd.DataFrame) -> list[list[str]]:
    """Answers that go by different names in different files. `files` says which file fills which column."""
    found: list[str] = []
    own = [one[0] for one in _by_name([column] for column in files.columns[~files.all()])]
    for column in sorted(own, key=lambda column: -files[column].sum()):
        found += [] if (files[found].any(axis=1) & files[column]).any() else [column]
    return [found] if found[1:] else []


def _ids(table: TextTable, given: Reading) -> list[Reading]:
    """Columns of items and annotators that pair up about once, the likeliest first."""
    keys = [*table.others(given.label, given.gold)[:300], *table.like(names.FROM_FILE)]
    keys = [column for column in keys if not names.is_remark(column) and table[column].nunique() > 1]
    keys = sorted(keys, key=lambda column: -max(_item_score(column), _person_score(table, column)))[:8]
    used = {*keys, *given.columns}
    codes = pd.DataFrame({one: pd.factorize(table[one].mask(table[one] == ""))[0] for one in used})
    texts = [column for column in keys if names.bare(column) in names.SHOWN]
    ranks: dict[Reading, tuple[float, ...]] = {}
    for annotator in [tuple(given.annotator)] if given.annotator else [(key,) for key in keys]:
        person, others = _person_score(table, annotator[0]), [key for key in keys if key not in annotator]
        items, enough = [*combinations(others, 1), *combinations(others[:6] if person else (), 2)], set[str]()
        for item in [tuple(given.item)] if given.item else items:
            rows = codes[list({*item, *annotator})].pipe(lambda rows: rows[(rows >= 0).all(axis=1)])
            if len(rows) < len(codes) / 2 or enough & {*item}:
                continue
            of_item, of_person = (rows.value_counts(list(one)) for one in (item, annotator))
            once, large = len(rows.drop_duplicates()) / len(rows), len(rows) > 12
            single = large and of_item.mean() < 1.4
            if (
                once < (1 if item[1:] else 0.8)
                or of_person.mean() <= 1 + 0.4 * large
                or (single and person < 4)
            ):
                continue
            enough |= {*item} if once == 1 and not item[1:] else set()
            # A person's own file has each item once. Items get about as many labels each, unlike annotators.
            repeats = names.FROM_FILE in annotator and once < 1
            spread = large * round(np.std(of_item / of_item.mean()) - np.std(of_person / of_person.mean()), 1)
            mixed = any(codes.groupby([*item])[one].nunique().mean() > 1.02 for one in texts)
            rank = -person, single, mixed, repeats, len(item), -_item_score(item[0]), spread, -len(of_item)
            ranks[Reading(LONG, item, annotator)] = rank
    found = sorted(ranks, key=ranks.__getitem__)
    # Where one column is named like annotators, the reverse reading is noise.
    return [reading for reading in found if ranks[reading][0] or ranks[found[0]][0] > -3]


def _item_score(column: str) -> int:
    known = names.bare(column) in names.ITEM
    return 2 * known + (names.is_id(column) and not names.hints_at_annotators(column))


def _person_score(table: TextTable, column: str) -> int:
    field = column.rpartition(".")[2]
    if names.fold(field) in names.ANNOTATOR or column == names.FROM_FILE:
        return 4 - (column == names.FROM_FILE)
    return 2 * (names.hints_at_annotators(field) or names.mostly_people(table[column].head(200)))
