"""The readings that a question offers. Shape may suggest a reading here, since the user has the last word."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import combinations

import pandas as pd

from crowdbench.core.util.errors import InputError
from crowdbench.userdata.label_files import nested
from crowdbench.userdata.label_files.columns import item_ids, like_answers
from crowdbench.userdata.label_files.long import like_votes
from crowdbench.userdata.label_files.matrix import Matrix
from crowdbench.userdata.label_files.reading import (
    ANNOTATOR_ROWS,
    LONG,
    WIDE,
    Reading,
    are_options,
    holds_ticks,
)
from crowdbench.userdata.label_files.wide import families, mostly_people, respondents
from crowdbench.userdata.tables import names
from crowdbench.userdata.tables.table import TextTable

_ABOUT_VOTES = re.compile("(?i)label|vote|annot|answer|rating|class|choice|judg|worker|rater|human|verdict")


def suggestions(table: TextTable, given: Reading, inside: str = "") -> Iterator[tuple[TextTable, Reading]]:
    """Readings, the likeliest first, each with its table. The labels' columns start with `inside`."""
    table = table.without_empty_rows()
    columns = [one for one in table.columns if one.startswith(inside) and one not in given.columns]
    for column in [one for one in columns[:200] if nested.holds_records(table, one) and not given.label][:4]:
        with suppress(InputError):
            inner = nested.unpack(table, column)
            yield from list(suggestions(inner, given, f"{column}."))[:3]
    long, wide = [*_long(table, given, columns)], [*_per_item(table, given, given.label or columns)]
    named = (
        long and _annotator_score(table, long[0].annotator[0]) and not table.cells[long[0].item[0]].is_unique
    )
    if table.has_header and wide and not named:
        readings = [*wide, *(one for one in long if _annotator_score(table, one.annotator[0]))]
    else:
        readings = [
            *long,
            *(one for one in wide if not long or not (one.label[1:] and Matrix(table, one.label).doubt())),
        ]
    yield from ((table, reading) for reading in readings)


def _by_name(groups: Sequence[Sequence[str]]) -> list[Sequence[str]]:
    distinct = dict.fromkeys(map(tuple, groups))
    return sorted(
        distinct, key=lambda group: (names.is_summary(group[0]), not _ABOUT_VOTES.search(group[-1]))
    )


def _akin(columns: Sequence[str]) -> list[list[str]]:
    """Columns that share a path, a first word or a last word."""
    found: dict[tuple[int, str], list[str]] = {}
    for column in columns:
        for kind, cut in enumerate(
            (r"(?<=\.)[^.]*$", r"(?<=\.)[^.]*(?=\.[^.]*$)", r"^.*(?=[_ -])", r"(?<=[_ -]).*$")
        ):
            if (stem := re.sub(cut, "*", column, count=1)) != column:
                found.setdefault((kind, stem), []).append(column)
    return [group for group in found.values() if len(group) > 1]


def _per_item(table: TextTable, given: Reading, columns: Sequence[str]) -> Iterator[Reading]:
    """Votes in lists, or in a column each."""
    columns = [column for column in columns if column != names.FROM_FILE]
    lists = [column for column in columns[:200] if nested.holds_votes(table, column)]
    answers = [one for one in columns if one in given.label or not names.is_summary(one)]
    answers = [one for one in answers if one not in lists and not names.is_remark(one)]
    numbered, groups = [one for one in families(table) if {*one} <= {*answers}], []
    # In `rater_1, label_1, rater_2, label_2`, no name occurs twice in a row.
    who = [one for one in numbered if numbered[1:] and mostly_people(one) and _all_differ(table, one)]
    numbered = [one for one in numbered if one not in who]
    answers = [column for column in answers if not any(column in one for one in who)]
    for group in (*numbered, *_akin(answers), answers):
        groups += Matrix(table, group).groups() if len(group) > 1 else []
    sound = [group for group in dict.fromkeys(map(tuple, groups)) if not Matrix(table, group).doubt()]
    found = _by_name([*([one] for one in lists), *sound])
    # A block that the values speak against may still be what it seems.
    if not table.has_header:
        gaps = answers[1:] and not table.filled.all()
        found = [answers, *found] if gaps and like_answers(table, answers[:1]) else [*found, answers]
    for group in found or [one for one in (*numbered, *groups[-1:]) if one[1:]]:
        free = [
            one
            for one in table.columns[:60]
            if one not in (*group, *given.annotator) and table.cells[one].is_unique
        ]
        item = given.item or item_ids(table, group) or free[:1]
        if (
            item
            and not given.item
            and table.cells[item[0]].nunique() < len(table.cells) / 2
            and names.FROM_FILE not in table.columns
        ):
            continue
        others = [one for one in table.columns[:200] if one not in group and len(group) == 1]
        people = [
            [one]
            for one in others
            if names.hints_at_annotators(one) and nested.are_parallel(table, one, group[0])
        ]
        people += [one for one in who if len(one) == len(group)]
        yield Reading(WIDE, item, people[0] if people else (), group)
        if group[1:] and (
            person := given.annotator or respondents(table, group) or table.like(names.OUTER_KEY)
        ):
            yield Reading(ANNOTATOR_ROWS, (), person, group)


def _all_differ(table: TextTable, columns: list[str]) -> bool:
    rows = ([*filter(None, row)] for row in table.cells[columns].head(200).to_numpy())
    return all(len(set(row)) == len(row) for row in rows)


def _long(table: TextTable, given: Reading, columns: Sequence[str]) -> Iterator[Reading]:
    """Each likely column of answers under the best ids, and then the best answers under other ids."""
    for place, ids in enumerate(_ids(table, given)[:4]):
        free = [column for column in columns if column not in ids.columns]
        answers = like_answers(table, free[:300])
        ticks = [column for column in free if holds_ticks(table, column)]
        options = [group for group in (*_akin(ticks), ticks) if are_options(table, group)]
        votes = [
            [one] for one in like_votes(table, answers, ids) if not any(one in group for group in options)
        ]
        sure = _by_name([*options, *votes])
        if ids.annotator == [names.FROM_FILE]:
            files = (table.cells[answers] != "").groupby(table.cells[names.FROM_FILE].array).any()
            sure = [*_one_in_each_file(files), *(one for one in sure if one[1:] or files[one[0]].all())]
        others = _by_name([[one] for one in answers if [one] not in votes])
        others = [one for one in others if not sure or names.fold(one[0]) in names.LABEL]
        for label in [given.label] if given.label else [*sure, *others][: 1 if place else 4]:
            yield replace(ids, label=label)


def _one_in_each_file(files: pd.DataFrame) -> list[list[str]]:
    """Answers that go by different names in different files. `files` says which file fills which column."""
    found: list[str] = []
    for column in sorted(
        files.columns[~files.all()], key=lambda one: (-files[one].sum(), not _ABOUT_VOTES.search(one))
    ):
        found += [] if (files[found].any(axis=1) & files[column]).any() else [column]
    return [found] if found[1:] else []


def _ids(table: TextTable, given: Reading) -> list[Reading]:
    """Columns of items and annotators that pair up about once, the likeliest first."""
    cells = table.cells
    free = [
        one
        for one in table.columns[:300] + table.like(names.FROM_FILE)
        if one not in (*given.label, *given.gold)
    ]
    free = [one for one in dict.fromkeys(free) if not names.is_remark(one) and cells[one].nunique() > 1]
    as_item, as_annotator = (
        {one: score(table, one) for one in table.columns if one in (*free, *given.columns)}
        for score in (_item_score, _annotator_score)
    )
    keys = sorted(free, key=lambda one: -max(as_item[one], as_annotator[one]))[:8]
    codes = pd.DataFrame(
        {one: pd.factorize(cells[one].mask(cells[one] == ""))[0] for one in {*keys, *given.columns}}
    )
    ranks, enough = {}, set()
    for annotator in [given.annotator] if given.annotator else [[key] for key in keys]:
        person, others = as_annotator[annotator[0]], [key for key in keys if key not in annotator]
        together = [*combinations(others[:6], 2)] if person else []
        for item in [given.item] if given.item else [*([key] for key in others), *together]:
            rows = codes[[*item, *annotator]]
            rows = rows[(rows >= 0).all(axis=1)]
            if (
                len(rows) < len(cells) / 2
                or any((one, *annotator) in enough for one in item)
                or item == annotator
            ):
                continue
            items, people, pairs = (
                len(rows.drop_duplicates(one)) / len(rows) for one in (item, annotator, None)
            )
            # With few rows, or one label for each item, no id need recur.
            rare = max(items, people) > 0.7
            if pairs < 0.8 or (rare and len(rows) > 12 and (people > 0.7 or item[1:] or person < 4)):
                continue
            if pairs == 1:
                enough.add((*item, *annotator))
            elif item[1:]:
                continue
            # A person's own file has one row for each item.
            repeats = annotator[0] == names.FROM_FILE and pairs < 1
            rank = (
                -person,
                rare and len(rows) > 12,
                repeats,
                len(item),
                -as_item[item[0]],
                len(rows) > 12 and _unevenness(rows, item) - _unevenness(rows, annotator),
                items < people,
            )
            ranks[(*item,), (*annotator,)] = rank
    best = min(ranks.values(), default=(0,))[0]
    # Where one column is named like annotators, the reverse reading is noise.
    kept = [ids for ids in sorted(ranks, key=ranks.__getitem__) if best > -3 or ranks[ids][0] < 0]
    return [Reading(LONG, [*item], [*annotator]) for item, annotator in kept]


def _unevenness(rows: pd.DataFrame, columns: Sequence[str]) -> float:
    """Items get about as many labels each, while annotators give very different numbers."""
    counts = rows.value_counts(list(columns)).to_numpy()
    return round(float(counts.std() / counts.mean()), 1)


def _item_score(table: TextTable, column: str) -> int:
    known = names.bare(column) in names.ITEM
    return 2 * known + (names.is_id(column) and not names.hints_at_annotators(column))


def _annotator_score(table: TextTable, column: str) -> int:
    if names.fold(column.rpartition(".")[2]) in names.ANNOTATOR or column == names.FROM_FILE:
        return 4 - (column == names.FROM_FILE)
    return 2 * (
        names.hints_at_annotators(column.rpartition(".")[2]) or mostly_people(table.cells[column].head(200))
    )
