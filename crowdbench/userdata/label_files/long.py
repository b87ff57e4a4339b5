"""Tables with a row per label."""

import logging
from dataclasses import replace

import pandas as pd

from crowdbench.core.util.errors import InputError
from crowdbench.core.util.wording import counted, listed
from crowdbench.userdata.label_files.columns import (
    choose,
    choose_gold,
    like_answers,
    likely_columns,
    unclear,
    varies_within,
    which,
)
from crowdbench.userdata.label_files.export import Export
from crowdbench.userdata.label_files.ticks import holds_ticks, ticked
from crowdbench.userdata.label_files.votes import Votes
from crowdbench.userdata.tables import names
from crowdbench.userdata.tables.cells import TEXT
from crowdbench.userdata.tables.options import ReadOptions
from crowdbench.userdata.tables.table import TextTable
from crowdbench.userdata.tables.values import is_number_or_missing, label_key

log = logging.getLogger(__name__)

_ROLES = ("item", "annotator", "label")


def long_votes(table: TextTable, given: dict[str, str], options: ReadOptions) -> Votes:
    """The votes of a table that comes from no known platform. `given` maps roles to the user's columns."""
    table, roles = table.without_empty_rows(), dict(given)
    for role in _ROLES:
        if role not in roles and (column := choose(table, role, likely_columns(table, role, roles.values()))):
            roles[role] = column
    if "gold" not in roles and (gold := choose_gold(table, roles.values())):
        roles["gold"] = gold
    spare = [
        column
        for column in table.columns
        if column not in roles.values() and not names.is_remark(column) and not names.is_summary(column)
    ]
    lacking = [role for role in _ROLES if role not in roles]
    ticks = [column for column in spare if lacking == ["label"] and holds_ticks(table, column)]
    spare = [column for column in spare if (table.cells[column] != "").any()]
    if len(ticks) > 1 and len(set(ticks) & set(spare)) > 1:
        table = table.with_columns({(label := " / ".join(ticks)): ticked(table, {one: one for one in ticks})})
        if (table.cells[label] == "").mean() > 0.2:
            raise which(table, "label", spare)  # separate questions, which many answer with no
        roles["label"] = label
    # Beside `item` and `label`, an unknown column is as likely a remark as the annotator.
    elif len(spare) == len(lacking) and (lacking in (["item"], ["label"]) or not table.has_header):
        roles.update(zip(lacking, spare, strict=True))
        if table.has_header:
            _check_leftover(table, roles, given)
    elif lacking:
        raise unclear(table, f"found no {' or '.join(lacking)} column")
    if "label" not in given:
        _check_rivals(table, roles, [column for column in spare if column not in (*roles.values(), *ticks)])
    if lacking or len(table.columns) > len(roles):
        _announce(table, roles, given, logging.WARNING if lacking else logging.INFO)
    return _votes(table, roles, given, options)


def export_votes(export: Export, given: dict[str, str], options: ReadOptions) -> Votes:
    """The votes of a platform's export. The user's columns come before the platform's."""
    table, roles = export.table, dict(given)
    for role, found in (("item", export.items), ("annotator", export.annotators), ("label", export.labels)):
        found = [column for column in found if column not in roles.values()]
        if role not in roles:
            column = _answers(export, found, roles) if role == "label" else choose(table, role, found)
            if column is None:
                raise InputError(
                    f"{table.name}: found no {role} column among {listed(table.columns, 30)}. "
                    f"Name it with --{role}-column."
                )
            roles[role] = column
    if "gold" not in roles:
        gold = choose_gold(table, roles.values()) if export.gold is None else export.gold.get(roles["label"])
        if gold in table.columns:
            roles["gold"] = str(gold)
    _announce(table, roles, given, logging.INFO)

    labels, counts = table.cells[roles["label"]], pd.Series(True, index=table.cells.index)
    if export.left_out is not None:
        counts = export.left_out == ""
        for reason, number in export.left_out[~counts].value_counts().sort_index().items():
            log.warning(f"{table.name}: left out {counted(number, str(reason))}.")
    votes = _votes(table, roles, given, options, counts)
    if export.official is not None:
        official = (counts & (export.official.str.lower() == "true")).to_numpy()
        rows = votes.rows.assign(gold=votes.rows["gold"].mask(official, labels.to_numpy()))
        rows.loc[official, ["annotator", "label"]] = ""
        votes = replace(votes, rows=rows)
    return votes


def _answers(export: Export, found: list[str], roles: dict[str, str]) -> str | None:
    """The one question that the export answers. Comments, known labels and empty columns are none."""
    table = export.table
    found = [column for column in found if (table.cells[column] != "").any()]
    found = [
        column for column in found if not names.is_remark(column) and not names.is_summary(column)
    ] or found
    if export.mixed:
        # With a single answer to each item, the values tell nothing, and the names have to.
        by_name = [column for column in found if (export.gold or {}).get(column) in table.columns]
        by_name = by_name or [column for column in found if names.fold(column) in names.LABEL]
        found = like_answers(table, found, roles["item"], roles["annotator"]) or by_name or found
    elif len(usual := [column for column in found if names.fold(column).endswith("label")]) == 1:
        _check_rivals(table, roles | {"label": usual[0]}, [column for column in found if column != usual[0]])
        found = usual
    if len(found) > 1:
        raise which(table, "label", found)
    return found[0] if found else None


def _check_leftover(table: TextTable, roles: dict[str, str], given: dict[str, str]) -> None:
    """Check the roles where one went to the only column that was left."""
    item, annotator, label = (roles[role] for role in _ROLES)
    # `item,expert,novice` is a wide table whose first annotator has a misleading name.
    shared = set(table.cells[annotator].unique()) & set(table.cells[label].unique())
    if "annotator" not in given and not all(map(is_number_or_missing, shared)):
        raise unclear(table, f"{annotator!r} and {label!r} hold the same values")
    one_to_one = not varies_within(table, label, item) and not varies_within(table, item, label)
    if one_to_one and 3 < table.cells[item].nunique() <= len(table.cells) / 2:
        raise unclear(table, f"{item!r} and {label!r} both seem to name the items")


def _check_rivals(table: TextTable, roles: dict[str, str], others: list[str]) -> None:
    """A column of the items' own data can be called `label`. Then every item seems unanimous."""
    item, annotator, label = (roles[role] for role in _ROLES)
    unanimous = others and not varies_within(table, label, item)
    if unanimous and (rivals := like_answers(table, others, item, annotator)):
        advice = "Name the column of their answers with --label-column"
        if len(rivals) > 1 and all(holds_ticks(table, column) for column in rivals):
            advice += f", or if those are the options of one question, pass --ignore-column {label!r}"
        raise InputError(
            f"{table.name}: all annotators of an item have the same value in {label!r}, but differ in "
            f"{listed(rivals)}. {advice}."
        )


def _announce(table: TextTable, roles: dict[str, str], given: dict[str, str], level: int) -> None:
    if any(role not in given for role in _ROLES):
        parts = ", ".join(f"{role}s from column {listed([roles[role]])}" for role in _ROLES)
        log.log(level, f"{table.name}: read {parts}.")


def _votes(
    table: TextTable,
    roles: dict[str, str],
    given: dict[str, str],
    options: ReadOptions,
    counts: "pd.Series[bool] | None" = None,
) -> Votes:
    """`counts` marks the rows of an export whose answers stand."""
    rows = table.cells[list(roles.values())].set_axis(list(roles), axis=1)
    rows = rows.reindex(columns=[*_ROLES, "gold"], fill_value="").astype(TEXT)
    if counts is not None:
        rows.loc[~counts.to_numpy(), ["annotator", "label"]] = ""
    # What stands alone in a row is a remark, not an item that someone failed to label, unless the
    # rows were unpacked from a record for each item.
    lone = (table.filled.sum(axis=1) == 1) & (rows["annotator"] == "") & (rows["label"] == "")
    if table.unit in ("line", "row") and rows.index.is_unique and lone.any():
        log.warning(
            f"{table.name}: skipped {counted(lone.sum(), 'row')} with a single cell and no label, "
            f"from {table.unit} {lone.idxmax()}."
        )
        rows.loc[lone.to_numpy()] = ""
    if blank := int(((rows["label"] == "") & (rows["annotator"] != "")).sum()):
        log.warning(f"{table.name}: left out {counted(blank, 'row')} with a blank label.")
    if options.get("missing") is None:
        labels = {label_key(label) for label in rows["label"].unique()[:100]}
        if {label for label in labels if label.startswith("-")} == {"-1"}:
            log.warning(f"{table.name}: read -1 as a class. If it stands for no label, pass --missing=-1.")
    guessed = {role: column for role, column in roles.items() if role not in given}
    return Votes(
        table.name, rows, f"{table.name}: the column {listed([roles['label']])}", table.unit, guessed
    )
